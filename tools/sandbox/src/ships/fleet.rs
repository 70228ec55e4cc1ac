//! Ships, each with its record already written out, so that serving one costs a copy.

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::json;

#[derive(Clone, Debug)]
pub struct Ship {
    pub key: String,
    /// Decides which listings it is in.
    pub changed_at: DateTime<Utc>,
    /// The `APSShipDetail`, as JSON text.
    pub record: String,
}

pub(super) struct Particulars<'a> {
    pub name: &'a str,
    pub mmsi: &'a str,
    pub flag: &'a str,
    pub kind: &'a str,
}

impl Ship {
    pub fn new(key: &str, name: &str, changed_at: DateTime<Utc>) -> Self {
        Self::of(key, &Particulars { name, mmsi: "", flag: "PAN", kind: "Cargo" }, changed_at)
    }

    pub(super) fn of(key: &str, ship: &Particulars, changed_at: DateTime<Utc>) -> Self {
        let text = |text: &str| json!(Some(text).filter(|text| !text.is_empty()));
        let record = format!(
            concat!(
                r#"{{"IHSLRorIMOShipNo":{},"ShipName":{},"MaritimeMobileServiceIdentityMMSINumber":{},"#,
                r#""FlagCode":{},"ShiptypeLevel5":{},"LastUpdateDate":"\/Date({}+0100)\/"}}"#
            ),
            json!(key),
            text(ship.name),
            text(ship.mmsi),
            text(ship.flag),
            text(ship.kind),
            changed_at.timestamp_millis()
        );
        Self { key: key.into(), changed_at, record }
    }
}

/// The `index`th of 800,000 numbers with a right check digit, in rising order.
pub fn imo_number(index: u32) -> String {
    let digits = (200_000 + index).to_string();
    let weighted =
        digits.bytes().zip((2..=7).rev()).map(|(digit, weight)| u32::from(digit - b'0') * weight);
    format!("{digits}{}", weighted.sum::<u32>() % 10)
}

/// Made-up ships whose changes are spread evenly over the last `days`, the newest first.
pub fn generate(count: u32, days: u32) -> impl Iterator<Item = Ship> {
    const FIRST: [&str; 7] = ["NORTHERN", "PACIFIC", "GOLDEN", "HANBIT", "SILVER", "OCEAN", "새벽"];
    const SECOND: [&str; 5] = ["STAR", "TRADER", "PIONEER", "HARMONY", "BREEZE"];
    const FLAGS: [&str; 4] = ["PAN", "LIB", "KOR", "MAI"];
    const KINDS: [&str; 3] = ["Bulk Carrier", "Container Ship", "Crude Oil Tanker"];
    let latest = Utc::now() - TimeDelta::minutes(1);
    (0..count).map(move |index| {
        let pick = |words: &[&'static str]| words[index as usize % words.len()];
        let ship = Particulars {
            name: &format!("{} {} {}", pick(&FIRST), pick(&SECOND), index + 1),
            mmsi: &(440_000_000 + index).to_string(),
            flag: pick(&FLAGS),
            kind: pick(&KINDS),
        };
        let age = i64::from(index) * i64::from(days) * 86_400 / i64::from(count);
        Ship::of(&imo_number(index), &ship, latest - TimeDelta::seconds(age))
    })
}
