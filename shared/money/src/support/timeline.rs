//! Lists everything that is known about a member's payments, newest first.
//!
//! An unpaid charge is shown only until Makegood hears of a payment for it. The payment's entry
//! then replaces the charge's, so that a charge which may have been paid is never shown as unpaid.

use std::collections::BTreeSet;

use makegood_core::{
    Db, Error, Result,
    db::Conn,
    page::{self, Page, Paging},
    time::{DateTime, EARLIEST, LATEST},
};
use makegood_providers::payment::{PaymentKey, Reference, Share};

use super::lookup;
use crate::{
    ChargeId, Gateway, MemberId,
    charge::{self, Charge},
    payment,
    refund_request::{self, list::RefundRequest},
    unapplied::list::{self as unapplied, Unapplied},
};

/// A search shows at most this many entries of each kind.
const MAX_FOUND: u32 = 20;

#[derive(Debug)]
pub struct Entry {
    pub at: DateTime,
    pub event: Event,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a page holds only a few")]
pub enum Event {
    /// A charge for which Makegood has heard of no payment.
    Started(Charge),
    Waiting(Recheck),
    Credited(TopUp),
    /// A payment that was refunded in full before it could be credited. The string is the
    /// provider's id for the payment.
    NeverCredited(Charge, String),
    /// A payment that was put up for an operator's review. Its review item may be open or closed.
    Listed(Listed),
    /// A refund that an operator made in Makegood. A refund made at the provider has no entry of
    /// its own, and is shown as part of the `Credited` entry.
    Refund(RefundRequest),
}

/// A payment that its provider has not confirmed.
#[derive(Debug)]
pub struct Recheck {
    pub member_id: Option<MemberId>,
    pub gateway: Gateway,
    pub provider_id: String,
    pub charge: Option<Charge>,
    pub last_result: Option<String>,
    /// When the payment will next be looked up, or `None` if the recheck was given up.
    pub due_at: Option<DateTime>,
}

#[derive(Debug)]
pub struct TopUp {
    pub charge: Charge,
    pub provider_id: String,
    /// Google's order id, which members can find on their receipt email.
    pub store_order_id: Option<String>,
    /// The bonus cans that were withheld or taken back because of refunds.
    pub refunded_bonus_cans: i64,
    pub last_refunded_at: Option<DateTime>,
    /// True if an operator's refund has taken the cans, but the provider has not yet confirmed that
    /// the money went back.
    pub has_pending_refund: bool,
}

#[derive(Debug)]
pub struct Listed {
    pub item: Unapplied,
    pub charge: Option<Charge>,
    pub refunded: Share,
    pub is_credited: bool,
    pub has_pending_refund: bool,
}

/// An entry's sort position. `key` is a letter that names the entry's table, followed by its id.
struct Place {
    at: DateTime,
    key: String,
}

pub async fn of_member(db: &Db, member_id: &MemberId, paging: &Paging) -> Result<Page<Entry>> {
    let before = match paging.cursor.as_deref().map(page::parse_pair).transpose()? {
        Some((micros, key)) => {
            let at = DateTime::from_timestamp_micros(micros).unwrap_or(LATEST);
            Place { at: at.clamp(EARLIEST, LATEST), key }
        }
        None => Place::first(),
    };
    db.snapshot(async |conn| {
        let places = places(conn, member_id, None, &before, paging.rows()?).await?;
        let Page { items, next_cursor } =
            paging.page(places, |it| format!("{}_{}", it.at.timestamp_micros(), it.key));
        Ok(Page { items: load_all(conn, items).await?, next_cursor })
    })
    .await
}

/// Returns the timeline entries for the charges and payments that a search for `text` found.
pub async fn of_search(db: &Db, text: &str, found: &lookup::Matches) -> Result<Vec<Entry>> {
    db.snapshot(async |conn| {
        let mut all = Vec::new();
        for lookup::ChargeRecord { charge, .. } in &found.charges {
            let (member_id, id) = (&charge.member_id, Some(&charge.charge_id));
            all.extend(places(conn, member_id, id, &Place::first(), MAX_FOUND).await?);
        }
        for id in found.unapplied_ids.iter().take(MAX_FOUND as usize) {
            let at = unapplied::find(conn, *id).await?.created_at;
            all.push(Place { at, key: format!("u{id}") });
        }
        all.extend(rechecks_of(conn, text).await?);
        all.sort_by(|one, other| (other.at, &other.key).cmp(&(one.at, &one.key)));
        all.dedup_by(|one, other| one.key == other.key);
        load_all(conn, all).await
    })
    .await
}

/// Counts the member's payments that may still be credited, up to [`MAX_FOUND`]: those that wait for
/// their provider, and those that wait for an operator.
pub async fn count_uncredited(db: &Db, member_id: &MemberId) -> Result<usize> {
    let entries = db.snapshot(async |conn| {
        let query = sqlx::query_as!(
            Place,
            "SELECT t.created_at AS `at!: DateTime`, CONCAT('t', t.id) AS `key!: String`
             FROM member STRAIGHT_JOIN task AS t FORCE INDEX (by_member) ON t.member_id = member.id
             WHERE (member.id = ? OR member.merged_into = ?) AND t.kind = 'RECHECK' AND t.status = 'OPEN'
             UNION ALL
             SELECT created_at, CONCAT('u', id) FROM unapplied_payment FORCE INDEX (by_member)
             WHERE member_id = ? AND status = 'OPEN' AND notice = ''
             LIMIT ?",
            member_id,
            member_id,
            member_id,
            MAX_FOUND
        );
        let places = query.fetch_all(&mut *conn).await?;
        load_all(conn, places).await
    });
    let entries = entries.await?;
    // One payment can have both a recheck and a review item, so count distinct payment ids.
    let ids = entries.iter().filter_map(|entry| match &entry.event {
        Event::Waiting(recheck) => Some(&recheck.provider_id),
        Event::Listed(it) if !it.is_credited => Some(&it.item.evidence.reference().provider_id),
        _ => None,
    });
    Ok(BTreeSet::from_iter(ids).len())
}

/// Loads the details that the timeline shows for a completed charge.
pub async fn top_up(db: &Db, charge: &Charge) -> Result<TopUp> {
    db.read(async |conn| describe(conn, charge.clone()).await).await
}

impl Place {
    fn first() -> Self {
        Self { at: LATEST, key: String::new() }
    }
}

/// Finds the positions of the member's next `rows` timeline entries, newest first. When members are
/// merged, their tasks keep the old member id. So this also searches for rechecks under the ids
/// that were merged into this member.
///
/// A member can have many charges and refunds, so the query reads only about one page of them. Other
/// entries are rare, so it reads them all. To find payments that were refunded before being
/// credited, MySQL may start from the member's charges or from all such payments, whichever are fewer.
async fn places(
    conn: &mut Conn,
    member_id: &MemberId,
    charge_id: Option<&ChargeId>,
    before: &Place,
    rows: u32,
) -> Result<Vec<Place>> {
    let oldest = match charge_id {
        Some(_) => EARLIEST,
        None => oldest_top_up_of_page(conn, member_id, before, rows).await?,
    };
    let query = sqlx::query_as!(
        Place,
        "WITH other AS (
           SELECT t.created_at AS at, CONCAT('t', t.id) AS entry, t.charge_id
           FROM member JOIN (SELECT 'OPEN' AS status UNION ALL SELECT 'EXPIRED') AS unfinished
             STRAIGHT_JOIN task AS t FORCE INDEX (by_member) ON t.member_id = member.id
               AND t.kind = 'RECHECK' AND t.status = unfinished.status COLLATE utf8mb4_0900_bin
             LEFT JOIN charge ON charge.id = t.charge_id
           WHERE (member.id = ? OR member.merged_into = ?) AND NOT charge.status <=> 'COMPLETE'
           UNION ALL
           SELECT created_at, CONCAT('u', id), charge_id
           FROM unapplied_payment FORCE INDEX (by_member) WHERE member_id = ?
           UNION ALL
           SELECT p.created_at, CONCAT('p', p.payment_key), c.id
           FROM charge AS c FORCE INDEX (by_member, PRIMARY)
             JOIN payment AS p FORCE INDEX (by_refunded_charge) ON p.refunded_charge_id = c.id
           WHERE c.member_id = ? AND p.refunded_charge_id > '' AND p.refunded_part = p.refunded_whole
             AND NOT EXISTS (SELECT 1 FROM charge WHERE payment_key = p.payment_key)
             AND NOT EXISTS (SELECT 1 FROM unapplied_payment
                             WHERE payment_key = p.payment_key AND notice = '' AND charge_id = c.id))
         SELECT at AS `at!: DateTime`, entry AS `key!: String` FROM (
           SELECT at, entry, charge_id FROM other
           UNION ALL
           SELECT created_at, CONCAT('r', id), charge_id FROM refund_request FORCE INDEX (by_member_time)
           WHERE member_id = ? AND created_at BETWEEN ? AND ?
           UNION ALL
           SELECT completed_at, CONCAT('c', id), id FROM charge FORCE INDEX (by_member_time, PRIMARY)
           WHERE member_id = ? AND (? IS NULL OR id = ?) AND completed_at BETWEEN ? AND ?
           UNION ALL
           (SELECT created_at, CONCAT('c', id), id FROM charge FORCE INDEX (by_member_time, PRIMARY)
            WHERE member_id = ? AND (? IS NULL OR id = ?) AND completed_at IS NULL
              AND created_at <= ? AND (created_at < ? OR CONCAT('c', id) < ?)
              AND (SELECT COUNT(*) FROM other WHERE other.charge_id = charge.id) = 0
            ORDER BY created_at DESC, id DESC LIMIT ?)) AS entries
         WHERE (? IS NULL OR charge_id = ?) AND (at < ? OR at = ? AND entry < ?)
         ORDER BY at DESC, entry DESC LIMIT ?",
        member_id,
        member_id,
        member_id,
        member_id,
        member_id,
        oldest,
        before.at,
        member_id,
        charge_id,
        charge_id,
        oldest,
        before.at,
        member_id,
        charge_id,
        charge_id,
        before.at,
        before.at,
        before.key,
        rows,
        charge_id,
        charge_id,
        before.at,
        before.at,
        before.key,
        rows
    );
    Ok(query.fetch_all(conn).await?)
}

