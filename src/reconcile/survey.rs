//! Every pool, with the state of each of its runners.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::diagnose::PodDiagnoser;
use super::view::Subject;
use super::{Diagnosis, DryRunResult, DryRunResults, PoolKey, PoolView, Runner, State};
use crate::config::Config;
use crate::model::cause::{Cause, Class};
use crate::model::kind::Kind;
use crate::model::observed::{NOTE_MARK, Owner, Pod};
use crate::model::refusal::Refusal;
use crate::store::Store;
use crate::systems::{self, Pool, RemovalMethod, kueue};

/// How long a runner may be without a pod before a dry run asks why.
const PODLESS: SignedDuration = SignedDuration::from_secs(30);
const UNREGISTERED: SignedDuration = SignedDuration::from_mins(2);
/// Controllers usually end a finished runner at once. It is only worth a word if it lingers.
const LINGERING: SignedDuration = SignedDuration::from_secs(30);
/// How long a `FailedCreate` Event counts. A controller that still fails repeats it sooner.
const FAILED_CREATE: SignedDuration = SignedDuration::from_mins(20);
/// The same for a denial that nobody retries.
const LONE_DENIAL: SignedDuration = SignedDuration::from_mins(5);

struct Surveyor<'a> {
    store: &'a Store,
    config: &'a Config,
    probes: &'a DryRunResults,
    now: Timestamp,
}

pub fn survey(store: &Store, config: &Config, probes: &DryRunResults, now: Timestamp) -> BTreeMap<PoolKey, PoolView> {
    let surveyor = Surveyor { store, config, probes, now };
    let workloads = kueue::workloads(store);
    let mut pools: BTreeMap<PoolKey, PoolView> = BTreeMap::new();
    let mut add = |mut runner: Runner| {
        let mut uids = std::iter::once(runner.meta()).chain(runner.place.owner.as_ref().map(|owner| &owner.meta));
        runner.workload =
            uids.find_map(|meta| workloads.get(meta.id.uid.as_str())).map(|workload| Arc::clone(workload));
        if let Some(failure) = runner
            .workload
            .as_ref()
            .and_then(|workload| workload.failure.as_ref())
            .filter(|_| runner.state == State::Queued)
        {
            runner.state = State::Blocked(Diagnosis::new(Cause::ProvisioningFailed, failure, None));
        }
        pools
            .entry(runner.place.pool.key())
            .or_insert_with(|| PoolView::new(runner.place.pool.clone()))
            .runners
            .push(runner);
    };
    // When each owner last got a pod.
    let mut newest_pods: HashMap<String, Timestamp> = HashMap::new();
    let pods = store.pods.values().map(|pod| (pod, false)).chain(store.departed.iter().map(|pod| (pod, true)));
    for runner in pods.filter_map(|(pod, gone)| surveyor.with_pod(pod, gone)) {
        if let (Some(owner), Some(pod)) = (&runner.place.owner, runner.pod()) {
            let newest = newest_pods.entry(owner.meta.id.uid.clone()).or_default();
            *newest = pod.meta.created.max(*newest);
        }
        add(runner);
    }
    store
        .owners
        .values()
        .filter_map(|owner| surveyor.podless(owner, newest_pods.get(&owner.meta.id.uid).copied()))
        .for_each(&mut add);
    for (pod, event) in store.denied.iter().filter(|(_, event)| now.duration_since(event.last) < LONE_DENIAL) {
        let state = State::Blocked(Diagnosis::new(Cause::InvalidPod, &event.message, Some(event.first)));
        systems::place(config, pod, store)
            .map(|place| Runner::new(place, Subject::Gone(Arc::clone(pod)), state))
            .into_iter()
            .for_each(&mut add);
    }
    surveyor.add_pool_objects(&mut pools);
    for view in pools.values_mut() {
        view.runners
            .sort_by(|a, b| (a.identity().created, &a.meta().id.name).cmp(&(b.identity().created, &b.meta().id.name)));
    }
    pools
}

