//! Faults of the payment providers.

use std::time::Duration;

use makegood_sandbox::payments::{self, Lag, bootpay::CancelFault};
use rand::seq::IndexedRandom;
use tokio::time::{sleep, timeout};

use super::{FREEZE, PATIENCE, Striker};
use crate::routine;

const CANCELS_A_SPELL: usize = 4;

impl Striker<'_> {
    pub(super) async fn fail_provider(&mut self) -> bool {
        use payments::Fault::{Down, Garbled, Oversized, Silent};
        let providers = self.campaign.sandbox.payments.all();
        let faults = providers.choose(&mut self.random).expect("there are some").faults();
        let kinds = [Down, Down, Down, Garbled, Garbled, Garbled, Oversized, Silent];
        let calls = faults.calls();
        faults.set(kinds.choose(&mut self.random).copied());
        timeout(FREEZE, self.campaign.after(60)).await.ok();
        faults.set(None);
        faults.calls() > calls
    }

    /// The sweeper then tries what is still owed, beside the gateways' webhooks.
    pub(super) async fn fail_cancels(&self, fault: CancelFault) -> bool {
        let payments = &self.campaign.sandbox.payments;
        let gateways = [&payments.bootpay, &payments.hecto];
        let cancels = || gateways.iter().map(|it| it.cancel_calls()).sum::<usize>();
        let before = cancels();
        payments.all().iter().for_each(|it| it.fail_cancels(Some(fault)));
        let several = async {
            while cancels() < before + CANCELS_A_SPELL {
                sleep(Duration::from_millis(5)).await;
            }
        };
        self.withdraw_until(several).await;
        payments.all().iter().for_each(|it| it.fail_cancels(None));
        let hit = cancels() > before;
        routine::cancel_due(self.campaign, &self.campaign.scheduled).await;
        hit
    }

    /// Every provider's look-ups fall behind their webhooks, and behind their own earlier answers.
    pub(super) async fn lag(&self, lag: Lag) -> bool {
        let campaign = self.campaign;
        let providers = campaign.sandbox.payments.all();
        let turn = |lag| {
            campaign.lag_turns.update(|turns| turns + 1);
            providers.iter().for_each(|provider| provider.faults().lag(lag));
            providers.iter().map(|provider| provider.faults().calls()).sum::<usize>()
        };
        let calls = turn(Some(lag));
        timeout(PATIENCE, campaign.after(80)).await.ok();
        turn(None) > calls
    }
}
