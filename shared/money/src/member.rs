//! Members, who are created on first use. Locking a member's row locks their wallet.
//!
//! When a member is merged into another, that other member is their "successor". The merged member
//! keeps an empty row that names the successor, and [`lock`] follows it.

use std::collections::{BTreeMap, BTreeSet};

use makegood_core::{
    Db, Error, Result,
    db::{Conn, Tx, Write},
    time::DateTime,
};
use serde::Serialize;
use serde_json::json;
use sqlx::types::Json;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Amounts, Balance, MemberId};
use crate::errors;

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub member_id: MemberId,
    pub paid_cans: i64,
    /// The member's bonus cans, not counting any that have expired.
    pub bonus_cans: i64,
    /// Cans that the member owes, because a refund had to take back more cans than they had. Any
    /// new cans pay this debt first.
    pub debt_cans: i64,
    /// The cans that open holds have set aside. They are not part of the paid or bonus cans.
    pub held_cans: i64,
    /// Send this with a purchase, as Apple's `appAccountToken` or Google's obfuscated account id.
    pub account_token: String,
    /// True if the member has paid before, either in Makegood or in the system they were imported
    /// from.
    pub has_charged: bool,
    /// True if the member is blocked, and so cannot start a charge, spend or earn a bonus.
    pub blocked: bool,
    /// The member into whom this member was merged, and who now has their cans and history.
    pub merged_into: Option<MemberId>,
    pub created_at: DateTime,
}

/// The row of a member whom this transaction has locked.
#[derive(Clone, Debug, Serialize)]
pub(super) struct LockedMember {
    pub id: MemberId,
    pub paid: i64,
    pub bonus: i64,
    pub debt: i64,
    pub has_charged: bool,
    pub has_test_charged: bool,
    pub is_blocked: bool,
    /// The id of the newest ledger entry that is reflected in the member's lots.
    pub lots_entry_id: i64,
    /// The id of the member's newest ledger entry at the time when their lots were last rebuilt
    /// from the ledger. It is 0 if they never were. `wallet::adoption` rebuilds lots for cans that
    /// were credited before Makegood kept lots.
    pub adopted_entry_id: i64,
    pub merged_into: Option<MemberId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expiry_totals: Option<Json<ExpiryTotals>>,
}

/// Maps an expiry time, in Unix microseconds, to the number of cans that expire then. It is a
/// cache: see `wallet::expiring`.
pub(super) type ExpiryTotals = BTreeMap<i64, i64>;

/// The restrictions that operators have set on a member: whether they are blocked, and their top-up
/// limits.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Standing)]
pub struct Restrictions {
    pub member_id: MemberId,
    pub blocked: bool,
    /// The member's own daily top-up limit, by currency. Null means that the default applies.
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub daily_limit: Option<Json<Amounts>>,
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub monthly_limit: Option<Json<Amounts>>,
    pub closed_at: Option<DateTime>,
}

/// A member's account tokens: the ids that the app attaches to Apple and Google purchases, to say
/// who made them. Makegood gives the app only `own`. `other` is a second token, which purchases may
/// carry from before the member was imported.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Tokens {
    pub own: String,
    pub other: Option<String>,
}

/// Returns the member, and creates them if this is their first use.
pub async fn enter(db: &Db, id: &MemberId) -> Result<Member> {
    match db.read(async |conn| find(conn, id).await).await? {
        Some(member) => Ok(member),
        None => db.transaction(async |tx| ensure(tx, id).await).await,
    }
}

pub async fn get(db: &Db, id: &MemberId) -> Result<Member> {
    db.read(async |conn| find(conn, id).await).await?.ok_or_else(|| unknown(id))
}

/// Creates the member unless they exist, and either way leaves their row locked.
pub(super) async fn ensure(tx: &mut Tx, id: &MemberId) -> Result<Member> {
    sqlx::query!(
        "INSERT INTO member (id, account_token) VALUES (?, ?) ON DUPLICATE KEY UPDATE id = id",
        id,
        Uuid::new_v4().to_string()
    )
    .write(tx)
    .await?;
    find(tx, id).await?.ok_or_else(|| unknown(id))
}

