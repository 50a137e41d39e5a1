//! A blocking HTTP and HTTPS client that never retries.

use std::sync::LazyLock;

use kube::client::Body;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use tokio::runtime::Runtime;

use super::{PATIENCE, items, text};

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

#[derive(Clone)]
pub struct Client {
    client: kube::Client,
    token: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub code: u16,
    pub text: String,
    /// `null` unless the body is JSON.
    pub json: Value,
    /// The texts of the API server's `Warning` headers.
    pub warnings: Vec<String>,
}

impl Client {
    pub fn plain(address: &str) -> Self {
        Self::with(kube::Config::new(format!("http://{address}").parse().unwrap()))
    }

    /// Trusts the certificates in `ca_pem`, and expects `server_name` in place of the address if one is given.
    pub fn tls(address: &str, ca_pem: &str, server_name: Option<&str>) -> Self {
        let mut config = kube::Config::new(format!("https://{address}").parse().unwrap());
        let roots = CertificateDer::pem_slice_iter(ca_pem.as_bytes()).map(|der| der.unwrap().to_vec());
        config.root_cert = Some(roots.collect());
        config.tls_server_name = server_name.map(str::to_owned);
        Self::with(config)
    }

    fn with(mut config: kube::Config) -> Self {
        config.default_retry = false;
        // Without a file of its own, a client for plain HTTP would need the machine's root certificates.
        config.root_cert.get_or_insert_default();
        let _context = RUNTIME.enter();
        Self { client: kube::Client::try_from(config).unwrap(), token: None }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { client: self.client.clone(), token: Some(token.to_owned()) }
    }

    /// An empty `content_type` sends no such header. Fails if no whole answer comes.
    pub fn try_send(&self, method: &str, path: &str, content_type: &str, body: Vec<u8>) -> Result<Reply, String> {
        let mut request = http::Request::builder().method(method).uri(path);
        if !content_type.is_empty() {
            request = request.header("content-type", content_type);
        }
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let request = request.body(Body::from(body)).unwrap();
        let exchange = async {
            let (head, body) = self.client.send(request).await?.into_parts();
            Ok::<_, kube::Error>((head, body.collect_bytes().await?))
        };
        let answer = RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, exchange).await });
        let (head, body) = answer.map_err(|_| "no answer".to_owned())?.map_err(|error| format!("{error:?}"))?;
        let warnings = head.headers.get_all("warning").iter().map(|header| {
            let header = String::from_utf8_lossy(header.as_bytes());
            serde_json::from_str(header.trim_start_matches("299 - ")).unwrap_or_else(|_| header.to_string())
        });
        Ok(Reply {
            code: head.status.as_u16(),
            text: String::from_utf8_lossy(&body).into_owned(),
            json: serde_json::from_slice(&body).unwrap_or_default(),
            warnings: warnings.collect(),
        })
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, content_type: &str, body: impl Into<Vec<u8>>) -> Reply {
        match self.try_send(method, path, content_type, body.into()) {
            Ok(reply) => reply,
            Err(error) => panic!("{method} {path}: {error}"),
        }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "", "")
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, "application/json", body.to_string())
    }

    /// Whether a GET is answered with 200.
    pub fn is_ok(&self, path: &str) -> bool {
        self.try_send("GET", path, "", Vec::new()).is_ok_and(|reply| reply.code == 200)
    }
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.code)
    }

    /// The body of a reply that must be a success.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.is_success(), "expected a success, got {}: {}", self.code, self.text);
        self.json
    }

    /// The message of a Kubernetes `Status`.
    pub fn message(&self) -> &str {
        text(&self.json["message"])
    }

    /// The fields that a Kubernetes `Status` names.
    pub fn fields(&self) -> Vec<&str> {
        items(&self.json["details"]["causes"]).iter().map(|cause| text(&cause["field"])).collect()
    }
}
