//! From what was read to the answer.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;

use super::answer::{Answer, Busy, Group, Job, Pool, Scope, Waiting};
use super::examine::{Examined, Examiner};
use super::outlook::Outlook;
use super::subject::Subject;
use crate::config::Config;
use crate::model::cause::{Cause, Class};
use crate::model::clock::{after, whole_seconds};
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::phase::Phase;
use crate::model::runner_version;
use crate::reconcile::report::history::{Episode, History, JobRecord, start_percentile};
use crate::reconcile::report::{Counts, Status, StoredReport};
use crate::reconcile::timings::AFTER_EPISODE;
use crate::reconcile::{NOT_SEEN, PoolView, Runner, wording};
use crate::systems::{self, PoolKey};

/// With a `subject`, only that pool, that runner in its pool, or that run. An empty `namespace` means all.
pub async fn explain(examiner: &Examiner<'_>, namespace: &str, subject: Option<&Subject>) -> Answer {
    let reading = examiner.reading;
    let (mut pools, mut jobs, mut adopted) = (Vec::new(), Vec::new(), Vec::new());
    for key in reading.cache.pool_keys().iter().filter(|key| namespace.is_empty() || key.namespace == namespace) {
        let first_look = if reading.is_detailed(key) { examiner.examine(key, false).await } else { None };
        let Some(first_look) = first_look.filter(|_| !is_left_to_report(examiner, key)) else {
            // The pool itself was not read, by choice or for want of permission.
            let report =
                reading.cache.report(key).filter(|_| !reading.is_detailed(key) || is_left_to_report(examiner, key));
            if let Some(report) = report {
                jobs.extend(
                    subject
                        .map(|subject| find_jobs(key, subject, &report.status.history, &[], reading.began))
                        .unwrap_or_default(),
                );
                let name = subject.map(|subject| subject.name.as_str()).filter(|name| key.name != *name);
                let pool = from_report(report, reading.is_kept(report)).map(|pool| narrowed(pool, name));
                pools.extend(pool.filter(|pool| name.is_none() || !pool.recent_failures.is_empty()));
            }
            continue;
        };
        if let Some(subject) = subject {
            let history = first_look.report.map(|report| report.status.history.clone()).unwrap_or_default();
            jobs.extend(find_jobs(key, subject, &history, &first_look.view.runners, reading.began));
        }
        let Some(runner_name) = selection(examiner, &first_look, subject) else { continue };
        let with_logs = examiner.examine(key, true).await.unwrap_or(first_look);
        let mut pool = describe(&with_logs, runner_name.0, examiner);
        for group in &mut pool.causes {
            group.log =
                examiner.last_lines(&with_logs.view, group.cause, |runner| is_named(runner, runner_name.0)).await;
        }
        match runner_name.0.and_then(|name| reported_pool_of(name, &with_logs, examiner)) {
            Some(reported) => adopted.push(Pool { causes: pool.causes, waiting: pool.waiting, ..reported }),
            None => pools.push(pool),
        }
    }
    pools.retain(|pool| !adopted.iter().any(|it| (&it.namespace, &it.name) == (&pool.namespace, &pool.name)));
    pools.extend(adopted);
    Answer { time: whole_seconds(reading.began), pools, jobs, unread: reading.unread_resources(None) }
}

/// Whether the pool has a report, and the user may not list what it is judged by.
fn is_left_to_report(examiner: &Examiner<'_>, key: &PoolKey) -> bool {
    let reading = examiner.reading;
    let system = reading.cache.report(key).and_then(StoredReport::system);
    system.is_some_and(|system| !reading.unread_resources(Some(system)).is_empty())
}

/// The pool of a runner whose owners may not be listed, as its report has it. ARC names a runner after its pool.
fn reported_pool_of(runner: &str, found: &Examined<'_>, examiner: &Examiner<'_>) -> Option<Pool> {
    let (reading, guess) = (examiner.reading, &found.view.pool);
    let is_named_after = |pool: &str| runner.strip_prefix(pool).is_some_and(|rest| rest.starts_with('-'));
    let reports = reading.cache.reports().filter(|report| {
        report.meta.id.namespace == guess.key.namespace
            && report.system() == Some(guess.system)
            && report.pool_name().is_some_and(is_named_after)
            && is_left_to_report(examiner, &report.key())
    });
    let report = reports.max_by_key(|report| report.pool_name().map(str::len))?;
    from_report(report, reading.is_kept(report)).map(|pool| narrowed(pool, Some(runner)))
}

