//! The actions that wait to be carried out: which goes first, and when one may be tried again.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use compact_str::CompactString;
use jiff::{SignedDuration, Timestamp};

use crate::model::clock::after;
use crate::model::observed::Uid;
use crate::reconcile::report::ReportChange;
use crate::reconcile::{Action, DryRunPurpose};
use crate::systems::PoolKey;

const FIRST_RETRY: SignedDuration = SignedDuration::from_secs(2);
/// Failures in a row up to which the pause doubles, which makes the longest about a minute.
const DOUBLINGS: u8 = 5;

/// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Priority {
    /// The log is there for about a second.
    Log,
    Report,
    Removal,
    /// A dry run or a log that a diagnosis waits for.
    Diagnosis,
    Event,
    Mark,
    RoutineReport,
    Counts,
    RoutineDryRun,
    /// That of a template's first runner.
    RoutineLog,
}

/// What makes an action of a later plan the same action.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ActionKey {
    /// With whether the container has ended.
    Log(Uid, bool),
    Report,
    RoutineReport,
    Notice(String),
    Status(Uid),
    DryRun(DryRunPurpose, CompactString),
    Removal(Uid, String),
}

fn classify(action: &Action) -> (Priority, ActionKey) {
    match action {
        Action::ReadLog(request) => {
            let priority = match (request.has_ended, request.is_routine) {
                (true, _) => Priority::Log,
                (false, false) => Priority::Diagnosis,
                (false, true) => Priority::RoutineLog,
            };
            (priority, ActionKey::Log(Uid::clone(&request.pod.uid), request.has_ended))
        }
        Action::Report(ReportChange::Urgent) => (Priority::Report, ActionKey::Report),
        Action::Report(ReportChange::Counts) => (Priority::Counts, ActionKey::RoutineReport),
        Action::Report(_) => (Priority::RoutineReport, ActionKey::RoutineReport),
        Action::Record { notice, .. } => (Priority::Event, ActionKey::Notice(notice.id.clone())),
        Action::PatchStatus { object, .. } => (Priority::Mark, ActionKey::Status(Uid::clone(&object.uid))),
        Action::DryRun(dry_run) => {
            let is_routine = dry_run.purpose == DryRunPurpose::Validity && dry_run.owner.errors.is_none();
            let priority = if is_routine { Priority::RoutineDryRun } else { Priority::Diagnosis };
            (priority, ActionKey::DryRun(dry_run.purpose, dry_run.owner.template.clone()))
        }
        Action::Remove(runner) => {
            (Priority::Removal, ActionKey::Removal(Uid::clone(&runner.meta().id.uid), runner.ownership.verb()))
        }
    }
}

#[derive(Clone, Copy)]
struct Hold {
    /// The end of time while the action is under way.
    until: Timestamp,
    failures: u8,
}

#[derive(Default)]
struct PoolActions {
    waiting: Vec<(Priority, ActionKey, Action)>,
    holds: HashMap<ActionKey, Hold>,
}

/// Within one priority, pools take turns, so that a large one delays no other.
#[derive(Default)]
pub struct ActionQueue {
    pools: HashMap<PoolKey, PoolActions>,
    turns: BTreeMap<Priority, VecDeque<PoolKey>>,
    in_turns: HashSet<(Priority, PoolKey)>,
}

impl ActionQueue {
    /// Puts a new plan's actions in the place of the last one's. Returns when the first one that is held back is free.
    pub fn replace(&mut self, pool: &PoolKey, actions: Vec<Action>, now: Timestamp) -> Option<Timestamp> {
        let own = self.pools.entry(pool.clone()).or_default();
        let mut free_at: Option<Timestamp> = None;
        let classified: Vec<_> = actions.into_iter().map(|action| (classify(&action), action)).collect();
        own.holds.retain(|key, hold| hold.until > now || classified.iter().any(|((_, wanted), _)| wanted == key));
        own.waiting = Vec::new();
        for ((priority, key), action) in classified {
            match own.holds.get(&key).map(|hold| hold.until).filter(|until| *until > now) {
                Some(until) if until == Timestamp::MAX => {}
                Some(until) => free_at = Some(free_at.map_or(until, |known| known.min(until))),
                None => {
                    own.waiting.push((priority, key, action));
                    if self.in_turns.insert((priority, pool.clone())) {
                        self.turns.entry(priority).or_default().push_back(pool.clone());
                    }
                }
            }
        }
        if own.waiting.is_empty() && own.holds.is_empty() {
            self.pools.remove(pool);
        }
        free_at
    }

