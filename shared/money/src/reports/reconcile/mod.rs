//! Compares a provider's list of payments ("theirs") with Makegood's ("ours"), and changes nothing.
//! A large file is sent in pieces. Each piece covers a range of ids, and is compared separately
//! with our payments in that range.

mod currency;
pub mod file;
mod known;
mod outcome;
mod unread;
mod wording;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use self::{
    file::{FileColumns, Listed, Theirs},
    known::Known,
    outcome::{Completion, Findings},
};
pub use self::{
    known::IdKind,
    outcome::{Compared, Outcome, Total, Totals},
};
use makegood_core::{Result, db::Conn, time::Period};

use super::{
    bookings::BookingKind,
    calendar::{Calendar, Days, Heading},
    part::{Listing, Part},
    sold::{self, Sold},
};
use crate::{Channel, Gateway, errors};

/// A period with more charges than this, counting all providers, is refused, because the comparison
/// would time out.
const MAX_CHARGES: i64 = 500_000;
const IDS_AT_ONCE: usize = 2000;

#[derive(Debug, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct Against {
    #[param(inline)]
    pub gateway: Gateway,
    /// The sales channel that the file comes from. Give it only if `gateway` is `EXTERNAL`, which
    /// stands for payments that your server reports.
    #[param(value_type = Option<String>)]
    pub channel: Option<Channel>,
    /// The kind of id in the file. By default, the kind that matches more payments in Makegood.
    #[param(inline)]
    pub id_kind: Option<IdKind>,
    /// The last id in this piece, if the file is sent in pieces. Set `cursor` to the last id in the
    /// previous piece.
    pub through: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reconciliation {
    #[serde(flatten)]
    pub heading: Heading,
    /// The kind of id in the file. Null if neither kind matched any payment, in which case
    /// `PROVIDER_ID` was assumed.
    pub id_kind: Option<IdKind>,
    /// Totals for every id after `cursor`, including those that are not in `items`.
    pub totals: Vec<Total>,
    /// The differences, by id.
    pub items: Vec<Compared>,
    /// Send this as `cursor` to get the next page. Null on the last page.
    pub next_cursor: Option<String>,
}

struct Comparison<'a> {
    calendar: &'a Calendar,
    against: &'a Against,
    period: Period,
    after: &'a str,
    most: usize,
}

pub async fn compare(
    calendar: &Calendar,
    days: Days,
    against: &Against,
    (columns, csv): (&FileColumns, &[u8]),
    part: &Part,
) -> Result<Reconciliation> {
    let (heading, period) = (calendar.heading(days)?, calendar.period(days)?);
    if against.channel.is_some() != against.gateway.capabilities().is_reported {
        return Err(errors::channel_needs_external());
    }
    let most = part.limit()? as usize + 1;
    let comparison = &Comparison { calendar, against, period, after: part.after(), most };
    // Parse the file inside the closure, because the closure may be retried, and each comparison
    // uses up the parsed file.
    let run = calendar.db.snapshot(async |conn| {
        comparison.run(conn, file::read(csv, columns, file::MAX_IDS)?).await
    });
    let (id_kind, findings) = run.await?;
    let items = Vec::from_iter(findings.differences.into_values());
    let Listing { heading, items, next_cursor } =
        part.listing(heading, items, |it| it.id.clone())?;
    Ok(Reconciliation { heading, id_kind, totals: findings.totals.into_list(), items, next_cursor })
}

