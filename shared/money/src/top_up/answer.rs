//! Decides what to do with a provider's answer to a look-up. The rule is the same for all providers.
//!
//! An id ends in one of three ways: applied, listed for an operator, or found unpaid. "Not found", a
//! status that is not known here, and a look-up that lags its webhook are not final.

use chrono::TimeDelta;
use makegood_core::{Error, Kind, Result, time::DateTime};
use makegood_providers::{
    Finding,
    errors::unpaid,
    payment::{Hearsay, Purchase, Rumoured, VerifiedPayment},
};

use crate::{
    errors,
    unapplied::{Cause, Obstacle},
};

/// Far longer than a provider's look-up lags.
pub const A_DAY: TimeDelta = TimeDelta::days(1);
/// Longer than a virtual account stays open.
pub const A_MONTH: TimeDelta = TimeDelta::days(30);
/// A signed copy up to this age is trusted when the look-up finds nothing: the provider may not list
/// it yet, and it is too new to have been refunded.
const FRESH: TimeDelta = TimeDelta::minutes(10);

/// What is known of an id besides the answer.
#[derive(Clone, Copy)]
pub struct Circumstances {
    /// The time since its recheck was queued.
    pub age: TimeDelta,
    pub is_credited: bool,
    /// Whether the provider also answers "not found" when our keys are wrong.
    pub is_vague: bool,
    pub now: DateTime,
}

/// If there is no payment, no doubt and no need for a recheck, the id counts as unpaid.
#[derive(Debug)]
pub struct Verdict {
    /// What to commit, or why there is nothing.
    pub payment: Result<VerifiedPayment>,
    /// What to list for an operator.
    pub doubt: Option<Obstacle>,
    pub needs_recheck: bool,
}

/// Also notes in `hearsay` what this answer shows for later ones.
pub fn judge(answer: Result<Finding>, hearsay: &mut Hearsay, at: Circumstances) -> Verdict {
    hearsay.was_known |= at.is_credited || !matches!(answer, Err(_) | Ok(Finding::NotFound(_)));
    hearsay.was_pending |= matches!(answer, Ok(Finding::Pending { .. }));
    // Rechecks until the age reaches `limit`. Then, if `lists`, it goes to an operator.
    let wait = |error: Error, limit: TimeDelta, lists: bool| Verdict {
        doubt: (lists && at.age >= limit).then(|| {
            let days = at.age.num_days();
            Obstacle::new(
                Cause::UnclearAnswer,
                &format!("still so on day {}: {}", days + 1, error.detail),
            )
        }),
        payment: Err(error),
        needs_recheck: at.age < limit,
    };
    let undone = |verdict: Verdict, why: &str| Verdict {
        doubt: Some(Obstacle::new(Cause::NoLongerPaid, &format!("it was credited, but {why}"))),
        ..verdict
    };
    match answer {
        Ok(Finding::Paid(payment)) => paid(*payment, hearsay, at.age),
        Ok(Finding::Pending { .. }) => {
            let verdict = wait(errors::payment_pending("it has not been paid yet"), A_MONTH, false);
            if at.is_credited {
                undone(verdict, "it is waiting for payment again")
            } else {
                verdict
            }
        }
        Ok(Finding::Cancelling) => {
            wait(unpaid("a cancel of this payment is under way"), A_MONTH, true)
        }
        Ok(Finding::Unpaid(why)) => {
            let is_disputed = at.is_credited || hearsay.is_paid || hearsay.refund.is_some();
            let limit = if is_disputed { A_DAY } else { TimeDelta::MIN };
            let verdict = wait(unpaid(&why), limit, false);
            if at.is_credited { undone(verdict, &why) } else { verdict }
        }
        Ok(Finding::NotFound(why)) => {
            let is_fresh = hearsay.copy_signed_at.is_some_and(|signed| at.now - signed <= FRESH);
            let limit = if hearsay.was_pending { A_MONTH } else { A_DAY };
            match &hearsay.copy {
                Some(copy) if is_fresh => paid(*copy.clone(), hearsay, at.age),
                Some(_) => wait(errors::payment_pending(&why), limit, true),
                None => wait(
                    errors::unknown_payment(&why),
                    limit,
                    at.is_credited || hearsay.is_authentic || (hearsay.is_paid && at.is_vague),
                ),
            }
        }
        Ok(Finding::Unclear(error)) => {
            wait(error, if hearsay.was_pending { A_MONTH } else { A_DAY }, true)
        }
        Ok(Finding::SeveralProducts(why)) => {
            let obstacle = Obstacle::new(Cause::SeveralProducts, &why);
            Verdict {
                payment: Err(obstacle.to_error()),
                doubt: Some(obstacle),
                needs_recheck: false,
            }
        }
        // The provider says that this payment is not one of our top-ups.
        Err(error) if error.kind == Kind::Refused => wait(error, TimeDelta::MIN, false),
        Err(error) => wait(error, A_MONTH, true),
    }
}

