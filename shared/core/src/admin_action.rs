//! Who changed what through the admin API, and when. Written in the change's own transaction.

use chrono::NaiveDate;
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use crate::{
    Db, Result,
    db::{Conn, Tx, Write},
    page::{Page, Paging},
    time::{DateTime, Period},
};

/// The name that changes are recorded under.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Actor(String);

impl Actor {
    const MAX_CHARS: usize = 191;

    pub fn new(name: &str) -> Self {
        Self(name.chars().take(Self::MAX_CHARS).collect())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdminAction {
    pub id: i64,
    pub actor: String,
    /// Such as `job.retry`.
    pub action: String,
    /// The id of what was changed.
    pub target: String,
    pub detail: Value,
    pub created_at: DateTime,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct ActionFilter {
    pub action: Option<String>,
    /// The operator.
    pub actor: Option<String>,
    pub target: Option<String>,
    /// Changes to this member alone: their wallet, or one of their charges, payments or jobs.
    pub member_id: Option<String>,
    /// The first day.
    pub from: Option<NaiveDate>,
    /// The last day.
    pub to: Option<NaiveDate>,
}

pub async fn record(
    tx: &mut Tx,
    actor: &Actor,
    action: &str,
    target: &str,
    detail: Value,
) -> Result<()> {
    sqlx::query!(
        "INSERT INTO admin_action (actor, action, target, detail) VALUES (?, ?, ?, ?)",
        actor.as_str(),
        action,
        target,
        detail
    )
    .write(tx)
    .await?;
    Ok(())
}

/// Newest first.
pub async fn list(
    db: &Db,
    zone: Tz,
    filter: &ActionFilter,
    paging: &Paging,
) -> Result<Page<AdminAction>> {
    let (before, rows) = (paging.before_id()?, paging.rows()?);
    let actions = db.read(async |conn| select(conn, zone, filter, before, rows).await).await?;
    Ok(paging.page(actions, |action| action.id))
}

/// Whose an action was is worked out here, so that those of earlier releases are found too.
pub async fn select(
    conn: &mut Conn,
    zone: Tz,
    ActionFilter { action, actor, target, member_id, from, to }: &ActionFilter,
    before: i64,
    rows: u32,
) -> Result<Vec<AdminAction>> {
    let Period { start, end } = Period::of_days(*from, *to, zone)?;
    let query = sqlx::query_as!(
        AdminAction,
        "SELECT id, actor, action, target, detail, created_at FROM admin_action AS done
         WHERE id < ? AND (? IS NULL OR action = ?) AND (? IS NULL OR actor = ?)
           AND (? IS NULL OR target = ?)
           AND (? IS NULL OR created_at >= ?) AND (? IS NULL OR created_at < ?)
           AND (? IS NULL OR ? = COALESCE(
             JSON_VALUE(detail, '$.memberId'),
             IF(action LIKE 'job.%', NULL,
               (SELECT member_id FROM charge
                WHERE id = IFNULL(JSON_VALUE(done.detail, '$.chargeId'), done.target))),
             CASE
               WHEN action = 'wallet.import' THEN NULL
               WHEN action LIKE 'wallet.%' OR action LIKE 'member.%' THEN target
               WHEN action LIKE 'job.%' THEN
                 (SELECT member_id FROM charge_event_job WHERE id = CAST(done.target AS SIGNED))
               WHEN action = 'payment.dismiss' THEN
                 (SELECT member_id FROM unapplied_payment WHERE id = CAST(done.target AS SIGNED))
             END))
         ORDER BY id DESC LIMIT ?",
        before,
        action,
        action,
        actor,
        actor,
        target,
        target,
        from,
        start,
        to,
        end,
        member_id,
        member_id,
        rows
    );
    Ok(query.fetch_all(conn).await?)
}
