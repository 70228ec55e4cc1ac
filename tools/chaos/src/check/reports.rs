//! The month-end reports have the money that the gateways took and gave back, and the cans that the
//! other checks found.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Debug,
};

use anyhow::{Context, Result};
use chrono::{DateTime, TimeDelta, Utc};
use makegood_host::gateway::Request;
use makegood_sandbox::payments::Item;
use serde_json::{Value, json};
use sqlx::types::Decimal;

use super::{
    books::{Accounts, Books, Entry, sum},
    payees::Payees,
};
use crate::{campaign::Campaign, clock, routine::amount, shopper};

/// They set their own prices.
const STORES: [&str; 2] = ["APPLE", "GOOGLE"];
const ACCOUNTS: [&str; 3] = ["paid", "bonus", "debt"];

/// Checks the reports twice: while they add up a day that is under way, and from the days that the
/// sweeper has summed.
pub async fn check(campaign: &Campaign, books: &Books, payees: &Payees<'_>) -> Result<()> {
    let today = Utc::now().date_naive();
    let [first, between, last] = [-7, -3, 1].map(|days| today + TimeDelta::days(days));
    let whole = async || {
        let days = format!("from={first}&to={last}");
        sales(campaign, books, &items(campaign, &format!("sales?{days}")).await);
        let cans_report = report(campaign, &format!("cans?{days}")).await;
        cans(campaign, books, DateTime::<Utc>::MIN_UTC, &cans_report);
        let lines = items(campaign, &format!("payees?{days}")).await;
        gifted_cans(campaign, payees.cans_given.clone(), &lines);
        let rows = items(campaign, &format!("payees/rows?{days}&limit=1000")).await;
        payees.check_report(None, &lines, &rows);
        payees.check_rows(&rows);
        for &gateway in shopper::GATEWAYS {
            let lines = items(campaign, &format!("payees?{days}&gateway={gateway}")).await;
            payees.check_report(Some(gateway), &lines, &rows);
        }
    };
    whole().await;
    balances(campaign, books.balances.clone(), &items(campaign, "balances?limit=50").await);

    let mut times = Vec::from_iter(books.ledgers.values().flatten().map(|it| it.created_at));
    times.sort();
    let cut = *times.get(times.len() / 2).context("the ledger is empty")?;
    clock::spread_over_days(&campaign.db, cut).await?;
    let summary = campaign.invoke(&campaign.scheduled.sweeper, json!({ "task": "reports" })).await;
    let closed = summary.and_then(|it| it["daysClosed"].as_u64()).unwrap_or(0);
    if closed < 4 {
        campaign.violation("report wrong", format!("the sweeper added up only {closed} days"));
    }
    whole().await;
    cans(campaign, books, cut, &report(campaign, &format!("cans?from={between}&to={last}")).await);
    let until_cut = |(member, ledger): (&String, &Vec<Entry>)| {
        (member.clone(), sum(ledger.iter().filter(|it| it.created_at < cut).map(Entry::changes)))
    };
    let then = items(campaign, &format!("balances?to={}", between - TimeDelta::days(1))).await;
    balances(campaign, books.ledgers.iter().map(until_cut).collect(), &then);
    Ok(())
}

/// A member who is listed twice, or left out, is compared with no cans.
fn balances(campaign: &Campaign, mut due: HashMap<String, Accounts>, lines: &[Value]) {
    for line in lines {
        let member = line["memberId"].as_str().unwrap_or_default();
        compare(campaign, member, accounts(line), due.remove(member).unwrap_or_default());
    }
    due.into_iter().for_each(|(member, cans)| compare(campaign, &member, [0; 3], cans));
}

fn sales(campaign: &Campaign, books: &Books, lines: &[Value]) {
    for &gateway in shopper::GATEWAYS.iter().filter(|it| !STORES.contains(it)) {
        let (mut sold, mut refunded) = (Decimal::ZERO, Decimal::ZERO);
        for sale in campaign.provider(gateway).sales() {
            if let Item::Order { price, .. } = sale.item
                && books.charges.contains_key(&sale.id)
            {
                sold += price;
                refunded += sale.refunded_of(price);
            }
        }
        let reported = ["sales", "refunds"].map(|figure| {
            let own = lines.iter().filter(|line| line["gateway"] == gateway);
            own.filter_map(|line| amount(&line[figure])).sum::<Decimal>()
        });
        compare(campaign, &format!("{gateway}'s sales and refunds"), reported, [sold, refunded]);
    }
}

fn cans(campaign: &Campaign, books: &Books, since: DateTime<Utc>, report: &Value) {
    let closing = sum(books.balances.values().copied());
    for (index, account) in ACCOUNTS.into_iter().enumerate() {
        let (mut opening, mut movements) = (0, BTreeMap::<&str, i64>::new());
        for entry in books.ledgers.values().flatten() {
            let is_before = entry.created_at < since;
            let figure =
                if is_before { &mut opening } else { movements.entry(&entry.kind).or_default() };
            *figure += entry.changes()[index];
        }
        movements.retain(|_, cans| *cans != 0);
        let due = json!({ "opening": opening, "movements": movements, "closing": closing[index] });
        compare(campaign, account, &report[account], &due);
    }
    compare(campaign, "unadopted cans", &report["paidParts"]["unadopted"]["closing"], &json!(0));

    // Each lot's worth is rounded to the won, halves upward.
    let in_won = books.lots.values().flatten().filter(|it| it.currency.as_deref() == Some("KRW"));
    let worth = in_won.filter_map(|lot| {
        let exact = lot.amount? * Decimal::from(lot.remaining) / Decimal::from(lot.cans);
        Some((exact + Decimal::new(5, 1)).floor())
    });
    let won = report["value"].as_array().into_iter().flatten().find(|it| it["currency"] == "KRW");
    compare(campaign, "value", won.and_then(|it| amount(&it["closing"])), Some(worth.sum()));
}

fn gifted_cans(campaign: &Campaign, mut due: BTreeMap<String, Accounts>, lines: &[Value]) {
    let payee =
        |line: &Value| (line["payeeId"].as_str().unwrap_or_default().into(), accounts(line));
    let mut reported = BTreeMap::from_iter(lines.iter().map(payee));
    [&mut reported, &mut due].into_iter().for_each(|it| it.retain(|_, cans| *cans != [0; 3]));
    compare(campaign, "payees", reported, due);
}

fn accounts(line: &Value) -> Accounts {
    ACCOUNTS.map(|account| line[format!("{account}Cans")].as_i64().unwrap_or(0))
}

fn compare<T: Debug + PartialEq>(campaign: &Campaign, what: &str, reported: T, due: T) {
    if reported != due {
        campaign.violation("report wrong", format!("{what}: {reported:?}, not {due:?}"));
    }
}

/// The product may refuse to report on damaged books. That is a violation, and the check goes on
/// with an empty report.
async fn report(campaign: &Campaign, target: &str) -> Value {
    let request = Request::get(&format!("/admin/reports/{target}"));
    let reply = campaign.operate("finance: report", request).await;
    reply.filter(|reply| reply.status == 200).map(|reply| reply.json).unwrap_or_else(|| {
        campaign.violation("report refused", target.into());
        Value::Null
    })
}

/// Returns the items of every page of a report.
async fn items(campaign: &Campaign, target: &str) -> Vec<Value> {
    let (mut items, mut next) = (Vec::new(), target.to_owned());
    loop {
        let part = report(campaign, &next).await;
        items.extend(part["items"].as_array().into_iter().flatten().cloned());
        let Some(cursor) = part["nextCursor"].as_str() else { return items };
        next = format!("{target}&cursor={cursor}");
    }
}
