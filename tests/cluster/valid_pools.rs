//! Valid objects that a dry run, or the rules of another version, would refuse; and faults that a dry run does not show.
//!
//! The files are in `tests/data/admission/`. `tests/controllers/` has the cases that need Helm or Kueue itself.

use std::sync::Arc;

use serde_json::{Value, json};

use super::dry_run::{enforce_baseline, scene, try_pool};
use crate::support::objects::{assert_reply, pod, runner_job, template, template_with, yaml};
use crate::support::{Cluster, Scene, documents, eventually, merged, project_path, read};

const RUNNER: &str = "spec.template.spec.containers[0]";

/// The file's objects, without their namespace.
fn objects(file: &str) -> Vec<Value> {
    let all = documents(&read(&project_path(&format!("tests/data/admission/{file}.yaml"))));
    all.into_iter().map(|object| merged(object, &json!({"metadata": {"namespace": null}}))).collect()
}

fn object(file: &str) -> Value {
    objects(file).pop().unwrap()
}

fn scene_on(cluster: &Arc<Cluster>, settings: &Value) -> Scene {
    let scene = Scene::unregistered(cluster, &json!({"cluster": merged(json!({"timeout": "20s"}), settings)}), &[]);
    scene.register();
    scene
}

/// Mutating policies exist from Kubernetes 1.34 on. Before that, only `scale_sets.rs` shows the labels.
#[test]
#[ignore = "needs tests/cluster.sh"]
fn the_dry_run_is_mutated_as_the_real_pod_is() {
    if Cluster::shared().minor_version() < 34 {
        return;
    }
    let cluster = Cluster::bare(&[
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ]);
    cluster.install_crds();
    let scene = scene_on(&cluster, &json!({}));
    let api = &scene.api;
    let [policy, binding, pool] = objects("mutation-keyed-on-arc-label").try_into().unwrap();
    let apply = |policy: &Value, binding: &Value| {
        let root = "/apis/admissionregistration.k8s.io/v1beta1";
        api.client.post(&format!("{root}/mutatingadmissionpolicies"), policy).ok();
        api.client.post(&format!("{root}/mutatingadmissionpolicybindings"), binding).ok();
    };
    assert_reply(&api.dry_run(&pool), &[&format!("api/volume-mount {RUNNER}.volumeMounts[0].name")], &[]);
    apply(&policy, &binding);
    eventually("the policy supplies the volume", || api.dry_run(&pool).is_success());
    assert_reply(&api.dry_run(&pool), &[], &[]);

    // Kueue gates a pod that has no owner, and leaves a Job's alone.
    let gate = "Object{spec: Object.spec{schedulingGates: [Object.spec.schedulingGates{name: 'example.com/queue'}]}}";
    let spec = json!({
        "matchConstraints": {"objectSelector": null},
        "matchConditions": [{"name": "no-owner", "expression": "!has(object.metadata.ownerReferences)"}],
        "mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": gate}}],
    });
    apply(
        &merged(policy, &json!({"metadata": {"name": "queue"}, "spec": spec})),
        &merged(binding, &json!({"metadata": {"name": "queue"}, "spec": {"policyName": "queue"}})),
    );
    let pinned = template_with("", "restartPolicy: Never, nodeName: node");
    eventually("such a pod cannot have a node", || api.dry_run(&pod("a", &json!({}), &pinned)).code == 422);
    assert_reply(&api.dry_run(&runner_job("pinned", &pinned)), &[], &[]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn what_pod_security_exempts_is_admitted() {
    let exemptions = project_path("tests/data/admission/pod-security-exemptions.apiserver.yaml");
    let cluster = Cluster::bare(&[&format!("--admission-control-config-file={}", exemptions.display())]);
    cluster.install_crds();
    let [by_class, by_user] = ["runtime-class", "user"].map(|what| object(&format!("pod-security-exempt-{what}")));
    let privileged = format!("cluster/pod-security {RUNNER}.securityContext.privileged");

    let scene = scene_on(&cluster, &json!({}));
    let api = &scene.api;
    enforce_baseline(api);
    let missing = "cluster/runtime-class spec.template.spec.runtimeClassName";
    assert_reply(&api.dry_run(&by_class), &[], &[&privileged, missing]);
    api.create(&yaml("{kind: RuntimeClass, metadata: {name: kata}, handler: kata}"));
    assert_reply(&api.dry_run(&by_class), &[], &[]);
    let denial = api.dry_run(&by_user);
    assert_reply(&denial, &[&privileged], &[]);
    assert!(denial.message().contains("add scaleSets to runner-gate's cluster.podSecurityExempt"), "{}", denial.text);

    let told = scene_on(&cluster, &json!({"podSecurityExempt": ["scaleSets"]}));
    enforce_baseline(&told.api);
    assert_reply(&told.api.dry_run(&by_user), &[], &[]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn these_get_their_verdict_with_and_without_the_dry_run() {
    let minor = Cluster::shared().minor_version();
    for dry_run in [true, false] {
        let scene = scene(&json!({"cluster": {"dryRun": dry_run}}));
        let api = &scene.api;
        let judged = |file: &str, errors: &[&str], warnings: &[&str]| {
            assert_reply(&api.dry_run(&object(file)), errors, warnings);
        };
        judged("runner-set-block-volume", &[], &[]);
        judged("runner-set-name-50", &["runner/name-too-long metadata.name"], &[]);
        judged("scale-set-name-39", &[], &["runner/workflow-pod-name metadata.name"]);

        let proc_mount = format!("{RUNNER}.securityContext.procMount");
        if minor < 33 {
            judged("proc-mount-on-1.32", &[], &[&format!("node/dropped-field {proc_mount}")]);
        } else {
            judged("proc-mount-on-1.32", &[&format!("api/security-context {proc_mount}")], &[]);
        }
        let file_key = format!("api/env {RUNNER}.env[0].valueFrom.fileKeyRef");
        judged("file-key-ref-on-1.35", (minor < 35).then_some(file_key.as_str()).as_slice(), &[]);

        let sidecar = try_pool(api, "", "initContainers: [{name: proxy, image: a, restartPolicy: OnFailure}]");
        let field = "spec.template.spec.initContainers[0].restartPolicy";
        match minor {
            ..34 => assert_reply(&sidecar, &[&format!("api/container-policy {field}")], &[]),
            34 => assert_reply(&sidecar, &[], &[&format!("node/container-restart-policy {field}")]),
            _ => assert_reply(&sidecar, &[], &[]),
        }
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_queue_may_start_a_job_in_a_flavor_that_contradicts_it() {
    let scene = scene(&json!({}));
    let job = runner_job("linux", &template_with("", "os: {name: linux}"));
    scene.api.create(&merged(job, &json!({"spec": {"suspend": true}})));
    let update = |suspend: bool| {
        let windows = json!({"spec": {"nodeSelector": {"kubernetes.io/os": "windows"}}});
        scene.api.try_patch("Job", "linux", &json!({"spec": {"suspend": suspend, "template": windows}}))
    };
    let no_node = ["node/no-node spec.template.spec.nodeSelector[kubernetes.io/os]"];
    assert_reply(&update(true), &no_node, &[]);
    assert_reply(&update(false), &[], &no_node);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn an_indexed_job_has_its_index() {
    let scene = scene(&json!({}));
    let mounting = template("volumeMounts: [{name: a, mountPath: /a, subPathExpr: $(JOB_COMPLETION_INDEX)}]");
    let job = runner_job("shards", &merged(mounting, &yaml("spec: {restartPolicy: Never, volumes: [{name: a}]}")));
    let unset = format!("node/subpath-variable {RUNNER}.volumeMounts[0].subPathExpr");
    assert_reply(&scene.api.dry_run(&job), &[&unset], &[]);
    assert_reply(&scene.api.dry_run(&merged(job, &yaml("spec: {completionMode: Indexed, completions: 2}"))), &[], &[]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_steps_fault_is_found_as_its_run_is_created() {
    let scene = scene(&json!({}));
    let task = "spec.pipelineSpec.tasks[0].taskSpec";
    let memory = "steps[0].computeResources.limits.memory";
    let missing = format!("cluster/config-map {task}.volumes[0].configMap.name");
    let expected: [(&[&str], &[&str]); 6] = [
        (&[&format!("node/memory-too-small {task}.{memory}")], &[]),
        (&[&format!("node/image-reference {task}.steps[0].image")], &[]),
        (&[], &[&missing]),
        (&[], &[&missing]),
        (&["api/toleration spec.taskRunTemplate.podTemplate.tolerations[0].value"], &[]),
        (&[&format!("node/memory-too-small spec.taskSpec.{memory}")], &[]),
    ];
    let runs = objects("step-faults");
    assert_eq!(runs.len(), expected.len());
    for (run, (errors, warnings)) in runs.iter().zip(expected) {
        assert_reply(&scene.api.dry_run(run), errors, warnings);
    }
}
