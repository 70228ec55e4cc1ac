//! Property tests that apply random sequences of top-ups, spends and refunds to a wallet's lots.
//! Set `LOTS_SEED` to try other sequences.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use makegood_core::time::DateTime;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use rust_decimal::Decimal;

use super::{
    allocation::{Move, Part, WalletState, take_last},
    funding::Spent,
    lot::{Lot, LotId, LotOrigin},
    valuation::{self, Figures, Line, Lines},
};
use crate::{
    Account::{self, Bonus, Paid},
    Balance, ChargeId, Price,
};

/// One random action in a property test. `which` picks an earlier charge, grant or spend, and
/// `days` is the time until the bonus cans expire. There is no step for a hold, because a hold
/// changes lots just as a spend followed by a reversal does.
#[derive(Clone, Copy, Debug)]
enum Step {
    Buy {
        cans: i64,
        bonus: i64,
        days: Option<i64>,
    },
    Close,
    Grant {
        cans: i64,
        days: Option<i64>,
    },
    Adjust {
        account: Account,
        cans: i64,
    },
    Spend {
        cans: i64,
        first: Account,
    },
    Reverse {
        which: usize,
    },
    ReversePart {
        which: usize,
        cans: i64,
    },
    TakeBack {
        which: usize,
    },
    /// The first `Merge` puts the current member aside and continues with a new member. The next
    /// `Merge` merges the member who was put aside into the current member.
    Merge,
    Refund {
        which: usize,
        percent: i64,
    },
    Wait {
        days: i64,
    },
}

#[derive(Clone)]
struct Scenario {
    state: WalletState,
    entry: i64,
    charges: Vec<[LotId; 2]>,
    /// The grants that have not been taken back.
    grants: Vec<Part>,
    /// The spends that are not reversed in full. Each has a payee.
    spends: Vec<Gift>,
    moves: Vec<Move>,
    /// The balance according to a simple model that has no lots, as `[paid, bonus, debt]`. A test
    /// compares the real balance with it.
    plain: [i64; 3],
    has_reversed: bool,
    /// Another member, who is still to be merged into this one.
    aside: Option<Box<Scenario>>,
}

#[derive(Clone)]
struct Gift {
    entry: i64,
    moves: Vec<Move>,
    /// The cans that remain spent, in the order taken.
    kept: Vec<Part>,
}

impl Scenario {
    fn of(steps: &[Step]) -> Self {
        let state = WalletState::new(Balance::default(), DateTime::UNIX_EPOCH);
        let (charges, grants, spends, moves, plain, has_reversed, aside) = Default::default();
        let mut scenario =
            Self { state, entry: 0, charges, grants, spends, moves, plain, has_reversed, aside };
        steps.iter().for_each(|step| scenario.take(*step));
        scenario
    }

