//! The webhook as a cluster's users meet it.

use serde_json::{Value, json};

use crate::support::fixtures::VERDICTS;
use crate::support::objects::{assert_reply, ephemeral_runner, ephemeral_runner_set, owned, pod, runner_job};
use crate::support::objects::{runner_pod, scale_set, template, template_with};
use crate::support::{Cluster, Scene, Scratch, fixture, merged};

fn object_of(name: &str) -> Value {
    merged(fixture(name)["request"]["object"].take(), &json!({"metadata": {"namespace": null}}))
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn kubectl_shows_all_four_faults() {
    let Scene { api, install, gate: _gate } = Scene::new(&json!({}));
    let dir = Scratch::new();
    let file = dir.write("pool.json", object_of("scale-set-four-faults").to_string());
    let output = install.cluster.kubectl(&["apply", "-n", &api.namespace, "-f", file.to_str().unwrap()]);
    let shown = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success());
    let (_, errors, _) = VERDICTS.iter().find(|(name, ..)| *name == "scale-set-four-faults").unwrap();
    for (rule, field) in errors.iter().map(|error| error.split_once(' ').unwrap()) {
        let is_its_line = |line: &&str| line.contains(&format!("{field}: ")) && line.ends_with(&format!("[{rule}]"));
        assert_eq!(shown.lines().filter(is_its_line).count(), 1, "{shown}");
    }
    assert!(api.list("AutoscalingRunnerSet").is_empty());
}

/// Covers each CI system's registration, and that the dry run neither adds to a verdict nor takes from it.
#[test]
#[ignore = "needs tests/cluster.sh"]
fn the_fixtures_get_the_same_verdicts_through_an_api_server() {
    for dry_run in [true, false] {
        let scene = Scene::new(&json!({"presets": ["gitlab"], "cluster": {"dryRun": dry_run, "timeout": "20s"}}));
        for (name, errors, warnings) in VERDICTS {
            if fixture(name)["request"]["operation"] == "CREATE" && *name != "pod-without-restart-policy" {
                println!("{name}");
                assert_reply(&scene.api.dry_run(&object_of(name)), errors, warnings);
            }
        }
        assert_eq!(scene.gate.count("runner_gate_dry_runs_total", &[]) > 0, dry_run);
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn runners_are_stored_with_restart_policy_never() {
    let scene = Scene::new(&json!({}));
    let plain = template("");
    let reply = scene.api.try_create(&runner_pod("a", &plain));
    assert_reply(&reply, &[], &["runner/restart-policy spec.restartPolicy"]);
    assert_eq!(scene.api.get("Pod", "a").unwrap()["spec"]["restartPolicy"], "Never");
    for (object, pointer) in [
        (pod("b", &json!({"runner-gate.io/runner": "true"}), &plain), "/spec/restartPolicy"),
        (scale_set("c", &plain), "/spec/template/spec/restartPolicy"),
        (ephemeral_runner("d", &plain), "/spec/spec/restartPolicy"),
        (runner_job("e", &plain), "/spec/template/spec/restartPolicy"),
    ] {
        assert_eq!(scene.api.create(&object).pointer(pointer).unwrap(), "Never", "{object}");
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_pool_that_was_broken_before_can_be_scaled_run_and_deleted() {
    let scene = Scene::unregistered(&Cluster::shared(), &json!({}), &[]);
    let (api, broken) = (&scene.api, template("volumeMounts: [{name: gone, mountPath: /gone}]"));
    let finalizer = json!({"metadata": {"finalizers": ["actions.github.com/finalizer"]}});
    let pool = api.create(&merged(scale_set("pool", &broken), &finalizer));
    scene.register();
    let update = |patch: Value| api.try_patch("AutoscalingRunnerSet", "pool", &patch);
    let old_fault = "api/volume-mount spec.template.spec.containers[0].volumeMounts[0].name";

    let scaled = update(json!({"spec": {"maxRunners": 7}}));
    assert_reply(&scaled, &[], &[old_fault]);
    assert_eq!(scaled.json["spec"]["template"], pool["spec"]["template"], "a patch would start a roll-out");
    let worse = update(json!({"spec": {"template": {"spec": {"hostname": "a b"}}}}));
    assert_reply(&worse, &["api/dns spec.template.spec.hostname"], &[old_fault]);

    let set = api.create(&owned(ephemeral_runner_set("pool-1", &broken), &pool));
    api.patch("EphemeralRunnerSet", "pool-1", &json!({"spec": {"replicas": 1}}));
    api.create(&owned(ephemeral_runner("pool-1-runner", &broken), &set));

    api.delete("AutoscalingRunnerSet", "pool");
    assert_reply(&update(json!({"metadata": {"finalizers": null}})), &[], &[]);
    assert_eq!(api.get("AutoscalingRunnerSet", "pool"), None);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn other_pods_never_reach_the_webhook() {
    let Scene { api, install, gate } = Scene::new(&json!({"systems": {"tekton": false}}));
    let reviews = || gate.count("runner_gate_reviews_total", &[]);
    let (before, broken) = (reviews(), template_with("image: 'a b'", "restartPolicy: Never"));
    for labels in [json!({}), json!({"tekton.dev/taskRun": "a"}), json!({"job.runner.gitlab.com/pod": "a"})] {
        api.dry_run(&pod("a", &labels, &broken)).ok();
    }
    api.create(&merged(runner_job("a", &broken), &json!({"metadata": {"labels": null}})));
    install.cluster.namespace("uncovered").create(&runner_pod("a", &broken));
    install.home.create(&runner_pod("a", &broken));
    assert_eq!(reviews(), before);

    assert_reply(&api.try_create(&runner_pod("a", &broken)), &["node/image-reference spec.containers[0].image"], &[]);
    assert_eq!(reviews(), before + 1);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn every_kind_of_runner_pod_is_checked() {
    let scene = Scene::new(&json!({"presets": ["gitlab", "buildkite", "argo", "jenkins", "woodpecker"]}));
    let broken = template_with("image: 'a b'", "restartPolicy: Never");
    for (key, value) in [
        ("actions-ephemeral-runner", "True"),
        ("app.kubernetes.io/component", "runner-scale-set-listener"),
        ("runner-pod", "a"),
        ("actions-runner", ""),
        ("tekton.dev/taskRun", "a"),
        ("runner-gate.io/runner", "true"),
        ("job.runner.gitlab.com/pod", "a"),
        ("buildkite.com/job-uuid", "a"),
        ("workflows.argoproj.io/workflow", "a"),
        ("jenkins/label", "a"),
        ("woodpecker-ci.org/task-uuid", "a"),
    ] {
        let reply = scene.api.dry_run(&pod("a", &json!({key: value}), &broken));
        assert_reply(&reply, &["node/image-reference spec.containers[0].image"], &[]);
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn with_the_webhook_stopped_everything_can_be_created() {
    let scene = Scene::new(&json!({}));
    assert_eq!(scene.api.dry_run(&object_of("scale-set-four-faults")).code, 422);
    scene.gate.signal("KILL");
    scene.gate.wait();
    for (name, ..) in VERDICTS {
        assert_reply(&scene.api.dry_run(&object_of(name)), &[], &[]);
    }
}
