//! Tests a source's definition file against the real API, for `makegood source check`. It uses no
//! database.

use std::{collections::BTreeSet, time::Duration};

use chrono::{TimeDelta, Utc};
use makegood_core::{
    Error, Result, Settings,
    time::{Deadline, EARLIEST, Period},
};
use serde_json::Value;

use super::{
    keys::{self, Keys},
    source::{Format, Path, Source},
    upstream::{ATTEMPTS, Content, Halt, Listed, Lister, SourceEntry, Upstream},
};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const ALL_PAGES_TIME_LIMIT: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug)]
pub struct SampleOptions {
    /// How many days back to list. It defaults to the definition's `window.first_days_back`.
    pub days_back: Option<u16>,
    pub records: usize,
    /// If true, reads every page of the list, as a run would. Otherwise it stops at the first page
    /// that has entries.
    pub all_pages: bool,
}

/// A sample of what a source's first normal run would collect.
#[derive(Debug)]
pub struct Sample {
    pub window: Period,
    /// Each call's method and address, without credentials.
    pub calls: Vec<String>,
    /// What was found, or why a run would fail.
    pub found: Result<Found>,
    /// Likely mistakes in the definition that would not make a run fail.
    pub warnings: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Found {
    /// How many keys are on the first page that has any.
    pub listed: usize,
    /// Counts for the whole window. They are complete only if `SampleOptions::all_pages` was set.
    pub totals: Totals,
    /// Each key with its record, or with the reason why the key would fail.
    pub records: Vec<(String, Result<String, String>)>,
}

/// Likely mistakes in the definition. They are shown even if the listing fails, because a mistake
/// may explain the failure.
#[derive(Default)]
struct Warnings {
    /// Warnings about the first page that has entries. Until such a page is read, these describe an
    /// empty page instead. They are then replaced, because an empty page may lack fields that other
    /// pages have.
    of_page: Vec<String>,
    others: Vec<String>,
}

/// Counts for the whole window. If some pages were read more than once to check for skipped rows,
/// `pages` and `entries` count only the last reading.
#[derive(Debug, Default)]
pub struct Totals {
    pub pages: u64,
    pub entries: u64,
    /// The total that the source itself reports, if any.
    pub count: Option<u64>,
    /// The keys that would fail because of a problem with their entry in the source's list, each
    /// with the reason. Failures of the detail call, which fetches records by key, are left out.
    pub failures: Vec<(String, String)>,
}

impl Source {
    pub async fn sample(&self, settings: &Settings, options: SampleOptions) -> Result<Sample> {
        let time = if options.all_pages { ALL_PAGES_TIME_LIMIT } else { TIME_LIMIT };
        let upstream = Upstream::new(self, settings, Deadline::after(time))?;
        let days = options.days_back.map_or(self.window.first_days_back, u32::from);
        let end = Utc::now();
        let window = Period { start: (end - TimeDelta::days(days.into())).max(EARLIEST), end };
        let mut warnings = Warnings { others: self.brace_warnings(), ..Warnings::default() };
        let found = find(&upstream, window, options, &mut warnings).await.map_err(Error::from);
        warnings.others.dedup();
        let warnings = [warnings.of_page, warnings.others].concat();
        let attempts = upstream.take_log().into_iter().filter(|attempt| attempt.number == 1);
        let calls =
            attempts.map(|it| format!("{} {}", if it.is_post { "POST" } else { "GET" }, it.url));
        Ok(Sample { window, calls: calls.collect(), found, warnings })
    }

