//! The products that members cannot buy under the default top-up limits.

use super::Exam;
use crate::{check::Check, money::top_up::Allowance};

const NAME: &str = "top-up limits";

impl Exam {
    /// Reports nothing where no default limit is set.
    pub async fn limits(&mut self) {
        let Some(db) = self.db.clone() else { return };
        let unsellable = match Allowance::from_settings(&self.settings) {
            Ok(defaults) if defaults.daily.is_empty() && defaults.monthly.is_empty() => return,
            Ok(defaults) => defaults.unsellable(&db).await,
            Err(error) => Err(error),
        };
        self.note(match unsellable {
            Ok(products) if products.is_empty() => Check::ok(NAME, "every product fits them"),
            Ok(products) => Check::warning(
                NAME,
                format!("members with the default limits cannot buy {}", products.join(", ")),
                "Raise the limit, add a limit in that currency, or give the product a price in \
                 the limit's currency.",
            ),
            Err(error) => Check::failed(NAME, error, "Fix the cause, and run the doctor again."),
        });
    }
}
