//! The serving certificate: from files, or made and renewed by ourselves.

pub mod files;
mod issue;
pub mod managed;
mod pair;

use std::sync::{Arc, Mutex, PoisonError, RwLock};

use jiff::Timestamp;
use prometheus_client::metrics::gauge::Gauge;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

pub use self::pair::Error;
use self::pair::{load, provider};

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
