//! A namespace with a watcher of its own, and ways to wait for what that watcher does.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Call, Proxy, ScaleSet, condition, is_deleting, kubelet, labelled_pod};
use crate::support::{Api, Cluster, Gate, Install, eventually, merged, text};

const SENTINEL: &str = "sentinel";

/// `serve`, behind a proxy of its own.
pub struct Replica {
    pub gate: Gate,
    pub proxy: Proxy,
}

impl Replica {
    pub fn logged(&self, message: &str) -> usize {
        self.gate.logged(message)
    }

    #[track_caller]
    pub fn await_watching(&self) {
        eventually("the replica leads and has filled its caches", || self.logged("watching") > 0);
    }

    /// Its attempts to end a runner, apart from the sentinels of [`TestEnv::barrier`].
    pub fn removal_calls(&self) -> Vec<Call> {
        self.proxy.calls(|call| call.is_removal() && !call.path.contains(SENTINEL))
    }

    /// The objects that it has ended, as `resource/name`, sorted.
    pub fn removed(&self) -> Vec<String> {
        let calls = eventually("its removals are answered", || {
            Some(self.removal_calls()).filter(|calls| calls.iter().all(|call| call.code != 0))
        });
        let mut objects: Vec<String> =
            calls.iter().filter(|call| call.code < 300).map(|call| call.object().to_owned()).collect();
        objects.sort();
        objects
    }

    #[track_caller]
    pub fn await_metric(&self, name: &str, labels: &[(&str, &str)], expected: u64) {
        eventually(&format!("{name}{labels:?} is {expected}"), || {
            let value = self.gate.count(name, labels);
            if value == expected { Ok(()) } else { Err(value) }
        });
    }
}

/// It derefs to its first replica. No webhook is registered, so broken objects can be created.
pub struct TestEnv {
    replica: Option<Replica>,
    /// The administrator, in the covered namespace.
    pub api: Api,
    pub install: Install,
    sentinels: Cell<usize>,
}

impl TestEnv {
    /// An environment whose watcher is at work. `values` go to the chart.
    pub fn new(values: &Value) -> Self {
        let mut env = Self::empty(&Cluster::shared(), values);
        env.start(&[]);
        env
    }

    /// An environment with no replica yet. Unless `values` say otherwise, transient causes keep their hour of grace,
    /// the others that are removed get a second, and the rate limits are out of reach.
    pub fn empty(cluster: &Arc<Cluster>, values: &Value) -> Self {
        Self::covering(cluster, cluster.namespace("runners"), values)
    }

    /// A second release for the same namespace, whose watcher is at work.
    pub fn another_install(&self, values: &Value) -> Self {
        let mut env = Self::covering(&self.install.cluster, self.api.clone(), values);
        env.start(&[]);
        env
    }

    /// Like [`TestEnv::empty`], for the namespace of `api`.
    pub fn covering(cluster: &Arc<Cluster>, api: Api, values: &Value) -> Self {
        let cleanup = json!({
            "grace": {"permanent": "1s", "likely": "1s", "finished": "1s"},
            "removalsPerMinute": {"pool": 100, "total": 100},
        });
        let install =
            Install::new(cluster, &merged(json!({"namespaces": [api.namespace], "cleanup": cleanup}), values));
        let account = install.account.within(&api.namespace);
        eventually("the account's roles hold", || {
            let lease = account.client.get(&format!("{}/{}", install.home.path("Lease"), install.name));
            lease.code == 404 && account.client.is_ok(&account.path("Pod"))
        });
        Self { replica: None, api, install, sentinels: Cell::new(0) }
    }

    /// Starts the first replica, and waits until it watches.
    pub fn start(&mut self, flags: &[&str]) {
        self.replica = Some(self.another_replica(flags));
        self.await_watching();
    }

    pub fn another_replica(&self, flags: &[&str]) -> Replica {
        self.another_replica_with(flags, |_| ())
    }

