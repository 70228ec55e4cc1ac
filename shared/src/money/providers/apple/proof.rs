//! The three things that an app can send for an App Store purchase.

use app_store_server_library::receipt_utility;
use serde::Deserialize;
use utoipa::ToSchema;

use super::Apple;
use crate::{
    Error, Result,
    money::{
        Gateway,
        payment::{Reference, VerifiedPayment},
    },
};

/// The first of these that is given is used.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppleProof {
    /// StoreKit 2's `jwsRepresentation`.
    signed_transaction: Option<String>,
    transaction_id: Option<String>,
    /// An older app's receipt, in base64.
    receipt_data: Option<String>,
}

impl Apple {
    /// The transaction's id, and the payment itself where Apple's signature is on it.
    pub fn read_proof(&self, proof: &AppleProof) -> Result<(Reference, Option<VerifiedPayment>)> {
        let fields = [&proof.signed_transaction, &proof.transaction_id, &proof.receipt_data];
        let id = match fields.map(|it| it.as_deref().map(str::trim).filter(|it| !it.is_empty())) {
            [Some(signed), ..] => {
                let payment = self.transaction(signed)?.into_payment()?;
                return Ok((payment.reference.clone(), Some(payment)));
            }
            [_, Some(id), _] => id.into(),
            [_, _, Some(receipt)] => id_in_receipt(receipt)?,
            _ => {
                return Err(Error::malformed(
                    "give signedTransaction, transactionId or receiptData",
                ));
            }
        };
        Ok((Reference::new(Gateway::Apple, "transactionId", &id)?, None))
    }
}

/// The receipt is not checked and proves nothing. It only names the transaction to ask about.
fn id_in_receipt(receipt: &str) -> Result<String> {
    // Foundation can wrap base64 in lines.
    let receipt = receipt.replace(['\r', '\n'], "");
    let in_app_receipt = receipt_utility::extract_transaction_id_from_app_receipt(&receipt);
    let id = match in_app_receipt {
        Ok(id) => id,
        Err(_) => {
            let id = receipt_utility::extract_transaction_id_from_transaction_receipt(&receipt);
            let unreadable = || Error::malformed("receiptData is not an Apple receipt in base64");
            Some(id.ok().flatten().ok_or_else(unreadable)?)
        }
    };
    id.ok_or_else(|| Error::refused("no_purchase", "the receipt holds no purchase"))
}
