//! A scale set named `ci` whose objects a test makes one by one, with the fields that ARC gives them.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::simulation::Simulation;
use crate::model::json::Json;

const ARC: &str = "actions.github.com/v1alpha1";

pub fn merged(mut object: Value, changes: &Value) -> Value {
    json_patch::merge(&mut object, changes);
    object
}

fn template() -> Value {
    json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "runner", "image": "runner:1"}]}})
}

fn uid(kind: &str, name: &str) -> String {
    format!("{kind}/{name}")
}

fn controller(kind: &str, name: &str) -> Value {
    json!([{"apiVersion": ARC, "kind": kind, "name": name, "uid": uid(kind, name), "controller": true}])
}

impl Simulation {
    /// A registered scale set with a running listener and no runners, which has been called ready.
    pub fn with_scale_set(config: &str) -> Self {
        let mut simulation = Self::new(config, "2026-12-25T12:00:00Z".parse().unwrap());
        simulation.add_scale_set();
        simulation.put(&simulation.listener());
        simulation.run_for(60);
        assert_eq!(simulation.ready("ci"), "True Ready");
        simulation
    }

    pub fn add_scale_set(&mut self) {
        let metadata = json!({"annotations": {"runner-scale-set-id": "1"}});
        let spec = json!({"template": template(), "maxRunners": 10});
        self.put(&self.object(ARC, "AutoscalingRunnerSet", "ci", &json!({"metadata": metadata, "spec": spec})));
        let metadata = json!({"ownerReferences": controller("AutoscalingRunnerSet", "ci")});
        let spec = json!({"replicas": 0, "ephemeralRunnerSpec": template()});
        self.put(&self.object(ARC, "EphemeralRunnerSet", "ci", &json!({"metadata": metadata, "spec": spec})));
    }

    /// Merges `changes` into the scale set's spec.
    pub fn change_scale_set(&mut self, changes: &Value) {
        self.change(&uid("AutoscalingRunnerSet", "ci"), &json!({"spec": changes}));
    }

    /// The listener asks for this many runners.
    pub fn scale(&mut self, replicas: usize, patch_id: usize) {
        self.change(&uid("EphemeralRunnerSet", "ci"), &json!({"spec": {"replicas": replicas, "patchID": patch_id}}));
    }

    /// Gives the scale set another image, and unless ARC `lags`, its runner set too.
    pub fn change_image(&mut self, image: &str, lags: bool) {
        let template = json!({"spec": {"containers": [{"name": "runner", "image": image}]}});
        self.change_scale_set(&json!({"template": template}));
        if !lags {
            self.change(&uid("EphemeralRunnerSet", "ci"), &json!({"spec": {"ephemeralRunnerSpec": template}}));
        }
    }

    /// Returns the runner with its job, whose run has the number of the present second.
    pub fn give_job(&mut self, runner: &Value) -> Value {
        let job = json!({
            "jobId": runner["metadata"]["name"], "jobDisplayName": "build", "jobRepositoryName": "acme/shop",
            "workflowRunId": self.now.as_second(),
        });
        self.change(runner["metadata"]["uid"].text(), &json!({"status": job}))
    }

    pub fn add_busy_runner(&mut self, name: &str) -> (Value, Value) {
        let (runner, pod) = self.add_working_runner(name);
        (self.give_job(&runner), pod)
    }

