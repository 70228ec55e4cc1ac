//! A month's reports, and the reconciliation of a provider's file for two months.

use anyhow::{Context, Result, ensure};
use makegood_host::{
    Function,
    gateway::{Reply, Request},
};
use serde_json::{Value, json};

use crate::{
    report::{Line, Target},
    rig::{Rig, invoke, peak_memory_mb, send},
    seed::History,
    timing::{median, timed},
};

/// A month's top-ups, each of which is spent on a payee.
const MONTH: usize = 50_000;
const MONTH_DAYS: usize = 30;
const REPORTS: [&str; 3] = ["cans", "sales", "payees"];
const REQUESTS: usize = 15;
/// In every 1,000 rows of the file, one has a wrong amount and one has a wrong id.
const WRONG: usize = 1000;
const MAX_IDS: usize = 100_000;

struct Books<'a> {
    rig: &'a Rig,
    history: History,
    month: usize,
}

pub async fn measure(rig: &Rig) -> Result<Vec<Line>> {
    let month = rig.sized(MONTH);
    let books = Books { rig, history: History::new(rig).await?, month };
    let database = &books.history.database;
    database.execute("SET @end = UTC_DATE() - INTERVAL 1 DAY").await?;
    let step = MONTH_DAYS * 86_400_000_000 / month;

    books.history.add_gifts(0..2 * month, month / 5, step).await?;
    books.close_days().await?;
    let mut lines = Vec::new();
    for (name, ms) in REPORTS.iter().zip(books.time_reports().await?) {
        let name = format!("`month-end`: the {name} report for {month} top-ups");
        lines.push(Line::new(name, ms, "ms").target(Target::Under(2000.0)));
    }
    lines.extend(books.reconcile().await?);
    Ok(lines)
}

impl Books<'_> {
    fn function(&self, name: &str) -> Result<Function> {
        self.rig.function_with(
            name,
            &self.history.database,
            vec![("TIME_ZONE".into(), "UTC".into())],
        )
    }

    /// The query string that selects the last `months` months.
    async fn days(&self, months: usize) -> Result<String> {
        let days = months * MONTH_DAYS;
        let sql = format!(
            "SELECT CONCAT('from=', DATE(@end - INTERVAL {days} DAY), '&to=', DATE(@end - INTERVAL 1 DAY))"
        );
        self.history.database.value(&sql).await?.context("a SELECT has a row")
    }

    async fn close_days(&self) -> Result<()> {
        let swept = invoke(&self.function("sweeper")?, &json!({ "task": "reports" })).await?;
        ensure!(
            swept["daysClosed"].as_u64() > Some(MONTH_DAYS as u64),
            "too few days were closed: {swept}"
        );
        Ok(())
    }

    /// Returns each report's median time, and checks that it shows the month's money.
    async fn time_reports(&self) -> Result<Vec<f64>> {
        let (admin, token) = (self.function("admin")?, self.rig.sandbox.issuer.viewer());
        send(&admin, &Request::get("/admin/products").bearer(&token)).await?;
        let (days, mut medians) = (self.days(1).await?, Vec::new());
        for name in REPORTS {
            let request = Request::get(&format!("/admin/reports/{name}?{days}")).bearer(&token);
            let mut times = Vec::new();
            for _ in 0..REQUESTS {
                let (reply, ms) = timed(send(&admin, &request)).await?;
                let won = match name {
                    "cans" => sum(&reply.json["value"], "/movements/CHARGE"),
                    "sales" => sum(&reply.json["items"], "/net"),
                    _ => sum(&reply.json["items"], "/value/KRW"),
                };
                ensure!(won == 10_000 * self.month, "the {name} report shows {won} won");
                times.push(ms);
            }
            medians.push(median(times));
        }
        Ok(medians)
    }

    async fn reconcile(&self) -> Result<Vec<Line>> {
        let rows = 2 * self.month;
        let file = format!(
            "SELECT CONCAT('id,amount\\n', GROUP_CONCAT(
               LEFT(MD5(i), IF(i % {WRONG} = 1, 23, 24)), IF(i % {WRONG} = 0, ',9000', ',10000') SEPARATOR '\\n'))
             FROM counter WHERE i < {rows}"
        );
        self.history.database.execute("SET group_concat_max_len = 1 << 24").await?;
        let csv = self.history.database.value(&file).await?.context("a SELECT has a row")?;
        let query =
            format!("{}&gateway=BOOTPAY&idColumn=id&amountColumn=amount", self.days(2).await?);
        let request = |csv: String| {
            let request = Request::new("POST", &format!("/admin/reports/reconciliation?{query}"));
            request.bearer(&self.rig.sandbox.issuer.viewer()).body("text/csv", csv)
        };
        let admin = self.function("admin")?;
        let (reply, ms) = timed(send(&admin, &request(csv))).await?;
        let (totals, wrong) = (&reply.json["totals"], rows.div_ceil(WRONG));
        let listed = reply.json["items"].as_array().map(Vec::len);
        ensure!(
            listed == Some(3 * wrong) && sum(totals, "/ids") == rows + wrong,
            "it found {totals}"
        );
        let memory = peak_memory_mb(&admin)?;

        let too_many = String::from_iter((0..=MAX_IDS).map(|n| format!("{n},1\n")));
        let event = request(format!("id,amount\n{too_many}")).event();
        let (refusal, refusal_ms) = timed(invoke(&admin, &event)).await?;
        ensure!(Reply::from(refusal).status == 413, "a file past the limit was not refused");
        Ok(vec![
            Line::new(format!("Reconciling {rows} rows"), ms / 1000.0, "s")
                .target(Target::Under(30.0)),
            Line::new("Peak memory", memory, "MB").target(Target::Under(64.0)),
            Line::new("Refusing a file with too many ids", refusal_ms, "ms")
                .target(Target::Under(1000.0)),
        ])
    }
}

/// Adds up one field of the items. The field is a whole number, as a JSON number or as text.
fn sum(items: &Value, pointer: &str) -> usize {
    let values = items.as_array().into_iter().flatten().filter_map(|item| item.pointer(pointer));
    values.filter_map(|value| value.to_string().trim_matches('"').parse::<usize>().ok()).sum()
}
