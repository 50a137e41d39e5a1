//! ARC's and the kubelet's part, for many scale sets in many namespaces.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::shapes::usual_template;
use crate::support::objects::{self, owned};
use crate::support::wire::at_once;
use crate::support::{Api, Cluster, items, merged, text};

const POOLS_PER_NAMESPACE: usize = 10;
const WORKERS: usize = 8;

pub struct Fleet {
    pub namespaces: Vec<String>,
    /// Each pool's namespace and EphemeralRunnerSet.
    pools: Vec<(Api, Value)>,
    template: Value,
    made: AtomicUsize,
}

/// A runner's namespace and pod.
pub struct Runner {
    api: Api,
    pod: Value,
}

pub fn in_parallel<T: Send>(indices: Range<usize>, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let share = |worker| indices.clone().skip(worker).step_by(WORKERS).map(&work).collect::<Vec<T>>();
    at_once(WORKERS, share).into_iter().flatten().collect()
}

fn now() -> String {
    Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

impl Fleet {
    /// Registered scale sets, each with a listener and no runners.
    pub fn new(cluster: &Cluster, pools: usize) -> Self {
        let template = usual_template();
        let namespaces = in_parallel(0..pools.div_ceil(POOLS_PER_NAMESPACE), |_| cluster.namespace("team"));
        let pool = |index: usize| {
            let (api, name) = (&namespaces[index / POOLS_PER_NAMESPACE], format!("pool-{index}"));
            let registration = json!({"metadata": {"annotations": {"runner-scale-set-id": "1"}}});
            let top = api.create(&merged(objects::scale_set(&name, &template), &registration));
            let labels = json!({
                "app.kubernetes.io/component": "runner-scale-set-listener",
                "actions.github.com/scale-set-namespace": api.namespace, "actions.github.com/scale-set-name": name,
            });
            let spec = objects::template_with("name: listener", "nodeName: node");
            Runner { api: api.clone(), pod: api.create(&objects::pod(&format!("{name}-listener"), &labels, &spec)) }
                .start();
            (api.clone(), api.create(&owned(objects::ephemeral_runner_set(&name, &template), &top)))
        };
        let pools = in_parallel(0..pools, pool);
        let namespaces = namespaces.into_iter().map(|api| api.namespace).collect();
        Self { namespaces, pools, template, made: AtomicUsize::new(0) }
    }

    /// Merges what `status` gives for each pool's name into that pool's report.
    pub fn patch_reports(&self, status: impl Fn(&str) -> Value + Sync) {
        in_parallel(0..self.pools.len(), |index| {
            let (api, set) = &self.pools[index];
            let name = text(&set["metadata"]["name"]);
            api.patch_status("RunnerReport", name, &status(name));
        });
    }

    /// Adds a runner to the next pool in turn. Its pod has a node, and no status yet.
    pub fn add(&self) -> Runner {
        let index = self.made.fetch_add(1, Ordering::Relaxed);
        let (api, set) = &self.pools[index % self.pools.len()];
        let name = format!("{}-runner-{index}", text(&set["metadata"]["name"]));
        let runner = api.create(&owned(objects::ephemeral_runner(&name, &self.template), set));
        let mut pod = owned(objects::runner_pod(&name, &self.template), &runner);
        (pod["spec"]["nodeName"], pod["spec"]["restartPolicy"]) = ("node".into(), "Never".into());
        Runner { api: api.clone(), pod: api.create(&pod) }
    }
}

impl Runner {
    pub fn name(&self) -> &str {
        text(&self.pod["metadata"]["name"])
    }

    /// The status of its pool's report.
    pub fn pool_status(&self) -> Value {
        let (pool, _) = self.name().split_once("-runner-").unwrap();
        self.api.get("RunnerReport", pool).unwrap_or_default()["status"].take()
    }

    pub fn start(&self) {
        self.report("Running", &json!({"running": {"startedAt": now()}}));
    }

    /// Its image does not exist.
    pub fn get_stuck(&self) {
        let image = &self.pod["spec"]["containers"][0]["image"];
        let error = format!("failed to pull and unpack image {image}: failed to resolve reference {image}: not found");
        self.report("Pending", &json!({"waiting": {"reason": "ErrImagePull", "message": error}}));
    }

    /// Its command does not exist, and ARC deletes the pod at once.
    pub fn fail_briefly(&self) {
        let exit = json!({"exitCode": 128, "reason": "StartError", "message": "no such file", "finishedAt": now()});
        self.report("Failed", &json!({"terminated": exit}));
        self.api.delete("Pod", self.name());
    }

    pub fn remove(&self) {
        self.api.delete("EphemeralRunner", self.name());
        self.api.delete("Pod", self.name());
    }

    /// The init container has ended, the sidecar runs, and the main container is in this state.
    fn report(&self, phase: &str, state: &Value) {
        let status = |(container, state): (&Value, &Value)| {
            let (name, image, ready) = (&container["name"], &container["image"], phase == "Running");
            json!({"name": name, "image": image, "imageID": "", "restartCount": 0, "ready": ready, "state": state})
        };
        let done = json!({"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": now()}});
        let running = json!({"running": {"startedAt": now()}});
        let init = items(&self.pod["spec"]["initContainers"]).iter().zip([&done, &running]).map(status);
        let status = json!({
            "phase": phase,
            "initContainerStatuses": Value::Array(init.collect()),
            "containerStatuses": [status((&self.pod["spec"]["containers"][0], state))],
        });
        self.api.patch_status("Pod", self.name(), &status);
    }
}