    fn take(&mut self, step: Step) {
        let ends = |days: Option<i64>| days.map(|days| self.state.now + TimeDelta::days(days));
        match step {
            Step::Buy { cans, bonus, days } => {
                let (id, expires_at) = (ChargeId::generate(), ends(days));
                let price = price(self.charges.len());
                let paid = self.credit(Lot::bought(&id, cans, &price, false));
                let bonus = self.credit(Lot { expires_at, ..Lot::earned(&id, bonus, 0, false) });
                self.charges.push([paid, bonus]);
            }
            Step::Grant { cans, days } => {
                let lot = Lot { expires_at: ends(days), ..Lot::new(LotOrigin::Grant, Bonus, cans) };
                let id = self.credit(lot);
                self.grants.push((id, cans));
            }
            Step::TakeBack { which } if !self.grants.is_empty() => {
                let grant = self.grants.remove(which % self.grants.len());
                self.post(|state, entry| state.refund(entry, &[grant], &[]).unwrap());
                self.plain_take(&[(Bonus, grant.1)]);
            }
            Step::Adjust { account, cans: cans @ 0.. } => {
                self.credit(Lot::new(LotOrigin::Adjustment, account, cans));
            }
            Step::Adjust { account, cans } => {
                let origin = LotOrigin::Adjustment;
                self.post(|state, entry| state.deduct(entry, origin, account, -cans).unwrap());
                self.plain_take(&[(account, -cans)]);
            }
            Step::Spend { cans, first }
                if cans <= self.state.balance.paid + self.state.balance.bonus =>
            {
                let moves = self.post(|state, _| state.spend(cans, first).unwrap());
                let mut kept = Vec::from_iter(moves.iter().map(|it| (it.lot, -it.cans)));
                kept.sort_by_key(|(id, _)| {
                    (id.account != first, self.state.lots[id].order_of_use())
                });
                self.spends.push(Gift { entry: self.entry, moves, kept });
                self.plain_take(&[(first, cans)]);
            }
            Step::Spend { cans, first } => assert!(self.state.spend(cans, first).is_err()),
            Step::Reverse { which } => self.take(Step::ReversePart { which, cans: i64::MAX }),
            Step::ReversePart { which, cans } if !self.spends.is_empty() => {
                let which = which % self.spends.len();
                let parts = take_last(&mut self.spends[which].kept, cans);
                self.spends.retain(|spend| !spend.kept.is_empty());
                self.post(|state, _| state.give_back(parts.clone()).unwrap());
                self.plain_return(&parts);
            }
            Step::Merge => match self.aside.take() {
                Some(source) => self.merge(*source),
                None => {
                    let mut next = Self { entry: self.entry, ..Self::of(&[]) };
                    next.state.now = self.state.now;
                    self.aside = Some(Box::new(std::mem::replace(self, next)));
                }
            },
            Step::Refund { which, percent } if !self.charges.is_empty() => {
                let lots = self.charges[which % self.charges.len()].map(|id| &self.state.lots[&id]);
                self.refund(lots.map(|lot| (lot.id, lot.cans * percent / 100 - lot.refunded)));
            }
            Step::Close => drop(self.post(|state, _| state.forfeit().unwrap())),
            Step::Wait { days } => {
                self.state.now += TimeDelta::days(days);
                self.post(|_, _| {});
            }
            Step::ReversePart { .. } | Step::TakeBack { .. } | Step::Refund { .. } => {}
        }
    }

    fn merge(&mut self, mut source: Self) {
        source.take(Step::Wait { days: (self.state.now - source.state.now).num_days() });
        let lots = Vec::from_iter(source.state.lots.values().cloned());
        source.post(|state, _| state.empty());
        self.post(|state, _| state.absorb(lots).unwrap());
        self.charges.extend(source.charges);
        self.grants.extend(source.grants);
        self.spends.splice(..0, source.spends);
        self.moves.extend(source.moves);
        let [paid, bonus, debt] = source.plain;
        self.plain_add(Paid, paid);
        self.plain_add(Bonus, bonus);
        self.plain_take(&[(Paid, debt)]);
        self.has_reversed |= source.has_reversed;
    }

    /// Changes each lot's refunded cans by the given number. A negative number reverses a refund.
    fn refund(&mut self, parts: [Part; 2]) {
        let sizes = parts.map(|(id, cans)| (id, cans.abs()));
        if parts.iter().any(|(_, cans)| *cans < 0) {
            self.post(|state, _| state.reverse_refund(&sizes).unwrap());
            self.plain_return(&sizes);
        } else {
            self.post(|state, entry| state.refund(entry, &sizes, &[]).unwrap());
            self.plain_take(&sizes.map(|(id, cans)| (id.account, cans)));
        }
    }

    fn credit(&mut self, lot: Lot) -> LotId {
        let (account, cans) = (lot.id.account, lot.cans);
        self.post(|state, entry| state.credit(entry, vec![lot]).unwrap());
        self.plain_add(account, cans);
        LotId { entry: self.entry, account }
    }

    fn post(&mut self, movement: impl FnOnce(&mut WalletState, i64)) -> Vec<Move> {
        self.entry += 1;
        movement(&mut self.state, self.entry);
        let moves = self.state.take_moves();
        self.state.expire().unwrap();
        self.moves.extend(moves.iter().cloned().chain(self.state.take_moves()));
        moves
    }

