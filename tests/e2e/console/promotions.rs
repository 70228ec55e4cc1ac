//! Running a promotion, and keeping the products.

use super::{operator::Operator, *};

#[tokio::test]
async fn marketing_uploads_an_audience_and_backfills_what_was_counted() {
    let world = World::shop().await;
    for member in ["a", "b", "c", "other"] {
        world.top_up(member).await;
    }
    world
        .event(json!({ "active": false, "budgetCans": 500, "startsAt": "2020-01-01T00:00:30.5Z" }))
        .await;
    let mut op = Operator::sign_in(&world, "en", "marketing", "/console/promotions/1").await;
    op.click("=Switch on").await;
    assert_eq!(op.texts("dialog[open] dd").await, ["Every member", "+10%"]);
    op.press("Escape").await;
    op.click("=Upload a list").await;
    op.choose_file("name,id\nA,a\n").await;
    op.sees("The file has no column memberId").await;
    op.choose_file("name,Member ID\nA,a\nB,b\nA,a\n").await;
    op.sees("Members in this file: 2").await;
    op.confirm().await;

    op.click("=Backfill").await;
    op.sees("This is what it would cost").await;
    op.until("!!document.querySelector('dialog[open] form:not(.unread) [type=submit]:disabled')")
        .await;
    op.press("Escape").await;
    op.click("=Switch on").await;
    assert_eq!(op.texts("dialog[open] dd").await, ["Members on its list: 2", "+10%"]);
    op.confirm().await;
    op.click("=Backfill").await;
    op.sees("Top-ups to pay").await;
    assert_eq!(op.texts("dialog[open] dd strong").await, ["2", "20"]);

    let wider = Request::new("PUT", "/admin/charge/events/1/audience")
        .body("text/csv", "memberId\na\nb\nc\n");
    world.operator(wider).await.expect(200);
    op.is_refused(
        "there is more to pay than was counted, so nothing was paid; read the new figures",
    )
    .await;
    assert_eq!(op.texts("dialog[open] dd strong").await, ["3", "30"]);
    assert_eq!(world.jobs().await, [""; 0]);
    op.confirm().await;
    op.sees("Bonuses paid: 3.").await;
    assert_eq!(world.wallet("other").await, [100, 0, 0]);

    op.click("=Change the terms").await;
    op.fill("budgetCans", "20").await;
    op.is_refused("Budget in cans: that is below what is used, 3 bonuses of 30 cans in all.").await;
    op.fill("budgetCans", "").await;
    op.fill("totalLimit", "1,000").await;
    op.confirm().await;
    let stored = world.operator(Request::get("/admin/charge/events/1")).await.expect(200);
    assert_eq!(
        fields(&stored, "budgetCans totalLimit active startsAt"),
        "null 1000 true 2020-01-01T00:00:30.500Z"
    );

    op.follow("=Results").await;
    assert_eq!(op.texts("#total .card strong").await, ["3", "3", "30", "30,000\u{a0}KRW"]);
    op.sees("3 / 1,000 bonuses").await;
    assert_eq!(op.browser.evaluate("document.querySelectorAll('#days svg g').length").await, 1);

    op.open("/console/promotions").await;
    assert_eq!(op.texts("#cursor td:first-child small").await, ["Top-ups of listed members"]);
}

#[tokio::test]
async fn a_promotion_for_a_list_pays_nobody_until_the_list_is_uploaded() {
    let world = World::shop().await;
    let mut op = Operator::sign_in(&world, "en", "marketing", "/console/promotions").await;
    op.click("=New promotion").await;
    op.fill("title", "Welcome back").await;
    op.fill("bonusPercent", "5").await;
    op.click("dialog[open] [name=awaitsAudience]").await;
    op.confirm().await;
    op.sees("Nobody, until a list is uploaded").await;
    world.top_up("a").await;
    assert_eq!(world.wallet("a").await, [100, 0, 0]);

    op.click("=Upload a list").await;
    op.choose_file("memberId\na\n").await;
    op.sees("Members in this file: 1").await;
    op.confirm().await;
    op.click("=Backfill").await;
    op.sees("Top-ups at +5%").await;
    op.confirm().await;

    op.sees("Bonuses paid: 1.").await;
    assert_eq!(world.wallet("a").await, [100, 5, 0]);
}

#[tokio::test]
async fn a_list_that_matches_nobody_is_uploaded_only_after_a_tick() {
    let world = World::promotion().await;
    world.top_up("a").await;
    let mut op = Operator::sign_in(&world, "ko", "marketing", "/console/promotions/1").await;
    let file = "회원 ID,전화\na,010-1111-2222\nb,010-3333-4444\n";
    op.click("=명단 올리기").await;
    op.choose_file(file).await;
    op.sees("이 파일의 회원은 2명이고, 그중 등록된 회원은 1명입니다.").await;
    op.confirm().await;

    op.click("=명단 올리기").await;
    op.choose_file(file).await;
    op.fill("idColumn", "전화").await;
    op.sees("그중 등록된 회원은 0명입니다.").await;
    op.sees("회원 ID 열이 맞나요?").await;
    op.click("dialog[open] [type=submit]").await;
    op.until("document.activeElement.name === 'allowUnknown'").await;
    assert_eq!(world.db.count("charge_event_audience").await, 1);

    op.click("dialog[open] [name=allowUnknown]").await;
    op.confirm().await;
    assert_eq!(world.db.row("SELECT audience_id FROM charge_event").await, "2");
}

