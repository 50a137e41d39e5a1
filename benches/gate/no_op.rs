//! The ceiling: our HTTP and TLS stack, with a handler that reads the body and does nothing.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::support::wire::provider;

/// The argument that makes the benchmark's binary this server.
pub const MODE: &str = "--no-op-server";

/// Serves with the `tls.crt` and `tls.key` in the working directory.
pub fn serve(address: &str) -> ! {
    let chain = vec![CertificateDer::from_pem_file("tls.crt").unwrap()];
    let key = PrivateKeyDer::from_pem_file("tls.key").unwrap();
    let config = rustls::ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let config = config.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap();
    let tls = TlsAcceptor::from(Arc::new(config));
    let handler = axum::routing::post(async |_: Bytes| r#"{"response":{"allowed":true}}"#);
    let service = TowerToHyperService::new(Router::new().route("/", handler).with_state(()));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let listener = tokio::net::TcpListener::bind(address).await.unwrap();
        loop {
            let (stream, _) = listener.accept().await.unwrap();
            stream.set_nodelay(true).unwrap();
            let (handshake, service) = (tls.accept(stream), service.clone());
            tokio::spawn(async move {
                if let Ok(stream) = handshake.await {
                    let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
                }
            });
        }
    })
}