    fn plain_add(&mut self, account: Account, cans: i64) {
        for _ in 0..cans {
            match self.plain[2] {
                0 => self.plain[account as usize] += 1,
                _ => self.plain[2] -= 1,
            }
        }
    }

    fn plain_return(&mut self, parts: &[Part]) {
        parts.iter().for_each(|(id, cans)| self.plain_add(id.account, *cans));
        self.has_reversed = true;
    }

    fn plain_take(&mut self, parts: &[(Account, i64)]) {
        let mut take = |place: usize| (self.plain[place] > 0).then(|| self.plain[place] -= 1);
        let cans =
            parts.iter().flat_map(|&(account, cans)| (0..cans).map(move |_| account as usize));
        let missing = cans.filter(|&place| take(place).is_none()).count();
        let owed = (0..missing).filter(|_| take(0).or_else(|| take(1)).is_none()).count();
        self.plain[2] += owed as i64;
    }

    /// Computes what each spend is worth to its payee at this point in the scenario.
    fn gifts(&self) -> Lines {
        let (mut given, mut spends) = (Lines::new(), BTreeMap::<_, Vec<Spent>>::new());
        for Gift { entry: spend, moves, kept } in &self.spends {
            for Move { lot, cans, worth, .. } in moves {
                let gross_amount = worth.as_ref().map_or(Decimal::ZERO, |worth| -worth.amount);
                let figures = Figures { gross_cans: -cans, gross_amount, ..Figures::default() };
                given.insert(Line::of(*spend, &self.state.lots[lot]), figures);
                spends.entry(*lot).or_default();
            }
            kept.iter()
                .for_each(|(lot, cans)| spends.entry(*lot).or_default().push((*spend, *cans)));
        }
        valuation::lines(&given, &self.state.lots, &spends)
    }

    fn balance(&self) -> [i64; 3] {
        [self.state.balance.paid, self.state.balance.bonus, self.state.balance.debt]
    }
}

/// The price of the nth charge. Charges alternate between two currencies.
fn price(nth: usize) -> Price {
    let (amount, currency) = [("9.99", "USD"), ("10000", "KRW")][nth % 2];
    Price::new(amount.parse().unwrap(), currency.parse().unwrap())
}

/// Generates a random sequence of steps. With `expiring`, cans can also expire or be forfeited.
fn steps(expiring: bool) -> impl Strategy<Value = Vec<Step>> {
    let days = move || prop::option::of(1..5_i64).prop_map(move |days| days.filter(|_| expiring));
    let account = || prop::sample::select(Account::ALL);
    let percent = prop_oneof![Just(0), Just(100), 0..=100_i64];
    let step = prop_oneof![
        2 => (1..100_i64, 1..30_i64, days()).prop_map(|(cans, bonus, days)| Step::Buy { cans, bonus, days }),
        1 => (1..60_i64, days()).prop_map(|(cans, days)| Step::Grant { cans, days }),
        1 => (account(), -60..40_i64).prop_map(|(account, cans)| Step::Adjust { account, cans }),
        3 => (1..90_i64, account()).prop_map(|(cans, first)| Step::Spend { cans, first }),
        1 => (0..50_usize).prop_map(|which| Step::Reverse { which }),
        1 => (0..50_usize, 1..50_i64).prop_map(|(which, cans)| Step::ReversePart { which, cans }),
        1 => prop_oneof![(0..50_usize).prop_map(|which| Step::TakeBack { which }), Just(Step::Merge)],
        3 => (0..50_usize, percent).prop_map(|(which, percent)| Step::Refund { which, percent }),
        1 => (1..5_i64).prop_map(move |days| if expiring && days == 4 { Step::Close } else { Step::Wait { days } }),
    ];
    prop::collection::vec(step, 0..50)
}

