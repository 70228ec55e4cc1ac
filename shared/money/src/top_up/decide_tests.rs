//! Table tests of `decide`. Each row makes one change to an ordinary payment for 100 cans.

use makegood_core::admin_action::Actor;
use makegood_providers::payment::Reference;
use sqlx::types::Json;

use super::*;
use crate::{Currency, Gateway, product::Product, top_up::facts::Approval};

struct Row {
    payment: VerifiedPayment,
    policy: Policy,
    facts: Facts,
    approval: Option<Approval>,
}

/// A test case: its name, its change to the payment, and the expected decision as text.
type Line = (&'static str, fn(&mut Row), &'static str);

/// The time `hours` after the charge started, which was at midnight in Korea on 1 March 2026.
fn at(hours: i64) -> DateTime {
    "2026-02-28T15:00:00Z".parse::<DateTime>().unwrap() + TimeDelta::hours(hours)
}

fn won(amount: i64) -> Price {
    Price::new(amount.into(), Currency::default())
}

fn product(cans: i64) -> Option<Product> {
    let prices = Json([(Currency::default(), 10_000.into())].into());
    Some(Product {
        product_id: "cans".parse().unwrap(),
        cans,
        prices,
        active: true,
        name: None,
        sort_order: 0,
        gateways: None,
    })
}

impl Row {
    fn order() -> Self {
        let (member, product) = ("member-1".parse().unwrap(), "cans".parse().unwrap());
        let charge = Charge::new(member, product, Gateway::Bootpay, 100, won(10_000), at(0));
        let purchase =
            Purchase::Order { order_id: charge.charge_id.to_string(), price: won(10_000) };
        let reference = Reference::new(Gateway::Bootpay, "id", "1").unwrap();
        Self {
            payment: VerifiedPayment {
                paid_at: Some(at(0)),
                ..VerifiedPayment::new(reference, purchase)
            },
            policy: Policy::default(),
            facts: Facts { charge: Some(charge), ..Facts::default() },
            approval: None,
        }
    }

    fn store(&mut self, quantity: i64) {
        let (product_id, account_token) = ("cans".into(), Some("token".into()));
        self.payment.purchase =
            Purchase::Store { product_id, quantity, account_token, price: None };
        (self.facts.token_owner, self.facts.product) = ("member-1".parse().ok(), product(70));
    }

    fn undated(&mut self, heard: i64, day: Option<&str>) {
        (self.payment.paid_at, self.facts.first_heard_at) = (None, Some(at(heard)));
        self.payment.paid_on = day.map(|day| day.parse().unwrap());
    }

    fn operator(&mut self, unapplied_id: Option<i64>) {
        let (member_id, product_id) = ("member-1".parse().ok(), "cans".parse().ok());
        let approval = Approval::by(&Actor::new("operator"));
        self.approval = Some(Approval {
            member_id,
            product_id,
            unapplied_id,
            lifts_holds: unapplied_id.is_some(),
            ..approval
        });
    }

    fn stray(&mut self) {
        (self.facts.charge, self.facts.product) = (None, product(100));
    }

    fn late(&mut self, cans_now: i64) {
        (self.policy.stale_charge_days, self.payment.paid_at) = (7, Some(at(200)));
        self.facts.product = product(cans_now);
    }

    fn waiting(&mut self, amount: i64) {
        let (reference, price) = (self.payment.reference.clone(), Some(won(amount)));
        let (order_id, refunded_at) = Default::default();
        self.facts.waiting_refunds.push(UnconfirmedRefund {
            reference,
            order_id,
            price,
            refunded_at,
        });
    }

    fn complete(&mut self) {
        self.facts.charge.as_mut().unwrap().status = ChargeStatus::Complete;
    }

    fn decision(&self) -> String {
        let origin = self.approval.as_ref().map_or(Origin::Provider, Origin::Operator);
        match decide(&self.payment, origin, &self.policy, &self.facts) {
            Decision::Credit(it) => {
                format!("{} at {}", it.cans, (it.paid_at.unwrap() - at(0)).num_hours())
            }
            Decision::List(obstacle) => obstacle.cause.to_string(),
            Decision::NothingOwed => "nothing".into(),
            Decision::Refuse(error) => error.code.into(),
        }
    }
}

