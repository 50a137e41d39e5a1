//! The metrics about pools, which only the leader exports.

use crate::metrics::Metrics;
use crate::model::cause::Cause;
use crate::reconcile::PoolState;
use crate::systems::PoolKey;

/// What is exported for one pool.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct PoolGauges {
    ready: Option<bool>,
    unknown: bool,
    blocked: Vec<(Cause, usize)>,
    paused: bool,
    contested: bool,
}

impl PoolGauges {
    /// A pool that is left to another install has no series here.
    pub fn of(state: &PoolState, is_ours: bool) -> Self {
        let (status, contested) = (&state.status, state.rival().is_some());
        if !is_ours {
            return Self { contested, ..Self::default() };
        }
        Self {
            ready: status.readiness().and_then(|readiness| readiness.ready),
            unknown: status.readiness().is_some_and(|readiness| readiness.ready.is_none()),
            blocked: status
                .causes
                .iter()
                .filter_map(|(cause, count)| Some((Cause::from_name(cause)?, *count)))
                .collect(),
            paused: status.stalled_pause().is_some(),
            contested,
        }
    }

    pub fn is_contested(&self) -> bool {
        self.contested
    }

    /// Exports `new` in the place of these.
    pub fn replace(&mut self, new: Self, key: &PoolKey, metrics: &Metrics) {
        if *self == new {
            return;
        }
        let [namespace, pool] = [("namespace", key.namespace.to_string()), ("pool", key.name.to_string())];
        let with_cause = |cause: Cause| [namespace.clone(), pool.clone(), ("cause", cause.name().to_owned())];
        for (cause, _) in self.blocked.iter().filter(|(cause, _)| new.blocked.iter().all(|(other, _)| other != cause)) {
            metrics.blocked_runners.remove(&with_cause(*cause));
        }
        for (cause, count) in &new.blocked {
            metrics.blocked_runners.get_or_create(&with_cause(*cause)).set(i64::try_from(*count).unwrap_or(i64::MAX));
        }
        match new.ready {
            Some(ready) => drop(metrics.pool_ready.get_or_create(&[namespace, pool]).set(ready.into())),
            None => drop(metrics.pool_ready.remove(&[namespace, pool])),
        }
        metrics.unknown_pools.inc_by(i64::from(new.unknown) - i64::from(self.unknown));
        metrics.paused_pools.inc_by(i64::from(new.paused) - i64::from(self.paused));
        metrics.contested_pools.inc_by(i64::from(new.contested) - i64::from(self.contested));
        *self = new;
    }
}
