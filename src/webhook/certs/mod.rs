//! The serving certificate: from files, or made and renewed by ourselves.

pub mod files;
mod issue;
pub mod managed;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use jiff::Timestamp;
use prometheus_client::metrics::gauge::Gauge;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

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
fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Parses a certificate chain and its key, and returns them with the time at which they expire.
fn load(certificate: &str, key: &str) -> Result<(CertifiedKey, Timestamp), Error> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(certificate.as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|_| Error::Certificate)?;
    let expires = chain.first().and_then(|leaf| issue::expiry(leaf)).ok_or(Error::Certificate)?;
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| Error::Key)?;
    Ok((CertifiedKey::from_der(chain, key, &provider())?, expires))
}

/// The pair in use. It is only ever replaced by a good one.
#[derive(Debug)]
pub struct Store {
    current: RwLock<Option<Arc<CertifiedKey>>>,
    /// The PEM text of that certificate. Its sources are polled, and text that is in use is not parsed again.
    text: Mutex<String>,
    expiry: Gauge,
}

impl Store {
    pub fn new(expiry: Gauge) -> Arc<Self> {
        Arc::new(Self { current: RwLock::default(), text: Mutex::default(), expiry })
    }

    fn current(&self) -> Option<Arc<CertifiedKey>> {
        self.current.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn is_empty(&self) -> bool {
        self.current().is_none()
    }

    fn install(&self, certificate: &str, key: &str) -> Result<(), Error> {
        let mut in_use = self.text.lock().unwrap_or_else(PoisonError::into_inner);
        if !in_use.is_empty() && *in_use == certificate {
            return Ok(());
        }
        let (pair, expires) = load(certificate, key)?;
        let now = Timestamp::now();
        if expires <= now {
            if self.expiry.get() > now.as_second() {
                return Err(Error::Expired);
            }
            tracing::warn!(%expires, "the certificate has expired, so the API server will refuse it");
        }
        *self.current.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(pair));
        certificate.clone_into(&mut in_use);
        self.expiry.set(expires.as_second());
        tracing::info!(%expires, "certificate loaded");
        Ok(())
    }

    pub fn acceptor(self: Arc<Self>) -> Result<TlsAcceptor, rustls::Error> {
        let builder =
            rustls::ServerConfig::builder_with_provider(Arc::new(provider())).with_safe_default_protocol_versions()?;
        let mut config = builder.with_no_client_auth().with_cert_resolver(self);
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(TlsAcceptor::from(Arc::new(config)))
    }
}

impl ResolvesServerCert for Store {
    fn resolve(&self, _hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.current()
    }
}

/// Logs a failure of a repeated task when it begins or changes, not on every round.
fn log_change(last: &mut String, result: Result<(), Error>, consequence: &str) {
    let now = result.err().map(|error| error.to_string()).unwrap_or_default();
    if !now.is_empty() && now != *last {
        tracing::warn!(error = now, "{consequence}");
    }
    *last = now;
}
