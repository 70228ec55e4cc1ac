//! Spends through `admin`, in turns with bare SQL. Also times a spend from a very large wallet.

use anyhow::Result;
use makegood_host::{Function, gateway::Request};
use serde_json::json;

use super::top_ups::STRIDE;
use crate::{
    floor::{Floor, Work},
    processor::ProcessorTime,
    report::{Line, Target},
    rig::{Rig, send},
    seed::{Bonuses, History, buyer_id},
    timing::{AT_ONCE, Pace, WARM_UPS, in_turns, median, timed},
};

const MEMBERS: usize = 10_000;
const SPENDS_A_ROUND: usize = 3000;
pub const CANS: usize = 7;

const MANY_LOTS: usize = 10_000;
const FEW_LOTS: usize = 10;
const SINGLE_SPENDS_A_ROUND: usize = 100;

#[derive(Clone, Copy)]
enum Side {
    Floor,
    Makegood,
}

pub async fn measure(rig: &Rig) -> Result<Vec<Line>> {
    let (members, count) = (rig.sized(MEMBERS), rig.sized(SPENDS_A_ROUND));
    let floor = Floor::new(rig, Work::Spend, members).await?;
    let history = History::new(rig).await?;
    history.add_buyers(0..members, Bonuses::Paid).await?;
    let database = &history.database;
    let admin = rig.function("admin", database)?;
    let token = rig.sandbox.issuer.server("makegood/spend");
    let nth = |turn| request(&token, &buyer_id(turn * STRIDE % members), turn);

    let statements = rig.statements("admin", database, async |_, turn| Ok(nth(turn))).await?;
    let mut spent = database.count("ledger_entry WHERE kind = 'SPEND'").await?;
    let mut spend = async |count| {
        let requests = Vec::from_iter((spent..spent + count).map(nth));
        spent += count;
        Pace::of(requests.iter().map(|request| time(&admin, request))).await
    };
    spend(WARM_UPS).await?;
    let processor = ProcessorTime::default();
    let rounds = in_turns(rig, [Side::Floor, Side::Makegood], async |side| match side {
        Side::Floor => floor.round().await,
        Side::Makegood => processor.count(count, spend(count)).await,
    });
    let [floor, ours] = rounds.await?.map(Pace::median);
    database.expect_count("ledger_entry WHERE kind = 'SPEND'", spent).await?;
    database.expect_bonuses(members).await?;

    let mut lines = vec![
        Line::new(format!("`spends`: {AT_ONCE} at once"), ours.per_second, "/s")
            .beside("the floor", floor.per_second)
            .target(Target::AtLeast(0.7)),
        Line::new("Their 99th percentile", ours.p99_ms, "ms").beside("the floor", floor.p99_ms),
        Line::new("A spend's statements, between `BEGIN` and `COMMIT`", statements - 2.0, "")
            .target(Target::AtMost(7.0)),
        among_many_lots(rig, &history, &admin, &token).await?,
    ];
    lines.extend(processor.each("a spend"));
    Ok(lines)
}

/// A spend whose idempotency key is made of the member and `number`.
pub fn request(token: &str, member: &str, number: usize) -> Request {
    let body = json!({ "memberId": member, "cans": CANS, "reason": "a sticker" });
    let key = format!("{member}/{number}");
    Request::post("/spends", body).bearer(token).header("idempotency-key", &key)
}

async fn time(admin: &Function, request: &Request) -> Result<f64> {
    Ok(timed(send(admin, request)).await?.1)
}

async fn among_many_lots(
    rig: &Rig,
    history: &History,
    admin: &Function,
    token: &str,
) -> Result<Line> {
    let (many, mut spent) = (rig.sized(MANY_LOTS), 0);
    history.add_hoarder("many", many).await?;
    history.add_hoarder("few", FEW_LOTS).await?;
    let rounds = in_turns(rig, ["many", "few"], async |member| {
        let mut times = Vec::new();
        for _ in 0..rig.sized(SINGLE_SPENDS_A_ROUND) {
            spent += 1;
            times.push(time(admin, &request(token, member, spent)).await?);
        }
        Ok(median(times))
    });
    let [among_many, among_few] = rounds.await?.map(median);
    let spends = format!("ledger_entry WHERE member_id IN ('many', 'few') AND cans = -{CANS}");
    history.database.expect_count(&spends, spent).await?;
    history.database.expect_count("member WHERE adopted_entry_id > 0", 0).await?;
    Ok(Line::new(format!("One spend, with {many} used and {many} open lots"), among_many, "ms")
        .beside(format!("with {FEW_LOTS}"), among_few)
        .target(Target::AtMost(1.5)))
}
