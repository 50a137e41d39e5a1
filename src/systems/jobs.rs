//! Kubernetes Jobs, in which several systems run their pods.

use std::sync::Arc;

use serde_json::Value;

use super::ownership::{Ownership, Pool};
use crate::model::observed::{Condition, Owner};

pub(super) fn describe_job(job: &Value, owner: &mut Owner) {
    owner.queued = job["spec"]["suspend"] == true;
    let holds = |name| Condition::read(job, name).filter(|condition| condition.holds);
    let ended = ["Complete", "Failed"].into_iter().find_map(holds);
    owner.finished = ended.map(|condition| condition.since.unwrap_or(owner.meta.created)).into();
}

pub(super) fn place_job(system: &'static str, job: &Arc<Owner>) -> Ownership {
    let reported = Ownership::reported(Pool::loose(system, &job.meta), "the Job keeps trying by itself");
    Ownership { owner: Some(Arc::clone(job)), owner_has_many_pods: true, ..reported }
}
