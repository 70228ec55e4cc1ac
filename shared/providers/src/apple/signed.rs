//! Verifies data that Apple signed. A payload is accepted only if its signature is valid and its
//! certificates lead to a pinned root certificate. This applies to every environment, including the
//! sandbox.

use app_store_server_library::{
    chain_verifier::ChainVerifier,
    crypto::{CryptoProvider, jws},
};
use aws_lc_rs::digest::{SHA256, digest};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use makegood_core::{Result, Settings, settings::bad_setting};
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::{Deserialize, de::DeserializeOwned};

use crate::errors;

/// The SHA-256 fingerprint of the certificate "Apple Root CA - G3", valid until April 2039.
const ROOT_CA_G3: &str = "63343abfb89a6a03ebb57e9b3f5fa7be7c4f5c756f3017b3a8c488c3653e9179";

/// The SHA-256 of each trusted root certificate. There can be two while Apple changes its root.
pub struct PinnedRoots(Vec<[u8; 32]>);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Dated {
    signed_date: Option<Decimal>,
}

impl PinnedRoots {
    pub fn new(settings: &Settings) -> Result<Self> {
        let list = settings.optional("APPLE_ROOT_SHA256").unwrap_or(ROOT_CA_G3).split(',');
        // `openssl x509 -fingerprint` puts colons between the bytes.
        let roots = list.map(|text| hex::FromHex::from_hex(text.trim().replace(':', "")));
        let roots = roots.collect::<Result<_, _>>();
        roots.map(Self).map_err(|_| bad_setting("APPLE_ROOT_SHA256", "is not 64 hex digits"))
    }

    pub fn open<T: DeserializeOwned>(&self, signed: &str) -> Result<T> {
        let payload = self.verified_payload(signed).map_err(errors::not_signed_by_apple)?;
        serde_json::from_slice(&payload).map_err(|_| errors::signed_as_other())
    }

    fn verified_payload(&self, signed: &str) -> Result<Vec<u8>, &'static str> {
        const NOT_A_JWS: &str = "it is not a JWS";
        let header = jws::decode_header(signed).map_err(|_| NOT_A_JWS)?;
        if header.alg.as_deref() != Some("ES256") {
            return Err("its algorithm is not ES256");
        }
        let [_, payload, signature] = jws::split(signed).map_err(|_| NOT_A_JWS)?;
        let message = &signed[..signed.len() - signature.len() - 1];
        let payload = BASE64_URL_SAFE_NO_PAD.decode(payload).map_err(|_| NOT_A_JWS)?;
        let dated: Dated = serde_json::from_slice(&payload).map_err(|_| NOT_A_JWS)?;
        let key = self.signing_key(&header.x5c.unwrap_or_default(), &dated)?;

        let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok();
        let signature = signature.and_then(|bytes| <[u8; 64]>::try_from(bytes).ok());
        let key = CryptoProvider::default_provider().p256_signing.public_key(&key).ok();
        match key.zip(signature) {
            Some((key, signature))
                if key.is_valid_signature(&signature, message.as_bytes()).is_ok() =>
            {
                Ok(payload)
            }
            _ => Err("its signature is wrong"),
        }
    }

    /// Verifies the certificate chain and returns its public key. The chain is checked as of the
    /// time of signing, so a purchase stays valid after its certificate expires.
    fn signing_key(&self, chain: &[String], dated: &Dated) -> Result<Vec<u8>, &'static str> {
        let [leaf, intermediate, root] = chain else {
            return Err("it does not carry three certificates");
        };
        const INVALID: &str = "its certificates are out of date, or not the App Store's";
        let der = |text| BASE64_STANDARD.decode(text).map_err(|_| INVALID);
        let root = der(root)?;
        let fingerprint = digest(&SHA256, &root);
        if !self.0.iter().any(|pinned| pinned == fingerprint.as_ref()) {
            return Err("its root certificate is not a trusted one");
        }
        let at = dated.signed_date.map(|millis| millis.to_u64().unwrap_or(0) / 1000);
        let verifier = ChainVerifier::new(vec![root]);
        verifier.verify(&der(leaf)?, &der(intermediate)?, at, false).map_err(|_| INVALID)
    }
}
