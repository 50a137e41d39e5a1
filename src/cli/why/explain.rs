//! From what was read to the answer. These types are the JSON output, so fields are only ever added.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::config::{Cleanup, CleanupMode, Config};
use crate::model::cause::{Cause, Class};
use crate::model::kind::Kind;
use crate::reconcile::report::{self, Counts, Failure, Status, whole_seconds};
use crate::reconcile::{self, CleanupDecision, Diagnosis, DryRunResults, PoolKey, PoolView, Runner, State};
use crate::store::Store;

#[derive(Default)]
pub struct Reading {
    pub store: Store,
    pub reports: HashMap<PoolKey, Value>,
    /// By the uid of the pool, from the built-in rules.
    pub template_errors: HashMap<String, String>,
    /// The kinds that the user may not list.
    pub unread: Vec<Kind>,
}

#[derive(Serialize)]
pub struct Answer {
    pub time: Timestamp,
    pub pools: Vec<Pool>,
    /// The resources that could not be listed for want of permission.
    pub unread: Vec<&'static str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pool {
    pub namespace: String,
    pub name: String,
    /// `None` for runners that have no lasting owner.
    pub kind: Option<&'static str>,
    pub system: &'static str,
    pub working: usize,
    pub starting: usize,
    pub queued: usize,
    pub blocked: usize,
    /// Whether it has a RunnerReport, which shows that runner-gate watches it.
    pub watched: bool,
    pub template_error: Option<String>,
    pub rollout_blocked: Option<String>,
    pub cleanup_paused_until: Option<Timestamp>,
    pub causes: Vec<Group>,
    /// Runners that are neither working nor blocked.
    pub waiting: Vec<Waiting>,
    pub recent_failures: Vec<Failure>,
}

