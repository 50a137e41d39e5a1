//! Holds the model of ARC's chart to `helm template`, over seeded random values in files and flags.
//!
//! A released chart never changes, so Helm's answers are recorded, and the test needs neither Helm nor the charts. With
//! `RUNNER_GATE_TEST_CHARTS`, a folder with a copy of each release, it asks Helm again and rewrites the record.

use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{pick, pruned};
use crate::check::install;
use crate::manifest::release::Tool;
use crate::manifest::{Node, placeholder};
use crate::model::catalog::Rule;
use crate::model::finding::Finding;
use crate::model::text;
use crate::systems::chart::{self, Install, Version};

const RECORD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/check/helm-answers.txt");
const CASES_PER_RELEASE: usize = 60;

fn some_of(random: &mut Rng, choices: &Value) -> Value {
    let mut chosen: Vec<Value> = choices.as_array().unwrap().iter().filter(|_| random.u8(..3) == 0).cloned().collect();
    random.shuffle(&mut chosen);
    chosen.into()
}

fn runner(random: &mut Rng) -> Value {
    let env = json!([
        {"name": "A", "value": "1"}, {"name": "DOCKER_HOST", "value": "tcp://localhost:2375"},
        {"name": "RUNNER_WAIT_FOR_DOCKER_IN_SECONDS", "value": "5"}, {"name": "NODE_EXTRA_CA_CERTS", "value": "/ca"},
        {"name": "ACTIONS_RUNNER_CONTAINER_HOOKS", "value": "/hooks.js"}, {"name": "ACTIONS_RUNNER_IMAGE", "value": "x"},
        {"name": "ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER", "value": "false"}, {"name": "RUNNER_UPDATE_CA_CERTS", "value": "0"},
        {"name": "ACTIONS_RUNNER_POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}},
    ]);
    let mounts = ["work", "dind-sock", "cache", "github-server-tls-cert"]
        .map(|name| json!({"name": name, "mountPath": format!("/{name}")}));
    json!({
        "name": pick(random, &json!(["runner", "runner", "runner", "runner", "runner", "main"])),
        "image": "example.com/runner:1",
        "command": pick(random, &json!([null, ["/home/runner/run.sh"], ["sh", "-c", "a: b\n  c # d\n"]])),
        "env": some_of(random, &env),
        "volumeMounts": some_of(random, &json!(mounts)),
        "resources": pick(random, &json!([null, {"limits": {"cpu": 0.5, "memory": 2_000_000_000}}, {}])),
    })
}

fn pod(random: &mut Rng) -> Value {
    let others =
        json!([{"name": "dind", "image": "docker:27-dind"}, {"name": "proxy", "image": "proxy", "args": ["on"]}]);
    let mut containers = some_of(random, &others).as_array().unwrap().clone();
    containers.insert(random.usize(..=containers.len()), runner(random));
    let volumes = json!([{"name": "cache", "emptyDir": {}}, {"name": "work", "hostPath": {"path": "/w"}}, {"name": "b", "secret": {"secretName": "b"}}]);
    json!({
        "containers": if random.u8(..5) == 0 { Value::Null } else { containers.into() },
        "initContainers": some_of(random, &json!([{"name": "prepare", "image": "busybox"}, {"name": "dind", "image": "docker:dind"}])),
        "volumes": some_of(random, &volumes),
        "restartPolicy": pick(random, &json!([null, null, "OnFailure"])),
        "serviceAccountName": pick(random, &json!([null, null, "", "own"])),
        "nodeSelector": pick(random, &json!([null, {"a": "true"}, {"b": "1"}])),
        "securityContext": pick(random, &json!([null, {"fsGroup": 123}, {"runAsUser": 1_000_680_000}])),
    })
}

fn values(random: &mut Rng) -> Value {
    let certificate = json!({"configMapKeyRef": {"name": "ca", "key": "ca.crt"}});
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let vault = json!({"url": "https://vault.example.com", "tenantId": "t", "clientId": "c", "certificatePath": "/c"});
    let app = json!({"github_app_id": "1", "github_app_installation_id": "2", "github_app_private_key": "k"});
    let choices = json!({
        "githubConfigUrl": ["https://github.com/acme", "https://github.com/acme/repo/"],
        "githubConfigSecret": ["own", "own", {"github_token": "t"}, app],
        "runnerGroup": [null, null, "", "ci", "ci", "Team A", "a:b", "a #b", "\"Team A: build\""],
        "controllerServiceAccount": [{"name": "arc", "namespace": "arc"}],
        "runnerScaleSetName": [null, null, "linux-x64", "linux_arm"],
        "scaleSetLabels": [null, [], ["linux", "x64"]],
        "minRunners": [null, 0, 2, "3"],
        "maxRunners": [null, 2, 10, 7.5],
        "namespaceOverride": [null, null, "other"],
        "proxy": [null, null, {"http": {"url": "http://proxy:1", "credentialSecretRef": "p"}, "noProxy": ["a"]}, {"https": {"url": "http://proxy:2"}}],
        "githubServerTLS": [null, null, {"certificateFrom": certificate}, {"certificateFrom": certificate, "runnerMountPath": "/certs/"}],
        "keyVault": [null, null, {"type": "azure_key_vault", "azureKeyVault": vault}],
        "listenerTemplate": [null, {}, {"spec": {"containers": [{"name": "listener"}]}}],
        "listenerMetrics": [null, {"gauges": {"gha_busy_runners": {"labels": ["name"]}}}],
        "resourceMeta": [null, {"ephemeralRunner": {"labels": {"a": "b"}}, "autoscalingListener": {"annotations": {"c": "d"}}}],
        "nodeSelector": [null, {"dropped": "yes"}],
    });
    let mut values: Value =
        choices.as_object().unwrap().iter().map(|(key, choices)| (key, pick(random, choices))).collect();
    let mode =
        pick(random, &json!([null, "", "dind", "dind", "kubernetes", "kubernetes", "kubernetes-novolume", "Dind"]));
    values["containerMode"] =
        json!({"type": mode, "kubernetesModeWorkVolumeClaim": pick(random, &json!([claim, claim, null]))});
    let metadata = pick(random, &json!([null, {"labels": {"a": "b"}, "name": "x"}, {"annotations": {"c": "d"}}]));
    values["template"] = json!({"metadata": metadata, "spec": pod(random)});
    crate::model::pod::drop_nulls(&mut values);
    values
}

/// A last layer that makes some release of the chart fail.
fn spoiler(random: &mut Rng) -> Value {
    let choices = json!([
        {"minRunners": 20, "maxRunners": 3}, {"maxRunners": -1}, {"runnerScaleSetName": "a".repeat(46)}, {"githubConfigUrl": ""},
        {"githubConfigSecret": ""}, {"githubConfigSecret": {"github_token": "", "github_app_id": "1", "github_app_private_key": ""}},
        {"template": null}, {"template": {"spec": null}}, {"scaleSetLabels": [""]}, {"keyVault": {"type": "other"}},
        {"runnerGroup": "Team A: build"}, {"runnerGroup": "2024"}, {"runnerGroup": "@ci"}, {"runnerGroup": "[ci]"}, {"runnerGroup": "yes"},
        {"controllerServiceAccount": null}, {"controllerServiceAccount": {"name": ""}}, {"controllerServiceAccount": {"namespace": null}},
        {"githubServerTLS": {"runnerMountPath": "/certs", "certificateFrom": null}},
    ]);
    pick(random, &choices)
}

fn essence(object: &Value) -> Value {
    let metadata = &object["metadata"];
    pruned(&json!([
        metadata["name"],
        metadata["namespace"],
        metadata["labels"]["app.kubernetes.io/version"],
        object["spec"]
    ]))
}

#[derive(Debug)]
struct Case {
    version: Version,
    layers: Vec<Value>,
    /// The counts that come with `--set`.
    flags: Vec<(&'static str, u8)>,
    kube_minor: u32,
}

impl Case {
    fn new(random: &mut Rng, version: Version) -> Self {
        let mut layers: Vec<Value> = (0..random.u8(1..=2)).map(|_| values(random)).collect();
        if random.u8(..5) == 0 {
            layers.push(spoiler(random));
        }
        let flags = [("minRunners", 1), ("maxRunners", 12)].into_iter().filter(|_| random.u8(..8) == 0).collect();
        Self { version, layers, flags, kube_minor: random.choice([28, 30, 34]).unwrap() }
    }

    /// The scale set that the model renders. `None` if it says that the install fails.
    fn modelled(&self) -> Option<Value> {
        let flags: Value = self.flags.iter().copied().collect();
        let node = |layer: &Value| placeholder::parse(&layer.to_string()).documents.remove(0).unwrap();
        let from_flags = node(&flags).relocated(&|_| usize::MAX..usize::MAX);
        let values =
            self.layers.iter().map(node).chain([from_flags]).reduce(|below, above| below.layered(&above)).unwrap();
        let (merged, is_flag) = (values.to_value(), |value: &Node| value.span.start == usize::MAX);
        let install =
            Install { version: self.version, name: Some("pool"), namespace: "ci", kube_minor: Some(self.kube_minor) };
        let of_install = [
            install::unquoted(&values, "runnerGroup"),
            install::mixed_counts(&values, is_flag),
            install::controller_account(&values, Tool::Application),
        ];
        // Helm writes a name with an underscore, and the API server refuses it.
        let fails = |fault: Finding| fault.rule == Rule::ChartRefuses && !fault.message.contains("'_'");
        if chart::faults(&merged, &install).into_iter().chain(of_install.into_iter().flatten()).any(fails)
            || !chart::lacking(&merged).is_empty()
        {
            return None;
        }
        let mut object = chart::render(&merged, &install).object;
        object["spec"]["runnerGroup"] =
            object["spec"]["runnerGroup"].as_str().and_then(|group| install::written_out(group).ok()).into();
        Some(essence(&object))
    }

    /// The scale set that Helm renders with no cluster. `None` if it fails, or gives a runner group that is no string.
    fn by_helm(&self, chart: &Path) -> Option<Value> {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new("helm");
        command.args(["template", "pool"]).arg(chart).args([
            "-n",
            "ci",
            "--kube-version",
            &format!("1.{}.0", self.kube_minor),
        ]);
        command.args(self.flags.iter().map(|(key, count)| format!("--set={key}={count}")));
        for (position, layer) in self.layers.iter().enumerate() {
            let path = folder.path().join(format!("{position}.yaml"));
            std::fs::write(&path, layer.to_string()).unwrap();
            command.arg("-f").arg(path);
        }
        let output = command.output().expect("helm is on the PATH");
        let documents = placeholder::parse(&String::from_utf8(output.stdout).unwrap()).documents;
        let scale_set = documents
            .into_iter()
            .map(|root| root.unwrap().to_value())
            .find(|object| object["kind"] == "AutoscalingRunnerSet")?;
        scale_set["spec"].get("runnerGroup").is_none_or(Value::is_string).then(|| essence(&scale_set))
    }

    /// Its line in the record: the release, a digest of the case, and one of the answer.
    fn line(&self, answer: Option<&Value>) -> String {
        let question = text::digest(&json!([self.layers, self.flags, self.kube_minor]).to_string());
        format!(
            "{} {} {}\n",
            self.version,
            &question[..8],
            answer.map_or("fails".to_owned(), |object| text::digest(&object.to_string()))
        )
    }
}

#[test]
fn renders_and_refuses_what_helm_does() {
    let mut random = Rng::with_seed(14);
    let versions = Version::known().flat_map(|version| [version; CASES_PER_RELEASE]);
    let cases: Vec<Case> = versions.map(|version| Case::new(&mut random, version)).collect();
    if let Some(charts) = std::env::var_os("RUNNER_GATE_TEST_CHARTS") {
        let lines = cases.iter().map(|case| {
            let answer = case.by_helm(&Path::new(&charts).join(case.version.to_string()));
            assert_eq!(case.modelled(), answer, "{case:?}");
            case.line(answer.as_ref())
        });
        std::fs::write(RECORD, lines.collect::<String>()).unwrap();
    }
    let record = std::fs::read_to_string(RECORD).unwrap();
    assert_eq!(record.lines().count(), cases.len(), "ask Helm again, as docs/contributing/check.md says");
    for (case, recorded) in cases.iter().zip(record.lines()) {
        assert_eq!(case.line(case.modelled().as_ref()).trim_end(), recorded, "{case:?}");
    }
    let refused = record.matches("fails").count();
    println!("{} renderings are the same, and both refuse {refused}", cases.len() - refused);
    assert!(refused > 0 && cases.len() > 2 * refused);
}
