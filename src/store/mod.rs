//! Trimmed objects, indexed by pool. Every collection is bounded by the live objects or by a constant.

mod events;
mod history;
mod index;
mod snapshot;
#[cfg(test)]
mod tests;
mod texts;

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use self::events::{EventLog, push_bounded};
use self::history::{carry_owner_history, carry_pod_history, is_all_up};
pub use self::index::Departed;
use self::index::PoolIndex;
pub use self::snapshot::PoolSnapshot;
use self::texts::SharedTexts;
use crate::config::Config;
use crate::model::kind::Kind;
use crate::model::observed::{ContainerKind, Event, Meta, Observed, Owner, Pod, Uid, claim_key};
use crate::systems::{self, Exits, Pool, PoolKey};

/// For each pool.
const DEPARTED: usize = 1024;
const DENIALS: usize = 64;
const TOMBSTONES: usize = 2048;
/// How long a pod that has gone stays in its pool's snapshots.
pub const DEPARTED_FOR: SignedDuration = SignedDuration::from_secs(10);
/// The same for a denial that nobody retries.
pub const DENIED_FOR: SignedDuration = SignedDuration::from_mins(5);

#[derive(Debug)]
enum Object {
    Pod(Arc<Pod>),
    Owner(Arc<Owner>),
}

#[derive(Debug)]
struct Entry {
    object: Object,
    pool: Option<Arc<PoolKey>>,
}

#[derive(Debug)]
pub struct Store {
    config: Arc<Config>,
    entries: HashMap<Uid, Entry>,
    /// Owners by a hash of their kind, namespace and name.
    names: HashMap<u64, Uid>,
    name_hasher: ahash::RandomState,
    /// The owners that went last. Watches are not in step, so a pod's last state may come after its owner has gone.
    tombstones: HashMap<Uid, Arc<Owner>>,
    tombstone_order: VecDeque<Uid>,
    /// Objects that lack a link to their pool, and whether an owner has come that may be that link.
    unplaced: HashSet<Uid>,
    has_new_owner: bool,
    /// A queue's entry by the uid of each object that it queues.
    queue_entries: HashMap<Uid, Uid>,
    /// The pods that wait for each claim.
    claim_users: HashMap<Uid, Vec<Uid>>,
    events: EventLog,
    index: PoolIndex,
    texts: SharedTexts,
    complete: bool,
}

impl Object {
    fn meta(&self) -> &Meta {
        match self {
            Self::Pod(pod) => &pod.meta,
            Self::Owner(owner) => &owner.meta,
        }
    }
}

impl Store {
    pub fn new(config: Arc<Config>) -> Self {
        Self {
            config,
            entries: HashMap::new(),
            names: HashMap::new(),
            name_hasher: ahash::RandomState::new(),
            tombstones: HashMap::new(),
            tombstone_order: VecDeque::new(),
            unplaced: HashSet::new(),
            has_new_owner: false,
            queue_entries: HashMap::new(),
            claim_users: HashMap::new(),
            events: EventLog::default(),
            index: PoolIndex::default(),
            texts: SharedTexts::default(),
            complete: false,
        }
    }

    /// A store for objects that are read directly, in which an owner that is absent does not exist.
    pub fn complete(config: Arc<Config>) -> Self {
        let mut store = Self { complete: true, ..Self::new(config) };
        store.events.unbounded = true;
        store
    }

    /// `now` is on the API server's clock, as is every time that the store gives back.
    pub fn put(&mut self, mut observed: Observed, now: Timestamp) {
        self.texts.share_in(&mut observed);
        if let Observed::Event(event) | Observed::Denial(_, event) = &mut observed {
            event.last = event.last.min(now.max(event.first));
        }
        match observed {
            Observed::Pod(pod) => self.put_pod(*pod, now),
            Observed::Owner(owner) => self.put_owner(*owner, now),
            Observed::Denial(pod, event) if !self.entries.contains_key(&event.about) => self.put_denial(*pod, event),
            Observed::Event(event) | Observed::Denial(_, event) => self.put_event(event),
        }
    }

