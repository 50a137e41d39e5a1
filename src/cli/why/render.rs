//! The answer as text for a terminal.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use jiff::Timestamp;

use super::answer::{Answer, Group, Job, Pool, Scope};
use crate::cli::times::{duration, episode_state, start_phases, time_of_day};
use crate::model::phase::Phase;
use crate::model::runner_version::WARN_FROM_DAYS;
use crate::model::text;
use crate::reconcile::report::history::Episode;

const NAMES_SHOWN: usize = 5;
/// With more pools than this, those that have nothing to say are only counted.
const POOLS_SHOWN: usize = 10;
/// In seconds: a wait that is worth showing, and a job that may be hanging.
const LONG_WAIT: i64 = 60;
const LONG_JOB: i64 = 2 * 3600;

/// `place` names where the pools were looked for.
pub fn text(answer: &Answer, place: &str) -> String {
    let mut pools: Vec<&Pool> = answer.pools.iter().collect();
    pools.sort_by_key(|pool| (pool.ready != Some(false), pool.causes.is_empty(), pool.ready.is_some()));
    let has_waited = |pool: &Pool| {
        let waits = pool.waiting.iter().filter(|runner| runner.phase < Phase::Idle).filter_map(|runner| runner.since);
        waits.chain(pool.waiting_since).any(|since| answer.time.duration_since(since).as_secs() >= LONG_WAIT)
    };
    let is_shown = |pool: &&Pool| {
        answer.pools.len() <= POOLS_SHOWN || pool.ready == Some(false) || !pool.causes.is_empty() || has_waited(pool)
    };
    let (shown, rest): (Vec<&Pool>, Vec<&Pool>) = pools.into_iter().partition(is_shown);
    let jobs = answer.jobs.iter().map(|job| job_text(job, answer.time));
    let mut parts: Vec<String> = jobs.chain(shown.iter().map(|pool| pool_text(pool, answer.time))).collect();
    if !rest.is_empty() {
        parts.push(summary(&rest));
    }
    if parts.is_empty() {
        parts.push(format!("No runners found in {place}.\n"));
    }
    if !answer.unread.is_empty() {
        parts.push(format!(
            "This answer is incomplete: you lack the permission to list {} in {place}.\n",
            text::alternatives(&answer.unread)
        ));
    }
    parts.join("\n")
}

/// Pools that have no cause, in a few lines.
fn summary(pools: &[&Pool]) -> String {
    let mut out = String::new();
    let (ready, unknown): (Vec<&Pool>, Vec<&Pool>) = pools.iter().partition(|pool| pool.ready.is_some());
    let names = unknown.iter().map(|pool| (pool.message.as_str(), format!("{}/{}", pool.namespace, pool.name)));
    for (message, names) in grouped(names) {
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        line(&mut out, 0, &format!("Not known to be ready: {}: {message}", some_names(&names)));
    }
    if !ready.is_empty() {
        let sum = |count: fn(&Pool) -> usize| ready.iter().map(|pool| count(pool)).sum::<usize>();
        let (working, waiting) = (sum(|pool| pool.working), sum(|pool| pool.starting + pool.queued));
        let pools = text::count(ready.len(), "pool");
        line(
            &mut out,
            0,
            &format!(
                "Ready, with nothing to report: {pools}, with {working} working and {waiting} waiting. Name one to see it."
            ),
        );
    }
    let names_of = |holds: fn(&Pool) -> bool| -> Vec<&str> {
        ready.iter().filter(|pool| holds(pool)).map(|pool| pool.name.as_str()).collect()
    };
    for (heading, names) in [
        ("Never tried", names_of(|pool| pool.kind.is_some() && pool.template_proven.is_none())),
        ("With an old runner", names_of(|pool| pool.runner_version_age_days >= Some(WARN_FROM_DAYS))),
    ] {
        if !names.is_empty() {
            line(&mut out, 2, &format!("{heading}: {}", text::count(names.len(), "pool")));
        }
    }
    out
}

fn line(out: &mut String, indent: usize, content: &str) {
    let _ = writeln!(out, "{:indent$}{}", "", text::excerpt(content, 1100));
}

