//! Races. Most are staged: one side is held inside its transaction until the other waits for it.

use futures_util::future::join_all;

use super::till::*;

pub const MEMBER_LOCK: &str = "FROM member WHERE id";
const PAYMENT_LOCK: &str = "INSERT INTO payment ";
pub const ENTRY: &str = "INSERT INTO ledger_entry";
pub const SAVE: &str = "paid_cans = ?";

/// Holds `first` at its `nth` statement with `text`, until `second` is running `waits_at`.
pub async fn stage<A, B>(
    world: &World,
    (text, nth): (&str, usize),
    first: impl Future<Output = A>,
    waits_at: &str,
    second: impl Future<Output = B>,
) -> (A, B) {
    let mut hold = world.proxy.hold(text, nth);
    let waiting = format!(
        "information_schema.processlist
         WHERE db = DATABASE() AND id <> CONNECTION_ID() AND info LIKE '%{waits_at}%'"
    );
    tokio::join!(first, async {
        hold.reached().await;
        let release = async {
            let blocked = async || (world.db.count(&waiting).await > 0).then_some(());
            wait_for("the second side to wait", blocked).await.unwrap();
            hold.release();
        };
        tokio::join!(second, release).0
    })
}

#[tokio::test]
async fn of_two_spends_for_the_same_cans_one_is_refused() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    let (first, second) = (world.spend("1", "a01", 60), world.spend("2", "a01", 60));
    let (first, second) = stage(&world, (ENTRY, 1), first, MEMBER_LOCK, second).await;
    first.expect(200);
    second.problem(422, "too_few_cans");

    let keys = Vec::from_iter((0..8).map(|n| format!("crowd-{n}")));
    let replies = join_all(keys.iter().map(|key| world.spend(key, "a01", 15))).await;
    let mut statuses = Vec::from_iter(replies.iter().map(|reply| reply.status));
    statuses.sort();
    assert_eq!(statuses, [200, 200, 200, 422, 422, 422, 422, 422]);
    assert_eq!(world.wallet("a01").await, [5, 0, 0]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn twins_spend_once_and_reverse_once() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    let spend = || world.spend("1", "a01", 60);
    let (first, second) = stage(&world, (ENTRY, 1), spend(), MEMBER_LOCK, spend()).await;
    let spend = first.expect(200);
    assert_eq!(second.expect(200), spend);
    let reverse = || world.app_server(reverse_request(&spend));
    let (first, second) = stage(&world, (ENTRY, 1), reverse(), MEMBER_LOCK, reverse()).await;
    assert_eq!(first.expect(200), second.expect(200));
    assert_eq!(world.ledger("a01").await[2..], ["SPEND -60", "SPEND_REVERSAL 60"]);
}

#[tokio::test]
async fn one_key_sent_for_two_members_at_once_spends_for_one() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    world.top_up("b2").await;
    let (a01, b2) = (world.spend("1", "a01", 10), world.spend("1", "b2", 10));
    let (a01, b2) = stage(&world, (SAVE, 1), a01, ENTRY, b2).await;
    a01.expect(200);
    b2.problem(409, "idempotency_key_reused");
    assert_eq!(world.wallet("b2").await, [100, 10, 0]);
}

