//! What is asked of a scale set, and whether jobs can reach it.

use std::sync::Arc;

use compact_str::{CompactString, format_compact};
use jiff::{SignedDuration, Timestamp};

use super::details::{Listener, OutdatedRunner, ReleaseObject, RunnerSet, ScaleSet};
use super::release;
use crate::model::cause::Cause;
use crate::model::diagnosis::Diagnosis;
use crate::model::kind::Kind;
use crate::model::observed::Owner;
use crate::model::text;
use crate::systems::{Closure, Intake, ListenerOutline, PoolOutline, Scale};

/// A controller that runs deletes a pool within seconds. This leaves it time to restart and take its Lease again.
const DELETION: SignedDuration = SignedDuration::from_secs(45);
/// Helm deletes a release's objects in one go, and the scale set may be the last.
const UNINSTALL: SignedDuration = SignedDuration::from_secs(15);

pub fn outline(pool: &Arc<Owner>, owners: &[&Arc<Owner>]) -> PoolOutline {
    // ARC makes new runners from the newest set.
    let sets = owners.iter().copied().chain([pool]);
    let newest_set = sets
        .filter(|set| set.meta.id.kind == Kind::EphemeralRunnerSet && set.meta.deleting.is_none())
        .max_by_key(|set| (set.meta.created, &set.meta.id.name));
    let asked = newest_set.and_then(|set| set.details::<RunnerSet>());
    let wanted = asked.map_or(0, |set| set.replicas);
    let mut outline = PoolOutline {
        revision: pool.template.clone(),
        newest_set: newest_set.cloned(),
        scale: Some(Scale { wanted, ..Scale::default() }),
        ..PoolOutline::default()
    };
    let scale_set = pool.details::<ScaleSet>();
    if let Some(scale_set) = scale_set {
        let lagging_set = newest_set.filter(|set| set.template != pool.template);
        outline = PoolOutline {
            revision: text::digest(&format_compact!("{} {}", pool.template, scale_set.runner_settings)).into(),
            is_rolling_out: lagging_set.is_some()
                || asked.is_some_and(|set| set.runner_settings != scale_set.runner_settings),
            rollout_remedy: lagging_set.map(|set| rollout_remedy(set)),
            // The listener asks for `minRunners` and one more for each job. Its patch has the id 0 while nothing happens.
            scale: Some(Scale {
                wanted,
                spares: Some(scale_set.min_runners),
                maximum: scale_set.max_runners,
                is_quiet: asked.is_some_and(|set| set.patch_id == 0) && wanted <= scale_set.min_runners,
                ..Scale::default()
            }),
            runner_version: scale_set.runner_version(),
            refuses_old_runners: scale_set.is_on_github_com,
            ..outline
        };
        Examined { pool, scale_set, owners }.find_intake(&mut outline);
    }
    if let Some(since) = pool.meta.deleting.get() {
        (outline.intake, outline.notes) = (deletion(since, scale_set), Vec::new());
    }
    outline
}

struct Examined<'a> {
    pool: &'a Owner,
    scale_set: &'a ScaleSet,
    owners: &'a [&'a Arc<Owner>],
}

