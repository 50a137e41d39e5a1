//! Everything known at one moment. Every collection is bounded by the live runners or by a constant.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;

use crate::model::kind::Kind;
use crate::model::observed::{Container, Event, Meta, Owner, Pod};

const EVENTS_PER_OBJECT: usize = 16;
/// Events about objects that are not known, most of which are not ours to watch.
const STRAY_EVENTS: usize = 512;
const DEPARTED: usize = 512;
const DENIED: usize = 128;

#[derive(Debug, Default)]
pub struct Store {
    /// By uid, as are the owners and their Events.
    pub pods: HashMap<String, Arc<Pod>>,
    pub owners: HashMap<String, Arc<Owner>>,
    /// The owners again, by [`name_key`].
    names: HashMap<String, Arc<Owner>>,
    events: HashMap<String, Vec<Event>>,
    /// An Event may arrive before its object.
    strays: VecDeque<Event>,
    /// The last state of pods that have gone since the last pass, so that a brief failure is still recorded.
    pub departed: VecDeque<Arc<Pod>>,
    /// Pods that we denied and that have no known owner to speak for them.
    pub denied: VecDeque<(Arc<Pod>, Event)>,
    /// Every owner was read directly, so one that is absent does not exist.
    pub complete: bool,
}

fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, limit: usize) {
    if queue.len() >= limit {
        queue.pop_front();
    }
    queue.push_back(item);
}

fn name_key(kind: Kind, namespace: &str, name: &str) -> String {
    format!("{}/{namespace}/{name}", kind.name())
}

impl Store {
    pub fn put_pod(&mut self, mut pod: Pod, now: Timestamp) {
        let uid = pod.meta.id.uid.clone();
        let known = self.pods.get(&uid);
        let was_gated = known.is_some_and(|old| old.gated)
            || pod.unscheduled.as_ref().is_some_and(|condition| condition.reason == "SchedulingGated");
        pod.released = known.and_then(|old| old.released).or((was_gated && !pod.gated).then_some(now));
        let all_up = pod.blocked.is_none() && pod.containers.iter().all(Container::has_run);
        if self.pods.insert(uid.clone(), Arc::new(pod)).is_none() {
            self.adopt_events(&uid);
        }
        if all_up {
            self.events.remove(&uid);
        }
    }

    pub fn put_owner(&mut self, owner: Owner) {
        let owner = Arc::new(owner);
        let id = &owner.meta.id;
        self.names.insert(name_key(id.kind, &id.namespace, &id.name), Arc::clone(&owner));
        if self.owners.insert(id.uid.clone(), Arc::clone(&owner)).is_none() {
            self.adopt_events(&id.uid);
        }
    }

    pub fn put_event(&mut self, event: Event) {
        if !self.knows(&event.about) {
            return push_bounded(&mut self.strays, event, STRAY_EVENTS);
        }
        let events = self.events.entry(event.about.clone()).or_default();
        events.retain(|known| known.name != event.name);
        events.reserve_exact(1);
        events.push(event);
        events.sort_by_key(|event| event.last);
        if events.len() > EVENTS_PER_OBJECT && !self.complete {
            events.remove(0);
        }
    }

    /// Records a denial. `pod` is what is known of the pod that never came to be.
    pub fn put_denial(&mut self, pod: Pod, event: Event) {
        if self.owners.contains_key(&event.about) {
            return self.put_event(event);
        }
        self.denied.retain(|(_, known)| known.name != event.name);
        push_bounded(&mut self.denied, (Arc::new(pod), event), DENIED);
    }

    pub fn remove(&mut self, uid: &str) {
        self.events.remove(uid);
        if let Some(owner) = self.owners.remove(uid) {
            let id = &owner.meta.id;
            // A successor of the same name may be here already.
            if self.named(id.kind, &id.namespace, &id.name).is_some_and(|named| named.meta.id.uid == uid) {
                self.names.remove(&name_key(id.kind, &id.namespace, &id.name));
            }
        }
        if let Some(pod) = self.pods.remove(uid) {
            push_bounded(&mut self.departed, pod, DEPARTED);
        }
    }

    fn knows(&self, uid: &str) -> bool {
        self.pods.contains_key(uid) || self.owners.contains_key(uid)
    }

    fn adopt_events(&mut self, uid: &str) {
        while let Some(event) =
            self.strays.iter().position(|event| event.about == uid).and_then(|at| self.strays.remove(at))
        {
            self.put_event(event);
        }
    }

    /// The Events about an object, oldest first.
    pub fn events(&self, uid: &str) -> &[Event] {
        self.events.get(uid).map_or(&[], Vec::as_slice)
    }

    /// The controller of `object`, if it is of this kind and its uid, name and namespace all bear the claim out.
    pub fn controller(&self, object: &Meta, kind: Kind) -> Option<&Arc<Owner>> {
        let claim = object.controller.as_ref().filter(|claim| claim.kind == Some(kind))?;
        self.owners.get(&claim.uid).filter(|owner| {
            let id = &owner.meta.id;
            id.kind == kind && id.name == claim.name && id.namespace == object.id.namespace
        })
    }

    /// An owner by name, for pods that have no owner reference.
    pub fn named(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Arc<Owner>> {
        self.names.get(&name_key(kind, namespace, name))
    }
}
