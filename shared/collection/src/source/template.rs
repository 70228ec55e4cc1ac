//! Request text with `{name}` or `{name:format}` placeholders, such as `{from:%Y-%m-%d}`. Times and
//! dates are filled in so that the request includes both the start and the end of the period that
//! is being listed.

use chrono::{Days, TimeDelta, format::StrftimeItems};
use chrono_tz::Tz;
use makegood_core::time::{DateTime, Period, start_of_day};
use serde::Deserialize;
use serde_json::Value;

use super::path::key_field;

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Template(Vec<Part>);

#[derive(Debug)]
enum Part {
    Text(String),
    /// A `{name}` or `{name:text}`. The text is a time format or, for `keys`, the separator.
    Value(Name, Option<String>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Name {
    From,
    To,
    FirstDay,
    LastDay,
    DayAfter,
    FirstRow,
    LastRow,
    Keys,
    /// One field of a key that has several. `{key.1}` is index 0.
    KeyField(usize),
}

#[derive(Clone, Copy)]
pub(crate) enum Values<'a> {
    /// The values for a list request. When listing child records, such as an order's lines,
    /// `parent` holds the parent's key. Otherwise it is empty.
    Window {
        slice: Period,
        zone: Tz,
        first_row: u64,
        last_row: u64,
        parent: &'a [String],
    },
    Keys(&'a [String]),
}

const INSTANT: &str = "%Y-%m-%dT%H:%M:%S%:z";
const DAY: &str = "%Y-%m-%d";

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut parts = Vec::new();
        let mut rest = text.as_str();
        while let Some((before, after)) = rest.split_once('{') {
            if let Some(after) = after.strip_prefix('{') {
                parts.push(Part::Text(format!("{before}{{")));
                rest = after;
                continue;
            }
            let (inside, after) = after.split_once('}').ok_or("a `{` is not closed")?;
            parts.extend([Part::Text(before.into()), Part::value(inside)?]);
            rest = after;
        }
        parts.push(Part::Text(rest.into()));
        Ok(Self(parts))
    }
}

impl Part {
    fn value(inside: &str) -> Result<Self, String> {
        let (word, format) = inside.split_once(':').map_or((inside, None), |(a, b)| (a, Some(b)));
        let (name, default) = match word {
            "from" => (Name::From, INSTANT),
            "to" => (Name::To, INSTANT),
            "first_day" => (Name::FirstDay, DAY),
            "last_day" => (Name::LastDay, DAY),
            "day_after" => (Name::DayAfter, DAY),
            "first_row" => return Ok(Self::Value(Name::FirstRow, None)),
            "last_row" => return Ok(Self::Value(Name::LastRow, None)),
            "keys" => return Ok(Self::Value(Name::Keys, format.map(String::from))),
            _ => {
                let number = word.strip_prefix("key.").and_then(|it| it.parse::<usize>().ok());
                let field = number.and_then(|number| number.checked_sub(1)).map(Name::KeyField);
                return field.map(|name| Self::Value(name, None)).ok_or_else(|| {
                    format!(
                        "{{{word}}} is not one of from, to, first_day, last_day, day_after, \
                         first_row, last_row, keys and key.N; a brace itself is written {{{{"
                    )
                });
            }
        };
        let format = format.unwrap_or(default);
        // Try the format now. Some formats, such as `%#z`, are valid only for parsing, and would
        // panic when a request is rendered.
        let items = StrftimeItems::new(format);
        let renders = DateTime::UNIX_EPOCH.format_with_items(items).write_to(&mut String::new());
        if renders.is_err() || !format.contains('%') {
            return Err(format!("`{format}` is not a strftime format, such as %Y-%m-%d"));
        }
        Ok(Self::Value(name, Some(format.into())))
    }
}

impl Name {
    pub fn is_of_keys(self) -> bool {
        matches!(self, Self::Keys | Self::KeyField(_))
    }

    pub fn is_of_rows(self) -> bool {
        matches!(self, Self::FirstRow | Self::LastRow)
    }

    pub fn is_of_time(self) -> bool {
        !self.is_of_keys() && !self.is_of_rows()
    }
}

