//! Which objects belong to which pool, and which pools have changed.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;

use crate::model::observed::{Event, Pod, Uid};
use crate::systems::{Pool, PoolKey};

/// The last state of a pod that has gone, kept so that a brief failure is still recorded.
#[derive(Debug)]
pub struct Departed {
    pub pod: Arc<Pod>,
    pub events: Vec<Event>,
    pub at: Timestamp,
}

#[derive(Debug)]
pub(super) struct Members {
    pub key: Arc<PoolKey>,
    pub system: &'static str,
    /// The uid of the pool's own object. `None` for runners that have no lasting owner.
    pub object: Option<Uid>,
    pub uids: HashSet<Uid>,
    pub departed: VecDeque<Departed>,
    /// Pods that we denied and that have no known owner to speak for them.
    pub denials: VecDeque<(Arc<Pod>, Event)>,
}

#[derive(Debug, Default)]
pub(super) struct PoolIndex {
    pub pools: HashMap<PoolKey, Members>,
    pub changed: HashSet<Arc<PoolKey>>,
}

impl PoolIndex {
    /// The members of a pool, which is noted as changed.
    pub fn enter(&mut self, pool: &Pool) -> &mut Members {
        let members = self.pools.entry(pool.key.clone()).or_insert_with(|| Members {
            key: Arc::new(pool.key.clone()),
            system: pool.system,
            object: pool.object.as_ref().map(|object| Uid::clone(&object.meta.id.uid)),
            uids: HashSet::new(),
            departed: VecDeque::new(),
            denials: VecDeque::new(),
        });
        self.changed.insert(Arc::clone(&members.key));
        members
    }

    /// The members of a pool that is known, which is noted as changed.
    pub fn touch(&mut self, key: &PoolKey) -> Option<&mut Members> {
        let members = self.pools.get_mut(key)?;
        self.changed.insert(Arc::clone(&members.key));
        Some(members)
    }
}
