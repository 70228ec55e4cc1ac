//! The `doctor` command's check for products that the default top-up limits make impossible to buy.

use makegood_core::{check::Check, doctor::Exam};

use crate::top_up::Allowance;

const NAME: &str = "top-up limits";

pub async fn check_limits(exam: &mut Exam) {
    let Some(db) = exam.db.clone() else { return };
    let unsellable = match Allowance::from_settings(&exam.settings) {
        Ok(defaults) if defaults.daily.is_empty() && defaults.monthly.is_empty() => return,
        Ok(defaults) => defaults.unsellable(&db).await,
        Err(error) => Err(error),
    };
    exam.note(match unsellable {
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