    fn brace_warnings(&self) -> Vec<String> {
        let detail = self.detail.as_ref().map(|detail| ("detail", detail.request()));
        let children = self.children.as_ref().map(|list| ("children", list.request()));
        let requests = [("list", self.list.request())].into_iter().chain(detail).chain(children);
        let fields = requests.flat_map(|(table, request)| {
            let unbalanced = request.templates().into_iter().filter(|it| it.1.is_unbalanced());
            unbalanced.map(move |(field, _)| format!("{table}.{field}"))
        });
        let advice = "write `{{` for an opening brace, but a single `}` for a closing one";
        fields.map(|field| format!("`{field}` has unbalanced braces; {advice}")).collect()
    }
}

async fn find(
    upstream: &Upstream<'_>,
    mut rest: Period,
    options: SampleOptions,
    warnings: &mut Warnings,
) -> Result<Found, Halt> {
    let mut found = Found::default();
    if !upstream.source.asks_for_dates() && !upstream.source.snapshot {
        let why = "every run lists everything, once for each slice of its window";
        warnings.others.push(format!("the list's request has no date in it; {why}"));
    }
    while rest.start < rest.end {
        let mut lister = Lister::new(upstream, rest);
        lister.is_first_page_only = !options.all_pages;
        while !lister.is_done() {
            let page = lister.next_page().await;
            warnings.others.append(&mut lister.warnings);
            if found.listed == 0 {
                warnings.of_page.clone_from(&lister.page_warnings);
            }
            let mut page = page?;
            page.merge_revisions();
            found.totals.failures.extend(page.entries.iter().filter_map(failure_of));
            if options.all_pages && upstream.source.children.is_some() {
                check_children(upstream, &page.keys, &mut found.totals, &mut warnings.others)
                    .await?;
            }
            if found.listed == 0 {
                show(upstream, page, options.records, &mut found, &mut warnings.others).await?;
            }
            if found.listed > 0 && !options.all_pages {
                return Ok(found);
            }
        }
        for pass in &lister.finished {
            let totals = &mut found.totals;
            totals.pages += u64::from(pass.pages);
            totals.entries += pass.entries;
            totals.count = totals.count.into_iter().chain(pass.count).reduce(|a, b| a + b);
        }
        rest.start = lister.slice.end;
    }
    Ok(found)
}

/// Reads the list of child records for each of `parents`, such as the lines of each order, and
/// collects the failures and warnings. Every parent is checked, because a mistake in the paging
/// settings may show only in a long list.
async fn check_children(
    upstream: &Upstream<'_>,
    parents: &Keys,
    totals: &mut Totals,
    warnings: &mut Vec<String>,
) -> Result<(), Halt> {
    for parent in Vec::from_iter(parents.distinct().map(String::from)) {
        let called = match keys::unusable(&parent) {
            Some(why) => Err(why),
            None => upstream.details(std::slice::from_ref(&parent), ATTEMPTS, &mut None).await?,
        };
        let children = match called {
            Ok(details) => details.children.unwrap_or_default(),
            Err(why) => {
                totals.failures.push((parent, why.message));
                continue;
            }
        };
        totals.failures.extend(children.entries.iter().filter_map(failure_of));
        add_new(warnings, children.warnings);
    }
    Ok(())
}

fn failure_of(entry: &SourceEntry) -> Option<(String, String)> {
    Some((entry.key.clone(), entry.failure()?.to_string()))
}

/// Appends `more` to `warnings`, except any that differ from an earlier one only in their numbers.
fn add_new(warnings: &mut Vec<String>, more: Vec<String>) {
    let words = |text: &str| text.replace(|it: char| it.is_ascii_digit(), "");
    for warning in more {
        if !warnings.iter().any(|known| words(known) == words(&warning)) {
            warnings.push(warning);
        }
    }
}

async fn show(
    upstream: &Upstream<'_>,
    page: Listed,
    count: usize,
    found: &mut Found,
    warnings: &mut Vec<String>,
) -> Result<(), Halt> {
    let (source, mut entries) = (upstream.source, page.entries);
    found.listed = entries.len() + page.keys.distinct().len();
    if let Some(key) = page.replaced.iter().next() {
        warnings.push(format!(
            "{} entries repeat a key, such as {key:?}, and only one record is kept for each key; \
             if they are different records, add a field to `list.key`",
            page.replaced.len()
        ));
    }
    let call = if source.children.is_some() { "a child list" } else { "the detail call" };
    let first = Vec::from_iter(page.keys.distinct().take(count).map(String::from));
    for batch in first.chunks(source.batch_size() as usize) {
        let failed = |why| Halt::Fail(format!("{call} failed: {why}"));
        let details = upstream.details(batch, ATTEMPTS, &mut None).await?.map_err(failed)?;
        entries.extend(details.entries);
        if let Some(children) = details.children.filter(|it| !it.entries.is_empty()) {
            entries.extend(children.entries);
            add_new(warnings, children.warnings);
            break;
        }
    }
    warnings.extend(xml_lists_warning(source, &entries));
    entries.truncate(count);
    let list = source.children.as_ref().unwrap_or(&source.list);
    let version = source.detail.as_ref().map_or(&list.version, |detail| &detail.version);
    if let Some(path) = version
        && let Some(entry) = entries.iter().find(|it| it.record().is_some() && it.version.is_none())
    {
        let why = "an older record could replace a newer one";
        warnings.push(format!("the record of {:?} has nothing at {path}; {why}", entry.key));
    }
    found.records.extend(entries.into_iter().map(
        |SourceEntry { key, content, .. }| match content {
            Content::Record(payload) => (key, Ok(payload)),
            Content::Gone(_) => (key, Ok("is gone".into())),
            Content::Failed(why) => (key, Err(why.message)),
        },
    ));
    Ok(())
}

/// Warns about repeating XML elements that are missing from the definition file's `replies.lists`.
/// Such an element is stored inconsistently: as a JSON list in a record that has several, but as a
/// single value in a record that has one.
fn xml_lists_warning(source: &Source, entries: &[SourceEntry]) -> Option<String> {
    let (replies, mut lists) = (&source.replies, BTreeSet::new());
    for record in
        entries.iter().filter(|_| replies.format == Format::Xml).filter_map(SourceEntry::record)
    {
        find_lists(&serde_json::from_str(record).ok()?, &[], &mut lists);
    }
    // `names` is a path from the record's root. A path in `replies.lists` may be longer (it starts
    // at the reply's root) or shorter, so the two match if either ends with the other.
    let is_named = |names: &[String]| {
        replies.lists.iter().any(|it| it.is_suffix_of(names.iter()) || it.names().ends_with(names))
    };
    let paths = Vec::from_iter(lists.iter().filter(|it| !is_named(it)).map(|it| Path::spell(it)));
    let why = "some XML elements repeat, and would not be a list in a record that has only one";
    (!paths.is_empty()).then(|| format!("{why}; add to [replies]: lists = {paths:?}"))
}

fn find_lists(value: &Value, names: &[String], lists: &mut BTreeSet<Vec<String>>) {
    for item in value.as_array().into_iter().flatten() {
        lists.insert(names.to_vec());
        find_lists(item, names, lists);
    }
    for (name, member) in value.as_object().into_iter().flatten() {
        find_lists(member, &[names, std::slice::from_ref(name)].concat(), lists);
    }
}
