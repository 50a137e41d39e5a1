//! Asks registries about images, with the user's Docker credentials. Only `check` does this, never the server.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::Reference;
use oci_client::client::{Client, ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::OciManifest;
use oci_client::secrets::RegistryAuth;
use serde_json::Value;
use tokio::time::timeout;

use crate::model::json::Json;
use crate::model::text;
use crate::rules::registry::{ImageAnswer, ImageConfig, ImageUse, Platform};

/// For one manifest with its config, and likewise for a credential helper.
const TIMEOUT: Duration = Duration::from_secs(10);
/// The largest config that is read. A real one has a few kilobytes.
const CONFIG_LIMIT: usize = 4 << 20;

/// What a reference stands for.
#[derive(Clone)]
enum Manifest {
    Missing,
    /// The digest of each platform's image.
    Index(Vec<(Platform, String)>),
    Image(Platform, ImageConfig),
}

#[derive(Clone)]
struct Host {
    client: Client,
    credentials: RegistryAuth,
    /// Why the credentials could not be had, if some are configured.
    trouble: Option<&'static str>,
}

/// Remembers every answer, so that no image is asked for twice, and no host that does not answer.
#[derive(Default)]
pub struct Registries {
    hosts: HashMap<String, Result<Host, String>>,
    manifests: HashMap<String, Result<Manifest, String>>,
}

impl Registries {
    /// The error is a sentence on why the registry gave no answer.
    pub async fn ask(&mut self, image: &ImageUse) -> Result<ImageAnswer, String> {
        let reference: Reference = image.image.parse().map_err(|_| "the client cannot read its name".to_owned())?;
        let mut manifest = self.manifest(&reference).await?;
        if let Manifest::Index(entries) = &manifest {
            let fitting = entries.iter().filter(|(platform, _)| image.fits(platform));
            let is_usual = |platform: &Platform| (platform.os == "linux", platform.architecture == "amd64");
            let Some((_, digest)) = fitting.max_by_key(|(platform, _)| is_usual(platform)) else {
                return Ok(ImageAnswer::OtherPlatforms(entries.iter().map(|(platform, _)| platform.clone()).collect()));
            };
            manifest = self.manifest(&reference.clone_with_digest(digest.clone())).await?;
        }
        match manifest {
            Manifest::Missing => Ok(ImageAnswer::Missing),
            Manifest::Image(platform, config) if image.fits(&platform) => Ok(ImageAnswer::Found(config)),
            Manifest::Image(platform, _) => Ok(ImageAnswer::OtherPlatforms(vec![platform])),
            Manifest::Index(_) => Err("its index lists another index".to_owned()),
        }
    }

    async fn manifest(&mut self, reference: &Reference) -> Result<Manifest, String> {
        if let Some(known) = self.manifests.get(&reference.whole()) {
            return known.clone();
        }
        let name = reference.resolve_registry().to_owned();
        let mut host = match self.hosts.get(&name) {
            Some(known) => known.clone()?,
            None => Host::with_credentials(&name).await?,
        };
        let mut answer = timeout(TIMEOUT, host.fetch(reference)).await;
        // As Docker does, and only on this machine, a registry may do without TLS.
        if is_loopback(&name)
            && !self.hosts.contains_key(&name)
            && matches!(answer, Ok(Err(OciDistributionError::RequestError(_))))
        {
            host.client = client(ClientProtocol::Http)?;
            answer = timeout(TIMEOUT, host.fetch(reference)).await;
        }
        let (manifest, is_reachable) = match answer {
            Ok(Ok(manifest)) => (Ok(manifest), true),
            Ok(Err(error)) if is_not_found(&error) => (Ok(Manifest::Missing), true),
            Ok(Err(error)) => {
                (Err(host.explain(&name, &error)), !matches!(error, OciDistributionError::RequestError(_)))
            }
            Err(_) => (Err(format!("{name} did not answer within {} seconds", TIMEOUT.as_secs())), false),
        };
        let unreachable = manifest.as_ref().err().filter(|_| !is_reachable).cloned();
        self.hosts.insert(name, unreachable.map_or(Ok(host), Err));
        self.manifests.insert(reference.whole(), manifest.clone());
        manifest
    }
}

#[expect(deprecated, reason = "ring is the one provider in this program")]
fn client(protocol: ClientProtocol) -> Result<Client, String> {
    // The client takes the process's provider. This fails only if that is set already.
    let _ = rustls::crypto::ring::default_provider().install_default();
    let user_agent = concat!("runner-gate/", env!("CARGO_PKG_VERSION"));
    let config = ClientConfig { protocol, user_agent, ..ClientConfig::default() };
    Client::try_from(config).map_err(|error| format!("there is no HTTP client: {}", root_cause(&error)))
}

fn is_loopback(authority: &str) -> bool {
    let host = authority.split(':').next().unwrap_or_default();
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn is_not_found(error: &OciDistributionError) -> bool {
    use OciErrorCode::{ManifestUnknown, NameUnknown, NotFound};
    let OciDistributionError::RegistryError { envelope, .. } = error else { return false };
    envelope.errors.iter().any(|error| matches!(error.code, ManifestUnknown | NameUnknown | NotFound))
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    text::excerpt(&root.to_string(), 200)
}

impl Host {
    async fn with_credentials(name: &str) -> Result<Self, String> {
        let server = if name == "index.docker.io" { "https://index.docker.io/v1/" } else { name }.to_owned();
        // A helper may wait for a person. A thread of its own does not keep the process from ending.
        let (sender, receiver) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || sender.send(docker_credential::get_credential(&server)));
        let (credentials, trouble) = match timeout(TIMEOUT, receiver).await.ok().and_then(Result::ok) {
            Some(Ok(DockerCredential::UsernamePassword(user, password))) => (RegistryAuth::Basic(user, password), None),
            // Azure's registry, which hands these out, takes them as the password of this user.
            Some(Ok(DockerCredential::IdentityToken(token))) => {
                (RegistryAuth::Basic("00000000-0000-0000-0000-000000000000".to_owned(), token), None)
            }
            Some(Err(CredentialRetrievalError::NoCredentialConfigured | CredentialRetrievalError::ConfigNotFound)) => {
                (RegistryAuth::Anonymous, None)
            }
            // The error may quote what a helper printed.
            Some(Err(_)) => (RegistryAuth::Anonymous, Some("Docker's config or credential helper gave no credentials")),
            None => (RegistryAuth::Anonymous, Some("Docker's credential helper did not answer")),
        };
        Ok(Self { client: client(ClientProtocol::Https)?, credentials, trouble })
    }

    async fn fetch(&self, reference: &Reference) -> Result<Manifest, OciDistributionError> {
        let image = match self.client.pull_manifest(reference, &self.credentials).await?.0 {
            OciManifest::Image(image) => image,
            OciManifest::ImageIndex(index) => {
                let entries = index.manifests.into_iter().filter_map(|entry| {
                    let platform = entry.platform?;
                    let platform =
                        Platform { os: platform.os.to_string(), architecture: platform.architecture.to_string() };
                    // Attestations are listed as images of no platform.
                    (platform.os != "unknown").then_some((platform, entry.digest))
                });
                let entries: Vec<_> = entries.collect();
                if entries.is_empty() {
                    return Err(OciDistributionError::UnsupportedMediaTypeError(
                        "an index without platforms".to_owned(),
                    ));
                }
                return Ok(Manifest::Index(entries));
            }
        };
        // A slice refuses what does not fit, which bounds the download.
        let mut bytes = vec![0; usize::try_from(image.config.size).unwrap_or_default().min(CONFIG_LIMIT)];
        self.client.pull_blob(reference, &image.config, std::io::Cursor::new(bytes.as_mut_slice())).await?;
        let file: Value = serde_json::from_slice(&bytes)?;
        let has_command = ["Entrypoint", "Cmd"].iter().any(|key| !file["config"][key].items().is_empty());
        let platform = Platform { os: file["os"].owned(), architecture: file["architecture"].owned() };
        Ok(Manifest::Image(platform, ImageConfig { user: file["config"]["User"].owned(), has_command }))
    }

    fn explain(&self, name: &str, error: &OciDistributionError) -> String {
        let is_refusal = match error {
            OciDistributionError::UnauthorizedError { .. } | OciDistributionError::AuthenticationFailure(_) => true,
            OciDistributionError::RegistryError { envelope, .. } => envelope
                .errors
                .iter()
                .any(|error| matches!(error.code, OciErrorCode::Denied | OciErrorCode::Unauthorized)),
            _ => false,
        };
        match (error, &self.credentials) {
            (_, RegistryAuth::Anonymous) if is_refusal => {
                format!("{name} refuses access without credentials; {}", self.trouble.unwrap_or("run docker login"))
            }
            _ if is_refusal => format!("{name} refuses Docker's credentials for it"),
            (OciDistributionError::ServerError { code, .. }, _) => format!("{name} answered with the status {code}"),
            (OciDistributionError::RequestError(_), _) => format!("{name} cannot be reached: {}", root_cause(error)),
            _ => format!("{name} gave no usable answer: {}", root_cause(error)),
        }
    }
}