fn seeded() -> Config {
    let seed = std::env::var("LOTS_SEED").map_or(1, |seed| seed.parse().unwrap());
    Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn lots_stay_within_their_cans_and_add_up_to_the_balance(steps in steps(true)) {
        let mut scenario = Scenario::of(&[]);
        for step in steps {
            scenario.take(step);
            let mut sums = [0; 3];
            for lot in scenario.state.lots.values() {
                prop_assert!((0..=lot.cans - lot.refunded).contains(&lot.remaining), "{lot:?}");
                prop_assert!(lot.remaining == 0 || lot.shortfall() == 0, "{lot:?}");
                prop_assert!(lot.remaining == 0 || !lot.has_ended(scenario.state.now), "{lot:?}");
                sums[lot.id.account as usize] += lot.remaining;
                sums[2] += lot.debt;
            }
            prop_assert_eq!(sums, scenario.balance());
            prop_assert!(scenario.state.balance.keeps_the_rules());
        }
    }

    #[test]
    fn what_is_reversed_at_once_leaves_every_lot_and_payee_as_it_was(
        steps in steps(true),
        (which, percent, cans) in (0..50_usize, 0..=100_i64, 1..90_i64),
    ) {
        let before = Scenario::of(&steps);
        let mut spent = before.clone();
        spent.spends.clear();
        spent.take(Step::Spend { cans, first: Bonus });
        spent.take(Step::Reverse { which: 0 });
        prop_assert_eq!(&spent.state, &before.state);

        if let Some(lots) = before.charges.get(which % before.charges.len().max(1)) {
            let lots = lots.map(|id| &before.state.lots[&id]);
            let more = lots.map(|lot| (lot.id, (lot.cans - lot.refunded) * percent / 100));
            let mut refunded = before.clone();
            refunded.refund(more);
            refunded.refund(more.map(|(id, cans)| (id, -cans)));
            prop_assert_eq!(&refunded.state, &before.state);
            prop_assert_eq!(refunded.gifts(), before.gifts());
        }
    }

    #[test]
    fn a_partial_reversal_leaves_the_member_as_if_they_had_spent_less(
        steps in steps(true),
        (kept, returned, first) in (1..60_i64, 1..60_i64, prop::sample::select(Account::ALL)),
    ) {
        let mut reversed = Scenario::of(&steps);
        let (mut less, which) = (reversed.clone(), reversed.spends.len());
        if kept + returned <= reversed.state.balance.paid + reversed.state.balance.bonus {
            reversed.take(Step::Spend { cans: kept + returned, first });
            reversed.take(Step::ReversePart { which, cans: returned });
            less.take(Step::Spend { cans: kept, first });
            prop_assert_eq!(&reversed.state, &less.state);
            let cans = |it: &Scenario| Vec::from_iter(it.gifts().into_iter().map(|(line, it)| (line, it.cans)));
            prop_assert_eq!(cans(&reversed), cans(&less));
        }
    }

    #[test]
    fn with_no_expiry_only_a_reversal_tells_lots_from_three_numbers(steps in steps(false)) {
        let mut scenario = Scenario::of(&[]);
        let net = |[paid, bonus, debt]: [i64; 3]| paid + bonus - debt;
        for step in steps {
            scenario.take(step);
            prop_assert_eq!(net(scenario.balance()), net(scenario.plain));
            prop_assert!(scenario.has_reversed || scenario.balance() == scenario.plain);
        }
    }

    #[test]
    fn money_taken_is_what_is_outstanding_plus_what_has_left(steps in steps(true)) {
        let scenario = Scenario::of(&steps);
        for currency in [price(0).currency, price(1).currency] {
            let sum = |prices: Vec<Price>| -> Decimal {
                prices.iter().filter(|it| it.currency == currency).map(|it| it.amount).sum()
            };
            let unused = |lot: &Lot| Some(Price { amount: lot.worth(lot.remaining)?, ..lot.price.clone()? });
            let price_of = |[paid, _]: &[LotId; 2]| scenario.state.lots[paid].price.clone();
            let taken = sum(scenario.charges.iter().filter_map(price_of).collect());
            let moved = sum(scenario.moves.iter().filter_map(|it| it.worth.clone()).collect());
            prop_assert_eq!(taken + moved, sum(scenario.state.lots.values().filter_map(unused).collect()));
        }
    }

    #[test]
    fn gifts_are_worth_no_more_than_the_money_kept_and_lose_no_more_than_was_refunded(steps in steps(true)) {
        let mut scenario = Scenario::of(&[]);
        for step in steps {
            scenario.take(step);
            let gifts = scenario.gifts();
            for lot in scenario.state.lots.values() {
                let of_lot = gifts.iter().filter(|(line, _)| line.lot == lot.id);
                let sum = of_lot.fold(Figures::default(), |sum, (_, figures)| sum + *figures);
                let used_and_kept = lot.cans - lot.refunded - lot.remaining - lot.unused_and_gone();
                prop_assert!(sum.cans <= used_and_kept, "{sum:?} of {lot:?}");
                prop_assert!(sum.gross_cans - sum.cans <= lot.refunded, "{sum:?} of {lot:?}");
                if let Some(Price { amount, .. }) = &lot.price {
                    let kept_and_a_can = amount * Decimal::from(lot.cans - lot.refunded + 1);
                    prop_assert!(sum.amount * Decimal::from(lot.cans) <= kept_and_a_can, "{sum:?} of {lot:?}");
                }
            }
            for Gift { entry: spend, kept, .. } in &scenario.spends {
                let of_spend = gifts.iter().filter(|(line, _)| line.spend_id == *spend);
                let cans: i64 = of_spend.map(|(_, figures)| figures.cans).sum();
                let spent: i64 = kept.iter().map(|(_, cans)| cans).sum();
                prop_assert!((spent - scenario.state.balance.debt..=spent).contains(&cans), "spend {spend}");
            }
        }
    }
}

