//! Retries bonus jobs. There are three entry points: [`run`] for `bonus-worker`, [`sweep`] for the
//! sweeper, and [`drain`] for an operator who wants every due job paid now.

use makegood_core::{
    Db, Result, admin_action::Actor, db::Tx, operation::Operation, time::Deadline,
};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::{
    job::{self, Claim},
    payout::{self, Outcome},
};
use crate::promotion;

/// The most jobs that are claimed at once. `bonus-worker` claims only once in each run, so it pays
/// at most this many.
const MAX_CLAIMS: u32 = 30;

const LEASE_EXPIRED: &str = "the claim expired: its owner stopped before finishing";

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Tally {
    pub claimed: u32,
    pub paid: u32,
    pub failed: u32,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Drained {
    #[serde(flatten)]
    pub tally: Tally,
    /// Whether time ran out with jobs possibly still due.
    pub more: bool,
}

#[derive(Debug, Serialize)]
pub struct Swept {
    /// How many jobs had an expired lease.
    pub expired: u32,
    #[serde(flatten)]
    pub tally: Tally,
}

/// Pays up to 30 due jobs. If no promotion is active, it does not read the jobs at all.
pub async fn run(db: &Db, deadline: Deadline) -> Result<Tally> {
    let mut tally = Tally::default();
    if db.read(async |conn| promotion::any_active(conn).await).await? {
        claim_and_pay(db, MAX_CLAIMS, deadline, &mut tally).await?;
    }
    Ok(tally)
}

/// Records a failed try for each job whose lease has expired. If no promotion is active, it also
/// pays the due jobs, because `bonus-worker` skips its runs then.
pub async fn sweep(db: &Db, deadline: Deadline) -> Result<Swept> {
    let mut expired = 0;
    loop {
        let ended = db.transaction(async |tx| end_expired(tx).await).await?;
        expired += ended;
        if ended < MAX_CLAIMS || deadline.has_passed() {
            break;
        }
    }
    let tally = match db.read(async |conn| promotion::any_active(conn).await).await? {
        true => Tally::default(),
        false => pay_all(db, deadline).await?.tally,
    };
    Ok(Swept { expired, tally })
}

/// Pays every due job at once, at an operator's request. This clears a backlog faster than
/// `bonus-worker`, which pays at most 360 jobs an hour.
pub async fn drain(db: &Db, actor: &Actor, deadline: Deadline) -> Result<Drained> {
    // Log the operator's action before paying, so that a crash cannot leave payouts unlogged.
    db.transaction(async |tx| actor.record(tx, Operation::DrainJobs, "", None, json!({})).await)
        .await?;
    pay_all(db, deadline).await
}

/// Pays due jobs in batches until none is left or time runs out. If a batch leaves some jobs
/// unpaid, this claims the same number of jobs, oldest due first, and tries them one by one.
async fn pay_all(db: &Db, deadline: Deadline) -> Result<Drained> {
    let mut tally = Tally::default();
    while !deadline.has_passed() {
        let claimed_before = tally.claimed;
        let (paid, mut unpaid) = payout::attempt_batch(db).await;
        tally.claimed += paid;
        tally.paid += paid;
        while unpaid > 0 && !deadline.has_passed() {
            match claim_and_pay(db, unpaid.min(MAX_CLAIMS), deadline, &mut tally).await? {
                0 => unpaid = 0,
                claimed => unpaid -= claimed,
            }
        }
        if tally.claimed == claimed_before && unpaid == 0 {
            return Ok(Drained { tally, more: false });
        }
    }
    Ok(Drained { tally, more: true })
}

/// Claims up to `most` due jobs and tries each. Returns how many it claimed.
async fn claim_and_pay(db: &Db, most: u32, deadline: Deadline, tally: &mut Tally) -> Result<u32> {
    let claims = db.transaction(async |tx| job::claim_due(tx, most).await).await?;
    tally.claimed += claims.len() as u32;
    pay_each(db, &claims, deadline, tally).await?;
    Ok(claims.len() as u32)
}

/// Pays each job in its own transaction. If time runs out, the remaining jobs become due again.
pub(super) async fn pay_each(
    db: &Db,
    claims: &[Claim],
    deadline: Deadline,
    tally: &mut Tally,
) -> Result<()> {
    for claim in claims {
        if deadline.has_passed() {
            db.transaction(async |tx| claim.release(tx).await).await?;
            continue;
        }
        match payout::attempt(db, claim).await {
            Outcome::Paid => tally.paid += 1,
            Outcome::Failed => tally.failed += 1,
            Outcome::Unknown => {}
        }
    }
    Ok(())
}

async fn end_expired(tx: &mut Tx) -> Result<u32> {
    let mut ended = 0;
    for claim in job::expired_claims(tx, MAX_CLAIMS).await? {
        tracing::warn!(job_id = claim.job_id, charge_id = %claim.charge_id, "a claim expired");
        ended += u32::from(claim.fail(tx, LEASE_EXPIRED).await?);
    }
    Ok(ended)
}