    /// The most urgent action of a priority that `has_room`. It counts as under way until [`ActionQueue::hold`].
    pub fn pop(&mut self, has_room: impl Fn(Priority) -> bool) -> Option<(PoolKey, Priority, ActionKey, Action)> {
        for (priority, turns) in self.turns.iter_mut().filter(|(priority, _)| has_room(**priority)) {
            while let Some(pool) = turns.pop_front() {
                let own = self.pools.get_mut(&pool);
                let Some((position, own)) =
                    own.and_then(|own| Some((own.waiting.iter().position(|it| it.0 == *priority)?, own)))
                else {
                    self.in_turns.remove(&(*priority, pool));
                    continue;
                };
                let (_, key, action) = own.waiting.remove(position);
                own.holds.entry(key.clone()).or_insert(Hold { until: Timestamp::MAX, failures: 0 }).until =
                    Timestamp::MAX;
                turns.push_back(pool.clone());
                return Some((pool, *priority, key, action));
            }
        }
        None
    }

    /// The action is not repeated before `until`.
    pub fn hold(&mut self, pool: &PoolKey, key: ActionKey, until: Timestamp) {
        self.pools.entry(pool.clone()).or_default().holds.insert(key, Hold { until, failures: 0 });
    }

    /// The same after a failure, for longer with each one in a row.
    pub fn hold_after_failure(&mut self, pool: &PoolKey, key: ActionKey, now: Timestamp) {
        let holds = &mut self.pools.entry(pool.clone()).or_default().holds;
        let failures = holds.get(&key).map_or(0, |hold| hold.failures);
        let until = after(now, FIRST_RETRY * (1 << failures));
        holds.insert(key, Hold { until, failures: (failures + 1).min(DOUBLINGS) });
    }

    pub fn forget(&mut self, pool: &PoolKey) {
        self.pools.remove(pool);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::kind::Kind;
    use crate::model::observed::Id;

    fn pool(name: &str) -> PoolKey {
        PoolKey { namespace: "ci".into(), name: name.into() }
    }

    fn time(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn mark(uid: &str) -> Action {
        let object = Id { kind: Kind::Pod, namespace: "ci".into(), name: uid.into(), uid: uid.into() };
        Action::PatchStatus { object, patch: serde_json::Value::Null }
    }

    fn drain(queue: &mut ActionQueue) -> Vec<(String, ActionKey)> {
        std::iter::from_fn(|| queue.pop(|_| true)).map(|(pool, _, key, _)| (pool.name.to_string(), key)).collect()
    }

    #[test]
    fn reports_go_first_and_pools_take_turns() {
        let mut queue = ActionQueue::default();
        queue.replace(&pool("large"), vec![mark("1"), mark("2"), Action::Report(ReportChange::Routine)], time(0));
        queue.replace(&pool("small"), vec![mark("3"), Action::Report(ReportChange::Urgent)], time(0));
        let status = |uid: &str| ActionKey::Status(uid.into());
        let expected = [
            ("small", ActionKey::Report),
            ("large", status("1")),
            ("small", status("3")),
            ("large", status("2")),
            ("large", ActionKey::RoutineReport),
        ];
        assert_eq!(drain(&mut queue), expected.map(|(pool, key)| (pool.to_owned(), key)));
    }

    #[test]
    fn an_action_is_not_repeated_while_it_is_under_way_and_ever_later_after_failures() {
        let (mut queue, pool) = (ActionQueue::default(), pool("a"));
        let mut now = time(0);
        for pause in [2, 4, 8] {
            queue.replace(&pool, vec![mark("1")], now);
            let [(_, key)] = drain(&mut queue).try_into().unwrap();
            assert_eq!((queue.replace(&pool, vec![mark("1")], now), drain(&mut queue)), (None, Vec::new()));
            queue.hold_after_failure(&pool, key, now);
            let free_at = queue.replace(&pool, vec![mark("1")], now).unwrap();
            assert_eq!((free_at.duration_since(now).as_secs(), drain(&mut queue)), (pause, Vec::new()));
            now = free_at;
        }
    }
}
