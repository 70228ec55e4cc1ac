//! Nineteen common shapes of API, each with the example definition that reads it. The tests run
//! them, and the benchmark gives the same ones to dlt.

mod servers;

use std::{fs, path::Path};

use anyhow::{Result, ensure};

pub use self::servers::RealServers;
use crate::{Sandbox, ships::SERVICE_KEY};

/// How many records the real servers have, and the sandbox's fleet must have.
pub const RECORDS: u32 = 25;

pub struct Shape {
    pub name: &'static str,
    /// It is read when every one of these is.
    pub cases: &'static [Case],
}

#[derive(Clone, Copy)]
pub struct Case {
    /// Also the name of its job.
    pub name: &'static str,
    /// In `infra/sources/examples/`.
    pub example: &'static str,
    /// Each first text of the example is replaced by the second.
    edits: Edits,
    pub records: u32,
}

type Edits = &'static [(&'static str, &'static str)];

const fn case(name: &'static str, example: &'static str, edits: Edits) -> Case {
    Case { name, example, edits, records: RECORDS }
}

const fn shape(name: &'static str, cases: &'static [Case]) -> Shape {
    Shape { name, cases }
}

const JSON: (&str, &str) = ("format = \"xml\"", "");
const ROWS: &str = "numOfRows";
const SEARCH: (&str, &str) = ("path = \"search\"\nbody", "path = 'numbered'\n# body");
const HITS: (&str, &str) = ("\"hits\"", "'data'");
const BY_BODY: &str = "offset = { parameter = \"/page/from\" }";

#[rustfmt::skip]
pub const SHAPES: [Shape; 19] = [
    shape("Datasette's cursor", &[case("datasette", "datasette", &[])]),
    shape("Django REST framework's three paginators", &[
        case("django_page", "django", &[]),
        case("django_offset", "django", &[("\"vessels/\"", "'by-offset/'")]),
        case("django_cursor", "django", &[("\"vessels/\"", "'by-cursor/'"), ("count = ", "# ")]),
    ]),
    shape("Page, offset and relative link", &[
        case("by_page", "search", &[SEARCH, HITS, (BY_BODY, "page = { parameter = 'page' }")]),
        case("by_offset", "search", &[SEARCH, HITS, (BY_BODY, "offset = { parameter = 'offset' }")]),
        case("by_link", "search", &[SEARCH, HITS, (BY_BODY, "next_url = { next = 'next' }")]),
    ]),
    shape("data.go.kr: a single item, and an empty window", &[
        Case { records: 1, ..case("kr_single", "data-go-kr", &[JSON, (ROWS, "id = '2000004', _type = 'json', numOfRows")]) },
        Case { records: 0, ..case("kr_empty", "data-go-kr", &[JSON, (ROWS, "id = '0', _type = 'json', numOfRows")]) },
    ]),
    shape("data.go.kr: paged JSON", &[case("kr_json", "data-go-kr", &[JSON, (ROWS, "_type = 'json', numOfRows")])]),
    shape("data.go.kr: result code 03", &[case("kr_03", "data-go-kr", &[JSON, (ROWS, "end = '03', _type = 'json', numOfRows")])]),
    shape("data.go.kr: XML", &[case("kr_xml", "data-go-kr", &[])]),
    shape("EUC-KR JSON", &[case("kr_euc", "data-go-kr", &[JSON, (ROWS, "charset = 'euc-kr', _type = 'json', numOfRows")])]),
    shape("Seoul's row range", &[case("seoul", "seoul", &[])]),
    shape("Whole records with no detail call", &[case("whole", "port-calls", &[("port_calls", "vessels"), ("[\"port\", \"number\"]", "'id'")])]),
    shape("A composite key", &[case("composite", "port-calls", &[])]),
    shape("A Link header", &[case("link_header", "link-header", &[])]),
    shape("starting_after", &[case("starting_after", "starting-after", &[])]),
    shape("@odata.nextLink", &[case("odata", "odata", &[])]),
    shape("A cursor with has_more", &[case("has_more", "feed", &[])]),
    shape("A null last page", &[case("null_page", "search", &[
        (SEARCH.0, "path = 'null-at-the-end'\n# body"), HITS, ("count = ", "# "),
        (BY_BODY, "cursor = { parameter = 'cursor', next = 'next' }"),
    ])]),
    shape("OAuth client credentials", &[case("oauth", "oauth", &[])]),
    shape("POST search", &[case("search", "search", &[])]),
    shape("A paged child list", &[case("children", "children", &[])]),
];

/// Every address and credential that the cases name.
pub fn settings(sandbox: &Sandbox, servers: &RealServers) -> Vec<(String, String)> {
    let shapes = format!("{}/shapes", sandbox.origin);
    let settings = [
        ("DATASETTE_BASE_URL", servers.origins.datasette.clone()),
        ("DJANGO_BASE_URL", servers.origins.django.clone()),
        ("GRAPHQL_BASE_URL", servers.origins.ariadne.clone()),
        ("KINTO_BASE_URL", servers.origins.kinto.clone()),
        ("FEATURES_BASE_URL", servers.origins.pygeoapi.clone()),
        ("OAUTH_CLIENT_ID", "makegood".into()),
        ("OAUTH_CLIENT_SECRET", "sandbox-client-secret".into()),
        ("DATA_GO_KR_BASE_URL", format!("{shapes}/data-go-kr")),
        ("DATA_GO_KR_KEY", SERVICE_KEY.into()),
        ("SEOUL_BASE_URL", format!("{shapes}/seoul")),
        ("SEOUL_KEY", SERVICE_KEY.into()),
        ("SHAPES_BASE_URL", shapes),
    ];
    settings.map(|(name, value)| (name.into(), value)).into()
}

/// Writes every case's definition into `folder`. `project` is the checkout's root.
pub fn write_definitions(project: &Path, folder: &Path) -> Result<()> {
    for Case { name, example, edits, .. } in SHAPES.iter().flat_map(|shape| shape.cases) {
        let mut text =
            fs::read_to_string(project.join(format!("infra/sources/examples/{example}.toml")))?;
        let names =
            ["job_name", "api_key"].map(|it| (format!("{it} = "), format!("{it} = '{name}' # ")));
        let names = names.iter().map(|(old, new)| (old.as_str(), new.as_str()));
        for (old, new) in edits.iter().copied().chain(names) {
            ensure!(text.contains(old), "{example}.toml has no `{old}`");
            text = text.replacen(old, new, 1);
        }
        fs::write(folder.join(format!("{name}.toml")), text)?;
    }
    Ok(())
}
