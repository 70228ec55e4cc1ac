//! Each payee is shown what was paid for the cans behind their gifts, and never more than was kept.
//!
//! Prices come from the sandbox's sales, and the cans from the replay in `split`. The product rounds
//! each booking to the won, so a sum may be off by one won for each row in it.

use std::collections::{BTreeMap, HashMap};

use makegood_sandbox::payments::Item;
use serde_json::Value;
use sqlx::types::Decimal;

use super::{
    books::{Accounts, Books, sum},
    split::Funding,
};
use crate::{campaign::Campaign, routine::amount, shopper::Shopper};

/// What the sandbox's stores take for one item, whatever its list price.
const STORE_PRICE: i64 = 11_000;

/// A credited sale.
struct Payment<'a> {
    member: &'a str,
    gateway: String,
    price_of_a_can: Decimal,
    kept: Decimal,
}

/// Net of refunds, and gross.
#[derive(Clone, Copy, Default)]
struct Worth([Decimal; 2]);

/// What the report's rows add up to.
#[derive(Clone, Copy, Default)]
struct Booked {
    worth: Worth,
    rows: i64,
}

pub struct Payees<'a> {
    campaign: &'a Campaign,
    books: &'a Books,
    /// By charge.
    payments: HashMap<&'a str, Payment<'a>>,
    /// Each gift's payee, by the id of its spend.
    gifts: HashMap<i64, String>,
    /// By gift and charge.
    due: BTreeMap<(i64, String), Worth>,
    /// Before refunds, by payee.
    pub cans_given: BTreeMap<String, Accounts>,
}

impl<'a> Payees<'a> {
    pub fn new(
        campaign: &'a Campaign,
        books: &'a Books,
        shoppers: &'a [Shopper],
        fundings: &[Funding],
    ) -> Self {
        let spends = shoppers.iter().flat_map(|it| &it.spends);
        let gifts = HashMap::<_, String>::from_iter(
            spends.filter_map(|it| Some((it.id?, it.payee.to_string()))),
        );
        let payments = payments(campaign, books, shoppers);
        let mut due = BTreeMap::<_, Worth>::new();
        let mut cans_given = BTreeMap::<String, Accounts>::new();
        for Funding { spend, paid_by, taken_from, cans } in fundings {
            let given =
                cans_given.entry(gifts.get(spend).cloned().unwrap_or_default()).or_default();
            *given = sum([*given, *cans]);
            for (figure, charges) in [paid_by, taken_from].into_iter().enumerate() {
                for charge in charges {
                    let price = payments.get(charge.as_str()).map(|it| it.price_of_a_can);
                    due.entry((*spend, charge.clone())).or_default().0[figure] +=
                        price.unwrap_or_default();
                }
            }
        }
        let changed = fundings.iter().filter(|it| it.paid_by != it.taken_from).count();
        println!("{:>8}  gifts valued\n{changed:>8}  of them changed by a refund", fundings.len());
        Self { campaign, books, payments, gifts, due, cans_given }
    }

    /// The report of one gateway, or of all, against the values that are due and against its rows.
    pub fn check_report(&self, gateway: Option<&str>, lines: &[Value], rows: &[Value]) {
        let is_chosen = |name: Option<&str>| gateway.is_none() || name == gateway;
        let rows = rows.iter().filter(|row| is_chosen(row["gateway"].as_str()));
        let booked = add_up(rows, |row| text(&row["payeeId"]));
        let mut due = BTreeMap::<String, Worth>::new();
        for ((spend, charge), worth) in &self.due {
            if is_chosen(self.payments.get(charge.as_str()).map(|it| it.gateway.as_str())) {
                due.entry(self.gifts.get(spend).cloned().unwrap_or_default())
                    .or_default()
                    .add(*worth);
            }
        }
        let shown = lines.iter().map(|line| {
            let payee = text(&line["payeeId"]);
            let worth = Worth::of(&line["value"]["KRW"], &line["grossValue"]["KRW"]);
            let rows = booked.get(&payee).map_or(0, |it| it.rows);
            (payee, Booked { worth, rows })
        });
        let shown = BTreeMap::from_iter(shown);
        let what = format!("at {}, payee", gateway.unwrap_or("all gateways"));
        self.compare(&what, &shown, &due);
        for (payee, Booked { worth, .. }) in booked {
            if shown.get(&payee).copied().unwrap_or_default().worth.0 != worth.0 {
                self.campaign
                    .violation("report wrong", format!("{what} {payee} differs from its rows"));
            }
        }
    }

