//! The faults. Each waits for work to hit, and is counted only if it did.

mod functions;
mod providers;
mod sources;

use std::{cell::Cell, collections::BTreeMap, fmt, time::Duration};

use anyhow::Result;
use makegood_sandbox::payments::{Lag, bootpay::CancelFault};
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};

use self::functions::Target;
use crate::{Arguments, bus::Mishap, campaign::Campaign, deployment::LIST_CAP, routine};

/// How long a fault waits for work, and how long a frozen function is waited for.
const PATIENCE: Duration = Duration::from_secs(2);
const FREEZE: Duration = Duration::from_millis(700);
/// A fault that missed is tried again, so that a short campaign has every kind.
const TRIES: usize = 3;
/// Sweeps grow with the history, and faults wait for sweeps. So shoppers that are this many operations
/// ahead of the faults keep their full pace only for the first [`BURST`] of each.
const LEAD: u64 = 10_000;
const BURST: u64 = 100;

#[derive(Clone, Copy)]
enum Fault {
    /// Between two of its statements.
    Kill(Target),
    /// Between two of its statements, while its leases expire and others take its work over.
    Freeze(Target),
    CutConnections(Target),
    LoseCommitReply(Target),
    CrashMySql,
    FailProvider,
    FailCancels(CancelFault),
    Lag(Lag),
    FailShipApi,
    /// A row leaves a listing's first page while a later one is read.
    ShiftPages,
    /// A record is deleted between its listing and its detail call.
    Vanish,
    SpendQuota,
    /// Its lease expires while it waits for the source, and another finishes its run.
    OvertakeCollector,
    /// Through every retry, so that jobs end `FAILED`.
    RefuseBonuses,
    Events(Mishap),
}

/// Dealt whole before it is shuffled again.
const DECK: [Fault; 40] = {
    use {Fault::*, Target::*, makegood_sandbox::payments::Lag::*};
    [
        Kill(Verify),
        Kill(Admin),
        Kill(Withdrawal),
        Kill(Withdrawal),
        Kill(Worker),
        Kill(Sweeper),
        Kill(Collector),
        Freeze(Verify),
        Freeze(Withdrawal),
        Freeze(Worker),
        Freeze(Sweeper),
        Freeze(Collector),
        CutConnections(Verify),
        CutConnections(Admin),
        CutConnections(Collector),
        LoseCommitReply(Verify),
        LoseCommitReply(Verify),
        LoseCommitReply(Admin),
        LoseCommitReply(Withdrawal),
        LoseCommitReply(Worker),
        LoseCommitReply(Sweeper),
        LoseCommitReply(Collector),
        CrashMySql,
        FailProvider,
        FailProvider,
        FailCancels(CancelFault::LoseReply),
        FailCancels(CancelFault::LoseRequest),
        FailCancels(CancelFault::Refuse),
        Lag(NotFound),
        Lag(Stale),
        Lag(Stale),
        Lag(UnknownStatus),
        FailShipApi,
        ShiftPages,
        Vanish,
        SpendQuota,
        OvertakeCollector,
        RefuseBonuses,
        Events(Mishap::Lose),
        Events(Mishap::Double),
    ]
};

/// Faults that each try one defence, and that a short run of the whole deck deals too seldom.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Only {
    FrozenWorkers,
    OvertakenCollectors,
    LostCancelReplies,
    ShipApiOutages,
}

struct Striker<'a> {
    campaign: &'a Campaign,
    random: StdRng,
    sweeps: Cell<usize>,
}