/// With a runner's name, the pool without what became of the others.
fn narrowed(mut pool: Pool, runner: Option<&str>) -> Pool {
    if let Some(name) = runner {
        pool.recent_failures.retain(|failure| failure.runner == name);
        pool.recent_jobs.retain(|record| record.runner == name);
    }
    pool
}

/// The one runner of a pool that is to be shown, if not all are.
#[derive(Clone, Copy)]
struct Selection<'a>(Option<&'a str>);

/// `None` if the pool is not shown at all.
fn selection<'a>(examiner: &Examiner<'_>, found: &Examined<'_>, subject: Option<&'a Subject>) -> Option<Selection<'a>> {
    let (pool, runners) = (&found.view.pool, &found.view.runners);
    let own_name = pool.object.as_ref().map(|object| &object.meta.id.name);
    let name = subject.map(|subject| subject.name.as_str());
    if let Some(name) = name.filter(|name| pool.key.name != *name && own_name.is_none_or(|own| own != name)) {
        let owners = examiner.reading.cache.snapshot(&pool.key).map(|snapshot| snapshot.owners).unwrap_or_default();
        let has_failed =
            found.report.is_some_and(|report| report.status.recent_failures.iter().any(|it| it.runner == name));
        let is_known = has_failed
            || runners.iter().any(|runner| is_named(runner, Some(name)))
            || owners.iter().any(|owner| owner.meta.id.name == name);
        return is_known.then_some(Selection(Some(name)));
    }
    // Runners whose owners may not be listed belong to some pool. They are shown only if no report speaks for them.
    let is_guess = !examiner.reading.unread_resources(Some(pool.system)).is_empty();
    let is_reported = || {
        let mut reports = examiner.reading.cache.reports();
        reports.any(|report| report.meta.id.namespace == pool.key.namespace && report.system() == Some(pool.system))
    };
    let has_news = |runner: &Runner| runner.diagnosis().is_some() || (runner.takes_jobs() && !is_guess);
    let is_shown =
        own_name.is_some() || found.report.is_some() || (runners.iter().any(has_news) && !(is_guess && is_reported()));
    is_shown.then_some(Selection(None))
}

fn is_named(runner: &Runner, name: Option<&str>) -> bool {
    let owners = [&runner.ownership.owner, &runner.ownership.part_of].into_iter().flatten().map(|owner| &owner.meta);
    name.is_none_or(|name| owners.chain([runner.meta()]).any(|meta| meta.id.name == name))
}

/// The jobs of a run or a runner: those that the report remembers, and those that runners have now.
fn find_jobs(key: &PoolKey, subject: &Subject, history: &History, runners: &[Runner], now: Timestamp) -> Vec<Job> {
    let live = runners.iter().filter(|runner| runner.takes_jobs() && runner.job_taken().is_some());
    let live = live.map(|runner| JobRecord::of(runner, now)).filter(|record| history.job(&record.runner).is_none());
    let records = history.recent_jobs.iter().map(|record| JobRecord::clone(record)).chain(live);
    let story = |record: JobRecord| {
        let asked = after(record.started_at, -jiff::SignedDuration::from_secs(record.phases.start().into()));
        let concerns_it =
            |episode: &&std::sync::Arc<Episode>| episode.overlaps(after(asked, -AFTER_EPISODE), record.started_at);
        Job {
            namespace: key.namespace.to_string(),
            pool: key.name.to_string(),
            median_start_seconds: start_percentile(history.hours.iter(), 50),
            episodes: history.episodes.iter().rev().filter(concerns_it).cloned().collect(),
            record,
        }
    };
    records.filter(|record| subject.is_job(&record.runner, &record.repository, record.run_id)).map(story).collect()
}