impl Comparison<'_> {
    async fn run(&self, conn: &mut Conn, mut theirs: Theirs) -> Result<(Option<IdKind>, Findings)> {
        self.check_size(conn).await?;
        let gateway = self.against.gateway;
        let step = theirs.len().div_ceil(IDS_AT_ONCE).max(1);
        let sample = Vec::from_iter(theirs.keys().step_by(step).map(|id| &**id));
        let id_kind = match self.against.id_kind {
            None => known::kind_of(conn, self.against, &sample).await?,
            given => given,
        };
        let kind = id_kind.unwrap_or(IdKind::ProviderId);
        theirs.retain(|id, _| self.covers(id));

        let (totals, differences) = Default::default();
        let (mut findings, mut left) =
            (Findings { totals, differences, most: self.most }, self.period);
        while let Some((stretch, all)) = sold::next(conn, &mut left, Some(gateway)).await? {
            self.check_time()?;
            for sold in all.into_iter().filter(|sold| sold.channel == self.against.channel) {
                if let Some(found) = self.ours(sold, stretch, kind, &mut theirs) {
                    findings.add(found);
                }
            }
        }
        while !theirs.is_empty() {
            self.check_time()?;
            let rest = Vec::from_iter(std::iter::from_fn(|| theirs.pop_first()).take(IDS_AT_ONCE));
            let ids = Vec::from_iter(rest.iter().map(|(id, _)| &**id));
            let mut known = known::find(conn, self.against, kind, &ids).await?;
            for (place, (id, listed)) in rest.into_iter().enumerate() {
                findings.add(self.theirs(id.into(), listed, kind, known.remove(&place)));
            }
        }
        Ok((id_kind, findings))
    }

    /// Compares one of our payments with the file, and removes its id from `theirs`.
    ///
    /// The period is read in shorter stretches of time. A payment is read twice if its sale and its
    /// refund fall in different stretches. To count it once, this returns `None` unless `stretch`
    /// contains the payment's first sale or refund in the period.
    fn ours(
        &self,
        mut sold: Sold,
        stretch: Period,
        kind: IdKind,
        theirs: &mut Theirs,
    ) -> Option<Compared> {
        sold.history.use_real_amount();
        let mut bookings = sold.history.bookings(self.calendar.zone);
        bookings.retain(|it| (self.period.start..self.period.end).contains(&it.at));
        let id = sold.order_id.filter(|_| kind == IdKind::OrderId).unwrap_or(sold.provider_id);
        if !(stretch.start..stretch.end).contains(&bookings.first()?.at) || !self.covers(&id) {
            return None;
        }
        let (ours, currency): (Decimal, _) =
            (bookings.iter().map(|it| it.price.amount).sum(), sold.history.price.currency);
        let listed = theirs.remove(id.as_str());
        let their_currency =
            listed.as_ref().and_then(|it| Some(it.currency.as_ref()?.beside(&currency)));
        // A refund that was refused or reversed moved no money, so the file need not list it.
        let is_undone = ours == 0.into() && bookings.iter().all(|it| it.kind != BookingKind::Sale);
        let outcome = match &listed {
            None if sold.is_test || is_undone => return None,
            None => Outcome::OnlyOurs,
            Some(_) if sold.is_test => Outcome::Test,
            Some(it)
                if it.amount == ours
                    && their_currency.as_ref().is_none_or(|it| *it == currency) =>
            {
                Outcome::Same
            }
            Some(_) => Outcome::Different,
        };
        Some(Compared {
            id,
            outcome,
            theirs: listed.as_ref().map(|it| it.amount),
            their_currency,
            ours: Some(ours),
            our_currency: Some(currency),
            list_price: sold.history.is_list_price,
            charge_id: Some(sold.charge_id),
            member_id: Some(sold.member_id),
            booked_at: Some(sold.history.completed_at),
            complete: None,
        })
    }

    /// Classifies an id from the file for which we have no sale or refund in these days.
    fn theirs(&self, id: String, listed: Listed, kind: IdKind, known: Option<Known>) -> Compared {
        let booked_at = known.as_ref().and_then(|it| it.completed_at);
        let can_be_looked_up = kind == IdKind::ProviderId && self.against.channel.is_none();
        let is_missing = booked_at.is_none() && can_be_looked_up && listed.amount > 0.into();
        let (outcome, ours) = match booked_at {
            None => (Outcome::OnlyTheirs, None),
            // The file refunds an earlier sale, and we have no such refund in these days.
            Some(_) if listed.amount < 0.into() => (Outcome::Different, Some(Decimal::ZERO)),
            Some(_) => (Outcome::BookedElsewhere, None),
        };
        let (charge_id, member_id) = known.map(|it| (it.charge_id, it.member_id)).unzip();
        let gateway = self.against.gateway;
        Compared {
            complete: is_missing.then(|| Completion { gateway, provider_id: id.clone() }),
            id,
            outcome,
            theirs: Some(listed.amount),
            their_currency: listed.currency.and_then(|it| it.code().cloned()),
            ours,
            our_currency: None,
            list_price: false,
            charge_id,
            member_id,
            booked_at,
        }
    }

    fn covers(&self, id: &str) -> bool {
        id > self.after && self.against.through.as_deref().is_none_or(|last| id <= last)
    }

    async fn check_size(&self, conn: &mut Conn) -> Result<()> {
        let query = sqlx::query_scalar!(
            "SELECT completed_at FROM charge FORCE INDEX (by_completed_at)
             WHERE completed_at >= ? AND completed_at < ? ORDER BY completed_at LIMIT ?, 1",
            self.period.start,
            self.period.end,
            MAX_CHARGES
        );
        match query.fetch_optional(conn).await? {
            None => Ok(()),
            Some(_) => Err(errors::too_many_charges_to_compare(MAX_CHARGES)),
        }
    }

    fn check_time(&self) -> Result<()> {
        match self.calendar.deadline.has_passed() {
            true => Err(errors::reconciliation_too_slow()),
            false => Ok(()),
        }
    }
}
