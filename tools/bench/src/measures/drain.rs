//! A backlog of bonuses, paid by the operator's drain and by apalis.

use anyhow::Result;
use makegood_host::gateway::Request;
use tokio::process::Command;

use crate::{
    database::Database,
    peers::{self, number},
    processor::ProcessorTime,
    report::{Line, Target},
    rig::{Rig, send},
    seed::{History, TOP_UPS_A_MEMBER},
    timing::{AT_ONCE, at_once, timed},
};

/// One for each member.
const OWED: usize = 5000;

/// Workers, jobs under way in each, and jobs claimed at a time. The faster is the reference.
const APALIS_SETUPS: [[usize; 3]; 2] = [[1, AT_ONCE, 500], [AT_ONCE, 1, 100]];

pub async fn measure(rig: &Rig) -> Result<Vec<Line>> {
    let owed = rig.sized(OWED);
    let mut apalis = Vec::new();
    for setup in APALIS_SETUPS {
        let database = backlog(rig, owed).await?;
        let mut command = Command::new(peers::APALIS);
        command.arg(&database.root_url).args(setup.map(|value| value.to_string()));
        apalis.push(owed as f64 / number(&peers::run(&mut command).await?, "seconds")?);
        database.expect_bonuses(owed * TOP_UPS_A_MEMBER).await?;
    }

    let database = backlog(rig, owed).await?;
    let (admin, token) = (rig.function("admin", &database)?, rig.sandbox.issuer.operator());
    let warm_up = Request::get("/admin/products").bearer(&token);
    at_once((0..AT_ONCE).map(|_| send(&admin, &warm_up))).await?;
    let request = Request::new("POST", "/admin/charge/event-jobs/drain").bearer(&token);
    let drain = async |_| {
        while send(&admin, &request).await?.json["more"] == true {}
        Ok(())
    };
    let mut processor = ProcessorTime::default();
    let (_, ms) = processor.count(timed(at_once((0..AT_ONCE).map(drain)))).await?;
    database.expect_bonuses(owed * TOP_UPS_A_MEMBER).await?;
    database.expect_count("charge_event_job WHERE status <> 'DONE'", 0).await?;

    let name = format!("{owed} owed bonuses, {AT_ONCE} at once");
    let rate = Line::new(name, owed as f64 * 1000.0 / ms, "/s")
        .beside("apalis", apalis.iter().copied().fold(0.0, f64::max))
        .target(Target::AtLeast(2.0));
    let setups = APALIS_SETUPS.iter().zip(apalis).map(|([workers, each, claimed], rate)| {
        Line::new(format!("  apalis, {workers} × {each} at once, claiming {claimed}"), rate, "/s")
    });
    Ok([rate].into_iter().chain(setups).chain(processor.each("a bonus", owed)).collect())
}

async fn backlog(rig: &Rig, owed: usize) -> Result<Database> {
    let database = History::new(rig, owed, false).await?.database;
    let due = "UPDATE charge_event_job SET next_retry_at = NOW(6) WHERE status = 'PENDING'";
    database.execute(due).await?;
    Ok(database)
}
