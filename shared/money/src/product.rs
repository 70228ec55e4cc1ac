//! What members can buy. Changing a product does not affect payments that were already made.

use makegood_core::{
    Db, Error, Result,
    admin_action::Actor,
    db::{Conn, Tx, Write},
    operation::Operation,
    page::{Page, Paging},
    text,
    time::DateTime,
};
use makegood_providers::price;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::types::Json;
use utoipa::ToSchema;

use super::{Amounts, Currency, Gateway, Price, ProductId, wallet};
use crate::errors;

const NAME_CHARS: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Product {
    pub product_id: ProductId,
    pub cans: i64,
    #[schema(value_type = BTreeMap<String, String>)]
    pub prices: Json<Amounts>,
    pub active: bool,
    /// The name that members see. If it is null, the payment window shows the id.
    pub name: Option<String>,
    /// The product's place in lists, lowest first. Ties are ordered by id.
    pub sort_order: i32,
    /// The gateways that sell the product. Null means all gateways.
    #[schema(value_type = Option<Vec<Gateway>>)]
    pub gateways: Option<Json<Vec<Gateway>>>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ProductTerms {
    pub cans: i64,
    /// The price in each currency, as decimal text, such as `{"KRW": "10000"}`.
    #[serde(deserialize_with = "price::read_amounts")]
    #[schema(value_type = BTreeMap<String, String>)]
    pub prices: Amounts,
    /// Whether the product is on sale. Omit it to keep the current value. A new product gets true.
    pub active: Option<bool>,
    /// The name that members see, up to 100 characters. Omit it to keep the current name, or send
    /// null to remove the name.
    #[serde(default, deserialize_with = "text::given")]
    #[schema(value_type = Option<String>)]
    pub name: Option<Option<String>>,
    /// The product's place in lists, lowest first. Omit it to keep the current value. A new product
    /// gets 0.
    pub sort_order: Option<i32>,
    /// The gateways that sell the product. Null means all. Omit it to keep the current value.
    #[serde(default, deserialize_with = "text::given")]
    #[schema(value_type = Option<Vec<Gateway>>)]
    pub gateways: Option<Option<Vec<Gateway>>>,
}

/// Selects products. The arguments are the rest of the statement and its parameters.
macro_rules! select_products {
    ($rest:tt, $($argument:expr),+) => {
        sqlx::query_as!(
            Product,
            "SELECT id AS `product_id: _`, cans, prices AS `prices: _`, active AS `active: _`,
                    name AS `name: _`, sort_order, gateways AS `gateways: _`
             FROM product " + $rest,
            $($argument),+
        )
    };
}

impl Product {
    pub fn price(&self, currency: &Currency) -> Option<Price> {
        self.prices.get(currency).map(|amount| Price::new(*amount, currency.clone()))
    }

    pub fn is_sold_through(&self, gateway: Gateway) -> bool {
        self.gateways.as_ref().is_none_or(|gateways| gateways.contains(&gateway))
    }

    pub(super) fn check_on_sale(&self, gateway: Gateway) -> Result<()> {
        if !self.active {
            return Err(errors::product_off(&self.product_id));
        }
        if !self.is_sold_through(gateway) {
            return Err(errors::gateway_not_offered(&self.product_id, gateway));
        }
        Ok(())
    }

    /// The price to record when an app store does not say what was paid. It is the product's price
    /// in Korean won or, if it has none, its price in the first currency that it lists.
    pub(super) fn list_price(&self) -> Result<Price> {
        let first = || self.price(self.prices.keys().next()?);
        let price = self.price(&Currency::default()).or_else(first);
        price.ok_or_else(|| Error::internal(format!("product {} has no price", self.product_id)))
    }
}

pub async fn put(db: &Db, actor: &Actor, id: ProductId, terms: ProductTerms) -> Result<Product> {
    wallet::check_cans("cans", terms.cans)?;
    if let Some(Some(name)) = &terms.name {
        text::check("name", name, NAME_CHARS)?;
        if name.contains(char::is_control) {
            return Err(errors::name_not_one_line());
        }
    }
    if terms.gateways.iter().flatten().any(Vec::is_empty) {
        return Err(errors::no_gateways());
    }
    db.transaction(async |tx| save(tx, actor, &id, &terms).await).await
}

pub async fn list(db: &Db, paging: &Paging) -> Result<Page<Product>> {
    let products = db.read(async |conn| select(conn, false, None, paging).await).await?;
    Ok(paging.page(products, |product| product.product_id.clone()))
}

pub async fn get(db: &Db, id: &ProductId) -> Result<Option<Product>> {
    db.read(async |conn| find(conn, id.as_str()).await).await
}

/// Whether any product, on sale or not, has a price in this currency.
pub(super) async fn any_is_priced_in(conn: &mut Conn, currency: &Currency) -> Result<bool> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM product WHERE JSON_CONTAINS_PATH(prices, 'one', ?) LIMIT 1",
        format!("$.{currency}")
    );
    Ok(query.fetch_optional(conn).await?.is_some())
}

