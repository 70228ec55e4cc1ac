//! What a source holds. Each range run gets a day of ships of its own, so that no later run can make
//! up for a key that it lost.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, Utc};
use makegood_sandbox::ships::{Faults, Ship, Ships, imo_number};
use serde_json::{Value, json};

/// A day in Seoul overlaps two in London, where the ship API's days are.
const DAYS_APART: i64 = 3;

pub struct Fleet {
    pub job: &'static str,
    pub source: Ships,
    /// What the source sends of a ship.
    record: fn(&Ship) -> Value,
    /// Three batches, or three pages.
    pub a_day: u32,
    size: Cell<u32>,
    days: Cell<i64>,
    edits: Cell<u32>,
    /// The newest version of each, even if it has vanished.
    ships: RefCell<BTreeMap<String, Ship>>,
    pub vanished: RefCell<BTreeSet<String>>,
    /// Listed, and never served until the source has recovered.
    omitted: RefCell<BTreeSet<String>>,
}

impl Fleet {
    pub fn of_ships(source: Ships) -> Self {
        Self::new("ShipDetailUpdateJob", source, 250, |ship| {
            ship.record.parse().unwrap_or_default()
        })
    }

    /// For `vessels.toml`.
    pub fn of_vessels(source: Ships) -> Self {
        Self::new("VesselJob", source, 25, |ship| {
            let name = &ship.record.parse::<Value>().unwrap_or_default()["ShipName"];
            json!({ "id": ship.key, "name": name, "flag": "PAN", "updatedAt": ship.changed_at })
        })
    }

    fn new(job: &'static str, source: Ships, a_day: u32, record: fn(&Ship) -> Value) -> Self {
        source.replace([]);
        let (size, days, edits, ships, vanished, omitted) = Default::default();
        Self { job, source, record, a_day, size, days, edits, ships, vanished, omitted }
    }

    /// What should be stored under each key.
    pub fn records(&self) -> BTreeMap<String, Value> {
        self.ships.borrow().iter().map(|(key, ship)| (key.clone(), (self.record)(ship))).collect()
    }

    /// Fills a past day that no run has covered, and returns it.
    pub fn add_day(&self) -> NaiveDate {
        self.days.update(|days| days + DAYS_APART);
        let day = Utc::now().date_naive() - TimeDelta::days(DAYS_APART + self.days.get());
        // From 06:00 to 10:00 UTC is in this day in both zones. The changes are spread out, so that
        // halving the window divides them.
        let first = day.and_time(NaiveTime::MIN).and_utc() + TimeDelta::hours(6);
        for index in 0..self.a_day {
            self.add(1, first + TimeDelta::seconds((4 * 3600 / self.a_day * index).into()));
        }
        day
    }

    pub fn add_fresh(&self) {
        self.add(self.a_day / 12, just_now());
    }

    /// Renames a few old ships, spread over the fleet.
    pub fn edit_some(&self) {
        for _ in 0..self.size.get().min(3) {
            self.edit(&imo_number(self.edits.get() * 37 % self.size.get()));
        }
    }

    /// Edits the first ship of a listing, which so leaves it.
    pub fn shift(&self, window: Range<DateTime<Utc>>) {
        let is_listed = |ship: &&Ship| {
            window.contains(&ship.changed_at) && !self.vanished.borrow().contains(&ship.key)
        };
        let first = self.ships.borrow().values().find(is_listed).map(|ship| ship.key.clone());
        first.iter().for_each(|key| self.edit(key));
    }

    pub fn vanish(&self, key: &str) {
        self.source.remove(key);
        self.vanished.borrow_mut().insert(key.into());
    }

    /// Replaces the source's faults, apart from the omitted ships.
    pub fn misbehave(&self, faults: Faults) {
        self.source.set_faults(Faults { omitted: self.omitted.borrow().clone(), ..faults });
    }

    pub fn omit_newest(&self) {
        self.omitted.borrow_mut().insert(imo_number(self.size.get() - 1));
        self.misbehave(Faults::default());
    }

    fn edit(&self, key: &str) {
        self.edits.update(|edits| edits + 1);
        if !self.vanished.borrow().contains(key) {
            // Versions are in milliseconds.
            let later = self.ships.borrow()[key].changed_at + TimeDelta::milliseconds(1);
            self.put(Ship::new(key, &format!("EDIT {}", self.edits.get()), just_now().max(later)));
        }
    }

    fn add(&self, count: u32, changed_at: DateTime<Utc>) {
        let first = self.size.replace(self.size.get() + count);
        for index in first..first + count {
            self.put(Ship::new(&imo_number(index), &format!("SHIP {index}"), changed_at));
        }
    }

    fn put(&self, ship: Ship) {
        self.source.put(ship.clone());
        self.ships.borrow_mut().insert(ship.key.clone(), ship);
    }
}

/// Inside the window of a run that starts now, whose end is a whole second.
fn just_now() -> DateTime<Utc> {
    Utc::now() - TimeDelta::seconds(2)
}
