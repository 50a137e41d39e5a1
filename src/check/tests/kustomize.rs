//! Holds the model of kustomize to `kustomize build`, over seeded random overlays.
//!
//! `RUNNER_GATE_TEST_OVERLAYS` gives another number of cases.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{pick, pruned};
use crate::manifest::files::{Files, Opened, Provenance};
use crate::manifest::inventory::Inventory;
use crate::manifest::kustomize::{self, Variant};
use crate::manifest::{Source, documents};
use crate::model::catalog::Rule;
use crate::model::text;

const CASES: usize = 100;

fn pod() -> Value {
    let runner = json!({
        "name": "runner",
        "image": "example.com/runner:1",
        "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}],
        "volumeMounts": [{"name": "work", "mountPath": "/work"}],
    });
    json!({"metadata": {"labels": {"pod": "yes"}}, "spec": {
        "initContainers": [{"name": "prepare", "image": "example.com/runner-tools@sha256:ab"}],
        "containers": [runner, {"name": "dind", "image": "docker"}],
        "volumes": [{"name": "work", "emptyDir": {}}],
        "tolerations": [{"key": "ci"}],
    }})
}

/// Objects with a template at `spec.template`, and a release. Each has its own `id`, which no overlay changes.
fn base(random: &mut Rng) -> Vec<Value> {
    let kinds = [
        ("actions.github.com/v1alpha1", "AutoscalingRunnerSet", "linux"),
        ("actions.github.com/v1alpha1", "AutoscalingRunnerSet", "linux-arm"),
        ("batch/v1", "Job", "linux"),
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease", "big"),
    ];
    let objects = kinds.into_iter().enumerate().map(|(id, (version, kind, name))| {
        let (namespace, labels) = (pick(random, &json!([null, "ci"])), pick(random, &json!([null, {"team": "a"}, {"team": "b", "size": "l"}])));
        let metadata = json!({"name": name, "namespace": namespace, "labels": labels, "annotations": {"id": format!("n{id}")}});
        pruned(&json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": {"template": pod(), "values": {"template": pod()}}}))
    });
    objects.collect()
}

fn target(random: &mut Rng) -> Value {
    let choices = json!({
        "kind": [null, "AutoscalingRunnerSet", "AutoscalingRunnerSet", "Job", "HelmRelease", "Job|HelmRelease", "Auto"],
        "name": [null, null, null, "linux", "linux.*", "a-linux", "b-a-linux", ".*-arm", "(a-)?big|x", "[a-c]-linux(-z)?", "linux-z", "linuxx?"],
        "namespace": [null, null, null, null, null, "ci", "prod", "default", "ci|dev"],
        "group": [null, null, null, null, null, "actions.github.com", "batch"],
        "version": [null, null, null, null, null, "v1", "v.*"],
        "labelSelector": [null, null, null, null, null, "team=a", "team!=a", "team in (b,c)", "!size", "env=prod", "env,team notin (a)"],
        "annotationSelector": [null, null, null, null, null, null, null, "id=n0", "note"],
    });
    let mut target: Value =
        choices.as_object().unwrap().iter().map(|(key, choices)| (key, pick(random, choices))).collect();
    target = pruned(&target);
    if target == json!({}) { json!({"name": ".*"}) } else { target }
}

fn operations(random: &mut Rng) -> Value {
    let at = |path: &str| format!("/spec/template/spec/{path}");
    let choices = json!([
        {"op": "add", "path": at("volumes/-"), "value": {"name": format!("v{}", random.u16(..)), "emptyDir": {}}},
        {"op": "add", "path": at("tolerations/0"), "value": {"key": "first"}},
        {"op": "add", "path": at("nodeSelector"), "value": {"a/b": "c"}},
        {"op": "add", "path": "/spec/maxRunners", "value": 3},
        {"op": "add", "path": "/metadata/annotations/example.com~1note", "value": "x"},
        {"op": "replace", "path": at("containers/0/image"), "value": "example.com/runner:2"},
        {"op": "replace", "path": "/spec/minRunners", "value": 1},
        {"op": "replace", "path": at("volumes/0/name"), "value": format!("w{}", random.u16(..))},
        {"op": "copy", "from": at("containers/0/image"), "path": "/spec/copied"},
        {"op": "add", "path": "/spec/values/minRunners", "value": null},
    ]);
    let risky = json!([
        {"op": "remove", "path": at("tolerations")}, {"op": "remove", "path": at("containers/1")}, {"op": "remove", "path": "/spec/maxRunners"},
        {"op": "add", "path": at("nodeSelector/x"), "value": "y"}, {"op": "add", "path": at("tolerations/3"), "value": {}},
        {"op": "replace", "path": at("volumes/1"), "value": {"name": "z"}}, {"op": "test", "path": at("containers/0/name"), "value": "runner"},
        {"op": "move", "from": at("tolerations"), "path": "/spec/moved"}, {"op": "replace", "path": "/metadata/name", "value": "renamed"},
    ]);
    (0..random.u8(1..3))
        .map(|_| if random.u8(..5) == 0 { pick(random, &risky) } else { pick(random, &choices) })
        .collect()
}

fn merge_patch(random: &mut Rng, objects: &[Value]) -> Value {
    let pods = json!([
        {"containers": [{"name": "runner", "image": "example.com/runner:3"}]},
        {"containers": [{"name": "dind", "env": [{"name": "C", "value": "3"}]}, {"name": "new", "image": "new"}]},
        {"containers": [{"name": "runner", "env": [{"name": "B", "value": null}, {"name": "D", "value": "4"}], "args": ["a"]}]},
        {"containers": [{"name": "runner", "volumeMounts": [{"name": "other", "mountPath": "/work"}, {"name": "b", "mountPath": "/b"}]}]},
        {"containers": [{"name": "dind", "$patch": "delete"}]},
        {"volumes": [{"name": "cache", "emptyDir": {}}]}, {"volumes": []}, {"volumes": null},
        {"volumes": [{"$patch": "replace"}, {"name": "only", "emptyDir": {}}]},
        {"tolerations": [{"key": "other"}]}, {"nodeSelector": {"a": "b", "gone": null}}, {"$patch": "replace", "hostname": "h"},
    ]);
    let pod = json!({"template": {"spec": pick(random, &pods)}});
    let object = random.choice(objects).unwrap();
    let prefix = pick(random, &json!(["", "", "", "", "", "", "", "a-"]));
    let name = format!("{}{}", prefix.as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
    let mut patch = json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": {"name": name}});
    let namespace = if random.u8(..8) == 0 {
        pick(random, &json!([null, "prod"]))
    } else {
        object["metadata"]["namespace"].clone()
    };
    if !namespace.is_null() {
        patch["metadata"]["namespace"] = namespace;
    }
    match random.u8(..20) {
        0 => patch["$patch"] = "delete".into(),
        1 | 2 => patch["metadata"]["labels"] = json!({"team": "c"}),
        3..=6 => patch["spec"] = json!({"values": pod}),
        _ => patch["spec"] = pod,
    }
    patch
}

/// The settings of a kustomization in `folder`. Its patch files go into `files`.
fn settings(random: &mut Rng, objects: &[Value], folder: &str, files: &mut BTreeMap<String, String>) -> Value {
    let images = json!([
        [{"name": "example.com/runner", "newTag": "9"}], [{"name": "docker", "newName": "example.com/docker"}],
        [{"name": "example.com/runner-tools", "newTag": "2"}, {"name": "example.com/runner", "digest": "sha256:cd"}],
        [{"name": "docker", "newName": "example.com/runner"}, {"name": "example.com/runner", "newTag": "5", "digest": "sha256:ef"}],
    ]);
    let source = json!({"kind": "HelmRelease", "fieldPath": "metadata.annotations.id"});
    let replaced = json!({"select": {"kind": "Job"}, "fieldPaths": ["spec.template.spec.containers.0.name"]});
    let choices = json!({
        "namespace": [null, null, "prod", "ci"],
        "namePrefix": [null, null, "a-", "b-"],
        "nameSuffix": [null, null, null, "-z"],
        "labels": [null, null, [{"pairs": {"env": "prod"}}], [{"pairs": {"team": "c"}, "includeTemplates": true}]],
        "commonLabels": [null, null, null, null, {"env": "dev"}],
        "commonAnnotations": [null, null, null, {"note": "a"}],
        "images": [null, null, pick(random, &images)],
        "transformers": [null, null, null, null, ["namespace.yaml"]],
        "replacements": [(random.u8(..20) == 0).then(|| json!([{"source": source, "targets": [replaced]}]))],
    });
    let mut settings: Value =
        choices.as_object().unwrap().iter().map(|(key, choices)| (key, pick(random, choices))).collect();
    let field = json!({"path": "spec/targetNamespace", "kind": "HelmRelease", "create": random.bool()});
    let transformer = json!({"apiVersion": "builtin", "kind": "NamespaceTransformer", "metadata": {"name": "a", "namespace": "dev"}, "unsetOnly": random.bool(), "fieldSpecs": [field]});
    if settings["transformers"].is_array() && random.bool() {
        settings["transformers"] = json!([serde_saphyr::to_string(&transformer).unwrap()]);
    } else if settings["transformers"].is_array() {
        files.insert(format!("{folder}/namespace.yaml"), transformer.to_string());
    }
    for number in 0..random.u8(..4) {
        let (is_merge, path) = (random.bool(), format!("patch-{number}.yaml"));
        let text = if is_merge { merge_patch(random, objects) } else { operations(random) }.to_string();
        let mut entry = if random.bool() { json!({"patch": text}) } else { json!({"path": path}) };
        if !is_merge || random.bool() {
            entry["target"] = target(random);
        }
        if entry["path"].is_string() {
            files.insert(format!("{folder}/{path}"), text);
        }
        let (list, entry) = match (random.u8(..4), is_merge) {
            (0, true) if entry["path"].is_string() => ("patchesStrategicMerge", path.into()),
            (0, false) if entry["target"]["name"].is_string() => ("patchesJson6902", entry),
            _ => ("patches", entry),
        };
        let mut entries = settings[list].as_array().cloned().unwrap_or_default();
        entries.push(entry);
        settings[list] = entries.into();
    }
    pruned(&settings)
}

/// A base and up to three overlays, of which `top` is the last.
fn repository(random: &mut Rng) -> BTreeMap<String, String> {
    let objects = base(random);
    let stream: Vec<String> = objects.iter().map(|object| serde_saphyr::to_string(object).unwrap()).collect();
    let mut files = BTreeMap::from([("base/objects.yaml".to_owned(), stream.join("---\n"))]);
    let mut below = "objects.yaml".to_owned();
    for folder in ["base", "lower", "upper"].into_iter().take(random.usize(1..=3)).chain(["top"]) {
        let mut own =
            if folder == "base" && random.bool() { json!({}) } else { settings(random, &objects, folder, &mut files) };
        own["resources"] = json!([below]);
        if random.u8(..5) == 0 {
            let mut component = settings(random, &objects, &format!("{folder}-part"), &mut files);
            (component["apiVersion"], component["kind"]) =
                ("kustomize.config.k8s.io/v1alpha1".into(), "Component".into());
            files.insert(format!("{folder}-part/kustomization.yaml"), component.to_string());
            own["components"] = json!([format!("../{folder}-part")]);
        }
        files.insert(format!("{folder}/kustomization.yaml"), own.to_string());
        below = format!("../{folder}");
    }
    files
}

fn modelled(files: &BTreeMap<String, String>) -> Vec<Variant> {
    let mut inventory = Inventory::new(Files::new(&|_| Opened::Withheld));
    for (name, text) in files {
        let file = inventory.files.add(
            name.clone(),
            Path::new("/").join(name),
            Provenance::Found,
            Source::decode(text.as_bytes()).unwrap(),
        );
        inventory.read(&file);
    }
    kustomize::apply(&inventory, &[]).variants.into_iter().filter(|variant| variant.build == Some(0)).collect()
}

/// The objects that kustomize builds, or its error.
fn built(files: &BTreeMap<String, String>) -> Result<Vec<Value>, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let output = Command::new("kustomize")
        .arg("build")
        .arg(folder.path().join("top"))
        .output()
        .expect("kustomize is on the PATH");
    let objects =
        documents::read(&String::from_utf8(output.stdout).unwrap()).map(|root| pruned(&root.unwrap().to_value()));
    if output.status.success() {
        Ok(objects.collect())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into_owned())
    }
}