/// The runners of one pool that share a cause.
#[derive(Serialize)]
pub struct Group {
    pub cause: Cause,
    pub class: Class,
    pub meaning: &'static str,
    pub advice: &'static str,
    pub runners: Vec<Blocked>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Blocked {
    pub name: String,
    pub since: Option<Timestamp>,
    pub evidence: String,
    /// What clean-up will do, in words.
    pub cleanup: String,
    /// The earliest time for that, if it will do anything.
    pub cleanup_at: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct Waiting {
    pub name: String,
    pub reason: &'static str,
}

/// With a `name`, only that pool, or that runner in its pool.
pub fn explain(reading: &Reading, name: Option<&str>, config: &Config, now: Timestamp) -> Answer {
    let views = reconcile::survey(&reading.store, config, &DryRunResults::new(), now);
    let chosen = |view: &PoolView| {
        let is_pool = |name: &str| {
            view.pool.name == name || view.pool.object.as_ref().is_some_and(|object| object.meta.id.name == name)
        };
        let runner_name = name.filter(|name| !is_pool(name));
        let is_shown = |runner: &Runner| {
            runner_name.is_none_or(|name| {
                runner.meta().id.name == name
                    || runner.place.owner.as_ref().is_some_and(|owner| owner.meta.id.name == name)
            })
        };
        (runner_name.is_none() || view.runners.iter().any(is_shown)).then(|| pool(view, is_shown, reading, config, now))
    };
    let pools = views.values().filter_map(chosen).collect();
    Answer { time: whole_seconds(now), pools, unread: reading.unread.iter().map(|kind| kind.plural()).collect() }
}

fn pool(
    view: &PoolView,
    is_shown: impl Fn(&Runner) -> bool,
    reading: &Reading,
    config: &Config,
    now: Timestamp,
) -> Pool {
    let status =
        reading.reports.get(&view.pool.key()).map(|report| Status::read(&report["status"], view.template(), now));
    // The report says which settings are in force, so the user needs no copy of the config.
    let in_force =
        status.as_ref().and_then(|status| Config::parse(&json!({"cleanup": status.cleanup}).to_string()).ok());
    let outlook = Outlook {
        cleanup: &in_force.as_ref().unwrap_or(config).cleanup,
        watched: status.is_some(),
        paused_until: status.as_ref().and_then(|status| status.budget.paused_until()).map(whole_seconds),
        now,
    };
    let mut causes: BTreeMap<Cause, Vec<Blocked>> = BTreeMap::new();
    for (runner, diagnosis) in view.diagnoses().filter(|(runner, _)| is_shown(runner)) {
        causes.entry(diagnosis.cause).or_default().push(outlook.of(runner, diagnosis));
    }
    let object = view.pool.object.as_ref().map(|object| &object.meta.id);
    // The watcher's word includes a dry run, so it comes before the built-in rules'.
    let template_error = match status
        .as_ref()
        .and_then(|status| status.condition("TemplateValid"))
        .filter(|valid| valid.status != "Unknown")
    {
        Some(valid) => (valid.status == "False").then(|| valid.message.clone()),
        None => object.and_then(|id| reading.template_errors.get(&id.uid).cloned()),
    };
    let counts = Counts::of(view);
    // Without the pods, every runner would seem to lack one.
    let blind = reading.unread.contains(&Kind::Pod);
    Pool {
        namespace: view.pool.namespace.clone(),
        name: view.pool.name.clone(),
        kind: object.map(|id| id.kind.name()),
        system: view.pool.system,
        working: counts.working,
        starting: if blind { 0 } else { counts.starting },
        queued: counts.queued,
        blocked: counts.causes.values().sum(),
        watched: outlook.watched,
        template_error,
        rollout_blocked: view.lagging_set().map(|set| report::rollout_remedy(&set.meta.id)),
        cleanup_paused_until: outlook.paused_until,
        causes: causes
            .into_iter()
            .map(|(cause, runners)| Group {
                cause,
                class: cause.class(),
                meaning: cause.meaning(),
                advice: cause.advice(),
                runners,
            })
            .collect(),
        waiting: view.runners.iter().filter(|runner| !blind && is_shown(runner)).filter_map(waiting).collect(),
        recent_failures: status.map(|status| status.recent_failures).unwrap_or_default(),
    }
}

fn waiting(runner: &Runner) -> Option<Waiting> {
    let reason = match runner.state {
        State::Starting(reason) => reason,
        State::Queued => "it is queued: a scheduling gate or a suspended Job holds it back",
        State::Done if runner.deregistering_since().is_some() => {
            "it is being deleted, and waits for ARC to deregister it"
        }
        State::Done if runner.pod().is_some_and(|pod| !pod.has_ended()) => "it has finished or is being deleted",
        _ => return None,
    };
    Some(Waiting { name: runner.meta().id.name.clone(), reason })
}

struct Outlook<'a> {
    cleanup: &'a Cleanup,
    watched: bool,
    paused_until: Option<Timestamp>,
    now: Timestamp,
}

impl Outlook<'_> {
    fn of(&self, runner: &Runner, diagnosis: &Diagnosis) -> Blocked {
        let verb = runner.place.removal.verb();
        let (cleanup, cleanup_at) = match runner.fate(self.cleanup, self.now) {
            CleanupDecision::Kept(_) if self.watched && runner.awaits_acceptance(self.cleanup, self.now) => {
                (format!("{verb}, once a dry run of its replacement's pod is accepted"), None)
            }
            CleanupDecision::Kept(why) => (format!("none: {why}"), None),
            CleanupDecision::Due { .. } if !self.watched => {
                (format!("none: no RunnerReport shows that runner-gate watches this pool (it would {verb})"), None)
            }
            CleanupDecision::Due { .. } if self.cleanup.mode != CleanupMode::Act => {
                (format!("none: cleanup.mode is report (with act it would {verb})"), None)
            }
            CleanupDecision::Due { held: Some(progress), .. } => (format!("held, because {progress}"), None),
            CleanupDecision::Due { at, .. } => {
                let paused = self.paused_until.filter(|_| runner.replaced_in().is_some());
                (verb.to_owned(), Some(whole_seconds(at).max(paused.unwrap_or_default())))
            }
        };
        Blocked {
            name: runner.meta().id.name.clone(),
            since: diagnosis.since.map(whole_seconds),
            evidence: diagnosis.evidence.clone(),
            cleanup,
            cleanup_at,
        }
    }
}
