//! One module for each CI system: what it recognises, the pod that its template becomes, and how a runner is ended.

mod admission;
mod arc;
mod fingerprint;
mod jobs;
mod kueue;
mod labelled;
mod legacy_arc;
mod outline;
mod ownership;
mod presets;
mod reconciliation;
mod tekton;
mod template;

pub use self::admission::{Admission, Defaulting, Install, admitting, admitting_kind};
pub use self::arc::admission::workflow_pod;
pub use self::arc::chart;
pub use self::arc::logs::read_runner_log;
pub use self::fingerprint::fingerprint;
pub use self::outline::{Closure, Intake, ListenerOutline, PoolOutline, Scale};
pub use self::ownership::{Duty, Exits, Ownership, Pool, PoolKey, RemovalMethod};
pub use self::reconciliation::{
    Objects, Reconciliation, RunnerFacts, Surroundings, Watched, is_watched, link_label, named, observe, place,
    shares_name_with_pod,
};
pub use self::template::{Object, Role, Template, template_root};
use crate::config::Config;

/// A label by which a system's pods are known.
#[derive(Clone, Copy, Debug)]
pub struct PodLabel {
    pub key: &'static str,
    /// `None` takes any value.
    pub value: Option<&'static str>,
    pub role: Role,
}

impl PodLabel {
    pub fn selector(&self) -> String {
        self.value.map_or_else(|| self.key.to_owned(), |value| format!("{}={value}", self.key))
    }
}

/// What both flows need to know of a CI system.
pub trait System: Sync {
    /// Its switch in the config.
    fn name(&self) -> &'static str;

    /// The labels that mark its pods.
    fn pod_labels(&self) -> &[PodLabel] {
        &[]
    }
}

/// A system answers the questions of both flows.
pub trait CiSystem: Admission + Reconciliation {}

impl<T: Admission + Reconciliation> CiSystem for T {}

/// The systems that are on. A pod with the labels of several belongs to the first.
pub fn enabled(config: &Config) -> impl Iterator<Item = &'static dyn CiSystem> {
    all().filter(|system| config.enables(system.name()))
}

fn all() -> impl Iterator<Item = &'static dyn CiSystem> {
    let built_in: [&dyn CiSystem; 5] =
        [&arc::ScaleSets, &legacy_arc::LegacyArc, &tekton::Tekton, &labelled::Labelled, &kueue::Kueue];
    built_in.into_iter().chain(presets::ALL.iter().map(|preset| preset as &dyn CiSystem))
}

/// The system that a pod belongs to, and the label that says so.
pub fn recognise<'a>(
    config: &Config,
    label: impl Fn(&str) -> Option<&'a str>,
) -> Option<(&'static dyn CiSystem, PodLabel)> {
    let matches =
        |known: &&PodLabel| label(known.key).is_some_and(|value| known.value.is_none_or(|wanted| wanted == value));
    enabled(config).find_map(|system| Some((system, *system.pod_labels().iter().find(matches)?)))
}
