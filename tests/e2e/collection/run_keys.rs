//! The keys behind a run's counts: in the console, on the command line, and after 30 days.

use super::scripted::*;

/// In run 2, key 0 changes, keys 1 to 24 do not, and key 1 is listed twice.
async fn after_two_runs() -> Scripted {
    let source = Scripted::new(LIST).await;
    source.answer(|_| Json(json!({ "items": items(0..25) })));
    source.run().await;
    let rows = [vec![json!({ "id": 0, "name": "new" })], items(1..25), items([1])].concat();
    source.answer(move |_| Json(json!({ "items": rows })));
    source.run().await;
    source
}

#[tokio::test]
async fn a_runs_page_shows_the_first_keys_behind_each_count_as_links_to_their_records() {
    let source = after_two_runs().await;
    let page = source.operator(Request::get("/console/executions/2")).await.text;
    let panel = page.split_once(r#"id="keys""#).unwrap().1.split_once("</section>").unwrap().0;
    let summary = |fact: &str| {
        let (label, rest) = fact.split_once("</dt>").unwrap();
        let count = rest.split_once("<summary>").unwrap().1.split('<').next().unwrap();
        format!(
            "{label}: {count}, {} shown, {}",
            rest.matches("<code>").count(),
            rest.contains('…')
        )
    };
    assert_eq!(
        Vec::from_iter(panel.split("<dt>").skip(1).map(summary)),
        [
            "New or changed: 1, 1 shown, false",
            "Unchanged: 24, 20 shown, true",
            "Repeated a key: 1, 1 shown, false"
        ]
    );
    let link =
        panel.split('"').find(|it| it.starts_with("/console/")).unwrap().replace("&amp;", "&");
    assert!(source.operator(Request::get(&link)).await.text.contains("&quot;new&quot;"), "{link}");
}

#[tokio::test]
async fn the_command_lists_a_runs_keys_by_outcome() {
    let source = after_two_runs().await;
    let table = source.command(&["runs", "keys", "2", "--outcome", "REPLACED"]).await;
    assert_eq!(Vec::from_iter(table.split_whitespace()), ["outcome", "recordKey", "REPLACED", "1"]);
    for (limit, rows) in [("100", 26), ("3", 3)] {
        let keys: Value = source
            .command(&["runs", "keys", "2", "--json", "--limit", limit])
            .await
            .parse()
            .unwrap();
        assert_eq!(keys.as_array().unwrap().len(), rows);
    }
}

#[tokio::test]
async fn prune_removes_the_keys_after_30_days_and_keeps_the_counts() {
    let source = after_two_runs().await;
    let age =
        "UPDATE batch_run_keys SET created_at = NOW(6) - INTERVAL IF(execution_id = 1, 31, 29) DAY";
    source.db.execute(age).await;
    source.sweep("prune").await;
    let keys = async |run: u8| {
        column(&source.get(&format!("executions/{run}/keys")).await, "recordKey").len()
    };
    assert_eq!((keys(1).await, keys(2).await), (0, 26));
    assert_eq!(source.get("executions/1").await["storedCount"], 25);
    assert_eq!(source.operator(Request::get("/console/executions/1")).await.status, 200);
}
