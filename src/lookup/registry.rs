//! Asks registries about images, with the user's Docker credentials. Only `check` does this, never the server.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use http::StatusCode;
use serde_json::Value;
use tokio::time::timeout;

use super::distribution::{Distribution, Error, ProxyChooser};
use crate::model::json::Json;
use crate::rules::registry::{ImageAnswer, ImageConfig, ImageUse, Platform};

/// For one manifest with its config, and likewise for a credential helper.
const TIMEOUT: Duration = Duration::from_secs(10);
const DOCKER_HUB: &str = "index.docker.io";
/// Other names for architectures, which container runtimes take for Go's.
const ARCHITECTURES: [(&str, &str); 6] = [
    ("aarch64", "arm64"),
    ("x86_64", "amd64"),
    ("x86-64", "amd64"),
    ("i386", "386"),
    ("armhf", "arm"),
    ("armel", "arm"),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Reference {
    host: String,
    repository: String,
    /// A tag or a digest.
    version: String,
}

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
    scheme: &'static str,
    /// The user and the password.
    login: Option<(String, String)>,
    /// Why those could not be had, if some are configured.
    trouble: Option<&'static str>,
}

/// Remembers every answer, so that no image is asked for twice, and no host that does not answer.
pub struct Registries {
    distribution: Distribution,
    hosts: HashMap<String, Result<Host, String>>,
    manifests: HashMap<Reference, Result<Manifest, String>>,
}

impl Registries {
    pub fn new(proxy: ProxyChooser) -> Self {
        Self { distribution: Distribution::new(proxy), hosts: HashMap::new(), manifests: HashMap::new() }
    }

    /// The error is a sentence on why the registry gave no answer.
    pub async fn ask(&mut self, image: &ImageUse) -> Result<ImageAnswer, String> {
        let reference = Reference::of(&image.image);
        let mut manifest = self.manifest(&reference).await?;
        if let Manifest::Index(entries) = &manifest {
            let fitting = entries.iter().filter(|(platform, _)| image.fits(platform));
            let is_usual = |platform: &Platform| (platform.os == "linux", platform.architecture == "amd64");
            let Some((_, digest)) = fitting.max_by_key(|(platform, _)| is_usual(platform)) else {
                return Ok(ImageAnswer::OtherPlatforms(entries.iter().map(|(platform, _)| platform.clone()).collect()));
            };
            manifest = self.manifest(&Reference { version: digest.clone(), ..reference }).await?;
        }
        match manifest {
            Manifest::Missing => Ok(ImageAnswer::Missing),
            Manifest::Image(platform, config) if image.fits(&platform) => Ok(ImageAnswer::Found(config)),
            Manifest::Image(platform, _) => Ok(ImageAnswer::OtherPlatforms(vec![platform])),
            Manifest::Index(_) => Err("its index lists another index".to_owned()),
        }
    }

    async fn manifest(&mut self, reference: &Reference) -> Result<Manifest, String> {
        if let Some(known) = self.manifests.get(reference) {
            return known.clone();
        }
        let name = &reference.host;
        let mut host = match self.hosts.get(name) {
            Some(known) => known.clone()?,
            None => Host::with_credentials(name).await,
        };
        let mut answer = timeout(TIMEOUT, self.fetch(&host, reference)).await;
        // As Docker does, and only on this machine, a registry may do without TLS.
        if is_loopback(name) && !self.hosts.contains_key(name) && matches!(answer, Ok(Err(Error::Unreachable(_)))) {
            host.scheme = "http";
            answer = timeout(TIMEOUT, self.fetch(&host, reference)).await;
        }
        let (manifest, is_reachable) = match answer {
            Ok(Ok(manifest)) => (Ok(manifest), true),
            Ok(Err(Error::NotFound)) => (Ok(Manifest::Missing), true),
            Ok(Err(error)) => (Err(host.explain(name, &error)), !matches!(error, Error::Unreachable(_))),
            Err(_) => (Err(format!("{name} did not answer within {} seconds", TIMEOUT.as_secs())), false),
        };
        let unreachable = manifest.as_ref().err().filter(|_| !is_reachable).cloned();
        self.hosts.insert(name.clone(), unreachable.map_or(Ok(host), Err));
        self.manifests.insert(reference.clone(), manifest.clone());
        manifest
    }

