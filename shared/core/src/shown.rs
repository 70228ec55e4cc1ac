//! Detects that data has changed while a person was looking at a confirmation dialog.
//!
//! The dialog sends a hash of the values that it displayed. The action locks its rows, computes
//! those values again, and is refused if their hash differs. The person can then review the new
//! values and confirm again.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;
use serde_json::json;

/// Hashes the displayed values. The hash may change between releases, which only makes an open
/// dialog ask for confirmation again.
pub fn digest(shown: &impl Serialize) -> String {
    let mut hasher = DefaultHasher::new();
    json!(shown).to_string().hash(&mut hasher);
    format!("{:x}", hasher.finish())
}
