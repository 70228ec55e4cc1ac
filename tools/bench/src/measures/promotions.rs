//! What many promotions, a large audience and a cap cost a top-up.

use anyhow::Result;
use makegood_host::{Function, gateway::Request};
use makegood_money::{MemberId, promotion::audience};
use serde_json::{Value, json};

use super::top_ups::Shop;
use crate::{
    report::{Line, Target},
    rig::{Rig, send},
    timing::{Pace, WARM_UPS, in_turns},
};

const TOP_UPS_A_ROUND: usize = 400;
const MEMBERS: usize = 10_000;
const LIVE: usize = 50;
const AUDIENCE: usize = 1_000_000;
const EVENTS: &str = "/admin/charge/events";

struct Operator<'a> {
    rig: &'a Rig,
    admin: Function,
}

pub async fn measure(rig: &Rig) -> Result<Vec<Line>> {
    let members = rig.sized(MEMBERS);
    let (plain, one_member) = (Shop::new(rig, members).await?, Shop::new(rig, 1).await?);
    let (crowded, capped) = (Shop::new(rig, members).await?, Shop::new(rig, members).await?);
    Operator::of(rig, &crowded)?.add_promotions().await?;
    let caps = json!({ "totalLimit": 1_000_000, "budgetCans": 1_000_000_000 });
    let add_caps = Request::new("PATCH", &format!("{EVENTS}/1")).json(caps);
    Operator::of(rig, &capped)?.operate(add_caps).await?;

    let count = rig.sized(TOP_UPS_A_ROUND);
    let shops = [&plain, &crowded, &capped, &one_member];
    let rounds = in_turns(rig, shops, async |shop| shop.sell(count).await).await?;
    let [plain_rate, crowded_rate, capped_rate, one_member_rate] =
        rounds.map(|rounds| Pace::median(rounds).per_second);
    let winners = format!("charge_event_job WHERE event_id = {LIVE}");
    let sold = crowded.database.count("charge").await?;
    crowded.database.expect_count(&winners, sold - WARM_UPS).await?;

    let crowd = format!("{LIVE} promotions and an audience of {}", rig.sized(AUDIENCE));
    Ok(vec![
        Line::new(
            format!("`promotions`: time for each top-up, with {crowd}"),
            1000.0 / crowded_rate,
            "ms",
        )
        .beside("one promotion", 1000.0 / plain_rate)
        .target(Target::AtMost(1.2)),
        Line::new("Its statements", crowded.statements().await?, "")
            .beside("one promotion", plain.statements().await?)
            .target(Target::AtMost(1.0)),
        Line::new("Top-ups under one cap", capped_rate, "/s")
            .beside("one member", one_member_rate)
            .target(Target::AtLeast(1.0)),
        Line::new("Their statements", capped.statements().await?, ""),
    ])
}

impl<'a> Operator<'a> {
    fn of(rig: &'a Rig, shop: &Shop) -> Result<Self> {
        Ok(Self { rig, admin: rig.function("admin", &shop.database)? })
    }

    async fn operate(&self, request: Request) -> Result<Value> {
        Ok(send(&self.admin, &request.bearer(&self.rig.sandbox.issuer.operator())).await?.json)
    }

    /// Adds promotions of every kind. The last wins, and has an audience that holds every buyer.
    async fn add_promotions(&self) -> Result<()> {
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
}
