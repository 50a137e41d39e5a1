//! From what was read to the answer. These types are the JSON output, so fields are only ever added.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::read::Reading;
use crate::config::{Cleanup, CleanupMode, Config};
use crate::model::cause::{Cause, Class};
use crate::model::clock::whole_seconds;
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::kind::Kind;
use crate::model::text;
use crate::reconcile::report::{Counts, Failure};
use crate::reconcile::{self, CleanupDecision, Inputs, PoolState, PoolView, Role, Runner, Visibility};
use crate::systems::{Duty, PoolKey};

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
    /// Whether it can run jobs. `None` if something could not be seen, or is not settled yet.
    pub ready: Option<bool>,
    /// The reason and message of the `Ready` condition.
    pub reason: String,
    pub message: String,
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

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Pool,
    Runner,
}

/// A cause, with the runners of one pool that share it.
#[derive(Serialize)]
pub struct Group {
    pub cause: Cause,
    pub scope: Scope,
    pub class: Class,
    pub meaning: &'static str,
    pub advice: String,
    /// For a cause of the pool: what shows it, and since when.
    pub evidence: Option<String>,
    pub since: Option<Timestamp>,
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
    pub reason: String,
    pub since: Option<Timestamp>,
}

/// With a `name`, only that pool, or that runner in its pool. An empty `namespace` means all.
pub fn explain(reading: &Reading, namespace: &str, name: Option<&str>, config: &Config) -> Answer {
    let keys = reading.cache.pool_keys();
    let in_scope = keys.iter().filter(|key| namespace.is_empty() || key.namespace == namespace);
    let pools = in_scope.filter_map(|key| pool(reading, key, namespace, name, config)).collect();
    Answer { time: whole_seconds(reading.began), pools, unread: reading.unread_resources(None) }
}

fn pool(reading: &Reading, key: &PoolKey, namespace: &str, name: Option<&str>, config: &Config) -> Option<Pool> {
    let (snapshot, now) = (reading.cache.snapshot(key)?, reading.began);
    let report = reading.cache.report(key).filter(|report| report.belongs_to(&snapshot.pool));
    let unread = text::alternatives(&reading.unread_resources(Some(snapshot.pool.system)));
    let sees = |wanted: &str| reading.has_all_listeners || wanted == namespace;
    let visibility = Visibility { unread: (!unread.is_empty()).then_some(&unread), sees: &sees, has_reports: false };
    // Without the pods, every runner would seem to lack one.
    let lacks_pods = reading.unread.iter().any(|source| source.query.kind == Kind::Pod);
    let snapshot = if lacks_pods { reading.cache.store.empty_snapshot(snapshot.pool) } else { snapshot };
    let mut state = PoolState::default();
    let inputs = Inputs { snapshot: &snapshot, report, visibility, config, role: Role::Reader };
    let view = reconcile::plan(&inputs, &mut state, now).view;

    let object = view.pool.object.as_ref().map(|object| &object.meta.id);
    let runner_name = name.filter(|name| key.name != *name && object.is_none_or(|id| id.name != *name));
    let is_shown = |runner: &Runner| {
        let owners =
            [&runner.ownership.owner, &runner.ownership.part_of].into_iter().flatten().map(|owner| &owner.meta);
        runner_name.is_none_or(|name| owners.chain([runner.meta()]).any(|meta| meta.id.name == name))
    };
    let has_news = |runner: &Runner| runner.takes_jobs() || runner.diagnosis().is_some();
    let is_worth_showing = object.is_some() || view.runners.iter().any(has_news) || report.is_some();
    let is_named =
        view.runners.iter().any(is_shown) || snapshot.owners.iter().any(|owner| Some(&*owner.meta.id.name) == name);
    if !(if runner_name.is_some() { is_named } else { is_worth_showing }) {
        return None;
    }

    // The report says which settings are in force, so the user needs no copy of the config.
    let in_force = report.and_then(|report| Config::parse(&json!({"cleanup": report.status.cleanup}).to_string()).ok());
    let status = state.status;
    let outlook = Outlook {
        cleanup: &in_force.as_ref().unwrap_or(config).cleanup,
        watched: report.is_some(),
        paused_until: status.budget.paused_until().map(whole_seconds),
        now,
    };
    let (counts, readiness) = (Counts::of(&view, true), status.readiness()?);
    let invalid = status.condition("TemplateValid").filter(|valid| valid.status == "False");
    Some(Pool {
        namespace: key.namespace.to_string(),
        name: key.name.to_string(),
        kind: object.map(|id| id.kind.name()),
        system: view.pool.system,
        ready: readiness.ready,
        reason: readiness.reason,
        message: readiness.message,
        working: counts.working,
        starting: counts.starting,
        queued: counts.queued,
        blocked: counts.causes.values().sum(),
        watched: outlook.watched,
        template_error: invalid.map(|invalid| invalid.message.clone()),
        rollout_blocked: view.rollout_blocked.clone(),
        cleanup_paused_until: outlook.paused_until,
        causes: groups(&view, &outlook, |runner| is_shown(runner) && (runner_name.is_some() || !runner.is_past)),
        waiting: view.runners.iter().filter(|runner| is_shown(runner)).filter_map(waiting).collect(),
        recent_failures: status.recent_failures,
    })
}