/// Returns a time far enough back that the top-ups completed since then fill the page. [`places`]
/// reads all top-ups back to this time. A `LIMIT` there could skip a top-up, because the index and
/// the timeline sort top-ups with equal times differently.
async fn oldest_top_up_of_page(
    conn: &mut Conn,
    member_id: &MemberId,
    before: &Place,
    rows: u32,
) -> Result<DateTime> {
    let query = sqlx::query_scalar!(
        "SELECT completed_at AS `at!: DateTime` FROM charge FORCE INDEX (by_member_time)
         WHERE member_id = ? AND completed_at < ? ORDER BY completed_at DESC LIMIT 1 OFFSET ?",
        member_id,
        before.at,
        rows
    );
    Ok(query.fetch_optional(conn).await?.unwrap_or(EARLIEST))
}

async fn rechecks_of(conn: &mut Conn, provider_id: &str) -> Result<Vec<Place>> {
    let query = sqlx::query_as!(
        Place,
        "SELECT created_at AS at, CONCAT('t', id) AS `key!: String` FROM task FORCE INDEX (by_subject)
         WHERE subject = ? AND kind = 'RECHECK' AND status <> 'DONE' LIMIT ?",
        provider_id,
        MAX_FOUND
    );
    Ok(query.fetch_all(conn).await?)
}

