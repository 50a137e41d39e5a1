//! The answer as text for a terminal.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use jiff::Timestamp;

use super::explain::{Answer, Group, Pool};
use crate::model::text;

const NAMES_SHOWN: usize = 5;

/// `place` names where the pools were looked for.
pub fn text(answer: &Answer, place: &str) -> String {
    let mut parts: Vec<String> = answer.pools.iter().map(|pool| pool_text(pool, answer.time)).collect();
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

fn line(out: &mut String, indent: usize, content: &str) {
    let _ = writeln!(out, "{:indent$}{}", "", text::excerpt(content, 700));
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
    for (reason, names) in grouped(pool.waiting.iter().map(|runner| (runner.reason, runner.name.as_str()))) {
        line(&mut out, 2, &format!("Not a failure: {}: {reason}", some_names(&names)));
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
    let since = group
        .runners
        .iter()
        .filter_map(|runner| runner.since)
        .min()
        .map(|since| format!(", for {} (since {since})", span(since, now)));
    line(
        out,
        2,
        &format!(
            "{} ({}): {}{}",
            group.cause.name(),
            group.class.name(),
            text::count(group.runners.len(), "runner"),
            since.unwrap_or_default()
        ),
    );
    let names: Vec<&str> = group.runners.iter().map(|runner| runner.name.as_str()).collect();
    line(out, 4, &format!("runners:  {}", some_names(&names)));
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
