//! Whose binaries serve, and the upgrade from a release to the checkout.

use std::cell::Cell;

use anyhow::Result;
use chrono::{DateTime, Utc};
use clap::ValueEnum;
use serde_json::json;

use crate::deployment::Deployment;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Plan {
    /// From the release to the checkout, in the first third of the faults
    Upgrade,
    /// The checkout alone
    Checkout,
    /// The release alone. It is expected to fail
    Release,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version {
    Release,
    Checkout,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    /// Runs the migrations that only add, while the release serves.
    Prepare,
    /// Sends half of the calls to the checkout, which answers 503 until the cutover.
    Replace,
    /// Sends every call to the release again, and runs its own `migrate`, as a failed stack does.
    RollBack,
    /// Shuts the release out while it still gets calls, and runs the other migrations.
    CutOver,
}

/// The first deployment fails, and the second succeeds.
const UPGRADE: [Step; 6] =
    [Step::Prepare, Step::Replace, Step::RollBack, Step::Prepare, Step::Replace, Step::CutOver];

pub struct Rollout {
    pub plan: Plan,
    steps_taken: Cell<usize>,
    /// By [`Version`].
    is_serving: [Cell<bool>; 2],
    cut_over_at: Cell<Option<DateTime<Utc>>>,
}

impl Rollout {
    pub fn new(plan: Plan) -> Self {
        let is_new = plan == Plan::Checkout;
        let (steps_taken, cut_over_at) = Default::default();
        Self { plan, steps_taken, is_serving: [!is_new, is_new].map(Cell::new), cut_over_at }
    }

    /// When the upgrade's last step ended.
    pub fn cut_over_at(&self) -> Option<DateTime<Utc>> {
        self.cut_over_at.get()
    }

    /// Whether every answer from now on has to follow the checkout's rules.
    pub fn is_done(&self) -> bool {
        self.plan != Plan::Upgrade || self.cut_over_at().is_some()
    }

    /// Whether clients may use what the release does not have.
    pub fn is_upgraded(&self) -> bool {
        self.is_done() && self.plan != Plan::Release
    }

    pub fn pick(&self) -> Version {
        match self.is_serving.each_ref().map(Cell::get) {
            [true, true] if rand::random() => Version::Release,
            [_, true] => Version::Checkout,
            [_, false] => Version::Release,
        }
    }

    /// Takes the steps that are due after so many of the faults.
    pub async fn advance(&self, deployment: &Deployment, struck: u64, faults: u64) -> Result<()> {
        let due = (3 * struck * UPGRADE.len() as u64 / faults) as usize;
        let [release, checkout] = &self.is_serving;
        while !self.is_done() && self.steps_taken.get() < due {
            let step = UPGRADE[self.steps_taken.get()];
            match step {
                Step::Prepare => {
                    deployment.migrate(Version::Checkout, json!({ "step": "prepare" })).await?;
                }
                Step::Replace => checkout.set(true),
                Step::RollBack => {
                    checkout.set(false);
                    deployment.migrate(Version::Release, json!({})).await?;
                }
                Step::CutOver => {
                    deployment.migrate(Version::Checkout, json!({ "step": "finish" })).await?;
                    release.set(false);
                    self.cut_over_at.set(Some(Utc::now()));
                }
            }
            self.steps_taken.update(|taken| taken + 1);
            println!("{step:?}, after {struck} faults");
        }
        Ok(())
    }
}