/// The pool's own causes, then those of the runners that are shown.
fn groups(view: &PoolView, outlook: &Outlook<'_>, is_shown: impl Fn(&Runner) -> bool) -> Vec<Group> {
    let group = |diagnosis: &Diagnosis, scope| Group {
        cause: diagnosis.cause,
        scope,
        class: diagnosis.cause.class(),
        meaning: diagnosis.cause.meaning(),
        advice: diagnosis.advice().to_owned(),
        evidence: (scope == Scope::Pool).then(|| diagnosis.message()),
        since: if scope == Scope::Pool { diagnosis.since.map(whole_seconds) } else { None },
        runners: Vec::new(),
    };
    let mut groups: BTreeMap<Cause, Group> = view.causes.iter().map(|it| (it.cause, group(it, Scope::Pool))).collect();
    // A listener's trouble is a cause of its pool.
    let is_runner = |runner: &&Runner| runner.ownership.duty != Duty::Listener || view.pool.object.is_none();
    for runner in view.runners.iter().filter(is_runner).filter(|runner| is_shown(runner)) {
        if let Some(diagnosis) = runner.diagnosis() {
            let group = groups.entry(diagnosis.cause).or_insert_with(|| group(diagnosis, Scope::Runner));
            group.runners.push(outlook.of(runner, diagnosis));
        }
    }
    let mut groups: Vec<Group> = groups.into_values().collect();
    groups.sort_by_key(|group| group.scope != Scope::Pool);
    groups
}

fn waiting(runner: &Runner) -> Option<Waiting> {
    let (reason, since) = match &runner.state {
        _ if runner.ownership.duty == Duty::Listener => return None,
        State::Starting(wait) | State::Queued(wait) => (&*wait.reason, Some(wait.since)),
        State::Done if runner.deregistering_since().is_some() => {
            ("it is being deleted, and waits for its controller to deregister it", runner.deregistering_since())
        }
        State::Done if runner.pod().is_some_and(|pod| !pod.has_ended()) => {
            ("it has finished or is being deleted", runner.meta().deleting)
        }
        _ => return None,
    };
    Some(Waiting {
        name: runner.meta().id.name.to_string(),
        reason: reason.to_owned(),
        since: since.map(whole_seconds),
    })
}

struct Outlook<'a> {
    cleanup: &'a Cleanup,
    watched: bool,
    paused_until: Option<Timestamp>,
    now: Timestamp,
}

impl Outlook<'_> {
    fn of(&self, runner: &Runner, diagnosis: &Diagnosis) -> Blocked {
        let verb = runner.ownership.verb();
        let (cleanup, cleanup_at) = match runner.cleanup_decision(self.cleanup, self.now) {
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
                (verb, Some(whole_seconds(at).max(paused.unwrap_or_default())))
            }
        };
        Blocked {
            name: runner.meta().id.name.to_string(),
            since: diagnosis.since.map(whole_seconds),
            evidence: diagnosis.message(),
            cleanup,
            cleanup_at,
        }
    }
}
