//! The steps for every payment id: look it up, judge the answer, commit, and follow up.

use chrono::{TimeDelta, Utc};
use futures_util::future::BoxFuture;
use makegood_core::{
    Db, Error, Kind, Result, Settings,
    queue::{Task, TaskKind},
};
use makegood_providers::{
    Finding, Providers,
    payment::{AnnouncedRefund, Hints, VerifiedPayment},
};

use super::{
    allowance::Allowance,
    answer::{self, Circumstances, Verdict},
    commit::{Commit, Committed, Settled},
    decide::{self, Owner},
    discrepancy,
    facts::{Origin, Policy},
    tasks::{consume, silent_refund},
};
use crate::{
    charge::Charge,
    errors::{self, ACCOUNT_MISMATCH, ORDER_MISMATCH},
    payment as row,
    provider_task::{self, UnverifiedPayment},
    unapplied::{Cause, Obstacle, row as unapplied},
};

pub struct TopUps {
    pub(super) db: Db,
    pub(super) policy: Policy,
    pub(super) providers: Providers,
    pub(super) silent_refund_kind: TaskKind,
    pub allowance: Allowance,
}

/// The result of one try at a payment id.
pub struct Processed {
    /// The credited charge, or why there is none.
    pub charge: Result<Charge>,
    /// True if the answer was not final, so the caller must queue a recheck.
    pub needs_recheck: bool,
    /// If the payment is still pending, the order id (normally our charge's id) that the provider
    /// gives for it.
    pub pending_order: Option<String>,
}

impl TopUps {
    pub fn new(settings: &Settings, db: Db) -> Result<Self> {
        Ok(Self {
            db,
            policy: Policy::from_settings(settings)?,
            providers: Providers::new(settings),
            silent_refund_kind: silent_refund::kind(settings)?,
            allowance: Allowance::from_settings(settings)?,
        })
    }

