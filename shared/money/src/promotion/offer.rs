//! What the shop shows a member: the bonus that they would earn by buying each product now.

use makegood_core::{
    Db, Result,
    db::{self, Conn},
    page::{Page, Paging},
    time::DateTime,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{award::Offers, eligibility::Buyer};
use crate::{
    Gateway, MemberId, member,
    product::{self, Product},
};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct OfferedProduct {
    #[serde(flatten)]
    pub product: Product,
    #[serde(flatten)]
    pub bonus: OfferedBonus,
    /// The product's own `bonusCans` is the smallest bonus that any gateway gives. This lists the
    /// gateways whose bonus is different.
    pub gateway_bonuses: Vec<GatewayBonus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct OfferedBonus {
    /// The bonus cans that this member would get by buying the product now.
    pub bonus_cans: i64,
    #[serde(rename = "eventTitle")]
    pub promotion_title: Option<String>,
    #[serde(rename = "eventEndsAt")]
    pub promotion_ends_at: Option<DateTime>,
    /// How many days the bonus cans last after they are paid. Null if they never expire.
    pub bonus_expires_in_days: Option<i32>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct GatewayBonus {
    pub gateway: Gateway,
    #[serde(flatten)]
    pub bonus: OfferedBonus,
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ShopFilter {
    /// Lists only the products that are sold through this gateway.
    #[param(inline)]
    pub gateway: Option<Gateway>,
}

/// The products on sale, each with the bonus that this member would get now. If the bonus depends
/// on the gateway, the smallest is shown, and the others are listed in `gateway_bonuses`.
pub async fn products(
    db: &Db,
    id: &MemberId,
    filter: &ShopFilter,
    paging: &Paging,
) -> Result<Page<OfferedProduct>> {
    let products =
        db.read(async |conn| product::select(conn, true, filter.gateway, paging).await).await?;
    // If this member was merged into another, that other member would get the cans and the bonus.
    let successor = member::enter(db, id).await?.merged_into;
    let id = successor.as_ref().unwrap_or(id);
    let offered = db.read(async |conn| offer_now(conn, id, &products).await).await?;
    Ok(paging.page(offered, |offered| offered.product.product_id.clone()))
}

async fn offer_now(
    conn: &mut Conn,
    id: &MemberId,
    products: &[Product],
) -> Result<Vec<OfferedProduct>> {
    let member = &member::peek(conn, &[id]).await?.pop().ok_or_else(|| member::unknown(id))?;
    let now = db::now(conn).await?;
    let buyer = Buyer { member, charge_id: None, is_test: false, paid_at: now, made_at: now };
    let offers = Offers::open_to(conn, buyer).await?;
    products.iter().map(|product| offered(&offers, product.clone())).collect()
}

fn offered(offers: &Offers, product: Product) -> Result<OfferedProduct> {
    let mut gateway_bonuses = Vec::new();
    for &gateway in Gateway::ALL.iter().filter(|gateway| product.is_sold_through(**gateway)) {
        let bonus = offers.award(&product.product_id, gateway, product.cans)?.bonus;
        let bonus = bonus.and_then(|bonus| {
            offers.terms_of(&bonus).map(|terms| OfferedBonus {
                bonus_cans: bonus.cans,
                promotion_title: Some(terms.title.clone()),
                promotion_ends_at: terms.ends_at,
                bonus_expires_in_days: bonus.expires_in_days,
            })
        });
        gateway_bonuses.push(GatewayBonus { gateway, bonus: bonus.unwrap_or_default() });
    }
    let least = gateway_bonuses.iter().map(|it| &it.bonus).min_by_key(|bonus| bonus.bonus_cans);
    let bonus = least.cloned().unwrap_or_default();
    gateway_bonuses.retain(|it| it.bonus != bonus);
    Ok(OfferedProduct { product, bonus, gateway_bonuses })
}
