//! One replica with its own time. It plans as the controller does, and carries each action out at once.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::config::Config;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::observed::{EventReason, Id};
use crate::reconcile::report::{self, ReportChange, Status, StoredReport};
use crate::reconcile::{
    Action, DryRunOutcome, DryRunResult, Inputs, LogRead, LogRequest, Notice, Observation, PoolState, PoolView, Role,
    TrialOutcome, TrialRequest, Visibility, plan,
};
use crate::store::{PoolSnapshot, Store};
use crate::systems::{self, Pool, PoolKey};

pub struct Simulation {
    pub now: Timestamp,
    pub role: Role<'static>,
    /// What any container's log says. `None` if logs may not be read.
    pub log: Option<String>,
    /// The logs of single pods, by uid, in the place of that.
    pub logs: HashMap<String, Option<String>>,
    pub sees_events: bool,
    pub namespace_labels: u64,
    pub gap: Option<(Timestamp, Timestamp)>,
    /// If it is set, the text of everything that is written.
    pub writes: Option<String>,
    pub observations: Vec<Observation>,
    pub trial: Option<TrialRequest>,
    /// What any dry run finds.
    pub dry_run: Option<DryRunResult>,
    pub template_errors: Option<String>,
    /// A namespace whose pods are not watched.
    pub unwatched: Option<&'static str>,
    /// While it is set, no Event can be written.
    pub refuses_events: bool,
    pub reports: HashMap<PoolKey, StoredReport>,
    pub events: Vec<(Timestamp, Notice)>,
    /// Each change of a report's `Ready` condition: its time, the pool, and such as `False InitFailed`.
    pub verdicts: Vec<(Timestamp, String, String)>,
    /// The runners that it would have ended. They stay, since that is their controller's part.
    pub removed: Vec<(Timestamp, Id)>,
    pub report_writes: usize,
    pub dry_runs: usize,
    pub logs_read: usize,
    config: Arc<Config>,
    store: Store,
    states: HashMap<PoolKey, PoolState>,
    due: BTreeMap<PoolKey, Timestamp>,
    /// By uid: each object as others wrote it, and what we have added to its status.
    objects: HashMap<String, (Value, Value)>,
}

fn kind_of(object: &Value) -> Option<Kind> {
    Kind::of(object["apiVersion"].text(), object["kind"].text())
}

impl Simulation {
    /// `config` is the text of a config file.
    pub fn new(config: &str, now: Timestamp) -> Self {
        let config = Arc::new(Config::parse(config).unwrap());
        Self {
            now,
            role: Role::Leader("gate/main"),
            log: None,
            logs: HashMap::new(),
            sees_events: true,
            namespace_labels: 0,
            gap: None,
            writes: None,
            observations: Vec::new(),
            trial: None,
            template_errors: None,
            dry_run: Some(DryRunResult::Accepted),
            unwatched: None,
            refuses_events: false,
            reports: HashMap::new(),
            events: Vec::new(),
            verdicts: Vec::new(),
            removed: Vec::new(),
            report_writes: 0,
            dry_runs: 0,
            logs_read: 0,
            store: Store::new(Arc::clone(&config)),
            config,
            states: HashMap::new(),
            due: BTreeMap::new(),
            objects: HashMap::new(),
        }
    }

    /// Plays a file of `tests/data/recordings` to its end. `each` is called after every change.
    pub fn replay(config: &str, recording: &str, mut each: impl FnMut(&mut Self)) -> Self {
        let text = std::fs::read_to_string(super::data(&format!("recordings/{recording}.jsonl"))).unwrap();
        let changes: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let mut simulation = Self::new(config, changes[0]["at"].time().unwrap());
        for change in &changes {
            simulation.run_until(change["at"].time().unwrap());
            if change["type"] == "DELETED" {
                simulation.delete(&change["object"]);
            } else {
                simulation.put(&change["object"]);
            }
            each(&mut simulation);
        }
        simulation.run_for(0);
        simulation
    }

    /// An object is created or changed. Nothing is planned until time passes, even by nothing.
    pub fn put(&mut self, object: &Value) {
        let Some(kind) = kind_of(object) else { return };
        let (own, marks) = self.objects.entry(object["metadata"]["uid"].owned()).or_default();
        own.clone_from(object);
        let mut marked = object.clone();
        if kind == Kind::Pod && marks.is_object() {
            marked["status"]["conditions"] =
                [object["status"]["conditions"].items(), marks["conditions"].items()].concat().into();
        } else if marks.is_object() && object["status"]["reason"].is_null() {
            json_patch::merge(&mut marked, &json!({"status": marks}));
        }
        if let Some(observed) = systems::observe(&self.config, kind, &marked) {
            self.store.put(observed, self.now);
        }
    }

