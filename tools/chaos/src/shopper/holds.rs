//! Holds, whose captures race their expiry.

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use makegood_host::gateway::Reply;
use rand::Rng;

use super::{Errand, Hold, Shopper};
use crate::routine;

impl Shopper<'_> {
    pub(super) async fn hold(&mut self) {
        let member = self.member();
        let (errand, index) = (self.new_spend(member, 150), self.spends.len() - 1);
        let (cans, lasts) = (self.spends[index].cans, self.random.random_range(200..800));
        let until = Utc::now().trunc_subsecs(3) + TimeDelta::milliseconds(lasts);
        let keeps =
            if self.random.random_bool(0.3) { cans } else { self.random.random_range(1..=cans) };
        let (is_capture_late, is_captured, was_refused) = Default::default();
        self.spends[index].hold =
            Some(Hold { until, keeps, is_capture_late, is_captured, was_refused });
        self.run_once_or_twice(errand).await;
        if self.spends[index].id.is_none() {
            return;
        }
        match self.random.random_range(0..10) {
            0..4 => self.capture(index).await,
            4..6 => {
                // The sweeper may see it as overdue while the capture holds its member's lock.
                sleep_until(until - TimeDelta::milliseconds(self.random.random_range(0..30))).await;
                let campaign = self.campaign;
                let sweep = async {
                    sleep_until(until).await;
                    routine::sweep(campaign, &campaign.scheduled, "wallets").await;
                };
                tokio::join!(self.capture(index), sweep);
            }
            6..8 => {
                sleep_until(until + TimeDelta::milliseconds(2)).await;
                self.capture(index).await;
            }
            // It runs out, unless a reversal releases it first.
            _ => {}
        }
    }

    /// Waits until the sweeper can end every hold that was left open.
    pub(super) async fn outlast_holds(&self) {
        if let Some(last) = self.spends.iter().filter_map(|it| Some(it.hold.as_ref()?.until)).max()
        {
            sleep_until(last).await;
        }
    }

    /// False for an answer that cannot be right.
    pub(super) fn note_capture(&mut self, index: usize, reply: &Reply) -> bool {
        let spend = &mut self.spends[index];
        let Some(hold) = &mut spend.hold else { return false };
        hold.is_captured |= reply.status == 200;
        match reply.json["code"].as_str() {
            None => reply.json["reversedCans"] == spend.cans - hold.keeps,
            Some("hold_expired") => !hold.is_captured && hold.until <= Utc::now(),
            Some(code) => code == "hold_released" && spend.is_being_reversed,
        }
    }

    async fn capture(&mut self, index: usize) {
        if let Some(hold) = &mut self.spends[index].hold {
            hold.is_capture_late = hold.until < Utc::now();
        }
        self.run_once_or_twice(Errand::Capture(index)).await;
    }
}

async fn sleep_until(time: DateTime<Utc>) {
    tokio::time::sleep((time - Utc::now()).to_std().unwrap_or_default()).await;
}
