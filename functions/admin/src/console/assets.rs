//! The stylesheet, script and icon, which are part of the binary.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

use axum::{http::header, response::IntoResponse};
use makegood_runtime::{Answer, extract::Path};

use crate::errors;

const STYLE: &str = concat!(
    include_str!("assets/base.css"),
    include_str!("assets/forms.css"),
    include_str!("assets/parts.css"),
    include_str!("assets/tables.css"),
    include_str!("assets/phone.css")
);

const SCRIPT: &str = concat!(
    include_str!("assets/page.js"),
    include_str!("assets/forms.js"),
    include_str!("assets/files.js"),
    include_str!("assets/refresh.js")
);

const FILES: [(&str, &str, &str); 3] = [
    ("console.css", "text/css; charset=utf-8", STYLE),
    ("console.js", "text/javascript; charset=utf-8", SCRIPT),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// An asset's URL. It changes with the contents, so browsers can cache the file forever.
pub fn address(name: &str) -> String {
    static VERSION: LazyLock<u64> = LazyLock::new(|| {
        let mut hasher = DefaultHasher::new();
        FILES.hash(&mut hasher);
        hasher.finish()
    });
    format!("/console/assets/{name}?v={:x}", *VERSION)
}

pub async fn serve(Path(wanted): Path<String>) -> Answer<impl IntoResponse> {
    let file = FILES.into_iter().find(|(name, ..)| *name == wanted);
    let (_, media_type, text) = file.ok_or_else(errors::no_such_file)?;
    let keep = "public, max-age=31536000, immutable";
    Ok(([(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, keep)], text))
}
