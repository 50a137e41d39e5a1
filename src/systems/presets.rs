//! The rows of `model::presets` as CI systems. They get pod checks and reports, and no clean-up.

use std::sync::{Arc, LazyLock};

use serde_json::Value;

use super::jobs::{describe_job, place_job};
use super::{Admission, Objects, Ownership, PodLabel, Pool, Reconciliation, Role, System, Watched};
use crate::model::kind::Kind;
use crate::model::observed::{Owner, Pod};
use crate::model::presets;

pub struct Preset {
    row: &'static presets::Preset,
    label: PodLabel,
    jobs: Option<Watched>,
}

pub static ALL: LazyLock<Vec<Preset>> = LazyLock::new(|| {
    let label = |key| PodLabel { key, value: None, role: Role::Managed };
    let jobs = |row: &presets::Preset| row.follows_jobs.then(|| Watched::labelled(Kind::Job, row.label).optional());
    presets::ALL.iter().map(|row| Preset { row, label: label(row.label), jobs: jobs(row) }).collect()
});

impl System for Preset {
    fn name(&self) -> &'static str {
        self.row.name
    }

    fn pod_labels(&self) -> &[PodLabel] {
        std::slice::from_ref(&self.label)
    }
}

impl Admission for Preset {}

impl Reconciliation for Preset {
    fn watched(&self) -> &[Watched] {
        self.jobs.as_slice()
    }

    fn describe(&self, job: &Value, owner: &mut Owner) {
        describe_job(job, owner);
    }

    fn place_pod(&self, pod: &Pod, _role: Role, objects: &dyn Objects) -> Ownership {
        let job = objects.controller(&pod.meta, Kind::Job).filter(|job| job.system == self.name());
        Ownership {
            owner: job.cloned(),
            owner_has_many_pods: true,
            essential_containers: self.row.essential_containers,
            is_one_job: true,
            ..Ownership::reported(Pool::loose(self.name(), &pod.meta), "pods of this CI system are only reported")
        }
    }

    fn place_owner(&self, job: &Arc<Owner>, _objects: &dyn Objects) -> Option<Ownership> {
        Some(place_job(self.name(), job))
    }
}
