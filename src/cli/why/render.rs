//! The answer as text for a terminal.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use jiff::Timestamp;

use super::explain::{Answer, Group, Pool, Scope};
use crate::model::text;

const NAMES_SHOWN: usize = 5;
/// With more pools than this, those that have nothing to say are only counted.
const POOLS_SHOWN: usize = 10;

/// `place` names where the pools were looked for.
pub fn text(answer: &Answer, place: &str) -> String {
    let mut pools: Vec<&Pool> = answer.pools.iter().collect();
    pools.sort_by_key(|pool| (pool.ready != Some(false), pool.causes.is_empty(), pool.ready.is_some()));
    let is_shown =
        |pool: &&Pool| answer.pools.len() <= POOLS_SHOWN || pool.ready == Some(false) || !pool.causes.is_empty();
    let (shown, rest): (Vec<&Pool>, Vec<&Pool>) = pools.into_iter().partition(is_shown);
    let mut parts: Vec<String> = shown.iter().map(|pool| pool_text(pool, answer.time)).collect();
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
    let verdict = match pool.ready {
        Some(true) if pool.message.is_empty() => "Ready".to_owned(),
        Some(true) => format!("Ready; {}", pool.message),
        Some(false)
            if pool.template_error.is_some() || pool.causes.iter().any(|group| group.cause.name() == pool.reason) =>
        {
            format!("NOT READY: {}", pool.reason)
        }
        Some(false) => format!("NOT READY: {}: {}", pool.reason, pool.message),
        None => format!("Not known to be ready: {}", pool.message),
    };
    line(&mut out, 2, &verdict);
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
        line(&mut out, 2, &format!("Waiting{since}: {}: {reason}", some_names(&names)));
    }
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
    out
}

fn group_text(out: &mut String, group: &Group, now: Timestamp) {
    let since = lasting(group.runners.iter().filter_map(|runner| runner.since).chain(group.since).min(), now);
    let whom =
        if group.scope == Scope::Pool { "the pool".to_owned() } else { text::count(group.runners.len(), "runner") };
    line(out, 2, &format!("{} ({}): {whom}{since}", group.cause.name(), group.class.name()));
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
        let whose = if stories.len() > 1 { format!("[{}] ", some_names(names)) } else { String::new() };
        line(out, 4, &format!("evidence: {whose}{evidence}"));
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
