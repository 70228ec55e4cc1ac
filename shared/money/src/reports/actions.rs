//! The action log, as a report that can be downloaded whole.

use makegood_core::{
    Error, Result,
    admin_action::{self, ActionFilter, AdminAction},
    time::EARLIEST,
};

use super::{
    calendar::{Calendar, Days},
    part::{Listing, Part},
};

/// Newest first.
pub async fn report(
    calendar: &Calendar,
    filter: &ActionFilter,
    part: &Part,
) -> Result<Listing<AdminAction>> {
    let from = filter.from.unwrap_or(EARLIEST.date_naive());
    let heading =
        calendar.heading(Days { from, to: filter.to.unwrap_or(calendar.today.max(from)) })?;
    let before = match part.after() {
        "" => i64::MAX,
        id => id.parse().map_err(|_| Error::malformed("cursor is not the id of an action"))?,
    };
    let (zone, rows) = (calendar.zone, part.rows()? as u32 + 1);
    let read =
        calendar.db.read(async |conn| admin_action::select(conn, zone, filter, before, rows).await);
    let mut items = read.await?;
    let next_cursor = part.cut(&mut items, |action| &action.id)?;
    Ok(Listing { heading, items, next_cursor })
}