#[tokio::test]
async fn refunds_at_once_take_back_the_larger_total_once() {
    let world = World::promotion().await;
    for (member, more, left) in [("a01", 0, [70, 7, 0]), ("b2", 4000, [30, 3, 0])] {
        let paid = world.top_up(member).await;
        stage(
            &world,
            (ENTRY, 1),
            world.refund(&paid, 3000),
            PAYMENT_LOCK,
            world.refund(&paid, more),
        )
        .await;
        assert_eq!(world.wallet(member).await, left);
    }
    let paid = world.top_up("c3").await;
    overtake(&world, (PAYMENT_LOCK, 1), world.refund(&paid, 3000), world.refund(&paid, 4000)).await;
    assert_eq!(world.ledger("c3").await[2..], ["REFUND -77"]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_refund_that_waits_for_a_spend_leaves_debt() {
    let world = World::promotion().await;
    let paid = world.top_up("a01").await;
    let (spend, refund) = (world.spend("1", "a01", 60), world.refund(&paid, 10_000));
    stage(&world, (ENTRY, 1), spend, MEMBER_LOCK, refund).await.0.expect(200);
    assert_eq!(world.wallet("a01").await, [0, 0, 60]);
}

#[tokio::test]
async fn a_refund_that_overtakes_a_verify_which_saw_the_payment_paid_stops_it() {
    let world = World::promotion().await;
    let paid = world.pay("a01").await;
    let (verify, refund) = (world.verify(&paid), world.refund(&paid, 10_000));
    overtake(&world, (PAYMENT_LOCK, 1), verify, refund).await.0.problem(422, "payment_refunded");
    assert_eq!(world.ledger("a01").await, [""; 0]);
}

#[tokio::test]
async fn a_refund_that_waits_for_a_verify_takes_everything_back() {
    let world = World::promotion().await;
    let paid = world.pay("a01").await;
    let (verify, refund) = (world.verify(&paid), world.refund(&paid, 10_000));
    stage(&world, (ENTRY, 1), verify, PAYMENT_LOCK, refund).await.0.expect(200);
    assert_eq!(world.wallet("a01").await, [0, 0, 0]);
    world.assert_audit_passes().await;
}

/// A charge whose bonus is due, and the worker's next to pay.
async fn owed(world: &World, member: &str) -> Paid {
    world.break_payouts().await;
    let paid = world.top_up(member).await;
    world.mend_payouts().await;
    world.make_jobs_due().await;
    paid
}

#[tokio::test]
async fn a_refund_that_overtakes_a_claimed_bonus_voids_or_reduces_it() {
    let world = World::promotion().await;
    for (member, won, ledger) in [
        ("a01", 10_000, &["CHARGE 100", "REFUND -100"][..]),
        ("b2", 5000, &["CHARGE 100", "REFUND -50", "BONUS 5"]),
    ] {
        let paid = owed(&world, member).await;
        let (worked, ()) =
            overtake(&world, (MEMBER_LOCK, 1), world.work(), world.refund(&paid, won)).await;
        assert_eq!(worked["claimed"], 1);
        assert_eq!(world.ledger(member).await, ledger);
    }
    assert_eq!(world.jobs().await, ["CANCELLED 0", "DONE 0"]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_refund_that_waits_for_a_payout_takes_the_bonus_back() {
    let world = World::promotion().await;
    let paid = owed(&world, "a01").await;
    stage(&world, (ENTRY, 1), world.work(), MEMBER_LOCK, world.refund(&paid, 10_000)).await;
    assert_eq!(world.ledger("a01").await, ["CHARGE 100", "BONUS 10", "REFUND -110"]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn traffic_in_the_middle_of_an_audit_is_neither_blocked_nor_a_violation() {
    let world = World::promotion().await;
    for between_reads in ["FORCE INDEX (by_member)", "FORCE INDEX (by_charge)"] {
        let (earlier, later) = (world.top_up("a01").await, world.pay("a01").await);
        let traffic = async {
            world.verify(&later).await.expect(200);
            world.refund(&earlier, 5000).await;
        };
        overtake(&world, (between_reads, 1), world.assert_audit_passes(), traffic).await;
    }
}

#[tokio::test]
async fn an_import_meets_its_twin_and_a_member_who_arrives_meanwhile() {
    let world = World::promotion().await;
    let import = |member: &str| {
        let csv = format!("memberId,paidCans,bonusCans,hasCharged\n{member},5,1,true\n");
        world.operator(Request::new("POST", "/admin/wallet/import").body("text/csv", csv))
    };
    let (first, twin) =
        stage(&world, (ENTRY, 1), import("a01"), "FOR UPDATE OF member", import("a01")).await;
    assert_eq!(shown(&first.expect(200), "newMembers alreadyImported"), "1 0");
    assert_eq!(shown(&twin.expect(200), "newMembers alreadyImported"), "0 1");
    assert_eq!(world.wallet("a01").await, [5, 1, 0]);

    let (late, _) =
        overtake(&world, ("INSERT INTO member", 1), import("b2"), world.top_up("b2")).await;
    assert_eq!(late.expect(200)["existingMembers"], 1);
    assert_eq!(world.wallet("b2").await, [105, 11, 0]);
    world.assert_audit_passes().await;
}
