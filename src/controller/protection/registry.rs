//! The jobs of all pools, which the controller's loop keeps current for the task that writes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use super::jobs::PoolJobs;
use crate::client::{Api, Coverage};
use crate::store::PoolSnapshot;
use crate::systems::PoolKey;

pub struct Registry {
    api: Api,
    coverage: Arc<Coverage>,
    install: String,
    pools: Mutex<HashMap<PoolKey, PoolJobs>>,
    pub(super) changed: Notify,
}

impl Registry {
    pub fn new(api: Api, coverage: Arc<Coverage>, install: String) -> Self {
        Self { api, coverage, install, pools: Mutex::default(), changed: Notify::new() }
    }

    pub(super) fn pools(&self) -> MutexGuard<'_, HashMap<PoolKey, PoolJobs>> {
        self.pools.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes in a pool that has changed. One with no snapshot has gone.
    pub fn observe(&self, key: &PoolKey, snapshot: Option<&PoolSnapshot<'_>>) {
        let is_on = self.coverage.configured().protect_jobs.enabled && !self.coverage.leaves_out(&key.namespace);
        if is_on && self.coverage.config_for(&key.namespace).is_none() {
            // The namespace's labels are not known yet. Every pool comes again once they are.
            return;
        }
        let mut pools = self.pools();
        let known = pools.remove(key);
        let was_known = known.is_some();
        let mut jobs = known.unwrap_or_default();
        jobs.asks_for_protection =
            is_on && snapshot.and_then(|it| it.pool.object.as_ref()).is_some_and(|pool| pool.meta.protects_jobs);
        match snapshot {
            Some(snapshot) if is_on => jobs.update(&snapshot.pods, &snapshot.owners, self.api.now()),
            // Another install may protect this pool, so only our own marks are taken back.
            Some(snapshot) => {
                let ours = snapshot.pods.iter().copied().filter(|pod| pod.protection.are_by(&self.install));
                jobs.update(&ours.collect::<Vec<_>>(), &[], self.api.now());
            }
            None => jobs.abandon(),
        }
        if was_known || !jobs.is_empty() {
            self.changed.notify_one();
        }
        if !jobs.is_empty() {
            pools.insert(key.clone(), jobs);
        }
    }
}
