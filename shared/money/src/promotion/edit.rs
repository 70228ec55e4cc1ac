//! Creates and edits promotions. Each change is logged as a staff action in the same transaction.

use makegood_core::{
    Db, Result,
    admin_action::Actor,
    db::{self, Conn, Tx},
    operation::Operation,
};
use serde_json::{Value, json};

use super::{audience_row, cap, change::PromotionTerms, row, terms::Promotion, versions};
use crate::{
    Gateway, errors, product,
    wallet::{IdempotencyKey, idempotency},
};

/// Creates a promotion. A repeated request with the same idempotency key returns the promotion that
/// the first request created, with any later edits.
pub async fn create(
    db: &Db,
    actor: &Actor,
    terms: &PromotionTerms,
    key: Option<&IdempotencyKey>,
) -> Result<Promotion> {
    let once = || db.transaction(async |tx| insert(tx, actor, terms, key).await);
    match once().await {
        // A concurrent request stored the same key, so a second try finds its promotion.
        Err(error) if error.is_duplicate_key() => once().await,
        outcome => outcome,
    }
}

pub async fn change(db: &Db, actor: &Actor, id: i64, terms: &PromotionTerms) -> Result<Promotion> {
    db.transaction(async |tx| update(tx, actor, id, terms).await).await
}

async fn insert(
    tx: &mut Tx,
    actor: &Actor,
    terms: &PromotionTerms,
    key: Option<&IdempotencyKey>,
) -> Result<Promotion> {
    let request = given_fields(terms);
    if let Some(key) = key
        && let Some((id, earlier)) = row::created_with_key(tx, key).await?
    {
        idempotency::check_same(&earlier, &request, "set of terms")?;
        return Ok(row::find(tx, id).await?.promotion);
    }
    let mut promotion = Promotion::new(terms, db::now(tx).await?)?;
    check_references(tx, &promotion, terms).await?;
    promotion.id = row::save(tx, &promotion).await?;
    if let Some(key) = key {
        row::save_key(tx, promotion.id, key, &request).await?;
    }
    if promotion.is_capped() {
        cap::set(tx, &promotion, false).await?;
    }
    actor
        .record(tx, Operation::CreatePromotion, &promotion.id.to_string(), None, json!(promotion))
        .await?;
    Ok(promotion)
}

/// Edits a promotion. Payments that were made before the edit keep the old terms.
pub(super) async fn update(
    tx: &mut Tx,
    actor: &Actor,
    id: i64,
    terms: &PromotionTerms,
) -> Result<Promotion> {
    let before = row::lock(tx, id).await?.promotion;
    actor.check_shown(&before)?;
    let promotion = before.clone().with(terms)?;
    check_references(tx, &promotion, terms).await?;
    row::save(tx, &promotion).await?;
    versions::save_replaced(tx, &before).await?;
    if let Some(list) = before.audience_id.filter(|it| Some(*it) != promotion.audience_id) {
        audience_row::note_replaced(tx, list).await?;
    }
    if (promotion.total_limit, promotion.budget_cans) != (before.total_limit, before.budget_cans) {
        cap::set(tx, &promotion, before.is_capped()).await?;
    }
    let mut detail = json!({ "before": before, "after": promotion });
    if let Some(id) = terms.audience_id.flatten() {
        detail["members"] = json!(audience_row::committed(tx, id).await?.map(|it| it.members));
    }
    actor.record(tx, Operation::ChangePromotion, &id.to_string(), None, detail).await?;
    Ok(promotion)
}

/// Checks that the audience and products exist, and that some product is large enough for
/// `minCans`. It checks only what the request changes. Otherwise, after a product was made smaller
/// than `minCans`, even a request to switch the promotion off would be refused.
async fn check_references(
    conn: &mut Conn,
    promotion: &Promotion,
    terms: &PromotionTerms,
) -> Result<()> {
    if let Some(id) = terms.audience_id.flatten()
        && audience_row::committed(conn, id).await?.is_none()
    {
        return Err(errors::audience_not_committed(id));
    }
    let is_touched =
        terms.product_ids.is_some() || terms.min_cans.is_some() || terms.gateways.is_some();
    let Some(ids) = promotion.product_ids.as_ref().filter(|_| is_touched) else { return Ok(()) };
    let mut largest = 0;
    for id in ids {
        let unknown = || errors::not_a_product(id);
        largest = largest.max(product::find(conn, id.as_str()).await?.ok_or_else(unknown)?.cans);
    }
    // Apple and Google can sell several units at once, so a purchase there can reach any `minCans`.
    let is_store = |gateway: &Gateway| gateway.capabilities().is_store;
    let names_store = promotion.gateways.iter().flatten().any(is_store);
    if !names_store && promotion.min_cans.is_some_and(|least| least > largest) {
        return Err(errors::minimum_above_products(largest));
    }
    Ok(())
}

/// Returns the request without its null fields, to store and compare with any repeat under the same
/// idempotency key. If nulls were kept, a field added in a later release would break the
/// comparison.
fn given_fields(terms: &PromotionTerms) -> Value {
    let mut request = json!(terms);
    if let Some(fields) = request.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    request
}
