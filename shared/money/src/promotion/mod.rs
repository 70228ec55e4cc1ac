//! Promotions, which add bonus cans to a charge. Editing a promotion does not affect its existing
//! bonus jobs, or the bonus for a payment that was made before the edit. Routes and tables call
//! promotions "charge events".
//!
//! | File | Holds |
//! |---|---|
//! | `offer`, `award` | What the shop shows, and which bonus a charge earns |
//! | `tiers` | How much of a bonus a refund takes back |
//! | `edit`, `audience` | What operators change |
//! | `results` | What a promotion has cost and sold |
//! | `eligibility`, `versions` | Whether a buyer qualifies, and the terms at the time of their payment |
//! | `row`, `cap`, `audience_row` | The tables |
//! | `terms`, `change`, `draft` | What a promotion can say, and what operators can ask; no database |

pub mod audience;
mod audience_row;
pub(super) mod award;
pub(super) mod cap;
mod change;
pub mod draft;
mod edit;
pub(super) mod eligibility;
pub mod offer;
pub mod results;
pub(super) mod row;
mod terms;
pub(super) mod tiers;
pub(super) mod versions;

pub(super) use self::row::any_active;
pub use self::{
    cap::CapUse,
    change::PromotionTerms,
    edit::{change, create},
    row::{get, get_with_cap, list, list_with_caps},
    terms::{Promotion, PromotionKind, Rate},
};
