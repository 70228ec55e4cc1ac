//! What terms that are still being typed would give. It stores nothing.

use chrono::Utc;
use makegood_core::Result;

use super::{Promotion, PromotionTerms};
use crate::{Gateway, product::Product};

/// Each product that is on sale, with its bonus through a gateway that the terms take.
pub fn bonuses<'a>(
    terms: &PromotionTerms,
    products: &'a [Product],
) -> Result<Vec<(&'a Product, Option<i64>)>> {
    let promotion = Promotion::new(terms, Utc::now())?;
    let gateway = promotion.gateways.iter().flatten().next().copied().unwrap_or(Gateway::ALL[0]);
    let bonus = |it: &'a Product| Ok((it, promotion.bonus_on(&it.product_id, gateway, it.cans)?));
    products.iter().filter(|product| product.active).map(bonus).collect()
}