fn pool_text(pool: &Pool, now: Timestamp) -> String {
    let mut out = String::new();
    let others = [(pool.starting, "starting"), (pool.queued, "queued")]
        .map(|(count, state)| if count > 0 { format!(", {count} {state}") } else { String::new() });
    let kind = pool.kind.unwrap_or("no pool");
    line(
        &mut out,
        0,
        &format!(
            "{}/{} ({kind}): {} working, {} blocked{}",
            pool.namespace,
            pool.name,
            pool.working,
            pool.blocked,
            others.concat()
        ),
    );
    line(&mut out, 2, &verdict(pool));
    if let Some(change) = pool.template_change.as_ref().filter(|_| pool.template_proven == Some(false)) {
        line(&mut out, 2, change);
    }
    if pool.waiting_jobs > 0 {
        let jobs = text::count(pool.waiting_jobs, "job");
        // One look cannot date a wait that no report has stored yet.
        let since = pool.waiting_since.filter(|since| *since < now);
        line(&mut out, 2, &format!("No runner yet: {jobs}{}", lasting(since, now)));
    }
    let pause = pool
        .cleanup_paused_until
        .map(|until| format!("no replacement has started; the next attempt is {}", when(until, now)));
    for (heading, detail) in [
        ("The template is invalid", &pool.template_error),
        ("The roll-out is blocked", &pool.rollout_blocked),
        ("Clean-up is paused", &pause),
    ] {
        if let Some(detail) = detail {
            line(&mut out, 2, &format!("{heading}: {detail}"));
        }
    }
    for group in &pool.causes {
        group_text(&mut out, group, now);
    }
    for (reason, runners) in grouped(pool.waiting.iter().map(|runner| (runner.reason.as_str(), runner))) {
        let names: Vec<&str> = runners.iter().map(|runner| runner.name.as_str()).collect();
        let since = lasting(runners.iter().filter_map(|runner| runner.since).min(), now);
        let heading = if runners.iter().all(|runner| runner.phase == Phase::Ending) { "Ending" } else { "Waiting" };
        line(&mut out, 2, &format!("{heading}{since}: {}: {reason}", some_names(&names)));
    }
    working_text(&mut out, pool, now);
    if let Some(failure) = pool.recent_failures.first().filter(|_| pool.causes.is_empty()) {
        line(
            &mut out,
            2,
            &format!(
                "Last failure, {} ago: {}: {}: {}",
                span(failure.time, now),
                failure.cause,
                failure.runner,
                failure.message
            ),
        );
    }
    notes_text(&mut out, pool, now);
    out
}

fn verdict(pool: &Pool) -> String {
    let remark = if pool.message.is_empty() { String::new() } else { format!("; {}", pool.message) };
    let is_explained_below =
        pool.template_error.is_some() || pool.causes.iter().any(|group| group.cause.name() == pool.reason);
    match pool.ready {
        Some(true) if !pool.causes.is_empty() => format!("Ready, in spite of what follows{remark}"),
        Some(true) if pool.kind.is_some() && pool.template_proven.is_none() => {
            format!("Ready, and never tried: no runner of this template is known to have worked{remark}")
        }
        Some(true) => format!("Ready{remark}"),
        Some(false) if is_explained_below => format!("NOT READY: {}", pool.reason),
        Some(false) => format!("NOT READY: {}: {}", pool.reason, pool.message),
        None => format!("Not known to be ready: {}", pool.message),
    }
}

fn working_text(out: &mut String, pool: &Pool, now: Timestamp) {
    if pool.idle > 0 {
        line(out, 2, &format!("Idle: {}", text::count(pool.idle, "runner")));
    }
    let mut busy: Vec<_> = pool.busy_runners.iter().collect();
    busy.sort_by_key(|runner| runner.since);
    for runner in busy.iter().take(NAMES_SHOWN) {
        let job = runner.job.as_ref().map(|job| format!(": {job}")).unwrap_or_default();
        line(out, 2, &format!("Busy for {}: {}{job}", span(runner.since, now), runner.name));
    }
    if busy.len() > NAMES_SHOWN {
        line(out, 2, &format!("Busy for less: {} more", busy.len() - NAMES_SHOWN));
    }
    if let Some(oldest) =
        busy.first().filter(|it| it.job.is_some() && now.duration_since(it.since).as_secs() >= LONG_JOB)
    {
        let hint = "If its job is over or hangs, delete the runner; activeDeadlineSeconds in the template bounds that";
        line(out, 4, &format!("hint:     {} has held its place for {}. {hint}.", oldest.name, span(oldest.since, now)));
    }
}

fn notes_text(out: &mut String, pool: &Pool, now: Timestamp) {
    if let Some((version, days)) = pool.runner_version.as_ref().zip(pool.runner_version_age_days) {
        let warning = if days >= WARN_FROM_DAYS {
            "; GitHub refuses a runner three to four months after its release"
        } else {
            ""
        };
        line(out, 2, &format!("Runner {version}, about {days} days old{warning}"));
    }
    let interrupted = pool.recent_jobs.iter().filter(|job| !job.cause.is_empty()).count();
    let counts = [(interrupted, "interrupted"), (pool.recent_jobs.len() - interrupted, "that waited")];
    let jobs = counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{} {what}", text::count(count, "job")));
    let ended = pool.episodes.iter().filter(|episode| episode.to.is_some()).take(2);
    let parts: Vec<String> = jobs.chain(ended.map(|episode| episode_text(episode, now))).collect();
    if !parts.is_empty() {
        line(out, 2, &format!("In the last day: {}. `runner-gate history {}` has more.", parts.join("; "), pool.name));
    }
    if pool.from_report && pool.watched {
        line(out, 2, "This is its RunnerReport's word; its runners were not read.");
    }
}

fn episode_text(episode: &Episode, now: Timestamp) -> String {
    let to = episode.to.map_or_else(|| "now".to_owned(), |to| time_of_day(to, now));
    format!("{} from {} to {to}", episode_state(episode), time_of_day(episode.from, now))
}

