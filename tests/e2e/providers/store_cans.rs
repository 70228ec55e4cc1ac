//! A store purchase gets the cans that its product had when it was paid, or those of a charge that
//! its buyer started in the hour before, whichever way it arrives.

use chrono::TimeDelta;

use super::*;

const THOUSAND: [i64; 3] = [1000, 100, 0];

/// Each store with each way in, and a member of that name.
fn ways() -> impl Iterator<Item = (&'static str, String)> {
    let ways = ["verify", "webhook", "history", "operator"];
    let all = STORES.into_iter().flat_map(move |it| ways.map(|way| (it, format!("{it}-{way}"))));
    // Google's history lists only refunds.
    all.filter(|(_, member)| member != "GOOGLE-history")
}

/// The purchase comes by its member's way first, and then the app verifies it.
async fn arrive(bought: &Bought<'_>) -> [i64; 3] {
    match bought.member.split_once('-').unwrap().1 {
        "verify" => bought.verify().await.expect(200),
        "webhook" => bought.announce().await.expect(200),
        "history" => sweep(bought.world).await,
        _ => bought.complete_by_operator().await.expect(200),
    };
    bought.verify().await.expect(200);
    bought.wallet().await
}

/// Gives the product so many cans, ten minutes ago.
async fn set_cans(world: &World, cans: i64) {
    put_product(world, PRODUCT, cans, 10_000).await;
    pass(world, TimeDelta::minutes(10)).await;
}

#[tokio::test]
async fn a_change_after_the_payment_does_not_affect_it_with_a_charge_or_without() {
    let world = World::promotion().await;
    for (store, member) in ways() {
        set_cans(&world, 1000).await;
        let charge = world.start_charge(&member, store).await;
        pass(&world, TimeDelta::minutes(10)).await;
        let paid = || pay_for(&world, charge.clone(), paid_ago(TimeDelta::minutes(5)));

        put_product(&world, PRODUCT, 100, 10_000).await;

        assert_eq!(arrive(&paid()).await, THOUSAND, "{member}");
        assert_eq!(arrive(&paid().without_charge()).await, [2000, 200, 0], "{member}");
    }
}

#[tokio::test]
async fn a_charge_started_in_the_hour_before_keeps_its_cans_through_a_change() {
    let world = World::promotion().await;
    for (store, member) in ways() {
        set_cans(&world, 1000).await;
        let charge = world.start_charge(&member, store).await;
        pass(&world, TimeDelta::minutes(40)).await;
        set_cans(&world, 100).await;

        let bought = pay_for(&world, charge, Terms::default());

        assert_eq!(arrive(&bought).await, THOUSAND, "{member}");
    }
}

#[tokio::test]
async fn a_purchase_keeps_its_charges_cans_when_another_purchase_has_completed_that_charge() {
    let world = World::promotion().await;
    for has_older_charge in [true, false] {
        for (store, way) in ways() {
            let member = format!("{has_older_charge}{way}");
            set_cans(&world, 1000).await;
            if has_older_charge {
                world.start_charge(&member, store).await;
            }
            set_cans(&world, 100).await;
            let charge = world.start_charge(&member, store).await;
            pass(&world, TimeDelta::minutes(10)).await;
            set_cans(&world, 5000).await;
            pay_for(&world, charge.clone(), several(2)).announce().await.expect(200);

            let bought = pay_for(&world, charge, Terms::default());

            assert_eq!(arrive(&bought).await, [300, 30, 0], "{member}");
        }
    }
}

#[tokio::test]
async fn a_later_purchases_cans_do_not_depend_on_how_the_first_one_arrived() {
    let world = World::promotion().await;
    for (store, member) in ways() {
        set_cans(&world, 1000).await;
        let charge = world.start_charge(&member, store).await;
        arrive(&pay_for(&world, charge.clone(), Terms::default())).await;
        pass(&world, TimeDelta::minutes(10)).await;
        set_cans(&world, 100).await;

        let again = pay_for(&world, charge, Terms::default()).without_charge();

        assert_eq!(arrive(&again).await, [2000, 200, 0], "{member}");
    }
}

#[tokio::test]
async fn an_older_charge_does_not_keep_its_cans() {
    let world = World::promotion().await;
    for age in [TimeDelta::days(30), TimeDelta::minutes(55)] {
        for (store, way) in ways() {
            let member = format!("{}{way}", age.num_minutes());
            set_cans(&world, 1000).await;
            let charge = world.start_charge(&member, store).await;
            pass(&world, age).await;
            set_cans(&world, 100).await;

            let bought = pay_for(&world, charge, Terms::default());

            assert_eq!(arrive(&bought).await, CREDITED, "{member}");
        }
    }
}

#[tokio::test]
async fn a_charge_started_after_the_payment_does_not_raise_its_cans() {
    let world = World::promotion().await;
    for (store, member) in ways() {
        set_cans(&world, 100).await;
        put_product(&world, PRODUCT, 1000, 100_000).await;
        let charge = world.start_charge(&member, store).await;

        let bought = pay_for(&world, charge, paid_ago(TimeDelta::minutes(5)));

        assert_eq!(arrive(&bought).await, CREDITED, "{member}");
    }
}

#[tokio::test]
async fn a_purchase_that_waited_for_an_operator_gets_the_cans_of_its_own_time() {
    let world = World::promotion().await;
    for store in STORES {
        assert_eq!(world.wallet(store).await, NOTHING);
        set_cans(&world, 1000).await;
        let bought = buy_anonymously(&world, store, store);
        bought.announce().await.expect(200);
        put_product(&world, PRODUCT, 100, 10_000).await;

        bought.apply(json!({ "memberId": store })).await.expect(200);

        assert_eq!(bought.wallet().await, THOUSAND, "{store}");
    }
}

/// Both are read before the member is locked, and so can change between any two statements.
#[tokio::test]
async fn neither_its_charges_completion_nor_an_edit_in_mid_credit_changes_its_cans() {
    let world = World::promotion().await;
    let is_read = |it: &&String| it.contains("SELECT");
    buy(&world, "first", "APPLE").await.announce().await.expect(200);
    for is_edit in [false, true] {
        let mut reads = 1;
        for nth in 0.. {
            let member = format!("{is_edit}-{nth}");
            put_product(&world, PRODUCT, 100, 10_000).await;
            let two = buy_on(&world, &member, "APPLE", several(2)).await;
            if is_edit {
                two.verify().await.expect(200);
            }
            let three = pay_for(&world, two.charge.clone(), several(3));
            let rival = async {
                two.verify().await.expect(200);
                put_product(&world, PRODUCT, if is_edit { 1000 } else { 100 }, 10_000).await;
            };

            if nth == 0 {
                world.proxy.take_statements();
                three.announce().await.expect(200);
                let statements = world.proxy.take_statements();
                let lock = |it: &String| it.contains("FROM member WHERE id = ? FOR UPDATE");
                reads += statements.iter().filter(is_read).position(lock).unwrap();
                rival.await;
            } else {
                overtake(&world, ("SELECT", nth), three.announce(), rival).await.0.expect(200);
            }

            assert_eq!(three.wallet().await, [500, 50, 0], "{member}");
            if nth == reads {
                break;
            }
        }
    }
}