    fn put_pod(&mut self, mut pod: Pod, now: Timestamp) {
        let uid = Uid::clone(&pod.meta.id.uid);
        let known = self.pod(&uid).cloned();
        if known.as_ref().is_some_and(|known| pod.meta.is_older_than(&known.meta)) {
            return;
        }
        let ownership = systems::place(&self.config, &pod, self);
        let owner = ownership.as_ref().and_then(|ownership| ownership.owner.as_ref());
        carry_pod_history(&mut pod, known.as_deref(), owner.is_some_and(|owner| owner.meta.deleting.is_some()), now);
        // Runs and Jobs leave many such pods behind, and nothing more is asked of them than when they ended.
        let is_spent = |ownership: &systems::Ownership| {
            ownership.exits == Exits::WithItsWork && ownership.runner_container.is_none()
        };
        if pod.phase == "Succeeded" && ownership.as_ref().is_some_and(is_spent) {
            let last = pod.containers.iter().max_by_key(|container| container.exit().map(|exit| exit.at));
            pod.containers = last.cloned().into_iter().collect();
        }
        if known.as_ref().is_none_or(|known| known.claims != pod.claims) {
            if let Some(known) = &known {
                self.release_claims(known);
            }
            for claim in pod.claims.iter().map(|name| claim_key(&pod.meta.id.namespace, name)) {
                self.events.adopt(&claim);
                self.claim_users.entry(claim).or_default().push(Uid::clone(&uid));
            }
        }
        if is_all_up(&pod) {
            let others = pod.containers.iter().filter(|container| container.kind != ContainerKind::Init);
            pod.containers = others.cloned().collect::<Vec<_>>().into();
        }
        self.share_uids(&mut pod.meta);
        let has_just_started = is_all_up(&pod) && known.as_ref().is_none_or(|known| !is_all_up(known));
        self.insert(Object::Pod(Arc::new(pod)));
        if has_just_started {
            self.events.take(&uid);
        }
    }

    /// Takes the store's own copies of an object's uid and its controller's.
    fn share_uids(&self, meta: &mut Meta) {
        for uid in [&mut meta.id.uid].into_iter().chain(meta.controller.as_mut().map(|claim| &mut claim.uid)) {
            if let Some((known, _)) = self.entries.get_key_value(uid) {
                uid.clone_from(known);
            }
        }
    }

    fn put_owner(&mut self, mut owner: Owner, now: Timestamp) {
        self.share_uids(&mut owner.meta);
        let known = self.live_owner(&owner.meta.id.uid).cloned();
        if known.as_ref().is_some_and(|known| owner.meta.is_older_than(&known.meta)) {
            return;
        }
        match known {
            Some(known) => carry_owner_history(&mut owner, &known, now),
            None => self.has_new_owner = true,
        }
        let id = &owner.meta.id;
        self.names.insert(self.name_hash(id.kind, &id.namespace, &id.name), Uid::clone(&id.uid));
        for member in &owner.members {
            self.queue_entries.insert(Uid::clone(member), Uid::clone(&id.uid));
            self.touch(member);
        }
        self.insert(Object::Owner(Arc::new(owner)));
    }

    fn insert(&mut self, object: Object) {
        let uid = Uid::clone(&object.meta().id.uid);
        if let Some(entry) = self.entries.get_mut(&uid) {
            entry.object = object;
        } else {
            self.entries.insert(Uid::clone(&uid), Entry { object, pool: None });
            self.events.adopt(&uid);
        }
        self.file(&uid);
        self.touch(&uid);
    }

    /// The pool of an object, and whether a later owner may correct that.
    fn place(&self, object: &Object) -> (Option<Pool>, bool) {
        let owner = match object {
            Object::Pod(pod) => {
                return systems::place(&self.config, pod, self)
                    .map_or((None, true), |it| (Some(it.pool), it.provisional));
            }
            Object::Owner(owner) => owner,
        };
        let Some(system) = systems::named(owner.system) else { return (None, false) };
        if system.is_pool(owner) {
            return (Some(Pool::of(owner)), false);
        }
        match (system.place_owner(owner, self), system.parent(owner, self)) {
            (Some(ownership), _) => (Some(ownership.pool), ownership.provisional),
            (None, Some(parent)) => (Some(Pool::of(parent)), false),
            (None, None) => (None, owner.members.is_empty()),
        }
    }

    /// Files an object under its pool. One that has lost its link stays where it was.
    fn file(&mut self, uid: &Uid) {
        let Some(entry) = self.entries.get(uid) else { return };
        let (pool, provisional) = self.place(&entry.object);
        let before = entry.pool.clone();
        if provisional {
            self.unplaced.insert(Uid::clone(uid));
        } else {
            self.unplaced.remove(uid);
        }
        let is_guess = provisional && pool.as_ref().is_none_or(|pool| pool.object.is_none());
        if before.as_deref() == pool.as_ref().map(|pool| &pool.key) || (is_guess && before.is_some()) {
            return;
        }
        if let Some(before) = before {
            self.index.touch(&before).map(|members| members.uids.remove(uid));
        }
        let key = pool.map(|pool| {
            let members = self.index.enter(&pool);
            members.uids.insert(Uid::clone(uid));
            // A pool that is made anew takes over the key of the old one.
            if pool.object.is_some_and(|object| object.meta.id.uid == *uid) {
                members.object = Some(Uid::clone(uid));
            }
            Arc::clone(&members.key)
        });
        if let Some(entry) = self.entries.get_mut(uid) {
            entry.pool = key;
        }
    }

    /// Notes the pool of an object as changed.
    fn touch(&mut self, uid: &str) {
        if let Some(pool) = self.entries.get(uid).and_then(|entry| entry.pool.as_ref()) {
            self.index.changed.insert(Arc::clone(pool));
        }
    }