#[tokio::test]
async fn a_backfill_shows_its_progress_and_stops_at_what_was_confirmed() {
    let world = World::shop().await;
    for member in ["a", "b", "c"] {
        world.top_up(member).await;
    }
    world.event(json!({ "active": false })).await;
    let audience = async |csv| {
        let put = Request::new("PUT", "/admin/charge/events/1/audience").body("text/csv", csv);
        world.operator(put).await.expect(200)
    };
    audience("memberId\na\nb\n").await;
    let mut op = Operator::sign_in(&world, "en", "marketing", "/console/promotions/1").await;
    op.act("Switch on").await;
    let between_rounds = "const real = fetch;
        window.fetch = async (url, options) => {
            if (url.pathname.endsWith('/pay')) await new Promise(resume => window.goOn = resume);
            return real(url, options);
        }";
    op.browser.evaluate(between_rounds).await;
    op.click("=Backfill").await;
    op.click("dialog[open] [type=submit]").await;
    op.sees("Paid 0 of 2…").await;

    audience("memberId\na\nb\nc\n").await;
    op.until("goOn(), true").await;

    op.sees("Bonuses paid: 2. More became due than you confirmed.").await;
    assert_eq!(world.wallet("b").await, [100, 10, 0]);
    assert_eq!(world.wallet("c").await, [100, 0, 0]);
}

#[tokio::test]
async fn the_timeline_places_each_promotion_in_its_weeks() {
    let world = World::shop().await;
    let weeks = json!({ "title": "Spring", "startsAt": "2026-03-15T00:00:00+09:00", "endsAt": "2026-03-29T00:00:00+09:00" });
    world.event(weeks).await;
    world.event(json!({ "title": "Long over", "endsAt": "2021-01-01T00:00:00Z" })).await;
    let mut op =
        Operator::sign_in(&world, "en", "viewer", "/console/promotions?from=2026-03-01").await;
    assert_eq!(op.texts("#timeline a.id").await, ["Spring"]);
    let place =
        "['x', 'width'].map(name => document.querySelector('#timeline rect').getAttribute(name))";
    assert_eq!(op.browser.evaluate(place).await, json!(["25.0%", "25.0%"]));
}

#[tokio::test]
async fn an_operator_adds_and_changes_a_product_and_the_log_says_what_it_was() {
    let world = World::shop().await;
    let mut op = Operator::sign_in(&world, "en", "operator", "/console/products").await;
    op.click("=Add a product").await;
    op.sees("can then be credited without Apply").await;
    for (name, value) in [("productId", PRODUCT), ("cans", "1,200"), ("price", "99,000")] {
        op.fill(name, value).await;
    }
    op.is_refused("There is a product cans_100 already.").await;
    op.fill("productId", "cans_1200").await;
    op.confirm().await;

    op.click("=Change").await;
    for (name, value) in
        [("cans", "110"), ("prices.USD", ""), ("currency", "jpy"), ("price", "1,000.5")]
    {
        op.fill(name, value).await;
    }
    op.is_refused("Price (JPY): use at most 0 decimal places.").await;
    op.fill("price", "1,000").await;
    op.confirm().await;
    let products = world.operator(Request::get("/admin/products")).await.expect(200);
    assert_eq!(column(&products, "cans"), [110, 1200]);
    assert_eq!(
        column(&products, "prices"),
        [json!({ "JPY": "1000", "KRW": "10000" }), json!({ "KRW": "99000" })]
    );

    op.follow("=Action log").await;
    op.sees("Cans: 100 → 110").await;
    op.sees("JPY 1000").await;
    op.fill("actor", "nobody").await;
    op.follow("=Search").await;
    op.sees("Nothing matches these filters").await;
}

#[tokio::test]
async fn a_download_of_several_parts_is_saved_as_one_file() {
    let world = World::new().await;
    let many = "INSERT INTO admin_action (actor, action, target, detail)
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 450)
        SELECT '담당자', 'job.retry', i, JSON_OBJECT() FROM n";
    world.db.execute(many).await;
    let mut op = Operator::sign_in(&world, "en", "finance", "/console/actions").await;

    let file = op.download("=Download").await;

    let ids = Vec::from_iter(file.lines().map(|line| line.split(',').next().unwrap().to_owned()));
    let wanted =
        ["\u{feff}id".to_owned()].into_iter().chain((1..=450).rev().map(|id| id.to_string()));
    assert_eq!(ids, Vec::from_iter(wanted));
    assert_eq!(file.matches("담당자").count(), 450);
}
