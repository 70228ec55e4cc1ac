//! The releases in `tests/releases/`, and whose binaries serve.

use std::{
    fs,
    path::PathBuf,
    process::Command,
    sync::{Mutex, PoisonError},
};

use makegood_host::built_binary;

use crate::support::project;

#[derive(Clone, Debug)]
pub struct Release {
    pub commit: String,
}

#[derive(Clone, Debug)]
pub enum Build {
    Checkout,
    Of(Release),
}

impl Release {
    pub fn all() -> Vec<Self> {
        let folders = fs::read_dir(project("tests/releases")).unwrap();
        let commits = folders.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut releases = Vec::from_iter(commits.map(|commit| Self { commit }));
        releases.sort_by(|one, other| one.commit.cmp(&other.commit));
        assert!(!releases.is_empty(), "tests/releases/ is empty");
        releases
    }

    pub fn fixture(&self) -> PathBuf {
        project("tests/releases").join(&self.commit)
    }

    /// A path inside the release's own tree.
    pub fn source(&self, path: &str) -> PathBuf {
        self.built().join("source").join(path)
    }

    /// `make compat` has built it already. Any other run builds it here.
    fn built(&self) -> PathBuf {
        static BUILDING: Mutex<()> = Mutex::new(());
        let _alone = BUILDING.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = project(".tools/releases").join(&self.commit);
        if !folder.exists() {
            let build = Command::new(project("tools/build_release.sh")).arg(&self.commit).status();
            assert!(build.unwrap().success(), "release {} was not built", self.commit);
        }
        folder
    }
}

impl Build {
    pub fn binary(&self, function: &str) -> PathBuf {
        match self {
            Self::Checkout => built_binary(function).unwrap(),
            Self::Of(release) => release.built().join(function).join("bootstrap"),
        }
    }

    pub fn source(&self, path: &str) -> PathBuf {
        match self {
            Self::Checkout => project(path),
            Self::Of(release) => release.source(path),
        }
    }
}
