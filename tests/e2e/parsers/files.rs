//! What people type and save.

use std::cell::Cell;

use makegood_collection::source::{KeyFormat, Source};
use makegood_core::Kind;
use makegood_money::{
    csv_file::Others,
    wallet::{
        MAX_CANS,
        import::file::{self, Row},
    },
};
use makegood_sandbox::ships::read_csv;

use super::mangler::for_mangled;
use crate::support::project;

#[test]
fn an_import_file_is_refused_or_gives_rows_that_survive_being_sent_in_pieces() {
    let good = "Balances\nmemberId,paidCans,bonusCans,hasCharged,accountToken,value,currency,expiresAt\n\
                a-1,\"1,200\",50,true,7c9e6679-7425-40de-944b-e07fc1f90ae7,9.99,USD,2030-01-31\n\
                김,0,10.00,n,old\na-1,0,5,true,,,,2030-02-01T00:00:00+09:00\n";
    let unnumbered =
        |rows: &[Row]| Vec::from_iter(rows.iter().map(|it| Row { line: 0, ..it.clone() }));
    let accepted = Cell::new(0);
    for_mangled(good, 3000, |text| {
        let rows = match file::read(text.as_bytes(), Others::Refused) {
            Ok(rows) => rows,
            Err(error) => {
                assert_eq!(error.kind, Kind::Malformed, "{text:?}");
                return;
            }
        };
        accepted.update(|count| count + 1);
        let mut amounts = rows.iter().flat_map(|row| [row.paid_cans, row.bonus_cans]);
        assert!(amounts.all(|cans| (0..=MAX_CANS).contains(&cans)), "{text:?}");
        let sent = file::pieces(&rows, 1024).flat_map(|piece| {
            file::read(piece.csv.as_bytes(), Others::Refused)
                .unwrap_or_else(|why| panic!("{text:?}: {why}"))
        });
        assert_eq!(unnumbered(&Vec::from_iter(sent)), unnumbered(&rows), "{text:?}");
    });
    assert!((100..2900).contains(&accepted.get()), "{accepted:?}");
}

#[test]
fn a_typed_imo_number_is_doubted_or_has_its_check_digit() {
    let believed = Cell::new(0);
    for_mangled("IMO No. 9074729, 9,319,466\n9074729.0; 9.074729E+06", 5000, |text| {
        for reading in KeyFormat::Imo.read(text).iter().filter(|it| it.problem.is_none()) {
            let digits = Vec::from_iter(reading.key.chars().map(|it| it.to_digit(10).unwrap()));
            let sum: u32 = digits.iter().zip((2..=7).rev()).map(|(digit, by)| digit * by).sum();
            assert_eq!((digits.len(), sum % 10), (7, digits[6]), "{text:?}");
            believed.update(|count| count + 1);
        }
        for reading in KeyFormat::Text.read(text) {
            let again = KeyFormat::Text.read(&reading.key).into_iter();
            let again = Vec::from_iter(again.map(|it| (it.key, it.problem.is_some())));
            assert_eq!(again, [(reading.key, reading.problem.is_some())], "{text:?}");
        }
    });
    assert!(believed.get() > 5000, "{believed:?}");
}

#[test]
fn a_source_definition_is_read_or_refused_by_its_name() {
    let refused = Cell::new(0);
    for path in ["infra/sources/ships.toml", "infra/sources/examples/registry.toml"] {
        let good = std::fs::read_to_string(project(path)).unwrap();
        for line in good.lines().filter(|line| !line.starts_with('#') && line.contains(" = ")) {
            let (name, value) = line.split_once(" = ").unwrap();
            for_mangled(value, 15, |value| {
                let text = good.replace(line, &format!("{name} = {value}"));
                if let Err(error) = Source::parse("mine.toml", &text) {
                    assert!(error.to_string().contains("mine.toml"), "{error}");
                    refused.update(|count| count + 1);
                }
            });
        }
    }
    assert!(refused.get() > 100, "{refused:?}");
}

#[test]
fn a_ship_file_is_refused_or_gives_ships_whose_records_are_json() {
    let good = "imo,mmsi,name,flag,type\r\n9074729,440000001,\"=STAR, 새벽\",NA,Cargo\r\n";
    let read = Cell::new(0);
    for_mangled(good, 2000, |text| {
        for ship in read_csv(text.as_bytes()).unwrap_or_default() {
            let record: serde_json::Value = ship.record.parse().unwrap();
            assert_eq!(record["IHSLRorIMOShipNo"], ship.key, "{text:?}");
            read.update(|count| count + 1);
        }
    });
    assert!(read.get() > 100, "{read:?}");
}
