//! Keys as people type them.

use makegood_collection::source::KeyFormat;

use super::port::*;

fn read(text: &str) -> Vec<Result<String, String>> {
    let keys = KeyFormat::Imo.read(text).into_iter();
    keys.map(|it| it.problem.map_or(Ok(it.key), |problem| Err(problem().detail()))).collect()
}

#[test]
fn every_spelling_of_a_number_is_one_key() {
    for typed in [
        "9074729",
        "IMO 9074729",
        "imo9074729",
        " 907 4729 ",
        "IMO:9074729",
        "IMO#9074729",
        "IMO-9074729",
        "IMO.9074729",
        "IMO number: 9074729",
        "IMO No. 9074729",
        "9074729.0",
        "9.074729E+06",
        "\u{202a}9074729\u{202c}\u{200b}",
        "‘9074729’",
        "[\"9074729\"]",
        "9,074,729",
        "\"9,074,729.00\"",
        "'9074729",
        "=\"9074729\"",
        "ＩＭＯ ９０７４７２９",
        "IMO\u{a0}9074729",
        "\u{feff}9074729",
        "IMO 번호\r\n9074729\r\n",
    ] {
        assert_eq!(read(typed), [Ok("9074729".into())], "{typed}");
    }
    assert_eq!(read("0100006"), [Ok("0100006".into())]);
}

#[test]
fn several_numbers_can_be_pasted_together() {
    for separator in ["/", ",", ", ", " ", ";", "\t", "\n", " / IMO "] {
        for (first, second) in [("9074729", "9319466"), ("9,074,729", "9,319,466")] {
            let typed = format!("{first}{separator}{second}");
            assert_eq!(read(&typed), [Ok("9074729".into()), Ok("9319466".into())], "{typed}");
        }
    }
}

#[test]
fn a_numbered_list_is_read_without_its_numbers() {
    for typed in [
        "1. 9074729\n2. 9319466",
        "9) IMO 9074729\r\n10) IMO 9319466",
        "(1)\t9074729\n(2)\t9,319,466",
        "1.9074729, 2.9319466",
    ] {
        assert_eq!(read(typed), [Ok("9074729".into()), Ok("9319466".into())], "{typed}");
    }
}

#[test]
fn a_doubtful_number_is_refused_with_the_reason() {
    for (typed, reason) in [
        ("0", "unknown ship"),
        ("0000000", "unknown ship"),
        ("8814274", "check digit"),
        ("6459297", "check digit"),
        ("200105", "six digits"),
        ("10000", "seven digits"),
        ("373817000", "MMSI"),
        ("9074729.5", "not an IMO number"),
        ("9.07473E+06", "rounded by a spreadsheet"),
        ("NORTHERN STAR", "not an IMO number"),
    ] {
        assert!(matches!(&read(typed)[..], [Err(why)] if why.contains(reason)), "{typed}");
    }
}

#[tokio::test]
async fn typed_keys_are_checked_unless_the_source_listed_them() {
    let port = Port::new(0).await;
    let typed = json!({ "recordKeys": ["IMO 9074729", "9074729.0", 9074729, "0", "IMO 8814274"] });
    let refusal = port.execute(RETRY, typed).await.expect(400);
    assert_eq!(refusal["detail"], "`0` stands for an unknown ship, and 1 more cannot be read");
    assert_eq!(
        refusal["errors"][1],
        json!({ "recordKey": "8814274", "detail": "has a wrong check digit" })
    );
    port.execute(RETRY, json!({ "recordKeys": vec!["9074729"; 10_001] }))
        .await
        .problem(413, "too_large");
    assert_eq!(port.db.count("batch_job_execution").await, 0);

    port.ships.put(Ship::new(
        "8814274",
        "MISNUMBERED",
        chrono::Utc::now() - chrono::TimeDelta::minutes(1),
    ));
    port.normal_run().await;
    port.ships.take_calls();
    port.start(
        RETRY,
        json!({ "recordKeys": ["IMO 9074729", "9074729.0", 9074729, "IMO 8814274"] }),
    )
    .await;
    port.work().await;
    assert_eq!(asked_keys(&port.ships.take_calls()), ["8814274", "9074729"]);
}