    /// Looks a payment up and applies the answer. `age` is the time since its recheck was queued,
    /// or zero on a first try. The future is boxed so that its code is compiled once, not into
    /// every caller.
    pub(super) fn process<'a>(
        &'a self,
        unverified: &'a mut UnverifiedPayment,
        origin: Origin<'a>,
        age: TimeDelta,
    ) -> BoxFuture<'a, Processed> {
        Box::pin(async move {
            // An error here is our own, such as a database outage, so the payment needs a recheck.
            let unsettled =
                |error| Processed { charge: Err(error), needs_recheck: true, pending_order: None };
            self.take_steps(unverified, origin, age).await.unwrap_or_else(unsettled)
        })
    }

    async fn take_steps(
        &self,
        unverified: &mut UnverifiedPayment,
        origin: Origin<'_>,
        age: TimeDelta,
    ) -> Result<Processed> {
        let answer = self.providers.look_up(&unverified.reference).await;
        let is_current = matches!(answer, Ok(Finding::Paid(_)));
        if matches!(answer, Ok(Finding::Unpaid(_))) {
            self.note_failure(unverified).await?;
        }
        if let (Ok(Finding::Pending { order_id: Some(order_id) }), Origin::Member(_, named)) =
            (&answer, origin)
            && let Err(refusal) = decide::check_order(named, order_id)
        {
            return self.pass_to_owner(unverified, refusal).await;
        }
        let is_credited = !is_current && self.is_credited(unverified).await?;
        let pending_order = match &answer {
            Ok(Finding::Pending { order_id }) if !is_credited => order_id.clone(),
            _ => None,
        };
        // The id that we looked up may be that of a checkout session. The provider then returns the
        // session's payment, which has a different id. Committing that payment does not close
        // review items stored under the session's id, so they are closed below.
        let is_session = matches!(&answer, Ok(Finding::Paid(paid)) if paid.reference.key() != unverified.reference.key());
        let has_failed = !is_credited && matches!(answer, Ok(Finding::Unpaid(_)));
        let is_vague = unverified.reference.gateway.capabilities().has_vague_refusals;
        let at = Circumstances { age, is_credited, is_vague, now: Utc::now() };
        let Verdict { payment, discrepancy, mut needs_recheck } =
            answer::judge(answer, &mut unverified.hints, at);

        let charge = match payment {
            Ok(payment) => match self.commit(&payment, origin, is_current).await {
                Ok(Committed { settled, refund_differs }) => {
                    needs_recheck |= refund_differs && age < answer::A_DAY;
                    settled.into_charge()
                }
                Err(error) if matches!(error.kind, Kind::Unavailable | Kind::Internal) => {
                    return Err(error);
                }
                Err(error) if [ORDER_MISMATCH, ACCOUNT_MISMATCH].contains(&error.code) => {
                    return self.pass_to_owner(unverified, error).await;
                }
                Err(error) => Err(error),
            },
            Err(error) => Err(error),
        };
        if let Some(discrepancy) = discrepancy.filter(|_| !origin.is_reviewed()) {
            self.list_discrepancy(unverified, &discrepancy).await?;
        } else if (has_failed || is_session) && !needs_recheck && !age.is_zero() {
            // This recheck got a final answer, so close any review items that were opened because
            // an earlier answer was unclear or disagreed with our records.
            let key = &unverified.reference.key();
            self.db
                .transaction(async |tx| {
                    unapplied::close_discrepancies(tx, key, Cause::may_be_stale).await
                })
                .await?;
        }
        Ok(Processed { charge, needs_recheck, pending_order })
    }

    /// Commits a verified payment. If the commit queued a `CONSUME` task, this runs the task at
    /// once.
    pub(super) fn commit<'a>(
        &'a self,
        payment: &'a VerifiedPayment,
        origin: Origin<'a>,
        is_current: bool,
    ) -> BoxFuture<'a, Result<Committed>> {
        Box::pin(async move {
            let refunds = payment.reference.gateway.capabilities().refunds;
            let commit = Commit {
                policy: &self.policy,
                allowance: &self.allowance,
                providers: &self.providers,
                payment,
                origin,
                refunds,
                is_current,
            };
            let committed = commit.run(&self.db).await?;
            if let Settled::Credited(charge, consume) = &committed.settled {
                let bonus = charge.bonus.as_ref().map(|bonus| bonus.status.as_str());
                tracing::info!(charge_id = %charge.charge_id, gateway = %charge.gateway, bonus, "charge completed");
                if let Some(task) = consume {
                    consume::first_try(self).try_now(&self.db, Task::clone(task)).await;
                }
            }
            Ok(committed)
        })
    }

    /// Queues a recheck if the first try needs one, and returns that try's result. The outer error
    /// means that the recheck could not be queued, so the sender must retry.
    pub(super) async fn queue_recheck_if_needed(
        &self,
        unverified: &UnverifiedPayment,
        processed: Processed,
    ) -> Result<Result<Charge>> {
        if processed.needs_recheck {
            self.db
                .transaction(async |tx| provider_task::add_recheck(tx, unverified).await)
                .await?;
        }
        Ok(processed.charge)
    }

    /// Handles a refund webhook that gave no amount, by noting in `unverified.hints` how much of
    /// the payment we already know to be refunded. The new refund is confirmed once a look-up shows
    /// a larger refunded share.
    pub(super) async fn set_refund_baseline(
        &self,
        unverified: &mut UnverifiedPayment,
    ) -> Result<()> {
        if let Some(AnnouncedRefund::Above(before)) = &mut unverified.hints.refund {
            let key = unverified.reference.key();
            let stored = self.db.read(async |conn| row::find(conn, &key).await).await?;
            *before = stored.map_or(*before, |stored| stored.refunded);
        }
        Ok(())
    }

    /// Refuses a real payment that belongs to another member or charge. It also queues a recheck
    /// that names no member, so that the payment's real owner is credited.
    async fn pass_to_owner(
        &self,
        unverified: &UnverifiedPayment,
        refusal: Error,
    ) -> Result<Processed> {
        let hints = Hints { was_known: true, ..unverified.hints.clone() };
        let unowned = &UnverifiedPayment::new(unverified.reference.clone(), hints);
        self.db.transaction(async |tx| provider_task::add_recheck(tx, unowned).await).await?;
        Ok(Processed { charge: Err(refusal), needs_recheck: false, pending_order: None })
    }

    async fn is_credited(&self, unverified: &UnverifiedPayment) -> Result<bool> {
        let key = unverified.reference.key();
        let stored = self.db.read(async |conn| row::find(conn, &key).await).await?;
        Ok(stored.is_some_and(|stored| stored.is_credited))
    }

    async fn list_discrepancy(
        &self,
        unverified: &UnverifiedPayment,
        discrepancy: &Obstacle,
    ) -> Result<()> {
        let owner = &Owner {
            member_id: unverified.member_id.clone(),
            charge_id: unverified.charge_id.clone(),
        };
        let (reference, copy) = (&unverified.reference, unverified.hints.copy.as_deref());
        self.db
            .transaction(async |tx| {
                discrepancy::list(tx, reference, copy, discrepancy, owner).await
            })
            .await
    }
}

impl Settled {
    pub fn into_charge(self) -> Result<Charge> {
        match self {
            Self::Credited(charge, _) | Self::Known(charge) => Ok(*charge),
            Self::Refunded => Err(errors::payment_refunded()),
            Self::Listed(obstacle) => Err(obstacle.to_error()),
        }
    }
}
