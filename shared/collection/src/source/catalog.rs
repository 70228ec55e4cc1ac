//! Loads the source definitions: those built in from `infra/sources/`, and those in `SOURCES_DIR`.
//! A broken definition is listed with its error, and the other definitions still work.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures_util::{
    StreamExt,
    future::{BoxFuture, FutureExt},
    stream,
};
use makegood_core::{
    Error, Result, Settings,
    charset::Charset,
    settings::{Area, bad_setting},
};
use object_store::{ObjectMeta, ObjectStoreExt};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Source, check::MAX_BYTES};
use crate::{
    errors,
    storage::{self, Storage},
};

const BUILT_IN: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));
const SETTING: &str = "SOURCES_DIR";
const REQUEST_LIMIT: Duration = Duration::from_secs(5);
const FILES_AT_ONCE: usize = 8;

pub(crate) struct Catalog {
    /// True if collection is turned off in this deployment. The catalog then has no sources.
    is_off: bool,
    current: Mutex<Arc<Definitions>>,
    /// The cached files of `SOURCES_DIR`. The lock is held for a whole refresh, so that a slow
    /// refresh cannot overwrite the files that a later refresh has read.
    folder: tokio::sync::Mutex<Folder>,
}

/// `SOURCES_DIR`, as it was last read.
#[derive(Default)]
struct Folder {
    storage: Option<Storage>,
    listing: Vec<ObjectMeta>,
    files: Vec<(String, Vec<u8>)>,
    was_read: bool,
}

#[derive(Default)]
pub(crate) struct Definitions {
    pub sources: Vec<Arc<Source>>,
    pub broken: Vec<BrokenSource>,
    /// The error, if the last attempt to read `SOURCES_DIR` failed. The files from the last
    /// successful read stay in use.
    outage: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BrokenSource {
    /// The job's name. Null if the name could not be read from the definition file.
    pub job_name: Option<String>,
    /// What is wrong, with the file's name and, if known, the line and the field.
    pub detail: String,
}

impl Catalog {
    pub fn new(settings: &Settings) -> Result<Self> {
        let is_off = settings.left_out()? == Some(Area::Collection);
        let current = if is_off { Definitions::default() } else { Definitions::with(&[], None) };
        Ok(Self { is_off, current: Mutex::new(current.into()), folder: Default::default() })
    }

    pub fn current(&self) -> Arc<Definitions> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Lists `SOURCES_DIR`, and reads its files again if any has changed.
    pub fn refresh<'a>(&'a self, settings: &'a Settings) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            if self.is_off || settings.optional(SETTING).is_none() {
                return;
            }
            let mut folder = self.folder.lock().await;
            let read = folder.read(settings).await;
            folder.was_read |= read.is_ok();
            let outage = match read {
                Ok(false) if self.current().outage.is_none() => return,
                read => read.err().map(|error| error.stored()),
            };
            let mut definitions = Definitions::with(&folder.files, outage);
            // If `SOURCES_DIR` is in S3 and has never been read, hide even the built-in sources. A
            // file there may replace a built-in definition, and a run must not use the old one.
            if !folder.was_read && is_in_s3(settings) {
                definitions.sources.clear();
            }
            let definitions = Arc::new(definitions);
            *self.current.lock().unwrap_or_else(PoisonError::into_inner) = definitions;
        })
    }

    pub fn job(&self, job_name: &str) -> Result<Arc<Source>> {
        let current = self.current();
        current.find(errors::unknown_job, job_name, |source| &source.job_name).map_err(|unknown| {
            match current.broken.iter().find(|it| it.job_name.as_deref() == Some(job_name)) {
                Some(broken) => errors::broken_source(&broken.detail),
                None => unknown,
            }
        })
    }

    pub fn api_key(&self, api_key: &str) -> Result<Arc<Source>> {
        self.current().find(errors::unknown_api_key, api_key, |source| &source.api_key)
    }
}

