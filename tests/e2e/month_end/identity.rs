//! For random histories in two currencies, the money taken is the value outstanding plus the value
//! that has left lots, and payees are credited no more than the money kept. `IDENTITY_SEED` runs another history.

use std::collections::BTreeMap;

use makegood_sandbox::payments::bootpay::CancelFault;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use rust_decimal::Decimal;

use super::*;

const MEMBERS: [&str; 3] = ["a01", "b2", "c3"];
const DAYS: i64 = 5;
const STEPS_A_DAY: usize = 30;
const PARTS: [&str; 4] = ["valued", "unvalued", "test", "unadopted"];

struct History {
    books: Books,
    random: StdRng,
    /// By currency, as the buyers paid it.
    taken: BTreeMap<&'static str, Decimal>,
    sales: Vec<(&'static str, String)>,
    spends: Vec<Value>,
}

fn number(value: &Value) -> Decimal {
    value.to_string().trim_matches('"').parse().unwrap_or_default()
}

impl History {
    /// At a price that seldom divides by its cans.
    async fn buy(&mut self, member: &str) {
        let random = &mut self.random;
        let won = Decimal::from(random.random_range(1001..20_000));
        let dollars = Decimal::new(random.random_range(99..2000), 2);
        let terms =
            json!({ "cans": random.random_range(3..98), "prices": { "KRW": won, "USD": dollars } });
        let put = Request::new("PUT", &format!("/admin/products/{PRODUCT}"));
        self.books.operator(put.json(terms)).await.expect(200);
        let (gateway, currency, amount, terms) = match random.random_range(0..8) {
            0..3 => ("BOOTPAY", "KRW", won, Terms::default()),
            3..7 => ("BOOTPAY", "USD", dollars, Terms::default()),
            _ => ("APPLE", "KRW", Decimal::ZERO, test_payment()),
        };
        self.sales.push((gateway, self.books.buy(member, gateway, currency, terms).await));
        *self.taken.entry(currency).or_default() += amount;
    }

    /// The unused part of a top-up, if it has one.
    async fn withdraw(&self, key: &str, receipt: &str, is_refused: bool) {
        let bootpay = &self.books.sandbox.payments.bootpay;
        bootpay.fail_cancels(is_refused.then_some(CancelFault::Refuse));
        let charge = format!(
            "SELECT charge.id FROM charge JOIN payment USING (payment_key) WHERE provider_id = '{receipt}'"
        );
        let charge = self.books.db.row(&charge).await;
        let others = format!(
            "SELECT entry_id, remaining, debt FROM wallet_lot WHERE NOT charge_id <=> '{charge}'
             UNION ALL SELECT id, 0, debt_cans FROM member ORDER BY 1, 2"
        );
        let before = self.books.db.rows(&others).await;
        let path = format!("/admin/charges/{charge}/refunds");
        let order = Request::post(&path, json!({ "reason": "withdrawal" }));
        let reply = self.books.operator(order.header("Idempotency-Key", key)).await;
        let ending = if is_refused { "REFUSED" } else { "DONE" };
        let has_ended = reply.json["status"] == ending || reply.json["code"] == "nothing_to_refund";
        assert!(has_ended, "{}", reply.text);
        assert_eq!(self.books.db.rows(&others).await, before, "a quote took other cans");
    }