/// The product as it was at `time`. If it did not exist yet, this returns its first version.
pub(super) async fn as_of(conn: &mut Conn, id: &str, time: DateTime) -> Result<Option<Product>> {
    // Read the current product first, and then its history. The history query returns nothing
    // unless the product was edited after `time`. In this order, an edit between the two reads is
    // safe, because the second read then finds the earlier version.
    let present = find(conn, id).await?;
    let query = sqlx::query_as!(
        Product,
        "SELECT product_id AS `product_id: _`, cans, prices AS `prices: _`, active AS `active: _`,
           name AS `name: _`, sort_order, gateways AS `gateways: _`
         FROM product_version
         WHERE (SELECT updated_at FROM product WHERE product.id = ?) > ? AND id = COALESCE(
           (SELECT id FROM product_version FORCE INDEX (by_product)
            WHERE product_id = ? AND created_at <= ? ORDER BY id DESC LIMIT 1),
           (SELECT MIN(id) FROM product_version WHERE product_id = ?))",
        id,
        time,
        id,
        time,
        id
    );
    Ok(query.fetch_optional(conn).await?.or(present))
}

pub(super) async fn find(conn: &mut Conn, id: &str) -> Result<Option<Product>> {
    let query = select_products!("WHERE id = ?", id);
    Ok(query.fetch_optional(conn).await?)
}

pub(super) async fn select(
    conn: &mut Conn,
    on_sale_only: bool,
    gateway: Option<Gateway>,
    paging: &Paging,
) -> Result<Vec<Product>> {
    // The cursor is only a product id, so the query looks up that product's `sort_order`.
    let last = paging.position::<ProductId>()?.map_or(String::new(), |id| id.to_string());
    let query = select_products!(
        "WHERE (? = '' OR (sort_order, id) >
             (COALESCE((SELECT last.sort_order FROM product AS last WHERE last.id = ?), 0), ?))
           AND (active OR NOT ?) AND IFNULL(JSON_CONTAINS(gateways, ?), TRUE)
         ORDER BY sort_order, id LIMIT ?",
        last,
        last,
        last,
        on_sale_only,
        gateway.map(|gateway| json!(gateway).to_string()),
        paging.rows()?
    );
    Ok(query.fetch_all(conn).await?)
}

async fn save(tx: &mut Tx, actor: &Actor, id: &ProductId, terms: &ProductTerms) -> Result<Product> {
    let before = select_products!("WHERE id = ? FOR UPDATE", id);
    let before = before.fetch_optional(tx.conn()).await?;
    let stored = before.as_ref().map(|product| product.prices.0.clone()).unwrap_or_default();
    price::check_changed_amounts("prices", &terms.prices, 1, &stored)?;
    let gateways = terms.gateways.as_ref().and_then(Option::as_ref).map(|chosen| {
        Json(Vec::from_iter(Gateway::ALL.iter().filter(|gateway| chosen.contains(gateway))))
    });
    sqlx::query!(
        "INSERT INTO product (id, cans, prices, active, name, sort_order, gateways)
         VALUES (?, ?, ?, ?, ?, ?, ?) AS new
         ON DUPLICATE KEY UPDATE
           cans = new.cans, prices = new.prices, updated_at = NOW(6),
           active = IF(?, new.active, product.active),
           name = IF(?, new.name, product.name),
           sort_order = IF(?, new.sort_order, product.sort_order),
           gateways = IF(?, new.gateways, product.gateways)",
        id,
        terms.cans,
        Json(&terms.prices),
        terms.active.unwrap_or(true),
        terms.name.clone().flatten(),
        terms.sort_order.unwrap_or(0),
        gateways,
        terms.active.is_some(),
        terms.name.is_some(),
        terms.sort_order.is_some(),
        terms.gateways.is_some()
    )
    .write(tx)
    .await?;
    sqlx::query!(
        "INSERT INTO product_version (product_id, cans, prices, active, name, sort_order, gateways)
         SELECT id, cans, prices, active, name, sort_order, gateways FROM product WHERE id = ?",
        id
    )
    .write(tx)
    .await?;
    let saved = find(tx.conn(), id.as_str()).await?;
    let product = saved.ok_or_else(|| Error::internal("a product that was just saved is gone"))?;
    let mut detail = json!(product);
    detail["before"] = json!(before);
    actor.record(tx, Operation::SaveProduct, id.as_str(), None, detail).await?;
    Ok(product)
}
