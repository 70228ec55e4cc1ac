//! Decides what to do with a provider's answer to a look-up. The rule is the same for all
//! providers.
//!
//! Every payment is eventually applied, put up for an operator's review, or found to be unpaid. An
//! answer that is not final leads to a recheck. Examples are "pending", "not found", a status that
//! we do not recognize, and an answer that does not yet show what a webhook announced.

use chrono::TimeDelta;
use makegood_core::{Error, Kind, Result, time::DateTime};
use makegood_providers::{
    Finding,
    errors::unpaid,
    payment::{AnnouncedRefund, Hints, Purchase, VerifiedPayment},
};

use crate::{
    errors,
    unapplied::{Cause, Obstacle},
};

/// How long to recheck an unclear answer. A provider's data is never this far out of date.
pub const A_DAY: TimeDelta = TimeDelta::days(1);
/// How long to recheck a pending payment, such as a bank transfer that has not arrived. The
/// temporary bank account that the member must pay into expires within this time.
pub const A_MONTH: TimeDelta = TimeDelta::days(30);
/// A look-up may not find a very new purchase. If we hold a copy of the purchase that the provider
/// signed at most this long ago, we trust the copy instead. So new a purchase cannot have been
/// refunded yet.
const FRESH: TimeDelta = TimeDelta::minutes(10);

/// What we know about a payment id besides the provider's answer.
#[derive(Clone, Copy)]
pub struct Circumstances {
    /// The time since the payment's recheck was queued.
    pub age: TimeDelta,
    pub is_credited: bool,
    /// True if this provider also answers "not found" when our API keys are wrong, so that the
    /// answer does not prove that the payment is missing.
    pub is_vague: bool,
    pub now: DateTime,
}

/// What to do after a look-up. If `payment` is an error, and there is no discrepancy and no
/// recheck, the payment is treated as unpaid.
#[derive(Debug)]
pub struct Verdict {
    /// The payment to commit, or the reason why there is none.
    pub payment: Result<VerifiedPayment>,
    /// A problem to show to an operator.
    pub discrepancy: Option<Obstacle>,
    pub needs_recheck: bool,
}

/// Decides what to do with a provider's answer. It also records in `hints` what the answer showed,
/// for later look-ups of the same payment.
pub fn judge(answer: Result<Finding>, hints: &mut Hints, at: Circumstances) -> Verdict {
    hints.was_known |= at.is_credited || !matches!(answer, Err(_) | Ok(Finding::NotFound(_)));
    hints.was_pending |= matches!(answer, Ok(Finding::Pending { .. }));
    // `wait` asks for rechecks until `limit` has passed. After that, it reports a discrepancy to an
    // operator if `lists` is true.
    let wait = |error: Error, limit: TimeDelta, lists: bool| Verdict {
        discrepancy: (lists && at.age >= limit).then(|| {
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
        discrepancy: Some(Obstacle::new(
            Cause::NoLongerPaid,
            &format!("it was credited, but {why}"),
        )),
        ..verdict
    };
    match answer {
        Ok(Finding::Paid(payment)) => paid(*payment, hints, at.age),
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
            let is_disputed = at.is_credited || hints.is_paid || hints.refund.is_some();
            let limit = if is_disputed { A_DAY } else { TimeDelta::MIN };
            let verdict = wait(unpaid(&why), limit, false);
            if at.is_credited { undone(verdict, &why) } else { verdict }
        }
        Ok(Finding::NotFound(why)) => {
            let is_fresh = hints.copy_signed_at.is_some_and(|signed| at.now - signed <= FRESH);
            let limit = if hints.was_pending { A_MONTH } else { A_DAY };
            match &hints.copy {
                Some(copy) if is_fresh => paid(*copy.clone(), hints, at.age),
                Some(_) => wait(errors::payment_pending(&why), limit, true),
                None => wait(
                    errors::unknown_payment(&why),
                    limit,
                    at.is_credited || hints.is_authentic || (hints.is_paid && at.is_vague),
                ),
            }
        }
        Ok(Finding::Unclear(error)) => {
            wait(error, if hints.was_pending { A_MONTH } else { A_DAY }, true)
        }
        Ok(Finding::SeveralProducts(why)) => list(Obstacle::new(Cause::SeveralProducts, &why)),
        Ok(Finding::WrongStore(why)) => list(Obstacle::new(Cause::WrongStore, &why)),
        // The provider says that this payment is not one of our top-ups.
        Err(error) if error.kind == Kind::Refused => wait(error, TimeDelta::MIN, false),
        Err(error) => wait(error, A_MONTH, true),
    }
}

/// Returns the verdict that puts the payment up for an operator's review, with no recheck.
fn list(obstacle: Obstacle) -> Verdict {
    Verdict { payment: Err(obstacle.to_error()), discrepancy: Some(obstacle), needs_recheck: false }
}

fn paid(mut payment: VerifiedPayment, hints: &Hints, age: TimeDelta) -> Verdict {
    if let Purchase::Order { order_id, .. } = &payment.purchase
        && hints.order_id.as_ref() == Some(order_id)
    {
        payment.paid_on = payment.paid_on.or(hints.paid_on);
    }
    let shown = payment.refunded();
    let missing = hints.refund.filter(|announced| !announced.shows_in(shown));
    // `missing` is a refund that a webhook announced and the look-up does not show. Tell an
    // operator only if it is certainly missing. There are two doubtful cases. If the payment has a
    // reversal (a failed refund or a dispute that we won), the announced refund may have been
    // undone. If the webhook gave no amount and the look-up shows some refund, that may be the
    // announced refund.
    let is_certain = |announced| {
        payment.reversals == 0
            && (matches!(announced, AnnouncedRefund::AtLeast(_)) || shown.is_none())
    };
    let discrepancy =
        (age >= A_DAY && hints.is_authentic && missing.is_some_and(is_certain)).then(|| {
            Obstacle::new(
                Cause::RefundNotShown,
                "a refund was announced, and no look-up has shown it",
            )
        });
    Verdict { payment: Ok(payment), discrepancy, needs_recheck: missing.is_some() && age < A_DAY }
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

    fn hints(name: &str, now: DateTime) -> Hints {
        let copy = |minutes| Hints {
            copy: Some(payment(0)),
            copy_signed_at: Some(now - TimeDelta::minutes(minutes)),
            ..Hints::authentic()
        };
        let half = Some(AnnouncedRefund::AtLeast(Share::new(1, 2).unwrap()));
        match name {
            "said paid" => Hints { is_paid: true, ..Hints::default() },
            "said refunded" => Hints { refund: half, ..Hints::default() },
            "swore refunded" => Hints { refund: half, ..Hints::authentic() },
            "was pending" => Hints { was_pending: true, ..Hints::default() },
            "fresh copy" => copy(9),
            "old copy" => copy(11),
            _ => Hints::default(),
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
            let verdict = judge(answer(said), &mut hints(heard, now), at);
            let steps = [
                verdict.payment.is_ok().then_some("apply"),
                verdict.discrepancy.map(|discrepancy| discrepancy.cause.as_str()),
                verdict.needs_recheck.then_some("ask"),
            ];
            let steps = Vec::from_iter(steps.into_iter().flatten()).join(" ");
            assert_eq!(steps, ends, "{said}, {heard}, day {days}");
        }
    }
}
