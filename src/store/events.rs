//! The latest Events about each known object.

use std::collections::{HashMap, VecDeque};

use crate::model::observed::{Event, Uid};

const PER_OBJECT: usize = 16;
/// Events about objects that are not known, most of which are not ours to watch.
const STRAYS: usize = 512;

#[derive(Debug, Default)]
pub(super) struct EventLog {
    by_object: HashMap<Uid, Vec<Event>>,
    /// An Event may arrive before its object.
    strays: VecDeque<Event>,
    pub unbounded: bool,
}

/// Returns the item that had to go.
pub(super) fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, limit: usize) -> Option<T> {
    queue.push_back(item);
    if queue.len() > limit { queue.pop_front() } else { None }
}

impl EventLog {
    pub fn put(&mut self, event: Event) {
        let events = self.by_object.entry(Uid::clone(&event.about)).or_default();
        events.retain(|known| known.key != event.key);
        events.reserve_exact(1);
        events.push(event);
        events.sort_by_key(|event| event.order);
        if events.len() > PER_OBJECT && !self.unbounded {
            events.remove(0);
        }
    }

    pub fn put_stray(&mut self, event: Event) {
        push_bounded(&mut self.strays, event, STRAYS);
    }

    /// Takes in the Events that came before their object.
    pub fn adopt(&mut self, key: &str) {
        while let Some(event) =
            self.strays.iter().position(|event| *event.about == *key).and_then(|at| self.strays.remove(at))
        {
            self.put(event);
        }
    }

    pub fn take(&mut self, key: &str) -> Vec<Event> {
        self.by_object.remove(key).unwrap_or_default()
    }

    /// Oldest first.
    pub fn about(&self, key: &str) -> &[Event] {
        self.by_object.get(key).map_or(&[], Vec::as_slice)
    }
}
