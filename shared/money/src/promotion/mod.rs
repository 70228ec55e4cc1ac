//! Promotions, which add bonus cans to a charge. Changing one never changes a bonus job, nor what a
//! payment already made earns. Routes and tables call them charge events.
//!
//! | File | Holds |
//! |---|---|
//! | `offer`, `award` | What the shop shows, and which bonus a charge earns |
//! | `tiers` | How much of a bonus a refund takes back |
//! | `edit`, `audience` | What operators change |
//! | `results` | What a promotion has cost and sold |
//! | `sale`, `history` | A payment as promotions see it, and the terms that it was made under |
//! | `row`, `cap`, `audience_row` | The tables |
//! | `terms`, `change`, `draft` | What a promotion can say, and what operators can ask; no database |

pub mod audience;
mod audience_row;
pub(super) mod award;
pub(super) mod cap;
mod change;
pub mod draft;
mod edit;
pub(super) mod history;
pub mod offer;
pub mod results;
pub(super) mod row;
pub(super) mod sale;
mod terms;
pub(super) mod tiers;

pub(super) use self::row::any_active;
pub use self::{
    cap::CapUse,
    change::PromotionTerms,
    edit::{change, create},
    row::{get, get_with_cap, list, list_with_caps},
    terms::{Promotion, PromotionKind, Rate},
};