fn job_text(job: &Job, now: Timestamp) -> String {
    let (mut out, record) = (String::new(), &job.record);
    let repository = (!record.repository.is_empty()).then(|| record.repository.to_string());
    let origin: Vec<String> = repository.into_iter().chain(record.run_id.map(|run| format!("run {run}"))).collect();
    let origin = if origin.is_empty() { String::new() } else { format!(" ({})", origin.join(", ")) };
    let name = if record.job.is_empty() { &record.runner } else { &record.job };
    let verb = if record.ended_at.is_some() { "ran" } else { "began" };
    let at = time_of_day(record.started_at, now);
    line(
        &mut out,
        0,
        &format!("{name}{origin} {verb} on {}/{} at {at} UTC, on runner {}", job.namespace, job.pool, record.runner),
    );
    if let Some(cause) = crate::model::cause::Cause::from_name(&record.cause) {
        let at = time_of_day(record.ended_at.unwrap_or(record.started_at), now);
        line(
            &mut out,
            2,
            &format!("It was interrupted at {at}: {}: {}.", cause.name(), record.message.trim_end_matches('.')),
        );
        line(&mut out, 4, &format!("fix:      {}", cause.advice()));
    }
    let (start, idle) = (record.phases.start(), record.phases.get(Phase::Idle));
    if start > 0 {
        line(&mut out, 2, &format!("Its runner took {} to start: {}.", duration(start.into()), start_phases(record)));
    }
    if let Some(median) = job.median_start_seconds.filter(|_| start > 0) {
        let is_usual = start <= median.saturating_mul(3) / 2 + 10;
        let verdict = if is_usual { "That is usual here" } else { "That is slow for this pool" };
        line(&mut out, 2, &format!("{verdict}: the median start is {}.", duration(median.into())));
    }
    if idle > 0 {
        line(&mut out, 2, &format!("The runner was then idle for {} before it got the job.", duration(idle.into())));
    }
    for episode in &job.episodes {
        line(&mut out, 2, &format!("The pool was {}.", episode_text(episode, now)));
    }
    out
}

fn group_text(out: &mut String, group: &Group, now: Timestamp) {
    let since = lasting(group.runners.iter().filter_map(|runner| runner.since).chain(group.since).min(), now);
    let whom =
        if group.scope == Scope::Pool { "the pool".to_owned() } else { text::count(group.runners.len(), "runner") };
    let loss = match group.runners.iter().filter(|runner| runner.interrupted).count() {
        0 => String::new(),
        jobs => format!("; {} interrupted", text::count(jobs, "job")),
    };
    line(out, 2, &format!("{} ({}): {whom}{since}{loss}", group.cause.name(), group.class.name()));
    let names: Vec<&str> = group.runners.iter().map(|runner| runner.name.as_str()).collect();
    if !names.is_empty() {
        line(out, 4, &format!("runners:  {}", some_names(&names)));
    }
    if let Some(evidence) = &group.evidence {
        line(out, 4, &format!("evidence: {evidence}"));
    }
    // One cause can have several stories, such as two different Secrets.
    let stories = grouped(group.runners.iter().map(|runner| (runner.evidence.as_str(), runner.name.as_str())));
    for (evidence, names) in stories.iter().take(3) {
        let is_one_of_several = stories.len() > 1 || group.evidence.is_some();
        let whose = if is_one_of_several { format!("[{}] ", some_names(names)) } else { String::new() };
        line(out, 4, &format!("evidence: {whose}{evidence}"));
    }
    for entry in &group.log {
        line(out, 4, &format!("log:      {entry}"));
    }
    line(out, 4, &format!("fix:      {}", group.advice));
    let plans = grouped(group.runners.iter().map(|runner| (runner.cleanup.as_str(), runner)));
    for (plan, runners) in &plans {
        let at = runners.iter().filter_map(|runner| runner.cleanup_at).min().map(|at| format!(", {}", when(at, now)));
        let names: Vec<&str> = runners.iter().map(|runner| runner.name.as_str()).collect();
        let whose = if plans.len() > 1 { format!(" [{}]", some_names(&names)) } else { String::new() };
        line(out, 4, &format!("clean-up: {plan}{}{whose}", at.unwrap_or_default()));
    }
}

fn grouped<'a, T>(pairs: impl Iterator<Item = (&'a str, T)>) -> BTreeMap<&'a str, Vec<T>> {
    let mut groups: BTreeMap<&str, Vec<T>> = BTreeMap::new();
    for (key, item) in pairs {
        groups.entry(key).or_default().push(item);
    }
    groups
}

fn some_names(names: &[&str]) -> String {
    match names.split_at_checked(NAMES_SHOWN) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

fn lasting(since: Option<Timestamp>, now: Timestamp) -> String {
    since.map(|since| format!(", for {} (since {since})", span(since, now))).unwrap_or_default()
}

fn when(time: Timestamp, now: Timestamp) -> String {
    if time > now { format!("in {}", span(now, time)) } else { "as soon as the budget allows".to_owned() }
}

fn span(from: Timestamp, to: Timestamp) -> String {
    match to.duration_since(from).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
