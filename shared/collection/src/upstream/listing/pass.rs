//! Tracks one reading of a slice's pages from first to last (a "pass"), and checks that it missed
//! no row.
//!
//! Suppose that we have read the page `a b c`, and the source then deletes `a`. Row `d` moves from
//! page 2 to page 1, and we never see it. So the pages are read again, until a pass shows no sign
//! of a skipped row.

use serde::{Deserialize, Serialize};

use super::seen::{Comparison, PAGE_CYCLE, SeenAt};

const MAX_PASSES: u8 = 5;
const REPEAT_HINT: &str = "; some are on two pages, so ask the source to sort by a unique field";
const SHORT_HINT: &str = "; check [list.paging]. A source that caps a listing needs both ends of the \
                          window in its request, and cannot be a snapshot. Remove `list.count` \
                          only if it is an estimate";

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct Pass {
    earlier_passes: u8,
    /// How many keys the previous pass saw.
    earlier_keys: u64,
    pub pages: u32,
    pub entries: u64,
    pub first_page: u64,
    pub fullest_page: u64,
    pub keys: u64,
    /// The total number of entries, from a field or header of the first page that has a well-known
    /// name such as `totalCount`. The definition file does not need to name that field. If there
    /// are several such numbers, this is the largest.
    pub unnamed_total: Option<u64>,
    /// The number in a field of the first page that is named just `total`. It may be the number of
    /// entries, or something else, such as a sum of money.
    pub bare_total: Option<u64>,
    pub total_pages: Option<u64>,
    /// True if the source said that its total means "at least this many".
    pub has_lower_bound: bool,
    /// How many keys both this pass and the previous one saw.
    shared_keys: u64,
    has_new_key: bool,
    /// Where we are in the previous pass's pages. Each time we read a key that the previous pass
    /// saw with the same version, this becomes the page that it was on then, modulo `PAGE_CYCLE`.
    earlier_page: Option<u8>,
    /// True if we have read a key that no pass had seen, since `earlier_page` was last set.
    has_new_after_known: bool,
    /// This pass found a new key at one of the previous pass's page boundaries, so the previous
    /// pass may have skipped it. For example, that pass read the pages `a b c` and `e f g`, and
    /// this pass finds `d` between `c` and `e`. A new key anywhere else was probably just added at
    /// the source.
    has_new_at_edge: bool,
    /// This pass found a new key between two keys that shared a page in the previous pass.
    has_new_inside: bool,
    /// The rows came in a different order than in the previous pass. A row can then be skipped
    /// anywhere, and not only between two pages.
    is_shuffled: bool,
    /// An identical entry was listed twice.
    has_repeat: bool,
    /// An identical entry was listed twice on one page, so the source really has duplicates.
    pub has_duplicates: bool,
    first_count: Option<u64>,
    highest_count: u64,
    /// True once a page has given a count larger than its own number of entries. That shows that
    /// the count covers the whole listing, whereas some sources count only the current page.
    counts_listing: bool,
    count_fell: bool,
    /// True if a cursor looked like a row or page number: it was within 1 of the number of rows or
    /// pages read so far. Such a cursor is really an offset, so paging with it can skip rows.
    pub has_counting_cursor: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum PassVerdict {
    Whole,
    ListAgain,
    Fail(String),
}

impl Pass {
    pub fn number(&self) -> u8 {
        self.earlier_passes + 1
    }

    /// The current pass and page number. `SeenKeys` stores these with each key, to remember where
    /// the key was last seen.
    pub fn place(&self) -> SeenAt {
        SeenAt { pass: self.number(), page: self.pages as u8 % PAGE_CYCLE }
    }

    pub fn next(&self) -> Self {
        Self { earlier_passes: self.number(), earlier_keys: self.keys, ..Self::default() }
    }

    pub fn add_page(&mut self, entries: u64, count: Option<u64>) {
        if self.pages == 0 {
            (self.first_page, self.first_count) = (entries, count);
        }
        self.pages += 1;
        self.entries += entries;
        self.fullest_page = self.fullest_page.max(entries);
        if let Some(count) = count {
            self.count_fell |= self.counts_listing && entries > 0 && count < self.highest_count;
            self.counts_listing |= count > entries;
            self.highest_count = self.highest_count.max(count);
        }
    }

    /// Sets `has_counting_cursor` if `cursor` looks like a row or page number, counted from 0 or 1.
    pub fn add_cursor(&mut self, cursor: &str) {
        self.has_counting_cursor |= cursor.parse::<u64>().is_ok_and(|number| {
            number.abs_diff(self.entries) <= 1 || number.abs_diff(self.pages.into()) <= 1
        });
    }

    pub fn add_entry(&mut self, met: Comparison) {
        if met.last.is_some_and(|last| last.pass == self.number()) {
            self.has_repeat |= met.is_same_entry;
            return;
        }
        self.keys += 1;
        match met.last {
            None => {
                self.has_new_key = true;
                self.has_new_after_known = self.earlier_page.is_some();
            }
            Some(last) if last.pass == self.earlier_passes => {
                self.shared_keys += 1;
                // Use only unchanged rows to locate the previous pass's page boundaries, because a
                // changed row may have moved in the source's sort order.
                if met.is_same_version {
                    self.follow(last.page);
                }
            }
            Some(_) => {}
        }
    }

    fn follow(&mut self, page: u8) {
        let Some(before) = self.earlier_page.replace(page) else { return };
        let step = page.wrapping_sub(before) % PAGE_CYCLE;
        self.is_shuffled |= step > PAGE_CYCLE / 2;
        if std::mem::take(&mut self.has_new_after_known) {
            self.has_new_at_edge |= step > 0;
            self.has_new_inside |= step == 0;
        }
    }

    /// Returns the total number of entries that the source reported on the first page, in the field
    /// that `list.count` names. `None` if there was none, or if the source seems to count only each
    /// page's entries and not the whole list.
    pub fn count(&self) -> Option<u64> {
        self.first_count.filter(|_| self.counts_listing || self.entries == self.first_page)
    }

    /// True if the source's count is known to cover the whole listing, and this pass has read at
    /// least that many entries.
    pub fn has_reached_count(&self) -> bool {
        self.counts_listing && self.entries >= self.highest_count
    }

    /// True if this page is the last, because it is shorter than an earlier page and brings us to
    /// the source's total. After a full page we ask for another anyway, because some sources stop
    /// counting at a limit, such as 10,000, and have more entries than their total says.
    pub fn ends_at_count(&self, page_entries: u64) -> bool {
        self.counts_listing
            && self.entries == self.highest_count
            && page_entries < self.fullest_page
    }

    /// Decides whether to accept this finished pass, read the pages again, or fail. `keys` is the
    /// number of distinct keys that all passes together have seen. `can_shift` means that a
    /// deletion at the source can make paging skip a row. `is_confirmed` means that a list of
    /// several pages must always be read twice.
    pub fn verdict(&self, keys: u64, can_shift: bool, is_confirmed: bool) -> PassVerdict {
        let count = self.first_count.unwrap_or(0);
        let is_first = self.earlier_passes == 0;
        let is_one_reply = self.pages == 1
            || self.entries == self.first_page && self.first_count == Some(self.entries);
        let lost_none = !is_first && self.shared_keys == self.earlier_keys;
        let is_steady = lost_none && !self.has_new_key;
        // We may have fewer distinct keys than the source's count. That is fine if the source
        // really lists some keys twice, as a feed of changes does. It is not fine if rows that tie
        // in its sort order swap places between calls, so that we get one row twice and miss
        // another.
        let counts_repeats = is_steady && (self.has_duplicates || !can_shift);
        let repeats_keys = self.entries >= count
            && (is_one_reply || lost_none && !self.has_repeat || counts_repeats);
        let is_short = keys < count && !repeats_keys;
        let is_last = self.number() == MAX_PASSES;
        let found_skipped = match self.has_new_inside {
            true if self.is_shuffled => true,
            // New keys also appeared between keys that shared a page, so the source is adding rows.
            // A new key at a page boundary may then be an added row, and not a skipped one. On the
            // last allowed pass, assume so rather than fail.
            true if is_last => false,
            _ => self.has_new_at_edge,
        };
        let may_have_skipped = match is_first {
            true => !is_one_reply && (is_confirmed || can_shift && self.count_fell),
            false => !is_one_reply && found_skipped && !lost_none,
        };
        let is_stuck = is_steady || is_last;
        let hint = if self.has_repeat { REPEAT_HINT } else { SHORT_HINT };
        let passes = self.number();
        match (is_short, may_have_skipped, is_stuck) {
            (false, false, _) => PassVerdict::Whole,
            (_, _, false) => PassVerdict::ListAgain,
            (true, ..) => PassVerdict::Fail(format!(
                "the source counts {count} entries, but {passes} passes over its pages found \
                 {keys}{hint}"
            )),
            (false, ..) => PassVerdict::Fail(format!(
                "its pages keep shifting: each of {passes} passes found rows that the others \
                 missed; ask the source to sort by a unique field that never changes"
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::seen::{SeenKeys, fingerprint},
        *,
    };

    /// Runs `passes` until one is accepted or fails, and describes the result. A pass is written
    /// like `abc:6 def:6`. Spaces separate pages, each letter is a key, and the number is the
    /// source's total. `B` is a different entry with the same key as `b`.
    fn outcome(passes: &[&str], is_confirmed: bool) -> String {
        let (mut seen, mut pass) = (SeenKeys::default(), Pass::default());
        for pages in passes {
            for page in pages.split(' ') {
                let (keys, count) = page.split_once(':').unwrap_or((page, ""));
                pass.add_page(keys.len() as u64, count.parse().ok());
                for entry in keys.chars().map(String::from) {
                    let key = entry.to_lowercase();
                    pass.has_duplicates |= keys.matches(&entry).count() > 1;
                    pass.add_entry(seen.record(
                        pass.place(),
                        &key,
                        fingerprint(&entry),
                        None,
                        false,
                    ));
                }
            }
            match pass.verdict(seen.keys(), true, is_confirmed) {
                PassVerdict::Whole => return format!("whole after {}", pass.number()),
                PassVerdict::ListAgain => pass = pass.next(),
                PassVerdict::Fail(why) => return why,
            }
        }
        "again".into()
    }

    #[test]
    fn a_cursor_that_counts_rows_or_pages_is_an_offset() {
        for (cursor, counts) in [
            ("20", true),
            ("21", true),
            ("3", true),
            ("9074729", false),
            ("1767225600", false),
            ("b2Zmc2V0", false),
        ] {
            let mut pass = Pass::default();
            pass.add_page(10, None);
            pass.add_page(10, None);
            pass.add_cursor(cursor);
            assert_eq!(pass.has_counting_cursor, counts, "{cursor}");
        }
    }

    #[test]
    fn a_listing_is_whole_only_when_nothing_casts_doubt_on_it() {
        for (case, passes, is_confirmed, expected) in [
            ("one reply", &["abc"][..], true, "whole after 1"),
            ("one page that meets its count", &["abc:3 :3"], true, "whole after 1"),
            ("a row may have moved up", &["abc "], true, "again"),
            ("steady", &["abc def", "abc def"], true, "whole after 2"),
            ("trusted", &["abc:6 def:6"], false, "whole after 1"),
            ("a count of each page", &["abc:3 de:2 :0"], false, "whole after 1"),
            ("a row leaves", &["abc efg", "bcd efg", "bcd efg"], true, "whole after 3"),
            ("a row leaves, and one comes", &["abc:6 efg:6"], true, "again"),
            ("the count falls and recovers", &["ab:6 de:5 fg:6"], false, "again"),
            ("rows arrive at both ends", &["bc de", "ab cd ef"], true, "whole after 2"),
            ("rows arrive anywhere", &["ac eg", "ab ce g"], true, "whole after 2"),
            ("rows keep leaving", &["ab:6 de:5", "cd:4 f:3", "ef:2"], true, "whole after 2"),
            ("paging ends early", &["ab:5 cd:5", "ab:5 cd:5"], false, "counts 5 entries, but 2"),
            ("a row is met twice", &["ab:4 bd:4", "ab:4 cd:4"], false, "whole after 2"),
            ("a feed repeats a key", &["ab:4 Bc:4", "ab:4 Bc:4"], false, "whole after 2"),
            ("that feed grows", &["ab:4 Bc:4", "ab:5 Bc:5 d:5"], false, "whole after 2"),
            ("a feed of bare keys", &["aab:5 bc:5", "aab:5 bc:5"], false, "whole after 2"),
            ("a tie hides a row", &["ab:4 bd:4", "ab:4 bd:4"], false, "sort by a unique field"),
            ("rows come and go inside pages", &["acd efg", "abc deg"], true, "whole after 2"),
            (
                "and at their edges",
                &["ab yz", "ac y1z", "ad y2z", "ae y3z", "af y4z"],
                true,
                "after 5",
            ),
            ("shuffled", &["abc def", "exd abc"], true, "again"),
            ("no order", &["ab z", "ac z", "ad z", "ae z", "af z"], true, "keep shifting"),
        ] {
            let found = outcome(passes, is_confirmed);
            assert!(found.contains(expected), "{case}: {found}");
        }
    }
}
