//! Leader election on a Lease.
//!
//! No two clocks are compared. A candidate waits until the Lease has stood unchanged for its whole duration. The
//! leader stops two thirds of that duration after it *sent* its last successful renewal, whether or not it could
//! learn that it has lost. The crates for this tell a leader only after a call returns, which is too late for one that was frozen.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::client::{Api, Error, Fence, Target};
use crate::model::json::Json;
use crate::model::kind::Kind;

pub struct Lease {
    pub namespace: String,
    pub name: String,
    pub duration: Duration,
}

pub struct Candidate {
    api: Api,
    lease: Lease,
    identity: String,
    /// The last version of the Lease that was seen, and when it was first seen.
    seen: Option<(String, Instant)>,
    failing: bool,
}

impl Candidate {
    pub fn new(api: Api, lease: Lease, identity: String) -> Self {
        Self { api, lease, identity, seen: None, failing: false }
    }

    fn interval(&self) -> Duration {
        (self.lease.duration / 6).min(Duration::from_secs(2))
    }

    fn target(&self) -> Target<'_> {
        Target::named(Kind::Lease, &self.lease.namespace, &self.lease.name)
    }

    /// Returns once this replica leads, with `fence` open.
    pub async fn acquire(&mut self, fence: &Fence) {
        while self.attempt(fence).await != Some(true) {
            sleep(self.interval()).await;
        }
    }

    /// Returns once this replica no longer leads.
    pub async fn hold(&mut self, fence: &Fence) {
        loop {
            sleep(self.interval()).await;
            // Once the fence has closed, the caches may be old. A new term starts afresh.
            if !fence.is_open() || self.attempt(fence).await == Some(false) {
                return;
            }
        }
    }

    /// Whether this replica holds the Lease now; `None` if that is not known.
    async fn attempt(&mut self, fence: &Fence) -> Option<bool> {
        let started = Instant::now();
        match timeout(self.lease.duration / 3, self.claim()).await.unwrap_or(Err(Error::Timeout)) {
            Ok(held) => {
                self.failing = false;
                if held {
                    fence.open_until(started + self.lease.duration * 2 / 3);
                }
                Some(held)
            }
            Err(error) if error.code() == Some(409) => Some(false),
            Err(error) => {
                if !std::mem::replace(&mut self.failing, true) {
                    tracing::warn!(%error, lease = self.lease.name, namespace = self.lease.namespace, "the watcher waits for its Lease; admission goes on");
                }
                None
            }
        }
    }

    async fn claim(&mut self) -> Result<bool, Error> {
        let now = Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S%.6fZ").to_string();
        let seconds = self.lease.duration.as_secs() + u64::from(self.lease.duration.subsec_nanos() > 0);
        let mut spec = json!({"holderIdentity": self.identity, "leaseDurationSeconds": seconds, "renewTime": now});
        let Some(mut lease) = self.api.get(self.target()).await? else {
            // If it was deleted under a leader, that leader gets the time to notice.
            if self.seen.is_some() && !self.has_stood(String::new(), self.lease.duration) {
                return Ok(false);
            }
            spec["acquireTime"] = now.into();
            let lease = json!({"apiVersion": Kind::Lease.api_version(), "kind": "Lease", "metadata": {"name": self.lease.name}, "spec": spec});
            return self.api.create(Target::all(Kind::Lease, &self.lease.namespace), &lease).await.map(|_| true);
        };
        let holder = lease["spec"]["holderIdentity"].text();
        if holder != self.identity {
            let duration =
                lease["spec"]["leaseDurationSeconds"].as_u64().map_or(self.lease.duration, Duration::from_secs);
            if !holder.is_empty() && !self.has_stood(lease["metadata"]["resourceVersion"].owned(), duration) {
                return Ok(false);
            }
            spec["acquireTime"] = now.into();
            spec["leaseTransitions"] = (lease["spec"]["leaseTransitions"].as_i64().unwrap_or_default() + 1).into();
        }
        json_patch::merge(&mut lease, &json!({"spec": spec}));
        self.api.replace(self.target(), &lease).await.map(|_| true)
    }

    /// Whether the Lease has been at `version` for `duration`.
    fn has_stood(&mut self, version: String, duration: Duration) -> bool {
        self.seen.take_if(|(seen, _)| *seen != version);
        self.seen.get_or_insert_with(|| (version, Instant::now())).1.elapsed() >= duration
    }

    /// Lets another replica take over at once. If this fails, the Lease runs out by itself.
    pub async fn release(&self) {
        let release = async {
            let mut lease: Value = self.api.get(self.target()).await.ok()??;
            *lease.pointer_mut("/spec/holderIdentity").filter(|holder| **holder == self.identity)? = Value::Null;
            self.api.replace(self.target(), &lease).await.ok()
        };
        let _ = timeout(Duration::from_secs(2), release).await;
    }
}
