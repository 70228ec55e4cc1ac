//! Builds the request for a page, and finds the position of the next page.

use makegood_core::time::Period;
use serde_json::Value;
use url::Url;

use super::{Lister, page::ListPage};
use crate::{
    source::{Pager, Values},
    upstream::{Request, query::append_query, signs::Meaning},
};

const MAX_POSITION_BYTES: usize = 8192;

impl Lister<'_> {
    /// Builds the list request for the period `part`, without the query parameter or body field
    /// that selects a page.
    pub(super) fn base_request(&self, part: Period) -> Request {
        let source = self.upstream.source;
        let first_row = self.number();
        let size = if let Some(Pager::Rows { size, .. }) = self.list.paging { size } else { 1 };
        let (zone, last_row) = (source.window.time_zone, first_row + u64::from(size) - 1);
        self.upstream.request(
            self.list.request(),
            Values::Window { slice: part, zone, first_row, last_row, parent: self.parent },
        )
    }

    pub(super) fn request(&self) -> Result<Request, String> {
        let (pager, number) = (self.list.paging.as_ref(), self.number());
        let mut request = self.base_request(self.part());
        let (pager, position) = match (pager, &self.bookmark.next_page) {
            (None | Some(Pager::NextUrl { .. }), Some(link)) => {
                return Ok(Request { url: self.link(&request.url, link)?, ..request });
            }
            (Some(pager @ (Pager::Page { .. } | Pager::Offset { .. })), _) => {
                (pager, number.to_string())
            }
            (Some(pager), Some(position)) => (pager, position.clone()),
            _ => return Ok(request),
        };
        if let (Some(member), Some(body)) = (pager.member(), &mut request.body) {
            let value: Value = serde_json::from_str(&position).map_err(|why| why.to_string())?;
            *member.names().iter().fold(body, |table, name| &mut table[name]) = value;
        } else if let Some(name) = pager.parameter() {
            append_query(&mut request.url, name, &position);
        }
        Ok(request)
    }

    /// The page number, offset or first row to ask for.
    fn number(&self) -> u64 {
        let first = match self.list.paging {
            Some(Pager::Page { first, .. } | Pager::Rows { first, .. }) => first,
            _ => 0,
        };
        let later = self.bookmark.next_page.as_ref().and_then(|text| text.parse::<u32>().ok());
        later.unwrap_or(first).into()
    }

    /// Turns a next-page link into an absolute URL. A link to another origin is refused, because
    /// following it would send our credentials there.
    fn link(&self, from: &Url, link: &str) -> Result<Url, String> {
        let mut url = from.join(link).map_err(|why| format!("the next-page link is bad: {why}"))?;
        if url.origin() != self.upstream.base.origin() {
            let origin = url.origin().ascii_serialization();
            return Err(format!(
                "the next-page link leads to another origin, {origin}; make that the base URL, or \
                 page by a parameter"
            ));
        }
        self.upstream.credentials.strip(&mut url);
        Ok(url)
    }

    /// Returns the next page's number, offset, cursor or URL, or `None` if `page` is the last. Call
    /// `count_page` first.
    ///
    /// A short page is not enough to end the listing, because a source may send fewer entries than
    /// we asked for.
    pub(super) fn following(&self, url: &Url, page: &ListPage) -> Result<Option<String>, String> {
        let (pager, pass) = (self.list.paging.as_ref(), &self.bookmark.pass);
        if page.more.map_or(pass.ends_at_count(page.len()), |more| !more) {
            return Ok(None);
        }
        let after = |step: u64| (page.len() > 0).then(|| (self.number() + step).to_string());
        let has_more_pages =
            page.signs.of_more(pass.entries).any(|it| it.meaning == Meaning::Pages);
        let next = match pager {
            // Go on even if this page is empty, because the source says that more pages follow. A
            // page in the middle can be empty if the source filters its rows after paging them.
            Some(Pager::Page { .. }) if page.more.is_some() || has_more_pages => {
                Some((self.number() + 1).to_string())
            }
            Some(Pager::Page { .. }) => after(1),
            Some(Pager::Offset { .. } | Pager::Rows { .. }) => after(page.len()),
            // A cursor that goes in the request's body is kept as JSON, so that it is sent back
            // with the type that it came with, such as a number or an array.
            Some(pager) if pager.member().is_some() => {
                page.next.clone().filter(|json| !["null", "\"\"", "[]"].contains(&json.as_str()))
            }
            Some(Pager::Cursor { .. } | Pager::After { .. }) => page.cursor(),
            None | Some(Pager::NextUrl { .. }) => {
                let link = page.cursor().or_else(|| page.link.clone().map(String::from));
                link.map(|link| self.link(url, &link).map(String::from)).transpose()?
            }
        };
        if next.as_ref().is_some_and(|next| next.len() > MAX_POSITION_BYTES) {
            return Err(format!("the next-page link is over {MAX_POSITION_BYTES} bytes"));
        }
        // Stop if an empty page gives back the cursor that we sent. That is how a feed of changes
        // says that it has nothing new.
        let is_caught_up =
            page.len() == 0 && page.more.is_none() && next == self.bookmark.next_page;
        Ok(next.filter(|_| !is_caught_up))
    }
}
