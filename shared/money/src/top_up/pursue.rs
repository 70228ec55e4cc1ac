//! The steps that every id takes: ask, judge, commit, follow up.

use chrono::{TimeDelta, Utc};
use futures_util::future::BoxFuture;
use makegood_core::{
    Db, Error, Kind, Result, Settings,
    queue::{Task, TaskKind},
};
use makegood_providers::{
    Finding, Providers,
    payment::{Hearsay, Rumoured, VerifiedPayment},
};

use super::{
    allowance::Allowance,
    answer::{self, Circumstances, Verdict},
    commit::{self, Commit, Committed, Settled},
    decide::{self, ACCOUNT_MISMATCH, ORDER_MISMATCH, Owner},
    facts::{Origin, Policy},
    tasks::{consume, silent_refund},
};
use crate::{
    charge::Charge,
    payment as row,
    provider_task::{self, Lead},
    unapplied::{Cause, Obstacle, row as unapplied},
};

pub struct TopUps {
    pub(super) db: Db,
    pub(super) policy: Policy,
    pub(super) providers: Providers,
    pub(super) silent_refund_kind: TaskKind,
    pub allowance: Allowance,
}

/// Where an id stands after one try.
pub struct Pursued {
    /// The credited charge, or why there is none.
    pub charge: Result<Charge>,
    /// Whether the answer was not final. The caller sees to it that the id is kept.
    pub asks_again: bool,
    /// The order that the provider says is waiting for this payment.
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

    /// `age` is how long the id has been asked about. Boxed, so that it is compiled once.
    pub(super) fn pursue<'a>(
        &'a self,
        lead: &'a mut Lead,
        origin: Origin<'a>,
        age: TimeDelta,
    ) -> BoxFuture<'a, Pursued> {
        Box::pin(async move {
            // Only our own failure ends up here, and that settles nothing.
            let unsettled =
                |error| Pursued { charge: Err(error), asks_again: true, pending_order: None };
            self.take_steps(lead, origin, age).await.unwrap_or_else(unsettled)
        })
    }

    async fn take_steps(
        &self,
        lead: &mut Lead,
        origin: Origin<'_>,
        age: TimeDelta,
    ) -> Result<Pursued> {
        let answer = self.providers.look_up(&lead.reference).await;
        let is_current = matches!(answer, Ok(Finding::Paid(_)));
        if matches!(answer, Ok(Finding::Unpaid(_))) {
            self.note_failure(lead).await?;
        }
        if let (Ok(Finding::Pending { order_id: Some(order_id) }), Origin::Member(_, named)) =
            (&answer, origin)
            && let Err(refusal) = decide::check_order(named, order_id)
        {
            return self.pass_to_owner(lead, refusal).await;
        }
        let is_credited = !is_current && self.is_credited(lead).await?;
        let pending_order = match &answer {
            Ok(Finding::Pending { order_id }) if !is_credited => order_id.clone(),
            _ => None,
        };
        let has_failed = !is_credited && matches!(answer, Ok(Finding::Unpaid(_)));
        let is_vague = self.providers.get(lead.reference.gateway)?.has_vague_refusals();
        let at = Circumstances { age, is_credited, is_vague, now: Utc::now() };
        let Verdict { payment, doubt, mut asks_again } =
            answer::judge(answer, &mut lead.hearsay, at);

        let charge = match payment {
            Ok(payment) => match self.commit(&payment, origin, is_current).await {
                Ok(Committed { settled, is_disputed }) => {
                    asks_again |= is_disputed && age < answer::A_DAY;
                    settled.into_charge()
                }
                Err(error) if matches!(error.kind, Kind::Unavailable | Kind::Internal) => {
                    return Err(error);
                }
                Err(error) if [ORDER_MISMATCH, ACCOUNT_MISMATCH].contains(&error.code) => {
                    return self.pass_to_owner(lead, error).await;
                }
                Err(error) => Err(error),
            },
            Err(error) => Err(error),
        };
        if let Some(doubt) = doubt.filter(|_| !origin.is_reviewed()) {
            self.list_doubt(lead, &doubt).await?;
        } else if has_failed && !asks_again && !age.is_zero() {
            // A recheck has found it unpaid, which settles any earlier unclear answer.
            let key = &lead.reference.key();
            self.db
                .transaction(async |tx| unapplied::close_doubts(tx, key, Cause::is_doubt).await)
                .await?;
        }
        Ok(Pursued { charge, asks_again, pending_order })
    }

    /// Commits a payment that needs no asking, and tries the consume that it makes owed.
    pub(super) fn commit<'a>(
        &'a self,
        payment: &'a VerifiedPayment,
        origin: Origin<'a>,
        is_current: bool,
    ) -> BoxFuture<'a, Result<Committed>> {
        Box::pin(async move {
            let refunds = self.providers.get(payment.reference.gateway)?.refunds();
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

    /// For a first try. An error means that the id is not kept, so whoever sent it must do so again.
    pub(super) async fn keep_if_unsettled(
        &self,
        lead: &Lead,
        pursued: Pursued,
    ) -> Result<Result<Charge>> {
        if pursued.asks_again {
            self.db.transaction(async |tx| provider_task::add_recheck(tx, lead).await).await?;
        }
        Ok(pursued.charge)
    }

    /// A webhook with no amount says only that the share has risen above ours.
    pub(super) async fn recall(&self, lead: &mut Lead) -> Result<()> {
        if let Some(Rumoured::Above(before)) = &mut lead.hearsay.refund {
            let key = lead.reference.key();
            let stored = self.db.read(async |conn| row::find(conn, &key).await).await?;
            *before = stored.map_or(*before, |stored| stored.refunded);
        }
        Ok(())
    }

    /// A genuine payment that is not the caller's is still somebody's. The sweeper finds out whose.
    async fn pass_to_owner(&self, lead: &Lead, refusal: Error) -> Result<Pursued> {
        let hearsay = Hearsay { was_known: true, ..lead.hearsay.clone() };
        let unowned = &Lead::new(lead.reference.clone(), hearsay);
        self.db.transaction(async |tx| provider_task::add_recheck(tx, unowned).await).await?;
        Ok(Pursued { charge: Err(refusal), asks_again: false, pending_order: None })
    }

    async fn is_credited(&self, lead: &Lead) -> Result<bool> {
        let key = lead.reference.key();
        let stored = self.db.read(async |conn| row::find(conn, &key).await).await?;
        Ok(stored.is_some_and(|stored| stored.is_credited))
    }

    async fn list_doubt(&self, lead: &Lead, doubt: &Obstacle) -> Result<()> {
        let owner = &Owner { member_id: lead.member_id.clone(), charge_id: lead.charge_id.clone() };
        let (reference, copy) = (&lead.reference, lead.hearsay.copy.as_deref());
        self.db
            .transaction(async |tx| commit::list_doubt(tx, reference, copy, doubt, owner).await)
            .await
    }
}

impl Settled {
    /// For a caller who is owed an answer: the charge, or why there is none.
    pub fn into_charge(self) -> Result<Charge> {
        match self {
            Self::Credited(charge, _) | Self::Known(charge) => Ok(*charge),
            Self::Refunded => {
                Err(Error::refused("payment_refunded", "the payment is refunded in full"))
            }
            Self::Listed(obstacle) => Err(obstacle.to_error()),
        }
    }
}
