//! What promotions cost a top-up, and a backfill.

use anyhow::{Result, ensure};
use makegood_host::{Function, gateway::Request, proxy::Proxy};
use makegood_money::{MemberId, promotion::audience};
use serde_json::{Value, json};

use super::top_ups::{STRIDE, complete, pay};
use crate::{
    database::Database,
    report::{Line, Target},
    rig::{Rig, peak_memory_mb, send},
    seed::{History, TOP_UPS_A_MEMBER},
    timing::{AT_ONCE, at_once, median, timed},
};

const ROUNDS: usize = 3;
const TOP_UPS_A_ROUND: usize = 500;
const WARM_UPS: usize = 5 * AT_ONCE;
const MEMBERS: usize = 10_000;
const LIVE: usize = 50;
const AUDIENCE: usize = 1_000_000;
const MISSED: usize = 100_000;
const EVENTS: &str = "/admin/charge/events";

/// A database with one plain promotion, and the functions on it.
struct Shop<'a> {
    rig: &'a Rig,
    database: Database,
    verify: Function,
    admin: Function,
    members: usize,
    sold: usize,
}

pub async fn measure(rig: &Rig) -> Result<Vec<Line>> {
    let members = rig.sized(MEMBERS);
    let (plain, one_member) = (Shop::open(rig, members).await?, Shop::open(rig, 1).await?);
    let (crowded, capped) = (Shop::open(rig, members).await?, Shop::open(rig, members).await?);
    let ((), upload_ms) = timed(crowded.crowd()).await?;
    let caps = json!({ "totalLimit": 1_000_000, "budgetCans": 1_000_000_000 });
    capped.operate(Request::new("PATCH", &format!("{EVENTS}/1")).json(caps)).await?;

    let mut shops = [plain, crowded, capped, one_member].map(|shop| (shop, Vec::new()));
    for round in 0..=ROUNDS {
        for (shop, rates) in &mut shops {
            let count = if round == 0 { WARM_UPS } else { rig.sized(TOP_UPS_A_ROUND) };
            let rate = shop.sell(count).await?;
            rates.extend((round > 0).then_some(rate));
        }
    }
    let mut statements = Vec::new();
    for ((shop, _), winner) in shops.iter().zip([1, LIVE, 1, 1]) {
        shop.database.expect_bonuses(shop.sold).await?;
        let jobs = format!("charge_event_job WHERE event_id = {winner}");
        shop.database.expect_count(&jobs, shop.sold).await?;
        statements.push(shop.statements().await?);
    }
    let [plain, crowded, capped, one_member] = shops.map(|(_, rates)| median(rates));

    let crowd = format!("{LIVE} promotions and an audience of {}", rig.sized(AUDIENCE));
    let mut lines = vec![
        Line::new(format!("statements, with {crowd}"), statements[1], "")
            .beside("plain", statements[0])
            .target(Target::AtMost(1.0)),
        Line::new("statements, with a cap", statements[2], ""),
        Line::new(format!("a top-up, with {crowd}"), 1000.0 / crowded, "ms")
            .beside("plain", 1000.0 / plain)
            .target(Target::AtMost(1.2)),
        Line::new(format!("top-ups on one cap, {AT_ONCE} at once"), capped, "/s")
            .beside("one-member", one_member)
            .target(Target::AtLeast(1.0)),
        Line::new("creating those promotions, and uploading the audience", upload_ms / 1000.0, "s"),
    ];
    lines.extend(backfill(rig).await?);
    Ok(lines)
}

async fn backfill(rig: &Rig) -> Result<[Line; 3]> {
    let members = rig.sized(MISSED) / TOP_UPS_A_MEMBER;
    let (missed, database) =
        (members * TOP_UPS_A_MEMBER, History::without_bonuses(rig, members).await?);
    let (admin, token) = (rig.function("admin", &database)?, rig.sandbox.issuer.operator());
    let call = async |body| {
        let request = Request::post(&format!("{EVENTS}/1/backfill"), body).bearer(&token);
        anyhow::Ok(send(&admin, &request).await?.json)
    };
    let (preview, preview_ms) = timed(call(json!({ "preview": true }))).await?;
    ensure!(preview["charges"] == missed, "the preview is {preview}");
    let ((), ms) = timed(async {
        let mut reply = call(json!({})).await?;
        while reply["more"] == true {
            reply = call(json!({ "from": reply["nextFrom"] })).await?;
        }
        Ok(())
    })
    .await?;
    database.expect_bonuses(missed).await?;
    let name = format!("a backfill of {missed} charges, paid");
    Ok([
        Line::new(name, ms / 1000.0, "s").target(Target::Under(300.0)),
        Line::new("  peak memory", peak_memory_mb(&admin)?, "MB").target(Target::Under(64.0)),
        Line::new("  its preview", preview_ms / 1000.0, "s"),
    ])
}

