//! Top-ups with a bonus through `verify`, in turns with the floor that MySQL alone sets.

use anyhow::{Result, ensure};
use makegood_host::{Function, gateway::Request};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::{
    database::Database,
    peers::{self, number},
    processor::ProcessorTime,
    report::{Line, Target},
    rig::{Rig, send},
    timing::{AT_ONCE, at_once, median, percentile, timed},
};

const ROUNDS: usize = 3;
const TOP_UPS_A_ROUND: usize = 2500;
const FLOOR_SECONDS: usize = 5;
/// Enough for every process to have its connection, its keys and its prepared statements.
const WARM_UPS: usize = 5 * AT_ONCE;

/// A prime, so that stepping by it visits members out of order, and each before any twice.
pub const STRIDE: usize = 7919;

struct Round {
    per_second: f64,
    p99_ms: f64,
}

pub async fn measure(rig: &Rig, members: usize) -> Result<Vec<Line>> {
    let (bare, database) = (rig.empty_database().await?, rig.database().await?);
    sysbench(rig, &bare, members, "prepare").await?;
    let verify = rig.function("verify", &database)?;
    let mut buyers = (0..).map(|turn| turn * STRIDE % members);
    let mut pay_next = async |count| {
        at_once(buyers.by_ref().take(count).map(|member| pay(rig, &verify, member))).await
    };
    at_once(pay_next(WARM_UPS).await?.iter().map(|paid| complete(&verify, paid))).await?;

    let count = rig.sized(TOP_UPS_A_ROUND);
    let (mut ours, mut floor, mut processor) = (Vec::new(), Vec::new(), ProcessorTime::default());
    for _ in 0..ROUNDS {
        let result = sysbench(rig, &bare, members, "run").await?;
        let (per_second, p99_ms) =
            (number(&result, "perSecond")?, number(&result, "percentileMs")?);
        floor.push(Round { per_second, p99_ms });

        let paid = pay_next(count).await?;
        let verifies = timed(at_once(paid.iter().map(|paid| complete(&verify, paid))));
        let (latencies, ms) = processor.count(verifies).await?;
        let per_second = count as f64 * 1000.0 / ms;
        ours.push(Round { per_second, p99_ms: percentile(latencies, 99) });
    }
    database.expect_bonuses(WARM_UPS + ROUNDS * count).await?;

    let compare = |name: &str, unit, figure: fn(&Round) -> f64| {
        let [ours, floor] = [&ours, &floor].map(|rounds| median(rounds.iter().map(figure)));
        Line::new(name, ours, unit).beside("floor", floor)
    };
    let name = format!("top-ups with a bonus, {AT_ONCE} at once, none failing");
    let rate = compare(&name, "/s", |round| round.per_second).target(Target::AtLeast(0.5));
    let p99 = compare("99th percentile", "ms", |round| round.p99_ms);
    let p99 = if members > 1 { p99.target(Target::AtMost(2.0)) } else { p99 };
    Ok([rate, p99].into_iter().chain(processor.each("a top-up", ROUNDS * count)).collect())
}

/// Starts a charge and pays it at the sandbox. Returns its verify.
pub async fn pay(rig: &Rig, verify: &Function, member: usize) -> Result<Request> {
    let token = rig.sandbox.issuer.member(&format!("member-{member}"));
    let new = json!({ "productId": "cans_100", "gateway": "BOOTPAY" });
    let charge = send(verify, &Request::post("/charges", new).bearer(&token)).await?.json;
    let receipt_id = rig.sandbox.payments.bootpay.pay(&charge["checkout"]);
    let receipt = json!({ "chargeId": charge["chargeId"], "receiptId": receipt_id });
    Ok(Request::post("/charges/verify", receipt).bearer(&token))
}

/// Returns the milliseconds that the verify took.
pub async fn complete(verify: &Function, paid: &Request) -> Result<f64> {
    let (reply, ms) = timed(send(verify, paid)).await?;
    ensure!(reply.json["bonus"]["status"] == "DONE", "a bonus was not paid: {}", reply.text);
    Ok(ms)
}

async fn sysbench(rig: &Rig, bare: &Database, members: usize, verb: &str) -> Result<Value> {
    let mut command = Command::new(peers::SYSBENCH);
    command.arg(peers::script("floor.lua")).args([
        "--mysql-host=127.0.0.1",
        "--mysql-user=root",
        &format!("--mysql-port={}", rig.mysql.port()),
        &format!("--mysql-db={}", bare.name),
        &format!("--members={members}"),
        &format!("--threads={AT_ONCE}"),
        &format!("--time={}", rig.sized(FLOOR_SECONDS)),
        "--percentile=99",
        verb,
    ]);
    peers::run(&mut command).await
}
