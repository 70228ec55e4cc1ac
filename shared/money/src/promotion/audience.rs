//! Uploads a promotion's audience, the list of members who may earn its bonus.
//!
//! An upload is opened, filled in pieces, and committed. Only the commit changes the promotion, so
//! an audience is replaced whole or not at all. A small file takes all three steps in one
//! transaction.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use utoipa::IntoParams;

pub use super::audience_row::Audience;
use makegood_core::{
    Db, Error, Result, admin_action::Actor, db::Tx, operation::Operation,
    spreadsheet::BYTE_ORDER_MARK,
};

use super::{
    audience_row::{self, Upload},
    change::PromotionTerms,
    edit, row,
};
use crate::{
    MemberId,
    csv_file::{self, IdColumn},
    errors,
};

/// The largest file that one request accepts. [`pieces`] splits a larger list.
pub const MAX_BYTES: usize = crate::csv_file::MAX_BYTES;
pub const MAX_MEMBERS: usize = 1_000_000;

/// The time limit for a transaction that writes an upload. It is less than API Gateway's 30
/// seconds.
const WRITE_LIMIT: Duration = Duration::from_secs(24);

const IDS_AT_ONCE: usize = 20_000;

/// Makegood does not know a member until they first open the shop or get cans, so a list may have
/// unknown ids. But a list of only unknown ids was probably read from the wrong column.
#[derive(Clone, Copy, Debug, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct UnknownMembers {
    /// By default, an upload is refused if none of its ids is a known member, but the list that it
    /// replaces has known members. Set this to accept such an upload.
    #[serde(default)]
    pub allow_unknown: bool,
}

pub fn read(file: &[u8], column: &IdColumn) -> Result<Vec<MemberId>> {
    let members = csv_file::member_ids(file, column, "the audience was not changed")?;
    if members.len() > MAX_MEMBERS { Err(too_many()) } else { Ok(members) }
}

/// Splits the members into files for [`add`], each within [`MAX_BYTES`] even with the longest ids.
pub fn pieces(members: &[MemberId]) -> impl ExactSizeIterator<Item = String> {
    members.chunks(MAX_BYTES / 520).map(|members| {
        let rows = members.iter().map(|id| format!("\"{}\"\n", id.as_str().replace('"', "\"\"")));
        format!("{BYTE_ORDER_MARK}memberId\n{}", String::from_iter(rows))
    })
}

pub async fn get(db: &Db, id: i64) -> Result<Audience> {
    let promotion = row::get(db, id).await?;
    let none = |state| errors::no_audience(id, state);
    if promotion.awaits_audience {
        return Err(none("waiting for its audience"));
    }
    let audience = match promotion.audience_id {
        Some(id) => db.read(async |conn| audience_row::committed(conn, id).await).await?,
        None => None,
    };
    audience.ok_or_else(|| none("open to every member"))
}

