//! What there is to watch.

use crate::client::Query;
use crate::config::Config;
use crate::model::kind::Kind;
use crate::store::Store;
use crate::systems;

#[derive(Clone, Debug)]
pub struct Source {
    pub query: Query,
    /// The CI system that cannot be judged without it. `None` for what they all share.
    pub system: Option<&'static str>,
}

impl Source {
    /// Whether this selects the pods of all Jobs. See [`needs_job_pods`].
    pub fn is_job_pods(&self) -> bool {
        self.query.labels == systems::JOB_PODS
    }
}

/// Whether there is a labelled Job whose pods have no label.
pub fn needs_job_pods(store: &Store) -> bool {
    store.owners.values().any(|job| job.meta.id.kind == Kind::Job && !job.labels_pods)
}

/// The reports, the owners and the pods of one namespace, or with an empty name of all.
pub fn objects(config: &Config, namespace: &str) -> Vec<Source> {
    let mut sources = vec![Source { query: Query::new(Kind::RunnerReport, namespace, "", ""), system: None }];
    for system in systems::enabled(config) {
        let owners = system.watched().iter().map(|(kind, labels)| Query::new(*kind, namespace, labels, ""));
        let pods = system.pod_labels().iter().map(|label| Query::new(Kind::Pod, namespace, &label.selector(), ""));
        let job_pods = system
            .admitted()
            .contains(&Kind::Job)
            .then(|| Query::new(Kind::Pod, namespace, systems::JOB_PODS, "status.phase!=Succeeded"));
        sources.extend(owners.chain(pods).chain(job_pods).map(|query| Source { query, system: Some(system.name()) }));
    }
    sources
}

/// The Events that show a failure, and those that show that a pod has got past its volumes and sandbox.
/// The others matter only before a removal, and are read then.
pub fn events(namespace: &str) -> Vec<Source> {
    let selectors = [
        "involvedObject.kind=Pod,type=Warning,reason!=Unhealthy,reason!=StartBlocked",
        "involvedObject.kind=Pod,reason=Pulling",
        "reason=FailedCreate",
    ];
    selectors.map(|fields| Source { query: Query::new(Kind::Event, namespace, "", fields), system: None }).into()
}
