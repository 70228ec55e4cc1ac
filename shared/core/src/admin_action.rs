//! The action log: who changed what through the admin API. Each row is written in the same
//! transaction as the change that it records.

use chrono::{NaiveDate, TimeDelta};
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use crate::{
    Db, Result,
    db::{Conn, Tx, Write},
    errors,
    operation::Operation,
    page::{Page, Paging},
    shown,
    time::{DateTime, EARLIEST, LATEST, Period},
};

/// The operator or API client who is making a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Actor {
    /// The name that the action log records.
    name: String,
    /// A [hash](shown::digest) of the values that the console's confirmation dialog showed. `None`
    /// if the change did not come from such a dialog.
    shown: Option<String>,
}

impl Actor {
    const MAX_CHARS: usize = 191;

    pub fn new(name: &str) -> Self {
        Self { name: name.chars().take(Self::MAX_CHARS).collect(), shown: None }
    }

    pub fn confirming(self, digest: String) -> Self {
        Self { shown: Some(digest), ..self }
    }

    /// True if the change was submitted from a confirmation dialog in the console.
    pub fn is_confirming(&self) -> bool {
        self.shown.is_some()
    }

    /// Refuses the change if the person's confirmation dialog showed values other than `current`.
    pub fn check_shown(&self, current: &impl Serialize) -> Result<()> {
        match &self.shown {
            Some(digest) if *digest != shown::digest(current) => Err(errors::changed_since_shown()),
            _ => Ok(()),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.name
    }

    /// Adds a change by this actor to the action log. `target` is the id of what was changed.
    /// `member_id` is the member whom the change affects, if there is exactly one.
    pub async fn record(
        &self,
        tx: &mut Tx,
        operation: Operation,
        target: &str,
        member_id: Option<&str>,
        detail: Value,
    ) -> Result<()> {
        let query = sqlx::query!(
            "INSERT INTO admin_action (actor, action, target, member_id, detail)
             VALUES (?, ?, ?, ?, ?)",
            self.as_str(),
            operation.definition().name,
            target,
            member_id,
            detail
        );
        query.write(tx).await?;
        Ok(())
    }
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdminAction {
    pub id: i64,
    pub actor: String,
    /// What was done, such as `job.retry`.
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
    /// Only the changes that this operator made.
    pub actor: Option<String>,
    pub target: Option<String>,
    /// Only the changes to this member's wallet, charges, payments or bonus jobs.
    pub member_id: Option<String>,
    /// Only the changes made on or after this day.
    pub from: Option<NaiveDate>,
    /// Only the changes made on or before this day.
    pub to: Option<NaiveDate>,
}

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

/// Up to `rows` actions with an id below `before`, newest first.
pub async fn select(
    conn: &mut Conn,
    zone: Tz,
    ActionFilter { action, actor, target, member_id, from, to }: &ActionFilter,
    before: i64,
    rows: u32,
) -> Result<Vec<AdminAction>> {
    let Period { start, end } = Period::of_days(*from, *to, zone)?;
    // The query also turns the period into a range of ids. Otherwise MySQL would scan the whole log
    // to reach a past period. The range is five minutes wider on each side, because concurrent
    // transactions can give a row a higher id but an earlier time than another row.
    let margin = TimeDelta::minutes(5);
    let (earlier, later) = ((start - margin).max(EARLIEST), (end + margin).min(LATEST));
    let query = sqlx::query_as!(
        AdminAction,
        "SELECT id, actor, action, target, detail, created_at FROM admin_action
         WHERE id < ? AND (? IS NULL OR action = ?) AND (? IS NULL OR actor = ?)
           AND (? IS NULL OR target = ?)
           AND (? IS NULL OR created_at >= ?) AND (? IS NULL OR created_at < ?)
           AND (? IS NULL OR member_id = ?)
           AND id > IFNULL((SELECT id FROM admin_action FORCE INDEX (by_created_at)
                            WHERE created_at < ? ORDER BY created_at DESC LIMIT 1), 0)
           AND id < IFNULL((SELECT id FROM admin_action FORCE INDEX (by_created_at)
                            WHERE created_at > ? ORDER BY created_at LIMIT 1), ?)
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
        earlier,
        later,
        before,
        rows
    );
    Ok(query.fetch_all(conn).await?)
}
