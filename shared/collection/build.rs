use std::{env, fs, io, path::Path};

/// Embeds each `infra/sources/*.toml` in the crate, so that adding a source needs no code change.
fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../../infra/sources");
    let mut entries = Vec::new();
    for entry in fs::read_dir("../../infra/sources")? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            let name = path.file_name().unwrap_or_default();
            entries.push(format!("({name:?}, b\"{}\")", fs::read(&path)?.escape_ascii()));
        }
    }
    entries.sort();
    let folder = env::var_os("OUT_DIR").expect("Cargo sets it");
    fs::write(Path::new(&folder).join("sources.rs"), format!("&[{}]", entries.join(",")))
}