#[rustfmt::skip]
const TABLE: &[Line] = &[
    ("as it should be", |_| {}, "100 at 0"),
    ("no charge", Row::stray, "UNKNOWN_ORDER"),
    ("no charge, named by an operator", |it| { it.stray(); it.operator(None) }, "100 at 0"),
    ("a mistyped member", |it| { it.stray(); it.operator(Some(1)); it.facts.lacks_member = true }, "unknown_member"),
    ("paid twice", Row::complete, "SECOND_PAYMENT"),
    ("paid twice, reviewed", |it| { it.complete(); it.operator(Some(1)) }, "100 at 0"),
    ("another amount", |it| it.facts.charge.as_mut().unwrap().price = won(1), "AMOUNT_MISMATCH"),
    ("refunded", |it| it.facts.is_refunded_in_full = true, "nothing"),
    ("dismissed", |it| it.facts.listed = Some(UnappliedStatus::Dismissed), "payment_dismissed"),
    ("before go-live", |it| it.facts.go_live_at = Some(at(1)), "BEFORE_GO_LIVE"),
    ("before the import", |it| { it.store(1); it.facts.imported_as_of = Some(at(1)) }, "BEFORE_GO_LIVE"),
    ("in the import's millisecond", |it| { it.store(1); it.facts.imported_as_of = Some(at(0) + TimeDelta::microseconds(900)) }, "70 at 0"),
    ("before the import, reviewed", |it| { it.store(1); it.facts.imported_as_of = Some(at(1)); it.operator(Some(1)) }, "70 at 0"),
    ("a test", |it| it.payment.test = true, "TEST_PAYMENT"),
    ("another test", |it| { it.payment.test = true; it.facts.has_test_listed = true }, "test_payment"),
    ("dated 2039", |it| it.payment.paid_at = Some(at(120_000)), "BAD_DATE"),
    ("late, and unchanged", |it| it.late(100), "100 at 200"),
    ("late, and changed", |it| it.late(90), "STALE_CHARGE"),
    ("late and changed, reviewed", |it| { it.late(90); it.operator(Some(1)) }, "100 at 200"),
    ("part of it may be refunded", |it| it.waiting(4000), "100 at 0"),
    ("all of it may be refunded", |it| { it.waiting(4000); it.waiting(6000) }, "REFUND_WAITS"),
    ("undated, heard of at once", |it| it.undated(1, Some("2026-03-01")), "100 at 0"),
    ("undated, heard of later", |it| it.undated(500, None), "100 at 500"),
    ("undated, with its day", |it| it.undated(500, Some("2026-03-02")), "100 at 47"),
    ("undated, with no charge", |it| { it.undated(9, None); it.stray(); it.operator(None) }, "NO_PAYMENT_DATE"),
    ("the same, reviewed", |it| { it.undated(9, None); it.stray(); it.operator(Some(1)) }, "100 at 9"),
    ("a store's, as the product was", |it| it.store(2), "140 at 0"),
    ("a store's, as it was started", |it| { it.store(2); it.facts.started = it.facts.charge.take() }, "200 at 0"),
    ("a store's, of nobody", |it| { it.store(1); it.facts.token_owner = None }, "NO_MEMBER"),
    ("a store's, of another", |it| { it.store(1); it.operator(None); it.facts.token_owner = "x".parse().ok() }, "account_mismatch"),
    ("a store's, of no product", |it| { it.store(1); it.facts.product = None }, "UNKNOWN_PRODUCT"),
    ("a store's, under a taken order", |it| { it.store(1); it.facts.is_order_taken = true }, "SAME_ORDER"),
];

#[test]
fn each_payment_comes_to_one_named_outcome() {
    for (name, change, decision) in TABLE {
        let mut row = Row::order();
        change(&mut row);
        assert_eq!(row.decision(), *decision, "{name}");
    }
}
