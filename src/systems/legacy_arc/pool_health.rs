//! Whether legacy ARC makes the runners that a pool wants.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::model::cause::Cause;
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::text;
use crate::systems::{Effect, PoolFacts, PoolRunner, Suspicion};

const PATIENCE: SignedDuration = SignedDuration::from_mins(2);
/// With webhook scaling, ARC waits this long before it replaces a runner that has finished.
const RECREATION_DELAY: SignedDuration = SignedDuration::from_mins(10);

/// The details of a RunnerDeployment, RunnerReplicaSet or RunnerSet.
pub struct Demand {
    replicas: usize,
    is_scaled_by_webhook: bool,
}

impl Demand {
    pub fn read(spec: &Value) -> Self {
        let replicas = spec["replicas"].as_i64().map_or(1, |replicas| usize::try_from(replicas).unwrap_or_default());
        Self { replicas, is_scaled_by_webhook: !spec["effectiveTime"].is_null() }
    }
}

/// Runners are wanted, and the pool has none that is working, on its way or blocked.
pub fn unmade_runners(pool: &PoolFacts<'_>) -> Option<Suspicion> {
    let demand = pool.object.details::<Demand>().filter(|demand| demand.replicas > 0)?;
    let is_over = |runner: &PoolRunner<'_>| *runner.state == State::Done;
    if pool.object.meta.deleting.is_some() || !pool.runners.iter().all(is_over) {
        return None;
    }
    let containers = pool.runners.iter().filter_map(|runner| runner.pod).flat_map(|pod| &pod.containers);
    let exits = containers.filter_map(|container| container.exit()?.at);
    let creations = pool.owners.iter().map(|owner| owner.meta.created);
    let evidence = format!("the pool wants {} and has none", text::count(demand.replicas, "runner"));
    Some(Suspicion {
        diagnosis: Diagnosis::new(Cause::ControllerStalled, evidence, None),
        earliest: exits.chain(creations).fold(pool.object.meta.created, Timestamp::max),
        patience: if demand.is_scaled_by_webhook { PATIENCE + RECREATION_DELAY } else { PATIENCE },
        effect: Effect::NotReady,
    })
}
