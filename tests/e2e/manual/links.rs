//! Every link in the manual, and every mention of one of its pages elsewhere, leads somewhere.

use std::path::Path;

use super::*;

/// The page's text outside its code blocks.
fn prose(page: &str) -> String {
    page.split("```").step_by(2).collect()
}

/// The anchors that GitHub gives to the page's headings.
fn anchors(page: &str) -> Vec<String> {
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches('#').trim().to_lowercase();
        title.replace(|it: char| !it.is_alphanumeric() && !" -_".contains(it), "").replace(' ', "-")
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

/// `target` is a path from the project's root, with or without an anchor.
fn resolves(target: &str) -> bool {
    match target.split_once('#') {
        Some((path, anchor)) => {
            project(path).is_file() && anchors(&read(path)).iter().any(|it| it == anchor)
        }
        None => project(target).exists(),
    }
}

/// The page's links to the project's own files, as paths from the project's root.
fn links(path: &str, page: &str) -> Vec<String> {
    let from_root = |link: &str| match link.starts_with('#') {
        true => format!("{path}{link}"),
        false => Path::new(path).with_file_name(link).display().to_string(),
    };
    let prose = prose(page);
    let links = after_each(&prose, "](").map(|rest| leading(rest, |it| it != ')'));
    links.filter(|link| !link.contains("://")).map(from_root).collect()
}

#[test]
fn every_link_resolves() {
    let mut broken = Vec::new();
    for (path, page) in files(&["*.md"]) {
        let links = links(&path, &page).into_iter().filter(|link| !resolves(link));
        broken.extend(links.map(|link| format!("{path}: {link}")));
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_readme_links_to_every_page() {
    let linked = links("README.md", &read("README.md"));
    for (path, _) in files(&["docs/*.md"]) {
        assert!(linked.contains(&path), "{path}");
    }
}

#[test]
fn every_page_that_the_code_and_templates_name_exists() {
    let mut named = Vec::new();
    for (path, text) in files(&[":!*.md", ":!tests/releases", ":!tests/e2e/manual/links.rs"]) {
        for rest in after_each(&text, "docs/") {
            let target = leading(rest, |it| it.is_ascii_alphanumeric() || "-.#".contains(it));
            if target.contains(".md") {
                named.push((path.clone(), format!("docs/{}", target.trim_end_matches(['.', '#']))));
            }
        }
    }
    assert!(named.iter().any(|(path, _)| path == "infra/monitoring.yaml"));
    named.retain(|(_, target)| !resolves(target));
    assert_eq!(named, []);
}

#[test]
fn a_missing_page_or_heading_does_not_resolve() {
    assert!(resolves("docs/support.md#i-paid-and-got-nothing"));
    assert!(!resolves("docs/support.md#i-paid") && !resolves("docs/missing.md"));
}
