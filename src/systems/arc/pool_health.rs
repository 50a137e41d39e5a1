//! What keeps a scale set as a whole from running jobs.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::reconciliation::{ReleaseObject, Runner, RunnerSet, ScaleSet};
use super::release;
use crate::model::cause::{Cause, Class};
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::kind::Kind;
use crate::model::observed::{Container, Owner};
use crate::model::text;
use crate::systems::{Duty, Effect, PoolFacts, PoolHealth, PoolRunner, Suspicion};

const REGISTRATION: SignedDuration = SignedDuration::from_mins(2);
const LISTENER_ABSENCE: SignedDuration = SignedDuration::from_mins(2);
/// A controller that runs acts within seconds. This leaves it time to restart and take its Lease again.
const CONTROLLER_PATIENCE: SignedDuration = SignedDuration::from_secs(45);

pub fn diagnose(pool: &PoolFacts<'_>) -> PoolHealth {
    // ARC makes new runners from the newest set.
    let sets = pool.owners.iter().map(|owner| &***owner).chain([pool.object]);
    let newest_set = sets
        .filter(|set| set.meta.id.kind == Kind::EphemeralRunnerSet && set.meta.deleting.is_none())
        .max_by_key(|set| (set.meta.created, &set.meta.id.name));
    let examined = Examined { pool, newest_set };
    let mut health = PoolHealth::default();
    match (pool.object.meta.deleting, pool.object.details::<ScaleSet>()) {
        (Some(since), scale_set) => examined.deletion(since, scale_set, &mut health),
        (None, Some(scale_set)) => examined.scale_set(scale_set, &mut health),
        (None, None) => health.suspicions.extend(examined.stalled_controller()),
    }
    health
}

struct Examined<'a> {
    pool: &'a PoolFacts<'a>,
    newest_set: Option<&'a Owner>,
}

impl<'a> Examined<'a> {
    fn with_duty(&self, duty: Duty) -> impl Iterator<Item = &'a PoolRunner<'a>> {
        self.pool.runners.iter().filter(move |runner| runner.ownership.duty == duty)
    }

    fn runner_objects(&self) -> impl Iterator<Item = (&'a Arc<Owner>, &'a Runner)> {
        self.pool.owners.iter().filter_map(|owner| Some((*owner, owner.details::<Runner>()?)))
    }

    fn running_jobs(&self) -> usize {
        let has_job = |runner: &&PoolRunner<'_>| runner.ownership.owner.as_ref().is_some_and(|owner| owner.is_busy());
        self.with_duty(Duty::Runner).filter(has_job).filter(|runner| *runner.state == State::Working).count()
    }

    fn scale_set(&self, scale_set: &ScaleSet, health: &mut PoolHealth) {
        health.suspicions.extend(self.terminating_dependency(scale_set));
        let is_outdated = scale_set.outdated
            || self.newest_set.and_then(Owner::details::<RunnerSet>).is_some_and(|set| set.outdated)
            || self.runner_objects().any(|(_, runner)| runner.outdated);
        if is_outdated {
            let evidence = "a runner exited with 7, so ARC has marked the scale set Outdated and takes no more jobs";
            let diagnosis = Diagnosis::new(Cause::RunnerOutdated, evidence, None);
            return health.suspicions.push(Suspicion::certain(diagnosis, Effect::NotReady));
        }
        let has_listener = self.with_duty(Duty::Listener).next().is_some();
        if !scale_set.registered && self.newest_set.is_none() && !has_listener {
            let since = self.pool.object.meta.created;
            let evidence = "ARC has not registered the scale set with GitHub, so it has no listener and no runners";
            return health.suspicions.push(Suspicion {
                diagnosis: Diagnosis::new(Cause::ScaleSetNotRegistered, evidence, Some(since)),
                earliest: since,
                patience: REGISTRATION,
                effect: Effect::NotYetReady,
            });
        }
        health.suspicions.extend(self.stalled_controller());
        let lagging_set = self.newest_set.filter(|set| set.template != self.pool.object.template);
        health.rollout_blocked = lagging_set.filter(|_| self.has_stuck_runner()).map(rollout_remedy);
        if !has_listener {
            self.absent_listener(health);
        }
        let runners = self.runner_objects().filter(|(runner, _)| runner.meta.deleting.is_none()).count();
        if let Some(most) = scale_set.max_runners.filter(|most| runners as u64 >= *most) {
            health.remark = Some(format!("it is at its maximum (maxRunners: {most}), so further jobs wait"));
        }
    }

