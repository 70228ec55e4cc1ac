//! A batch's file of members, and the preview of who would be paid.

use std::collections::HashSet;

use makegood_core::{Db, Error, Result, db::Conn};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    MemberId,
    csv_file::{self, Columns, CsvFile, IdColumn, Others},
    errors,
    wallet::lot::check_cans,
};

pub const MAX_BYTES: usize = crate::csv_file::MAX_BYTES;
/// The most members in one batch. There is a limit because all of a batch's rows are stored in one
/// transaction.
const MAX_MEMBERS: usize = 200_000;
const MEMBERS_AT_ONCE: usize = 10_000;
const UNKNOWN_IDS_SHOWN: usize = 20;

/// What the batch would do if it ran now. `payable`, `unknown`, `closed` and
/// `duplicate` add up to `members`.
#[derive(Debug, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = GrantBatchPreview)]
pub struct Preview {
    /// The number of distinct ids in the file.
    pub members: i64,
    pub payable: i64,
    pub unknown: i64,
    pub closed: i64,
    /// How many ids are skipped because they share a wallet with another id in the file, after a
    /// merge.
    pub duplicate: i64,
    /// The total number of cans that the batch would grant.
    pub total_cans: i64,
    /// The first 20 ids that match no member.
    pub unknown_ids: Vec<MemberId>,
}

/// Reads the member ids from a file, sorted and without duplicates.
pub fn read(file: &[u8], column: &IdColumn) -> Result<Vec<MemberId>> {
    let members = csv_file::member_ids(file, column, "nothing was granted")?;
    if members.len() > MAX_MEMBERS {
        return Err(errors::batch_too_large(MAX_MEMBERS));
    }
    // Refuse a file with a value in a `cans`, `bonusCans` or `amount` column. Its author expects an
    // amount for each member, but a batch gives everybody the same.
    let names = [column.id_column.as_deref().unwrap_or("memberId"), "cans", "bonusCans", "amount"];
    let file =
        CsvFile::open(file, Columns { names: &names, required: 1, others: Others::Ignored })?;
    let mut rows = file.lines().flatten().filter(|line| !line.is_above_header());
    let filled = rows.find_map(|line| (1..names.len()).find(|at| !line.cell(*at).is_empty()));
    if let Some(column) = filled {
        return Err(errors::cans_in_batch_file(names[column]));
    }
    Ok(members)
}

/// Writes a CSV file with only the member ids, so that it is small enough for one request.
pub fn to_csv(members: &[MemberId]) -> Result<Vec<u8>> {
    let mut file = csv::Writer::from_writer(b"memberId\n".to_vec());
    members.iter().try_for_each(|id| file.write_record([id.as_str()])).map_err(Error::internal)?;
    let file = file.into_inner().map_err(|why| Error::internal(why.into_error()))?;
    if file.len() > MAX_BYTES { Err(errors::batch_too_large(MAX_MEMBERS)) } else { Ok(file) }
}

/// Counts who would be paid, without changing anything. `members` comes from [`read`].
pub async fn preview(db: &Db, cans: i64, members: &[MemberId]) -> Result<Preview> {
    check_cans("cans", cans)?;
    let mut preview = Preview { members: members.len() as i64, ..Preview::default() };
    let mut successors = HashSet::new();
    for ids in members.chunks(MEMBERS_AT_ONCE) {
        for found in db.read(async |conn| exceptions(conn, ids).await).await? {
            let is_duplicate = found.merged_into.is_some_and(|successor| {
                members.binary_search(&successor).is_ok() || !successors.insert(successor)
            });
            if !found.is_known {
                preview.unknown += 1;
                preview.unknown_ids.push(found.member_id);
                preview.unknown_ids.truncate(UNKNOWN_IDS_SHOWN);
            } else if is_duplicate {
                preview.duplicate += 1;
            } else if found.is_closed {
                preview.closed += 1;
            }
        }
    }
    preview.payable = preview.members - preview.unknown - preview.closed - preview.duplicate;
    Ok(Preview { total_cans: preview.payable * cans, ..preview })
}

struct Exception {
    member_id: MemberId,
    is_known: bool,
    /// True if the member's wallet is closed. If the member was merged into another, this describes
    /// the wallet of `merged_into`.
    is_closed: bool,
    merged_into: Option<MemberId>,
}

/// Returns those of `ids` that match no member, have a closed wallet, or were merged into another
/// member.
async fn exceptions(conn: &mut Conn, ids: &[MemberId]) -> Result<Vec<Exception>> {
    let query = sqlx::query_as!(
        Exception,
        "SELECT asked AS `member_id!: _`, member.id IS NOT NULL AS `is_known!: bool`,
                IF(successor.id IS NULL, member.closed_at, successor.closed_at) IS NOT NULL
                  AS `is_closed!: bool`,
                member.merged_into AS `merged_into?: _`
         FROM JSON_TABLE(?, '$[*]' COLUMNS (
           asked VARCHAR(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$')) AS chosen
         LEFT JOIN member FORCE INDEX (PRIMARY) ON member.id = asked
         LEFT JOIN member AS successor FORCE INDEX (PRIMARY) ON successor.id = member.merged_into
         WHERE member.id IS NULL OR member.closed_at IS NOT NULL OR member.merged_into IS NOT NULL",
        json!(ids).to_string()
    );
    Ok(query.fetch_all(conn).await?)
}