impl Surveyor<'_> {
    fn add_pool_objects(&self, pools: &mut BTreeMap<PoolKey, PoolView>) {
        for owner in self.store.owners.values() {
            let Some(system) = systems::watching(self.config, owner.meta.id.kind) else { continue };
            let parent = match owner.meta.id.kind {
                Kind::EphemeralRunnerSet => self.store.controller(&owner.meta, Kind::AutoscalingRunnerSet),
                Kind::RunnerReplicaSet => self.store.controller(&owner.meta, Kind::RunnerDeployment),
                _ => None,
            };
            if parent.is_none() && !system.is_pool(owner) {
                continue;
            }
            let pool = Pool::of(system.name(), parent.unwrap_or(owner));
            let view = pools.entry(pool.key()).or_insert_with(|| PoolView::new(pool));
            let age = |set: &Owner| (set.meta.deleting.is_none(), set.meta.created, set.meta.id.name.clone());
            if parent.is_some() && view.template_owner.as_ref().is_none_or(|known| age(known) < age(owner)) {
                view.template_owner = Some(Arc::clone(owner));
            }
        }
    }

    fn with_pod(&self, pod: &Arc<Pod>, gone: bool) -> Option<Runner> {
        let place = systems::place(self.config, pod, self.store)?;
        let diagnoser = PodDiagnoser {
            pod,
            events: self.store.events(&pod.meta.id.uid),
            runner_container: place.runner_container,
            now: self.now,
        };
        let owner = place.owner.as_deref();
        let leaving = gone || pod.meta.deleting.is_some() || owner.is_some_and(|owner| owner.meta.deleting.is_some());
        let run_ended = owner.and_then(|run| run.finished).filter(|_| {
            place.removal == RemovalMethod::DeletePod && owner.is_some_and(|run| run.meta.id.kind == Kind::TaskRun)
        });
        let lingered = |diagnosis: &Diagnosis| {
            let patience = self.config.cleanup.grace(diagnosis.cause).map_or(LINGERING, |grace| grace.min(LINGERING));
            diagnosis.since.is_none_or(|since| self.now.duration_since(since) >= patience)
        };
        let left_behind = run_ended
            .filter(|_| pod.phase == "Pending" && !leaving)
            .map(|since| Diagnosis::new(Cause::PodLeftBehind, "the TaskRun has finished", Some(since)));
        let state = match (diagnoser.diagnose(), left_behind.filter(lingered)) {
            (State::Blocked(earlier), Some(left)) => {
                State::Blocked(Diagnosis { evidence: format!("{}; {}", left.evidence, earlier.evidence), ..left })
            }
            (_, Some(left)) => State::Blocked(left),
            // A pod that failed is recorded even if its controller was quick to delete it.
            (State::Blocked(diagnosis), _)
                if diagnosis.cause.class() == Class::Failed
                    && diagnosis.cause != Cause::RunnerRestartLoop
                    && (pod.meta.deleting.is_none() || diagnosis.cause != Cause::RejectedByNode) =>
            {
                State::Blocked(diagnosis)
            }
            _ if leaving => State::Done,
            (State::Blocked(diagnosis), _) if diagnosis.cause.class() == Class::Finished && !lingered(&diagnosis) => {
                State::Done
            }
            (state, _) => state,
        };
        let (running, has_run) = (diagnoser.runner_is_running(), diagnoser.runner_has_run());
        let subject = if gone { Subject::Gone(Arc::clone(pod)) } else { Subject::Pod(Arc::clone(pod)) };
        Some(Runner { running, has_run, ..Runner::new(place, subject, state) })
    }

    /// An owner that lacks a pod. A Job may lack one while it has others, of which the newest is from `newest_pod`.
    fn podless(&self, owner: &Arc<Owner>, newest_pod: Option<Timestamp>) -> Option<Runner> {
        if newest_pod.is_some() && owner.meta.id.kind != Kind::Job {
            return None;
        }
        let place = systems::watching(self.config, owner.meta.id.kind)?.place_owner(owner, self.store)?;
        let verdict = |of: &Owner| self.probes.get(&(place.pool.key(), of.template.clone()));
        let age = self.now.duration_since(owner.meta.created);
        let event = self.store.events(&owner.meta.id.uid).iter().rfind(|event| event.reason == "FailedCreate").filter(
            |event| {
                let life = if owner.finished.is_none() { FAILED_CREATE } else { LONE_DENIAL };
                let overtaken = newest_pod.is_some_and(|created| created >= event.last)
                    || verdict(owner).is_some_and(|(probe, at)| *probe == DryRunResult::Accepted && *at > event.last);
                self.now.duration_since(event.last) < life && !overtaken && (event.denial || owner.finished.is_none())
            },
        );
        let reported = event.and_then(|event| {
            Some(Diagnosis::new(Refusal::read(&event.message)?.cause(), &event.message, Some(event.first)))
        });
        let (mut probe, mut replaceable) = (None, false);
        let state = if owner.meta.deleting.is_some() {
            State::Done
        } else if owner.queued {
            State::Queued
        } else if let Some(failure) = &owner.failure {
            let template_owner = place.template_owner.as_ref().unwrap_or(owner);
            replaceable = verdict(template_owner).is_some_and(|(probe, _)| *probe == DryRunResult::Accepted);
            probe = Some(Arc::clone(template_owner));
            // ARC has one reason for every refusal. Its message tells a broken template from a missing account.
            let refused = || Refusal::read(failure).map_or(Cause::InvalidPod, Refusal::cause);
            let cause = if failure.starts_with("InvalidPod") { refused() } else { Cause::RunnerFailed };
            State::Blocked(Diagnosis::new(
                cause,
                failure.strip_prefix("InvalidPod: ").unwrap_or(failure),
                Some(owner.meta.created),
            ))
        } else if !place.needs_probe || owner.finished.is_some() || owner.busy {
            State::Blocked(reported?)
        } else {
            probe = (age >= PODLESS).then(|| Arc::clone(owner));
            let tried = match verdict(owner).filter(|_| age >= PODLESS) {
                Some((DryRunResult::Refused(cause, message), _)) => {
                    Some(Diagnosis::new(*cause, message, Some(owner.meta.created)))
                }
                Some((DryRunResult::Accepted, _)) => None,
                None => noted(owner),
            };
            let unregistered = || {
                (owner.unregistered && age >= UNREGISTERED).then(|| {
                    Diagnosis::new(
                        Cause::NotRegistered,
                        "the runner has no pod and is not registered with GitHub",
                        Some(owner.meta.created),
                    )
                })
            };
            reported
                .or(tried)
                .or_else(unregistered)
                .map_or(State::Starting("its pod has not been created yet"), State::Blocked)
        };
        let denied = event.is_some_and(|event| event.denial);
        Some(Runner { probe, replaceable, denied, ..Runner::new(place, Subject::Podless(Arc::clone(owner)), state) })
    }
}

/// What an earlier dry run found, as we left it in the runner's status.
fn noted(owner: &Owner) -> Option<Diagnosis> {
    let cause = Cause::from_name(owner.our_note()?)
        .filter(|cause| cause.class() == Class::Creation && *cause != Cause::NotRegistered)?;
    Some(Diagnosis::new(cause, owner.note.as_ref()?.1.strip_suffix(NOTE_MARK)?, Some(owner.meta.created)))
}
