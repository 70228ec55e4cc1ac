//! Reads a list of members from any file that has a column of member ids.

use std::collections::BTreeSet;

use makegood_core::{Kind, Result};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{Columns, CsvFile, Faults, Others, cell, is_same_name};
use crate::{MemberId, errors};

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct IdColumn {
    /// The name of the column that has the member ids; `memberId` by default.
    pub id_column: Option<String>,
}

/// Reads a file's member ids, sorted and without duplicates, or fails with every bad line.
/// `outcome` starts the error's text, as in "the audience was not changed".
pub fn member_ids(bytes: &[u8], column: &IdColumn, outcome: &str) -> Result<Vec<MemberId>> {
    let names = [column.id_column.as_deref().unwrap_or("memberId")];
    let file =
        CsvFile::open(bytes, Columns { names: &names, required: 1, others: Others::Ignored })?;
    if !is_same_name(names[0], "memberId") && counts_rows(&file) {
        return Err(errors::row_numbers(&cell::quoted(names[0])));
    }
    let (mut ids, mut faults) = (BTreeSet::new(), Faults::default());
    for line in file.lines() {
        let line = line?;
        let mut causes = Vec::new();
        if line.is_above_header() {
            causes.extend(cell::looks_like_id(line.cell(0)).then(errors::id_above_header));
        } else if let Err(cause) = line.check_shape() {
            causes.push(cause);
        } else {
            ids.extend(line.value(0, cell::member_id, &mut causes));
        }
        if let Some(cause) = causes.pop() {
            faults.add(line.number(), None, cause);
        }
    }
    faults.into_result((Kind::Malformed, "bad_rows"), outcome)?;
    match ids.is_empty() {
        true => Err(errors::no_rows()),
        false => Ok(Vec::from_iter(ids)),
    }
}

/// True if the ids are 1, 2, 3 and so on, or the reverse, and so are probably row numbers. If an
/// app's member ids are numbers, reading such a column would pick real but wrong members.
fn counts_rows(file: &CsvFile) -> bool {
    let rows = file.lines().flatten().filter(|line| !line.is_above_header());
    let numbers: Option<Vec<usize>> = rows.map(|line| line.cell(0).parse().ok()).collect();
    numbers.is_some_and(|numbers| {
        let (numbers, counted) = (numbers.iter().copied(), 1..=numbers.len());
        numbers.len() > 2 && (numbers.clone().eq(counted.clone()) || numbers.eq(counted.rev()))
    })
}

#[cfg(test)]
mod tests {
    use super::member_ids;

    fn read(text: &str) -> Result<String, String> {
        let ids = member_ids(text.as_bytes(), &Default::default(), "refused")
            .map_err(|why| why.detail)?;
        Ok(Vec::from_iter(ids.iter().map(|id| id.as_str())).join(" "))
    }

    #[test]
    fn every_spelling_gives_the_clean_result() {
        for text in [
            "memberId\n007\nauth|7\n",
            "\u{feff}Member ID\r\nauth|7\r\n\r\n 007 ,\r\n007",
            "회원 ID\n007\nauth|7\n",
            "product,memberId\nA,007\n총 100캔,auth|7",
            "memberId;\n007;\nauth|7;\n",
            "Spring list, final\n\n,name,member_id\n0,\"Kim,\n\"\"J\"\"\",007\n1,5\" tall,auth|7\n",
            "sep=;\n#;MEMBERID\n1;007\n#;MEMBERID\n2;auth|7\n",
            "name\tmemberId\n\t007\n김\tauth|7",
        ] {
            assert_eq!(read(text).as_deref(), Ok("007 auth|7"), "{text}");
        }
    }

    #[test]
    fn row_numbers_are_not_taken_for_member_ids() {
        let column = super::IdColumn { id_column: Some("No".into()) };
        let count = |text: &str| member_ids(text.as_bytes(), &column, "").map(|ids| ids.len());
        for text in ["No,회원\n1,a\n2,b\n3,c", "No,회원\n3,a\n2,b\n1,c"] {
            assert!(count(text).unwrap_err().detail.contains("`No` counts the rows"), "{text}");
        }
        assert_eq!(count("No\n1\n2\n7").unwrap(), 3);
        assert_eq!(read("memberId\n1\n2\n3").as_deref(), Ok("1 2 3"));
    }

    #[test]
    fn a_row_that_adds_up_the_others_is_refused_unless_its_id_is_like_theirs() {
        for (rows, cause) in [
            ("u1,100,5\nu2,200,0\n모두,300,5", "line 4: `모두` has the sums"),
            ("ALL,300,\nu1,100,5\nu2,200,0", "line 2: `ALL` has the sums"),
            ("71,100,5\n85,200,0\n2,300,5", "line 4: `2` has the sums"),
        ] {
            let detail = read(&format!("memberId,paid,bonus\n{rows}")).unwrap_err();
            assert!(detail.contains(cause), "{rows}: {detail}");
        }
        for (rows, ids) in [
            ("u1,100,5\nu2,200,0\nu3,300,5", "u1 u2 u3"),
            ("u1,100,5\nu2,200,0\nkim,300,1", "kim u1 u2"),
            ("u1,100,5\nkim,300,5\nu2,200,0", "kim u1 u2"),
            ("u1,100,5\nkim,100,5", "kim u1"),
        ] {
            assert_eq!(read(&format!("memberId,paid,bonus\n{rows}")).as_deref(), Ok(ids));
        }
    }

    #[test]
    fn what_is_wrong_or_ambiguous_is_refused_with_its_cause() {
        for (text, cause) in [
            ("", "the file has no header"),
            ("memberId\n", "a header and no rows"),
            ("List\nuserId;name\n1;Kim", "the column memberId; line 2 has `userId`, `name`"),
            ("memberId,member id\n1,2", "`member id` is there twice"),
            ("007\nmemberId\nz9", "line 1: what may be a member's row"),
            ("memberId,cans\na,1\n합계,1", "line 3: `합계` is a row of totals"),
            ("name,memberId\nKim,7\n총 1명,1", "line 3: `총 1명` is a row of totals"),
            ("memberId\ntotal_7\nsum41\nGrand Total:", "line 4: `Grand Total:` is a row"),
            ("memberId\n총잡이\n총3명", "line 3: `총3명` is a row"),
            ("memberId\na\n합계금액", "line 3: `합계금액` is a row"),
            ("memberId\na\n전체", "line 3: `전체` is a row"),
            ("memberId\na\n※ 12월 기준", "line 3: `※ 12월 기준` is a row"),
            ("memberId\n1,234", "line 2: the row has a cell under no header"),
            ("memberId\n1.2E+15", "a spreadsheet has rounded"),
            ("```\nmemberId\n1\n```", "the end of a pasted code block"),
            ("memberId,name\n,Kim", "line 2: memberId is not valid"),
            ("memberId,name\n1,\"Kim\n2,Lee\n", "line 2: a quote is not closed"),
            ("memberId,name\n1,\"Kim\n2,\"Lee\n3,Park", "line 2: a quote is not closed"),
        ] {
            let detail = read(text).unwrap_err();
            assert!(detail.contains(cause), "{text}: {detail}");
        }
    }
}
