//! What operators look up. Corrections are in `wallet::correction` and `top_up`.

pub mod attention;
pub mod export;

pub mod lookup;
pub mod merge;
pub mod restrictions;
pub mod timeline;
pub mod unpaid;
