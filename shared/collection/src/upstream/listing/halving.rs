//! Handles a source that truncates long lists, for example at 10,000 entries. The period being
//! listed (the "slice") is split in half, repeatedly, until each part's list is complete.
//!
//! The parts are listed in order. They share one set of seen keys, so a key that is in two parts is
//! counted once. If a truncated part is too short to halve, the run fails. Halving therefore ends
//! even if the source ignores dates and truncates every part.

use chrono::{Days, SubsecRound};
use makegood_core::time::{DateTime, Period, start_of_day};

use super::{Lister, pass::Pass};
use crate::source::Pager;

const CANNOT_HALVE: &str = "and the window cannot be halved further; put both of its ends in the \
                            list's request, to the second";

impl Lister<'_> {
    /// The period that is being listed: the whole slice, or one part of it if it has been halved.
    pub(super) fn part(&self) -> Period {
        Period {
            start: self.bookmark.part_start.unwrap_or(self.slice.start),
            end: self.bookmark.part_ends.last().copied().unwrap_or(self.slice.end),
        }
    }

    /// Splits the current part in two and starts listing the first half. Returns false if the
    /// request cannot express a shorter period, for example if it takes only dates and the part is
    /// one day.
    pub(super) fn halve(&mut self) -> bool {
        let (part @ Period { start, end }, source) = (self.part(), self.upstream.source);
        let (middle, zone) =
            ((start + (end - start) / 2).trunc_subsecs(0), source.window.time_zone);
        let day = middle.with_timezone(&zone).date_naive();
        let is_narrower = |start: DateTime, end: DateTime| {
            start < end && self.base_request(Period { start, end }) != self.base_request(part)
        };
        // If the request takes only dates, splitting at `middle` may not change it. So also try the
        // midnights before and after `middle`.
        let candidates = [middle, start_of_day(day, zone), start_of_day(day + Days::new(1), zone)];
        let mut divisions = candidates.into_iter();
        let Some(at) = divisions.find(|at| is_narrower(start, *at) && is_narrower(*at, end)) else {
            return false;
        };
        let entries = self.bookmark.pass.entries;
        if self.list.is_cap(entries) && self.bookmark.pass.count() == Some(entries) {
            self.bookmark.cap = Some(entries);
        }
        self.bookmark.part_ends.push(at);
        self.start_part();
        true
    }

    /// Starts listing the next part or, if there is none, marks the slice as done.
    pub(super) fn finish_part(&mut self) {
        self.bookmark.part_start = self.bookmark.part_ends.pop();
        match self.bookmark.part_start {
            Some(_) => self.start_part(),
            None => self.is_done = true,
        }
    }

    fn start_part(&mut self) {
        (self.bookmark.next_page, self.bookmark.pass) = (None, Pass::default());
        self.seen.start_part();
        self.visited.clear();
    }

    /// After the last page, returns a message if the source seems to have truncated the listing.
    pub(super) fn cut_short(&self) -> Option<String> {
        let (list, pass) = (self.list, &self.bookmark.pass);
        let (entries, total) = (pass.entries, pass.count().or(pass.unnamed_total));
        if pass.has_lower_bound && total.is_none_or(|total| entries <= total) {
            Some(format!("the source marks its count as a lower bound, {CANNOT_HALVE}"))
        } else if list.is_cap(entries) && (total.is_some() || list.cap == Some(entries)) {
            Some(format!(
                "the listing ends at exactly {entries} entries, which looks like a cap, \
                 {CANNOT_HALVE}, or if the source has no cap, set `list.cap` to 0"
            ))
        } else {
            let (total, hint) = pass.unnamed_total.zip(self.first_page_hint())?;
            let missing =
                total.checked_sub(entries).filter(|it| *it > 0 && list.count.is_none())?;
            let is_one_page =
                missing == pass.fullest_page || entries == pass.first_page && missing >= entries;
            is_one_page.then(|| {
                format!("the source counts {total} entries, but its pages had {entries}{hint}")
            })
        }
    }

    /// Returns advice to add to an error about missing entries, if we page by number and start
    /// above 0. The source may number its pages from 0, in which case we skipped its first page.
    pub(super) fn first_page_hint(&self) -> Option<&'static str> {
        let skips_zero = matches!(self.list.paging, Some(Pager::Page { first: 1.., .. }));
        skips_zero.then_some("; if its pages count from 0, set `first` to 0 in [list.paging.page]")
    }
}
