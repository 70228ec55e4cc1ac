//! The layers inside `shared/`, read from the source. Cargo holds the order of its crates.

use std::{collections::BTreeMap, fs, path::Path};

use crate::support::project;

/// The modules of `money`, each of which may import only from those after it.
#[rustfmt::skip]
const LAYERS: &[&str] = &[
    "doctor", "reports", "support", "audit",
    "top_up",
    "bonus", "promotion",
    "unapplied", "provider_task", "refund_request", "charge", "payment", "product",
    "wallet", "member",
    "calendar", "csv_file", "balance", "errors", "ids",
];

/// Each file's path under `folder`, and its text without comments.
fn sources(folder: &str) -> Vec<(String, String)> {
    let root = project(folder);
    let (mut found, mut folders) = (Vec::new(), vec![root.clone()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
                continue;
            }
            let text = fs::read_to_string(&path).unwrap();
            let code =
                Vec::from_iter(text.lines().filter(|line| !line.trim_start().starts_with("//")));
            found.push((path.strip_prefix(&root).unwrap().display().to_string(), code.join("\n")));
        }
    }
    assert!(found.len() > 20);
    found
}

/// The modules directly under the crate's root that a file's imports name.
fn imported(path: &str, code: &str) -> Vec<String> {
    let is_top =
        !path.contains('/') || (path.ends_with("/mod.rs") && path.matches('/').count() == 1);
    let parents = if is_top { &["crate::", "super::"][..] } else { &["crate::"] };
    let product = code.split("#[cfg(test)]").next().unwrap();
    let mut names = Vec::new();
    for rest in parents.iter().flat_map(|parent| product.split(parent).skip(1)) {
        let mut depth = 0;
        let own = rest.chars().map_while(|it| {
            depth += i32::from(it == '{') - i32::from(it == '}');
            (depth > 0 || it.is_alphanumeric() || it == '_').then_some(if depth > 1 {
                ' '
            } else {
                it
            })
        });
        let items = String::from_iter(own).replace('{', "");
        names.extend(
            items.split(',').filter_map(|item| Some(item.split("::").next()?.trim().into())),
        );
    }
    names
}

#[test]
fn money_imports_one_way() {
    let place = |name: &str| LAYERS.iter().position(|layer| *layer == name);
    let mut imports = 0;
    for (path, code) in sources("shared/money/src").iter().filter(|(path, _)| path != "lib.rs") {
        let module =
            Path::new(path.split('/').next().unwrap()).file_stem().unwrap().to_str().unwrap();
        let own = place(module).unwrap_or_else(|| panic!("{module} has no place among the layers"));
        for other in imported(path, code).iter().filter_map(|name| place(name)) {
            assert!(other >= own, "{path} imports {}, which is above it", LAYERS[other]);
            imports += 1;
        }
    }
    assert!(imports > 50, "{imports}");
}

#[test]
fn each_table_has_one_writer() {
    let migrations = sources("migrations");
    let created = migrations.iter().filter_map(|(_, sql)| sql.strip_prefix("CREATE TABLE "));
    // `task` was created under another name.
    let tables = Vec::from_iter(created.filter_map(|rest| rest.split(' ').next()).chain(["task"]));
    let mut writers = BTreeMap::<_, Vec<_>>::new();
    for (path, code) in sources("shared") {
        let words = Vec::from_iter(
            code.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|it| !it.is_empty()),
        );
        for (place, word) in words.iter().enumerate() {
            let starts_write = match *word {
                // Its first table is one that it only reads.
                "UPDATE" if words.get(place + 1) == Some(&"SELECT") => false,
                "UPDATE" => !["FOR", "KEY"].contains(&words[place - 1]),
                word => ["INSERT", "DELETE"].contains(&word),
            };
            let table = words[place..].iter().take(80).find(|word| tables.contains(word));
            if let Some(table) = table.filter(|_| starts_write) {
                let files = writers.entry(table.to_string()).or_default();
                files.extend((!files.contains(&path)).then(|| path.clone()));
            }
        }
    }
    assert_eq!(writers["ledger_entry"], ["money/src/wallet/writer/rows.rs"]);
    // A spend saves its lots and its member's balance in one statement, to save a round trip.
    writers.get_mut("member").unwrap().retain(|path| path != "money/src/wallet/writer/rows.rs");
    // Each of these is one module in several files.
    for module in ["collection/src/run/", "money/src/wallet/writer/"] {
        writers.retain(|_, files| !files.iter().all(|path| path.starts_with(module)));
    }
    writers.retain(|_, files| files.len() > 1);
    assert!(writers.is_empty(), "{writers:#?}");
}

#[test]
fn collection_imports_one_way() {
    let layers = "doctor work launch job schedule preview sample export change_files prune queue typed_keys history period \
                  watermark failed record changes call_log run_keys pending bookmark run job_lock upstream source storage keys cause errors";
    let place = |name: &str| layers.split(' ').position(|layer| layer == name);
    let mut imports = 0;
    for (path, code) in sources("shared/collection/src").iter().filter(|it| it.0 != "lib.rs") {
        let module = path.split(['/', '.']).next().unwrap();
        let own = place(module).unwrap_or_else(|| panic!("{module} has no place among the layers"));
        for name in imported(path, code) {
            assert!(place(&name).is_none_or(|other| other >= own), "{path} imports {name}");
            imports += usize::from(place(&name).is_some());
        }
    }
    assert!(imports > 50, "{imports}");
}
