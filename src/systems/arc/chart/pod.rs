//! The runner's pod, as the chart completes it for each container mode.

use serde_json::{Map, Value, json};

use super::rendered::Chart;
use super::values::{Mode, has_named, is_set};
use crate::model::annotations::RUNNER;
use crate::model::field::FieldPath;
use crate::model::json::Json;
use crate::systems::template::append;

const TLS_VOLUME: &str = "github-server-tls-cert";
const MODE: &str = "containerMode.type";
const TLS_PATH: &str = "githubServerTLS.runnerMountPath";
const TLS_SOURCE: &str = "githubServerTLS.certificateFrom.configMapKeyRef";

/// An entry of a list in the pod, the value that it comes from, and whether it is a copy of that.
type Item = (Value, String, bool);

fn made(item: Value, cause: &str) -> Item {
    (item, cause.to_owned(), false)
}

impl Chart<'_> {
    pub(super) fn pod(&mut self) -> Value {
        let written = &self.values["template"]["spec"];
        let lists = ["containers", "initContainers", "volumes"];
        let others = written.as_object().into_iter().flatten().filter(|(key, _)| !lists.contains(&key.as_str()));
        let mut pod = Value::Object(others.map(|(key, value)| (key.clone(), value.clone())).collect::<Map<_, _>>());
        if !is_set(&pod["restartPolicy"]) {
            pod["restartPolicy"] = "Never".into();
        }
        if !is_set(&pod["serviceAccountName"]) {
            let uses_hooks = matches!(self.mode, Mode::Kubernetes | Mode::KubernetesNoVolume);
            self.out.trace("spec.template.spec.serviceAccountName", "runnerScaleSetName", false);
            pod["serviceAccountName"] =
                self.create("ServiceAccount", if uses_hooks { "kube-mode" } else { "no-permission" });
        }
        let containers = self.containers();
        let init_containers = self.init_containers(&containers);
        for (key, items) in lists.into_iter().zip([containers, init_containers, self.volumes()]) {
            for (index, (mut item, origin, is_copy)) in items.into_iter().enumerate() {
                let at = format!("spec.template.spec.{key}[{index}]");
                self.out.trace(&at, &origin, is_copy);
                self.complete(key, &at, &mut item, is_copy);
                append(&mut pod, key, item);
            }
        }
        pod
    }

    fn written(&self, key: &str) -> Vec<Item> {
        let items = self.values["template"]["spec"][key].items().iter().enumerate();
        items.map(|(index, item)| (item.clone(), format!("template.spec.{key}[{index}]"), true)).collect()
    }

    fn has_native_sidecar(&self) -> bool {
        self.since(12) && self.install.kube_minor.is_none_or(|minor| minor >= 29)
    }

    fn containers(&self) -> Vec<Item> {
        let mut containers = self.written("containers");
        if self.values["template"]["spec"].get("containers").is_none() {
            let image = "ghcr.io/actions/actions-runner:latest";
            let runner = json!({"name": RUNNER, "image": image, "command": ["/home/runner/run.sh"]});
            containers.push((runner, "template.spec.containers[0]".to_owned(), true));
        }
        if self.mode == Mode::Plain {
            return containers;
        }
        let runner = containers.extract_if(.., |(container, ..)| container["name"] == RUNNER).last();
        let mut first = vec![runner.unwrap_or_else(|| made(json!({"name": RUNNER}), MODE))];
        if self.mode == Mode::Dind {
            containers.retain(|(container, ..)| container["name"] != "dind");
            if !self.has_native_sidecar() {
                first.push(made(self.dind(), MODE));
            }
        }
        first.into_iter().chain(containers).collect()
    }

    fn init_containers(&self, containers: &[Item]) -> Vec<Item> {
        let (written, mut first) = (self.written("initContainers"), Vec::new());
        if self.mode == Mode::Dind {
            let mut copier = json!({"name": "init-dind-externals"});
            if let Some((runner, _, true)) = containers.first() {
                let (from, to) = ("/home/runner/externals/.", "/home/runner/tmpDir/");
                copier["image"] = runner["image"].clone();
                copier["command"] = json!(["cp"]);
                copier["args"] = if self.since(11) { json!(["-r", from, to]) } else { json!(["-r", "-v", from, to]) };
                copier["volumeMounts"] = json!([{"name": "dind-externals", "mountPath": "/home/runner/tmpDir"}]);
            }
            first.push(made(copier, MODE));
        }
        // 0.12.0 adds the sidecar to any init containers, whatever the mode.
        let adds_sidecar = self.mode == Mode::Dind || (!self.install.version.is_at_least(12, 1) && !written.is_empty());
        if adds_sidecar && self.has_native_sidecar() {
            first.push(made(self.dind(), if self.mode == Mode::Dind { MODE } else { "template.spec.initContainers" }));
        }
        first.into_iter().chain(written).collect()
    }

    fn dind(&self) -> Value {
        let mut dind = json!({
            "name": "dind",
            "image": "docker:dind",
            "args": ["dockerd", "--host=unix:///var/run/docker.sock", "--group=$(DOCKER_GROUP_GID)"],
            "env": [{"name": "DOCKER_GROUP_GID", "value": "123"}],
            "securityContext": {"privileged": true},
            "volumeMounts": [
                {"name": "work", "mountPath": "/home/runner/_work"},
                {"name": "dind-sock", "mountPath": "/var/run"},
                {"name": "dind-externals", "mountPath": "/home/runner/externals"},
            ],
        });
        if self.has_native_sidecar() {
            let mut probe = json!({"initialDelaySeconds": 0, "failureThreshold": 24, "periodSeconds": 5});
            // 0.12.0 indents the timings too far, where the API server drops them.
            if !self.install.version.is_at_least(12, 1) {
                probe = json!({"exec": probe});
            }
            probe["exec"]["command"] = json!(["docker", "info"]);
            (dind["restartPolicy"], dind["startupProbe"]) = ("Always".into(), probe);
        }
        dind
    }

    fn volumes(&self) -> Vec<Item> {
        let (mut written, mut first) = (self.written("volumes"), Vec::new());
        if let Some((source, _)) = self.certificate() {
            let items = json!([{"key": source["key"], "path": source["key"]}]);
            first.push(made(
                json!({"name": TLS_VOLUME, "configMap": {"name": source["name"], "items": items}}),
                TLS_SOURCE,
            ));
        }
        let work = match self.mode {
            Mode::Dind => {
                first.extend(
                    ["dind-sock", "dind-externals"].map(|name| made(json!({"name": name, "emptyDir": {}}), MODE)),
                );
                json!({"name": "work", "emptyDir": {}})
            }
            Mode::Kubernetes => {
                let claim = &self.values["containerMode"]["kubernetesModeWorkVolumeClaim"];
                json!({"name": "work", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}})
            }
            Mode::Plain | Mode::KubernetesNoVolume => return first.into_iter().chain(written).collect(),
        };
        let own: Vec<Item> = written.extract_if(.., |(volume, ..)| volume["name"] == "work").collect();
        first.extend(if own.is_empty() { vec![made(work, MODE)] } else { own });
        first.into_iter().chain(written).collect()
    }

    /// The ConfigMap's key that holds the server's certificate, and the path at which the runner gets it.
    fn certificate(&self) -> Option<(&Value, String)> {
        let tls = &self.values["githubServerTLS"];
        let source = &tls["certificateFrom"]["configMapKeyRef"];
        let folder = tls["runnerMountPath"].as_str().filter(|folder| !folder.is_empty())?;
        Some((source, format!("{}/{}", folder.trim_end_matches('/'), source["key"].text())))
    }

    /// Adds what the chart adds to the runner, and traces the values that it puts into entries of its own.
    fn complete(&mut self, list: &str, at: &str, item: &mut Value, is_copy: bool) {
        match (list, item["name"].text(), is_copy) {
            ("containers", RUNNER, true) => {
                for (key, additions) in [("env", self.runner_env(item)), ("volumeMounts", self.runner_mounts())] {
                    if !is_set(&item[key]) {
                        item[key] = Value::Null;
                    }
                    for (addition, cause, _) in additions {
                        if !has_named(&item[key], addition["name"].text()) && !item[key].is_object() {
                            let mut items = item[key].items().to_vec();
                            self.out.trace(&format!("{at}.{key}[{}]", items.len()), &cause, false);
                            items.push(addition);
                            item[key] = items.into();
                        }
                    }
                }
            }
            ("initContainers", "init-dind-externals", false) => {
                let (runner, is_written) = self.out.origin(&FieldPath::parse("spec.template.spec.containers[0].image"));
                self.out.trace(&format!("{at}.image"), &runner.to_string(), is_written);
            }
            ("volumes", "work", false) => {
                let claim = "containerMode.kubernetesModeWorkVolumeClaim";
                self.out.trace(&format!("{at}.ephemeral.volumeClaimTemplate.spec"), claim, true);
            }
            ("volumes", TLS_VOLUME, false) => {
                self.out.trace(&format!("{at}.configMap.name"), &format!("{TLS_SOURCE}.name"), true);
                self.out.trace(&format!("{at}.configMap.items[0]"), &format!("{TLS_SOURCE}.key"), false);
            }
            _ => {}
        }
    }

    fn runner_env(&self, runner: &Value) -> Vec<Item> {
        let variable = |name: &str, value: &str, cause| made(json!({"name": name, "value": value}), cause);
        let hooks = |folder: &str| {
            let pod_name = json!({"fieldRef": {"fieldPath": "metadata.name"}});
            vec![
                variable("ACTIONS_RUNNER_CONTAINER_HOOKS", &format!("/home/runner/{folder}/index.js"), MODE),
                made(json!({"name": "ACTIONS_RUNNER_POD_NAME", "valueFrom": pod_name}), MODE),
                variable("ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER", "true", MODE),
            ]
        };
        let mut env = match self.mode {
            Mode::Plain => Vec::new(),
            Mode::Dind => vec![
                variable("DOCKER_HOST", "unix:///var/run/docker.sock", MODE),
                variable("RUNNER_WAIT_FOR_DOCKER_IN_SECONDS", "120", MODE),
            ],
            Mode::Kubernetes => hooks("k8s"),
            Mode::KubernetesNoVolume => {
                [hooks("k8s-novolume"), vec![variable("ACTIONS_RUNNER_IMAGE", runner["image"].text(), MODE)]].concat()
            }
        };
        if let Some((_, path)) = self.certificate() {
            env.push(variable("NODE_EXTRA_CA_CERTS", &path, TLS_PATH));
            env.push(variable("RUNNER_UPDATE_CA_CERTS", "1", TLS_PATH));
        }
        env
    }

    fn runner_mounts(&self) -> Vec<Item> {
        let mut mounts = Vec::new();
        if matches!(self.mode, Mode::Dind | Mode::Kubernetes) {
            mounts.push(made(json!({"name": "work", "mountPath": "/home/runner/_work"}), MODE));
        }
        if self.mode == Mode::Dind {
            mounts.push(made(json!({"name": "dind-sock", "mountPath": "/var/run"}), MODE));
        }
        if let Some((source, path)) = self.certificate() {
            mounts.push(made(json!({"name": TLS_VOLUME, "mountPath": path, "subPath": source["key"]}), TLS_PATH));
        }
        mounts
    }
}