#[test]
fn cans_come_back_to_where_they_came_from() {
    use Step::*;
    let buy = |days| Buy { cans: 100, bonus: 10, days };
    let (grant, spend) = (|cans, days| Grant { cans, days }, |cans| Spend { cans, first: Bonus });
    let refund = |percent| Refund { which: 0, percent };
    for (steps, balance) in [
        (
            vec![buy(None), spend(110), refund(100), grant(110, None), Reverse { which: 0 }],
            [0, 110, 0],
        ),
        (vec![buy(None), spend(110), grant(500, None), refund(100), refund(0)], [0, 500, 0]),
        (vec![buy(None), grant(50, Some(1)), spend(55), Wait { days: 2 }], [100, 5, 0]),
        (vec![buy(Some(1)), Wait { days: 2 }, refund(100)], [0, 0, 0]),
        (vec![buy(Some(1)), Wait { days: 2 }, refund(100), refund(0)], [100, 0, 0]),
        (vec![buy(Some(1)), spend(4), Wait { days: 2 }, refund(50), refund(100)], [0, 0, 4]),
        (
            vec![
                grant(9, Some(1)),
                spend(9),
                Adjust { account: Paid, cans: -5 },
                Wait { days: 2 },
                Reverse { which: 0 },
            ],
            [0, 0, 5],
        ),
    ] {
        assert_eq!(Scenario::of(&steps).balance(), balance, "{steps:?}");
    }
}

#[test]
fn a_long_chain_of_shortfalls_is_followed_to_its_end() {
    let buy = Step::Buy { cans: 1, bonus: 0, days: None };
    let mut scenario = Scenario::of(&[buy, Step::Spend { cans: 1, first: Paid }]);
    for which in 0..1000 {
        scenario.take(buy);
        scenario.take(Step::Refund { which, percent: 100 });
    }
    let paying = Vec::from_iter(scenario.gifts().into_iter().filter(|(_, it)| it.cans == 1));
    assert_eq!(
        Vec::from_iter(paying.iter().map(|(line, _)| line.lot)),
        [scenario.charges[1000][0]]
    );
    scenario.take(Step::Reverse { which: 0 });
    assert_eq!(scenario.state.lots[&scenario.charges[1000][0]].remaining, 1);
}