/// What a status says, without the runners.
fn from_status(key: &PoolKey, status: &Status) -> Pool {
    let readiness = status.readiness();
    let holds = |name| status.condition(name).filter(|it| it.status != "Unknown").map(|it| it.status == "True");
    let template = status.template.as_deref();
    let at_maximum = status.history.episodes.iter().find(|it| it.kind == Episode::AT_MAXIMUM && it.to.is_none());
    Pool {
        namespace: key.namespace.to_string(),
        name: key.name.to_string(),
        ready: readiness.as_ref().and_then(|readiness| readiness.ready),
        reason: readiness.as_ref().map(|readiness| readiness.reason.clone()).unwrap_or_default(),
        message: readiness.map(|readiness| readiness.message).unwrap_or_default(),
        working: status.working,
        idle: status.idle.unwrap_or_default(),
        busy: status.busy.unwrap_or_default(),
        starting: status.starting,
        queued: status.queued,
        blocked: status.blocked,
        waiting_jobs: status.waiting_jobs.unwrap_or_default(),
        waiting_since: status
            .suspected
            .get(Cause::JobsNotTaken.name())
            .copied()
            .or(at_maximum.map(|episode| episode.from)),
        template_error: status
            .condition("TemplateValid")
            .filter(|it| it.status == "False")
            .map(|it| it.message.clone()),
        template_proven: holds("TemplateProven"),
        template_change: template.and_then(wording::began_with_change),
        runner_version: template.map(|template| template.runner_version.clone()).filter(|version| !version.is_empty()),
        cleanup_paused_until: status.budget.paused_until().map(whole_seconds),
        recent_failures: status.recent_failures.clone(),
        recent_jobs: status.history.recent_jobs.clone(),
        episodes: status.history.episodes.clone(),
        ..Pool::default()
    }
}

fn from_report(report: &StoredReport, is_kept: bool) -> Option<Pool> {
    let status = &report.status;
    let pool = Pool {
        kind: report.pool_kind().map(crate::model::kind::Kind::name),
        system: systems::named(report.system()?)?.name(),
        watched: is_kept,
        from_report: true,
        ..from_status(&report.key(), status)
    };
    if !is_kept {
        let message = "its watcher has gone, so its RunnerReport is out of date".to_owned();
        return Some(Pool { ready: None, reason: NOT_SEEN.to_owned(), message, cleanup_paused_until: None, ..pool });
    }
    let verdict = status.template.as_ref().and_then(|template| template.failure.as_ref()?.diagnosis());
    let headline = status.cause.as_deref().and_then(Cause::from_name).zip(status.message.as_ref());
    let others = status.pool_causes.iter().filter_map(|(cause, evidence)| Some((Cause::from_name(cause)?, evidence)));
    let mut causes: Vec<Group> = Vec::new();
    for diagnosis in
        verdict.into_iter().chain(headline.into_iter().chain(others).map(|(cause, it)| Diagnosis::new(cause, it, None)))
    {
        // The condition's message has the advice for the cause that it gives.
        let is_in_condition = diagnosis.advice.is_none() && diagnosis.cause.name() == pool.reason;
        if !is_in_condition && causes.iter().all(|group| group.cause != diagnosis.cause) {
            causes.push(group(&diagnosis, Scope::Pool));
        }
    }
    Some(Pool { causes, ..pool })
}

fn describe(found: &Examined<'_>, runner_name: Option<&str>, examiner: &Examiner<'_>) -> Pool {
    let (config, now) = (examiner.config, examiner.reading.began);
    let Examined { view, status, report, is_watched } = found;
    // The report says which settings are in force, so the user needs no copy of the config.
    let in_force = report.and_then(|report| Config::parse(&json!({"cleanup": report.status.cleanup}).to_string()).ok());
    let mut pool = from_status(&view.pool.key, status);
    let outlook = Outlook {
        cleanup: &in_force.as_ref().unwrap_or(config).cleanup,
        unwatched: match report {
            _ if *is_watched => None,
            Some(_) => Some("the watcher that wrote this pool's RunnerReport has gone"),
            None => Some("no RunnerReport shows that runner-gate watches this pool"),
        },
        sees_owners: examiner.reading.unread_resources(Some(view.pool.system)).is_empty(),
        paused_until: pool.cleanup_paused_until,
        now,
    };
    if let Some(stored) = report.map(|report| &report.status) {
        pool.recent_failures.clone_from(&stored.recent_failures);
        (pool.recent_jobs, pool.episodes) = (stored.history.recent_jobs.clone(), stored.history.episodes.clone());
    }
    let pool = narrowed(pool, runner_name);
    let shown = || view.runners.iter().filter(|runner| is_named(runner, runner_name));
    let (counts, version) = (Counts::of(view, true), pool.runner_version.as_deref().unwrap_or_default());
    let has_failed = view.failure.as_ref().is_some_and(|failure| failure.cause.class() != Class::Pool);
    // The report may be a few seconds behind a runner that has just taken a job.
    let template_proven = match view.pool.object {
        Some(_) if has_failed => Some(false),
        Some(_) if view.current().any(|runner| runner.phase == Phase::Busy) => Some(true),
        _ => pool.template_proven,
    };
    Pool {
        kind: view.pool.object.as_ref().map(|object| object.meta.id.kind.name()),
        system: view.pool.system,
        starting: counts.starting,
        blocked: counts.causes.values().sum(),
        waiting_since: view.demand.unserved_since.map(whole_seconds).or(pool.waiting_since),
        watched: *is_watched,
        template_proven,
        runner_version_age_days: runner_version::age_days(version, now).filter(|_| view.outline.refuses_old_runners),
        rollout_blocked: view.rollout_blocked.clone(),
        causes: groups(view, &outlook, runner_name),
        waiting: shown().filter_map(waiting).collect(),
        busy_runners: shown().filter_map(busy).collect(),
        ..pool
    }
}