/// Spreads the faults over the operations, then ends the campaign. Returns the count of each kind.
pub async fn strike(campaign: &Campaign, arguments: &Arguments) -> Result<BTreeMap<String, u64>> {
    let &Arguments { seed, operations, faults, only, .. } = arguments;
    let dealt: &[Fault] = match only {
        Some(Only::FrozenWorkers) => &[Fault::Freeze(Target::Worker)],
        Some(Only::OvertakenCollectors) => &[Fault::OvertakeCollector],
        Some(Only::LostCancelReplies) => &[Fault::FailCancels(CancelFault::LoseReply)],
        Some(Only::ShipApiOutages) => &[Fault::FailShipApi],
        None => &DECK,
    };
    let mut striker =
        Striker { campaign, random: StdRng::seed_from_u64(seed), sweeps: Cell::new(0) };
    let (mut struck, mut count, mut deck) = (BTreeMap::new(), 0, Vec::new());
    let outcome = async {
        while count < faults {
            let Some(fault) = deck.pop() else {
                deck.extend_from_slice(dealt);
                deck.shuffle(&mut striker.random);
                continue;
            };
            campaign.rest_from.set(None);
            campaign.rollout.advance(campaign, count, faults).await?;
            if campaign.rollout.is_upgraded() {
                campaign.vessels.source.cap_listings(LIST_CAP);
            }
            let due = operations * (count + 1) / faults;
            campaign.until(due).await;
            for _ in 0..TRIES {
                campaign.rest_from.set(Some((campaign.answered() + BURST).max(due + LEAD)));
                if striker.hits(fault).await? {
                    *struck.entry(fault.to_string()).or_default() += 1;
                    count += 1;
                    if count % 25 == 0 {
                        eprintln!("{count} faults and {} operations so far", campaign.answered());
                    }
                    break;
                }
            }
        }
        anyhow::Ok(())
    }
    .await;
    campaign.is_over.set(true);
    outcome.map(|()| struck)
}

impl Striker<'_> {
    async fn hits(&mut self, fault: Fault) -> Result<bool> {
        let campaign = self.campaign;
        match fault {
            Fault::Kill(target) => self.kill(target).await,
            Fault::Freeze(target) => self.freeze(target).await,
            Fault::CutConnections(target) => self.cut_connections(target).await,
            Fault::LoseCommitReply(target) => self.lose_commit_reply(target).await,
            Fault::CrashMySql => self.crash_mysql().await,
            Fault::Lag(lag) => Ok(self.lag(lag).await),
            Fault::ShiftPages => Ok(self.shift_pages().await),
            Fault::Vanish => Ok(self.vanish().await),
            Fault::SpendQuota => self.spend_quota().await,
            Fault::OvertakeCollector => Ok(self.overtake_collector().await),
            Fault::FailProvider => Ok(self.fail_provider().await),
            Fault::FailCancels(fault) => Ok(self.fail_cancels(fault).await),
            Fault::FailShipApi => Ok(self.fail_ship_api().await),
            Fault::RefuseBonuses => self.refuse_bonuses().await,
            Fault::Events(mishap) => {
                campaign.bus.set(Some(mishap));
                routine::recollect_range(campaign, &campaign.ships).await;
                routine::sweep(campaign, &campaign.scheduled, "wake").await;
                Ok(campaign.bus.set(None) > 0)
            }
        }
    }

    async fn refuse_bonuses(&self) -> Result<bool> {
        let campaign = self.campaign;
        let failures = async || {
            let count = sqlx::query_scalar("SELECT COUNT(*) FROM charge_event_job_failure");
            anyhow::Ok::<i64>(count.fetch_one(&campaign.db).await?)
        };
        let before = failures().await?;
        campaign.refuse_bonuses(true).await?;
        campaign.after(30).await;
        for _ in 0..3 {
            routine::pay_due(campaign, &campaign.scheduled).await;
        }
        campaign.refuse_bonuses(false).await?;
        Ok(failures().await? > before)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kill(Target::Withdrawal) => "functions killed in a withdrawal",
            Self::Freeze(Target::Withdrawal) => "functions frozen in a withdrawal",
            Self::LoseCommitReply(Target::Withdrawal) => "COMMIT replies lost in a withdrawal",
            Self::Kill(_) => "functions killed",
            Self::Freeze(_) => "functions frozen",
            Self::CutConnections(_) => "connections cut",
            Self::LoseCommitReply(_) => "COMMIT replies lost",
            Self::CrashMySql => "MySQL crashes",
            Self::FailProvider => "provider outages",
            Self::FailCancels(_) => "spells of lost or refused cancels",
            Self::Lag(Lag::NotFound) => "spells of payments that a provider does not find",
            Self::Lag(Lag::Stale) => "spells of stale look-ups",
            Self::Lag(Lag::UnknownStatus) => "spells of unknown statuses",
            Self::ShiftPages => "listings shifted",
            Self::Vanish => "records deleted in mid-run",
            Self::SpendQuota => "quotas spent",
            Self::OvertakeCollector => "collectors overtaken",
            Self::FailShipApi => "ship API outages",
            Self::RefuseBonuses => "spells of refused bonuses",
            Self::Events(Mishap::Lose) => "spells of lost events",
            Self::Events(Mishap::Double) => "spells of doubled events",
        })
    }
}
