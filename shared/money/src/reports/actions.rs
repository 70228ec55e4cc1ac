//! The action log (who changed what through the admin API), as a downloadable report.

use makegood_core::{
    Result,
    admin_action::{self, ActionFilter, AdminAction},
    page,
    time::EARLIEST,
};

use super::{
    calendar::{Calendar, Days},
    part::{Listing, Part},
};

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
        id => page::parse_cursor(id)?,
    };
    let (zone, rows) = (calendar.zone, part.limit()? + 1);
    let read =
        calendar.db.read(async |conn| admin_action::select(conn, zone, filter, before, rows).await);
    part.listing(heading, read.await?, |action| action.id.to_string())
}
