//! An operator previews a grant batch, pays it and takes it back.

use super::{operator::Operator, shown::CHANGED, *};

#[tokio::test]
async fn an_operator_pays_a_grant_batch_and_takes_it_back() {
    let world = World::shop().await;
    for member in ["a", "b"] {
        world.wallet(member).await;
    }
    let mut op = Operator::sign_in(&world, "en", "operator", "/console/members").await;
    op.follow("=Grant batches").await;
    op.click("=Grant cans").await;
    op.fill("cans", "1,500").await;
    op.fill("reason", "Sorry").await;
    op.fill("expiresAt", "2037-01-01T09:00").await;
    op.choose_file("memberId\na\n1.2E+15\n").await;
    op.sees("Line 3").await;
    op.choose_file("memberId\na\nb\nlate\nnobody\n").await;
    op.sees("Members to pay").await;
    assert_eq!(op.texts("dialog[open] dd").await, ["2", "3,000", "2", "0"]);

    world.wallet("late").await;
    op.is_refused(CHANGED).await;
    assert_eq!(world.db.count("grant_batch").await, 0);
    op.confirm().await;

    op.sees("Members paid: 3.").await;
    assert_eq!(world.wallet("a").await, [0, 1500, 0]);
    assert_eq!(
        world.db.row("SELECT UNIX_TIMESTAMP(expires_at) = 2114380800 FROM grant_batch").await,
        "1"
    );
    op.follow("=Unknown").await;
    assert_eq!(op.texts("tbody td:first-child").await, ["nobody"]);
    op.resize(390).await;
    op.assert_fits().await;
    op.click("=Take back").await;
    op.fill("reason", "Wrong list").await;
    op.confirm().await;
    op.sees("Grants taken back: 3.").await;
    assert_eq!(world.wallet("a").await, [0, 0, 0]);
}