    fn absent_listener(&self, health: &mut PoolHealth) {
        let bound = self.pool.owners.iter().find_map(|owner| {
            owner.details::<ReleaseObject>()?.controller_namespace.as_deref().filter(|name| !name.is_empty())
        });
        let namespace = bound.or(self.pool.listener_namespace);
        if !(self.pool.sees)(namespace.unwrap_or_default()) {
            let place =
                namespace.map_or("the ARC controller's namespace".to_owned(), |name| format!("namespace {name}"));
            health.unseen = Some(format!("its listener runs in {place}"));
            return;
        }
        // With the update strategy `eventual`, ARC takes the listener away and scales to 0 until the old jobs have ended.
        let is_scaled_to_zero =
            self.newest_set.and_then(Owner::details::<RunnerSet>).is_some_and(|set| set.replicas == 0);
        if is_scaled_to_zero && self.running_jobs() > 0 && self.is_rolling_out() {
            health.remark = Some("it is draining for a roll-out, and takes new jobs once the old ones end".to_owned());
            return;
        }
        health.suspicions.push(Suspicion {
            diagnosis: Diagnosis::new(
                Cause::ListenerAbsent,
                "the scale set has no listener pod, so it gets no jobs",
                None,
            ),
            earliest: self.newest_set.unwrap_or(self.pool.object).meta.created,
            patience: LISTENER_ABSENCE,
            effect: Effect::NotYetReady,
        });
    }

    fn is_rolling_out(&self) -> bool {
        let asked = self.pool.object.details::<ScaleSet>().map(|scale_set| &scale_set.runner_settings);
        self.newest_set.is_some_and(|set| {
            set.template != self.pool.object.template
                || set.details::<RunnerSet>().map(|set| &set.runner_settings) != asked
        })
    }

    /// ARC updates a set that is behind only once none of its runners is pending.
    fn has_stuck_runner(&self) -> bool {
        self.with_duty(Duty::Runner).any(|runner| {
            let is_pending = |diagnosis: &Diagnosis| !diagnosis.tentative && diagnosis.cause.class() != Class::Died;
            let holds_set = |owner: &Arc<Owner>| owner.failure.is_none() && owner.job.is_none();
            runner.state.diagnosis().is_some_and(is_pending) && runner.ownership.owner.as_ref().is_some_and(holds_set)
        })
    }

    fn stalled_controller(&self) -> Option<Suspicion> {
        let (evidence, earliest) = self.unmade_runners().or_else(|| self.unremoved_runner())?;
        Some(Suspicion {
            diagnosis: Diagnosis::new(Cause::ControllerStalled, evidence, None),
            earliest,
            patience: CONTROLLER_PATIENCE,
            effect: Effect::NotReady,
        })
    }

    /// What is missing, and when the controller last made something.
    fn unmade_runners(&self) -> Option<(String, Timestamp)> {
        let set = self.newest_set?;
        let wanted = set.details::<RunnerSet>()?;
        let is_own = |runner: &Owner| runner.meta.controller.as_ref().is_some_and(|claim| claim.uid == set.meta.id.uid);
        let own: Vec<_> = self.runner_objects().filter(|(runner, _)| is_own(runner)).collect();
        let counted =
            own.iter().filter(|(runner, _)| runner.meta.deleting.is_none() && runner.finished.is_none()).count();
        // ARC refills a set only once for each patch of the listener's, unless the patch's id is 0.
        let is_answered = wanted.patch_id > 0 && own.iter().any(|(_, runner)| runner.patch_id == wanted.patch_id);
        if is_answered || counted as u64 >= wanted.replicas {
            return None;
        }
        let latest = own.iter().map(|(runner, _)| runner.meta.created).fold(set.meta.created, Timestamp::max);
        Some((format!("EphemeralRunnerSet {} wants more runners, and ARC makes none", set.meta.id.name), latest))
    }

