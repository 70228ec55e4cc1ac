//! Works out which charges a backfill must pay a bonus for. It writes nothing.
//!
//! The promotion's dates, `active` flag and caps are taken as they are now. Its other terms, such
//! as the bonus rate, are taken as they were when the payment was made. If the promotion was not
//! running then, the current terms apply.

use std::collections::HashMap;

use chrono::TimeDelta;
use makegood_core::{
    Result,
    db::{Conn, Tx},
    time::{DateTime, LATEST},
};
use makegood_providers::payment::Share;
use serde::Deserialize;

use crate::{
    ChargeId, Gateway, MemberId, ProductId,
    bonus::job::Earned,
    errors,
    member::{self, LockedMember},
    promotion::{
        Promotion, Rate,
        award::{Bonus, Offers},
        cap::{Cap, Use},
        eligibility::{self, Buyer},
        row::{self, Stored},
        versions::Versions,
    },
};

/// One batch searches at most this span of payment times. Without the limit, a search among
/// millions of charges that already have their bonus would time out, and the backfill would never
/// advance.
const WINDOW: TimeDelta = TimeDelta::days(1);

/// A backfill's progress through the charges, which it reads oldest payment first.
pub struct Walk {
    pub promotion_id: i64,
    pub after: Cursor,
    /// What is left of the totals that the operator approved after a preview. `None` means no
    /// limit.
    pub confirmed: Option<Confirmed>,
    /// Whether most charges of the last batch were owed a bonus. See [`Walk::lock_and_plan`].
    pub is_dense: bool,
    is_preview: bool,
    /// Bonuses that are owed but were not stored, because this is a preview or because another
    /// transaction had locked the member. They still count against the promotion's caps and its
    /// limit per member.
    reserved: Use,
    /// How many of those unstored bonuses each member has. The key is the member's id and
    /// `is_test`.
    reserved_for: HashMap<(MemberId, bool), i64>,
}

/// The totals that an operator confirmed after a preview. The backfill stops before exceeding them.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Confirmed {
    pub charges: i64,
    pub cans: i64,
}

pub struct Cursor {
    pub paid_at: DateTime,
    charge_id: String,
}

pub struct Due {
    pub earned: Earned,
    pub rate: Rate,
    pub paid_at: DateTime,
}

#[derive(Default)]
pub struct Plan {
    pub due: Vec<Due>,
    /// The cans of each bonus that was refused because it would exceed the promotion's caps.
    pub over_cap: Vec<i64>,
    pub smaller: i64,
    /// True if most of the batch's charges are owed a bonus.
    pub is_dense: bool,
    /// True if the plan stops early, because the next bonus would exceed the totals that the
    /// operator approved after a preview.
    pub has_grown: bool,
    /// Where the next batch starts, or `None` if this is the last.
    pub next: Option<Cursor>,
}

struct Completed {
    id: ChargeId,
    member_id: MemberId,
    product_id: ProductId,
    gateway: Gateway,
    cans: i64,
    bonus_cans: i64,
    is_test: bool,
    paid_at: DateTime,
    started_at: DateTime,
    is_implicit: bool,
    refunded_part: i64,
    refunded_whole: i64,
}

impl Cursor {
    /// A cursor just before all the charges that were paid at this time.
    pub fn at(paid_at: DateTime) -> Self {
        Self { paid_at, charge_id: String::new() }
    }
}

impl Confirmed {
    pub fn less(self, charges: i64, cans: i64) -> Self {
        Self { charges: self.charges.saturating_sub(charges), cans: self.cans.saturating_sub(cans) }
    }
}

impl Due {
    /// How much of the promotion's cap this bonus uses. A test payment uses none.
    pub fn cap_use(&self) -> Use {
        if self.earned.is_test { Use::default() } else { Use::one(self.earned.bonus.cans) }
    }
}

impl Walk {
    pub fn new(promotion_id: i64, after: Cursor, is_preview: bool) -> Self {
        let (reserved, reserved_for) = Default::default();
        Self {
            promotion_id,
            after,
            confirmed: None,
            is_dense: false,
            is_preview,
            reserved,
            reserved_for,
        }
    }

    pub fn reserve(&mut self, due: &Due) {
        self.reserved = self.reserved + due.cap_use();
        let Earned { member_id, is_test, .. } = &due.earned;
        *self.reserved_for.entry((member_id.clone(), *is_test)).or_default() += 1;
    }

    /// Fails if the promotion is switched off, unless this is a preview. An operator can therefore
    /// stop a running backfill by switching the promotion off.
    pub fn check_switch(&self, promotion: &Promotion) -> Result<()> {
        if promotion.active || self.is_preview {
            return Ok(());
        }
        Err(errors::promotion_off(promotion.id))
    }

