//! What a plan tells Prometheus and the log about its pool. Only the leader tells anything.

use jiff::Timestamp;

use crate::metrics::{Metrics, PoolGauges, PoolSeries};
use crate::model::cause::Cause;
use crate::model::phase::Phase;
use crate::model::runner_version;
use crate::reconcile::report::history::JobRecord;
use crate::reconcile::report::readiness::Readiness;
use crate::reconcile::{Observation, Plan, PoolState};
use crate::systems::PoolKey;

const STATES: [&str; 3] = ["unknown", "cleanup_paused", "contested"];

pub fn export(metrics: &Metrics, plan: &Plan, state: &PoolState, now: Timestamp) {
    let key = &plan.view.pool.key;
    let gauges = gauges(plan, state, now);
    let mut pools = metrics.pools.lock();
    let series = pools.series.entry((key.namespace.clone(), key.name.clone())).or_default();
    count_states(metrics, &series.gauges, -1);
    count_states(metrics, &gauges, 1);
    (series.gauges, series.is_ours) = (gauges, plan.is_ours);
    let observations = if plan.is_ours { plan.observations.as_slice() } else { &[] };
    for observation in observations {
        match observation {
            Observation::Started(phases) => series.counters.add_start(phases),
            Observation::Interrupted(cause) => series.counters.add_interruption(*cause),
            Observation::Ended { outcome, .. } => {
                series.counters.early_exits += u32::from(*outcome == Cause::RunnerExitedEarly.name());
            }
        }
    }
    drop(pools);
    for observation in observations {
        if let Observation::Ended { record, outcome } = observation {
            log_end(key, record, outcome);
        }
    }
}

pub fn forget(metrics: &Metrics, key: &PoolKey) {
    if let Some(PoolSeries { gauges, .. }) =
        metrics.pools.lock().series.remove(&(key.namespace.clone(), key.name.clone()))
    {
        count_states(metrics, &gauges, -1);
    }
}

fn count_states(metrics: &Metrics, gauges: &PoolGauges, step: i64) {
    let totals = [&metrics.unknown_pools, &metrics.paused_pools, &metrics.contested_pools];
    for (total, _) in totals.into_iter().zip(STATES).filter(|(_, state)| gauges.states.contains(state)) {
        total.inc_by(step);
    }
}

fn gauges(plan: &Plan, state: &PoolState, now: Timestamp) -> PoolGauges {
    let (status, view) = (&state.status, &plan.view);
    let readiness = status.readiness().filter(|_| plan.is_ours);
    let is_unknown = readiness.as_ref().is_some_and(|readiness| readiness.ready.is_none());
    let holds = [is_unknown, plan.is_ours && status.stalled_pause().is_some(), state.rival().is_some()];
    let small = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
    let mut runners = [0; Phase::ALL.len()];
    for runner in view.runners.iter().filter(|runner| runner.takes_jobs() && !runner.is_gone()) {
        // Runs and Jobs keep their pods for their logs.
        let is_kept = !runner.ownership.owner_is_runner && runner.phase == Phase::Ending && !runner.running;
        runners[runner.phase as usize] += u32::from(!is_kept);
    }
    let template = status.template.as_ref().filter(|_| view.outline.refuses_old_runners);
    PoolGauges {
        ready: readiness.as_ref().and_then(|readiness| readiness.ready),
        cause: readiness.filter(Readiness::is_failing).map(|readiness| readiness.reason.into()),
        states: STATES.into_iter().zip(holds).filter_map(|(state, holds)| holds.then_some(state)).collect(),
        blocked: status
            .causes
            .iter()
            .filter_map(|(cause, count)| Some((Cause::from_name(cause)?, small(*count))))
            .collect(),
        runners,
        waiting_jobs: small(view.demand.waiting),
        runner_version_age_days: template.and_then(|template| runner_version::age_days(&template.runner_version, now)),
    }
}

fn log_end(pool: &PoolKey, record: &JobRecord, outcome: &str) {
    let seconds = |phase| record.phases.get(phase);
    tracing::info!(
        namespace = &*pool.namespace,
        pool = &*pool.name,
        runner = &*record.runner,
        job = &*record.job,
        repository = &*record.repository,
        run = record.run_id,
        outcome,
        registering = seconds(Phase::Registering),
        creating = seconds(Phase::Creating),
        queued = seconds(Phase::Queued),
        scheduling = seconds(Phase::Scheduling),
        preparing = seconds(Phase::Preparing),
        initializing = seconds(Phase::Initializing),
        connecting = seconds(Phase::Connecting),
        idle = seconds(Phase::Idle),
        busy = seconds(Phase::Busy),
        "runner ended"
    );
}