/// Creates members with empty wallets. Fails with a duplicate key if one already exists.
pub(super) async fn create_all(tx: &mut Tx, members: &[(MemberId, Tokens)]) -> Result<()> {
    let head = "INSERT INTO member (id, account_token, other_account_token)";
    let insert = tx.insert(head, members, "", |row, (id, tokens)| {
        row.push_bind(id).push_bind(&tokens.own).push_bind(&tokens.other);
    });
    insert.await.map(drop)
}

/// Reads a member. The balance leaves out expired cans, even if their expiry is not in the ledger
/// yet.
pub(super) async fn find(conn: &mut Conn, id: &MemberId) -> Result<Option<Member>> {
    let query = sqlx::query_as!(
        Member,
        "SELECT id AS `member_id: _`, paid_cans, debt_cans, account_token, created_at,
                has_charged AS `has_charged: _`, is_blocked AS `blocked: _`,
                CAST(GREATEST(0, bonus_cans - (
                  SELECT IFNULL(SUM(remaining), 0) FROM wallet_lot FORCE INDEX (by_use)
                  WHERE member_id = ? AND standing = 'BONUS' AND lasts = 0 AND expires_at <= NOW(6)
                )) AS SIGNED) AS `bonus_cans!`,
                CAST((SELECT IFNULL(SUM(cans), 0) FROM spend_hold FORCE INDEX (by_member)
                      WHERE member_id = ? AND status = 'HELD') AS SIGNED) AS `held_cans!`,
                merged_into AS `merged_into: _`
         FROM member WHERE id = ?",
        id,
        id,
        id
    );
    Ok(query.fetch_optional(conn).await?)
}

/// Finds the member with this account token (the id that the app attaches to store purchases). If
/// they were merged, it returns the member they were merged into. A token that is a UUID matches in
/// any letter case or format.
pub(super) async fn with_account_token(conn: &mut Conn, token: &str) -> Result<Option<MemberId>> {
    let token = Uuid::try_parse(token).map_or(token.into(), |uuid| uuid.to_string());
    let query = sqlx::query_scalar!(
        "SELECT IFNULL(merged_into, id) AS `id!: MemberId`
         FROM member WHERE account_token = ? OR other_account_token = ?",
        token,
        token
    );
    Ok(query.fetch_optional(conn).await?)
}

pub(super) async fn tokens(conn: &mut Conn, id: &MemberId) -> Result<Tokens> {
    let query = sqlx::query_as!(
        Tokens,
        "SELECT account_token AS own, other_account_token AS other FROM member WHERE id = ?",
        id
    );
    Ok(query.fetch_one(conn).await?)
}

pub(super) async fn set_tokens(tx: &mut Tx, id: &MemberId, tokens: &Tokens) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE member SET account_token = ?, other_account_token = ? WHERE id = ?",
        tokens.own,
        tokens.other,
        id
    );
    query.write(tx).await.map(drop)
}

pub(super) async fn restrictions(conn: &mut Conn, id: &MemberId) -> Result<Restrictions> {
    let query = sqlx::query_as!(
        Restrictions,
        "SELECT id AS `member_id: _`, is_blocked AS `blocked: _`, daily_limit AS `daily_limit: _`,
                monthly_limit AS `monthly_limit: _`, closed_at
         FROM member WHERE id = ?",
        id
    );
    query.fetch_optional(conn).await?.ok_or_else(|| unknown(id))
}

pub(super) async fn save_restrictions(tx: &mut Tx, restrictions: &Restrictions) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE member SET is_blocked = ?, daily_limit = ?, monthly_limit = ?, closed_at = ?
         WHERE id = ?",
        restrictions.blocked,
        restrictions.daily_limit,
        restrictions.monthly_limit,
        restrictions.closed_at,
        restrictions.member_id
    );
    query.write(tx).await.map(drop)
}

pub(super) fn refuse_blocked(is_blocked: bool) -> Result<()> {
    if is_blocked { Err(errors::member_blocked()) } else { Ok(()) }
}

/// True if the ids are equal, or if a merge has made them the same member. Equal ids need no query.
pub(super) async fn is_same(conn: &mut Conn, one: &MemberId, other: &MemberId) -> Result<bool> {
    if one == other {
        return Ok(true);
    }
    let rows = peek(conn, &[one, other]).await?;
    Ok(matches!(&rows[..], [one, other] if one.current_id() == other.current_id()))
}

