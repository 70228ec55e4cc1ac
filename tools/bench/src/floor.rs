//! The floor: what MySQL alone can do, with sysbench running `peers/floor.lua` on bare tables.

use anyhow::Result;
use serde_json::Value;
use tokio::process::Command;

use crate::{
    database::Database,
    peers::{self, number},
    rig::Rig,
    timing::{AT_ONCE, Pace},
};

const SECONDS_A_ROUND: usize = 3;

pub enum Work {
    TopUp,
    Spend,
}

pub struct Floor<'a> {
    rig: &'a Rig,
    database: Database,
    work: Work,
    members: usize,
}

impl<'a> Floor<'a> {
    pub async fn new(rig: &'a Rig, work: Work, members: usize) -> Result<Self> {
        let floor = Self { rig, database: rig.empty_database().await?, work, members };
        floor.sysbench("prepare").await?;
        Ok(floor)
    }

    pub async fn round(&self) -> Result<Pace> {
        let result = self.sysbench("run").await?;
        Ok(Pace {
            per_second: number(&result, "perSecond")?,
            p99_ms: number(&result, "percentileMs")?,
        })
    }

    async fn sysbench(&self, verb: &str) -> Result<Value> {
        let mut command = Command::new(peers::SYSBENCH);
        command.arg(peers::script("floor.lua")).args([
            "--mysql-host=127.0.0.1",
            "--mysql-user=root",
            &format!("--mysql-port={}", self.rig.mysql.port()),
            &format!("--mysql-db={}", self.database.name),
            &format!("--members={}", self.members),
            match self.work {
                Work::TopUp => "--work=top-up",
                Work::Spend => "--work=spend",
            },
            &format!("--threads={AT_ONCE}"),
            &format!("--time={}", self.rig.sized(SECONDS_A_ROUND)),
            "--percentile=99",
            verb,
        ]);
        peers::run(&mut command).await
    }
}
