//! Holds the rendering of ARC's chart to `helm template`, over seeded random values in one or two layers.
//!
//! `RUNNER_GATE_TEST_CHARTS` names a folder with one copy of the chart for each release, in a folder named after it.

use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::manifest::placeholder;
use crate::model::catalog::Rule;
use crate::systems::chart::{self, Install, Version};

const CASES_PER_RELEASE: usize = 60;

/// One of `choices`, where null stands for a key that is not written.
fn pick(random: &mut Rng, choices: &Value) -> Value {
    random.choice(choices.as_array().unwrap()).unwrap().clone()
}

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
        "runnerGroup": [null, "", "ci"],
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
        {"githubServerTLS": {"runnerMountPath": "/certs", "certificateFrom": null}},
    ]);
    pick(random, &choices)
}

/// The API server makes no difference between null, an empty list and nothing.
fn pruned(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let written = fields.iter().filter(|(_, value)| !value.is_null() && **value != json!([]));
            written.map(|(key, value)| (key, pruned(value))).collect()
        }
        Value::Array(items) => items.iter().map(pruned).collect(),
        other => other.clone(),
    }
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

/// The scale set that Helm renders, or its error.
fn helm(chart: &Path, layers: &[Value], kube_minor: u32) -> Result<Value, String> {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new("helm");
    command.args(["template", "pool"]).arg(chart).args(["-n", "ci", "--kube-version", &format!("1.{kube_minor}.0")]);
    command.args(["--set", "controllerServiceAccount.name=arc,controllerServiceAccount.namespace=arc"]);
    for (position, layer) in layers.iter().enumerate() {
        let path = folder.path().join(format!("{position}.yaml"));
        std::fs::write(&path, layer.to_string()).unwrap();
        command.arg("-f").arg(path);
    }
    let output = command.output().expect("helm is on the PATH");
    let documents = placeholder::parse(&String::from_utf8(output.stdout).unwrap()).documents;
    let scale_set = documents
        .into_iter()
        .map(|root| root.unwrap().to_value())
        .find(|object| object["kind"] == "AutoscalingRunnerSet");
    scale_set.ok_or_else(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

#[test]
#[ignore = "needs helm, and ARC's charts in RUNNER_GATE_TEST_CHARTS"]
fn renders_and_refuses_what_helm_does() {
    let folder = std::env::var("RUNNER_GATE_TEST_CHARTS").expect("RUNNER_GATE_TEST_CHARTS names the charts' folder");
    let mut charts: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    charts.sort();
    let (mut random, mut same, mut refused) = (Rng::with_seed(14), 0, 0);
    for path in &charts {
        let (version, _) = Version::named(path.file_name().unwrap().to_str().unwrap());
        assert!(version.is_exact, "{} is not named after a known release", path.display());
        for _ in 0..CASES_PER_RELEASE {
            let mut layers: Vec<Value> = (0..random.usize(1..=2)).map(|_| values(&mut random)).collect();
            if random.u8(..6) == 0 {
                layers.push(spoiler(&mut random));
            }
            let nodes = layers.iter().map(|layer| placeholder::parse(&layer.to_string()).documents.remove(0).unwrap());
            let merged = nodes.reduce(|below, above| below.layered(&above)).unwrap().to_value();
            let kube_minor = random.choice([28, 30, 34]).unwrap();
            let install = Install { version, name: Some("pool"), namespace: "ci", kube_minor: Some(kube_minor) };
            // Helm writes a name with an underscore, and the API server refuses it.
            let fails_in_helm = |fault: &crate::model::finding::Finding| {
                fault.rule == Rule::ChartRefuses && !fault.message.contains("'_'")
            };
            let is_refused =
                chart::faults(&merged, &install).iter().any(fails_in_helm) || !chart::lacking(&merged).is_empty();
            match helm(path, &layers, kube_minor) {
                Ok(expected) => {
                    assert!(!is_refused, "Helm renders {version} with {merged}");
                    assert_eq!(
                        essence(&chart::render(&merged, &install).object),
                        essence(&expected),
                        "{version} with {merged}"
                    );
                    same += 1;
                }
                Err(error) => {
                    assert!(is_refused, "{version} with {merged}: {error}");
                    refused += 1;
                }
            }
        }
    }
    println!("{} releases: {same} renderings are the same, and both refuse {refused}", charts.len());
    assert!(same > 3 * refused && refused > 0);
}
