//! What is asked of a legacy pool.

use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::Value;

use crate::model::kind::Kind;
use crate::model::observed::Owner;
use crate::systems::{PoolOutline, Scale};

/// With webhook scaling, ARC waits this long before it replaces a runner that has finished.
const RECREATION_DELAY: SignedDuration = SignedDuration::from_mins(10);

/// The details of a RunnerDeployment, RunnerReplicaSet or RunnerSet. Its runners ask GitHub for jobs by themselves.
pub fn read_scale(spec: &Value) -> Scale {
    Scale {
        wanted: spec["replicas"].as_i64().map_or(1, |replicas| usize::try_from(replicas).unwrap_or_default()),
        refill_delay: if spec["effectiveTime"].is_null() { SignedDuration::ZERO } else { RECREATION_DELAY },
        ..Scale::default()
    }
}

pub fn outline(pool: &Owner, owners: &[&Arc<Owner>]) -> PoolOutline {
    let sets = owners.iter().filter(|owner| owner.meta.id.kind == Kind::RunnerReplicaSet);
    let newest_set = sets.max_by_key(|set| (set.meta.deleting.is_none(), set.meta.created, &set.meta.id.name));
    let scale = if pool.meta.deleting.is_none() { pool.details::<Scale>().copied() } else { None };
    PoolOutline {
        revision: pool.template.clone(),
        newest_set: newest_set.map(|set| Arc::clone(set)),
        scale: Some(scale.unwrap_or_default()),
        ..PoolOutline::default()
    }
}