    /// ARC deletes a runner as soon as its job is done. If it does so for none, they all keep their places.
    fn unremoved_runner(&self) -> Option<(String, Timestamp)> {
        let ended_at = |runner: &PoolRunner<'_>| {
            let owner = runner.ownership.owner.as_ref()?;
            let is_left = owner.is_busy() && owner.meta.deleting.is_none() && owner.finished.is_none();
            let exits = runner.pod?.containers.iter().filter_map(Container::exit);
            if is_left && *runner.state == State::Done { exits.filter_map(|exit| exit.at).max() } else { None }
        };
        let first_end = self.with_duty(Duty::Runner).filter_map(ended_at).min()?;
        let latest = self.runner_objects().map(|(runner, _)| runner.meta.created).fold(first_end, Timestamp::max);
        Some(("runners have finished their jobs, and ARC does not replace them".to_owned(), latest))
    }

    fn deletion(&self, since: Timestamp, scale_set: Option<&ScaleSet>, health: &mut PoolHealth) {
        let jobs = self.running_jobs();
        if jobs > 0 {
            let jobs = text::count(jobs, "running job");
            health.remark = Some(format!("it is being deleted: it takes no new jobs, and waits for {jobs}"));
            return;
        }
        let version = scale_set.map(|set| set.chart_version.as_str()).filter(|version| !version.is_empty());
        let hint = version.map(|version| {
            format!(". ARC itself deletes a scale set whose chart version, here {version}, differs from its own")
        });
        let evidence = format!("the pool is being deleted, and ARC has not finished that{}", hint.unwrap_or_default());
        health.suspicions.push(Suspicion {
            diagnosis: Diagnosis::new(Cause::ControllerStalled, evidence, None),
            earliest: since,
            patience: CONTROLLER_PATIENCE,
            effect: Effect::NotYetReady,
        });
    }

    /// Objects of an earlier release that were deleted while no scale set existed, so that ARC never let them go.
    fn terminating_dependency(&self, scale_set: &ScaleSet) -> Option<Suspicion> {
        let is_left = |owner: &&&Arc<Owner>| {
            owner.meta.deleting.is_some() && owner.details::<ReleaseObject>().is_some_and(|object| object.protected)
        };
        let mut leftovers: Vec<&Owner> = self.pool.owners.iter().filter(is_left).map(|owner| &***owner).collect();
        leftovers.sort_by_key(|owner| &owner.meta.id);
        let since = leftovers.iter().filter_map(|owner| owner.meta.deleting).min()?;
        let is_account = |owner: &&Owner| {
            owner.meta.id.kind == Kind::ServiceAccount && owner.meta.id.name == scale_set.service_account
        };
        let is_needed = scale_set.uses_token && leftovers.iter().any(is_account);
        let first = &leftovers.iter().copied().find(is_account).unwrap_or(leftovers[0]).meta.id;
        // They were deleted together, so those that are not watched are Terminating too.
        let seen = leftovers.iter().map(|owner| (owner.meta.id.kind, &*owner.meta.id.name));
        let all: Vec<_> = seen.chain(scale_set.unwatched_objects.iter().map(|(kind, name)| (*kind, &**name))).collect();
        let evidence = format!(
            "{} {} is still Terminating from an earlier release{}. To free it and the others, run: {}",
            first.kind.name(),
            first.name,
            if is_needed { ", so the API server refuses the runners' token" } else { "" },
            release::release_command(&first.namespace, &all),
        );
        // Helm deletes a release's objects in one go, and the scale set may be the last.
        Some(Suspicion {
            diagnosis: Diagnosis::new(Cause::DependencyTerminating, evidence, Some(since)),
            earliest: since,
            patience: SignedDuration::from_secs(if since <= self.pool.object.meta.created { 0 } else { 15 }),
            effect: if is_needed { Effect::NotReady } else { Effect::None },
        })
    }
}

fn rollout_remedy(set: &Owner) -> String {
    format!(
        "the template has changed, but stuck runners keep EphemeralRunnerSet {name} on the old one, and ARC refills from that. \
         Run: kubectl -n {} delete ephemeralrunnerset {name}. ARC lets running jobs finish, then creates it anew",
        set.meta.id.namespace,
        name = set.meta.id.name,
    )
}
