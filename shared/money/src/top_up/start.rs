//! Starts a charge, which fixes its cans and price. Also marks a charge whose payment failed.

use makegood_core::{
    Result,
    db::{self, Conn},
};
use makegood_providers::{Checkout, Started};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::process::TopUps;
use crate::{
    Currency, Gateway, MemberId, ProductId,
    charge::{self, Charge},
    errors, member, product,
    provider_task::UnverifiedPayment,
};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewCharge {
    pub product_id: ProductId,
    pub gateway: Gateway,
    /// `KRW` by default.
    pub currency: Option<Currency>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct StartedCharge {
    #[serde(flatten)]
    pub charge: Charge,
    pub checkout: Checkout,
}

impl TopUps {
    pub async fn start_charge(
        &self,
        member_id: &MemberId,
        new: &NewCharge,
    ) -> Result<StartedCharge> {
        self.providers.check_on(new.gateway)?;
        let member = member::enter(&self.db, member_id).await?;
        let (charge, name) = self.db.read(async |conn| draft(conn, member_id, new).await).await?;
        self.providers.get(new.gateway)?.check_price(&charge.price)?;
        let insert = self.db.transaction(async |tx| {
            let mut charge = charge.clone();
            self.allowance.check(tx, &mut charge).await?;
            charge.insert(tx).await.map(|()| charge)
        });
        let charge = insert.await?;
        // Call the provider only after our own checks, so that no checkout session is opened for a
        // charge that we refuse.
        let id = &charge.charge_id;
        match self.providers.start(&charge.order(), &member.account_token, &name).await {
            Ok(Started { checkout, session_id }) => {
                if let Some(session_id) = &session_id {
                    self.db
                        .transaction(async |tx| charge::save_session(tx, id, session_id).await)
                        .await?;
                }
                tracing::info!(charge_id = %id, "charge started");
                Ok(StartedCharge { charge, checkout })
            }
            // The checkout did not open. Mark the charge as failed, so that it stops counting
            // against the member's top-up limits.
            Err(error) => {
                self.db
                    .transaction(async |tx| charge::save_failed(tx, id, new.gateway).await)
                    .await?;
                Err(error)
            }
        }
    }

    /// Marks the payment's charge as failed, so that it stops counting against its member's top-up
    /// limits. The charge's id may come from an unsigned webhook. Forging one gains nothing,
    /// because if the charge is paid later, that payment is checked against the limits again.
    pub(super) async fn note_failure(&self, unverified: &UnverifiedPayment) -> Result<()> {
        let announced = || unverified.hints.order_id.as_ref()?.parse().ok();
        let Some(id) = &unverified.charge_id.clone().or_else(announced) else { return Ok(()) };
        let gateway = unverified.reference.gateway;
        self.db.transaction(async |tx| charge::save_failed(tx, id, gateway).await).await
    }
}

/// Builds a new charge without storing it. Also returns the product name to show at checkout.
async fn draft(conn: &mut Conn, member_id: &MemberId, new: &NewCharge) -> Result<(Charge, String)> {
    let id = &new.product_id;
    let unknown = || errors::unknown_product(id);
    let product = product::find(conn, id.as_str()).await?.ok_or_else(unknown)?;
    product.check_on_sale(new.gateway)?;
    let currency = new.currency.clone().unwrap_or_default();
    let no_price = || errors::no_price(id, &currency);
    let price = product.price(&currency).ok_or_else(no_price)?;
    let now = db::now(conn).await?;
    let charge = Charge::new(member_id.clone(), id.clone(), new.gateway, product.cans, price, now);
    Ok((charge, product.name.unwrap_or_else(|| id.to_string())))
}
