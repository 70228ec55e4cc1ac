//! What is stored, what is not, and how other systems read it.

use chrono::{TimeDelta, Utc};

use super::port::*;

/// Serves `key` with these members beside its number.
fn serve(port: &Port, key: &str, members: &str) {
    let record = format!(r#"{{"IHSLRorIMOShipNo":"{key}",{members}}}"#);
    port.ships.put(Ship {
        key: key.into(),
        changed_at: Utc::now() - TimeDelta::minutes(1),
        record,
    });
}

#[tokio::test]
async fn an_older_version_never_replaces_a_newer_and_an_unchanged_record_is_not_rewritten() {
    let port = Port::new(0).await;
    let mut before = Value::Null;
    for (name, version, kept) in [
        ("1960", "-315619200000", "1960"),
        ("A", r#""\/Date(-86400000000)\/""#, "A"),
        ("OLDER", r#""-315619200000""#, "A"),
        ("OLDER", r#""\\/Date(-86400000001+0100)\\/""#, "A"),
        ("B", r#""\/Date(1648540697637+0100)\/""#, "B"),
        ("B", r#""\/Date(1648540697637+0100)\/""#, "B"),
        ("OLDER", r#""1648540697636-0900""#, "B"),
        ("OLDER", r#""2022-03-29T08:58:17+01:00""#, "B"),
        ("C", r#""2022-03-29T07:58:18""#, "C"),
        ("OLDER", r#""2022-03-29""#, "C"),
        ("D", "1648540699000", "D"),
        ("SAME TIME", "1648540699000", "SAME TIME"),
        ("NO VERSION", "null", "NO VERSION"),
        ("OLDER", r#""2022-03-29 07:58:18""#, "NO VERSION"),
    ] {
        serve(&port, "9074729", &format!(r#""ShipName":"{name}","LastUpdateDate":{version}"#));
        let counts = fields(&port.normal_run().await, "storedCount ignoredCount");
        assert_eq!(counts, if name == kept { "1 0" } else { "0 1" }, "{version}");
        let after = port.get(&format!("jobs/{JOB}/records/9074729")).await;
        assert_eq!(after["payload"]["ShipName"], kept, "{version}");
        assert_eq!(
            after["changedAt"] == before["changedAt"],
            after["payload"] == before["payload"]
        );
        before = after;
    }
}

#[tokio::test]
async fn a_record_is_kept_exactly_as_it_was_sent() {
    let port = Port::new(0).await;
    let members = r#""ShipName":"=SAARGAS=","FlagCode":"NA","Note":"'; -- 🚢","Draught":12.10000000000000000001"#;
    serve(&port, "8814274", members);
    port.normal_run().await;
    let reply =
        port.operator(Request::get(&format!("/api/batch/jobs/{JOB}/records/8814274"))).await;
    assert!(reply.text.contains(members), "{}", reply.text);
    assert_eq!(port.db.row("SELECT payload->>'$.FlagCode' FROM collected_record").await, "NA");
    let unknown = Request::get(&format!("/api/batch/jobs/{JOB}/records/1"));
    port.operator(unknown).await.problem(404, "unknown_record");
}

#[tokio::test]
async fn an_oversized_or_unstorable_record_fails_alone() {
    let port = Port::new(7).await;
    let odd = [
        (format!(r#""Note":"{}""#, "x".repeat(1 << 20)), "over the limit of 1 MB"),
        (format!(r#""Note":"{}""#, "x".repeat(8 << 20)), "the reply is over the limit"),
        (format!(r#""Note":{}{}"#, "[".repeat(100), "]".repeat(100)), "nests over 100"),
        (r#""Note":"\ud800""#.into(), "cannot be stored"),
        (r#""LastUpdateDate":"soon""#.into(), "the version `soon`"),
    ];
    for (key, (members, _)) in port.keys[1..].iter().zip(&odd) {
        serve(&port, key, members);
    }
    assert_eq!(fields(&port.normal_run().await, "status storedCount failedCount"), "COMPLETED 2 5");
    for (key, (_, cause)) in port.keys[1..].iter().zip(&odd) {
        assert_says(
            &port.get(&format!("failed-records?recordKey={key}")).await["items"][0]["errorMessage"],
            cause,
        );
    }
}

#[tokio::test]
async fn a_batch_of_large_records_is_stored_though_it_is_more_than_mysql_takes_at_once() {
    let port = Port::new(70).await;
    let note = format!(r#""Note":"{}""#, "x".repeat(1_000_000));
    assert_eq!(port.db.row("SELECT @@max_allowed_packet < 70000000").await, "1");
    port.keys.iter().for_each(|key| serve(&port, key, &note));
    assert_eq!(fields(&port.normal_run().await, "status storedCount"), "COMPLETED 70");
}

#[tokio::test]
async fn no_listed_key_is_dropped_however_odd() {
    let port = Port::new(1).await;
    let keys = [
        json!(2000004),
        json!(" 2000004 "),
        json!("0"),
        json!("가,나"),
        json!("9".repeat(300)),
        json!(null),
    ];
    let listing =
        json!({ "shipCount": "6", "Ships": keys.map(|key| json!({ "IHSLRorIMOShipNo": key })) });
    let body = Some(format!("\u{feff}{listing}"));
    port.ships.set_faults(Faults {
        only: Some(Operation::List),
        times: Some(1),
        body,
        ..Faults::default()
    });
    assert_eq!(
        fields(&port.normal_run().await, "status keyCount storedCount failedCount"),
        "COMPLETED 5 1 4"
    );
    let failed = port
        .db
        .rows("SELECT LEFT(record_key, 3), error_message FROM batch_failed_record ORDER BY 1")
        .await;
    assert_eq!(
        failed,
        [
            r#"(no the source listed an entry without a key: {"IHSLRorIMOShipNo":null}"#,
            "0 the reply left this key out",
            "999 the source listed a key of over 191 characters",
            "가,나 the reply left this key out",
        ]
    );
}

#[tokio::test]
async fn entries_are_matched_by_key_and_each_can_fail_by_itself() {
    let port = Port::new(3).await;
    let ship = |key: &str| json!({ "IHSLRorIMOShipNo": key });
    let refused = json!({ "CompletedOK": false, "ErrorMessage": "not in your subscription" });
    let entries = json!([
        { "APSShipDetail": ship("9074729") },
        { "APSShipDetail": ship(&port.keys[2]) },
        { "APSShipDetail": ship(&port.keys[1]), "APSStatus": refused },
        { "APSShipDetail": null },
    ]);
    let answer = |result: Value| {
        let body = Some(json!({ "ShipResult": result }).to_string());
        port.ships.set_faults(Faults { only: Some(Operation::Detail), body, ..Faults::default() });
    };
    answer(entries);
    port.normal_run().await;
    assert_eq!(port.open().await, ["0:0", "1:0"]);
    answer(json!({ "APSShipDetail": ship(&port.keys[0]) }));
    port.drain().await;
    assert_eq!(port.open().await, ["1:1"], "one object is a list of one");
    assert_eq!(
        port.db.rows("SELECT record_key FROM collected_record ORDER BY 1").await,
        port.keys_at::<Vec<_>>(&[0, 2])
    );
}

#[tokio::test]
async fn records_are_paged_by_change_time_and_a_page_fits_one_reply() {
    let port = Port::new(12).await;
    port.normal_run().await;
    let since = Utc::now().format("%FT%T%.6fZ");
    for key in &port.keys[..4] {
        serve(&port, key, &format!(r#""Note":"{}""#, "\\\"".repeat(450_000)));
    }
    port.normal_run().await;
    let (mut pages, mut cursor) = (Vec::new(), json!(""));
    while let Some(after) = cursor.as_str() {
        let page = port.get(&format!("jobs/{JOB}/records?limit=5&cursor={after}")).await;
        pages.push(column(&page, "recordKey"));
        cursor = page["nextCursor"].clone();
    }
    assert_eq!(Vec::from_iter(pages.iter().map(Vec::len)), [5, 5, 2]);
    assert_eq!(pages.concat(), [&port.keys[4..], &port.keys[..4]].concat());
    let changed = port.get(&format!("jobs/{JOB}/records?changedSince={since}")).await;
    assert_eq!(column(&changed, "recordKey"), port.keys[..2], "a page ends early at 2 MB");
    assert!(changed["nextCursor"].is_string());
}
