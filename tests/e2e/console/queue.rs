//! The task queue's page.

use super::*;

#[tokio::test]
async fn an_operator_lists_gives_up_and_retries_a_task() {
    let world = World::shop().await;
    pending_refund(&world, &world.top_up("m").await).await;
    let page = read(&world, "en", "tasks?kind=REFUND").await;
    assert_has(&page, &["Has the provider send a refund's money back", "Retry"]);
    assert!(!page.contains("Give up"), "a refund's cans are taken: {page}");

    post(&world, "tasks/1/give-up", &[("reason", "Checked by hand")]).await.expect(200);
    assert_has(
        &read(&world, "en", "tasks?status=EXPIRED").await,
        &["#1", "Look for a refund Given up"],
    );
    post(&world, "tasks/1/retry", &[]).await.expect(200);
    let dashboard = read(&world, "en", "").await;
    assert_has(&dashboard, &["Age of the last finished audit None", "Wait of the oldest due task"]);
    assert!(!dashboard.contains("oldest due task None"), "{dashboard}");

    assert_eq!(
        world.db.row("SELECT status, due_at <= NOW(6) FROM task WHERE id = 1").await,
        "OPEN 1"
    );
}

#[tokio::test]
async fn every_kind_of_task_has_a_name() {
    let world = World::new().await;
    let kinds = world
        .operator(Request::get("/admin/tasks?kind=NONE"))
        .await
        .problem(400, "malformed_request");

    let page = read(&world, "ko", "tasks").await;

    for kind in kinds.split_once("one of ").unwrap().1.split(", ") {
        assert!(!page.contains(kind), "parts/tasks.rs lacks {kind}");
    }
}
