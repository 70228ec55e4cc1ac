//! Whose binaries serve: a release's, the checkout's, or both, as an upgrade goes forward and back.

use std::{cell::Cell, time::Duration};

use anyhow::Result;
use chrono::{DateTime, Utc};
use clap::ValueEnum;
use tokio::time::sleep;

use crate::deployment::Deployment;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Plan {
    /// From the release to the checkout, back, and forward again, in the first third of the faults
    Upgrade,
    /// The checkout alone
    Checkout,
    /// The release alone, with the operations that it offers. It is expected to fail
    Release,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version {
    Release,
    Checkout,
}

/// A deployment runs its own migrations, and then serves beside the version before it.
#[derive(Clone, Copy, Debug)]
enum Step {
    Deploy(Version),
    Retire(Version),
    RuleOutRollback,
}

const UPGRADE: [Step; 7] = {
    use {Step::*, Version::*};
    [
        Deploy(Checkout),
        Retire(Release),
        Deploy(Release),
        Retire(Checkout),
        Deploy(Checkout),
        Retire(Release),
        RuleOutRollback,
    ]
};

pub struct Rollout {
    pub plan: Plan,
    steps_taken: Cell<usize>,
    /// By [`Version`].
    is_serving: [Cell<bool>; 2],
    under_way: [Cell<u32>; 2],
    answered: [Cell<u64>; 2],
    done_at: Cell<Option<DateTime<Utc>>>,
}

impl Rollout {
    pub fn new(plan: Plan) -> Self {
        let is_new = plan == Plan::Checkout;
        let (steps_taken, under_way, answered) = Default::default();
        Self {
            plan,
            steps_taken,
            is_serving: [!is_new, is_new].map(Cell::new),
            under_way,
            answered,
            done_at: is_new.then(Utc::now).into(),
        }
    }

    /// An upgrade's first step migrates, and a rollback leaves the schema.
    pub fn is_migrated(&self) -> bool {
        self.plan == Plan::Checkout || self.steps_taken.get() > 0
    }

    /// Since when features that a release cannot live with may be used.
    pub fn done_at(&self) -> Option<DateTime<Utc>> {
        self.done_at.get()
    }

    pub fn is_done(&self) -> bool {
        self.done_at().is_some()
    }

    /// An upgrade spares the release what it is known to get wrong, so that a violation is the
    /// upgrade's own.
    pub fn is_gentle(&self) -> bool {
        self.plan == Plan::Upgrade && !self.is_done()
    }

    pub fn serves(&self, version: Version) -> bool {
        self.is_serving[version as usize].get()
    }

    pub fn pick(&self) -> Version {
        match [Version::Release, Version::Checkout].map(|it| self.serves(it)) {
            [true, true] if rand::random() => Version::Release,
            [_, true] => Version::Checkout,
            [_, false] => Version::Release,
        }
    }

    pub async fn serve<T, E>(
        &self,
        version: Version,
        invocation: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let index = version as usize;
        self.under_way[index].update(|count| count + 1);
        let outcome = invocation.await;
        self.under_way[index].update(|count| count - 1);
        self.answered[index].update(|count| count + u64::from(outcome.is_ok()));
        outcome
    }

    /// Takes the steps that are due after so many of the faults.
    pub async fn advance(&self, deployment: &Deployment, struck: u64, faults: u64) -> Result<()> {
        let due = (3 * struck * UPGRADE.len() as u64 / faults) as usize;
        while self.is_gentle() && self.steps_taken.get() < due {
            let step = UPGRADE[self.steps_taken.get()];
            match step {
                Step::Deploy(version) => {
                    deployment.migrate(version).await?;
                    self.is_serving[version as usize].set(true);
                }
                Step::Retire(version) => self.is_serving[version as usize].set(false),
                Step::RuleOutRollback => {
                    while self.under_way[Version::Release as usize].get() > 0 {
                        sleep(Duration::from_millis(5)).await;
                    }
                    self.done_at.set(Some(Utc::now()));
                }
            }
            self.steps_taken.update(|taken| taken + 1);
            let [release, checkout] = self.answered.each_ref().map(Cell::get);
            println!(
                "{step:?}, after {release} replies by the release and {checkout} by the checkout"
            );
        }
        Ok(())
    }
}
