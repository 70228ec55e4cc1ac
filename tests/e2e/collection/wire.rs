//! How requests and replies are encoded: spaces, compression, charsets, redirects and bad JSON.

use std::io::Read;

use flate2::{
    Compression,
    read::{DeflateEncoder, GzEncoder, ZlibEncoder},
};

use super::scripted::*;

const PAGE: &[u8] = br#"{"items":[{"id":1}]}"#;

fn bytes_of(mut encoder: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).unwrap();
    bytes
}

#[tokio::test]
async fn a_space_in_a_query_is_sent_as_percent_20() {
    let list =
        "query = { '$filter' = 'a ge 1+1' }\npaging.cursor = { parameter = 'c', next = 'c' }";
    let source = Scripted::new(&format!("{LIST}{list}")).await;
    source.answer(|asked| {
        let is_first = !asked.query.contains_key("c");
        Json(json!({ "items": items([usize::from(is_first)]), "c": is_first.then_some("x y") }))
    });
    source.run().await;
    let url = &source.get("executions/1/calls").await["items"][0]["url"];
    assert_says(url, "?$filter=a%20ge%201%2B1&c=x%20y");
}

#[tokio::test]
async fn a_compressed_reply_is_read() {
    let (source, level) = (Scripted::new(LIST).await, Compression::fast());
    for (label, body) in [
        ("gzip", bytes_of(GzEncoder::new(PAGE, level))),
        ("deflate", bytes_of(ZlibEncoder::new(PAGE, level))),
        ("Deflate", bytes_of(DeflateEncoder::new(PAGE, level))),
        ("gzip", PAGE.to_vec()),
    ] {
        source.answer(move |_| ([("content-encoding", label)], body.clone()));
        assert_eq!(fields(&source.run().await, "status storedCount"), "COMPLETED 1", "{label}");
    }
}

#[tokio::test]
async fn a_compressed_reply_that_expands_past_the_limit_is_refused() {
    let source = Scripted::new(&format!("{LIST}{DETAIL}")).await;
    // Expanding all 20 GB would outlast the invocation.
    let bomb = bytes_of(GzEncoder::new(&[b' '; 1 << 20][..], Compression::best())).repeat(20_000);
    let bomb = axum::body::Bytes::from(bomb);
    source.answer(move |_| ([("content-encoding", "gzip")], bomb.clone()));
    assert_says(&source.run().await["errorMessage"], "expands to over the limit of 67108864 bytes");
}

#[tokio::test]
async fn windows_names_for_korean_text_are_read() {
    let source = Scripted::new(LIST).await;
    for label in ["MS949", "cp949", "x-windows-949"] {
        let declared = [("content-type", format!("application/json; charset={label}"))];
        source.answer(move |_| (declared.clone(), b"{\"items\":[{\"id\":\"\x8c\x63\"}]}".to_vec()));
        assert_eq!(source.run().await["status"], "COMPLETED", "{label}");
    }
    assert_eq!(source.stored_keys().await, ["똠"]);
}

#[tokio::test]
async fn a_scroll_token_that_never_changes_is_followed_while_pages_bring_new_keys() {
    let paging = "paging.cursor = { parameter = 'scroll', next = 'scroll' }";
    let source = Scripted::new(&format!("{LIST}{paging}")).await;
    let mut start = 0;
    source.answer(move |asked| {
        start = if asked.query.contains_key("scroll") { start + 10 } else { 0 };
        Json(json!({ "items": ten(&items(0..35), start), "scroll": "same" }))
    });
    assert_eq!(fields(&source.run().await, "status storedCount"), "COMPLETED 35");
    source.answer(|_| Json(json!({ "items": items(0..10), "scroll": "same" })));
    assert_says(&source.run().await["errorMessage"], "in a loop");
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_origin() {
    let auth = "auth.query = { name = 'key', key_setting = 'SECRET' }";
    let source = Scripted::new(&format!("{auth}\n{LIST}body = {{ a = 1 }}")).await;
    let redirect = |to: String| {
        source.answer(move |asked| match &*asked.path {
            "/v2/items" => PAGE.into_response(),
            _ => (StatusCode::MOVED_PERMANENTLY, [("location", to.clone())]).into_response(),
        })
    };
    redirect("/v2/items?key=top%2Bsecret%2Fkey".into());
    assert_eq!(fields(&source.run().await, "status storedCount"), "COMPLETED 1");
    let followed = source.take_calls().pop().unwrap();
    assert_eq!((&*followed.query["key"], &*followed.body), (SECRET, r#"{"a":1}"#));
    assert!(!source.get("executions/1/calls").await.to_string().contains("top%2B"));

    redirect("/items".into());
    assert_says(&source.run().await["errorMessage"], "more than 5 redirects");

    let other = Scripted::new(LIST).await;
    for origin in [other.origin.clone(), other.origin.replace("http:", "")] {
        redirect(format!("{origin}/v2/items"));
        assert_says(&source.run().await["errorMessage"], &format!("{}/v2/items", other.origin));
    }
    assert!(other.take_calls().is_empty());
}

#[tokio::test]
async fn a_reply_that_is_not_json_is_quoted_where_it_goes_wrong() {
    let source = Scripted::new(LIST).await;
    let good = r#"{"id":1,"name":"an ordinary ship"},"#.repeat(500);
    source.answer(move |_| format!(r#"{{"items":[{good}{{"id":77,"draught":NaN}}]}}"#));
    let run = source.run().await;
    assert_says(&run["errorMessage"], "line 1 column 175");
    assert_says(&run["errorMessage"], r#"{"id":77,"draught":NaN}"#);
}
