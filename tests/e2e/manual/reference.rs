//! The parts of the manual that are generated from the code.
//!
//! `UPDATE_DOCS=1 make test ARGS=manual::reference` rewrites them.

use std::collections::BTreeSet;

use makegood_host::built_binary;

use super::*;
use crate::deploy::template::{Template, entries, text};

/// Compares `generated` with the text between the page's two markers.
#[track_caller]
fn assert_current(path: &str, generated: &str) {
    const START: &str = "<!-- generated -->\n";
    const END: &str = "\n<!-- end -->";
    let page = read(path);
    let (before, rest) = page.split_once(START).unwrap();
    let (_, after) = rest.split_once(END.trim_start()).unwrap();
    let current = format!("{before}{START}{generated}{END}{after}");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(project(path), &current).unwrap();
    }
    assert!(read(path) == current, "{path} is out of date; run this test with UPDATE_DOCS=1");
}

#[test]
fn the_error_codes_are_those_of_the_code() {
    assert_current("docs/errors.md", &error_codes::markdown());
}

#[test]
fn the_routes_are_those_of_the_code() {
    let mut generated = String::new();
    for (heading, document) in [("Your app", verify::openapi()), ("Your server", admin::openapi())]
    {
        generated += &format!("\n### {heading}\n\n");
        let document = json!(document);
        let is_for_others =
            |path: &str| ["/admin/", "/api/", "/webhooks/"].iter().any(|it| path.starts_with(it));
        for (path, methods) in entries(&document["paths"]).filter(|it| !is_for_others(it.0)) {
            for (method, operation) in entries(methods) {
                let (method, summary) = (method.to_uppercase(), text(&operation["summary"]));
                let summary = summary.replace(". Needs the scope ", ". Scope: ");
                generated += &format!("- `{method} {path}`: {summary}\n");
            }
        }
    }
    assert_current("docs/api.md", &generated);
}

/// A line for each command under `parent`, from what `--help` prints.
fn commands(parent: &[&str]) -> String {
    let output = Command::new(built_binary("makegood").unwrap()).args(parent).arg("-h").output();
    let help = String::from_utf8(output.unwrap().stdout).unwrap();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let mut lines = String::new();
    for (name, about) in listed.map_while(|line| line.trim().split_once(' ')) {
        if name != "help" {
            let path = [parent, &[name]].concat();
            lines += &match commands(&path) {
                inner if inner.is_empty() => format!("- `{}`: {}\n", path.join(" "), about.trim()),
                inner => inner,
            };
        }
    }
    lines
}

#[test]
fn the_commands_are_those_of_the_program() {
    let generated = commands(&[]);
    assert!(generated.contains("- `jobs retry`: "), "{generated}");
    assert_current("docs/cli.md", &format!("\n{generated}"));
}

/// The environment variables that the template gives to any function.
fn template_settings() -> BTreeSet<String> {
    let template = Template::application();
    template
        .functions()
        .into_iter()
        .flat_map(|(id, _)| template.environment(id).into_keys())
        .collect()
}

#[test]
fn the_parameters_are_those_of_the_templates() {
    let (mut generated, settings) = (String::new(), template_settings());
    for stack in ["application", "foundation"] {
        generated += &format!("\n### `[{stack}]`\n\n");
        let (template, yaml) = (Template::new(stack, &[]), read(&format!("infra/{stack}.yaml")));
        // Keep the file's order, in which related parameters are together.
        let mut parameters = Vec::from_iter(entries(&template.0["Parameters"]));
        parameters.sort_by_key(|(name, _)| yaml.find(&format!("\n  {name}:")));
        for (name, parameter) in parameters {
            let setting = settings.iter().find(|it| it.replace('_', "").eq_ignore_ascii_case(name));
            let default = parameter.get("Default").map(text).filter(|it| !it.is_empty());
            let parts = [
                Some(format!("- **`{name}`**")),
                setting.map(|setting| format!("(`{setting}`)")),
                parameter.get("Description").map(text),
                default.map(|default| format!("Default: `{default}`.")),
            ];
            generated += &(Vec::from_iter(parts.into_iter().flatten()).join(" ") + "\n");
        }
    }
    assert_current("docs/settings.md", &generated);
}

/// The code reads each setting where it needs it, so there is no list to generate their
/// descriptions from.
#[test]
fn every_setting_is_in_the_manual() {
    let mut settings = template_settings();
    for (_, source) in files(&["shared/*.rs", "functions/*.rs"]) {
        for reader in ["optional", "required", "secret", "parsed", "list", "url"] {
            let call = format!(".{reader}(\"");
            let names = after_each(&source, &call).map(|rest| leading(rest, |it| it != '"'));
            settings.extend(names.filter(|it| !it.contains(char::is_lowercase)).map(String::from));
        }
    }
    assert!(settings.contains("SPEND_FIRST"));
    let manual = String::from_iter(files(&["docs/*.md"]).into_iter().map(|(_, page)| page));
    // Lambda itself provides the `AWS_` variables.
    settings.retain(|name| !name.starts_with("AWS_") && !manual.contains(name));
    assert_eq!(settings, BTreeSet::new());
}
