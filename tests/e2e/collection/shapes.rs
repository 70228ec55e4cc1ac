//! The example definitions on their servers, and the parts of the language that they leave out.

use std::collections::BTreeSet;

use makegood_sandbox::{
    shapes::{self, RECORDS, RealServers, SHAPES},
    ships::SERVICE_KEY,
};

use super::scripted::*;

#[tokio::test]
async fn every_shape_is_read_whole() {
    let (root, folder) = (project(""), tempfile::tempdir().unwrap());
    let (servers, port) = tokio::join!(RealServers::start(&root), Port::new(RECORDS));
    let servers = servers.unwrap();
    shapes::write_definitions(&root, folder.path()).unwrap();
    let settings = shapes::settings(&port.sandbox, &servers);
    let mut settings = Vec::from_iter(settings.iter().map(|(name, value)| (&**name, &**value)));
    settings.push(("SOURCES_DIR", folder.path().to_str().unwrap()));
    let collector = port.function("collector", &settings);

    let cases = Vec::from_iter(SHAPES.iter().flat_map(|it| it.cases));
    let runs = cases.chunks(cases.len().div_ceil(3)).map(async |cases| {
        for case in cases {
            let run = collector.invoke(&json!({ "jobName": case.name })).await.unwrap();
            let outcome = fields(&run, "status storedCount failedCount errorMessage");
            assert_eq!(outcome, format!("COMPLETED {} 0 null", case.records), "{}", case.name);
        }
    });
    futures_util::future::join_all(runs).await;
    let stored =
        "SELECT CONCAT(job_name, ':', record_key), payload->>'$.name' FROM collected_record
                  WHERE job_name IN ('kr_xml', 'kr_euc') AND record_key = '2000066' ORDER BY 1";
    assert_eq!(
        port.db.rows(stored).await,
        ["kr_euc:2000066 새벽 TRADER 7", "kr_xml:2000066 새벽 TRADER 7"]
    );
    assert_eq!(port.db.count("collected_record WHERE record_key = 'PORT1|3'").await, 1);
    let tail = SERVICE_KEY.split(['+', '/']).nth(1).unwrap();
    assert_eq!(
        port.db
            .count(&format!("batch_api_call_log WHERE url LIKE BINARY '%sandbox%{tail}%'"))
            .await,
        0
    );

    // These have tests of their own.
    let others = ["bucket", "registry", "graphql", "kinto", "ogc-features"];
    let tried = cases.iter().map(|case| case.example).chain(others);
    let files = std::fs::read_dir(project("infra/sources/examples")).unwrap();
    assert_eq!(
        BTreeSet::from_iter(tried.map(|example| format!("{example}.toml"))),
        BTreeSet::from_iter(files.map(|file| file.unwrap().file_name().into_string().unwrap()))
    );
}

#[tokio::test]
async fn the_examples_read_ariadne_kinto_and_pygeoapi() {
    let (root, examples) = (project(""), project("infra/sources/examples"));
    let (servers, port) = tokio::join!(RealServers::start(&root), Port::new(0));
    let servers = servers.unwrap();
    let settings = shapes::settings(&port.sandbox, &servers);
    let mut settings = Vec::from_iter(settings.iter().map(|(name, value)| (&**name, &**value)));
    settings.push(("SOURCES_DIR", examples.to_str().unwrap()));
    let collector = port.function("collector", &settings);
    for job in ["GraphQlJob", "KintoJob", "FeaturesJob"] {
        let run = collector.invoke(&json!({ "jobName": job })).await.unwrap();
        let outcome = fields(&run, "status entryCount storedCount errorMessage");
        assert_eq!(outcome, format!("COMPLETED {RECORDS} {RECORDS} null"), "{job}");
    }
    assert_eq!(port.db.count("collected_record WHERE payload LIKE '%\"name\"%'").await, 75);
}