    async fn fetch(&mut self, host: &Host, reference: &Reference) -> Result<Manifest, Error> {
        let (origin, login) = (format!("{}://{}", host.scheme, reference.host), host.login.as_ref());
        let path = format!("manifests/{}", reference.version);
        let manifest = self.distribution.get(&origin, &reference.repository, &path, login).await?;
        let Some(digest) = manifest["config"]["digest"].as_str() else {
            let entries = manifest["manifests"]
                .items()
                .iter()
                .map(|entry| (platform(&entry["platform"]), entry["digest"].owned()));
            // Attestations are listed as images of no platform.
            let entries: Vec<_> =
                entries.filter(|(platform, _)| !["", "unknown"].contains(&platform.os.as_str())).collect();
            let is_usable = !entries.is_empty();
            return is_usable
                .then_some(Manifest::Index(entries))
                .ok_or_else(|| Error::Unusable("it is neither an image nor an index of platforms".to_owned()));
        };
        let file = self.distribution.get(&origin, &reference.repository, &format!("blobs/{digest}"), login).await?;
        let has_command = ["Entrypoint", "Cmd"].iter().any(|key| !file["config"][key].items().is_empty());
        Ok(Manifest::Image(platform(&file), ImageConfig { user: file["config"]["User"].owned(), has_command }))
    }
}

impl Reference {
    /// `image` is a valid reference.
    fn of(image: &str) -> Self {
        let (tagged, digest) = image.split_once('@').map_or((image, None), |(tagged, digest)| (tagged, Some(digest)));
        let (name, tag) = tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((tagged, "latest"));
        let own_host = name.split_once('/').filter(|(first, _)| *first == "localhost" || first.contains(['.', ':']));
        let (host, path) = own_host.unwrap_or((DOCKER_HUB, name));
        let host = if host == "docker.io" { DOCKER_HUB } else { host };
        let library = if host == DOCKER_HUB && !path.contains('/') { "library/" } else { "" };
        Self {
            host: host.to_owned(),
            repository: format!("{library}{path}"),
            version: digest.unwrap_or(tag).to_owned(),
        }
    }
}

fn platform(written: &Value) -> Platform {
    let architecture = written["architecture"].text().to_ascii_lowercase();
    let usual = ARCHITECTURES.iter().find(|(other, _)| *other == architecture).map(|(_, usual)| (*usual).to_owned());
    Platform { os: written["os"].text().to_ascii_lowercase(), architecture: usual.unwrap_or(architecture) }
}

fn is_loopback(authority: &str) -> bool {
    let host = authority.split(':').next().unwrap_or_default();
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

impl Host {
    async fn with_credentials(name: &str) -> Self {
        let server = if name == DOCKER_HUB { "https://index.docker.io/v1/" } else { name }.to_owned();
        // A helper may wait for a person. A thread of its own does not keep the process from ending.
        let (sender, receiver) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || sender.send(docker_credential::get_credential(&server)));
        let (login, trouble) = match timeout(TIMEOUT, receiver).await.ok().and_then(Result::ok) {
            Some(Ok(DockerCredential::UsernamePassword(user, password))) => (Some((user, password)), None),
            // Azure's registry, which hands these out, takes them as the password of this user.
            Some(Ok(DockerCredential::IdentityToken(token))) => {
                (Some(("00000000-0000-0000-0000-000000000000".to_owned(), token)), None)
            }
            Some(Err(CredentialRetrievalError::NoCredentialConfigured | CredentialRetrievalError::ConfigNotFound)) => {
                (None, None)
            }
            // The error may quote what a helper printed.
            Some(Err(_)) => (None, Some("Docker's config or credential helper gave no credentials")),
            None => (None, Some("Docker's credential helper did not answer")),
        };
        Self { scheme: "https", login, trouble }
    }

    fn explain(&self, name: &str, error: &Error) -> String {
        match error {
            Error::Refused if self.login.is_none() => {
                format!("{name} refuses access without credentials; {}", self.trouble.unwrap_or("run docker login"))
            }
            Error::Refused => format!("{name} refuses Docker's credentials for it"),
            Error::NotFound => format!("{name} does not have it"),
            Error::Status(StatusCode::TOO_MANY_REQUESTS) => {
                format!("{name} limits the rate of requests (status 429); try again later")
            }
            Error::Status(status) => format!("{name} answered with the status {}", status.as_u16()),
            Error::Unreachable(cause) => format!("{name} cannot be reached: {cause}"),
            Error::Unusable(cause) => format!("{name} gave no usable answer: {cause}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_is_read_as_docker_reads_it() {
        for (image, expected) in [
            ("busybox", "index.docker.io library/busybox latest"),
            ("docker.io/busybox:1", "index.docker.io library/busybox 1"),
            ("acme/runner:1", "index.docker.io acme/runner 1"),
            ("localhost:5000/runner", "localhost:5000 runner latest"),
            ("example.com/a/b:1@sha256:ab", "example.com a/b sha256:ab"),
        ] {
            let Reference { host, repository, version } = Reference::of(image);
            assert_eq!(format!("{host} {repository} {version}"), expected);
        }
    }
}
