//! Previews the bonuses of a promotion that an operator is still typing in. It stores nothing.

use chrono::Utc;
use makegood_core::Result;

use super::{Promotion, PromotionTerms};
use crate::{Gateway, product::Product};

/// Returns each product on sale, with the bonus that it would earn under `terms`. The purchase is
/// assumed to use a gateway that the terms allow.
pub fn bonuses<'a>(
    terms: &PromotionTerms,
    products: &'a [Product],
) -> Result<Vec<(&'a Product, Option<i64>)>> {
    let promotion = Promotion::new(terms, Utc::now())?;
    let gateway = promotion.gateways.iter().flatten().next().copied().unwrap_or(Gateway::ALL[0]);
    let bonus = |it: &'a Product| Ok((it, promotion.bonus_on(&it.product_id, gateway, it.cans)?));
    products.iter().filter(|product| product.active).map(bonus).collect()
}