fn paid(mut payment: VerifiedPayment, hearsay: &Hearsay, age: TimeDelta) -> Verdict {
    if let Purchase::Order { order_id, .. } = &payment.purchase
        && hearsay.order_id.as_ref() == Some(order_id)
    {
        payment.paid_on = payment.paid_on.or(hearsay.paid_on);
    }
    let shown = payment.refunded();
    let missing = hearsay.refund.filter(|rumoured| !rumoured.shows_in(shown));
    // A notice with no amount may have been a repeat, if any refund shows at all.
    let is_certain = |rumoured| matches!(rumoured, Rumoured::AtLeast(_)) || shown.is_none();
    let doubt =
        (age >= A_DAY && hearsay.is_authentic && missing.is_some_and(is_certain)).then(|| {
            Obstacle::new(
                Cause::RefundNotShown,
                "a refund was announced, and no look-up has shown it",
            )
        });
    Verdict { payment: Ok(payment), doubt, needs_recheck: missing.is_some() && age < A_DAY }
}

#[cfg(test)]
mod tests {
    use makegood_providers::{
        errors::{provider_unavailable, wrong_app},
        payment::{Reference, Share},
    };

    use super::*;
    use crate::Gateway;

    fn payment(percent: i64) -> Box<VerifiedPayment> {
        let reference = Reference::new(Gateway::Bootpay, "id", "1").unwrap();
        Box::new(VerifiedPayment::refund_alone(reference, Share::new(percent, 100).unwrap()))
    }

    fn answer(name: &str) -> Result<Finding> {
        Ok(match name {
            "paid" => Finding::Paid(payment(0)),
            "half refunded" => Finding::Paid(payment(50)),
            "pending" => Finding::Pending { order_id: None },
            "cancelling" => Finding::Cancelling,
            "failed" => Finding::Unpaid(name.into()),
            "not found" => Finding::NotFound(name.into()),
            "odd status" => Finding::Unclear(unpaid(name)),
            "other app" => return Err(wrong_app()),
            _ => return Err(provider_unavailable(Gateway::Bootpay, name)),
        })
    }

    fn hearsay(name: &str, now: DateTime) -> Hearsay {
        let copy = |minutes| Hearsay {
            copy: Some(payment(0)),
            copy_signed_at: Some(now - TimeDelta::minutes(minutes)),
            ..Hearsay::authentic()
        };
        let half = Some(Rumoured::AtLeast(Share::new(1, 2).unwrap()));
        match name {
            "said paid" => Hearsay { is_paid: true, ..Hearsay::default() },
            "said refunded" => Hearsay { refund: half, ..Hearsay::default() },
            "swore refunded" => Hearsay { refund: half, ..Hearsay::authentic() },
            "was pending" => Hearsay { was_pending: true, ..Hearsay::default() },
            "fresh copy" => copy(9),
            "old copy" => copy(11),
            _ => Hearsay::default(),
        }
    }

    #[test]
    fn every_id_is_applied_listed_asked_about_again_or_found_unpaid() {
        let now = DateTime::from_timestamp_secs(1_800_000_000).unwrap();
        for (said, heard, days, ends) in [
            ("paid", "", 0, "apply"),
            ("paid", "said refunded", 0, "apply ask"),
            ("paid", "said refunded", 1, "apply"),
            ("paid", "swore refunded", 1, "apply REFUND_NOT_SHOWN"),
            ("half refunded", "said refunded", 0, "apply"),
            ("pending", "", 29, "ask"),
            ("pending", "", 30, ""),
            ("pending", "credited", 0, "NO_LONGER_PAID ask"),
            ("cancelling", "credited", 29, "ask"),
            ("cancelling", "", 30, "UNCLEAR_ANSWER"),
            ("failed", "", 0, ""),
            ("failed", "said paid", 0, "ask"),
            ("failed", "said paid", 1, ""),
            ("failed", "credited", 0, "NO_LONGER_PAID ask"),
            ("not found", "", 0, "ask"),
            ("not found", "", 1, ""),
            ("not found", "was pending", 20, "ask"),
            ("not found", "credited", 1, "UNCLEAR_ANSWER"),
            ("not found", "fresh copy", 0, "apply"),
            ("not found", "old copy", 0, "ask"),
            ("not found", "old copy", 1, "UNCLEAR_ANSWER"),
            ("odd status", "", 0, "ask"),
            ("odd status", "", 1, "UNCLEAR_ANSWER"),
            ("other app", "", 0, ""),
            ("outage", "", 29, "ask"),
            ("outage", "", 30, "UNCLEAR_ANSWER"),
        ] {
            let at = Circumstances {
                age: TimeDelta::days(days),
                is_credited: heard == "credited",
                is_vague: false,
                now,
            };
            let verdict = judge(answer(said), &mut hearsay(heard, now), at);
            let steps = [
                verdict.payment.is_ok().then_some("apply"),
                verdict.doubt.map(|doubt| doubt.cause.as_str()),
                verdict.needs_recheck.then_some("ask"),
            ];
            let steps = Vec::from_iter(steps.into_iter().flatten()).join(" ");
            assert_eq!(steps, ends, "{said}, {heard}, day {days}");
        }
    }
}