impl Template {
    pub fn names(&self) -> impl Iterator<Item = Name> {
        self.0.iter().filter_map(|part| match part {
            Part::Value(name, _) => Some(*name),
            Part::Text(_) => None,
        })
    }

    pub fn has_text(&self, needle: &str) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Text(text) if text.contains(needle)))
    }

    /// True if the rendered text has a different number of `{` and `}`.
    pub fn is_unbalanced(&self) -> bool {
        let text = String::from_iter(self.0.iter().map(|part| match part {
            Part::Text(text) => text.as_str(),
            Part::Value(..) => "",
        }));
        text.matches('{').count() != text.matches('}').count()
    }

    pub fn render(&self, values: Values) -> String {
        self.segments(values).join("/")
    }

    /// Renders the template as a JSON value, which is usually a string. A template that is exactly
    /// `{keys}` becomes an array in a detail call. One that is exactly `{first_row}` or
    /// `{last_row}` becomes a number.
    pub fn render_json(&self, values: Values) -> Value {
        let is_filled = |part: &&Part| !matches!(part, Part::Text(text) if text.is_empty());
        match (&Vec::from_iter(self.0.iter().filter(is_filled))[..], values) {
            ([Part::Value(Name::Keys, None)], Values::Keys(keys)) => keys.into(),
            ([Part::Value(Name::FirstRow, _)], Values::Window { first_row, .. }) => {
                first_row.into()
            }
            ([Part::Value(Name::LastRow, _)], Values::Window { last_row, .. }) => last_row.into(),
            _ => self.render(values).into(),
        }
    }

    /// Renders a URL path as a list of segments. Only the slashes written in the template separate
    /// segments, so a key that contains a slash stays in one segment.
    pub fn segments(&self, values: Values) -> Vec<String> {
        let mut segments = Vec::new();
        let mut current = String::new();
        for part in &self.0 {
            match part {
                Part::Value(name, format) => current += &values.render(*name, format.as_deref()),
                Part::Text(text) => {
                    let mut pieces = text.split('/');
                    current.extend(pieces.next());
                    segments
                        .extend(pieces.map(|next| std::mem::replace(&mut current, next.into())));
                }
            }
        }
        segments.push(current);
        segments
    }
}

impl Values<'_> {
    fn render(self, name: Name, format: Option<&str>) -> String {
        let (window, zone) = match (self, name) {
            (Self::Keys(keys), Name::KeyField(index)) => return key_field(&keys.concat(), index),
            (Self::Keys(keys), _) => return keys.join(format.unwrap_or(",")),
            (Self::Window { parent, .. }, _) if name.is_of_keys() => {
                return Values::Keys(parent).render(name, format);
            }
            (Self::Window { first_row, .. }, Name::FirstRow) => return first_row.to_string(),
            (Self::Window { last_row, .. }, Name::LastRow) => return last_row.to_string(),
            (Self::Window { slice, zone, .. }, _) => (slice, zone),
        };
        let day = |time: DateTime| time.with_timezone(&zone).date_naive();
        let last_day = day(window.end - TimeDelta::microseconds(1));
        let time = match name {
            // Start a second early, in case the source's filter excludes its start time.
            Name::From => before_repeated_hour(window.start - TimeDelta::seconds(1), zone),
            Name::FirstDay => start_of_day(day(window.start), zone),
            Name::LastDay => start_of_day(last_day, zone),
            Name::DayAfter => start_of_day(last_day + Days::new(1), zone),
            _ => window.end,
        };
        time.with_timezone(&zone).format(format.unwrap_or(INSTANT)).to_string()
    }
}

/// When daylight saving time ends, one hour of local time occurs twice. If `time` is in that hour,
/// this moves it to before the hour. Otherwise a source could read our start time as the later of
/// the two, and leave out an hour of changes.
fn before_repeated_hour(mut time: DateTime, zone: Tz) -> DateTime {
    while time.with_timezone(&zone).naive_local().and_local_timezone(zone).single().is_none() {
        time -= TimeDelta::minutes(30);
    }
    time
}
