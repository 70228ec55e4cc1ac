//! Tools for support staff: searches, exports, member merges, blocks and limits. Corrections to
//! balances and payments are in `wallet::correction` and `top_up`.

pub mod attention;
pub mod export;

pub mod lookup;
pub mod merge;
pub mod restrictions;
pub mod timeline;
pub mod unpaid;
