//! Members' blocks and top-up limits, and lists of blocked, indebted or often refunded members.

use makegood_core::{
    Db, Field, Result,
    admin_action::Actor,
    db::Conn,
    operation::Operation,
    page::{Page, Paging},
    text,
    time::DateTime,
    words,
};
use makegood_providers::price;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::types::Json;
use utoipa::{IntoParams, ToSchema};

use crate::{
    Amounts, MemberId, errors,
    member::{self, Restrictions},
    product,
    top_up::Allowance,
};

/// A change to a member's block or limits. An omitted field keeps its value.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct StandingChange {
    pub member_id: MemberId,
    pub blocked: Option<bool>,
    /// The daily top-up limit by currency, like `{"KRW": "100000"}`. Send null to use the default
    /// limit, or `{}` for no limit.
    #[serde(default, deserialize_with = "price::given_amounts")]
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub daily_limit: Option<Option<Amounts>>,
    #[serde(default, deserialize_with = "price::given_amounts")]
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub monthly_limit: Option<Option<Amounts>>,
    /// Why the change was made, for the action log. Up to 500 characters.
    pub reason: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    #[serde(flatten)]
    pub standing: Restrictions,
    /// The daily limit that applies when the member's own is null.
    #[schema(value_type = BTreeMap<String, String>)]
    pub default_daily_limit: Amounts,
    #[schema(value_type = BTreeMap<String, String>)]
    pub default_monthly_limit: Amounts,
}

words! {
    pub enum Concern {
        Blocked = "BLOCKED",
        InDebt = "IN_DEBT",
        OftenRefunded = "OFTEN_REFUNDED",
    }
}

#[derive(Debug, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct MemberFilter {
    #[param(inline)]
    pub concern: Concern,
    /// With `OFTEN_REFUNDED`, lists members who have at least this many fully or partly refunded
    /// top-ups. The default is 3.
    #[param(minimum = 1)]
    pub min_refunds: Option<u16>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberOfConcern {
    pub member_id: MemberId,
    pub blocked: bool,
    pub closed_at: Option<DateTime>,
    pub debt_cans: i64,
    pub top_ups: i64,
    pub refunded_top_ups: i64,
}

pub async fn get(db: &Db, defaults: &Allowance, id: &MemberId) -> Result<Limits> {
    Ok(Limits::new(db.read(async |conn| member::restrictions(conn, id).await).await?, defaults))
}

/// Who blocked or closed a member, and the reason that they gave.
pub struct Block {
    pub actor: String,
    pub reason: Option<String>,
    pub created_at: DateTime,
}

/// Returns who last blocked the member or closed their wallet. This comes from the action log, so
/// use it only for display.
pub async fn last_block(db: &Db, id: &MemberId) -> Result<Option<Block>> {
    db.read(async |conn| {
        let query = sqlx::query_as!(
            Block,
            "SELECT actor, JSON_VALUE(detail, '$.reason') AS `reason?: String`, created_at
             FROM admin_action FORCE INDEX (by_member)
             WHERE member_id = ? AND (action = ? OR action = ?
               AND detail ->> '$.before.blocked' = 'false' AND detail ->> '$.after.blocked' = 'true')
             ORDER BY id DESC LIMIT 1",
            id,
            Operation::CloseWallet.definition().name,
            Operation::LimitMember.definition().name
        );
        Ok(query.fetch_optional(conn).await?)
    })
    .await
}