#[tokio::test]
async fn the_bucket_example_reads_motos_xml() {
    let port = Port::new(0).await;
    let bucket = format!("{}/{}", std::env::var("AWS_ENDPOINT_URL").unwrap(), port.db.name);
    for key in [String::new()].into_iter().chain((0..21).map(|number| format!("/a%26b{number}"))) {
        let request =
            reqwest::Client::new().put(format!("{bucket}{key}")).header("x-amz-acl", "public-read");
        request.body("").send().await.unwrap().error_for_status().unwrap();
    }
    let examples = project("infra/sources/examples");
    let settings = [("SOURCES_DIR", examples.to_str().unwrap()), ("BUCKET_BASE_URL", &bucket)];
    let run =
        port.function("collector", &settings).invoke(&json!({ "jobName": "BucketJob" })).await;
    assert_eq!(fields(&run.unwrap(), "status storedCount errorMessage"), "COMPLETED 21 null");
    assert_eq!(
        port.db
            .row("SELECT payload->>'$.Size' FROM collected_record WHERE record_key = 'a&b7'")
            .await,
        "0"
    );
}

#[tokio::test]
async fn a_retry_with_no_detail_call_lists_from_the_failures_slice_and_stores_only_its_keys() {
    let list = "query = { day = '{first_day}' }\nversion = 'at'";
    let source =
        Scripted::new(&format!("window = {{ first_days_back = 4, slice_days = 1 }}\n{LIST}{list}"))
            .await;
    let day = |ago| (chrono::Utc::now() - chrono::TimeDelta::days(ago)).date_naive().to_string();
    let serve = |on: String, rows: Value| {
        source.answer(move |asked| {
            Json(
                json!({ "items": if asked.query["day"] == on { rows.clone() } else { json!([]) } }),
            )
        })
    };
    serve(
        day(2),
        json!([{ "id": 1, "at": "soon" }, { "id": 2, "at": "soon" }, { "id": 3, "at": 1 }]),
    );
    assert_eq!(fields(&source.run().await, "status storedCount failedCount"), "COMPLETED 1 2");

    serve(day(0), json!([{ "id": 1, "at": 2 }, { "id": 3, "at": 2 }, { "id": 4, "at": 2 }]));
    source.take_calls();
    let retry = source.go_on().await;
    assert_eq!(
        fields(&retry, "executor status keyCount storedCount failedCount"),
        "AUTO_RETRY COMPLETED 2 1 1"
    );
    assert_eq!(
        Vec::from_iter(source.take_calls().iter().map(|it| it.query["day"].clone())),
        [2, 1, 0].map(day)
    );
    assert_eq!(
        source.db.rows("SELECT record_key, version FROM collected_record ORDER BY 1").await,
        ["1 2", "3 1"]
    );
    assert_eq!(source.failures().await, ["2 1 LEFT_OUT"]);

    assert_eq!(source.recollect(RETRY, json!({ "recordKeys": ["4"] })).await["storedCount"], 1);
    assert_eq!(
        source.take_calls()[0].query["day"],
        day(4),
        "a key that never failed is sought everywhere"
    );
}

#[tokio::test]
async fn a_detail_call_takes_its_keys_in_a_body_or_a_keys_fields_in_its_path() {
    let post = "[detail]\npath = 'lookup'\nbatch_size = 9\nrecords = 'items'\nkey = 'id'
                body = { ids = '{keys}', query = '{{ ships({keys:;}) }', full = true }";
    let source = Scripted::new(&format!("{LIST}{post}")).await;
    source.answer(|_| Json(json!({ "items": items(1..3) })));
    assert_eq!(source.run().await["storedCount"], 2);
    let body: Value = source.take_calls()[1].body.parse().unwrap();
    assert_eq!(body, json!({ "ids": ["1", "2"], "query": "{ ships(1;2) }", "full": true }));

    let by_fields = format!("{LIST}{DETAIL}")
        .replace("'id'", "['port', 'n']")
        .replace("{keys}", "{key.1}/{key.2}");
    let source = Scripted::new(&by_fields).await;
    source.answer(|_| Json(json!({ "items": [{ "port": "A/B", "n": 7 }], "port": "A/B", "n": 7 })));
    source.run().await;
    assert_eq!(source.stored_keys().await, ["A/B|7"]);
    assert_eq!(source.take_calls()[1].path, "/items/A%2FB/7");
}

