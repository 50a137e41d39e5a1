//! Leader election on a Lease.
//!
//! No two clocks are compared. A candidate waits until the Lease has stood unchanged for its whole duration. The
//! leader stops two thirds of that duration after it *sent* its last successful renewal, whether or not it could
//! learn that it has lost. The crates for this tell a leader only after a call returns, which is too late for one that was frozen.

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::client::{Api, Error, Fence, Target};
use crate::model::kind::Kind;

pub struct LeaseSettings {
    pub namespace: String,
    pub name: String,
    pub duration: Duration,
    /// This replica, in the Lease and in Events.
    pub identity: String,
}

/// One time that this replica leads.
#[derive(Clone, Copy)]
pub struct Term {
    /// When the Lease was last renewed before that.
    pub last_renewal: Option<jiff::Timestamp>,
}

pub struct Candidate {
    api: Api,
    settings: LeaseSettings,
    /// The last version of the Lease that was seen, and when it will have stood for its duration.
    seen: Option<(String, Instant)>,
    failing: bool,
    /// The Lease's `renewTime`, as it was last read.
    last_renewal: Option<jiff::Timestamp>,
}

impl Candidate {
    pub fn new(api: Api, settings: LeaseSettings) -> Self {
        Self { api, settings, seen: None, failing: false, last_renewal: None }
    }

    fn interval(&self) -> Duration {
        (self.settings.duration / 6).min(Duration::from_secs(2))
    }

    fn target(&self) -> Target<'_> {
        Target::named(Kind::Lease, &self.settings.namespace, &self.settings.name)
    }

    /// Returns once this replica leads, with `fence` open.
    pub async fn acquire(&mut self, fence: &Fence) -> Term {
        while self.attempt(fence).await != Some(true) {
            // A candidate looks twice as often as a leader renews, and again at the moment when the Lease runs out.
            let left = self.seen.as_ref().and_then(|(_, expiry)| expiry.checked_duration_since(Instant::now()));
            sleep(left.unwrap_or(Duration::MAX).min(self.interval() / 2)).await;
        }
        Term { last_renewal: self.last_renewal }
    }

    /// Returns once this replica no longer leads.
    pub async fn hold(&mut self, fence: &Fence) {
        loop {
            sleep(self.interval()).await;
            // Once the fence has closed, another replica may have led in between.
            if !fence.is_open() || self.attempt(fence).await == Some(false) {
                return;
            }
        }
    }

    /// Whether this replica holds the Lease now; `None` if that is not known.
    async fn attempt(&mut self, fence: &Fence) -> Option<bool> {
        let (started, LeaseSettings { duration, .. }) = (Instant::now(), &self.settings);
        let duration = *duration;
        match timeout(duration / 3, self.claim()).await.unwrap_or(Err(Error::Timeout)) {
            Ok(held) => {
                self.failing = false;
                if held {
                    fence.open_until(started + duration * 2 / 3);
                }
                Some(held)
            }
            // Any write causes a conflict, a label or a late renewal of our own too. The next read says who holds it.
            Err(error) if error.code() == Some(409) => None,
            Err(error) => {
                if !std::mem::replace(&mut self.failing, true) {
                    let LeaseSettings { name, namespace, .. } = &self.settings;
                    tracing::warn!(%error, lease = name, namespace, "the watcher waits for its Lease; admission goes on");
                }
                None
            }
        }
    }

    async fn read(&self) -> Result<Option<Lease>, Error> {
        let lease = self.api.get(self.target()).await?.map(serde_json::from_value).transpose();
        lease.map_err(|error| Error::Transport(error.to_string()))
    }

    async fn claim(&mut self) -> Result<bool, Error> {
        // A renewal that ends here is as lost as one that is refused.
        let stored = self.read().await.inspect_err(|error| self.api.count_failure(Kind::Lease, error))?;
        let exists = stored.is_some();
        let mut lease = stored.unwrap_or_default();
        let (now, own_duration) = (MicroTime(self.api.now()), self.settings.duration);
        let spec = lease.spec.get_or_insert_default();
        self.last_renewal = spec.renew_time.as_ref().map(|time| time.0);
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        if holder != self.settings.identity {
            // If it was deleted under a leader, that leader gets the time to notice.
            let is_held = if exists { !holder.is_empty() } else { self.seen.is_some() };
            let seconds = spec.lease_duration_seconds.and_then(|seconds| u64::try_from(seconds).ok());
            let version = lease.metadata.resource_version.clone().unwrap_or_default();
            if is_held && !self.has_stood(version, seconds.map_or(own_duration, Duration::from_secs)) {
                return Ok(false);
            }
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = exists.then(|| spec.lease_transitions.unwrap_or_default().saturating_add(1));
        }
        let seconds = own_duration.as_secs() + u64::from(own_duration.subsec_nanos() > 0);
        spec.lease_duration_seconds = Some(i32::try_from(seconds).unwrap_or(i32::MAX));
        (spec.holder_identity, spec.renew_time) = (Some(self.settings.identity.clone()), Some(now));
        lease.metadata.name = Some(self.settings.name.clone());
        let written = if exists {
            self.api.replace(self.target(), &json!(lease)).await
        } else {
            self.api.create(Target::all(Kind::Lease, &self.settings.namespace), &json!(lease)).await
        };
        written.map(|_| true)
    }

    /// Whether the Lease has been at `version` for `duration`.
    fn has_stood(&mut self, version: String, duration: Duration) -> bool {
        self.seen.take_if(|(seen, _)| *seen != version);
        self.seen.get_or_insert_with(|| (version, Instant::now() + duration)).1 <= Instant::now()
    }

    /// Lets another replica take over at once. If this fails, the Lease runs out by itself.
    pub async fn release(&self) {
        let release = async {
            let mut lease = self.read().await.ok()??;
            lease.spec.as_mut()?.holder_identity.take_if(|holder| *holder == self.settings.identity)?;
            self.api.replace(self.target(), &json!(lease)).await.ok()
        };
        let _ = timeout(Duration::from_secs(2), release).await;
    }
}