impl<'a> Shop<'a> {
    async fn open(rig: &'a Rig, members: usize) -> Result<Self> {
        let database = rig.database().await?;
        let (verify, admin) =
            (rig.function("verify", &database)?, rig.function("admin", &database)?);
        Ok(Self { rig, database, verify, admin, members, sold: 0 })
    }

    async fn operate(&self, request: Request) -> Result<Value> {
        Ok(send(&self.admin, &request.bearer(&self.rig.sandbox.issuer.operator())).await?.json)
    }

    /// Adds promotions of every kind. The last wins, and has an audience that holds every buyer.
    async fn crowd(&self) -> Result<()> {
        for id in 2..=LIVE {
            let mut terms = match id % 5 {
                0 => json!({ "bonusPercent": "20", "bonusExpiresInDays": 30 }),
                1 => json!({ "bonusCans": 5, "minCans": id * 10 }),
                2 => json!({ "bonusCans": 5, "productIds": ["cans_100"], "gateways": ["APPLE"] }),
                3 => json!({ "bonusPercent": "5", "perMemberLimit": 1 }),
                _ => json!({ "bonusPercent": "5", "kind": "FIRST_CHARGE" }),
            };
            terms["kind"] = terms.get("kind").cloned().unwrap_or(json!("PERIOD"));
            terms["title"] = json!(format!("Promotion {id}"));
            (terms["startsAt"], terms["priority"]) = (json!("2020-01-01T00:00:00Z"), json!(id));
            self.operate(Request::post(EVENTS, terms)).await?;
        }
        let ids = (0..self.rig.sized(AUDIENCE)).map(|number| format!("member-{number}").parse());
        let mut ids = ids.collect::<Result<Vec<MemberId>, _>>().map_err(anyhow::Error::msg)?;
        ids.sort();
        let uploads = format!("{EVENTS}/{LIVE}/audience/uploads");
        let opened = self.operate(Request::new("POST", &uploads)).await?;
        let upload = format!("{uploads}/{}", opened["audienceId"]);
        for piece in audience::pieces(&ids) {
            self.operate(Request::new("POST", &upload).body("text/csv", piece)).await?;
        }
        let commit = Request::post(&format!("{upload}/commit"), json!({ "members": ids.len() }));
        self.operate(commit).await.map(drop)
    }

    /// Returns top-ups a second.
    async fn sell(&mut self, count: usize) -> Result<f64> {
        let buyers = (self.sold..self.sold + count).map(|turn| turn * STRIDE % self.members);
        let paid = at_once(buyers.map(|member| pay(self.rig, &self.verify, member))).await?;
        let (_, ms) = timed(at_once(paid.iter().map(|paid| complete(&self.verify, paid)))).await?;
        self.sold += count;
        Ok(count as f64 * 1000.0 / ms)
    }

    /// Those of one verify, on a connection that has run one before.
    async fn statements(&self) -> Result<f64> {
        let (port, proxy) = (self.rig.mysql.port(), Proxy::start(self.rig.mysql.port()).await?);
        let url = self.database.url().replace(&format!(":{port}/"), &format!(":{}/", proxy.port()));
        let more = vec![("DATABASE_URL".into(), url)];
        let verify = self.rig.function_with("verify", &self.database, more)?;
        complete(&verify, &pay(self.rig, &verify, 0).await?).await?;
        let paid = pay(self.rig, &verify, 0).await?;
        proxy.take_statements();
        complete(&verify, &paid).await?;
        let count = proxy.take_statements().len();
        ensure!(count > 0, "the proxy saw no statement");
        Ok(count as f64)
    }
}
