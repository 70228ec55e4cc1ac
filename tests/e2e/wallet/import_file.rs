//! Import files as people and spreadsheets save them.

use makegood_money::{
    csv_file::Others,
    wallet::import::file::{self, Row},
};

const HEADER: &str = "memberId,paidCans,bonusCans,hasCharged,accountToken";

/// Each row's values, or the error's detail.
fn read(text: &str) -> Result<Vec<String>, String> {
    let values = |row: &Row| {
        let Row { member_id, paid_cans, bonus_cans, has_charged, account_token, .. } = row;
        format!("{member_id} {paid_cans} {bonus_cans} {has_charged} {account_token:?}")
    };
    Ok(file::read(text.as_bytes(), Others::Refused)
        .map_err(|why| why.detail)?
        .iter()
        .map(values)
        .collect())
}

#[test]
fn every_spelling_gives_the_clean_result() {
    let clean = ["007 1000 0 true None", "김 25 3 false Some(\"old\")"].map(String::from);
    for text in [
        format!("{HEADER}\n007,1000,0,true,\n김,25,3,false,old\n"),
        format!("\u{feff}{HEADER}\r\n007,\"1,000\",0,TRUE,\r\n\r\n,,,,\r\n김,25,3,FALSE,old"),
        format!("{HEADER}\r007,1000.0,0.00,Y,NULL\r김,25,3,n,old\r"),
        format!("Balances, March\n\n{HEADER},\n007, 1 000 ,0,1\n 김 ,25,3,0,old,\n"),
        "sep=;\nMEMBER ID;Paid Cans;bonus_cans;has-charged;ACCOUNTTOKEN\n007;1.000,00;0;yes;\n김;25,0;3;no;old\n".into(),
        "account_token\thas_charged\tbonus_cans\tpaid_cans\tmember_id\n\\N\tt\t0\t1,000\t007\nold\tf\t3\t25\t김\n".into(),
    ] {
        assert_eq!(read(&text), Ok(clean.to_vec()), "{text}");
    }
    let without_tokens = read("memberId;paidCans;bonusCans;hasCharged\na;1.000.000;0;true");
    assert_eq!(without_tokens.unwrap(), ["a 1000000 0 true None"]);
}

#[test]
fn what_is_wrong_or_ambiguous_is_refused_with_its_cause() {
    let semicolons = HEADER.replace(',', ";");
    for (text, cause) in [
        (String::new(), "the file has no header"),
        ("a,1,0,true,\n".into(), "the file has no header"),
        (HEADER.into(), "a header and no rows"),
        ("memberId,paidCans,hasCharged\na,1,true".into(), "the column bonusCans is missing"),
        (format!("{HEADER},debt\na,1,0,true,,5"), "the column `debt` is unknown"),
        (format!("{HEADER},paid cans\na,1,0,true,,5"), "the column `paid cans` is there twice"),
        (
            format!("a,1,0,true,\n{HEADER}\nb,1,0,true,"),
            "line 1: a member's row is above the header",
        ),
        (
            format!("a,1.5,0,true,\n{HEADER}\nb,1,0,true,"),
            "line 1: a member's row is above the header",
        ),
        (format!("{HEADER}\na, 1, 0, true, \"old\""), "accountToken `\"old\"` has quotes"),
        (format!("{HEADER}\r\n\r\na,-1,0,true,"), "line 3: paidCans `-1` is negative"),
        (format!("{HEADER}\r\ra,1,,true,"), "line 3: bonusCans is empty"),
        (format!("{HEADER}\na,1000000001,0,true,"), "over the limit"),
        (format!("{HEADER}\na,99999999999999999999,0,true,"), "over the limit"),
        (format!("{HEADER}\na,1E+3,0,true,"), "may have been rounded"),
        (format!("{HEADER}\na,\"1,00\",0,true,"), "not a whole number"),
        (format!("{HEADER}\na,1.000,0,true,"), "could be thousands or a fraction"),
        (format!("{semicolons}\na;1,000;0;true;"), "could be thousands or a fraction"),
        (format!("{HEADER}\na,1,500,0,true,"), "put 1,000 in quotes"),
        (format!("{HEADER}\na,1,500,0,true"), "put 1,000 in quotes"),
        (format!("{HEADER}\n,1,0,true,"), "memberId is not valid"),
        (format!("{HEADER}\na,1,0,true,\"old\nb,1,0,true,"), "line 2: accountToken is not"),
        (
            format!("{HEADER}\na,1,0,true,old\nb,1,0,true,old"),
            "line 3: the accountToken is also on line 2",
        ),
        (format!("{HEADER}\na,1,0,true,\nTotal,1,0,,"), "line 3: `Total` is a row of totals"),
        (
            format!("{HEADER}\n{}", "x\n".repeat(1200)),
            "1200 lines are wrong; the first 1000 are listed",
        ),
    ] {
        let detail = read(&text).unwrap_err();
        assert!(detail.contains(cause), "{text}: {detail}");
    }
}

#[test]
fn a_damaged_id_is_refused_and_one_that_only_looks_odd_is_kept() {
    let with_id = |id: &str| read(&format!("{HEADER}\n{id},1,0,true,"));
    for (ids, cause) in [
        (&["1.23457E+15", "1.23457E15", "1E+15"][..], "a spreadsheet has rounded"),
        (&["1234.0", "\"1,234\"", "\"1,234.00\""], "was formatted as a number"),
        (&[" \"a01\"", "'a01'", "'007", "=\"007\""], "has quotes"),
        (&["Jose\u{301}", "\u{1100}\u{1175}\u{11b7}"], "has decomposed letters"),
        (&["NULL", "\\N", "#N/A"], "stands for a missing value"),
        (&["\u{feff}a01", "a01\u{200b}"], "has an invisible character"),
        (&["\u{fffd}\u{fffd}"], "not UTF-8"),
    ] {
        for id in ids {
            let detail = with_id(id).unwrap_err();
            assert!(detail.contains("line 2: memberId") && detail.contains(cause), "{detail}");
        }
    }
    for id in ["12345e78", "001234.5e6f.0712", "12.34", "o'hara", "auth|7", "#12", "NA", "+8210"] {
        assert_eq!(with_id(id), Ok(vec![format!("{id} 1 0 true None")]));
    }
}

#[test]
fn pieces_fit_their_limit_and_hold_every_row_as_it_was() {
    let lines =
        String::from_iter((0..300).map(|n| format!("\"a,\"\"{n};\",{n},1,true,\"t,{n}\"\n")));
    let text = format!("{HEADER}\n{lines}");
    let rows = file::read(text.as_bytes(), Others::Refused).unwrap();
    let mut again = Vec::new();
    for piece in file::pieces(&rows, 1024) {
        assert!(piece.csv.len() <= 1024);
        assert_eq!(piece.rows[0].line, again.len() as u64 + 2);
        again.extend(read(&piece.csv).unwrap());
    }
    assert_eq!(Ok(again), read(&text));
}