    pub fn object(&self, api_version: &str, kind: &str, name: &str, fields: &Value) -> Value {
        let created = Timestamp::from_second(self.now.as_second()).unwrap();
        let metadata =
            json!({"name": name, "namespace": "runners", "uid": uid(kind, name), "creationTimestamp": created});
        merged(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}), fields)
    }

    pub fn listener(&self) -> Value {
        let labels = json!({
            "app.kubernetes.io/component": "runner-scale-set-listener",
            "actions.github.com/scale-set-name": "ci", "actions.github.com/scale-set-namespace": "runners",
        });
        let fields = json!({
            "metadata": {"namespace": "arc-systems", "labels": labels},
            "spec": {"restartPolicy": "Never", "nodeName": "n1", "containers": [{"name": "listener"}]},
        });
        with_state(self.object("v1", "Pod", "ci-listener", &fields), "Running", &self.running())
    }

    /// Adds an EphemeralRunner, and a pod whose runner container is in this state. Returns both.
    pub fn add_runner(&mut self, name: &str, phase: &str, state: &Value) -> (Value, Value) {
        let (runner, pod) = self.add_new_runner(name);
        let pod = with_state(merged(pod, &json!({"spec": {"nodeName": "n1"}})), phase, state);
        self.put(&pod);
        (runner, pod)
    }

    /// The same with a pod that no scheduler has seen yet.
    fn add_new_runner(&mut self, name: &str) -> (Value, Value) {
        let metadata = json!({"ownerReferences": controller("EphemeralRunnerSet", "ci")});
        let spec = self.stored(&uid("EphemeralRunnerSet", "ci"))["spec"]["ephemeralRunnerSpec"].clone();
        let fields = json!({"metadata": metadata, "spec": spec, "status": {"runnerId": 1}});
        let runner = self.object(ARC, "EphemeralRunner", name, &fields);
        let metadata = json!({"ownerReferences": controller("EphemeralRunner", name), "labels": {"actions-ephemeral-runner": "True"}});
        let fields = merged(template(), &json!({"metadata": metadata, "status": {"phase": "Pending"}}));
        let pod = self.object("v1", "Pod", name, &fields);
        self.put(&runner);
        self.put(&pod);
        (runner, pod)
    }

    pub fn add_working_runner(&mut self, name: &str) -> (Value, Value) {
        self.add_runner(name, "Running", &self.running())
    }

    pub fn add_stuck_runner(&mut self, name: &str) -> (Value, Value) {
        self.add_runner(name, "Pending", &json!({"waiting": {"reason": "InvalidImageName"}}))
    }

    /// Adds a runner whose pod has no node.
    pub fn add_unschedulable_runner(&mut self, name: &str) -> Value {
        let (_, pod) = self.add_new_runner(name);
        let condition = json!({
            "type": "PodScheduled", "status": "False", "reason": "Unschedulable",
            "message": "0/3 nodes are available: 3 Insufficient cpu.", "lastTransitionTime": self.now,
        });
        let status = json!({"containerStatuses": null, "conditions": [condition]});
        let pod = merged(pod, &json!({"spec": {"nodeName": null}, "status": status}));
        self.put(&pod);
        pod
    }

    /// ARC deletes a runner, and then its pod.
    pub fn dismiss(&mut self, (runner, pod): &(Value, Value)) {
        let deletion = json!({"metadata": {"deletionTimestamp": self.now}});
        self.put(&merged(runner.clone(), &deletion));
        self.delete(&merged(pod.clone(), &deletion));
        self.delete(&merged(runner.clone(), &deletion));
    }

    pub fn add_event(&mut self, about: &Value, reason: &str, message: &str) {
        let about = json!({"kind": about["kind"], "name": about["metadata"]["name"], "uid": about["metadata"]["uid"]});
        let fields = json!({"involvedObject": about, "reason": reason, "message": message, "lastTimestamp": self.now});
        self.put(&self.object("v1", "Event", &format!("{reason}-{}", about["name"].text()), &fields));
    }

    pub fn running(&self) -> Value {
        json!({"running": {"startedAt": self.now}})
    }

    pub fn exited(&self, code: u8) -> Value {
        json!({"terminated": {"exitCode": code, "reason": "Error", "startedAt": self.now, "finishedAt": self.now}})
    }
}

/// The pod with its first container in this state.
pub fn with_state(pod: Value, phase: &str, state: &Value) -> Value {
    let container = json!({"name": pod["spec"]["containers"][0]["name"], "state": state});
    merged(pod, &json!({"status": {"phase": phase, "containerStatuses": [container]}}))
}
