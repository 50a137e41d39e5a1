//! ARC's part for one scale set. It moves only when a test calls it, so a test can look at each state in between.

use std::cell::Cell;

use serde_json::{Value, json};

use super::{is_deleting, kubelet, name_of, owned_by, pod, template};
use crate::support::{Api, items, merged};

pub const FINALIZERS: [&str; 2] = [
    "ephemeralrunner.actions.github.com/finalizer",
    "ephemeralrunner.actions.github.com/runner-registration-finalizer",
];

/// What becomes of a new pod: one of the functions in [`super::kubelet`].
pub type PodOutcome = fn(&Api, &str);

/// An AutoscalingRunnerSet and its EphemeralRunnerSet, which share a name.
pub struct ScaleSet {
    api: Api,
    pub name: String,
    replicas: usize,
    made: Cell<usize>,
    deregistered: Cell<usize>,
}

/// The runner starts and takes a job, which proves at once that it works. Without one, that takes 30 s.
pub fn takes_job(api: &Api, runner: &str) {
    kubelet::start(api, runner);
    assign_job(api, runner);
}

fn assign_job(api: &Api, runner: &str) {
    let job = json!({
        "jobId": "job-1", "jobRequestId": 7, "jobDisplayName": "build", "jobRepositoryName": "acme/shop",
        "jobWorkflowRef": "acme/shop/.github/workflows/ci.yml@refs/heads/main", "workflowRunId": 9,
    });
    api.patch_status("EphemeralRunner", runner, &job);
}

fn github() -> Value {
    json!({"githubConfigUrl": "https://github.invalid/acme", "githubConfigSecret": "github"})
}

fn runner_spec(template: &Value) -> Value {
    merged(merged(github(), &json!({"runnerScaleSetId": 1})), template)
}

impl ScaleSet {
    /// `changes` are merged into a valid template. There are no runners until [`ScaleSet::reconcile`].
    pub fn new(api: &Api, name: &str, replicas: usize, changes: &Value) -> Self {
        let template = template(changes);
        let spec = merged(github(), &json!({"template": template}));
        let metadata = json!({"name": name, "annotations": {"runner-scale-set-id": "1"}});
        let top = api.create(&json!({"kind": "AutoscalingRunnerSet", "metadata": metadata, "spec": spec}));
        let spec =
            json!({"patchID": 0, "replicas": replicas, "ephemeralRunnerSpec": runner_spec(&top["spec"]["template"])});
        api.create(&owned_by(&top, json!({"kind": "EphemeralRunnerSet", "metadata": {"name": name}, "spec": spec})));
        let set =
            Self { api: api.clone(), name: name.to_owned(), replicas, made: Cell::new(0), deregistered: Cell::new(0) };
        set.replace_listener(kubelet::start);
        set
    }

    pub fn listener(&self) -> String {
        format!("{}-listener", self.name)
    }

    /// ARC runs listeners in its own namespace. Here that is the scale set's.
    pub fn replace_listener(&self, outcome: PodOutcome) {
        let labels = json!({
            "app.kubernetes.io/component": "runner-scale-set-listener",
            "actions.github.com/scale-set-namespace": self.api.namespace,
            "actions.github.com/scale-set-name": self.name,
        });
        let spec = json!({"spec": {"containers": [{"name": "listener", "image": "registry.invalid/arc:1"}]}});
        self.api.try_delete("Pod", &self.listener());
        self.api.create(&pod(&self.listener(), &labels, &spec));
        outcome(&self.api, &self.listener());
    }

    /// The name of the runner that was made after `index` others.
    pub fn runner(&self, index: usize) -> String {
        format!("{}-runner-{index}", self.name)
    }

    /// How many runners were deleted and then deregistered.
    pub fn deregistered(&self) -> usize {
        self.deregistered.get()
    }

    pub fn runners(&self) -> Vec<Value> {
        let mut runners = self.api.list("EphemeralRunner");
        runners.retain(|runner| runner["metadata"]["ownerReferences"][0]["name"] == self.name);
        runners
    }

    /// A person's change to the scale set's template.
    pub fn edit(&self, changes: &Value) {
        let patch = json!([{"op": "replace", "path": "/spec/template", "value": template(changes)}]);
        self.api.patch("AutoscalingRunnerSet", &self.name, &patch);
    }

    /// Puts on or takes off the annotation that stops clean-up, so that a test can set its scene at any pace.
    pub fn spare(&self, spared: bool) {
        let annotations = json!({"runner-gate.io/cleanup": spared.then_some("off")});
        self.api.patch("AutoscalingRunnerSet", &self.name, &json!({"metadata": {"annotations": annotations}}));
    }

