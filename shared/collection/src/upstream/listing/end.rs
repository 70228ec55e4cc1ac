//! Checks whether the page at which paging ended is really the last.

use std::hash::BuildHasher;

use super::{Lister, page::ListPage};
use crate::upstream::signs::Meaning;

/// Facts about the page at which paging stopped, for judging whether it really is the last.
#[derive(Clone, Copy, Default)]
struct End {
    is_first_page: bool,
    is_empty: bool,
    /// True if an empty page ends the list. It does so if the list is paged, or if the source's total
    /// is 0. Some sources link to a next page even after the end, so such a page's link is ignored.
    is_past_the_end: bool,
    /// We have read at least as many entries as the source's total (the field that `list.count`
    /// names). A total equal to the first page's size is not trusted, as it may count only that
    /// page.
    is_counted: bool,
    /// The definition file gives us no way to reach a next page. Either it has no paging, or it
    /// names a cursor field that the reply lacks, while another field looks like a cursor.
    has_no_way_on: bool,
}

impl End {
    /// True if finding a field of this kind in the reply, such as a "has more" flag or a next-page
    /// link, shows that paging stopped too early.
    fn is_contradicted_by(self, meaning: Meaning) -> bool {
        match meaning {
            Meaning::More => self.is_empty || !self.is_counted,
            _ if self.is_past_the_end || self.is_counted => false,
            Meaning::Next => true,
            // A total of pages or entries proves that pages were missed only if paging stopped at
            // the first page. After more pages, the total may be an estimate or include new rows.
            Meaning::Pages => self.is_first_page,
            _ => self.is_first_page && self.has_no_way_on,
        }
    }
}

impl Lister<'_> {
    /// Returns an error message if paging has stopped at `page`, but the reply says that there is
    /// another page. The definition's paging is then probably wrong.
    pub(super) fn unfollowed(&self, page: &ListPage) -> Option<String> {
        let (paging, pass) = (self.list.paging.as_ref(), &self.bookmark.pass);
        let has_paged = paging.is_some() || page.link.is_some();
        let end = End {
            is_first_page: pass.pages == 1,
            is_empty: page.len() == 0,
            is_past_the_end: page.len() == 0 && (has_paged || page.count == Some(0)),
            is_counted: pass.count().is_some_and(|it| pass.entries >= it && it != pass.first_page),
            has_no_way_on: paging.is_none() || page.has_cursor_elsewhere(),
        };
        let (place, remedy) = match page.more {
            Some(true) => ("`list.more`".into(), ""),
            Some(false) => return None,
            None if page.link.is_some() && end.is_contradicted_by(Meaning::Next) => {
                ("its Link header".into(), ", or leave it out to follow the header")
            }
            None => {
                let sign = page
                    .signs
                    .of_more(pass.entries)
                    .find(|it| end.is_contradicted_by(it.meaning))?;
                let remedy = match sign.meaning {
                    Meaning::More => " and `list.more`, or name a false sign in `list.ignore`",
                    _ => ", or name a false sign in `list.ignore`",
                };
                (format!("`{:.100}`", sign.path), remedy)
            }
        };
        Some(format!(
            "page {} announces another in {place}, which [list.paging] does not lead to; check \
             that table{remedy}",
            pass.pages
        ))
    }

    /// Returns a warning if the last page has a field such as `totalCount` whose number is larger
    /// than the number of entries read. There is no warning if the page has the total that the
    /// definition names in `list.count`, because that total is checked instead.
    pub(super) fn unmet_total(&self, page: &ListPage) -> Option<String> {
        let mut signs = page.signs.of_more(self.bookmark.pass.entries);
        let sign = signs.find(|it| it.meaning == Meaning::Entries)?;
        page.count.is_none().then(|| {
            format!(
                "`{:.100}` counts more entries than paging leads to; a run takes it for an \
                 estimate, unless it is `list.count`",
                sign.path
            )
        })
    }

    /// Returns a reason to suspect that a finished listing is incomplete, if there is one. The
    /// caller is about to mark stored records as deleted if they are missing from the listing, so
    /// even weak evidence is reported.
    pub fn doubt(&self) -> Option<String> {
        let (pass, keys) = (&self.bookmark.pass, self.seen.keys());
        if let Some(entry) = &self.bookmark.keyless {
            return Some(format!("it has an entry that could be one of them: {entry}"));
        }
        if pass.count().is_some() {
            return None;
        }
        let remedy = "if that number means something else, name it in `list.ignore`";
        let total = pass.unnamed_total.max(pass.bare_total);
        if let Some(total) = total.filter(|total| *total > keys) {
            Some(format!("it has {keys} keys and the source counts {total} ({remedy})"))
        } else if let Some(pages) = pass.total_pages.filter(|it| *it > u64::from(pass.pages)) {
            Some(format!("it ends before the last of the source's {pages} pages ({remedy})"))
        } else {
            self.list.is_cap(pass.entries).then(|| {
                let remedy = "if the source has none, set `list.cap` to 0";
                format!("its {} entries look like a cap ({remedy})", pass.entries)
            })
        }
    }

    /// True if `page` repeats an earlier page, which is how some sources answer a request past
    /// their last page. There is one exception. If `page` repeats the page just before it and also
    /// says that more follow, the source is ignoring our page parameter, so this is false.
    pub(super) fn repeats_the_end(&self, page: &ListPage) -> bool {
        let (keys, pass) = (self.hasher.hash_one(&page.listed.keys), &self.bookmark.pass);
        let mut signs = page.signs.of_more(pass.entries + page.len());
        let announces_more = page.more.unwrap_or_else(|| {
            signs.any(|it| it.meaning == Meaning::More || !pass.has_reached_count())
        });
        self.visited.contains(&keys) && !(announces_more && self.last_keys == Some(keys))
    }
}

#[cfg(test)]
mod tests {
    use super::{Meaning::*, *};

    #[test]
    fn the_weaker_a_sign_the_fewer_ends_it_contradicts() {
        let later = End::default();
        let first = End { is_first_page: true, ..later };
        let empty = End { is_empty: true, is_past_the_end: true, ..later };
        for (case, end, contradicting) in [
            ("no paging", End { has_no_way_on: true, ..first }, &[More, Next, Pages, Entries][..]),
            ("a first page with no cursor", first, &[More, Next, Pages]),
            ("a later one", later, &[More, Next]),
            ("an empty page", empty, &[More]),
            ("an empty page at a capped count", End { is_counted: true, ..empty }, &[More]),
            ("a short page at the count", End { is_counted: true, ..later }, &[]),
        ] {
            let found =
                [More, Next, Pages, Entries].into_iter().filter(|it| end.is_contradicted_by(*it));
            assert_eq!(Vec::from_iter(found), contradicting, "{case}");
        }
    }
}
