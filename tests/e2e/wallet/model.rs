//! Random top-ups, spends, reversals, grants and refunds, against a model that moves one can at a
//! time and knows no lots. Only a reversal after a shortfall may split the same net otherwise.
//! `MODEL_SEED` runs another sequence.

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedMutRandom};

use super::till::*;

const MEMBERS: [&str; 3] = ["a01", "b2", "c3"];
const STEPS: usize = 300;
const PAID: usize = 0;
const BONUS: usize = 1;
const DEBT: usize = 2;

#[derive(Clone, Copy, Default)]
struct Purse([i64; 3]);

struct Purchase {
    member: usize,
    paid: Paid,
    refunded_won: i64,
    bonus_is_paid: bool,
}

struct Spent {
    member: usize,
    key: String,
    reply: Value,
    /// From the paid and bonus balances, until it is reversed.
    taken: [i64; 2],
}

struct Run {
    world: World,
    random: StdRng,
    purses: [Purse; 3],
    has_been_refunded: [bool; 3],
    purchases: Vec<Purchase>,
    spends: Vec<Spent>,
}

impl Purse {
    fn net(self) -> i64 {
        self.0[PAID] + self.0[BONUS] - self.0[DEBT]
    }

    fn credit(&mut self, cans: [i64; 2]) {
        for account in [PAID, BONUS] {
            for _ in 0..cans[account] {
                match self.0[DEBT] {
                    0 => self.0[account] += 1,
                    _ => self.0[DEBT] -= 1,
                }
            }
        }
    }

    /// Takes a can from the first of `accounts` that has one.
    fn take(&mut self, accounts: &[usize]) -> Option<usize> {
        let account = *accounts.iter().find(|&&account| self.0[account] > 0)?;
        self.0[account] -= 1;
        Some(account)
    }

    fn take_back(&mut self, cans: [i64; 2]) {
        let mut missing = 0;
        for account in [PAID, BONUS] {
            missing += (0..cans[account]).filter(|_| self.take(&[account]).is_none()).count();
        }
        let owed = (0..missing).filter(|_| self.take(&[PAID, BONUS]).is_none()).count();
        self.0[DEBT] += owed as i64;
    }
}

impl Purchase {
    /// The paid and bonus cans that the member should have had from it.
    fn worth(&self) -> [i64; 2] {
        let bonus = if self.bonus_is_paid { 10 } else { 0 };
        [100, bonus].map(|cans| cans - cans * self.refunded_won / 10_000)
    }
}

impl Run {
    async fn top_up(&mut self, member: usize, bonus_is_paid: bool) {
        if !bonus_is_paid {
            self.world.break_payouts().await;
        }
        let paid = self.world.top_up(MEMBERS[member]).await;
        if !bonus_is_paid {
            self.world.mend_payouts().await;
        }
        let purchase = Purchase { member, paid, refunded_won: 0, bonus_is_paid };
        self.purses[member].credit(purchase.worth());
        self.purchases.push(purchase);
    }

    async fn pay_bonuses(&mut self) {
        self.world.make_jobs_due().await;
        self.world.work().await;
        for purchase in self.purchases.iter_mut().filter(|purchase| !purchase.bonus_is_paid) {
            purchase.bonus_is_paid = true;
            self.purses[purchase.member].credit([0, purchase.worth()[BONUS]]);
        }
    }

    async fn refund(&mut self) {
        let Some(purchase) = self.purchases.choose_mut(&mut self.random) else { return };
        let won = self.random.random_range(1..14_000);
        self.world.refund(&purchase.paid, won).await;
        let before = purchase.worth();
        purchase.refunded_won = (purchase.refunded_won + won).min(10_000);
        let lost = [PAID, BONUS].map(|account| before[account] - purchase.worth()[account]);
        self.purses[purchase.member].take_back(lost);
        self.has_been_refunded[purchase.member] = true;
    }

    async fn spend(&mut self, member: usize, key: String) {
        let cans = self.random.random_range(1..150);
        let reply = self.world.spend(&key, MEMBERS[member], cans).await;
        let (mut purse, mut taken) = (self.purses[member], [0; 2]);
        for _ in 0..cans {
            let Some(account) = purse.take(&[BONUS, PAID]) else {
                return drop(reply.problem(422, "too_few_cans"));
            };
            taken[account] += 1;
        }
        self.purses[member] = purse;
        self.spends.push(Spent { member, key, reply: reply.expect(200), taken });
    }

    async fn reverse(&mut self) {
        let Some(spent) = self.spends.choose_mut(&mut self.random) else { return };
        self.world.app_server(reverse_request(&spent.reply)).await.expect(200);
        let purse = &mut self.purses[spent.member];
        purse.credit(std::mem::take(&mut spent.taken));
        if self.has_been_refunded[spent.member] {
            let stored = Purse(self.world.wallet(MEMBERS[spent.member]).await);
            assert_eq!(stored.net(), purse.net());
            *purse = stored;
        }
    }

    async fn grant(&mut self, member: usize, key: String) {
        let cans = self.random.random_range(1..30);
        self.world.app_server(grant_request(&key, MEMBERS[member], cans)).await.expect(200);
        self.purses[member].credit([0, cans]);
    }

    async fn repeat(&mut self) {
        if let Some(Spent { member, key, reply, taken }) = self.spends.choose_mut(&mut self.random)
        {
            let again = self.world.spend(key, MEMBERS[*member], reply["cans"].as_i64().unwrap());
            match taken {
                [0, 0] => drop(again.await.problem(409, "spend_reversed")),
                _ => assert_eq!(again.await.expect(200), *reply),
            }
        }
        if let Some(Purchase { paid, .. }) = self.purchases.choose_mut(&mut self.random) {
            self.world.webhook(paid).await.expect(200);
            self.world.verify(paid).await.expect(200);
        }
    }
}

#[tokio::test]
async fn the_wallet_agrees_with_a_simple_model() {
    let seed = std::env::var("MODEL_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (world, random) = (World::promotion().await, StdRng::seed_from_u64(seed));
    let (purses, has_been_refunded, purchases, spends) = Default::default();
    let mut run = Run { world, random, purses, has_been_refunded, purchases, spends };
    for member in MEMBERS {
        run.world.wallet(member).await;
    }
    for step in 0..STEPS {
        let member = run.random.random_range(0..MEMBERS.len());
        match run.random.random_range(0..20) {
            0..2 => run.top_up(member, true).await,
            2 => run.top_up(member, false).await,
            3 => run.pay_bonuses().await,
            4..9 => run.refund().await,
            9..16 => run.spend(member, step.to_string()).await,
            16 => run.reverse().await,
            17 => run.grant(member, step.to_string()).await,
            _ => run.repeat().await,
        }
        let stored = "SELECT paid_cans, bonus_cans, debt_cans FROM member ORDER BY id";
        let modelled =
            run.purses.map(|Purse([paid, bonus, debt])| format!("{paid} {bonus} {debt}"));
        assert_eq!(run.world.db.rows(stored).await, modelled, "seed {seed}, step {step}");
    }
    run.world.assert_audit_passes().await;
    for reached in ["debt_change > 0", "debt_change < 0", "kind = 'SPEND_REVERSAL'"] {
        let entries = run.world.db.count(&format!("ledger_entry WHERE {reached}")).await;
        assert!(entries > 0, "seed {seed} made no entry with {reached}");
    }
}