/// Changes the count of the member's refunded top-ups, which the list of members who often refund
/// reads. The caller holds the member's lock.
pub(super) async fn add_refunded_top_ups(tx: &mut Tx, id: &MemberId, change: i32) -> Result<()> {
    if change == 0 {
        return Ok(());
    }
    let query = sqlx::query!(
        "UPDATE member SET refunded_top_ups = refunded_top_ups + ? WHERE id = ?",
        change,
        id
    );
    query.write(tx).await.map(drop)
}

/// Records that `from`, and everyone merged into `from` earlier, is now merged into `to`, who takes
/// over their count of refunded top-ups. The caller holds both members' locks.
pub(super) async fn save_merged(tx: &mut Tx, from: &MemberId, to: &MemberId) -> Result<()> {
    let query = sqlx::query_scalar!("SELECT refunded_top_ups FROM member WHERE id = ?", from);
    let refunded = query.fetch_one(tx.conn()).await?;
    add_refunded_top_ups(tx, from, -refunded).await?;
    add_refunded_top_ups(tx, to, refunded).await?;
    let query = sqlx::query!(
        "UPDATE member FORCE INDEX (PRIMARY, by_merged_into) SET merged_into = ?
         WHERE id = ? OR merged_into = ?",
        to,
        from,
        from
    );
    query.write(tx).await.map(drop)
}

/// Locks the member or, if they were merged, the member they were merged into.
///
/// The row of `id` is always locked first, which makes a concurrent merge safe. If the caller gets
/// that lock first, the merge waits and then moves what the caller wrote. If the merge gets it
/// first, this returns the member that `id` was merged into.
pub(super) async fn lock(tx: &mut Tx, id: &MemberId) -> Result<Option<LockedMember>> {
    let mut member = lock_row(tx, id).await?;
    while let Some(successor) = member.as_ref().and_then(|member| member.merged_into.clone()) {
        member = lock_row(tx, &successor).await?;
    }
    Ok(member)
}

/// Like [`lock`], but creates the member if this is their first use.
pub(super) async fn lock_or_create(tx: &mut Tx, id: &MemberId) -> Result<LockedMember> {
    if let Some(member) = lock(tx, id).await? {
        return Ok(member);
    }
    ensure(tx, id).await?;
    lock(tx, id).await?.ok_or_else(|| unknown(id))
}

/// Locks the row with exactly this id. Unlike [`lock`], it does not follow a merge.
pub(super) async fn lock_row(tx: &mut Tx, id: &MemberId) -> Result<Option<LockedMember>> {
    let query = sqlx::query_as!(
        LockedMember,
        "SELECT id AS `id: _`, paid_cans AS paid, bonus_cans AS bonus, debt_cans AS debt,
                has_charged AS `has_charged: _`, has_test_charged AS `has_test_charged: _`,
                is_blocked AS `is_blocked: _`, lots_entry_id, adopted_entry_id,
                merged_into AS `merged_into: _`, expiry_totals AS `expiry_totals: _`
         FROM member WHERE id = ? FOR UPDATE",
        id
    );
    Ok(query.fetch_optional(tx.conn()).await?)
}

