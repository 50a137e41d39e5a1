//! The pools that are to be planned, each at its own time.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use crate::systems::PoolKey;

#[derive(Default)]
pub struct WorkQueue {
    times: HashMap<PoolKey, Timestamp>,
    order: BTreeSet<(Timestamp, PoolKey)>,
}

impl WorkQueue {
    /// A pool is in the queue once, at the earliest time that was asked for.
    pub fn add(&mut self, key: PoolKey, at: Timestamp) {
        if self.times.get(&key).is_some_and(|known| *known <= at) {
            return;
        }
        if let Some(later) = self.times.insert(key.clone(), at) {
            self.order.remove(&(later, key.clone()));
        }
        self.order.insert((at, key));
    }

    pub fn next_time(&self) -> Option<Timestamp> {
        self.order.first().map(|(at, _)| *at)
    }

    pub fn pop_due(&mut self, now: Timestamp) -> Option<PoolKey> {
        if self.next_time()? > now {
            return None;
        }
        let (_, key) = self.order.pop_first()?;
        self.times.remove(&key);
        Some(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pool_comes_once_at_its_earliest_time() {
        let key = |name: &str| PoolKey { namespace: "ci".into(), name: name.into() };
        let time = |second| Timestamp::from_second(second).unwrap();
        let mut queue = WorkQueue::default();
        for (name, second) in [("a", 30), ("b", 20), ("a", 10), ("b", 40)] {
            queue.add(key(name), time(second));
        }
        assert_eq!([queue.pop_due(time(15)), queue.pop_due(time(15))], [Some(key("a")), None]);
        assert_eq!([queue.pop_due(time(99)), queue.pop_due(time(99))], [Some(key("b")), None]);
    }
}