/// Counts the ids that belong to a member whom Makegood knows.
pub async fn count_known(db: &Db, members: &[MemberId]) -> Result<i64> {
    let mut known = 0;
    for ids in members.chunks(IDS_AT_ONCE) {
        let count = db.read(async |conn| {
            let query = sqlx::query_scalar!(
                "SELECT COUNT(*) FROM JSON_TABLE(?, '$[*]' COLUMNS (
                   id VARCHAR(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$')) AS sent
                 STRAIGHT_JOIN member FORCE INDEX (PRIMARY) ON member.id = sent.id",
                json!(ids).to_string()
            );
            Ok(query.fetch_one(conn).await?)
        });
        known += count.await?;
    }
    Ok(known)
}

pub async fn replace(
    db: &Db,
    actor: &Actor,
    id: i64,
    members: &[MemberId],
    unknown: UnknownMembers,
) -> Result<Audience> {
    let db = db.within(WRITE_LIMIT);
    db.transaction(async |tx| {
        row::find(tx, id).await?;
        let empty = audience_row::open(tx, id).await?;
        let audience = audience_row::add(tx, empty, members).await?;
        assign(tx, actor, id, audience, unknown).await
    })
    .await
}

pub async fn open(db: &Db, actor: &Actor, id: i64) -> Result<Audience> {
    db.transaction(async |tx| {
        row::find(tx, id).await?;
        let audience = audience_row::open(tx, id).await?;
        actor.record(tx, Operation::UploadAudience, &id.to_string(), None, json!(audience)).await?;
        Ok(audience)
    })
    .await
}

/// Adds members to an open upload. Pieces can come in any order, and more than once.
pub async fn add(db: &Db, id: i64, audience_id: i64, members: &[MemberId]) -> Result<Audience> {
    let db = db.within(WRITE_LIMIT);
    db.transaction(async |tx| add_piece(tx, id, audience_id, members).await).await
}

/// Makes an upload the promotion's audience. `members` is how many ids the caller meant to upload.
/// The commit fails if the upload holds a different number, for example because a piece was lost.
/// Committing again changes nothing, even if another audience has since replaced this one.
pub async fn commit(
    db: &Db,
    actor: &Actor,
    id: i64,
    audience_id: i64,
    members: i64,
    unknown: UnknownMembers,
) -> Result<Audience> {
    if members < 1 {
        return Err(errors::empty_audience());
    }
    let db = db.within(WRITE_LIMIT);
    db.transaction(async |tx| match audience_row::lock(tx, id, audience_id).await? {
        Upload::Open(audience) | Upload::Committed(audience) if audience.members != members => {
            Err(errors::upload_incomplete(members, audience.members))
        }
        Upload::Open(audience) => assign(tx, actor, id, audience, unknown).await,
        Upload::Committed(audience) => Ok(audience),
    })
    .await
}

fn too_many() -> Error {
    errors::audience_too_large(MAX_MEMBERS)
}

async fn add_piece(tx: &mut Tx, id: i64, audience_id: i64, ids: &[MemberId]) -> Result<Audience> {
    let Upload::Open(audience) = audience_row::lock(tx, id, audience_id).await? else {
        return Err(errors::upload_committed(audience_id));
    };
    let audience = audience_row::add(tx, audience, ids).await?;
    if audience.members > MAX_MEMBERS as i64 {
        return Err(too_many());
    }
    Ok(audience)
}

async fn assign(
    tx: &mut Tx,
    actor: &Actor,
    id: i64,
    audience: Audience,
    unknown: UnknownMembers,
) -> Result<Audience> {
    if !unknown.allow_unknown && loses_every_known_member(tx, id, audience.audience_id).await? {
        return Err(errors::audience_matches_nobody());
    }
    audience_row::commit(tx, audience.audience_id).await?;
    let audience_id = Some(Some(audience.audience_id));
    let terms = PromotionTerms { audience_id, ..PromotionTerms::default() };
    edit::update(tx, actor, id, &terms).await.map(|_| audience)
}

/// True if the promotion's current audience (the list of members who may earn its bonus) has at
/// least one member whom Makegood knows, and the audience `new` has none.
async fn loses_every_known_member(tx: &mut Tx, id: i64, new: i64) -> Result<bool> {
    let query = sqlx::query_scalar!("SELECT audience_id FROM charge_event WHERE id = ?", id);
    let Some(old) = query.fetch_one(tx.conn()).await? else { return Ok(false) };
    Ok(!has_known_member(tx, new).await? && has_known_member(tx, old).await?)
}

async fn has_known_member(tx: &mut Tx, audience_id: i64) -> Result<bool> {
    let query = sqlx::query_scalar!(
        "SELECT member.id FROM charge_event_audience_member AS listed
         STRAIGHT_JOIN member FORCE INDEX (PRIMARY) ON member.id = listed.member_id
         WHERE listed.audience_id = ? LIMIT 1",
        audience_id
    );
    Ok(query.fetch_optional(tx.conn()).await?.is_some())
}