    fn put_event(&mut self, event: Event) {
        let concerned = match self.claim_users.get(&event.about) {
            Some(pods) => pods.clone(),
            None if self.entries.contains_key(&event.about) => vec![Uid::clone(&event.about)],
            None => return self.events.put_stray(event),
        };
        // Of a pod that is up, only the loss of its node is news.
        if self.pod(&event.about).is_some_and(|pod| is_all_up(pod)) && event.reason != "NodeNotReady" {
            return;
        }
        for uid in &concerned {
            self.touch(uid);
        }
        self.events.put(event);
    }

    fn put_denial(&mut self, pod: Pod, event: Event) {
        let Some(ownership) = systems::place(&self.config, &pod, self) else { return };
        let denials = &mut self.index.enter(&ownership.pool).denials;
        denials.retain(|(_, known)| known.key != event.key);
        push_bounded(denials, (Arc::new(pod), event), DENIALS);
    }

    pub fn remove(&mut self, uid: &str, now: Timestamp) {
        let Some((uid, entry)) = self.entries.remove_entry(uid) else { return };
        self.unplaced.remove(&uid);
        let events = self.events.take(&uid);
        let members = entry.pool.and_then(|pool| self.index.touch(&pool));
        if let Some(members) = members {
            members.uids.remove(&uid);
            if let Object::Pod(pod) = &entry.object {
                push_bounded(&mut members.departed, Departed { pod: Arc::clone(pod), events, at: now }, DEPARTED);
            }
        }
        match entry.object {
            Object::Pod(pod) => {
                self.release_claims(&pod);
                let owner = pod.meta.controller.as_ref().and_then(|claim| self.entries.get_mut(&claim.uid));
                if let Some(Entry { object: Object::Owner(owner), .. }) = owner {
                    Arc::make_mut(owner).pod_left = Some(now).into();
                }
            }
            Object::Owner(owner) => self.bury(Arc::unwrap_or_clone(owner), now),
        }
    }

    fn bury(&mut self, mut owner: Owner, now: Timestamp) {
        let id = &owner.meta.id;
        let (uid, name) = (Uid::clone(&id.uid), self.name_hash(id.kind, &id.namespace, &id.name));
        // A successor of the same name may be here already.
        if self.names.get(&name) == Some(&uid) {
            self.names.remove(&name);
        }
        for member in &owner.members {
            if self.queue_entries.get(member) == Some(&uid) {
                self.queue_entries.remove(member);
                self.touch(member);
            }
        }
        owner.meta.deleting = owner.meta.deleting.get().or(Some(now)).into();
        self.tombstones.insert(Uid::clone(&uid), Arc::new(owner));
        if let Some(oldest) = push_bounded(&mut self.tombstone_order, uid, TOMBSTONES) {
            self.tombstones.remove(&oldest);
        }
    }

    fn release_claims(&mut self, pod: &Pod) {
        for claim in pod.claims.iter().map(|name| claim_key(&pod.meta.id.namespace, name)) {
            let Some(users) = self.claim_users.get_mut(&claim) else { continue };
            users.retain(|uid| *uid != pod.meta.id.uid);
            if users.is_empty() {
                self.claim_users.remove(&claim);
                self.events.take(&claim);
            }
        }
    }

    /// The pools that have changed since the last call.
    pub fn take_changed(&mut self) -> Vec<Arc<PoolKey>> {
        if std::mem::take(&mut self.has_new_owner) {
            for uid in self.unplaced.iter().cloned().collect::<Vec<Uid>>() {
                self.file(&uid);
            }
            self.unplaced.shrink_to(1024);
        }
        self.index.changed.drain().collect()
    }

    /// Files every object anew, which finds those whose owner has moved to another pool.
    pub fn refile(&mut self) {
        for uid in self.entries.keys().cloned().collect::<Vec<Uid>>() {
            self.file(&uid);
        }
    }

    /// Lets go of the pods and denials of one pool that have had their time. Says whether that has changed the pool.
    pub fn expire(&mut self, key: &PoolKey, now: Timestamp) -> bool {
        let Some(members) = self.index.pools.get_mut(key) else { return false };
        let before = members.departed.len() + members.denials.len();
        members.departed.retain(|departed| now.duration_since(departed.at) < DEPARTED_FOR);
        members.denials.retain(|(_, event)| now.duration_since(event.last) < DENIED_FOR);
        let left = members.departed.len() + members.denials.len();
        if left == 0 && members.uids.is_empty() {
            return self.index.pools.remove(key).is_some();
        }
        members.departed.shrink_to_fit();
        left < before
    }

    pub fn pod(&self, uid: &str) -> Option<&Arc<Pod>> {
        if let Object::Pod(pod) = &self.entries.get(uid)?.object { Some(pod) } else { None }
    }

    fn live_owner(&self, uid: &str) -> Option<&Arc<Owner>> {
        if let Object::Owner(owner) = &self.entries.get(uid)?.object { Some(owner) } else { None }
    }

    fn name_hash(&self, kind: Kind, namespace: &str, name: &str) -> u64 {
        self.name_hasher.hash_one((kind, namespace, name))
    }
}