    /// One round of ARC's three controllers.
    pub fn reconcile(&self, outcome: PodOutcome) {
        let (leaving, staying): (Vec<Value>, Vec<Value>) = self.runners().into_iter().partition(is_deleting);
        for runner in &leaving {
            self.finalize(runner);
        }
        // A new template waits until no runner is pending or running.
        if staying.iter().all(|runner| runner["status"]["phase"] == "Failed") {
            self.roll_out();
        }
        // Failed runners count as replicas.
        for _ in staying.len()..self.replicas {
            let runner = self.add_runner();
            self.register(&runner);
            if self.create_pod(&runner) {
                outcome(&self.api, &runner);
            }
        }
    }

    /// Gives the EphemeralRunnerSet the scale set's template.
    pub fn roll_out(&self) {
        let top = self.api.get("AutoscalingRunnerSet", &self.name).unwrap();
        let spec = runner_spec(&top["spec"]["template"]);
        if self.api.get("EphemeralRunnerSet", &self.name).unwrap()["spec"]["ephemeralRunnerSpec"] != spec {
            let patch = json!([{"op": "replace", "path": "/spec/ephemeralRunnerSpec", "value": spec}]);
            self.api.patch("EphemeralRunnerSet", &self.name, &patch);
        }
    }

    /// A new EphemeralRunner, not yet registered.
    pub fn add_runner(&self) -> String {
        let name = self.runner(self.made.replace(self.made.get() + 1));
        let set = self.api.get("EphemeralRunnerSet", &self.name).unwrap();
        let metadata = json!({"name": name, "finalizers": FINALIZERS});
        let runner =
            json!({"kind": "EphemeralRunner", "metadata": metadata, "spec": set["spec"]["ephemeralRunnerSpec"]});
        self.api.create(&owned_by(&set, runner));
        name
    }

    pub fn register(&self, runner: &str) {
        self.api.patch_status("EphemeralRunner", runner, &json!({"runnerId": self.made.get(), "runnerName": runner}));
    }

    pub fn assign_job(&self, runner: &str) {
        assign_job(&self.api, runner);
    }

    /// Whether the pod was created. A refusal marks the runner Failed, except that of a full quota, which leaves no trace.
    pub fn create_pod(&self, runner: &str) -> bool {
        let reply = self.api.try_create(&self.pod_of(runner));
        if !reply.is_success() && !reply.message().contains("exceeded quota:") {
            assert!(matches!(reply.code, 403 | 422), "ARC would try again for ever: {}", reply.text);
            let message = format!("Failed to create the pod: {}", reply.message());
            let status = json!({"phase": "Failed", "reason": "InvalidPod", "message": message});
            self.api.patch_status("EphemeralRunner", runner, &status);
        }
        reply.is_success()
    }

    pub fn pod_of(&self, name: &str) -> Value {
        let runner = self.api.get("EphemeralRunner", name).unwrap();
        let pod = json!({"kind": "Pod", "metadata": runner["spec"]["metadata"], "spec": runner["spec"]["spec"]});
        let labels = json!({
            "actions-ephemeral-runner": "True",
            "actions.github.com/scale-set-namespace": self.api.namespace,
            "actions.github.com/scale-set-name": self.name,
        });
        let metadata = json!({"name": name, "labels": labels});
        owned_by(&runner, merged(pod, &json!({"metadata": metadata})))
    }

    /// The runner and its pod go, as they do once its job has ended in any way.
    pub fn remove(&self, runner: &str) {
        self.api.delete("EphemeralRunner", runner);
        self.api.try_delete("Pod", runner);
        self.api.patch("EphemeralRunner", runner, &json!({"metadata": {"finalizers": null}}));
    }

    /// Deregisters a deleted runner, unless it has a job, and only then removes its pod.
    fn finalize(&self, runner: &Value) {
        let name = name_of(runner);
        assert_eq!(items(&runner["metadata"]["finalizers"]), FINALIZERS, "someone changed the finalizers of {name}");
        if runner["status"]["jobId"].is_string() {
            return;
        }
        self.deregistered.set(self.deregistered.get() + 1);
        self.api.patch("EphemeralRunner", name, &json!({"metadata": {"finalizers": [FINALIZERS[0]]}}));
        if let Some(pod) = self.api.get("Pod", name) {
            assert!(!is_deleting(&pod), "pod {name} was deleted before its runner was deregistered");
            self.api.delete("Pod", name);
        }
        self.api.patch("EphemeralRunner", name, &json!({"metadata": {"finalizers": null}}));
    }
}
