//! Reading from the store.

use std::sync::Arc;

use super::{Departed, Object, Store};
use crate::model::kind::Kind;
use crate::model::observed::{Event, Owner, Pod};
use crate::systems::{Objects, Pool, PoolKey};

/// One pool's objects.
pub struct PoolSnapshot<'a> {
    pub pool: Pool,
    pub pods: Vec<&'a Arc<Pod>>,
    /// Without the pool's own object.
    pub owners: Vec<&'a Arc<Owner>>,
    pub departed: Vec<&'a Departed>,
    pub denials: Vec<&'a (Arc<Pod>, Event)>,
    /// For their Events and owners.
    pub store: &'a Store,
}

impl Store {
    pub fn pool_keys(&self) -> impl Iterator<Item = &PoolKey> {
        self.index.pools.keys()
    }

    /// `None` if nothing is filed under this key, or the pool's own object has gone.
    pub fn snapshot(&self, key: &PoolKey) -> Option<PoolSnapshot<'_>> {
        let members = self.index.pools.get(key)?;
        let object = match &members.object {
            Some(uid) => Some(Arc::clone(self.live_owner(uid)?)),
            None => None,
        };
        let mut snapshot = self.empty_snapshot(Pool { key: key.clone(), system: members.system, object });
        for uid in members.uids.iter().filter(|uid| members.object.as_ref() != Some(uid)) {
            match self.entries.get(uid).map(|entry| &entry.object) {
                Some(Object::Pod(pod)) => snapshot.pods.push(pod),
                Some(Object::Owner(owner)) => snapshot.owners.push(owner),
                None => {}
            }
        }
        snapshot.departed.extend(&members.departed);
        snapshot.denials.extend(&members.denials);
        Some(snapshot)
    }

    /// A pool that has no objects left.
    pub fn empty_snapshot(&self, pool: Pool) -> PoolSnapshot<'_> {
        PoolSnapshot {
            pool,
            pods: Vec::new(),
            owners: Vec::new(),
            departed: Vec::new(),
            denials: Vec::new(),
            store: self,
        }
    }

    /// The Events about an object or claim, oldest first.
    pub fn events(&self, key: &str) -> &[Event] {
        self.events.about(key)
    }

    /// The entry under which a queue holds this object.
    pub fn queue_entry(&self, uid: &str) -> Option<&Arc<Owner>> {
        self.live_owner(self.queue_entries.get(uid)?)
    }
}

impl Objects for Store {
    fn owner(&self, uid: &str) -> Option<&Arc<Owner>> {
        self.live_owner(uid).or_else(|| self.tombstones.get(uid))
    }

    fn named(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Arc<Owner>> {
        let owner = self.live_owner(self.names.get(&self.name_hash(kind, namespace, name))?)?;
        let id = &owner.meta.id;
        (id.kind == kind && id.namespace == namespace && id.name == name).then_some(owner)
    }

    fn is_complete(&self) -> bool {
        self.complete
    }
}