/// Selects the members with these ids, using the given locking clause.
macro_rules! select_members {
    ($ids:expr, $locking:tt) => {
        sqlx::query_as!(
            LockedMember,
            "SELECT id AS `id: _`, paid_cans AS paid, bonus_cans AS bonus, debt_cans AS debt,
                    has_charged AS `has_charged: _`, has_test_charged AS `has_test_charged: _`,
                    is_blocked AS `is_blocked: _`, lots_entry_id, adopted_entry_id,
                    merged_into AS `merged_into: _`, expiry_totals AS `expiry_totals: _`
             FROM JSON_TABLE(?, '$[*]' COLUMNS (
               asked VARCHAR(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$')) AS chosen
             STRAIGHT_JOIN member FORCE INDEX (PRIMARY) ON id = asked " + $locking,
            json!($ids).to_string()
        )
    };
}

/// Locks each of these members that exists, in the order given, waiting for each lock.
pub(super) async fn lock_all(tx: &mut Tx, ids: &[&MemberId]) -> Result<Vec<LockedMember>> {
    let query = select_members!(ids, "FOR UPDATE OF member");
    Ok(query.fetch_all(tx.conn()).await?)
}

/// Locks the members that no other transaction has locked, and skips the rest. Waiting for a busy
/// member would delay the requests of all the members that this transaction has already locked.
pub(super) async fn lock_free(tx: &mut Tx, ids: &[&MemberId]) -> Result<Vec<LockedMember>> {
    let query = select_members!(BTreeSet::from_iter(ids), "FOR UPDATE OF member SKIP LOCKED");
    Ok(query.fetch_all(tx.conn()).await?)
}

/// Reads members without locking them, despite the return type. Use it for a preview, or for a
/// decision that is repeated under the lock.
pub(super) async fn peek(conn: &mut Conn, ids: &[&MemberId]) -> Result<Vec<LockedMember>> {
    let query = select_members!(BTreeSet::from_iter(ids), "");
    Ok(query.fetch_all(conn).await?)
}

/// Saves members' rows, including their balances. Only `wallet::writer` may change a balance, so
/// that balances always match the ledger.
pub(super) async fn save_all(tx: &mut Tx, members: &[&LockedMember]) -> Result<()> {
    let query = match members {
        [] => return Ok(()),
        // Use a plain `UPDATE` for a single member, because `JSON_TABLE` makes MySQL create a
        // temporary table.
        [member] => sqlx::query!(
            "UPDATE member SET paid_cans = ?, bonus_cans = ?, debt_cans = ?, has_charged = ?,
               has_test_charged = ?, lots_entry_id = ?, adopted_entry_id = ?, expiry_totals = ?
             WHERE id = ?",
            member.paid,
            member.bonus,
            member.debt,
            member.has_charged,
            member.has_test_charged,
            member.lots_entry_id,
            member.adopted_entry_id,
            member.expiry_totals,
            member.id
        ),
        _ => sqlx::query!(
            "UPDATE JSON_TABLE(?, '$[*]' COLUMNS (
               saved VARCHAR(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$.id',
               paid BIGINT PATH '$.paid', bonus BIGINT PATH '$.bonus', debt BIGINT PATH '$.debt',
               charged BOOL PATH '$.has_charged', test_charged BOOL PATH '$.has_test_charged',
               lots BIGINT PATH '$.lots_entry_id', adopted BIGINT PATH '$.adopted_entry_id',
               totals JSON PATH '$.expiry_totals')) AS new
             STRAIGHT_JOIN member FORCE INDEX (PRIMARY) ON id = saved
             SET paid_cans = paid, bonus_cans = bonus, debt_cans = debt, has_charged = charged,
                 has_test_charged = test_charged, lots_entry_id = lots, adopted_entry_id = adopted,
                 expiry_totals = totals",
            json!(members).to_string()
        ),
    };
    query.write(tx).await.map(drop)
}

pub(super) fn unknown(id: &MemberId) -> Error {
    errors::unknown_member(id)
}

impl LockedMember {
    /// Builds in memory the row that [`create_all`] inserts for a new member, to save reading it
    /// back.
    pub fn created(id: MemberId) -> Self {
        let (paid, bonus, debt, has_charged, has_test_charged) = Default::default();
        Self {
            id,
            paid,
            bonus,
            debt,
            has_charged,
            has_test_charged,
            is_blocked: false,
            lots_entry_id: 0,
            adopted_entry_id: 0,
            merged_into: None,
            expiry_totals: None,
        }
    }

    /// Returns the member's id or, after a merge, the id of the member into whom they were merged.
    pub fn current_id(&self) -> &MemberId {
        self.merged_into.as_ref().unwrap_or(&self.id)
    }

    pub fn balance(&self) -> Balance {
        Balance { paid: self.paid, bonus: self.bonus, debt: self.debt }
    }

    /// Adds `cans` to the cached number of cans that expire at `time`. Does nothing if that time is
    /// not cached. A total that falls to zero is removed.
    pub fn add_to_expiry_total(&mut self, time: DateTime, cans: i64) {
        let Some(totals) = &mut self.expiry_totals else { return };
        totals.entry(time.timestamp_micros()).and_modify(|total| *total += cans);
        totals.retain(|_, total| *total > 0);
        self.expiry_totals.take_if(|totals| totals.is_empty());
    }

    /// Records that the member completed a charge. Test payments are counted separately.
    pub fn note_charge(&mut self, is_test: bool) {
        let has_charged = if is_test { &mut self.has_test_charged } else { &mut self.has_charged };
        *has_charged = true;
    }
}
