//! A request reads no more rows after a long history than after a short one.

use super::*;

const MEMBER: &str = "member-0";

/// Writes `each` top-ups without a bonus for `member-0`, `member-1` and so on, as the functions
/// would have left them two months ago. The members must be new.
pub async fn add_top_ups(world: &World, members: u32, each: u32) {
    let script = include_str!("top_ups.sql");
    world.db.execute(&format!("SET @members = {members}, @each = {each}; {script}")).await;
}

/// Gives `MEMBER` a bonus job and a finished task for each old top-up, and adds as many unpaid
/// charges, ended promotions, and old edits of promotions and of the product.
async fn add_history(world: &World) {
    world.leaves_books_unbalanced("the old bonuses have no ledger entries");
    world.db.execute(include_str!("history.sql")).await;
}

/// How many rows the work reads from the tables of top-ups and promotions.
async fn rows_read<T>(world: &World, work: impl Future<Output = T>) -> u64 {
    let total = async || world.db.rows_read("^(charge|payment|product|task)").await;
    let before = total().await;
    work.await;
    total().await - before
}

async fn second_page(get: impl AsyncFn(Request) -> Reply, path: &str) {
    let first = get(Request::get(path)).await.expect(200);
    let cursor = first["nextCursor"].as_str().unwrap();
    get(Request::get(&format!("{path}&cursor={cursor}"))).await.expect(200);
}

/// The rows that each request reads for a member with so many old top-ups.
async fn costs(top_ups: u32) -> Vec<(&'static str, u64)> {
    let limits = [("TOP_UP_DAILY_LIMIT", "KRW=1000000"), ("TOP_UP_MONTHLY_LIMIT", "KRW=1000000")];
    let world = &World::shop_with(&limits).await;
    world.event(json!({ "perMemberLimit": 5 })).await;
    world.event(json!({ "kind": "FIRST_CHARGE" })).await;
    add_top_ups(world, 1, top_ups).await;
    add_history(world).await;
    let as_member = async |request| world.member(MEMBER, request).await;
    let as_operator = async |request| world.operator(request).await;

    let products = async { as_member(Request::get("/products")).await.expect(200) };
    let mut costs = vec![
        ("products", rows_read(world, products).await),
        ("start", rows_read(world, world.start_charge(MEMBER, "BOOTPAY")).await),
        ("top-up", rows_read(world, world.top_up(MEMBER)).await),
        ("worker", rows_read(world, world.work()).await),
        ("charges", rows_read(world, second_page(as_member, "/charges?limit=2")).await),
    ];
    let jobs = format!("/admin/wallet/jobs?memberId={MEMBER}&limit=2");
    let jobs = second_page(as_operator, &jobs);
    costs.push(("jobs", rows_read(world, jobs).await));

    let promotions = second_page(as_operator, "/admin/charge/events?limit=2");
    costs.push(("promotions", rows_read(world, promotions).await));

    let unknown = Paid { receipt_id: "unknown".into(), ..world.pay(MEMBER).await };
    let refused = async { world.verify(&unknown).await.problem(422, "unknown_payment") };
    costs.push(("unknown receipt", rows_read(world, refused).await));

    // The promotion and the product are both edited between this payment and its verify.
    let (apple, charge) =
        (world.sandbox.payments.provider("APPLE"), world.start_charge(MEMBER, "APPLE").await);
    let proof = apple.proof(&apple.sell(&charge["checkout"], &Default::default()).unwrap());
    change_event(world, 1, json!({ "bonusPercent": "1", "endsAt": "2021-01-01T00:00:00Z" }))
        .await
        .expect(200);
    world.stock().await;
    let late = async {
        let charge = as_member(Request::post(&apple.verify_path(), proof)).await.expect(200);
        assert_eq!(charge["bonus"]["cans"], 10);
    };
    costs.push(("late store purchase", rows_read(world, late).await));
    costs
}

#[tokio::test]
async fn thousands_of_old_promotions_edits_and_charges_add_no_rows_to_a_request() {
    let (short, long) = tokio::join!(costs(10), costs(2000));

    for ((name, few), (_, many)) in short.iter().zip(&long) {
        assert!(*few > 0 && *many <= few + 5, "{name}: {short:?} became {long:?}");
    }
}