    pub fn check_rows(&self, rows: &[Value]) {
        let link = |row: &Value| (row["spendId"].as_i64().unwrap_or(0), text(&row["chargeId"]));
        self.compare("spend and charge", &add_up(rows, link), &self.due);

        let payment = |row: &Value| self.payments.get(text(&row["chargeId"]).as_str());
        let given = add_up(rows, |row| payment(row).map(|it| it.member));
        let mut kept = HashMap::<&str, Decimal>::new();
        for payment in self.payments.values() {
            *kept.entry(payment.member).or_default() += payment.kept + payment.price_of_a_can;
        }
        for (member, most) in kept.into_iter().filter(|(member, _)| !self.has_old_refund(member)) {
            let Booked { worth: Worth([value, _]), .. } =
                given.get(&Some(member)).copied().unwrap_or_default();
            if value > most {
                let detail = format!("{member} gave {value}, and at most {most} was kept");
                self.campaign.violation("payees get more than was kept", detail);
            }
        }
    }

    fn has_old_refund(&self, member: &str) -> bool {
        let ledgers = self.books.ledgers.iter().filter(|(id, _)| self.books.owner(id) == member);
        ledgers
            .flat_map(|(_, ledger)| ledger)
            .any(|it| it.kind == "REFUND" && it.is_from_before_upgrade)
    }

    fn compare<K: Ord + std::fmt::Debug>(
        &self,
        what: &str,
        shown: &BTreeMap<K, Booked>,
        due: &BTreeMap<K, Worth>,
    ) {
        for key in shown.keys().chain(due.keys()) {
            let Booked { worth: Worth(shown), rows } = shown.get(key).copied().unwrap_or_default();
            let due = due.get(key).copied().unwrap_or_default().0.map(|it| it.round_dp(2));
            if shown.iter().zip(due).any(|(shown, due)| (shown - due).abs() > rows.into()) {
                let detail = format!("{what} {key:?}: net and gross {shown:?}, not {due:?}");
                self.campaign.violation("payee's value wrong", detail);
            }
        }
    }
}

impl Worth {
    fn of(net: &Value, gross: &Value) -> Self {
        Self([net, gross].map(|it| amount(it).unwrap_or_default()))
    }

    fn add(&mut self, more: Self) {
        self.0 = [0, 1].map(|figure| self.0[figure] + more.0[figure]);
    }
}

fn payments<'a>(
    campaign: &Campaign,
    books: &'a Books,
    shoppers: &'a [Shopper],
) -> HashMap<&'a str, Payment<'a>> {
    let sales = campaign.sales();
    let credited = shoppers.iter().flat_map(|it| &it.purchases).filter_map(|purchase| {
        let (sale, charge) = (&sales[&purchase.id], books.charges.get(&purchase.id)?.first()?);
        let price = match sale.item {
            Item::Order { price, .. } => price,
            Item::Product { quantity, .. } => Decimal::from(STORE_PRICE * quantity),
        };
        let payment = Payment {
            member: books.owner(&purchase.member),
            gateway: purchase.provider.name().to_uppercase(),
            price_of_a_can: price / Decimal::from(books.cans[charge]),
            kept: price - sale.refunded_of(price),
        };
        Some((charge.as_str(), payment))
    });
    credited.collect()
}

fn add_up<'a, K: Ord>(
    rows: impl IntoIterator<Item = &'a Value>,
    key: impl Fn(&Value) -> K,
) -> BTreeMap<K, Booked> {
    let mut sums = BTreeMap::<K, Booked>::new();
    for row in rows {
        let sum = sums.entry(key(row)).or_default();
        sum.worth.add(Worth::of(&row["value"], &row["grossValue"]));
        sum.rows += 1;
    }
    sums
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