    /// An object as others last wrote it.
    pub fn stored(&self, uid: &str) -> &Value {
        &self.objects[uid].0
    }

    /// Merges `changes` into an object, and returns it.
    pub fn change(&mut self, uid: &str, changes: &Value) -> Value {
        let mut object = self.stored(uid).clone();
        json_patch::merge(&mut object, changes);
        self.put(&object);
        object
    }

    pub fn delete(&mut self, object: &Value) {
        if kind_of(object) != Some(Kind::Event) {
            self.put(object);
            self.store.remove(object["metadata"]["uid"].text(), self.now);
            self.objects.remove(object["metadata"]["uid"].text());
        }
    }

    /// A new process takes over, which knows only what the cluster holds.
    pub fn restart(&mut self) {
        self.states.clear();
        self.store = Store::new(Arc::clone(&self.config));
        let mut objects: Vec<Value> = self.objects.values().map(|(own, _)| own.clone()).collect();
        objects.sort_by_key(|object| {
            (object["kind"] == "Event", object["kind"] == "Pod", object["metadata"]["uid"].owned())
        });
        for object in &objects {
            self.put(object);
        }
        self.plan_everything();
    }

    /// A replica that stood by begins to lead.
    pub fn take_over(&mut self) {
        self.role = Role::Leader("gate/main");
        self.stand_down();
    }

    pub fn stand_down(&mut self) {
        self.states.values_mut().for_each(PoolState::stand_down);
        self.plan_everything();
    }

    pub fn plan_everything(&mut self) {
        self.due.extend(self.store.pool_keys().map(|key| (key.clone(), self.now)));
    }

    pub fn run_for(&mut self, seconds: i64) {
        self.run_until(self.now + SignedDuration::from_secs(seconds));
    }

    /// A pool is planned only when it has changed or its last plan asked for that, so a missed deadline shows.
    pub fn run_until(&mut self, end: Timestamp) {
        let mut plans_at_once = 0;
        loop {
            self.due.extend(self.store.take_changed().into_iter().map(|key| (Arc::unwrap_or_clone(key), self.now)));
            let next = self.due.iter().map(|(key, at)| (*at, key.clone())).min();
            let Some((at, key)) = next.filter(|(at, _)| *at <= end) else { break };
            plans_at_once = if at > self.now { 0 } else { plans_at_once + 1 };
            assert!(plans_at_once < 200, "the plans for {key:?} do not come to rest at {}", self.now);
            self.now = self.now.max(at);
            self.due.remove(&key);
            self.reconcile(&key);
        }
        self.now = self.now.max(end);
    }

