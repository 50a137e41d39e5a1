//! A self-managed certificate: one Secret for all replicas, and the `caBundle` of both webhook configurations.
//!
//! Every replica runs this. Writes carry a resourceVersion, so of two that race, one wins and the other adopts its result.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::SignedDuration;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use super::issue::Bundle;
use super::{Error, Store, log_change};
use crate::client::{Api, Target};
use crate::model::json::Json;
use crate::model::kind::Kind;

/// Rounds for which a `caBundle` must have been in place before a certificate relies on it.
const SETTLING_ROUNDS: u32 = 3;

pub struct Manager {
    api: Api,
    store: Arc<Store>,
    namespace: String,
    /// Of the Service and of both webhook configurations.
    name: String,
    lifetime: SignedDuration,
    bundle: Bundle,
    /// Since when both configurations have held the bundle's CAs.
    published: Option<Instant>,
}

fn from_secret(secret: &Secret) -> Bundle {
    let entry = |key: &str| {
        let bytes = secret.data.as_ref().and_then(|data| data.get(key));
        bytes.and_then(|ByteString(bytes)| String::from_utf8(bytes.clone()).ok()).unwrap_or_default()
    };
    Bundle {
        authorities: entry("ca.crt"),
        authority_key: entry("ca.key"),
        certificate: entry("tls.crt"),
        key: entry("tls.key"),
    }
}

/// Other entries of the Secret stay as they are.
fn store_in(secret: &mut Secret, bundle: &Bundle) {
    let entries = [
        ("ca.crt", &bundle.authorities),
        ("ca.key", &bundle.authority_key),
        ("tls.crt", &bundle.certificate),
        ("tls.key", &bundle.key),
    ];
    let entries = entries.map(|(key, pem)| (key.to_owned(), ByteString(pem.clone().into_bytes())));
    secret.data.get_or_insert_default().extend(entries);
}

impl Manager {
    pub fn new(api: Api, store: Arc<Store>, namespace: String, name: String, lifetime: SignedDuration) -> Self {
        Self { api, store, namespace, name, lifetime, bundle: Bundle::default(), published: None }
    }

    pub async fn run(mut self) {
        let round = (self.lifetime / 15).unsigned_abs().min(Duration::from_secs(5));
        let (mut secret_failure, mut publish_failure, mut install_failure) =
            (String::new(), String::new(), String::new());
        loop {
            let trusted = self.published.is_some_and(|since| since.elapsed() >= round * SETTLING_ROUNDS);
            let synced = self.sync_secret(trusted).await;
            // Without a fresh read, another replica may have a newer bundle that ours must not replace.
            if synced.is_ok() {
                let published = self.publish().await;
                self.published = published
                    .as_ref()
                    .is_ok_and(|in_place| *in_place)
                    .then(|| self.published.unwrap_or_else(Instant::now));
                log_change(&mut publish_failure, published.map(drop), "cannot keep caBundle in place");
                log_change(
                    &mut install_failure,
                    self.store.install(&self.bundle.certificate, &self.bundle.key),
                    "keeping the last good certificate",
                );
            }
            let lost_race = matches!(&synced, Err(Error::Api(error)) if error.code() == Some(409));
            log_change(
                &mut secret_failure,
                if lost_race { Ok(()) } else { synced },
                "cannot keep the certificate Secret up to date",
            );
            tokio::time::sleep(if self.store.is_empty() { Duration::from_secs(1) } else { round }).await;
        }
    }

    async fn sync_secret(&mut self, trusted: bool) -> Result<(), Error> {
        let secret_name = format!("{}-tls", self.name);
        let target = Target::named(Kind::Secret, &self.namespace, &secret_name);
        let secret: Option<Secret> =
            self.api.get(target).await?.map(serde_json::from_value).transpose().map_err(|_| Error::Secret)?;
        let stored = secret.as_ref().map(from_secret).unwrap_or_default();
        // A Secret that was emptied or deleted gets back what is being served, so no client has to learn a new CA.
        let base = if stored == Bundle::default() { &self.bundle } else { &stored };
        let service = format!("{}.{}.svc", self.name, self.namespace);
        let names = [format!("{service}.cluster.local"), service, "localhost".to_owned(), "127.0.0.1".to_owned()];
        let next = base.renewed(
            &names,
            self.lifetime,
            self.api.now(),
            trusted && base.authorities == self.bundle.authorities,
        )?;
        if next != stored {
            let mut secret = match secret {
                Some(secret) => secret,
                None => self.create_empty_secret(&secret_name).await?,
            };
            // Another replica has made and filled it meanwhile. The next round adopts that.
            if from_secret(&secret) != stored {
                return Ok(());
            }
            store_in(&mut secret, &next);
            self.api.replace(target, &json!(secret)).await?;
        }
        if next.authorities != self.bundle.authorities {
            self.published = None;
        }
        self.bundle = next;
        Ok(())
    }

    /// RBAC can limit the right to create to one name only for a server-side apply, so that is what the chart grants.
    /// A Role that was written by hand may grant a plain `create` instead.
    async fn create_empty_secret(&self, name: &str) -> Result<Secret, Error> {
        let empty = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}});
        let created = match self.api.apply(Target::named(Kind::Secret, &self.namespace, name), &empty).await {
            Err(error) if error.code() == Some(403) => {
                self.api.create(Target::all(Kind::Secret, &self.namespace), &empty).await
            }
            applied => applied,
        };
        serde_json::from_value(created?).map_err(|_| Error::Secret)
    }

    /// Says whether the CAs were already in place everywhere.
    async fn publish(&self) -> Result<bool, Error> {
        let wanted = STANDARD.encode(&self.bundle.authorities);
        let mut in_place = true;
        for kind in [Kind::ValidatingWebhookConfiguration, Kind::MutatingWebhookConfiguration] {
            let target = Target::named(kind, "", &self.name);
            // Deleting the configurations is how runner-gate is switched off, so they are never created here.
            let Some(configuration) = self.api.get(target).await? else { continue };
            let stale = configuration["webhooks"]
                .items()
                .iter()
                .filter(|webhook| webhook["clientConfig"]["caBundle"] != wanted);
            let webhooks: Vec<Value> =
                stale.map(|webhook| json!({"name": webhook["name"], "clientConfig": {"caBundle": wanted}})).collect();
            if webhooks.is_empty() {
                continue;
            }
            in_place = false;
            let patch = json!({"metadata": {"resourceVersion": configuration["metadata"]["resourceVersion"]}, "webhooks": webhooks});
            match self.api.merge_lists(target, &patch).await {
                Err(error) if error.code() != Some(409) => return Err(error.into()),
                _ => {}
            }
        }
        Ok(in_place)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The Secret's first format: four PEM entries under these keys. Every later release must read it whole.
    #[test]
    fn the_secret_keeps_its_keys() {
        let secret = json!({"data": {"ca.crt": "YQ==", "ca.key": "Yg==", "tls.crt": "Yw==", "tls.key": "ZA=="}});
        let bundle = from_secret(&serde_json::from_value(secret.clone()).unwrap());
        assert_eq!(
            [&bundle.authorities, &bundle.authority_key, &bundle.certificate, &bundle.key],
            ["a", "b", "c", "d"]
        );
        let mut written = Secret::default();
        store_in(&mut written, &bundle);
        assert_eq!(json!(written)["data"], secret["data"]);
    }
}
