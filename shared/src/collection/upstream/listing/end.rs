//! Whether the page at which paging has ended can be believed to be the last.

use std::hash::BuildHasher;

use super::{Lister, page::ListPage, signs::Claim};
use crate::collection::source::Pager;

/// How paging came to its end.
#[derive(Clone, Copy, Default)]
struct End {
    is_first_page: bool,
    is_empty: bool,
    /// A source points past an empty page only blindly, or to where its reader already is.
    is_past_the_end: bool,
    /// `list.count` is met, and is not just the size of the first page.
    is_counted: bool,
    /// The definition has no paging, or seems to look for its cursor in the wrong place.
    has_no_way_on: bool,
}

impl End {
    fn is_contradicted_by(self, claim: Claim) -> bool {
        match claim {
            Claim::More => self.is_empty || !self.is_counted,
            _ if self.is_past_the_end || self.is_counted => false,
            Claim::Next => true,
            // Once paging has worked, a higher total may be an estimate, or count new rows.
            Claim::Pages => self.is_first_page,
            Claim::Entries => self.is_first_page && self.has_no_way_on,
        }
    }
}

impl Lister<'_> {
    /// For a page at which paging has ended: why it does not seem to be the last.
    pub(super) fn unfollowed(&self, page: &ListPage) -> Option<String> {
        let (paging, pass) = (self.upstream.source.list.paging.as_ref(), &self.bookmark.pass);
        let has_paged = paging.is_some() || page.link.is_some();
        let end = End {
            is_first_page: pass.pages == 1,
            is_empty: page.len() == 0,
            is_past_the_end: page.len() == 0 && (has_paged || page.count == Some(0)),
            is_counted: pass.count().is_some_and(|it| pass.entries >= it && it != pass.first_page),
            has_no_way_on: paging.is_none() || page.has_cursor_elsewhere,
        };
        let (place, remedy) = match page.more {
            Some(true) => ("`list.more`".into(), ""),
            Some(false) => return None,
            None if page.link.is_some() && end.is_contradicted_by(Claim::Next) => {
                ("its Link header".into(), ", or leave it out to follow the header")
            }
            None => {
                let sign = page.unused_signs.iter().find(|it| end.is_contradicted_by(it.claim))?;
                let remedy = match sign.claim {
                    Claim::More => " and `list.more`, or name a false sign in `list.ignore`",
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

    /// For a page that is believed to be the last: a total that a run does not hold it to.
    pub(super) fn unmet_total(&self, page: &ListPage) -> Option<String> {
        let sign = page.unused_signs.iter().find(|it| it.claim == Claim::Entries)?;
        page.count.is_none().then(|| {
            format!(
                "`{:.100}` counts more entries than paging leads to; a run takes it for an \
                 estimate, unless it is `list.count`",
                sign.path
            )
        })
    }

    /// A page that comes again past the count ends the listing, unless it says that more follows.
    /// A source that starts over says so of its first page, so that holds only of the page before.
    pub(super) fn repeats_the_end(&self, page: &ListPage) -> bool {
        let keys = self.hasher.hash_one(&page.listed.keys);
        let announces = page.more.unwrap_or_else(|| match self.bookmark.pass.has_reached_count() {
            true => page.claims(Claim::More),
            false => !page.unused_signs.is_empty(),
        });
        self.met.contains(&keys) && !(announces && self.last_keys == Some(keys))
    }

    /// The paths of the definition that a page lacks. A run takes that for an answer.
    pub(super) fn lacking_paths(&self, page: &ListPage) -> Vec<String> {
        let list = &self.upstream.source.list;
        let next = list.paging.as_ref().and_then(Pager::next);
        let lacks_next = page.has_cursor_elsewhere && page.more != Some(false) && page.len() > 0;
        let paths = [
            (next, lacks_next, "nothing", "the `next` of [list.paging]"),
            (list.count.as_ref(), page.count.is_none(), "no number", "`list.count`"),
            (list.more.as_ref(), page.more.is_none(), "no flag", "`list.more`"),
        ];
        Vec::from_iter(paths.into_iter().filter_map(|(path, is_lacking, what, field)| {
            let path = path.filter(|_| is_lacking && page.is_answer)?;
            Some(format!("the page has {what} at {path}; check {field}, or a run could miss pages"))
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::{Claim::*, *};

    #[test]
    fn the_weaker_a_sign_the_fewer_ends_it_belies() {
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
