//! Who gets which `restartPolicy`, and who is warned.

use serde_json::{Value, json};

use crate::support::objects::{creating, ephemeral_runner, ephemeral_runner_set, owned, patched, pod, runner_job};
use crate::support::objects::{runner_pod, scale_set, template, template_with, updating};
use crate::support::{Gate, fixture, items, merged, text};

/// Sends an object through both routes, as an API server would. Returns the policy that it ends up with, followed by
/// `!` if there was a warning about it.
fn admit(gate: &Gate, object: &Value, pointer: &str) -> String {
    let mutation = gate.review("/mutate", &creating(object));
    let result = patched(object, &mutation);
    assert_eq!(gate.review("/mutate", &creating(&result)).get("patch"), None, "a second patch for {result}");
    let validation = gate.review("/validate", &creating(&result));
    assert_eq!((&mutation["allowed"], &validation["allowed"]), (&json!(true), &json!(true)), "{validation}");

    let mut expected = object.clone();
    let policy = result.pointer(pointer).unwrap().get("restartPolicy");
    if let Some(policy) = policy {
        expected.pointer_mut(pointer).unwrap()["restartPolicy"] = policy.clone();
    }
    assert_eq!(result, expected, "nothing else may change");
    let mut warnings = items(&mutation["warnings"]).iter().chain(items(&validation["warnings"]));
    let warned = warnings.any(|warning| text(warning).ends_with("[runner/restart-policy]"));
    format!("{}{}", policy.map_or("unset", text), if warned { "!" } else { "" })
}

/// The outcomes for a policy that is unset, `Always`, `OnFailure` and `Never`.
fn row(gate: &Gate, build: impl Fn(&Value) -> Value, pointer: &str) -> String {
    let sidecar = "initContainers: [{name: dind, image: docker, restartPolicy: Always}]";
    let outcome =
        |policy| admit(gate, &build(&template_with("", &format!("restartPolicy: {policy}, {sidecar}"))), pointer);
    ["null", "Always", "OnFailure", "Never"].map(outcome).join(" ")
}

const TEMPLATE: &str = "/spec/template/spec";
const REPLACED: &str = "Never Never! OnFailure! Never";
const LEFT_ALONE: &str = "unset Always OnFailure Never";

#[test]
fn a_scale_set_gets_a_default_and_keeps_what_its_author_wrote() {
    assert_eq!(row(&Gate::dev(""), |template| scale_set("a", template), TEMPLATE), "Never Always! OnFailure! Never");
}

#[test]
fn runners_never_keep_always() {
    let gate = Gate::dev("");
    let set = ephemeral_runner_set("a", &template(""));
    assert_eq!(row(&gate, |template| ephemeral_runner("a", template), "/spec/spec"), REPLACED);
    assert!(
        row(&gate, |template| owned(ephemeral_runner("a", template), &set), "/spec/spec").starts_with("Never Never! ")
    );
    assert_eq!(row(&gate, |template| runner_job("a", template), TEMPLATE), REPLACED);
    assert_eq!(row(&gate, |template| runner_pod("a", template), "/spec"), REPLACED);
    assert_eq!(row(&gate, |template| pod("a", &json!({"runner-gate.io/runner": "true"}), template), "/spec"), REPLACED);
}

#[test]
fn pods_that_must_restart_or_are_no_runners_are_left_alone() {
    let gate = Gate::dev("");
    for kind in ["ReplicaSet", "StatefulSet", "DaemonSet"] {
        let owner = json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "a"}});
        let build = |template: &Value| owned(pod("a", &json!({"runner-gate.io/runner": "true"}), template), &owner);
        assert_eq!(row(&gate, build, "/spec"), LEFT_ALONE, "{kind}");
    }
    for labels in [
        json!({}),
        json!({"actions-runner": ""}),
        json!({"app.kubernetes.io/component": "runner-scale-set-listener"}),
        json!({"runner-gate.io/runner": "false"}),
    ] {
        assert_eq!(row(&gate, |template| pod("a", &labels, template), "/spec"), LEFT_ALONE, "{labels}");
    }
}

#[test]
fn arcs_other_templates_are_left_alone() {
    let gate = Gate::dev("");
    let set = |template: &Value| owned(ephemeral_runner_set("a", template), &scale_set("a", template));
    assert_eq!(row(&gate, set, "/spec/ephemeralRunnerSpec/spec"), LEFT_ALONE);
    let legacy = |template: &Value| {
        let spec = json!({"repository": "acme/app", "template": template});
        json!({"apiVersion": "actions.summerwind.dev/v1alpha1", "kind": "RunnerSet", "spec": spec})
    };
    assert_eq!(row(&gate, legacy, TEMPLATE), LEFT_ALONE);
    let listener = |overlay: &Value| {
        let pool = scale_set("a", &template_with("", "restartPolicy: Never"));
        merged(pool, &json!({"spec": {"listenerTemplate": overlay}}))
    };
    assert_eq!(row(&gate, listener, "/spec/listenerTemplate/spec"), LEFT_ALONE);
}

#[test]
fn an_update_is_patched_only_if_it_changes_the_template_anyway() {
    let gate = Gate::dev("");
    let old = scale_set("a", &template(""));
    let is_patched = |new: &Value| gate.review("/mutate", &updating(&old, new)).get("patch").is_some();
    assert!(!is_patched(&merged(old.clone(), &json!({"spec": {"maxRunners": 5}}))));
    assert!(!is_patched(&scale_set("a", &template("resources: {}"))), "ARC writes empty fields back");
    assert!(is_patched(&scale_set("a", &template("image: 'runner:2'"))));
    let runner = ephemeral_runner("a", &template(""));
    assert_eq!(gate.review("/mutate", &updating(&runner, &runner)).get("patch"), None);
}

#[test]
fn the_config_and_then_the_annotation_choose_the_default() {
    let plain = |template: &Value| runner_pod("a", template);
    assert_eq!(row(&Gate::dev("restartPolicy: Always"), plain, "/spec"), LEFT_ALONE);
    let gate = Gate::dev("restartPolicy: OnFailure");
    assert_eq!(row(&gate, plain, "/spec"), "OnFailure OnFailure! OnFailure Never");
    for (policy, expected) in [("Never", REPLACED), ("Always", LEFT_ALONE)] {
        let annotation = json!({"metadata": {"annotations": {"runner-gate.io/restart-policy": policy}}});
        assert_eq!(row(&gate, |template| merged(plain(template), &annotation), "/spec"), expected);
    }
}

#[test]
fn a_default_never_makes_a_pod_invalid() {
    let resizing = template("resizePolicy: [{resourceName: memory, restartPolicy: RestartContainer}]");
    assert_eq!(admit(&Gate::dev(""), &runner_pod("a", &resizing), "/spec"), "unset");
}

#[test]
fn the_fixtures_without_a_policy_get_one() {
    let gate = Gate::dev("");
    for (name, pointer) in [("scale-set-without-restart-policy", TEMPLATE), ("pod-without-restart-policy", "/spec")] {
        assert_eq!(admit(&gate, &fixture(name)["request"]["object"], pointer), "Never");
    }
}
