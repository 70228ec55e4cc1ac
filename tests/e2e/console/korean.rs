//! No sentence of Makegood's own is in English on a Korean page.

use super::*;

/// Names, which stay as they are. One is that of a file's column.
const NAMES: [&str; 4] = ["또는 memberId", "App Store Connect", "Google Play", "App Store"];

/// Two English words in a row, a field's name in the API, or a time in UTC.
fn english_in(text: &str) -> Vec<String> {
    let text = NAMES.iter().fold(text.to_owned(), |text, name| text.replace(name, "·"));
    let words = Vec::from_iter(
        text.split(' ').map(|word| word.trim_matches(['(', ')', ',', '.', ':', ';'])),
    );
    let is_word = |word: &&str| word.len() > 1 && word.bytes().all(|it| it.is_ascii_alphabetic());
    let is_lower = |word: &&str| word.bytes().all(|it| it.is_ascii_lowercase());
    let pairs =
        words.windows(2).filter(|pair| pair.iter().all(is_word) && pair.iter().any(is_lower));
    let is_field =
        |word: &&str| is_word(word) && word.starts_with(char::is_lowercase) && !is_lower(word);
    let singles = words.iter().filter(|word| is_field(word) || **word == "UTC");
    pairs.map(|pair| pair.join(" ")).chain(singles.map(|word| word.to_string())).collect()
}

#[tokio::test]
async fn no_korean_page_or_dialog_has_english_whatever_has_gone_wrong() {
    let port = with_failures().await;
    port.leaves_books_unbalanced("the dashboard needs findings to show");
    port.stock().await;
    port.event(json!({ "title": "추가 증정" })).await;
    fail_more_bonuses(&port, &["m", "n"]).await;
    post(&port, "bonus-jobs/2/retry", &[]).await.expect(200);
    pending_refund(&port, &port.top_up("m").await).await;
    stray_payment(&port, "old-1").await;
    unknown_store_purchase(&port).await;
    announced(
        &port,
        &checkout(&port).await,
        Terms { price: Some(9000.into()), ..Terms::default() },
    )
    .await;
    announced(
        &port,
        &checkout(&port).await,
        Terms { state: SaleState::Pending, ..Terms::default() },
    )
    .await;
    let (apple, charge) = (&port.sandbox.payments.apple, port.start_charge("m", "APPLE").await);
    let proof = apple.proof(&apple.sell(&charge["checkout"], &Terms::default()).unwrap());
    let bought = port.member("m", Request::post("/charges/verify/apple", proof)).await.expect(200);
    port.sweep("providers").await;
    let batch = "/console/members/grant-batches?key=c&cans=5&reason=1&payable=1";
    let file = "memberId\nm\nx\n".to_owned();
    port.operator(Request::new("POST", batch).body("application/octet-stream", file))
        .await
        .expect(200);
    let adjustment =
        [("key", "a"), ("memberId", "n"), ("account", "BONUS"), ("cans", "5"), ("reason", "보상")];
    post(&port, "members/adjust", &adjustment).await.expect(200);
    post(&port, "members/close", &[("memberId", "n"), ("reason", "탈퇴")]).await.expect(200);
    let task = port.db.row("SELECT MIN(id) FROM task WHERE status = 'OPEN'").await;
    post(&port, &format!("tasks/{task}/retry"), &[]).await.expect(200);
    post(&port, "failed-records/resolve", &[("rows", "1")]).await.expect(200);
    port.db.execute("UPDATE member SET paid_cans = paid_cans + 1 WHERE id = 'm'").await;
    port.sweep("audit").await;
    for (status, retry_after) in [(500, None), (429, Some("7200".into()))] {
        port.ships.set_faults(Faults { status: Some(status), retry_after, ..Faults::default() });
        port.start(RANGE, range(1, 0)).await;
        port.work().await;
    }

    let pages = "? sources executions executions/1 executions/3 executions/4 recollections failed-records?show=all
                 members?q=m members?q=n payments bonus-jobs tasks tasks?status=DONE promotions promotions/1
                 promotions/1/results products reports reports/cans reports/payees reports/reconciliation actions
                 members/grant-batches members/grant-batches/1 payments/unpaid sources/record";
    let mut requests =
        Vec::from_iter(pages.split_whitespace().map(|it| Request::get(&format!("/console/{it}"))));
    let (day, quote) =
        (days_ago(0), format!("charges/{}/refund/quote", bought["chargeId"].as_str().unwrap()));
    requests.push(Request::get(&format!("/console/recollections/new?from={day}&to={day}")));
    requests.push(Request::get(&format!("/console/sources/record?recordKey={}", port.keys[5])));
    for drawn in [
        "payments/1/preview",
        "payments/2/apply",
        "payments/3/apply",
        "failed-records/count",
        &quote,
    ] {
        let key = drawn.ends_with("quote").then_some(("key", "b"));
        requests.push(form(&format!("/console/{drawn}"), key.as_slice()));
    }
    let source = port.ship_source_in("jobs").await["apiKeyName"].take();
    let mut found = Vec::new();
    for request in requests {
        let reply = port.operator(request.header("accept-language", "ko")).await;
        assert!([200, 422].contains(&reply.status), "{}", reply.text);
        let html = reply.json["detail"].as_str().unwrap_or(&reply.text).replace("dialog", "div");
        let text = readable(&html).replace(source.as_str().unwrap(), "·");
        let english = english_in(&text);
        found.extend((!english.is_empty()).then(|| format!("{english:?} in {text:.40}")));
    }
    assert!(found.is_empty(), "{found:#?}");
    assert_has(&read(&port, "ko", "?").await, &["잔액이 원장과 맞지 않습니다."]);
    assert!(english_in(&read(&port, "en", "tasks").await).len() > 10, "English is recognized");
}

/// A parameter that is a `Message` has its own Korean. Any other explanation would be in English.
#[test]
fn no_korean_error_quotes_an_english_explanation() {
    let tables = [
        "shared/core",
        "shared/providers",
        "shared/money",
        "shared/collection",
        "functions/runtime",
        "functions/admin",
    ];
    for table in tables {
        let code = std::fs::read_to_string(project(&format!("{table}/src/errors.rs"))).unwrap();
        let rows = Vec::from_iter(code.lines().filter_map(|line| line.split_once(r#" ko ""#)));
        assert!(rows.len() > 3, "{table}");
        for (row, korean) in rows {
            for name in ["why", "detail", "mistake", "place"] {
                let is_english = korean.contains(&format!("{{{name}}}"))
                    && !row.contains(&format!("{name}: Message"));
                assert!(!is_english, "{row}");
            }
        }
    }
}
