//! The calls of service accounts, as the API server's audit log has them.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{Cluster, Scratch, read, text};

pub struct Call {
    pub at: Timestamp,
    pub verb: String,
    pub resource: String,
    pub name: String,
}

pub struct AuditLog(Scratch);

impl AuditLog {
    /// A private cluster that keeps such a log.
    pub fn with_cluster() -> (Self, Arc<Cluster>) {
        let dir = Scratch::new();
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived", "ResponseStarted"],
            "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}, {"level": "None"}],
        });
        let cluster = Cluster::bare(&[
            &format!("--audit-policy-file={}", dir.write("policy.json", policy.to_string()).display()),
            &format!("--audit-log-path={}", dir.join("audit.log").display()),
        ]);
        cluster.install_crds();
        (Self(dir), cluster)
    }

    /// The calls that began at `since` or later and have been answered, without watches.
    pub fn calls(&self, since: Timestamp) -> Vec<Call> {
        let log = read(&self.0.join("audit.log"));
        let records = log.lines().rev().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let time = |record: &Value, key: &str| text(&record[key]).parse::<Timestamp>().unwrap();
        let recent = records.take_while(|record| time(record, "stageTimestamp") >= since);
        let calls = recent.map(|record| Call {
            at: time(&record, "requestReceivedTimestamp"),
            verb: text(&record["verb"]).to_owned(),
            resource: text(&record["objectRef"]["resource"]).to_owned(),
            name: text(&record["objectRef"]["name"]).to_owned(),
        });
        let mut calls: Vec<Call> = calls.filter(|call| call.at >= since && call.verb != "watch").collect();
        calls.sort_by_key(|call| call.at);
        calls
    }
}

/// The most calls that began within one second of the clock.
pub fn peak_rate(calls: &[Call]) -> f64 {
    let mut seconds: HashMap<i64, u32> = HashMap::new();
    for call in calls {
        *seconds.entry(call.at.as_second()).or_default() += 1;
    }
    seconds.into_values().max().unwrap_or_default().into()
}
