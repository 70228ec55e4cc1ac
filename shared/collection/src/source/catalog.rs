//! Every source: those built in from `infra/sources/`, and those in `SOURCES_DIR`. A definition
//! that cannot be used is set aside with its mistake, and stops no other.

use std::{fs, io};

use makegood_core::{Error, Result, Settings, charset::Charset};
use serde::Serialize;
use utoipa::ToSchema;

use super::Source;
use crate::errors;

const BUILT_IN: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

#[derive(Default)]
pub(crate) struct Catalog {
    pub sources: Vec<Source>,
    pub broken: Vec<BrokenSource>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BrokenSource {
    /// Null when the file is too broken to tell.
    pub job_name: Option<String>,
    /// The file, and where possible the line and the field.
    pub detail: String,
}

impl Catalog {
    pub fn load(settings: &Settings) -> Self {
        let mut catalog = Self::default();
        catalog.add(BUILT_IN.iter().map(|(file, bytes)| (file.to_string(), Ok(bytes.to_vec()))));
        if let Some(folder) = settings.optional("SOURCES_DIR")
            && let Err(why) = catalog.add_folder(folder)
        {
            catalog.set_aside("", format!("the setting SOURCES_DIR cannot be read: {why}"));
        }
        catalog
    }

    fn add_folder(&mut self, folder: &str) -> io::Result<()> {
        let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")));
        paths.sort();
        self.add(paths.iter().map(|path| (path.display().to_string(), fs::read(path))));
        Ok(())
    }

    /// If two of these files share a name, neither is used, because the wrong one could move the
    /// other's watermark. A source from an earlier call keeps its names.
    fn add(&mut self, files: impl Iterator<Item = (String, io::Result<Vec<u8>>)>) {
        let files = Vec::from_iter(files.map(|(file, bytes)| match bytes {
            Ok(bytes) => {
                let parsed = Source::read(&file, &bytes).map_err(|error| error.detail);
                (parsed, file, Charset::UTF_8.decode(&bytes).text.into_owned())
            }
            Err(why) => (Err(format!("{file}: cannot be read: {why}")), file, String::new()),
        }));
        let all = self.sources.iter().chain(files.iter().flat_map(|(parsed, ..)| parsed));
        let names = Vec::from_iter(all.map(|it| (it.job_name.clone(), it.api_key.clone())));
        let is_alone = |new: &Source| {
            names.iter().filter(|(job, key)| *job == new.job_name || *key == new.api_key).count()
                == 1
        };
        for (parsed, file, text) in files {
            match parsed {
                Ok(new) if is_alone(&new) => self.sources.push(new),
                Ok(_) => self.set_aside(
                    &text,
                    format!("{file}: another definition has this job_name or api_key"),
                ),
                Err(detail) => self.set_aside(&text, detail),
            }
        }
    }

    fn set_aside(&mut self, text: &str, detail: String) {
        tracing::error!(detail, "a source definition is broken");
        let (table, _) = toml::de::DeTable::parse_recoverable(text);
        let job_name = table.get_ref().get("job_name").and_then(|name| name.get_ref().as_str());
        self.broken.push(BrokenSource { job_name: job_name.map(String::from), detail });
    }

    pub fn job(&self, job_name: &str) -> Result<&Source> {
        self.find(errors::unknown_job, job_name, |source| &source.job_name).map_err(|unknown| {
            match self.broken.iter().find(|it| it.job_name.as_deref() == Some(job_name)) {
                Some(broken) => errors::broken_source(&broken.detail),
                None => unknown,
            }
        })
    }

    pub fn api_key(&self, api_key: &str) -> Result<&Source> {
        self.find(errors::unknown_api_key, api_key, |source| &source.api_key)
    }

    fn find(
        &self,
        unknown: fn(&str, &str) -> Error,
        wanted: &str,
        name: fn(&Source) -> &str,
    ) -> Result<&Source> {
        self.sources.iter().find(|source| name(source) == wanted).ok_or_else(|| {
            unknown(wanted, &Vec::from_iter(self.sources.iter().map(name)).join(", "))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_that_keeps_a_name_never_takes_over_its_job() {
        let file = |name: &str, job: &str| {
            let list = "list = { path = '', records = '', key = 'id' }\nbase_url_setting = 'URL'";
            let text = format!("job_name = '{job}'\napi_key = '{name}'\nname = 'n'\n{list}");
            (name.into(), Ok(text.into_bytes()))
        };
        let mut catalog = Catalog::default();
        catalog.add([file("a", "Copied"), file("b", "Copied"), file("c", "Own")].into_iter());
        catalog.add([file("d", "Own")].into_iter());
        assert_eq!(Vec::from_iter(catalog.sources.iter().map(|it| &it.api_key)), ["c"]);
        assert_eq!(
            Vec::from_iter(catalog.broken.iter().map(|it| &it.detail[..1])),
            ["a", "b", "d"]
        );
    }
}
