//! What an install leaves behind when a namespace or a CI system is no longer covered, or the install has gone.
//!
//! Its reports turn Unknown and are not deleted, so that their history and budget are still there if the pool is watched again.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::context::Context;
use super::protection::budget;
use crate::client::{Api, Error, Query, Target};
use crate::config::SYSTEMS;
use crate::model::annotations::BUSY;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::Meta;
use crate::model::protection::Marks;

const REASON: &str = "NotWatched";
const MESSAGE: &str = "runner-gate no longer watches this pool";
/// With the counts, these fields of a status speak of the present.
const CURRENT_FIELDS: [&str; 6] = ["managedBy", "checkedTemplate", "cause", "causes", "poolCauses", "suspected"];
/// The pause after a failure doubles from the first of these to the second.
const RETRY: [Duration; 2] = [Duration::from_secs(5), Duration::from_mins(10)];

/// The leader's duty: retires this install's reports of pools that are not covered, now and whenever a namespace leaves.
pub(super) async fn follow_departures(context: Arc<Context>) {
    let (coverage, config) = (&context.coverage, context.coverage.configured());
    let covers_all = config.namespaces.is_empty() && config.namespace_selector.is_none();
    if covers_all && SYSTEMS.iter().all(|system| config.enables(system)) {
        return;
    }
    let has_left = |report: &Value| {
        // The report of a pool with no object of its own is deleted as usual, since it has no runners left.
        let is_switched_off = report["spec"]["kind"].is_string() && !config.enables(report["spec"]["system"].text());
        is_switched_off || coverage.leaves_out(report["metadata"]["namespace"].text())
    };
    let (mut departures, mut pause) = (coverage.departures(), RETRY[0]);
    loop {
        match retire_reports(&context.api, &context.install, has_left).await {
            Ok(count) => {
                if count > 0 {
                    tracing::info!(count, "the reports of pools that are no longer covered are now Unknown");
                }
                pause = RETRY[0];
                if departures.changed().await.is_err() {
                    return;
                }
            }
            Err(error) => {
                tracing::debug!(%error, "cannot look for reports of pools that are no longer covered");
                tokio::time::sleep(pause).await;
                pause = (pause * 2).min(RETRY[1]);
            }
        }
    }
}

/// Retires the reports of `install` whose pool has left. Returns how many there were.
pub async fn retire_reports(api: &Api, install: &str, has_left: impl Fn(&Value) -> bool) -> Result<usize, Error> {
    let is_due = |report: &Value| report["status"]["managedBy"] == install && has_left(report);
    let mut due = Vec::new();
    match api.list(&Query::new(Kind::RunnerReport, "", "", ""), |report| due.extend(Some(report).filter(is_due))).await
    {
        Err(error) if error.code() != Some(404) => return Err(error),
        _ => {}
    }
    let mut failure = None;
    for report in &mut due {
        make_unknown(&mut report["status"], api.now());
        let id = Meta::read(Kind::RunnerReport, report).id;
        // One report that cannot be written must not keep the others as they are.
        failure = fault(api.replace(Target::of(&id).status(), report).await).or(failure);
    }
    failure.map_or(Ok(due.len()), Err)
}

/// Takes the marks of `install` off all pods, and deletes its budgets. Returns how many pods there were.
pub async fn end_protection(api: &Api, install: &str) -> Result<usize, Error> {
    let mut marked = Vec::new();
    let note = |pod: Value| {
        let marks = Marks::read(&pod["metadata"]);
        marked.extend(marks.are_by(install).then(|| (Meta::read(Kind::Pod, &pod).id, marks.releasing())));
    };
    api.list(&Query::new(Kind::Pod, "", BUSY, ""), note).await?;
    let mut failure = None;
    for (pod, patch) in &marked {
        failure = fault(api.merge(Target::of(pod), patch).await).or(failure);
    }
    let (name, mut namespaces) = (budget::name(install), Vec::new());
    let budgets = Query::new(Kind::PodDisruptionBudget, "", "", &format!("metadata.name={name}"));
    api.list(&budgets, |budget| namespaces.push(budget["metadata"]["namespace"].owned())).await?;
    for namespace in &namespaces {
        failure = fault(budget::remove(api, namespace, &name).await).or(failure);
    }
    failure.map_or(Ok(marked.len()), Err)
}

/// An object that has gone needs nothing more.
fn fault<T>(result: Result<T, Error>) -> Option<Error> {
    result.err().filter(|error| error.code() != Some(404))
}

/// Works on the stored JSON, so that nothing is lost of what another release has written.
fn make_unknown(status: &mut Value, now: Timestamp) {
    let since = now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let unknown = |condition: &Value| json!({"type": condition["type"], "status": "Unknown", "reason": REASON, "message": MESSAGE, "lastTransitionTime": since});
    let conditions = status["conditions"].items().iter().map(unknown).collect();
    if let Some(fields) = status.as_object_mut() {
        fields.retain(|key, value| !value.is_number() && !CURRENT_FIELDS.contains(&key.as_str()));
        fields.extend([("conditions".to_owned(), conditions), ("message".to_owned(), MESSAGE.into())]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retired_report_claims_nothing_and_keeps_its_history() {
        let report: Value = serde_json::from_str(include_str!("../../tests/data/runner-report-v1alpha1.json")).unwrap();
        let (before, mut status) = (&report["status"], report["status"].clone());
        make_unknown(&mut status, Timestamp::UNIX_EPOCH);
        let verdicts: Vec<&str> = status["conditions"].items().iter().map(|it| it["status"].text()).collect();
        assert_eq!(verdicts, vec!["Unknown"; before["conditions"].items().len()]);
        for key in ["working", "blocked", "cause"] {
            assert!(!before[key].is_null() && status[key].is_null(), "{key}");
        }
        for key in ["budget", "recentFailures"] {
            assert!(!before[key].is_null() && status[key] == before[key], "{key}");
        }
    }
}