#[tokio::test]
async fn a_token_is_renewed_when_it_is_refused_and_reaches_no_log() {
    let auth = "[auth.client_credentials]\ntoken_url = 'token'\nin_form = true
                client_id_setting = 'SHIP_API_USERNAME'\nclient_secret_setting = 'SECRET'\n";
    let source = Scripted::new(&format!("{auth}{LIST}{DETAIL}")).await;
    let (mut issued, mut uses) = (0, 0);
    source.answer(move |asked| {
        if asked.path == "/token" {
            (issued, uses) = (issued + 1, 0);
            return Json(json!({ "access_token": format!("token-{issued}") })).into_response();
        }
        let given = asked.headers["authorization"].to_str().unwrap();
        uses += 1;
        match given == format!("Bearer token-{issued}") && (issued > 1 || uses < 4) {
            true => Json(json!({ "items": items(0..8), "id": asked.key() })).into_response(),
            false => (StatusCode::UNAUTHORIZED, format!("{given} has expired")).into_response(),
        }
    });
    assert_eq!(fields(&source.run().await, "status storedCount"), "COMPLETED 8");
    let grants =
        Vec::from_iter(source.take_calls().into_iter().filter(|asked| asked.path == "/token"));
    assert_eq!(grants.len(), 2);
    assert_eq!(
        grants[0].body,
        "grant_type=client_credentials&client_id=sandbox&client_secret=top%2Bsecret%2Fkey"
    );
    let errors = "SELECT DISTINCT error_message FROM batch_api_call_log WHERE http_status = 401";
    assert_eq!(source.db.row(errors).await, "HTTP 401: Bearer [secret] has expired");

    source.answer(|_| (StatusCode::UNAUTHORIZED, Json(json!({ "error": "invalid_client" }))));
    assert_says(&source.run().await["errorMessage"], "no access token: HTTP 401: invalid_client");
}

#[tokio::test]
async fn a_key_in_the_path_stays_out_of_logs_even_when_a_link_or_an_error_repeats_it() {
    let source = Scripted::new(&format!(
        "auth.path.key_setting = 'SECRET'\n{LIST}paging.next_url.next = 'next'"
    ))
    .await;
    source.answer(|asked| match asked.number("page") {
        0 => Json(json!({ "items": items([1]), "next": format!("{}?page=2", asked.path) }))
            .into_response(),
        _ => (StatusCode::BAD_GATEWAY, format!("no {} for {SECRET}", asked.path)).into_response(),
    });
    assert_says(&source.run().await["errorMessage"], "no /[secret]/items for [secret]");
    assert!(source.take_calls().iter().all(|asked| asked.path == "/top%2Bsecret%2Fkey/items"));
    let logged =
        source.get("executions/1/calls").await.to_string() + &source.collector.log().concat();
    assert!(logged.contains("/_secret_/items?page=2") && !logged.contains("2Fkey"), "{logged}");
}

#[tokio::test]
async fn a_secret_that_a_link_repeats_under_another_name_is_not_logged() {
    let auth = "auth.bearer.token_setting = 'SECRET'";
    let source = Scripted::new(&format!("{auth}\n{LIST}paging.next_url.next = 'next'")).await;
    let next = "?page=2&access_token=top%2Bsecret%2Fkey&state=1-top%2bsecret%2fkey";
    source.answer(move |asked| {
        let page = asked.number("page");
        Json(json!({ "items": items([page]), "next": (page == 0).then_some(next) }))
    });
    assert_eq!(fields(&source.run().await, "status storedCount"), "COMPLETED 2");
    assert!(source.take_calls().iter().all(|asked| !asked.query.contains_key("access_token")));
    let logged = source.get("executions/1/calls").await.to_string();
    assert!(logged.contains("?page=2&state=1-[secret]") && !logged.contains("top%2"), "{logged}");
}

#[tokio::test]
async fn a_reply_that_declares_latin_1_is_read_as_that_unless_it_is_utf_8() {
    let source = Scripted::new(LIST).await;
    for name in ["é".as_bytes(), b"\xe9"] {
        let body = [br#"{"items":[{"id":""#, name, br#""}]}"#].concat();
        let declared = [("content-type", "application/json;charset=ISO-8859-1")];
        source.answer(move |_| (declared, body.clone()));
        assert_eq!(fields(&source.run().await, "status storedCount"), "COMPLETED 1");
        assert_eq!(source.stored_keys().await, ["é"]);
    }
}
