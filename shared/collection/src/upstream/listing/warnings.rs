//! Finds likely mistakes in a source's definition file by inspecting one page of the source's list,
//! for `makegood source check`. It warns about paths in the definition that the page lacks. It also
//! warns about fields that the definition should probably name, such as a number that looks like a
//! total.

use serde_json::Value;
use url::Url;

use super::{Lister, page::ListPage};
use crate::{
    source::{Pager, Path},
    upstream::{
        Request,
        signs::{Meaning, Member},
    },
};

/// A number this large or larger is assumed to be a timestamp or an id, and not a count.
const LARGEST_COUNT: u64 = 1_000_000_000;
const OTHER_LINKS: [&str; 6] = ["self", "alternate", "first", "last", "prev", "previous"];

impl Lister<'_> {
    /// Returns the warnings about one page. `has_next` is true if the definition's paging found a
    /// next page after it.
    pub(super) fn inspect(
        &self,
        request: &Request,
        page: &ListPage,
        has_next: bool,
    ) -> Vec<String> {
        let source = self.upstream.source;
        let (list, success) = (self.list, source.success.as_ref());
        let next = list.paging.as_ref().and_then(Pager::next);
        let lacks_next = page.has_cursor_elsewhere() && page.more != Some(false) && page.len() > 0;
        let paths = [
            (next, lacks_next, "nothing", "the `next` of [list.paging]"),
            (list.count.as_ref(), page.count.is_none(), "no number", "`list.count`"),
            (list.more.as_ref(), page.more.is_none(), "no flag", "`list.more`"),
        ];
        let lacking = paths.into_iter().filter_map(|(path, is_lacking, what, field)| {
            let path = path.filter(|_| is_lacking && page.url.is_some())?;
            Some(format!("the page has {what} at {path}; check {field}, or a run could miss pages"))
        });

        let named = paths.iter().map(|it| it.0).chain([success.map(|it| &it.path)]);
        let named = Vec::from_iter(named.flatten().map(Path::names));
        let mut members = Member::all(&page.rest, list.records.names());
        members.retain(|it| {
            !list.records.is_empty()
                && !named.contains(&&it.names[..])
                && !it.is_among(&list.ignore)
        });
        let unexplained = members.iter().filter_map(|member| {
            let (what, line) = suspicion(member, request, page, has_next, list.paging.is_some())?;
            let path = member.path();
            Some(format!(
                "`{path:.100}` {what}: {line}; if it is not, add to [list]: ignore = [{path:?}]"
            ))
        });
        lacking.chain(unexplained).collect()
    }
}

/// Guesses the meaning of a reply's field that the source's definition does not mention. Returns
/// the guess, and a line that the user could add to the definition.
fn suspicion(
    member: &Member,
    request: &Request,
    page: &ListPage,
    has_next: bool,
    has_paging: bool,
) -> Option<(String, String)> {
    let path = Path::spell(&member.names);
    match page.signs.meaning_of(&member.path()) {
        Some(Meaning::Success | Meaning::SuccessCode | Meaning::LastPage | Meaning::Paging) => {
            return None;
        }
        Some(Meaning::More | Meaning::Next | Meaning::Pages | Meaning::Cursor) if has_next => {
            return None;
        }
        _ => {}
    }
    let is_total = |number: &u64| {
        (page.len() + 1..LARGEST_COUNT).contains(number)
            && page.count != Some(*number)
            && !was_sent(request, *number)
    };
    let is_unused_cursor = !has_next
        && !has_paging
        && member.may_be_cursor()
        && (member.value.is_string() || member.value.is_number())
        && member.flag().is_none()
        && !links_to(member, &request.url);
    if is_unused_cursor {
        let what = "may be a cursor. If it leads to the next page, add to [list]".into();
        Some((what, format!("paging.cursor = {{ parameter = \"ITS NAME\", next = {path:?} }}")))
    } else if let Some(number) = member.number().filter(is_total) {
        let what = format!(
            "is {number}, more than the first page holds. If it is the total, add to [list]"
        );
        Some((what, format!("count = {path:?}")))
    } else if member.flag() == Some(true) {
        let what = "is true. If it is a sign of another page, add to [list]".into();
        Some((
            what,
            format!(
                "more = {path:?}; if it is a sign of failure, add: success = {{ path = {path:?}, equals = false }}"
            ),
        ))
    } else if !has_next && links_to(member, &request.url) {
        let what = "links to the same endpoint. If it is the next page, add to [list]".into();
        Some((what, format!("paging.next_url = {{ next = {path:?} }}")))
    } else {
        let first = error_path(member)?;
        let what = "looks like a list of errors. If it is one, add".into();
        Some((what, format!("success = {{ path = {first:?}, equals = [] }}")))
    }
}

/// True if the request's query or body holds this number. The same number in the reply may then be
/// an echo of a parameter, and is not taken for the total.
fn was_sent(request: &Request, number: u64) -> bool {
    let body = request.body.as_ref().map_or(Vec::new(), |body| Member::all(body, &[]));
    request.url.query_pairs().any(|(_, value)| value.parse() == Ok(number))
        || body.iter().any(|member| member.number() == Some(number))
}

fn links_to(member: &Member, endpoint: &Url) -> bool {
    let is_other =
        [&member.word, &member.parent_word].iter().any(|it| OTHER_LINKS.contains(&it.as_str()));
    let link = member.value.as_str().filter(|text| text.contains('?') && !is_other);
    link.and_then(|link| endpoint.join(link).ok()).is_some_and(|url| {
        url.path().trim_end_matches('/') == endpoint.path().trim_end_matches('/')
            && url != *endpoint
    })
}

/// If the field looks like a list of errors, returns the path of its first item. An item looks like
/// an error if it is a sentence, or an object with a field such as `message` or `code`.
fn error_path(member: &Member) -> Option<String> {
    let is_error = match member.value.as_array()?.first()? {
        Value::String(text) => text.contains(' '),
        item => ["message", "msg", "error", "reason", "detail", "code"]
            .iter()
            .any(|it| !item[*it].is_null()),
    };
    is_error.then(|| Path::spell(&[&member.names[..], &["0".into()]].concat()))
}