    async fn step(&mut self, key: &str) {
        let member = *MEMBERS.choose(&mut self.random).unwrap();
        let (books, cans) = (&self.books, self.random.random_range(1..60));
        let sale = self.sales.choose(&mut self.random).unwrap().clone();
        match self.random.random_range(0..17) {
            0..4 => self.buy(member).await,
            4..8 => {
                let reply = books
                    .give(key, member, cans, json!({ "payeeId": format!("p{}", cans % 3) }))
                    .await;
                assert!([200, 422].contains(&reply.status), "{}", reply.text);
                self.spends.extend((reply.status == 200).then_some(reply.json));
            }
            8 => {
                if let Some(spend) = self.spends.choose(&mut self.random) {
                    books.app_server(reverse_request(spend)).await.expect(200);
                }
            }
            9..11 => books.refund_percent(sale.0, &sale.1, [10, 30, 100][cans as usize % 3]).await,
            11 => drop(books.app_server(grant_request(key, member, cans)).await.expect(200)),
            12 => {
                let body = json!({
                    "memberId": member, "account": "PAID", "cans": 2 * cans - 61, "allowDebt": true, "reason": "sorry",
                });
                let adjust = Request::post("/admin/wallet/adjustments", body);
                books.operator(adjust.header("Idempotency-Key", key)).await.expect(200);
            }
            13 | 14 if sale.0 == "BOOTPAY" => self.withdraw(key, &sale.1, cans % 3 == 0).await,
            15 => {
                let close = json!({ "memberId": member, "reason": "left" });
                books.operator(Request::post("/admin/wallet/close", close)).await.expect(200);
                let back = json!({ "memberId": member, "blocked": false });
                books
                    .operator(Request::new("PUT", "/admin/wallet/limits").json(back))
                    .await
                    .expect(200);
            }
            _ => self.buy(member).await,
        }
    }
}

/// Each statement of a report, by its name or its currency.
fn statements(report: &Value) -> BTreeMap<String, &Value> {
    let cans = ["paid", "bonus", "debt"].map(|name| (name.into(), &report[name]));
    let parts = PARTS.map(|name| (name.into(), &report["paidParts"][name]));
    let values = report["value"].as_array().unwrap().iter().map(|it| (shown(it, "currency"), it));
    cans.into_iter().chain(parts).chain(values).collect()
}

fn assert_adds_up(report: &Value) {
    for (name, statement) in statements(report) {
        let moved: Decimal = statement["movements"].as_object().unwrap().values().map(number).sum();
        assert_eq!(number(&statement["opening"]) + moved, number(&statement["closing"]), "{name}");
    }
    let parts = PARTS.map(|name| number(&report["paidParts"][name]["closing"]));
    assert_eq!(parts.iter().sum::<Decimal>(), number(&report["paid"]["closing"]));
}

#[tokio::test]
async fn money_taken_is_the_value_outstanding_and_the_value_that_left_to_the_last_won_and_cent() {
    let seeds =
        std::env::var("IDENTITY_SEED").map_or(vec![1, 2], |seed| vec![seed.parse().unwrap()]);
    for seed in seeds {
        println!("IDENTITY_SEED={seed}");
        let (taken, sales, spends) = Default::default();
        let (books, random) = (Books::open().await, StdRng::seed_from_u64(seed));
        let mut history = History { books, random, taken, sales, spends };
        history.books.event(json!({})).await;
        for member in MEMBERS {
            history.buy(member).await;
        }
        for day in 0..DAYS {
            for step in 0..STEPS_A_DAY {
                history.step(&format!("{day}.{step}")).await;
            }
            check_payees(&history.books).await;
            history.books.next_day().await;
        }
        let close = json!({ "memberId": MEMBERS[0], "reason": "left" });
        history.books.operator(Request::post("/admin/wallet/close", close)).await.expect(200);
        check(&history).await;
    }
}

/// Compares two reports that share no arithmetic: the payees' rows and the sales' rows.
async fn check_payees(books: &Books) {
    let mut left = BTreeMap::<String, Decimal>::new();
    for sale in books.report("sales/rows", &books.days(DAYS, 0)).await["items"].as_array().unwrap()
    {
        let can = format!("SELECT amount / cans FROM charge WHERE id = {}", sale["chargeId"]);
        let rounding = match sale["kind"] == "SALE" {
            true => books.db.row(&can).await.parse().unwrap(),
            false => Decimal::ZERO,
        };
        if sale["test"] == false {
            *left.entry(shown(sale, "memberId currency")).or_default() +=
                number(&sale["amount"]) + rounding;
        }
    }
    let mut gifts = BTreeMap::<String, Decimal>::new();
    for row in books.report("payees/rows", &books.days(DAYS, 0)).await["items"].as_array().unwrap()
    {
        *left.entry(shown(row, "memberId currency")).or_default() -= number(&row["value"]);
        *gifts.entry(shown(row, "spendId currency")).or_default() += number(&row["value"]);
    }
    assert!(
        left.values().chain(gifts.values()).all(|sum| *sum >= Decimal::ZERO),
        "{left:?} {gifts:?}"
    );
    books.assert_audit_passes().await;
}

async fn check(History { books, taken, .. }: &History) {
    let whole = books.report("cans", &books.days(DAYS, 0)).await;
    assert_adds_up(&whole);
    let mut closed = BTreeMap::new();
    for day in (0..=DAYS).rev() {
        let report = books.report("cans", &books.days(day, day)).await;
        assert_adds_up(&report);
        for (name, statement) in statements(&report) {
            let before = closed.insert(name.clone(), number(&statement["closing"]));
            assert_eq!(
                number(&statement["opening"]),
                before.unwrap_or_default(),
                "{name}, {day} days ago"
            );
        }
    }
    let held =
        books.db.row("SELECT SUM(paid_cans), SUM(bonus_cans), SUM(debt_cans) FROM member").await;
    assert_eq!(["paid", "bonus", "debt"].map(|name| closed[name].to_string()).join(" "), held);
    assert_eq!(closed["unadopted"], Decimal::ZERO);

    let (sales, payees) = (
        books.report("sales", &books.days(DAYS, 0)).await,
        books.report("payees", &books.days(DAYS, 0)).await,
    );
    let statements = statements(&whole);
    assert_eq!(taken.len(), 2);
    for (currency, taken) in taken {
        let (value, places) = (statements[*currency], if *currency == "KRW" { 0 } else { 2 });
        let outstanding = format!(
            "SELECT SUM(ROUND(amount * remaining / cans, {places})) FROM wallet_lot WHERE currency = '{currency}'"
        );
        let outstanding: Decimal = books.db.row(&outstanding).await.parse().unwrap();
        let movements = value["movements"].as_object().unwrap();
        let left: Decimal =
            movements.iter().filter(|(kind, _)| *kind != "CHARGE").map(|(_, it)| -number(it)).sum();
        assert!(movements.len() > 3, "{value}");
        assert_eq!(*taken, outstanding + left, "{value}");
        assert_eq!(
            [number(&value["closing"]), number(&movements["CHARGE"])],
            [outstanding, *taken]
        );

        let real = sales["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["currency"] == *currency && it["test"] == false);
        assert_eq!(real.map(|line| number(&line["sales"])).sum::<Decimal>(), *taken);
        let given = format!(
            "SELECT -SUM(amount) FROM wallet_lot_move JOIN gift USING (entry_id) WHERE currency = '{currency}'
             AND entry_id NOT IN (SELECT reference FROM ledger_entry WHERE kind = 'SPEND_REVERSAL')"
        );
        let gross =
            column(&payees, "grossValue").iter().map(|it| number(&it[*currency])).sum::<Decimal>();
        assert_eq!(gross, books.db.row(&given).await.parse().unwrap());
    }
}
