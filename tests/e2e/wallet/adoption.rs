//! Cans from before lots. `make compat` has the same with a release's own binaries.

use super::{lots::lots, till::*};

/// Leaves the rows as code that knows no lots would have.
pub async fn forget_lots(world: &World) {
    let forget = "DELETE FROM wallet_lot; DELETE FROM wallet_lot_move;
                  UPDATE member SET lots_entry_id = 0, adopted_entry_id = 0";
    world.db.execute(forget).await;
}

#[tokio::test]
async fn the_sweeper_gives_cans_to_the_newest_credits_and_changes_no_balance_or_entry() {
    let world = World::promotion().await;
    let [_, second, _] =
        [world.top_up("a01").await, world.top_up("a01").await, world.top_up("a01").await];
    world.refund(&second, 3000).await;
    world.spend("1", "a01", 147).await.expect(200);
    let debtor = world.top_up("b2").await;
    world.spend("2", "b2", 60).await.expect(200);
    world.refund(&debtor, 10_000).await;
    forget_lots(&world).await;
    let entries = world.db.rows("SELECT * FROM ledger_entry").await;
    assert_eq!(world.sweep("audit").await["awaitingAdoption"], 2);
    assert_eq!(world.view("/admin/wallet/lots?memberId=a01").await["awaitsAdoption"], true);

    assert_eq!(
        [
            world.sweep("wallets").await["adopted"].take(),
            world.sweep("wallets").await["adopted"].take()
        ],
        [2, 0]
    );

    assert_eq!(lots(&world, "a01").await, ["CHARGE PAID 50", "CHARGE PAID 100"]);
    let carried = world.view("/admin/wallet/lots?memberId=b2").await;
    assert_eq!(shown(&carried["items"][0], "origin debt value"), "CARRIED_OVER 60 null");
    assert_eq!([world.wallet("a01").await, world.wallet("b2").await], [[150, 0, 0], [0, 0, 60]]);
    assert_eq!(world.db.rows("SELECT * FROM ledger_entry").await, entries);
    assert_eq!(shown(&world.sweep("audit").await, "violations awaitingAdoption"), "0 0");
}

#[tokio::test]
async fn a_write_adopts_first_and_an_older_spend_or_refund_finds_a_lot() {
    let world = World::promotion().await;
    let [first, _] = [world.top_up("a01").await, world.top_up("a01").await];
    let spend = world.spend("1", "a01", 150).await.expect(200);
    forget_lots(&world).await;

    world.refund(&first, 10_000).await;
    assert_eq!(world.wallet("a01").await, [0, 0, 40]);
    world.app_server(reverse_request(&spend)).await.expect(200);

    assert_eq!(world.wallet("a01").await, [90, 20, 0]);
    assert_eq!(lots(&world, "a01").await[..2], ["CARRIED_OVER BONUS 20", "CARRIED_OVER PAID 90"]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn adoption_never_gives_an_end_to_cans_that_had_none() {
    let world = World::shop().await;
    for key in ["1", "2"] {
        world.app_server(grant_request(key, "a01", 10)).await.expect(200);
    }
    world
        .db
        .execute("UPDATE wallet_lot SET expires_at = NOW(6) + INTERVAL 1 DAY WHERE entry_id = 2")
        .await;
    world.spend("1", "a01", 7).await.expect(200);
    world.db.execute("UPDATE member SET lots_entry_id = 2").await;

    assert_eq!(world.sweep("wallets").await["adopted"], 1);

    assert_eq!(lots(&world, "a01").await, ["GRANT BONUS 10", "GRANT BONUS 3"]);
}
