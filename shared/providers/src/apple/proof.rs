//! Reads the app's proof of an App Store purchase: a signed transaction, an id or a receipt.

use app_store_server_library::receipt_utility;
use base64::{Engine, prelude::BASE64_STANDARD};
use makegood_core::{Error, MALFORMED, Result, TOO_LARGE};
use serde::Deserialize;
use utoipa::ToSchema;

use super::{Apple, receipt};
use crate::{
    Gateway, errors,
    payment::{Hints, LookUp, Reference},
    wire::from_millis,
};

/// A receipt with more purchases than this is refused. Real receipts have few, because Apple
/// removes a purchase from the receipt once the app has marked it as delivered.
const MAX_IN_RECEIPT: usize = 200;

/// Proof of an App Store purchase. Send one of `signedTransaction`, `transactionId` and
/// `receiptData`. If you send several, the first in that order is used.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppleProof {
    /// StoreKit 2's `jwsRepresentation`.
    signed_transaction: Option<String>,
    transaction_id: Option<String>,
    /// An older app's receipt, in base64.
    receipt_data: Option<String>,
}

impl AppleProof {
    pub(crate) const GATEWAY: Gateway = Gateway::Apple;
}

impl Apple {
    /// Returns the transactions to look up at Apple. If the app sent a signed transaction, it is
    /// also kept in [`Hints::copy`], so that a new purchase can be credited even if the look-up
    /// does not find it yet.
    pub fn purchases_in(&self, proof: &AppleProof) -> Result<Vec<LookUp>> {
        let fields = [&proof.signed_transaction, &proof.transaction_id, &proof.receipt_data];
        let ids = match fields.map(|it| it.as_deref().map(str::trim).filter(|it| !it.is_empty())) {
            [Some(signed), ..] => {
                let transaction = self.transaction(signed)?;
                let copy_signed_at = transaction.signed_date.and_then(from_millis);
                let copy = Box::new(transaction.into_payment()?);
                let reference = copy.reference.clone();
                let hints = Hints { copy: Some(copy), copy_signed_at, ..Hints::authentic() };
                return Ok(vec![LookUp::new(reference, hints)]);
            }
            [_, Some(id), _] => vec![id.into()],
            [_, _, Some(receipt)] => ids_in_receipt(receipt)?,
            _ => {
                let detail = "give signedTransaction, transactionId or receiptData";
                return Err(Error::untranslated(MALFORMED, detail));
            }
        };
        let references = ids.iter().map(|id| Reference::new(Gateway::Apple, "transactionId", id));
        references.map(|reference| Ok(LookUp::new(reference?, Hints::default()))).collect()
    }
}

fn ids_in_receipt(receipt: &str) -> Result<Vec<String>> {
    // Apple's Foundation library can put line breaks in base64.
    let receipt = receipt.replace(['\r', '\n'], "");
    let in_app_receipt =
        BASE64_STANDARD.decode(&receipt).ok().and_then(|it| receipt::transaction_ids(&it));
    let ids = in_app_receipt.or_else(|| {
        let id = receipt_utility::extract_transaction_id_from_transaction_receipt(&receipt);
        Some(vec![id.ok()??])
    });
    let ids = ids.ok_or_else(|| {
        Error::untranslated(MALFORMED, "receiptData is not an Apple receipt in base64")
    })?;
    match ids.len() {
        0 => Err(errors::empty_receipt()),
        1..=MAX_IN_RECEIPT => Ok(ids),
        _ => Err(Error::untranslated(
            TOO_LARGE,
            format!("the receipt has over {MAX_IN_RECEIPT} purchases; send transactionId"),
        )),
    }
}
