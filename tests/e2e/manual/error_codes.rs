//! Finds the error codes in the source, where each is written as a pair such as
//! `(Conflict, "run_ended")`.

use std::collections::BTreeMap;

use super::*;

/// Each `Kind` of error, with its heading in the manual.
const KINDS: [(&str, &str); 10] = [
    ("Malformed", "400: malformed"),
    ("Unauthenticated", "401: not signed in"),
    ("Forbidden", "403: not allowed"),
    ("NotFound", "404: not found"),
    ("Conflict", "409: conflict"),
    ("TooLarge", "413: too large"),
    ("Refused", "422: refused"),
    ("TooMany", "429: too many"),
    ("Internal", "500: a bug"),
    ("Unavailable", "503: try again"),
];

/// The kinds whose codes are listed with a message. The other kinds' codes explain themselves.
const EXPLAINED: [&str; 2] = ["Conflict", "Refused"];

pub fn markdown() -> String {
    let sources = files(&["shared/*.rs", "functions/*.rs", ":!*tests*"]);
    let without_tests = sources.iter().filter_map(|(_, text)| text.split("\nmod tests {").next());
    let source = String::from_iter(without_tests);
    let mut page = String::new();
    for (kind, heading) in KINDS {
        let (mut explained, mut bare) = (String::new(), Vec::new());
        for (code, message) in codes(&source, kind) {
            match message.filter(|_| EXPLAINED.contains(&kind)) {
                Some(message) => explained += &format!("- `{code}`: {message}\n"),
                None => bare.push(format!("`{code}`")),
            }
        }
        let lead_in = if explained.is_empty() { "" } else { "\nAlso: " };
        let bare =
            if bare.is_empty() { "".into() } else { format!("{lead_in}{}\n", bare.join(", ")) };
        assert!(!explained.is_empty() || !bare.is_empty(), "found no code of the kind {kind}");
        page += &format!("\n## {heading}\n\n{explained}{bare}");
    }
    page
}

/// The codes of one kind, each with its first message, if it has one.
fn codes<'a>(source: &'a str, kind: &str) -> BTreeMap<&'a str, Option<&'a str>> {
    let mut codes = BTreeMap::new();
    for marker in [format!("({kind}, "), format!("(Kind::{kind}, ")] {
        for (start, _) in source.match_indices(&marker) {
            let (before, rest) = (&source[..start], &source[start + marker.len()..]);
            let (expression, rest) = rest.split_once(')').unwrap();
            // A message that is only a placeholder tells the reader nothing.
            let message = rest.strip_prefix(", \"").map(up_to_quote).filter(|it| it.contains(' '));
            for code in values(expression, before, source) {
                let known: &mut Option<&str> = codes.entry(code).or_default();
                *known = known.or(message);
            }
        }
    }
    codes
}

/// The strings that `expression` can be. It is a literal, a constant, or a variable that a `match`
/// set earlier.
fn values<'a>(expression: &'a str, before: &'a str, source: &'a str) -> Vec<&'a str> {
    if let Some(literal) = expression.strip_prefix('"') {
        return vec![up_to_quote(literal)];
    }
    if let Some((_, rest)) = source.split_once(&format!("const {expression}: &str = \"")) {
        return vec![up_to_quote(rest)];
    }
    let found = before.rsplit_once(&format!("let {expression} = match "));
    let (_, arms) =
        found.unwrap_or_else(|| panic!("cannot tell which error code `{expression}` is"));
    after_each(arms, "=> \"").map(up_to_quote).collect()
}

fn up_to_quote(text: &str) -> &str {
    leading(text, |it| it != '"')
}
