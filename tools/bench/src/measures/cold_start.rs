//! The time from starting a process to its first reply: for `verify`, for `admin`, and for a bare
//! Python function.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use makegood_host::{Function, built_binary, gateway::Request};

use super::spends;
use crate::{
    aws::StandIn,
    peers,
    report::{Line, Target},
    rig::{Rig, TIME_LIMIT, peak_memory_mb, send},
    seed::{Bonuses, History, buyer_id},
    timing::{in_turns, median, timed},
};

/// A round's figure is the median of its starts, so the one that reads the files from disk does not count.
const STARTS_A_ROUND: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Verify,
    Admin,
    Python,
}

struct Start {
    ms: f64,
    memory_mb: f64,
}

pub async fn measure(rig: &Rig) -> Result<Vec<Line>> {
    let history = History::new(rig).await?;
    history.add_buyers(0..1, Bonuses::Paid).await?;
    history.add_hoarder("spender", 1).await?;
    let database = history.database;
    database.execute(&format!("ALTER USER {} REQUIRE SSL", database.name)).await?;
    let aws = StandIn::start(&database.name).await?;
    let python_folder = Path::new(peers::PYTHON).parent().context("Python is in a folder")?;
    let mut settings = rig.sandbox.settings();
    settings.extend([
        aws.setting(),
        ("SECRETS_ARN".into(), "arn:settings".into()),
        ("DATABASE_URL".into(), "arn:database-user".into()),
        ("DATABASE_HOST".into(), "127.0.0.1".into()),
        ("DATABASE_PORT".into(), rig.mysql.port().to_string()),
        ("DATABASE_NAME".into(), database.name.clone()),
        ("DATABASE_CA_FILE".into(), rig.authority.display().to_string()),
        ("PATH".into(), std::path::absolute(python_folder)?.display().to_string()),
    ]);

    let wallet = Request::get("/wallet").bearer(&rig.sandbox.issuer.member(&buyer_id(0)));
    let (token, mut spent) = (rig.sandbox.issuer.server("makegood/spend"), 0);
    let mut start = async |side| {
        let mut settings = settings.clone();
        let (binary, request) = match side {
            Side::Verify => (built_binary("verify")?, wallet.clone()),
            Side::Python => (peers::script("wallet_function.py"), wallet.clone()),
            Side::Admin => {
                spent += 1;
                // As in a deployment, `admin` also gets the sources' secret.
                settings.push(("SECRETS_ARN".into(), "arn:settings,arn:sources".into()));
                (built_binary("admin")?, spends::request(&token, "spender", spent))
            }
        };
        let function = Function::new(binary, settings, TIME_LIMIT);
        let (reply, ms) = timed(send(&function, &request)).await?;
        let is_right = side == Side::Admin || reply.json["paidCans"] == 100;
        ensure!(is_right, "that is not the wallet: {}", reply.text);
        Ok(Start { ms, memory_mb: peak_memory_mb(&function)? })
    };
    let rounds = in_turns(rig, [Side::Verify, Side::Admin, Side::Python], async |side| {
        let mut starts = Vec::new();
        for _ in 0..rig.sized(STARTS_A_ROUND) {
            starts.push(start(side).await?);
        }
        Ok(Start::median(starts))
    });
    let [verify, admin, python] = rounds.await?.map(Start::median);
    database.expect_count(&format!("ledger_entry WHERE cans = -{}", spends::CANS), spent).await?;
    Ok(vec![
        Line::new("`cold-start`: `verify`, to its first reply", verify.ms, "ms")
            .beside("Python", python.ms)
            .target(Target::AtMost(0.05)),
        Line::new("`admin`, to its first spend", admin.ms, "ms")
            .beside("`verify`", verify.ms)
            .target(Target::AtMost(1.5)),
        Line::new("`verify`'s peak memory", verify.memory_mb, "MB").target(Target::Under(32.0)),
        Line::new("`admin`'s peak memory", admin.memory_mb, "MB"),
        Line::new("Python's peak memory", python.memory_mb, "MB"),
    ])
}

impl Start {
    fn median(starts: Vec<Self>) -> Self {
        Self {
            ms: median(starts.iter().map(|start| start.ms)),
            memory_mb: median(starts.iter().map(|start| start.memory_mb)),
        }
    }
}
