//! What a Workload's status says: why it waits, or why it will never run.

use jiff::Timestamp;
use serde_json::Value;

use crate::model::json::Json;
use crate::model::observed::Condition;

/// A Workload that is neither finished nor running as it should.
pub struct Workload {
    pub standing: Standing,
    /// In Kueue's words, where it has any.
    pub message: String,
    pub since: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// For quota, or for an admission check.
    Waiting,
    /// Its queue was stopped on purpose, or lacks a flavor or a check. The Workload does not say which.
    QueueInactive,
    Inadmissible,
    /// An admission check cannot create its request, or that request has failed.
    CheckFailing,
    /// Kueue deactivates such a Workload at once, and resets the check.
    CheckRejected,
    Deactivated,
    /// It is a pod group that holds quota and lacks a member.
    Incomplete,
}

impl Workload {
    pub fn read(workload: &Value) -> Option<Self> {
        let holding = |name| Condition::read(workload, name).filter(|condition| condition.holds);
        let new = |standing, message, since| Some(Self { standing, message, since });
        if holding("Finished").is_some() {
            return None;
        }
        if workload["spec"]["active"] == false {
            // `Evicted` may still tell of an earlier preemption.
            let is_about_this =
                |it: &Condition| it.reason.starts_with("Deactivated") || it.reason.starts_with("Inactive");
            return match holding("Evicted").filter(is_about_this).or_else(|| holding("DeactivationTarget")) {
                Some(why) => new(Standing::Deactivated, why.message, why.since),
                None => new(Standing::Deactivated, "the Workload's spec.active is false".to_owned(), None),
            };
        }
        let checks = workload["status"]["admissionChecks"].items().iter().filter(|check| check["state"] != "Ready");
        let of_check = |standing, check: &Value| {
            let words = Some(check["message"].message()).filter(|message| !message.is_empty());
            let words = words.unwrap_or_else(|| check["state"].message());
            let message = format!("admission check {}: {words}", check["name"].message());
            new(standing, message, check["lastTransitionTime"].time())
        };
        if let Some(check) = checks.clone().find(|check| check["state"] == "Rejected") {
            return of_check(Standing::CheckRejected, check);
        }
        if let Some(check) = checks.clone().find(|check| is_failing(check)) {
            return of_check(Standing::CheckFailing, check);
        }
        let quota = Condition::read(workload, "QuotaReserved")?;
        if !quota.holds {
            return new(without_quota(&quota.reason, &quota.message), quota.message, quota.since);
        }
        match holding("WaitingForReplacementPods") {
            Some(absent) if holding("Evicted").is_none() => new(Standing::Incomplete, absent.message, absent.since),
            _ => of_check(Standing::Waiting, checks.into_iter().next()?),
        }
    }
}

/// A check that could not create its request stays `Pending`, and only its message tells.
fn is_failing(check: &Value) -> bool {
    ["Error creating ", "Retrying after failure"].iter().any(|words| check["message"].text().contains(words))
}

/// Earlier releases have only the reasons `Inadmissible` and `Pending`, and there the message tells.
fn without_quota(reason: &str, message: &str) -> Standing {
    const LASTING: &[&str] = &[
        "> maximum capacity",
        "unavailable in ClusterQueue",
        "untolerated taint",
        "doesn't match node affinity",
        "doesn't match ClusterQueue selector",
        "resources validation failed",
        "didn't satisfy LimitRange",
    ];
    // The message has a part for each flavor, and one that may come free is enough.
    const PASSING: &[&str] = &["unused quota", "borrowing limit", "topology", "preempt"];
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    match reason {
        "Suspended" => Standing::QueueInactive,
        "Inadmissible" | "Pending" if mentions(&[" is inactive", " is stopped"]) => Standing::QueueInactive,
        "Inadmissible" | "Misconfigured" | "ExceedsMaxQuota" | "NoMatchingFlavor" => Standing::Inadmissible,
        "Pending" if mentions(LASTING) && !mentions(PASSING) => Standing::Inadmissible,
        _ => Standing::Waiting,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_with_few_reasons_is_understood_by_its_messages() {
        let too_big = "insufficient quota for cpu in flavor a, request > maximum capacity (64 > 1)";
        let busy = "insufficient unused quota for cpu in flavor b, 1 more needed";
        for (reason, message, expected) in [
            ("Inadmissible", "LocalQueue ci doesn't exist", Standing::Inadmissible),
            ("Inadmissible", "ClusterQueue ci is inactive", Standing::QueueInactive),
            ("Pending", too_big, Standing::Inadmissible),
            ("Pending", "resource memory unavailable in ClusterQueue", Standing::Inadmissible),
            ("Pending", "workload namespace doesn't match ClusterQueue selector", Standing::Inadmissible),
            ("Pending", busy, Standing::Waiting),
            ("Pending", &format!("{too_big}, {busy}"), Standing::Waiting),
            ("WaitingForQuota", &format!("untolerated taint x in flavor a, {busy}"), Standing::Waiting),
            ("SomethingNew", too_big, Standing::Waiting),
        ] {
            assert_eq!(without_quota(reason, message), expected, "{reason}: {message}");
        }
    }
}
