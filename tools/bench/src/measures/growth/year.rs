//! The history that the operations are measured on.

use anyhow::Result;

use super::read;
use crate::{database::Database, report::Line, rig::Rig, seed::History};

pub const DAYS: usize = 360;

/// The seed scripts' variables: how many a year has, and the fewest in a shrunken run. Below
/// that, the small database would not fill a page.
const YEARLY: [(&str, usize, usize); 6] = [
    ("members", 400_000, 4000),
    ("active_visits", 7000, 1000),
    ("payees", 40_000, 1000),
    ("promotions", 3000, 1000),
    ("runs", 8640, 3000),
    ("failures", 40_000, 4000),
];

const DESCRIBED: [(&str, &str); 7] = [
    ("members", "member"),
    ("ledger entries", "ledger_entry"),
    ("charges", "charge"),
    ("lots of a very active member", "wallet_lot WHERE member_id = 'active-0'"),
    ("payees", "(SELECT DISTINCT payee_id FROM gift) AS payee"),
    ("promotions", "charge_event"),
    ("collection runs", "batch_job_execution"),
];

/// A database with the last `days` of the year.
pub async fn last_days(rig: &Rig, days: usize) -> Result<Database> {
    let mut script = format!("SET @days = {days};");
    for (name, full, fewest) in YEARLY {
        script += &format!("SET @{name} = {};", rig.sized(full).max(fewest) * days / DAYS);
    }
    for file in ["wallets.sql", "operators.sql", "collection.sql"] {
        script += &read(file)?;
    }
    let history = History::new(rig).await?;
    history.load(&script).await?;
    Ok(history.database)
}

pub async fn describe(large: &Database, small: &Database) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for (name, rows) in DESCRIBED {
        let (many, few) = (large.count(rows).await?, small.count(rows).await?);
        lines.push(Line::new(name, many as f64, "").beside("a tenth", few as f64));
    }
    Ok(lines)
}
