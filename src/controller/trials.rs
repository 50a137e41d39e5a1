//! The watcher's dry runs: whether a pool's template is valid, and why a runner has no pod.
//! They run beside the passes, so that a slow API server or webhook delays no Event.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tokio::task::JoinSet;

use super::Context;
use crate::admission::{AdmittedObject, ValidationRequest};
use crate::lookup::Inspection;
use crate::model::finding;
use crate::model::observed::Owner;
use crate::reconcile::{DryRunResult, DryRunResults, PoolKey, PoolView, after};

const PROBE_INTERVAL: SignedDuration = SignedDuration::from_mins(1);
/// For a template whose dry run got no answer, or that only this cluster refuses: a namespace's policy can change.
const RECHECK: SignedDuration = SignedDuration::from_mins(5);
/// For an object that could not be read.
const RETRY: SignedDuration = SignedDuration::from_secs(10);
const AT_ONCE: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Purpose {
    Validity,
    DryRunResult,
}

/// A pool and a template's fingerprint.
type Key = (PoolKey, String);

fn key(view: &PoolView, owner: &Owner, purpose: Purpose) -> Key {
    (view.pool.key(), owner.template.clone() + if purpose == Purpose::Validity { &owner.overlay } else { "" })
}

#[derive(Default)]
pub struct DryRunCache {
    pub probes: DryRunResults,
    /// The errors of each pool's template.
    validity: HashMap<Key, Result<(), String>>,
    not_before: HashMap<(Purpose, Key), Timestamp>,
    running: JoinSet<(Purpose, Key, Option<Inspection>)>,
}

impl DryRunCache {
    pub fn validity(&self, view: &PoolView) -> Option<Result<(), &str>> {
        let known = self.validity.get(&key(view, view.pool.object.as_ref()?, Purpose::Validity))?;
        Some(known.as_ref().copied().map_err(String::as_str))
    }

    /// Takes in the trials that have ended.
    pub fn collect(&mut self, context: &Context, now: Timestamp) {
        while let Some(ended) = self.running.try_join_next() {
            let Ok((purpose, key, inspection)) = ended else { continue };
            let next = match (purpose, inspection) {
                (_, None) => after(now, RETRY),
                (Purpose::DryRunResult, Some(inspection)) => {
                    // With no answer, an earlier refusal stands. An earlier acceptance must not lead to a removal.
                    match DryRunResult::conclude(&inspection.evidence, inspection.findings, context.config.mode) {
                        Some(probe) => _ = self.probes.insert(key.clone(), (probe, now)),
                        None => {
                            self.probes.retain(|known, (probe, _)| *known != key || *probe != DryRunResult::Accepted)
                        }
                    }
                    after(now, PROBE_INTERVAL)
                }
                (Purpose::Validity, Some(inspection)) => {
                    self.validity.insert(key.clone(), finding::summary(&inspection.findings).map_or(Ok(()), Err));
                    let may_change = inspection.unanswered
                        || inspection.findings.iter().any(|finding| finding.is_error() && finding.rule.is_cluster());
                    if may_change { after(now, RECHECK) } else { Timestamp::MAX }
                }
            };
            self.not_before.insert((purpose, key), next);
        }
    }

    /// Starts the trials that are due, and forgets those that nothing asks for any more.
    pub fn start(
        &mut self,
        context: &Context,
        pools: &BTreeMap<PoolKey, PoolView>,
        wake: &Arc<super::feed::Informers>,
        now: Timestamp,
    ) {
        let mut wanted: HashSet<(Purpose, Key)> = HashSet::new();
        let probes = pools.values().flat_map(|view| {
            view.runners.iter().filter_map(move |runner| Some((Purpose::DryRunResult, view, runner.probe.as_ref()?)))
        });
        let checks = pools.values().filter_map(|view| Some((Purpose::Validity, view, view.pool.object.as_ref()?)));
        for (purpose, view, owner) in probes.chain(checks) {
            let key = key(view, owner, purpose);
            let entry = (purpose, key.clone());
            if wanted.insert(entry.clone())
                && self.running.len() < AT_ONCE
                && self.not_before.get(&entry).is_none_or(|time| *time <= now)
            {
                self.not_before.insert(entry, Timestamp::MAX);
                let (context, owner, wake) = (context.clone(), Arc::clone(owner), Arc::clone(wake));
                self.running.spawn(async move {
                    let inspection = inspect(&context, &owner).await;
                    wake.changed.notify_one();
                    (purpose, key, inspection)
                });
            }
        }
        // A probe is remembered for its whole minute, so that runners which come and go do not cause more.
        self.not_before
            .retain(|entry, time| wanted.contains(entry) || (entry.0 == Purpose::DryRunResult && *time > now));
        self.probes.retain(|key, _| self.not_before.contains_key(&(Purpose::DryRunResult, key.clone())));
        self.validity.retain(|key, _| self.not_before.contains_key(&(Purpose::Validity, key.clone())));
    }
}

/// Templates are not cached, so the object is read anew. `None` if that fails.
async fn inspect(context: &Context, owner: &Owner) -> Option<Inspection> {
    let id = &owner.meta.id;
    let object = context.api.get_same(id).await.ok()??;
    let case =
        ValidationRequest { kind: id.kind, new: AdmittedObject::read(id.kind, object, &context.config)?, old: None };
    Some(context.inspector.inspect_template(&case, &id.namespace, &context.config).await)
}