    fn snapshot(&self, key: &PoolKey) -> Option<PoolSnapshot<'_>> {
        self.store.snapshot(key).or_else(|| Some(self.store.empty_snapshot(self.reports.get(key)?.loose_pool()?)))
    }

    fn plan(&self, key: &PoolKey, role: Role<'_>, state: &mut PoolState) -> Option<plan::Plan> {
        let snapshot = self.snapshot(key)?;
        let sees = |namespace: &str| self.unwatched.is_none_or(|unwatched| ![unwatched, ""].contains(&namespace));
        let visibility =
            Visibility { unread: None, sees: &sees, has_events: self.sees_events, has_reports: true, gap: self.gap };
        let inputs = Inputs {
            snapshot: &snapshot,
            report: self.reports.get(key),
            visibility,
            config: &self.config,
            namespace_labels: Some(self.namespace_labels),
            role,
        };
        Some(plan(&inputs, state, self.now))
    }

    fn reconcile(&mut self, key: &PoolKey) {
        let mut state = self.states.remove(key).unwrap_or_default();
        let Some(plan) = self.plan(key, self.role, &mut state) else {
            // The garbage collector takes the report of a pool that has gone.
            self.reports.remove(key);
            self.store.expire(key, Timestamp::MAX);
            return;
        };
        let mut has_changed = !plan.is_settling && self.store.expire(key, self.now);
        self.observations.extend(plan.observations);
        self.trial = plan.trial;
        for action in plan.actions {
            has_changed |= self.carry_out(action, &plan.view.pool, &mut state);
        }
        let next = if has_changed { Some(self.now) } else { plan.look_again };
        self.due.extend(next.map(|at| (key.clone(), at)));
        self.states.insert(key.clone(), state);
    }

    /// Says whether it has changed anything.
    fn carry_out(&mut self, action: Action, pool: &Pool, state: &mut PoolState) -> bool {
        match action {
            Action::ReadLog(request) => {
                self.logs_read += 1;
                state.log_read(&request, self.read_log(&request), self.now);
            }
            Action::Report(ReportChange::Delete) => drop(self.reports.remove(&pool.key)),
            Action::Report(_) => self.write_report(pool, state),
            Action::Record { .. } if self.refuses_events => return false,
            Action::Record { notice, .. } => {
                state.notice_ended(&notice, true);
                self.note_write(|| notice.text.clone());
                // The API server refuses a second Event of the same name.
                if notice.runner.is_none() || self.events.iter().all(|(_, known)| known.id != notice.id) {
                    self.events.push((self.now, *notice));
                }
            }
            Action::PatchStatus { object, patch } => {
                self.note_write(|| patch.to_string());
                let (own, marks) = self.objects.get_mut(&*object.uid).unwrap();
                marks.clone_from(&patch["status"]);
                let own = own.clone();
                self.put(&own);
            }
            Action::DryRun(dry_run) => {
                self.dry_runs += 1;
                let outcome = DryRunOutcome {
                    result: self.dry_run.clone(),
                    errors: self.template_errors.clone(),
                    unanswered: false,
                };
                state.dry_run_ended(&dry_run, outcome, self.now);
            }
            Action::Remove(runner) => {
                let is_new = self.removed.iter().all(|(_, id)| *id != runner.meta().id);
                if !is_new
                    || state.charge(&runner, &self.snapshot(&pool.key).unwrap(), &self.config, self.now).is_none()
                {
                    return false;
                }
                state.removed(&runner, self.now);
                self.removed.push((self.now, runner.meta().id.clone()));
            }
        }
        true
    }

    fn read_log(&self, request: &LogRequest) -> LogRead {
        request.digest(self.logs.get(&*request.pod.uid).unwrap_or(&self.log).as_deref())
    }

    fn note_write(&mut self, text: impl FnOnce() -> String) {
        self.writes.iter_mut().zip(Some(text)).for_each(|(writes, text)| *writes += &text());
    }

    pub fn end_trial(&mut self, outcome: TrialOutcome) {
        self.states.values_mut().next().unwrap().record_trial(outcome);
        self.plan_everything();
    }

    fn write_report(&mut self, pool: &Pool, state: &mut PoolState) {
        self.report_writes += 1;
        let mut report = report::frame(pool);
        let metadata = json!({"namespace": pool.key.namespace, "resourceVersion": self.report_writes.to_string()});
        json_patch::merge(&mut report, &json!({"metadata": metadata}));
        report["status"] = json!(state.status);
        let mut stored = StoredReport::read(&report, self.now);
        state.report_stored(state.status.clone(), &mut stored);
        self.note_write(|| report.to_string());
        let verdict = verdict(&stored.status);
        if self.reports.insert(pool.key.clone(), stored).is_none_or(|old| self::verdict(&old.status) != verdict) {
            self.verdicts.push((self.now, pool.key.name.to_string(), verdict));
        }
    }

    fn key(&self, pool: &str) -> &PoolKey {
        let mut keys = self.reports.keys().chain(self.store.pool_keys());
        keys.find(|key| key.name == pool).unwrap_or_else(|| panic!("there is no pool {pool}"))
    }

    pub fn only_pool(&self) -> String {
        let keys: Vec<&PoolKey> = self.store.pool_keys().collect();
        assert_eq!(keys.len(), 1, "{keys:?}");
        keys[0].name.to_string()
    }

    /// What a pool's report says.
    #[track_caller]
    pub fn status(&self, pool: &str) -> &Status {
        &self.reports[self.key(pool)].status
    }

    /// The status and reason of a pool's `Ready` condition.
    #[track_caller]
    pub fn ready(&self, pool: &str) -> String {
        verdict(self.status(pool))
    }

    /// A pool as `why` sees it now.
    pub fn why(&self, pool: &str) -> (PoolView, Status) {
        let mut state = PoolState::default();
        loop {
            let plan = self.plan(self.key(pool), Role::Reader, &mut state).unwrap();
            let Some(Action::ReadLog(request)) = plan.actions.first() else { return (plan.view, state.status) };
            state.log_read(request, self.read_log(request), self.now);
        }
    }

    /// The Events with this reason, each as `topic: text`.
    pub fn told(&self, reason: EventReason) -> Vec<String> {
        let notices = self.events.iter().map(|(_, notice)| notice).filter(|notice| notice.reason == reason);
        notices.map(|notice| format!("{}: {}", notice.topic, notice.text)).collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        let reasons = EventReason::ALL.iter().filter(|reason| reason.event_type() == "Warning");
        reasons.flat_map(|reason| self.told(*reason)).collect()
    }
}

pub fn verdict(status: &Status) -> String {
    status.condition("Ready").map(|ready| format!("{} {}", ready.status, ready.reason)).unwrap_or_default()
}

#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "not all of {words:?} are in: {text}");
}
