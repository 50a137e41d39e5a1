//! What there is to watch, and what is kept of each object.

use jiff::Timestamp;
use serde_json::Value;

use crate::admission::ValidationRequest;
use crate::client::Query;
use crate::config::Config;
use crate::model::finding;
use crate::model::kind::Kind;
use crate::model::observed::{EventReason, Observed, Uid};
use crate::reconcile::report::StoredReport;
use crate::systems;

#[derive(Clone, Debug)]
pub struct Source {
    pub query: Query,
    /// The CI system that cannot be judged without it. `None` for what only adds to a judgement.
    pub system: Option<&'static str>,
}

impl Source {
    fn new(kind: Kind, labels: &str, system: Option<&'static str>) -> Self {
        Self { query: Query::new(kind, "", labels, ""), system }
    }

    pub fn within(&self, namespace: &str) -> Self {
        Self { query: Query { namespace: namespace.to_owned(), ..self.query.clone() }, system: self.system }
    }
}

/// The reports, and all objects of the CI systems but their pods, in all namespaces.
pub fn owners(config: &Config) -> Vec<Source> {
    let mut sources = vec![Source::new(Kind::RunnerReport, "", None)];
    for system in systems::enabled(config) {
        let watched = system.watched().iter();
        sources.extend(watched.map(|it| Source::new(it.kind, it.label, it.required.then_some(system.name()))));
    }
    sources
}

pub fn pods(config: &Config) -> Vec<Source> {
    let labels = systems::enabled(config).flat_map(|system| system.pod_labels().iter().map(|it| (system.name(), it)));
    labels.map(|(system, label)| Source::new(Kind::Pod, &label.selector(), Some(system))).collect()
}

/// The Events that bear on a diagnosis: those of pods, without the routine ones, and the warnings about anything else.
pub fn events() -> [Source; 2] {
    const ROUTINE: [&str; 5] = ["Scheduled", "Created", "Started", "Killing", "Unhealthy"];
    // Our own denials have the reason that controllers give theirs.
    let ours =
        EventReason::ALL.iter().filter(|reason| **reason != EventReason::FailedCreate).map(|reason| reason.name());
    let others: Vec<String> = ours.chain(ROUTINE).map(|reason| format!("reason!={reason}")).collect();
    ["involvedObject.kind=Pod", "involvedObject.kind!=Pod,type=Warning"].map(|about| Source {
        query: Query::new(Kind::Event, "", "", &format!("{about},{}", others.join(","))),
        system: None,
    })
}

/// The pods that carry the uid of one of `owners` in the label `key`.
pub fn unmarked_pods<'a>(namespace: &str, key: &str, owners: impl Iterator<Item = &'a Uid>) -> Query {
    let uids: Vec<&str> = owners.map(|uid| &**uid).collect();
    Query::new(Kind::Pod, namespace, &format!("{key} in ({})", uids.join(",")), "status.phase!=Succeeded")
}

/// What is kept of one object.
#[derive(Debug)]
pub enum Trimmed {
    Object(Observed),
    Report(Box<StoredReport>),
}

impl Trimmed {
    pub fn read(config: &Config, kind: Kind, object: Value, now: Timestamp) -> Option<Self> {
        if kind == Kind::RunnerReport {
            return Some(Self::Report(Box::new(StoredReport::read(&object, now))));
        }
        let mut observed = systems::observe(config, kind, &object)?;
        // Templates are not kept, so a pool's is judged while it is at hand.
        if let Observed::Owner(pool) = &mut observed
            && systems::named(pool.system).is_some_and(|system| system.is_pool(pool))
        {
            let findings = ValidationRequest::of_stored(kind, object, config).map(|request| request.findings(config));
            pool.errors = findings.and_then(|findings| finding::summary(&findings)).map(Into::into);
        }
        Some(Self::Object(observed))
    }

    /// `None` for an Event, which is kept for as long as its object.
    pub fn uid(&self) -> Option<&Uid> {
        match self {
            Self::Object(Observed::Pod(pod)) => Some(&pod.meta.id.uid),
            Self::Object(Observed::Owner(owner)) => Some(&owner.meta.id.uid),
            Self::Object(_) => None,
            Self::Report(report) => Some(&report.meta.id.uid),
        }
    }
}
