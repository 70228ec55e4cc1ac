//! A certificate for MySQL, with the kind of key that RDS uses by default: RSA, 2,048 bits.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
    PKCS_RSA_SHA256,
};

pub struct Certificates {
    pub authority: PathBuf,
    pub mysqld_options: [String; 2],
}

pub fn issue(folder: &Path) -> Result<Certificates> {
    let mut terms = CertificateParams::default();
    terms.distinguished_name.push(DnType::CommonName, "Benchmark authority");
    terms.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    terms.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(terms, KeyPair::generate_for(&PKCS_RSA_SHA256)?)?;

    let key = KeyPair::generate_for(&PKCS_RSA_SHA256)?;
    let mut terms = CertificateParams::new(["127.0.0.1".to_owned()])?;
    terms.use_authority_key_identifier_extension = true;
    let certificate = terms.signed_by(&key, &authority)?;

    let save = |name: &str, pem: String| {
        let path = folder.join(name);
        std::fs::write(&path, pem).map(|()| path)
    };
    Ok(Certificates {
        authority: save("authority.pem", authority.pem())?,
        mysqld_options: [
            format!("--ssl-cert={}", save("server.pem", certificate.pem())?.display()),
            format!("--ssl-key={}", save("server-key.pem", key.serialize_pem())?.display()),
        ],
    })
}
