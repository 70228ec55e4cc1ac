//! Holds, taking a grant back and merging, on the member page.

use super::{operator::Operator, shown::CHANGED};
use crate::wallet::till::*;

#[tokio::test]
async fn support_sees_a_hold_and_takes_a_grant_back() {
    let world = World::shop().await;
    world.app_server(grant_request("1", "m", 50)).await.expect(200);
    world.top_up("m").await;
    world.app_server(hold_request("1", "m", 30)).await.expect(200);

    let mut op = Operator::sign_in(&world, "en", "support", "/console/members?q=m").await;
    op.sees("Held cans").await;
    assert_eq!(op.texts("#holds td").await[1..3], ["30", "a call"]);
    op.assert_fits().await;
    op.click("=Take back").await;
    op.sees("The 30 that were used come out of the member's other cans").await;
    op.fill("reason", "a mistake").await;
    world.spend("2", "m", 5).await.expect(200);
    op.is_refused(CHANGED).await;
    op.sees("The 35 that were used").await;
    op.confirm().await;

    op.sees("The grant is taken back: 50 cans").await;
    assert_eq!(op.texts("#lots td > button").await, [""; 0]);
    assert_eq!(world.wallet("m").await, [65, 0, 0]);
}

#[tokio::test]
async fn an_operator_merges_a_member_into_one_who_exists() {
    let world = World::shop().await;
    world.top_up("guest").await;
    world.app_server(grant_request("2", "guest", 5)).await.expect(200);
    world.app_server(grant_request("1", "m", 7)).await.expect(200);

    let mut op = Operator::sign_in(&world, "en", "operator", "/console/members?q=guest").await;
    op.click("=Merge").await;
    op.fill("memberId", "typo").await;
    op.sees("No member has this id").await;
    op.fill("memberId", "m").await;
    op.fill("reason", "signed up").await;
    op.until("document.querySelector('dialog[open] td') !== null").await;
    assert_eq!(op.texts("dialog[open] td").await, ["guest", "100", "5", "0", "m", "0", "7", "0"]);
    world.spend("1", "m", 2).await.expect(200);
    op.is_refused(CHANGED).await;
    assert_eq!(op.texts("dialog[open] td").await[4..], ["m", "0", "5", "0"]);
    op.confirm().await;

    op.sees("guest is merged into m").await;
    assert_eq!(world.wallet("m").await, [100, 10, 0]);
    op.open("/console/members?q=guest").await;
    op.sees("Merged into another member").await;
    assert_eq!(op.texts("#lots td > button").await, [""; 0]);
}
