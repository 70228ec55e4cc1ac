//! A backfill pays a promotion's bonus for past charges that qualify for it but got no bonus, for
//! example because the promotion was created late.
//!
//! A backfill stores no progress: it looks for charges that have no bonus. So it is safe to repeat,
//! to interrupt, and to run alongside top-ups, refunds and other backfills. A preview makes the same
//! decisions, but only counts the bonuses.

mod pay;
mod plan;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

pub use self::plan::Confirmed;
use makegood_core::{
    Db, Result,
    admin_action::Actor,
    operation::Operation,
    time::{self, DateTime, Deadline},
};

use self::plan::{Cursor, Due, Plan, Walk};
use crate::{
    MemberId,
    bonus::worker,
    errors,
    promotion::{Rate, row},
};

const PREVIEWED_AT_ONCE: u32 = 1000;

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct BackfillRequest {
    /// Counts the bonuses without paying them. This works even if the promotion is switched off.
    pub preview: bool,
    /// Covers payments from this time on. It defaults to the promotion's start.
    pub from: Option<DateTime>,
}

/// The bonuses that one backfill call paid or, in a preview, would pay.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backfill {
    pub charges: i64,
    pub members: i64,
    /// The bonus cans, less those that are withheld because of refunds.
    pub cans: i64,
    /// `charges` and `cans` for each bonus rate. There are several rates if the promotion's rate
    /// was edited.
    pub rates: Vec<RateTotal>,
    /// How many of the `charges` had a bonus payout that failed. Those payouts are retried
    /// automatically.
    pub failed: i64,
    /// How many charges were skipped because another request was using their member's wallet. The
    /// next call tries them again.
    pub busy: i64,
    /// How many charges qualified but got no bonus, because it would exceed the promotion's caps
    /// (its limits on total bonuses and bonus cans).
    pub over_cap: i64,
    /// How many charges are skipped because they already got a smaller bonus from another
    /// promotion. Only a preview counts them.
    pub smaller_bonuses: Option<i64>,
    /// True if more charges remain, so call again. A preview then covers only the payments made
    /// before `nextFrom`.
    pub more: bool,
    /// If `more` is true, send this as `from` in the next call, to skip the charges already
    /// checked.
    pub next_from: Option<DateTime>,
    /// True if the backfill stopped because the next bonus would exceed the totals that the
    /// operator approved after a preview. See [`Confirmed`].
    #[serde(skip)]
    pub has_grown: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = BackfillRate)]
pub struct RateTotal {
    #[serde(flatten)]
    pub rate: Rate,
    pub charges: i64,
    pub cans: i64,
}

struct Progress {
    walk: Walk,
    summary: Backfill,
    members: HashSet<MemberId>,
    is_over: bool,
}

pub async fn preview(
    db: &Db,
    id: i64,
    from: Option<DateTime>,
    deadline: Deadline,
) -> Result<Backfill> {
    let mut progress = Progress::start(db, id, from, true).await?;
    while !progress.is_over && !deadline.has_passed() {
        let walk = &progress.walk;
        let plan = db.read(async |conn| walk.preview(conn, PREVIEWED_AT_ONCE).await).await?;
        for due in &plan.due {
            progress.count(due);
            progress.walk.reserve(due);
        }
        *progress.summary.smaller_bonuses.get_or_insert(0) += plan.smaller;
        progress.pass(plan);
    }
    Ok(progress.finish())
}

/// Pays the missing bonuses until `deadline`. Call it again while `more` is true.
pub async fn run(
    db: &Db,
    actor: &Actor,
    id: i64,
    from: Option<DateTime>,
    confirmed: Option<Confirmed>,
    deadline: Deadline,
) -> Result<Backfill> {
    let mut progress = Progress::start(db, id, from, false).await?;
    progress.walk.confirmed = confirmed;
    // Log the operator's action before paying, so that a crash cannot leave payouts unlogged.
    let (target, detail) = (id.to_string(), json!({ "from": progress.walk.after.paid_at }));
    db.transaction(async |tx| {
        actor.record(tx, Operation::Backfill, &target, None, detail.clone()).await
    })
    .await?;
    while !progress.is_over && !deadline.has_passed() {
        let pay::Batch { plan, busy, unpaid } = pay::next(db, &progress.walk).await?;
        let mut tally = worker::Tally::default();
        worker::pay_each(db, &unpaid, deadline, &mut tally).await?;
        progress.summary.failed += unpaid.len() as i64 - i64::from(tally.paid);
        plan.due.iter().for_each(|due| progress.count(due));
        busy.iter().for_each(|due| progress.leave(due));
        progress.pass(plan);
    }
    let done = progress.finish();
    if done.charges > 0 {
        let totals =
            &json!({ "bonuses": done.charges, "members": done.members, "cans": done.cans });
        db.transaction(async |tx| {
            actor.record(tx, Operation::BackfillPaid, &target, None, totals.clone()).await
        })
        .await?;
    }
    Ok(done)
}

impl Progress {
    async fn start(db: &Db, id: i64, from: Option<DateTime>, is_preview: bool) -> Result<Self> {
        let promotion = row::get(db, id).await?;
        let start = from.map_or(Ok(promotion.starts_at), |it| time::check_storable("from", it))?;
        if promotion.ends_at.is_some_and(|end| end <= start) {
            return Err(errors::backfill_after_end());
        }
        let walk = Walk::new(id, Cursor::at(start), is_preview);
        walk.check_switch(&promotion)?;
        Ok(Self { walk, summary: Backfill::default(), members: HashSet::new(), is_over: false })
    }

    fn count(&mut self, due: &Due) {
        let (rate, cans, rates) = (due.rate, due.earned.cans(), &mut self.summary.rates);
        match rates.iter_mut().find(|total| total.rate == rate) {
            Some(total) => (total.charges, total.cans) = (total.charges + 1, total.cans + cans),
            None => rates.push(RateTotal { rate, charges: 1, cans }),
        }
        self.summary.charges += 1;
        self.summary.cans += cans;
        self.members.insert(due.earned.member_id.clone());
        self.walk.confirmed = self.walk.confirmed.map(|left| left.less(1, cans));
    }

    /// Leaves a bonus for the next call, because another transaction has locked its member. The
    /// bonus still counts against the promotion's cap, so that later charges cannot take its place.
    fn leave(&mut self, due: &Due) {
        self.summary.busy += 1;
        self.summary.next_from.get_or_insert(due.paid_at);
        self.walk.reserve(due);
    }

    fn pass(&mut self, plan: Plan) {
        self.summary.over_cap += plan.over_cap.len() as i64;
        self.summary.has_grown = plan.has_grown;
        self.walk.is_dense = plan.is_dense;
        match plan.next.filter(|_| !plan.has_grown) {
            Some(cursor) => self.walk.after = cursor,
            None => self.is_over = true,
        }
    }

    fn finish(self) -> Backfill {
        let stopped_at = (!self.is_over).then_some(self.walk.after.paid_at);
        let next_from = self.summary.next_from.or(stopped_at);
        let members = self.members.len() as i64;
        Backfill { members, more: next_from.is_some(), next_from, ..self.summary }
    }
}
