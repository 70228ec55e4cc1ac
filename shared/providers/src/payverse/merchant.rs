//! One set of Payverse keys, and the signatures made with it.

use aws_lc_rs::{
    constant_time::verify_slices_are_equal,
    digest::{SHA512, digest},
};
use makegood_core::{Result, Settings};
use secrecy::{ExposeSecret, SecretString};

pub struct Merchant {
    pub mid: String,
    /// This key is public: the checkout page receives it.
    pub client_key: String,
    secret_key: SecretString,
}

impl Merchant {
    pub fn new(settings: &Settings, prefix: &str) -> Result<Self> {
        Ok(Self {
            mid: settings.required(&format!("{prefix}MID"))?.into(),
            client_key: settings.required(&format!("{prefix}CLIENT_KEY"))?.into(),
            secret_key: settings.secret(&format!("{prefix}SECRET_KEY"))?,
        })
    }

    pub fn sign(&self, order_id: &str, amount: &str, date: &str) -> String {
        let (secret, mid) = (self.secret_key.expose_secret(), &self.mid);
        let fields = format!("||{secret}||{mid}||{order_id}||{amount}||{date}||");
        hex::encode(digest(&SHA512, fields.as_bytes()))
    }

    /// Checks a webhook's signature. The member can see the checkout's signature, which is made in
    /// the same way but from a 14-digit date and time. A webhook's date must have 8 digits, so that
    /// the member cannot use the checkout's signature to forge a webhook.
    pub fn signed_webhook(&self, order_id: &str, amount: &str, day: &str, sign: &str) -> bool {
        let (expected, sign) = (self.sign(order_id, amount, day), sign.to_ascii_lowercase());
        day.len() == 8
            && day.bytes().all(|byte| byte.is_ascii_digit())
            && verify_slices_are_equal(expected.as_bytes(), sign.as_bytes()).is_ok()
    }
}