/// Changes a member's block or limits. An unknown member is created, so that a limit applies to
/// their first top-up. Lifting a block also reopens a closed wallet.
pub async fn put(
    db: &Db,
    defaults: &Allowance,
    actor: &Actor,
    change: &StandingChange,
) -> Result<Limits> {
    let StandingChange { member_id, blocked, daily_limit, monthly_limit, reason } = change;
    for (field, limit) in [("dailyLimit", daily_limit), ("monthlyLimit", monthly_limit)] {
        if let Some(Some(amounts)) = limit {
            check_limit(db, field, amounts).await?;
        }
    }
    reason.iter().try_for_each(|reason| text::check("reason", reason, text::REASON_CHARS))?;
    let standing = db.transaction(async |tx| {
        // Refuse an id that was merged into another member. An app may block a guest's id after the
        // guest has signed up. If that block were applied to the remaining member, it would lock
        // out their real account.
        if let Some(successor) = member::ensure(tx, member_id).await?.merged_into {
            return Err(errors::member_merged(member_id, &successor));
        }
        let before = member::restrictions(tx, member_id).await?;
        actor.check_shown(&before.closed_at)?;
        let mut after = before.clone();
        after.blocked = blocked.unwrap_or(after.blocked);
        after.closed_at = after.closed_at.filter(|_| after.blocked);
        after.daily_limit = daily_limit.clone().map_or(after.daily_limit, |it| it.map(Json));
        after.monthly_limit = monthly_limit.clone().map_or(after.monthly_limit, |it| it.map(Json));
        member::save_restrictions(tx, &after).await?;
        let detail =
            json!({ "memberId": member_id, "before": before, "after": after, "reason": reason });
        let member = Some(member_id.as_str());
        actor.record(tx, Operation::LimitMember, member_id.as_str(), member, detail).await?;
        Ok(after)
    });
    Ok(Limits::new(standing.await?, defaults))
}

/// Validates a limit. A currency that no product is priced in is refused, as it is likely a typo.
async fn check_limit(db: &Db, field: &str, amounts: &Amounts) -> Result<()> {
    price::check_amounts(field, amounts, 0)?;
    for currency in amounts.keys() {
        if !db.read(async |conn| product::any_is_priced_in(conn, currency).await).await? {
            return Err(errors::no_price_in_currency(Field(field), currency));
        }
    }
    Ok(())
}

pub async fn list(
    db: &Db,
    filter: &MemberFilter,
    paging: &Paging,
) -> Result<Page<MemberOfConcern>> {
    if filter.min_refunds == Some(0) {
        return Err(errors::too_few_refunds());
    }
    let after = paging.position::<MemberId>()?.map_or(String::new(), |id| id.to_string());
    let members = db.snapshot(async |conn| {
        let ids = ids(conn, filter, &after, paging.rows()?).await?;
        describe(conn, &ids).await
    });
    Ok(paging.page(members.await?, |member| member.member_id.clone()))
}

impl Limits {
    fn new(standing: Restrictions, defaults: &Allowance) -> Self {
        let (daily, monthly) = (defaults.daily.clone(), defaults.monthly.clone());
        Self { standing, default_daily_limit: daily, default_monthly_limit: monthly }
    }
}

async fn ids(
    conn: &mut Conn,
    filter: &MemberFilter,
    after: &str,
    rows: u32,
) -> Result<Vec<String>> {
    let query = match filter.concern {
        Concern::Blocked => sqlx::query_scalar!(
            "SELECT id FROM member FORCE INDEX (by_blocked)
             WHERE is_blocked = TRUE AND id > ? ORDER BY id LIMIT ?",
            after,
            rows
        ),
        Concern::InDebt => sqlx::query_scalar!(
            "SELECT id FROM member FORCE INDEX (by_debt)
             WHERE debt_cans > 0 AND id > ? ORDER BY id LIMIT ?",
            after,
            rows
        ),
        Concern::OftenRefunded => sqlx::query_scalar!(
            "SELECT id FROM member FORCE INDEX (by_refunded_top_ups)
             WHERE id > ? AND refunded_top_ups >= ? ORDER BY id LIMIT ?",
            after,
            filter.min_refunds.unwrap_or(3),
            rows
        ),
    };
    Ok(query.fetch_all(conn).await?)
}

async fn describe(conn: &mut Conn, ids: &[String]) -> Result<Vec<MemberOfConcern>> {
    let query = sqlx::query_as!(
        MemberOfConcern,
        "SELECT member.id AS `member_id!: _`, is_blocked AS `blocked!: _`, closed_at,
                debt_cans AS `debt_cans!`, refunded_top_ups AS `refunded_top_ups!: i64`,
                (SELECT COUNT(*) FROM charge FORCE INDEX (by_member_time)
                 WHERE member_id = member.id AND completed_at IS NOT NULL) AS `top_ups!`
         FROM JSON_TABLE(?, '$[*]' COLUMNS (
           asked VARCHAR(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$')) AS chosen
         STRAIGHT_JOIN member FORCE INDEX (PRIMARY) ON member.id = asked
         ORDER BY member.id",
        json!(ids).to_string()
    );
    Ok(query.fetch_all(conn).await?)
}