    /// Decides which of the next `size` charges are owed a bonus, without locking anything. A
    /// concurrent refund or top-up can make the result out of date.
    pub async fn preview(&self, conn: &mut Conn, size: u32) -> Result<Plan> {
        let stored = row::find(conn, self.promotion_id).await?;
        let charges = self.charges(conn, &stored, size).await?;
        let next = self.next_cursor(conn, &stored, charges.get(size as usize - 1)).await?;
        Ok(Plan { next, ..self.plan(conn, &stored, &charges, &[]).await? })
    }

    /// Decides which of the next `size` charges are owed a bonus, and locks their members. A member
    /// whom another transaction has locked is skipped, so pay only the members that this returns.
    ///
    /// Normally it decides twice. The first decision takes no locks, and finds the members who need
    /// locking. The second is made under those locks. If most of the previous batch was owed a
    /// bonus (`is_dense`), it skips the first decision and locks the members of all the charges.
    pub async fn lock_and_plan(&self, tx: &mut Tx, size: u32) -> Result<(Plan, Vec<LockedMember>)> {
        let stored = row::find(tx, self.promotion_id).await?;
        self.check_switch(&stored.promotion)?;
        let mut charges = self.charges(tx, &stored, size).await?;
        let (mut plan, mut locked) = (Plan::default(), Vec::new());
        let ids = if self.is_dense {
            Vec::from_iter(charges.iter().map(|charge| &charge.member_id))
        } else {
            plan = self.plan(tx, &stored, &charges, &[]).await?;
            Vec::from_iter(plan.due.iter().map(|due| &due.earned.member_id))
        };
        if !ids.is_empty() {
            locked = member::lock_free(tx, &ids).await?;
            // Decide again, because a charge may have been refunded or given a bonus before its
            // member was locked.
            charges = self.charges(tx, &stored, size).await?;
            plan = self.plan(tx, &stored, &charges, &locked).await?;
        }
        let next = self.next_cursor(tx, &stored, charges.get(size as usize - 1)).await?;
        Ok((Plan { next, is_dense: plan.due.len() * 2 > charges.len(), ..plan }, locked))
    }

    /// Decides which of `charges` are owed a bonus. `locked` has the member rows that the caller
    /// has already read. Any others are read here, without a lock.
    async fn plan(
        &self,
        conn: &mut Conn,
        stored: &Stored,
        charges: &[Completed],
        locked: &[LockedMember],
    ) -> Result<Plan> {
        if charges.is_empty() {
            return Ok(Plan::default());
        }
        let versions = Versions::since(conn, stored, self.after.paid_at).await?;
        let mut members = HashMap::<_, _>::from_iter(locked.iter().map(|it| (&it.id, it)));
        let ids = charges.iter().map(|charge| &charge.member_id);
        let unread = Vec::from_iter(ids.filter(|id| !members.contains_key(id)));
        let unlocked = member::peek(conn, &unread).await?;
        members.extend(unlocked.iter().map(|it| (&it.id, it)));

        let mut covered = Vec::new();
        for charge in charges.iter().filter(|charge| !charge.refunded().is_full()) {
            let Completed { is_test, paid_at, .. } = *charge;
            let made_at =
                eligibility::made_at(paid_at, (!charge.is_implicit).then_some(charge.started_at));
            let member = members[&charge.member_id];
            let buyer = Buyer { member, charge_id: Some(&charge.id), is_test, paid_at, made_at };
            let terms = versions.for_backfill(made_at, paid_at);
            let cans = buyer.earns(&terms, &charge.product_id, charge.gateway, charge.cans)?;
            if let Some(cans) = cans.filter(|cans| *cans > charge.bonus_cans) {
                covered.push((charge, Bonus::new(&terms, cans, stored.cap.as_ref()), buyer, terms));
            }
        }
        let asked = Vec::from_iter(covered.iter().map(|(.., buyer, terms)| (*buyer, terms)));
        let eligibilities = eligibility::check_all(conn, &asked).await?;

        let mut judged = Vec::new();
        let eligible = covered.into_iter().zip(eligibilities).filter(|(_, it)| it.admits(0));
        for ((charge, mut bonus, buyer, terms), eligibility) in eligible {
            // A partial refund can take the purchase below the promotion's `min_cans`. The charge
            // then falls back to another promotion's smaller bonus, so load those bonuses. This
            // costs a query, so do it only if the charge has a refund or is about to be paid its
            // bonus.
            let is_locked = locked.iter().any(|member| member.id == charge.member_id);
            if terms.min_cans.is_some() && (is_locked || !charge.refunded().is_none()) {
                let Completed { ref product_id, gateway, cans, .. } = *charge;
                let offers = Offers::open_to(conn, buyer).await?;
                bonus.tiers = offers.tiers(&terms, product_id, gateway, cans)?;
            }
            if bonus.refunded(charge.refunded()) < bonus.cans {
                judged.push((charge, bonus, terms.rate(), eligibility));
            }
        }
        Ok(self.allot(judged, stored.cap))
    }