    /// `prepare` gets the proxy before the first call.
    pub fn another_replica_with(&self, flags: &[&str], prepare: impl FnOnce(&Proxy)) -> Replica {
        let Install { cluster, token, name, .. } = &self.install;
        let proxy = Proxy::new(cluster);
        prepare(&proxy);
        let kubeconfig = proxy.kubeconfig(cluster, token, name);
        let gate = self.install.serve_with(|command| {
            command.env("KUBECONFIG", &kubeconfig).args(flags);
        });
        Replica { gate, proxy }
    }

    /// Creates a labelled pod that no other test code knows, and leaves it to `outcome`.
    pub fn sentinel(&self, outcome: fn(&Api, &str)) -> String {
        let name = format!("{SENTINEL}-{}", self.sentinels.replace(self.sentinels.get() + 1));
        self.api.create(&labelled_pod(&name, &json!({})));
        outcome(&self.api, &name);
        name
    }

    /// Returns once the watcher has had its chance to remove whatever is stuck now with a second of grace.
    /// A pod that gets stuck later must be removed first; and then another, since one pass may end runners in any order.
    #[track_caller]
    pub fn barrier(&self) {
        for _ in 0..2 {
            self.await_deletion("Pod", &self.sentinel(kubelet::image_missing));
        }
    }

    /// Lets every runner of `set` fail, replacements too, until clean-up pauses and has had its chance to go on.
    #[track_caller]
    pub fn churn_until_paused(&self, set: &ScaleSet) {
        eventually("clean-up pauses", || {
            set.reconcile(kubelet::image_missing);
            let report = self.api.get("RunnerReport", &set.name).unwrap_or_default();
            if condition(&report, "CleanupPaused")["status"] == "True" { Ok(()) } else { Err(report) }
        });
        set.reconcile(kubelet::image_missing);
        self.barrier();
        set.reconcile(kubelet::image_missing);
    }

    /// Whether the object exists, and nobody has asked for its deletion.
    pub fn is_intact(&self, kind: &str, name: &str) -> bool {
        self.api.get(kind, name).is_some_and(|object| !is_deleting(&object))
    }

    #[track_caller]
    pub fn await_deletion(&self, kind: &str, name: &str) {
        eventually(&format!("{kind} {name} is deleted"), || !self.is_intact(kind, name));
    }

    /// Waits until the object exists and `holds` for it.
    #[track_caller]
    pub fn await_object(&self, kind: &str, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{kind} {name} is as expected"), || match self.api.get(kind, name) {
            Some(object) if holds(&object) => Ok(object),
            object => Err(object.unwrap_or_default()["status"].take()),
        })
    }

    /// Waits until a report's status has all these fields, and returns the report.
    #[track_caller]
    pub fn await_report(&self, name: &str, fields: &Value) -> Value {
        self.await_object("RunnerReport", name, |report| merged(report["status"].clone(), fields) == report["status"])
    }

    /// Waits until a condition has this status, and returns it.
    #[track_caller]
    pub fn await_condition(&self, kind: &str, name: &str, wanted: &str, status: &str) -> Value {
        condition(&self.await_object(kind, name, |object| condition(object, wanted)["status"] == status), wanted)
            .clone()
    }

    /// The watcher's Events about an object that have this reason.
    pub fn events(&self, kind: &str, name: &str, reason: &str) -> Vec<Value> {
        let mut events = self.api.events(kind, name);
        events.retain(|event| event["reportingComponent"] == "runner-gate" && event["reason"] == reason);
        events
    }

    /// Waits for one of the watcher's Events whose note has all these words.
    #[track_caller]
    pub fn await_event(&self, kind: &str, name: &str, reason: &str, words: &[&str]) -> Value {
        eventually(&format!("{kind} {name} has a {reason} Event with {words:?}"), || {
            let events = self.events(kind, name, reason);
            let found = events.iter().find(|event| words.iter().all(|word| text(&event["message"]).contains(word)));
            found.cloned().ok_or_else(|| events.iter().map(|event| event["message"].clone()).collect::<Value>())
        })
    }
}

impl Deref for TestEnv {
    type Target = Replica;
    fn deref(&self) -> &Replica {
        self.replica.as_ref().expect("no replica has been started")
    }
}
