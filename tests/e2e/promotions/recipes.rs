//! The manual's recipes, run by a shell as they are typed.

use std::{env, fs, sync::Arc};

use axum::{
    Router,
    http::{HeaderMap, Method, StatusCode, Uri},
};
use makegood_host::built_binary;
use tokio::{net::TcpListener, process::Command, task::JoinSet};

use super::*;

const RECIPES: [&str; 5] = [
    "The first 1,000 buyers",
    "A tiered bonus",
    "An offer to lapsed members",
    "A promotion that was switched on late",
    "What an idea would have cost",
];

fn manual() -> String {
    fs::read_to_string(project("docs/promotions.md")).unwrap()
}

/// The shell blocks under a heading, up to the next heading.
fn script(heading: &str) -> String {
    let manual = manual();
    let section = manual.split_once(&format!("# {heading}\n")).unwrap().1.split("\n##").next();
    section.unwrap().split("```").filter_map(|block| block.strip_prefix("sh\n")).collect()
}

/// Runs `script` after the manual's own preamble, and returns what it printed.
async fn run(world: &World, script: &str) -> String {
    let admin = Arc::new(world.function("admin", &[]));
    let relay = async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
        let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
        let request = Request::new(method.as_str(), &uri.to_string())
            .header("authorization", header("authorization"))
            .body(header("content-type"), body);
        let reply = send(&admin, request).await;
        (StatusCode::from_u16(reply.status).unwrap(), reply.text)
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let api = format!("http://{}", listener.local_addr().unwrap());
    let mut server = JoinSet::new();
    server.spawn(axum::serve(listener, Router::new().fallback(relay)).into_future());

    let (folder, command) = (tempfile::tempdir().unwrap(), built_binary("makegood").unwrap());
    let path = format!("{}:{}", command.parent().unwrap().display(), env::var("PATH").unwrap());
    let mut shell = Command::new("bash");
    shell.args(["-eo", "pipefail", "-c", &(self::script("Recipes") + script)]);
    shell.current_dir(&folder).env_clear().env("PATH", path).env("API", api);
    let output = shell.env("OPERATOR", world.sandbox.issuer.operator()).output().await.unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{script}\n{out}{errors}");
    out.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn every_recipe_has_its_test() {
    assert_eq!(
        Vec::from_iter(manual().lines().filter_map(|line| line.strip_prefix("### "))),
        RECIPES
    );
}

#[tokio::test]
async fn the_first_thousand_buyers() {
    let world = World::shop().await;
    run(&world, &script(RECIPES[0])).await;
    world.db.execute("UPDATE charge_event_cap SET used_bonuses = 998").await;
    for (member, bonus) in [("a01", 50), ("a01", 0), ("a02", 50), ("a03", 0)] {
        assert_eq!(buy(&world, member).await, bonus, "{member}");
    }
}

#[tokio::test]
async fn a_tiered_bonus() {
    let world = World::shop().await;
    run(&world, &script(RECIPES[1])).await;
    for (cans, bonus) in [(99, 0), (100, 5), (500, 50), (1000, 200)] {
        assert_eq!(buy_cans(&world, "a01", cans, "BOOTPAY").await, bonus, "{cans}");
    }
}

#[tokio::test]
async fn an_offer_to_lapsed_members() {
    let world = World::shop().await;
    assert!(run(&world, &script(RECIPES[2])).await.contains("members 2"));
    assert_eq!(offer(&world, "member-7").await["bonusExpiresInDays"], 14);
    for (member, bonus) in [("member-7", 30), ("member-7", 0), ("member-1", 0)] {
        assert_eq!(buy(&world, member).await, bonus, "{member}");
    }
}

#[tokio::test]
async fn a_promotion_switched_on_late_and_an_idea() {
    let world = World::shop().await;
    for time in ["2026-02-14T00:00:00Z", "2026-03-02T00:00:00Z"] {
        world.verify(&pay_at(&world, "a01", time).await).await.expect(200);
    }
    let late = run(&world, &script(RECIPES[3])).await;
    let idea = run(&world, &script(RECIPES[4])).await;

    assert!(late.contains("charges 1 members 1 cans 10") && late.contains("KRW 10000"), "{late}");
    assert!(idea.contains("charges 1 members 1 cans 15"), "{idea}");
    assert_eq!(world.wallet("a01").await, [200, 10, 0]);
}

#[tokio::test]
async fn the_command_line_creates_a_promotion_for_a_list_and_previews_its_rate() {
    let world = World::shop().await;
    for member in ["listed", "other"] {
        world.top_up(member).await;
    }
    let script = r#"printf 'memberId\nlisted\n' > list.csv
        terms='{"title": "Back", "kind": "PERIOD", "bonusPercent": "30"}'
        makegood promotions create "$terms" --audience missing.csv && exit 1
        makegood promotions create "$terms" --audience list.csv
        makegood promotions backfill 1 --from 2020-01-01T00:00:00Z --preview"#;

    let printed = run(&world, script).await;

    assert!(printed.ends_with("bonusPercent bonusCans charges cans 30 - 1 30"), "{printed}");
    let created =
        "SELECT detail->'$.awaitsAudience' FROM admin_action WHERE action = 'event.create'";
    assert_eq!(world.db.rows(created).await, ["true"]);
    assert_eq!([buy(&world, "listed").await, buy(&world, "other").await], [30, 0]);
}

#[tokio::test]
async fn the_command_line_sends_a_large_audience_in_pieces() {
    let world = World::promotion().await;
    let script = r#"(echo memberId; seq -f 'member-%g' 20000; echo '"a,""b""c"') > large.csv
        makegood promotions audience 1 large.csv; makegood promotions list"#;

    let printed = run(&world, script).await;

    assert!(printed.contains("members 20001") && printed.contains("Ten more"), "{printed}");
    for (member, bonus) in [("member-20000", 10), ("a,\"b\"c", 10), ("member-20001", 0)] {
        assert_eq!(offer(&world, member).await["bonusCans"], bonus, "{member}");
    }
}