    /// Goes through the qualifying charges in order, and gives each its bonus if the caps and the
    /// limit per member still have room.
    fn allot(
        &self,
        judged: Vec<(&Completed, Bonus, Rate, eligibility::Eligibility)>,
        cap: Option<Cap>,
    ) -> Plan {
        let (mut plan, mut used, mut given) = (Plan::default(), self.reserved, HashMap::new());
        let mut left = self.confirmed;
        for (charge, bonus, rate, eligibility) in judged {
            let Completed { is_test, paid_at, ref member_id, .. } = *charge;
            let earlier = self.reserved_for.get(&(member_id.clone(), is_test));
            let unsaved = given.entry((member_id, is_test)).or_insert(earlier.map_or(0, |it| *it));
            if !eligibility.admits(*unsaved) {
                continue;
            }
            let (charge_id, member_id) = (charge.id.clone(), member_id.clone());
            let earned =
                Earned { charge_id, member_id, is_test, bonus, refunded: charge.refunded() };
            let due = Due { earned, rate, paid_at };
            if charge.bonus_cans > 0 {
                plan.smaller += 1;
            } else if is_test || cap.is_none_or(|cap| cap.fits(used + due.cap_use())) {
                left = left.map(|left| left.less(1, due.earned.cans()));
                if left.is_some_and(|left| left.charges < 0 || left.cans < 0) {
                    return Plan { has_grown: true, ..plan };
                }
                (*unsaved, used) = (*unsaved + 1, used + due.cap_use());
                plan.due.push(due);
            } else {
                plan.over_cap.push(due.earned.bonus.cans);
            }
        }
        plan
    }

    /// Reads the next charges that have no bonus. For a preview, it also reads the charges that got
    /// a bonus from another promotion.
    async fn charges(&self, conn: &mut Conn, stored: &Stored, most: u32) -> Result<Vec<Completed>> {
        let query = sqlx::query_as!(
            Completed,
            "SELECT c.id AS `id: _`, member_id AS `member_id: _`, product_id AS `product_id: _`,
                    gateway AS `gateway: _`, cans, bonus_cans, is_test AS `is_test: _`,
                    paid_at AS `paid_at!`, c.created_at AS started_at, implicit AS `is_implicit: _`,
                    refunded_part, refunded_whole
             FROM charge AS c FORCE INDEX (by_paid_at)
             STRAIGHT_JOIN payment ON payment.payment_key = c.payment_key
             WHERE (paid_at > ? OR (paid_at = ? AND c.id > ?)) AND paid_at < ?
               AND (bonus_cans = 0 OR (? AND ? <> (
                 SELECT event_id FROM charge_event_job WHERE charge_id = c.id)))
             ORDER BY paid_at, c.id LIMIT ?",
            self.after.paid_at,
            self.after.paid_at,
            self.after.charge_id,
            self.window_end(stored),
            self.is_preview,
            self.promotion_id,
            most
        );
        Ok(query.fetch_all(conn).await?)
    }

    fn window_end(&self, stored: &Stored) -> DateTime {
        stored.promotion.ends_at.unwrap_or(LATEST).min(self.after.paid_at + WINDOW)
    }

    /// Returns where the next batch starts. If this batch was full, `last` is its last charge, and
    /// the next batch starts after it. Otherwise the next batch starts at the first payment after
    /// this batch's [`WINDOW`]. Returns `None` if no such payment was made before the promotion's
    /// end.
    async fn next_cursor(
        &self,
        conn: &mut Conn,
        stored: &Stored,
        last: Option<&Completed>,
    ) -> Result<Option<Cursor>> {
        if let Some(last) = last {
            return Ok(Some(Cursor { paid_at: last.paid_at, charge_id: last.id.to_string() }));
        }
        let query = sqlx::query_scalar!(
            "SELECT MIN(paid_at) AS `next: DateTime` FROM charge WHERE paid_at >= ? AND paid_at < ?",
            self.window_end(stored),
            stored.promotion.ends_at.unwrap_or(LATEST)
        );
        Ok(query.fetch_one(conn).await?.map(Cursor::at))
    }
}

impl Completed {
    fn refunded(&self) -> Share {
        Share::new(self.refunded_part, self.refunded_whole).unwrap_or(Share::NONE)
    }
}
