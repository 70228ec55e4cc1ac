//! Every source: those built in from `infra/sources/`, and those in `SOURCES_DIR`.

use std::{fs, io};

use super::Source;
use crate::{Error, Kind, Result, Settings, settings::bad_setting};

const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

pub(in crate::collection) struct Catalog(Vec<Source>);

impl Catalog {
    pub fn load(settings: &Settings) -> Result<Self> {
        let mut files: Vec<_> =
            BUILT_IN.iter().map(|(file, text)| (file.to_string(), text.to_string())).collect();
        if let Some(folder) = settings.optional("SOURCES_DIR") {
            let unreadable = |why| bad_setting("SOURCES_DIR", "cannot be read").caused_by(why);
            files.extend(read_folder(folder).map_err(unreadable)?);
        }
        let mut sources = Vec::<Source>::new();
        for (file, text) in files {
            let new = Source::parse(&file, &text)?;
            if sources.iter().any(|old| old.job_name == new.job_name || old.api_key == new.api_key)
            {
                let detail = format!("{file}: another definition has this job_name or api_key");
                return Err(Error::new(Kind::Malformed, "bad_source", detail));
            }
            sources.push(new);
        }
        Ok(Self(sources))
    }

    pub fn all(&self) -> &[Source] {
        &self.0
    }

    pub fn job(&self, job_name: &str) -> Result<&Source> {
        self.find("unknown_job", "job", job_name, |source| &source.job_name)
    }

    pub fn api_key(&self, api_key: &str) -> Result<&Source> {
        self.find("unknown_api_key", "apiKey", api_key, |source| &source.api_key)
    }

    fn find(
        &self,
        code: &'static str,
        what: &str,
        wanted: &str,
        name: fn(&Source) -> &str,
    ) -> Result<&Source> {
        self.0.iter().find(|source| name(source) == wanted).ok_or_else(|| {
            let known = Vec::from_iter(self.0.iter().map(name)).join(", ");
            Error::not_found(code, format!("there is no {what} `{wanted:.64}`; known: {known}"))
        })
    }
}

fn read_folder(folder: &str) -> io::Result<Vec<(String, String)>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            files.push((path.display().to_string(), fs::read_to_string(path)?));
        }
    }
    files.sort();
    Ok(files)
}