async fn load_all(conn: &mut Conn, places: Vec<Place>) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for Place { at, key } in places {
        let (table, id) = key.split_at(1);
        let number = || id.parse().map_err(Error::internal);
        let event = match table {
            "t" => match recheck(conn, number()?).await? {
                Some(recheck) => Event::Waiting(recheck),
                None => continue,
            },
            "u" => Event::Listed(listed(conn, number()?).await?),
            "p" => never_credited(conn, id).await?,
            "r" => Event::Refund(refund_request::list::find(conn, number()?).await?),
            _ => match charge::for_order(conn, id)
                .await?
                .ok_or_else(|| Error::internal("no charge"))?
            {
                charge if charge.payment_key.is_some() => {
                    Event::Credited(describe(conn, charge).await?)
                }
                charge => Event::Started(charge),
            },
        };
        entries.push(Entry { at, event });
    }
    Ok(entries)
}

/// Loads a recheck task for the timeline. Returns `None` if its payment is already credited,
/// because the task then only looks for a refund.
async fn recheck(conn: &mut Conn, id: i64) -> Result<Option<Recheck>> {
    let query = sqlx::query!(
        "SELECT payload ->> '$.gateway' AS `gateway!: Gateway`, subject AS `subject: String`,
                member_id AS `member_id: MemberId`, charge_id AS `charge_id: ChargeId`,
                last_result AS `last_result: String`, due_at
         FROM task WHERE id = ?",
        id
    );
    let row = query.fetch_one(&mut *conn).await?;
    let reference = Reference { gateway: row.gateway, provider_id: row.subject, product_id: None };
    if payment::find(conn, &reference.key()).await?.is_some_and(|stored| stored.is_credited) {
        return Ok(None);
    }
    Ok(Some(Recheck {
        member_id: row.member_id,
        gateway: row.gateway,
        provider_id: reference.provider_id,
        charge: charge_of(conn, row.charge_id.as_ref()).await?,
        last_result: row.last_result,
        due_at: row.due_at,
    }))
}

