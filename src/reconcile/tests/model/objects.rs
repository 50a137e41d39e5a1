//! The model's truth as Kubernetes objects, with the fields that the recordings show.

use serde_json::{Value, json};

use super::world::{Pod, Runner, RunnerSet, Step, Stop, World, time};
use crate::reconcile::tests::fixtures::merged;

const ARC: &str = "actions.github.com/v1alpha1";

fn object(kind: &str, name: &str, created: i64, controller: Option<(&str, &str)>) -> Value {
    let owners = controller
        .map(|(kind, name)| json!([{"apiVersion": ARC, "kind": kind, "name": name, "uid": name, "controller": true}]));
    let metadata = json!({"namespace": "runners", "name": name, "uid": name, "creationTimestamp": time(created), "ownerReferences": owners});
    json!({"apiVersion": if matches!(kind, "Pod" | "Event") { "v1" } else { ARC }, "kind": kind, "metadata": metadata})
}

fn template(image: usize) -> Value {
    json!({"spec": {"containers": [{"name": "runner", "image": format!("runner:{image}")}]}})
}

pub fn set_name(number: usize) -> String {
    format!("set-{number}")
}

pub fn pod_uid(pod: &Pod) -> String {
    format!("pod-{}", pod.uid)
}

impl World {
    pub fn write_scale_set(&mut self) {
        let spec = json!({"minRunners": self.min_runners, "maxRunners": self.scenario.max_runners, "template": template(self.image)});
        let phase = if self.is_changing { "Pending" } else { "Running" };
        let metadata = json!({"annotations": {"runner-scale-set-id": "1"}});
        let fields = json!({"metadata": metadata, "spec": spec, "status": {"phase": phase}});
        self.write(merged(object("AutoscalingRunnerSet", "ci", 0, None), &fields));
    }

    pub fn write_runner_set(&mut self) {
        let RunnerSet { number, image, created, replicas, patch_id, .. } = self.set;
        let spec = json!({"replicas": replicas, "patchID": patch_id, "ephemeralRunnerSpec": template(image)});
        let set = object("EphemeralRunnerSet", &set_name(number), created, Some(("AutoscalingRunnerSet", "ci")));
        self.write(merged(set, &json!({"spec": spec})));
    }

    pub fn write_runner(&mut self, runner: &Runner) {
        let mut object = object(
            "EphemeralRunner",
            &runner.name,
            runner.created,
            Some(("EphemeralRunnerSet", &set_name(runner.set))),
        );
        object["spec"] = template(runner.set);
        object["metadata"]["finalizers"] = json!(["ephemeralrunner.actions.github.com/runner-registration-finalizer"]);
        object["metadata"]["deletionTimestamp"] = json!(runner.deleting.map(time));
        let failures: Value = runner.failures.iter().map(|at| (at.to_string(), json!(time(*at)))).collect();
        object["status"] = json!({"runnerId": u8::from(runner.registered), "failures": failures});
        if let Some((at, true)) = runner.job_shown {
            object["status"]["jobId"] = json!(runner.name);
            object["metadata"]["managedFields"] =
                json!([{"time": time(at), "fieldsV1": {"f:status": {"f:jobId": {}}}}]);
        }
        self.write(object);
    }

    /// `runner` is `None` for the listener.
    pub fn write_pod(&mut self, pod: &Pod, runner: Option<&str>) {
        let stamp = |second: i64| time(second + self.scenario.node_clock_offset);
        let waiting = |reason: &str, message: &str| json!({"waiting": {"reason": reason, "message": message}});
        let started = stamp(pod.started.unwrap_or(pod.since));
        let (phase, state) = match (pod.step, pod.pull_error) {
            (Step::Pulling | Step::BackingOff, Some((error, ..))) => ("Pending", waiting("ErrImagePull", error)),
            (Step::Running, _) => ("Running", json!({"running": {"startedAt": started}})),
            (Step::Exited(_), _) if pod.started.is_none() => {
                ("Failed", json!({"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}))
            }
            (Step::Exited(code), _) => {
                let exit =
                    json!({"exitCode": code, "reason": "Error", "startedAt": started, "finishedAt": stamp(pod.since)});
                (if code == 0 { "Succeeded" } else { "Failed" }, json!({"terminated": exit}))
            }
            _ => ("Pending", waiting("ContainerCreating", "")),
        };
        let (container, labels) = match runner {
            Some(_) => ("runner", json!({"actions-ephemeral-runner": "True"})),
            None => ("listener", json!({"app.kubernetes.io/component": "runner-scale-set-listener"})),
        };
        let pool =
            json!({"actions.github.com/scale-set-name": "ci", "actions.github.com/scale-set-namespace": "runners"});
        let mut object =
            object("Pod", runner.unwrap_or("ci-listener"), pod.created, runner.map(|name| ("EphemeralRunner", name)));
        (object["metadata"]["uid"], object["metadata"]["labels"]) = (pod_uid(pod).into(), merged(labels, &pool));
        object["spec"] = json!({"restartPolicy": "Never", "containers": [{"name": container}]});
        object["status"] = json!({"phase": phase});
        let condition = |name: &str, holds: &str, reason: &str, at| json!([{"type": name, "status": holds, "reason": reason, "message": "0/1 nodes are available", "lastTransitionTime": time(at)}]);
        if pod.step == Step::Unscheduled {
            object["status"]["conditions"] = condition("PodScheduled", "False", "Unschedulable", pod.created);
        } else {
            object["spec"]["nodeName"] = "n1".into();
            object["status"]["containerStatuses"] =
                json!([{"name": container, "state": state, "ready": pod.step == Step::Running}]);
        }
        if pod.step == Step::Initializing {
            object["spec"]["initContainers"] = json!([{"name": "init"}]);
            object["status"]["initContainerStatuses"] =
                json!([{"name": "init", "state": {"running": {"startedAt": stamp(pod.since)}}}]);
        }
        match pod.stop {
            Some((Stop::NodeSilent, at)) => object["status"]["conditions"] = condition("Ready", "False", "", at),
            Some((Stop::Shutdown, at)) if matches!(pod.step, Step::Exited(_)) => {
                object["status"]["reason"] = "Terminated".into();
                object["status"]["conditions"] = condition("DisruptionTarget", "True", "TerminationByKubelet", at);
            }
            Some((stop @ (Stop::Deleted | Stop::Evicted), at)) => {
                object["metadata"]["deletionTimestamp"] = json!(time(at + 30));
                object["metadata"]["deletionGracePeriodSeconds"] = 30.into();
                if stop == Stop::Evicted {
                    object["status"]["conditions"] = condition("DisruptionTarget", "True", "EvictionByEvictionAPI", at);
                }
            }
            Some((Stop::Shutdown, _)) | None => {}
        }
        self.write(object);
    }

    /// An Event about a pod, which may be lost.
    pub fn write_event(&mut self, pod: &Pod, reason: &str, message: &str) {
        if self.random.u8(..100) < self.scenario.lost_events {
            return;
        }
        self.next_uid += 1;
        let stamp = time(self.now + self.scenario.node_clock_offset);
        let fields = json!({
            "metadata": {"resourceVersion": self.next_uid.to_string()}, "involvedObject": {"uid": pod_uid(pod)},
            "reason": reason, "message": message, "firstTimestamp": stamp, "lastTimestamp": stamp,
        });
        self.write(merged(object("Event", &format!("event-{}", self.next_uid), self.now, None), &fields));
    }
}