impl Examined<'_> {
    fn find_intake(&self, outline: &mut PoolOutline) {
        let created = self.pool.meta.created;
        match self.terminating_dependency() {
            Some((diagnosis, true)) => {
                let since = diagnosis.since.unwrap_or(created);
                let patience = if since <= created { SignedDuration::ZERO } else { UNINSTALL };
                return outline.intake = Intake::closed(diagnosis, since, patience);
            }
            Some((diagnosis, false)) => outline.notes.push(diagnosis),
            None => {}
        }
        outline.intake = match self.outdated(outline) {
            Some(diagnosis) => Intake::closed(diagnosis, created, SignedDuration::ZERO),
            None => Intake::Listener(Box::new(self.listener(outline))),
        };
    }

    fn outdated(&self, outline: &PoolOutline) -> Option<Diagnosis> {
        let set = outline.newest_set.as_deref().filter(|_| !outline.is_rolling_out);
        let is_of_set = |runner: &Owner| {
            runner.meta.controller.as_ref().zip(set).is_some_and(|(claim, set)| claim.uid == set.meta.id.uid)
        };
        let is_outdated = self.scale_set.phase == "Outdated"
            || set.and_then(Owner::details::<RunnerSet>).is_some_and(|set| set.outdated)
            || self.owners.iter().any(|owner| owner.details::<OutdatedRunner>().is_some() && is_of_set(owner));
        let evidence = "a runner exited with 7, so ARC has marked the scale set Outdated. \
             It takes no more jobs until the spec or a label of the scale set changes";
        let advice = match self.scale_set.stock_image_tag.as_deref() {
            Some("latest") => {
                "The image is already latest, so change the spec, or create the scale set again. \
                 See that imagePullPolicy is Always, in case the nodes hold an older image."
            }
            _ => Cause::RunnerOutdated.advice(),
        };
        is_outdated.then(|| Diagnosis::new(Cause::RunnerOutdated, evidence, None).advising(advice))
    }

    fn listener(&self, outline: &PoolOutline) -> ListenerOutline {
        let listeners = || self.owners.iter().filter_map(|owner| Some((&owner.meta.id, owner.details::<Listener>()?)));
        let bound = self.owners.iter().find_map(|owner| {
            owner.details::<ReleaseObject>()?.controller_namespace.clone().filter(|name| !name.is_empty())
        });
        let exists = |name: &CompactString| {
            self.owners.iter().any(|set| set.meta.id.kind == Kind::EphemeralRunnerSet && set.meta.id.name == *name)
        };
        let stale = listeners().filter(|(_, listener)| !exists(&listener.runner_set)).map(|(id, listener)| {
            let evidence = format!(
                "AutoscalingListener {} names EphemeralRunnerSet {}, which is gone",
                id.name, listener.runner_set
            );
            let advice = format!(
                "Run: kubectl -n {} delete autoscalinglistener {}. ARC makes a new one if the scale set needs it.",
                id.namespace, id.name
            );
            (id.name.clone(), Diagnosis::new(Cause::ListenerFailing, evidence, None).advising(advice))
        });
        // With the update strategy `eventual`, ARC takes the listener away on any change. Before 0.14 no phase shows that.
        let is_changing = match self.scale_set.phase.as_str() {
            "" => listeners().next().is_none(),
            phase => phase == "Pending",
        };
        let evidence = "ARC has not registered the scale set with GitHub, so it has no listener and no runners";
        let is_unregistered = !self.scale_set.registered && outline.newest_set.is_none();
        ListenerOutline {
            unregistered: is_unregistered.then(|| Diagnosis::new(Cause::ScaleSetNotRegistered, evidence, None)),
            namespace: bound.or_else(|| listeners().next().map(|(id, _)| id.namespace.clone())),
            earliest: outline.newest_set.as_deref().unwrap_or(self.pool).meta.created,
            is_draining: outline.is_rolling_out || is_changing,
            stale: stale.collect(),
        }
    }

    /// Objects of an earlier release that were deleted while no scale set existed, so that ARC never let them go.
    /// It also says whether the runners need one of them.
    fn terminating_dependency(&self) -> Option<(Diagnosis, bool)> {
        let scale_set = self.scale_set;
        let is_left = |owner: &&&Arc<Owner>| {
            owner.meta.deleting.is_some() && owner.details::<ReleaseObject>().is_some_and(|object| object.protected)
        };
        let mut leftovers: Vec<&Owner> = self.owners.iter().filter(is_left).map(|owner| &***owner).collect();
        leftovers.sort_by_key(|owner| &owner.meta.id);
        let since = leftovers.iter().filter_map(|owner| owner.meta.deleting.get()).min()?;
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
        Some((Diagnosis::new(Cause::DependencyTerminating, evidence, Some(since)), is_needed))
    }
}

fn deletion(since: Timestamp, scale_set: Option<&ScaleSet>) -> Intake {
    let version = scale_set.map(|set| set.chart_version.as_str()).filter(|version| !version.is_empty());
    let hint = version.map(|version| {
        format!(". ARC itself deletes a scale set whose chart version, here {version}, differs from its own")
    });
    let evidence = format!("the pool is being deleted, and ARC has not finished that{}", hint.unwrap_or_default());
    let diagnosis = Diagnosis::new(Cause::ControllerStalled, evidence, None);
    Intake::Closed(Box::new(Closure { diagnosis, earliest: since, patience: DELETION, awaits_jobs: true }))
}

fn rollout_remedy(set: &Owner) -> String {
    format!(
        "the template has changed, but stuck runners keep EphemeralRunnerSet {name} on the old one, and ARC refills from that. \
         Run: kubectl -n {} delete ephemeralrunnerset {name}. ARC lets running jobs finish, then creates it anew",
        set.meta.id.namespace,
        name = set.meta.id.name,
    )
}
