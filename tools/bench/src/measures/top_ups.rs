//! Top-ups with a bonus through `verify`, in turns with bare SQL and with the previous release.

use std::cell::Cell;

use anyhow::{Result, ensure};
use makegood_host::{Function, gateway::Request};
use serde_json::json;

use crate::{
    database::Database,
    floor::{Floor, Work},
    processor::ProcessorTime,
    release,
    report::{Line, Target},
    rig::{Rig, send},
    timing::{AT_ONCE, Pace, WARM_UPS, at_once, in_turns, timed},
};

const MEMBERS: usize = 10_000;
const TOP_UPS_A_ROUND: usize = 1500;
const ONE_MEMBER_TOP_UPS_A_ROUND: usize = 400;

/// A prime, so that stepping by it visits members out of order, and each before any twice.
pub const STRIDE: usize = 7919;

/// A warm `verify` and its database.
pub struct Shop<'a> {
    pub database: Database,
    rig: &'a Rig,
    verify: Function,
    members: usize,
    sold: Cell<usize>,
    processor: ProcessorTime,
}

#[derive(Clone, Copy)]
enum Side<'a> {
    Floor(&'a Floor<'a>),
    Shop(&'a Shop<'a>),
}

pub async fn measure(rig: &Rig) -> Result<Vec<Line>> {
    let (members, count) = (rig.sized(MEMBERS), rig.sized(TOP_UPS_A_ROUND));
    let floor = Floor::new(rig, Work::TopUp, members).await?;
    let shop = Shop::new(rig, members).await?;
    let database = release::database(rig).await?;
    let released = Shop::warm(rig, release::verify(rig, &database), database, members).await?;

    let sides = [Side::Floor(&floor), Side::Shop(&shop), Side::Shop(&released)];
    let rounds = in_turns(rig, sides, async |side| side.round(count).await).await?;
    let [floor, ours, previous] = rounds.map(Pace::median);
    let name = format!("`top-ups`: verifies with a bonus, {AT_ONCE} at once");
    let mut lines = vec![
        Line::new(name, ours.per_second, "/s")
            .beside("the floor", floor.per_second)
            .target(Target::AtLeast(0.75)),
        Line::new("The same verifies", ours.per_second, "/s")
            .beside("the previous release", previous.per_second)
            .target(Target::AtLeast(1.0)),
        Line::new("Their 99th percentile", ours.p99_ms, "ms")
            .beside("the floor", floor.p99_ms)
            .target(Target::AtMost(2.0)),
        Line::new("A verify's statements, with `BEGIN` and `COMMIT`", shop.statements().await?, "")
            .target(Target::AtMost(14.0)),
    ];
    lines.extend(shop.processor.each("a verify"));
    Ok(lines)
}

/// Every top-up is the same member's, so each waits for the one before it to commit.
pub async fn one_member(rig: &Rig) -> Result<Vec<Line>> {
    let (floor, shop) = (Floor::new(rig, Work::TopUp, 1).await?, Shop::new(rig, 1).await?);
    let count = rig.sized(ONE_MEMBER_TOP_UPS_A_ROUND);
    let sides = [Side::Floor(&floor), Side::Shop(&shop)];
    let rounds = in_turns(rig, sides, async |side| side.round(count).await).await?;
    let [floor, ours] = rounds.map(Pace::median);
    Ok(vec![
        Line::new("`one-member`: verifies that are all one member's", ours.per_second, "/s")
            .beside("the floor", floor.per_second)
            .target(Target::AtLeast(0.5)),
    ])
}

impl Side<'_> {
    async fn round(self, top_ups: usize) -> Result<Pace> {
        match self {
            Self::Floor(floor) => floor.round().await,
            Self::Shop(shop) => shop.sell(top_ups).await,
        }
    }
}

impl<'a> Shop<'a> {
    pub async fn new(rig: &'a Rig, members: usize) -> Result<Self> {
        let database = rig.database().await?;
        Self::warm(rig, rig.function("verify", &database)?, database, members).await
    }

    async fn warm(
        rig: &'a Rig,
        verify: Function,
        database: Database,
        members: usize,
    ) -> Result<Self> {
        let (sold, processor) = Default::default();
        let shop = Self { database, rig, verify, members, sold, processor };
        shop.sell(WARM_UPS).await?;
        Ok(Self { processor: ProcessorTime::default(), ..shop })
    }

    /// Starts and pays `count` charges, and then times their verifies.
    pub async fn sell(&self, count: usize) -> Result<Pace> {
        let first = self.sold.replace(self.sold.get() + count);
        let buyers = (first..first + count).map(|turn| turn * STRIDE % self.members);
        let paid = at_once(buyers.map(|member| pay(self.rig, &self.verify, member))).await?;
        let verifies = Pace::of(paid.iter().map(|paid| complete(&self.verify, paid)));
        let pace = self.processor.count(count, verifies).await?;
        self.database.expect_bonuses(first + count).await?;
        Ok(pace)
    }

    /// Counts one verify's statements.
    pub async fn statements(&self) -> Result<f64> {
        self.sold.update(|sold| sold + 2);
        let paid = async |verify: &Function, _| pay(self.rig, verify, 0).await;
        self.rig.statements("verify", &self.database, paid).await
    }
}

/// Starts a charge and pays it at the sandbox. Returns its verify.
pub async fn pay(rig: &Rig, verify: &Function, member: usize) -> Result<Request> {
    pay_as(rig, verify, &format!("member-{member}")).await
}

pub async fn pay_as(rig: &Rig, verify: &Function, member: &str) -> Result<Request> {
    let token = rig.sandbox.issuer.member(member);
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
