//! Faults of the sources that are collected.

use std::time::Duration;

use anyhow::Result;
use makegood_sandbox::ships::{Call, Faults, Operation};
use rand::Rng;
use tokio::time::{sleep, timeout};

use super::{PATIENCE, Striker};
use crate::{clock, deployment::QUOTA_SPENT, fleet::Fleet, routine};

/// Tries at taking a run over. Its other batches go on while one stalls, and renew the lease as they commit.
const TAKEOVERS: usize = 10;

impl Striker<'_> {
    pub(super) async fn start_run(&self, fleet: &Fleet) {
        let campaign = self.campaign;
        // A run whose collector was killed would keep the new one waiting.
        clock::expire_leases(campaign).await.ok();
        routine::recollect_range(campaign, fleet).await;
        routine::continue_run(campaign, &campaign.scheduled, fleet).await;
    }

    pub(super) async fn fail_ship_api(&mut self) -> bool {
        let fleet = &self.campaign.ships;
        let (after_calls, times) =
            (self.random.random_range(0..3), self.random.random_range(1..12));
        let mut faults = Faults { after_calls, times: Some(times), ..Default::default() };
        match self.random.random_range(0..3) {
            0 => faults.status = Some(503),
            1 => faults.error_inside_200 = true,
            _ => faults.body = Some(r#"{"shipCount": 1, "Ship"#.into()),
        }
        fleet.source.take_calls();
        fleet.misbehave(faults);
        self.start_run(fleet).await;
        self.campaign.after(40).await;
        let hit = fleet.source.take_calls().len() > after_calls as usize;
        fleet.add_fresh();
        fleet.omit_newest();
        hit
    }

    pub(super) async fn shift_pages(&mut self) -> bool {
        let (fleet, after_calls) = (&self.campaign.vessels, self.random.random_range(1..3));
        let shift = async |call: Call| {
            let time = |name: &str| call.query.get(name)?.parse().ok();
            let is_later_page = call.query.get("offset").is_some_and(|offset| offset != "0");
            let window = time("since").zip(time("until")).filter(|_| is_later_page);
            window.map(|(since, until)| fleet.shift(since..until)).is_some()
        };
        during_call(fleet, Operation::List, after_calls, self.start_run(fleet), shift).await
    }

    /// A normal run also lists ships that are stored already.
    pub(super) async fn vanish(&mut self) -> bool {
        let (campaign, fleet) = (self.campaign, &self.campaign.vessels);
        let vanish = async |call: Call| call.keys.first().map(|key| fleet.vanish(key)).is_some();
        let (after_calls, run) = (self.random.random_range(0..4), async {
            clock::expire_leases(campaign).await.ok();
            routine::normal_run(campaign, fleet).await;
        });
        during_call(fleet, Operation::Detail, after_calls, run, vanish).await
    }

    /// The run then waits until leases next expire.
    pub(super) async fn spend_quota(&mut self) -> Result<bool> {
        let (campaign, fleet) = (self.campaign, &self.campaign.vessels);
        let after_calls = self.random.random_range(0..25);
        fleet.misbehave(Faults { after_calls, status: Some(QUOTA_SPENT), ..Default::default() });
        self.start_run(fleet).await;
        campaign.after(40).await;
        fleet.misbehave(Faults::default());
        let waiting = "SELECT COUNT(*) > 0 FROM batch_job_execution
                       WHERE status = 'STARTED' AND lease_token IS NULL AND lease_expires_at > NOW(6)";
        Ok(sqlx::query_scalar(waiting).fetch_one(&campaign.db).await?)
    }

    pub(super) async fn overtake_collector(&self) -> bool {
        let (campaign, fleet) = (self.campaign, &self.campaign.ships);
        let overtake = async |_| {
            for _ in 0..TAKEOVERS {
                clock::expire_leases(campaign).await.ok();
                if routine::continue_run(campaign, &campaign.standby, fleet).await {
                    return true;
                }
                sleep(Duration::from_millis(50)).await;
            }
            false
        };
        during_call(fleet, Operation::Detail, 0, self.start_run(fleet), overtake).await
    }
}

/// Keeps one call of the run waiting while `act` does its work. False if no such call came.
async fn during_call(
    fleet: &Fleet,
    operation: Operation,
    after_calls: u32,
    run: impl Future<Output = ()>,
    act: impl AsyncFnOnce(Call) -> bool,
) -> bool {
    fleet.source.take_calls();
    let only = Some(operation);
    fleet.misbehave(Faults {
        only,
        after_calls,
        times: Some(1),
        stall: true,
        ..Default::default()
    });
    let stalled = async {
        let mut calls = Vec::new();
        while calls.len() <= after_calls as usize {
            sleep(Duration::from_millis(5)).await;
            calls.extend(
                fleet.source.take_calls().into_iter().filter(|it| it.operation == operation),
            );
        }
        calls.swap_remove(after_calls as usize)
    };
    let strike = async {
        let hit = match timeout(PATIENCE, stalled).await {
            Ok(call) => act(call).await,
            Err(_) => false,
        };
        fleet.misbehave(Faults::default());
        hit
    };
    tokio::join!(strike, run).0
}