impl Folder {
    /// Reloads the files, and returns true if they have changed. An error keeps the old files.
    async fn read(&mut self, settings: &Settings) -> Result<bool> {
        let unreadable = |why| bad_setting(SETTING, format!("cannot be read: {why}"));
        // Reopen a local folder every time, because it may be a symlink whose target has changed.
        let place = settings.required(SETTING)?.trim_end_matches('/');
        let storage = match self.storage.clone().filter(|_| is_in_s3(settings)) {
            Some(storage) => storage,
            None => self.storage.insert(storage::open(settings, SETTING, REQUEST_LIMIT)?).clone(),
        };
        let mut listing = storage.list_with_delimiter(None).await.map_err(unreadable)?.objects;
        listing
            .retain(|it| it.location.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")));
        listing.sort_by(|a, b| a.location.cmp(&b.location));
        if listing == self.listing {
            return Ok(false);
        }
        let reads = Vec::from_iter(listing.iter().map(|file| contents(&storage, file).boxed()));
        let read: Vec<_> = stream::iter(reads).buffered(FILES_AT_ONCE).collect().await;
        let mut files = Vec::new();
        for (file, bytes) in listing.iter().zip(read) {
            files.push((format!("{place}/{}", file.location), bytes.map_err(unreadable)?));
        }
        (self.listing, self.files) = (listing, files);
        Ok(true)
    }
}

pub(crate) fn is_in_s3(settings: &Settings) -> bool {
    settings.optional(SETTING).is_some_and(|place| place.starts_with("s3://"))
}

/// True if a file in `SOURCES_DIR` replaces this built-in definition. The file name, `job_name` and
/// `api_key` must all match, so that a file which was copied and edited for another source does not
/// replace it by accident. A field that cannot be read from the file counts as matching.
fn replaces((path, bytes): &(String, Vec<u8>), (name, built_in): (&str, &[u8])) -> bool {
    let is_kept =
        |field| text_at(bytes, field).is_none_or(|text| Some(text) == text_at(built_in, field));
    path.rsplit('/').next() == Some(name) && is_kept("job_name") && is_kept("api_key")
}

/// Reads a top-level text field from a definition, even if the TOML has errors.
fn text_at(bytes: &[u8], field: &str) -> Option<String> {
    let text = Charset::UTF_8.decode(bytes).text;
    let (table, _) = toml::de::DeTable::parse_recoverable(&text);
    table.get_ref().get(field).and_then(|value| value.get_ref().as_str()).map(String::from)
}

/// Reads a definition file, or only the start of a huge one. That start is still longer than
/// `MAX_BYTES`, so the parser will refuse the file as too large.
async fn contents(storage: &Storage, file: &ObjectMeta) -> object_store::Result<Vec<u8>> {
    let enough = 4 * MAX_BYTES as u64;
    Ok(match file.size > enough {
        true => storage.get_range(&file.location, 0..enough).await?.into(),
        false => storage.get(&file.location).await?.bytes().await?.into(),
    })
}

impl Definitions {
    /// Builds the definitions from `files` and from the built-in sources that they do not replace.
    fn with(files: &[(String, Vec<u8>)], outage: Option<String>) -> Self {
        let mut all = Self::default();
        all.add(
            BUILT_IN.iter().copied().filter(|it| !files.iter().any(|file| replaces(file, *it))),
        );
        all.add(files.iter().map(|(file, bytes)| (file.as_str(), bytes.as_slice())));
        outage.iter().for_each(|why| all.set_aside(b"", why.clone()));
        Self { outage, ..all }
    }

    /// Parses and adds definitions. If two of `files` share a `job_name` or `api_key`, both are
    /// rejected, because otherwise one could move the other's watermark. If a file shares either
    /// name with a source that is already loaded (a built-in source), only the file is rejected.
    fn add<'a>(&mut self, files: impl Iterator<Item = (&'a str, &'a [u8])>) {
        let files = Vec::from_iter(files.map(|(file, bytes)| {
            (Source::read(file, bytes).map(Arc::new).map_err(|error| error.detail), file, bytes)
        }));
        let all = self.sources.iter().chain(files.iter().flat_map(|(parsed, ..)| parsed));
        let names = Vec::from_iter(all.map(|it| (it.job_name.clone(), it.api_key.clone())));
        let is_alone = |new: &Source| {
            names.iter().filter(|(job, key)| *job == new.job_name || *key == new.api_key).count()
                == 1
        };
        for (parsed, file, bytes) in files {
            match parsed {
                Ok(new) if is_alone(&new) => self.sources.push(new),
                Ok(_) => self.set_aside(
                    bytes,
                    format!("{file}: another definition has this job_name or api_key"),
                ),
                Err(detail) => self.set_aside(bytes, detail),
            }
        }
    }

    fn set_aside(&mut self, bytes: &[u8], detail: String) {
        tracing::error!(detail, "a source definition is broken");
        self.broken.push(BrokenSource { job_name: text_at(bytes, "job_name"), detail });
    }

    fn find(
        &self,
        unknown: fn(&str, &str) -> Error,
        wanted: &str,
        name: fn(&Source) -> &str,
    ) -> Result<Arc<Source>> {
        let found = self.sources.iter().find(|source| name(source) == wanted).cloned();
        found.ok_or_else(|| match &self.outage {
            Some(why) => errors::sources_unreadable(wanted, why),
            None => {
                unknown(wanted, &Vec::from_iter(self.sources.iter().map(|it| name(it))).join(", "))
            }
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
            (name.to_owned(), text)
        };
        let mut catalog = Definitions::default();
        let first = vec![file("a", "Copied"), file("b", "Copied"), file("c", "Own")];
        for files in [first, vec![file("d", "Own")]] {
            catalog.add(files.iter().map(|(name, text)| (name.as_str(), text.as_bytes())));
        }
        assert_eq!(Vec::from_iter(catalog.sources.iter().map(|it| &it.api_key)), ["c"]);
        assert_eq!(
            Vec::from_iter(catalog.broken.iter().map(|it| &it.detail[..1])),
            ["a", "b", "d"]
        );
    }
}
