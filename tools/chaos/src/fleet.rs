//! The ships. Each range run gets a day of ships of its own, so that no later run can make up for
//! a key that it lost.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
};

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, Utc};
use makegood_sandbox::ships::{Faults, Ship, Ships, imo_number};

/// Three batches.
const SHIPS_A_DAY: u32 = 250;
const SHIPS_A_NORMAL_RUN: u32 = 20;
/// A day in Seoul overlaps two in London, where the source's days are.
const DAYS_APART: i64 = 3;

pub struct Fleet {
    pub ships: Ships,
    size: Cell<u32>,
    days: Cell<i64>,
    /// Listed, and never served until the source has recovered.
    omitted: RefCell<BTreeSet<String>>,
}

impl Fleet {
    pub fn new(ships: Ships) -> Self {
        ships.replace([]);
        let (size, days, omitted) = Default::default();
        Self { ships, size, days, omitted }
    }

    /// Fills a past day that no run has covered, and returns it.
    pub fn add_day(&self) -> NaiveDate {
        self.days.update(|days| days + DAYS_APART);
        let day = Utc::now().date_naive() - TimeDelta::days(DAYS_APART + self.days.get());
        // Six in the morning, UTC, is in this day in both zones.
        self.add(SHIPS_A_DAY, day.and_time(NaiveTime::MIN).and_utc() + TimeDelta::hours(6));
        day
    }

    pub fn add_fresh(&self) {
        self.add(SHIPS_A_NORMAL_RUN, Utc::now());
    }

    /// Replaces the source's faults, apart from the omitted ships.
    pub fn misbehave(&self, faults: Faults) {
        self.ships.set_faults(Faults { omitted: self.omitted.borrow().clone(), ..faults });
    }

    pub fn omit_newest(&self) {
        self.omitted.borrow_mut().insert(imo_number(self.size.get() - 1));
        self.misbehave(Faults::default());
    }

    fn add(&self, count: u32, changed_at: DateTime<Utc>) {
        let first = self.size.replace(self.size.get() + count);
        for index in first..first + count {
            self.ships.put(Ship::new(&imo_number(index), "SANDBOX", changed_at));
        }
    }
}