async fn listed(conn: &mut Conn, id: i64) -> Result<Listed> {
    let item = unapplied::find(conn, id).await?;
    let key = item.evidence.reference().key();
    let stored = payment::find(conn, &key).await?;
    let (refunded, is_credited) =
        stored.map_or((Share::NONE, false), |it| (it.refunded, it.is_credited));
    Ok(Listed {
        charge: charge_of(conn, item.charge_id.as_ref()).await?,
        item,
        refunded,
        is_credited,
        has_pending_refund: refund_request::row::pending(conn, &key).await?.is_some(),
    })
}

async fn never_credited(conn: &mut Conn, key: &str) -> Result<Event> {
    let key: PaymentKey = key.parse().map_err(|_| Error::internal("no payment key"))?;
    let id = payment::refunded_charge(conn, &key).await?;
    let charge = charge_of(conn, id.as_ref()).await?.ok_or_else(|| Error::internal("no charge"))?;
    Ok(Event::NeverCredited(charge, payment::provider_id(conn, &key).await?))
}

async fn charge_of(conn: &mut Conn, id: Option<&ChargeId>) -> Result<Option<Charge>> {
    match id {
        Some(id) => charge::find(conn, id).await,
        None => Ok(None),
    }
}

async fn describe(conn: &mut Conn, charge: Charge) -> Result<TopUp> {
    let query = sqlx::query!(
        "SELECT provider_id AS `provider_id!`,
           (SELECT MAX(id) FROM store_order WHERE payment_key = p.payment_key) AS `order_id: String`,
           (SELECT refunded_cans FROM charge_event_job WHERE charge_id = ?) AS refunded_bonus,
           (SELECT MAX(created_at) FROM payment_refund WHERE payment_key = p.payment_key)
             AS `refunded_at: DateTime`,
           EXISTS (SELECT 1 FROM refund_request WHERE pending_payment_key = p.payment_key)
             AS `is_pending!: bool`
         FROM payment AS p WHERE payment_key = ?",
        charge.charge_id,
        charge.payment_key
    );
    let row = query.fetch_one(conn).await?;
    Ok(TopUp {
        charge,
        provider_id: row.provider_id,
        store_order_id: row.order_id,
        refunded_bonus_cans: row.refunded_bonus.unwrap_or(0),
        last_refunded_at: row.refunded_at,
        has_pending_refund: row.is_pending,
    })
}
