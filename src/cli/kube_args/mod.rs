//! kubectl's flags for choosing a cluster, and its reading of a kubeconfig.

mod proxy;

use std::path::PathBuf;
use std::process::{Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use clap::Args;
use kube::config::{AuthInfo, Cluster, Kubeconfig};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::Fatal;
use crate::client::Api;
use crate::model::text;

type Problem = Box<dyn std::error::Error + Send + Sync>;

/// The proxy that the environment names for a server.
pub fn proxy_from_environment(server: &http::Uri) -> Result<Option<http::Uri>, &'static str> {
    proxy::choose(server, None, |name| std::env::var(name).ok())
}

#[derive(Args, Clone, Default)]
pub struct KubeArgs {
    /// The namespace, in place of the context's
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The kubeconfig's context to use
    #[arg(long)]
    context: Option<String>,
    /// The kubeconfig to use, in place of KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl KubeArgs {
    /// A client whose default namespace is the chosen one. It makes no call yet.
    pub async fn connect(&self) -> Result<Api, Fatal> {
        // A YAML error goes on to quote the file, which holds credentials.
        let unusable = |error: &dyn std::fmt::Display| {
            Fatal(format!("no usable kubeconfig: {}", error.to_string().lines().next().unwrap_or_default()))
        };
        // This may run kubectl, and wait for it.
        let args = self.clone();
        let config = tokio::task::spawn_blocking(move || args.config()).await.map_err(|error| unusable(&error))?;
        let mut config = config.map_err(|error| unusable(&error))?;
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Api::new(config).map_err(|error| unusable(&error))
    }

    fn config(&self) -> Result<kube::Config, Problem> {
        let mut config = match self.read() {
            Err(error) if self.kubeconfig.is_none() && self.context.is_none() => {
                return kube::Config::incluster().map_err(|_| error);
            }
            config => config?,
        };
        if config.auth_info.auth_provider.as_ref().is_some_and(|provider| provider.name == "oidc") {
            self.let_kubectl_refresh_the_token();
            config = self.read()?;
        }
        Ok(config)
    }

    /// Many OIDC providers honour a refresh token once. The client would use it up and not save the next one, which
    /// would log the user out of kubectl. So the client's own refresh is left for machines that have no kubectl.
    fn let_kubectl_refresh_the_token(&self) {
        let mut kubectl = Command::new("kubectl");
        kubectl.args(["get", "--raw=/version", "--request-timeout=10s"]);
        if let Some(path) = &self.kubeconfig {
            kubectl.arg("--kubeconfig").arg(path);
        }
        kubectl.args(self.context.as_ref().map(|context| format!("--context={context}")));
        let _ = kubectl.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status();
    }

    /// In place of `Config::from_kubeconfig`, which fails on a `NO_PROXY` that kubectl takes, such as one with a stray comma.
    fn read(&self) -> Result<kube::Config, Problem> {
        let file = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path)?,
            None => Kubeconfig::read()?,
        };
        let name = self.context.clone().or(file.current_context).ok_or("it has no current context; pass --context")?;
        let context = file.contexts.into_iter().find(|entry| entry.name == name).and_then(|entry| entry.context);
        let context = context.ok_or_else(|| format!("it has no context {}", text::quote(&name)))?;
        let cluster = file.clusters.into_iter().find(|entry| entry.name == context.cluster);
        let cluster = cluster.and_then(|entry| entry.cluster);
        let cluster = cluster.ok_or_else(|| format!("it has no cluster {}", text::quote(&context.cluster)))?;
        let user = file.auth_infos.into_iter().find(|entry| Some(&entry.name) == context.user.as_ref());
        let mut config = config_of(cluster, user.and_then(|entry| entry.auth_info).unwrap_or_default())?;
        if let Some(namespace) = context.namespace.filter(|namespace| !namespace.is_empty()) {
            config.default_namespace = namespace;
        }
        Ok(config)
    }
}

fn config_of(cluster: Cluster, mut user: AuthInfo) -> Result<kube::Config, Problem> {
    if let Some(exec) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some((&cluster).try_into()?);
    }
    if let Some(provider) = user.auth_provider.as_mut().filter(|provider| provider.name == "oidc") {
        // A public client has no secret.
        provider.config.entry("client-secret".to_owned()).or_default();
    }
    let server = cluster.server.as_deref().ok_or("its cluster has no server")?;
    let mut config = kube::Config::new(server.parse().map_err(|error| format!("its server is not a URL: {error}"))?);
    config.proxy_url =
        proxy::choose(&config.cluster_url, cluster.proxy_url.as_deref(), |name| std::env::var(name).ok())?;
    config.root_cert = authorities(&cluster)?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.disable_compression = cluster.disable_compression.unwrap_or(false);
    config.tls_server_name = cluster.tls_server_name;
    config.auth_info = user;
    Ok(config)
}

/// The cluster's CAs in DER, or `None` for those of the system.
fn authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>, Problem> {
    let given = |field: &Option<String>| field.clone().filter(|text| !text.is_empty());
    let pem = match (given(&cluster.certificate_authority_data), given(&cluster.certificate_authority)) {
        (Some(data), _) => STANDARD
            .decode(data.split_whitespace().collect::<String>())
            .map_err(|error| format!("certificate-authority-data is not base64: {error}"))?,
        (None, Some(path)) => std::fs::read(&path).map_err(|error| format!("cannot read {path}: {error}"))?,
        (None, None) => return Ok(None),
    };
    let certificates = CertificateDer::pem_slice_iter(&pem).map(|der| der.map(|der| der.to_vec()));
    Ok(Some(certificates.collect::<Result<_, _>>().map_err(|_| "its certificate authority is not PEM")?))
}
