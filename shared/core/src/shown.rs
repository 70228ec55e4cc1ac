//! What a person saw when they confirmed a change.
//!
//! A dialog carries a digest of the values that it shows. The change works out the same values
//! again under its lock, and is refused if they differ, so that the person can be asked again.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;
use serde_json::json;

/// A new release may give other digests, which only makes an open dialog ask again.
pub fn digest(shown: &impl Serialize) -> String {
    let mut hasher = DefaultHasher::new();
    json!(shown).to_string().hash(&mut hasher);
    format!("{:x}", hasher.finish())
}