/// Whether both are the same, but for the fields that a replacement writes.
fn agrees(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.keys().eq(theirs.keys()) && ours.values().zip(theirs.values()).all(|(a, b)| agrees(a, b))
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| agrees(a, b))
        }
        _ => ours == theirs || ours == "${replacement}",
    }
}

#[test]
#[ignore = "needs kustomize"]
fn builds_what_kustomize_builds_or_says_that_it_cannot() {
    let cases = std::env::var("RUNNER_GATE_TEST_OVERLAYS").map_or(CASES, |count| count.parse().unwrap());
    let (mut counts, mut differences) = (BTreeMap::<&str, usize>::new(), Vec::new());
    for seed in 0..cases {
        let files = repository(&mut Rng::with_seed(seed as u64));
        let ours = modelled(&files);
        let shown = || {
            files
                .iter()
                .map(|(name, text)| format!("\n{name}: {}", text::cut(text, 1000)))
                .filter(|file| !file.contains("objects.yaml:"))
                .collect::<String>()
        };
        let says_it_fails =
            ours.iter().flat_map(|variant| &variant.findings).any(|found| found.finding.rule == Rule::Kustomization);
        let is_unread = |variant: &Variant| variant.doubt.as_ref().is_some_and(|doubt| doubt.is_total);
        let mut count = |outcome| *counts.entry(outcome).or_default() += 1;
        let theirs = match built(&files) {
            Ok(theirs) => theirs,
            Err(error) => {
                count(if says_it_fails { "builds that both refuse" } else { "builds that only kustomize refuses" });
                if !says_it_fails {
                    println!("seed {seed}: {}", error.lines().last().unwrap_or_default());
                }
                continue;
            }
        };
        let id = |object: &Value| object["metadata"]["annotations"]["id"].clone();
        if says_it_fails || (theirs.len() != ours.len() && !ours.iter().any(is_unread)) {
            differences.push(format!("seed {seed}: kustomize builds {} objects of {}", theirs.len(), shown()));
        }
        for variant in &ours {
            let object = pruned(&variant.root.to_value());
            match theirs.iter().find(|other| id(other) == id(&object)) {
                _ if is_unread(variant) => count("objects that are unread"),
                Some(other) if agrees(&object, other) => count("objects that are the same"),
                other => {
                    differences.push(format!("seed {seed}: {object}\nand kustomize {}\nof {}", json!(other), shown()));
                }
            }
        }
    }
    println!("{cases} builds: {counts:?}");
    assert!(
        differences.is_empty(),
        "{} differences, first:\n{}",
        differences.len(),
        differences[..differences.len().min(3)].join("\n\n")
    );
    assert!(
        counts["objects that are the same"] > 4 * counts["objects that are unread"]
            && counts["builds that both refuse"] > 0
    );
}
