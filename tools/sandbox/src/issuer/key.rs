//! An RSA signing key, made afresh for each process.

use aws_lc_rs::{
    encoding::AsDer,
    rsa::{KeyPair, KeySize},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};
use serde_json::Value;
use uuid::Uuid;

#[derive(Clone)]
pub struct RsaKey {
    /// The private key, as PKCS #8.
    pub pem: String,
    pub public: Jwk,
    private: EncodingKey,
}

impl RsaKey {
    pub fn generate() -> Self {
        let pair = KeyPair::generate(KeySize::Rsa2048).expect("2048 bits is a supported size");
        let encoded = BASE64_STANDARD.encode(pair.as_der().expect("a new key encodes").as_ref());
        let pem = format!("-----BEGIN PRIVATE KEY-----\n{encoded}\n-----END PRIVATE KEY-----\n");
        let private = EncodingKey::from_rsa_pem(pem.as_bytes()).expect("a new key parses");
        let mut public = Jwk::from_encoding_key(&private, Algorithm::RS256).expect("it is RSA");
        public.common.key_id = Some(Uuid::new_v4().to_string());
        Self { pem, public, private }
    }

    pub fn sign(&self, claims: &Value) -> String {
        let mut header = Header::new(Algorithm::RS256);
        header.kid = self.public.common.key_id.clone();
        jsonwebtoken::encode(&header, claims, &self.private).expect("the key is RSA")
    }
}
