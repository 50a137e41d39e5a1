//! Reads a certificate chain with its key, and says what can be wrong with them.

use std::path::PathBuf;

use jiff::Timestamp;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use x509_parser::prelude::{FromDer, X509Certificate};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {source}", .path.display())]
    Read { path: PathBuf, source: std::io::Error },
    #[error("cannot write {}: {source}", .path.display())]
    Write { path: PathBuf, source: std::io::Error },
    #[error("tls.crt is not a complete PEM certificate chain")]
    Certificate,
    // The parser's own message may quote a line of the key.
    #[error("tls.key is not a complete, unencrypted PEM private key")]
    Key,
    #[error("tls.crt and tls.key cannot be used together: {0}")]
    Pair(#[from] rustls::Error),
    #[error("the new certificate has expired, and the one in use has not")]
    Expired,
    #[error("the API server sent something other than a Secret")]
    Secret,
    #[error("cannot make a certificate: {0}")]
    Issue(#[from] rcgen::Error),
    #[error(transparent)]
    Api(#[from] crate::client::Error),
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but is far quicker to build than aws-lc")]
pub fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Parses a certificate chain and its key, and returns them with the time at which they expire.
pub fn load(certificate: &str, key: &str) -> Result<(CertifiedKey, Timestamp), Error> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(certificate.as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|_| Error::Certificate)?;
    let expires = chain.first().and_then(|leaf| expiry(leaf)).ok_or(Error::Certificate)?;
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| Error::Key)?;
    Ok((CertifiedKey::from_der(chain, key, &provider())?, expires))
}

pub fn expiry(der: &[u8]) -> Option<Timestamp> {
    Timestamp::from_second(X509Certificate::from_der(der).ok()?.1.validity().not_after.timestamp()).ok()
}