fn group(diagnosis: &Diagnosis, scope: Scope) -> Group {
    Group {
        cause: diagnosis.cause,
        scope,
        class: diagnosis.cause.class(),
        meaning: diagnosis.cause.meaning(),
        advice: diagnosis.advice().to_owned(),
        evidence: (scope == Scope::Pool).then(|| diagnosis.message()),
        since: if scope == Scope::Pool { diagnosis.since.map(whole_seconds) } else { None },
        runners: Vec::new(),
        log: Vec::new(),
    }
}

/// The cause for which the pool is not ready, its own causes, then those of the runners that are shown.
fn groups(view: &PoolView, outlook: &Outlook<'_>, runner_name: Option<&str>) -> Vec<Group> {
    let mut groups: BTreeMap<Cause, Group> =
        view.causes.iter().rev().map(|it| (it.cause, group(it, Scope::Pool))).collect();
    for runner in view.runners.iter().filter(|it| is_named(it, runner_name) && (runner_name.is_some() || !it.is_past)) {
        if let Some(diagnosis) = runner.diagnosis() {
            let group = groups.entry(diagnosis.cause).or_insert_with(|| group(diagnosis, Scope::Runner));
            group.runners.push(outlook.of(runner, diagnosis));
        }
    }
    // An outage is older than the runners that show it now, and outlasts them.
    if let Some(failure) = view.failure.as_ref().filter(|_| runner_name.is_none()) {
        groups.entry(failure.cause).or_insert_with(|| group(failure, Scope::Pool)).since =
            failure.since.map(whole_seconds);
    }
    let verdict = view.failure.as_ref().map(|failure| failure.cause);
    let mut groups: Vec<Group> = groups.into_values().collect();
    groups.sort_by_key(|group| (Some(group.cause) != verdict, group.scope != Scope::Pool));
    groups
}

fn waiting(runner: &Runner) -> Option<Waiting> {
    let (reason, since) = match &runner.state {
        State::Starting(wait) | State::Queued(wait) => (&*wait.reason, Some(wait.since)),
        State::Done if runner.deregistering_since().is_some() => {
            ("it is being deleted, and waits for its controller to deregister it", runner.deregistering_since())
        }
        State::Done if runner.pod().is_some_and(|pod| !pod.has_ended()) => {
            ("it has finished or is being deleted", runner.meta().deleting.get())
        }
        _ => return None,
    };
    let (name, reason) = (runner.meta().id.name.to_string(), reason.to_owned());
    Some(Waiting { name, phase: runner.phase, reason, since: since.map(whole_seconds) })
}

fn busy(runner: &Runner) -> Option<Busy> {
    let since = runner.job.as_ref().map_or(runner.entered, |job| job.since.unwrap_or(runner.meta().created));
    let is_busy = runner.takes_jobs() && runner.phase == Phase::Busy && runner.state == State::Working;
    let has_job = runner.job.is_some() || runner.ownership.is_one_job;
    (is_busy && has_job).then(|| Busy {
        name: runner.meta().id.name.to_string(),
        job: runner.job.as_ref().map(ToString::to_string),
        since: whole_seconds(since),
    })
}
