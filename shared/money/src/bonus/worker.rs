//! Retrying bonus jobs: the 5-minute worker, the sweeper, and an operator's drain. The sweeper ends
//! expired claims, and pays jobs while no promotion is active.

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

const BATCH: u32 = 30;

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
    /// Claims that had outlived their lease.
    pub expired: u32,
    #[serde(flatten)]
    pub tally: Tally,
}

/// Pays one batch. If no promotion is active, it does not read the jobs at all.
pub async fn run(db: &Db, deadline: Deadline) -> Result<Tally> {
    let mut tally = Tally::default();
    if db.read(async |conn| promotion::any_active(conn).await).await? {
        let claims = claim_batch(db, &mut tally).await?;
        pay_each(db, &claims, deadline, &mut tally).await?;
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
        if ended < BATCH || deadline.has_passed() {
            break;
        }
    }
    let tally = match db.read(async |conn| promotion::any_active(conn).await).await? {
        true => Tally::default(),
        false => pay_all(db, deadline).await?.tally,
    };
    Ok(Swept { expired, tally })
}

/// Pays every due job now, at an operator's request. The schedule alone pays only 360 an hour.
pub async fn drain(db: &Db, actor: &Actor, deadline: Deadline) -> Result<Drained> {
    // Log the operator's action before paying, so that a crash cannot leave payouts unlogged.
    db.transaction(async |tx| actor.record(tx, Operation::DrainJobs, "", None, json!({})).await)
        .await?;
    pay_all(db, deadline).await
}

/// Pays batches until no job is due. Each batch is first tried in one transaction, which is faster.
async fn pay_all(db: &Db, deadline: Deadline) -> Result<Drained> {
    let mut tally = Tally::default();
    loop {
        let mut claims = claim_batch(db, &mut tally).await?;
        let claimed = claims.len();
        if claimed > 1 && !deadline.has_passed() {
            let paid = payout::attempt_together(db, &claims).await;
            tally.paid += paid.len() as u32;
            claims.retain(|claim| !paid.contains(&claim.job_id));
        }
        pay_each(db, &claims, deadline, &mut tally).await?;
        if claimed == 0 || deadline.has_passed() {
            return Ok(Drained { tally, more: claimed > 0 });
        }
    }
}

async fn claim_batch(db: &Db, tally: &mut Tally) -> Result<Vec<Claim>> {
    let claims = db.transaction(async |tx| job::claim_due(tx, BATCH).await).await?;
    tally.claimed += claims.len() as u32;
    Ok(claims)
}

/// Pays each job in its own transaction. Jobs that it has no time for become due again.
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
    for claim in job::expired_claims(tx, BATCH).await? {
        tracing::warn!(job_id = claim.job_id, charge_id = %claim.charge_id, "a claim expired");
        ended += u32::from(claim.fail(tx, LEASE_EXPIRED).await?);
    }
    Ok(ended)
}
