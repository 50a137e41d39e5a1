//! Whether the install that wrote a report still has a watcher.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Api, Target};
use crate::model::json::Json;
use crate::model::kind::Kind;

/// A leader renews its Lease at least every 2 s, and a standby takes a free one within 1 s.
const RENEWAL: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    /// Nobody renews its Lease, so its reports say what was once true, and nothing will be removed.
    Gone,
    /// The caller may not read its Lease, as someone who can only view a namespace of runners.
    Unknown,
}

impl Api {
    /// `install` is a report's `managedBy`: the namespace and name of a Lease.
    pub async fn install_liveness(&self, install: &str) -> Liveness {
        let Some((namespace, name)) = install.split_once('/') else { return Liveness::Gone };
        let target = Target::named(Kind::Lease, namespace, name);
        let first = match self.get(target).await {
            Ok(Some(lease)) if is_fresh(&lease, self.now()) => return Liveness::Alive,
            Ok(Some(lease)) => lease,
            Ok(None) => return Liveness::Gone,
            Err(_) => return Liveness::Unknown,
        };
        // The leader may be changing, so only a Lease that stands still counts as given up.
        tokio::time::sleep(RENEWAL).await;
        match self.get(target).await {
            Ok(Some(second)) if is_held(&second) && second["spec"] != first["spec"] => Liveness::Alive,
            Ok(_) => Liveness::Gone,
            Err(_) => Liveness::Unknown,
        }
    }
}

fn is_held(lease: &Value) -> bool {
    !lease["spec"]["holderIdentity"].text().is_empty()
}

fn is_fresh(lease: &Value, now: Timestamp) -> bool {
    let duration = SignedDuration::from_secs(lease["spec"]["leaseDurationSeconds"].as_i64().unwrap_or_default());
    is_held(lease) && lease["spec"]["renewTime"].time().is_some_and(|at| now.duration_since(at).abs() <= duration)
}
