//! Modes, per-rule overrides, scope and annotations.

use serde_json::{Value, json};

use crate::support::objects::{assert_response, creating, scale_set, template, yaml};
use crate::support::{Gate, Scratch, fixture, merged, text};

const IMAGE: &str = "node/image-reference spec.template.spec.containers[0].image";
const MEMORY: &str = "node/memory-too-small spec.template.spec.containers[0].resources.limits.memory";
const MOUNT: &str = "api/volume-mount spec.template.spec.containers[0].volumeMounts[0].name";
const REQUEST: &str = "api/resources spec.template.spec.containers[0].resources.requests.cpu";

/// The review of a scale set with four faults, with this YAML merged into the scale set.
fn four_faults(changes: &str) -> Value {
    merged(fixture("scale-set-four-faults"), &json!({"request": {"object": yaml(&format!("{{{changes}}}"))}}))
}

#[test]
fn warn_mode_allows_with_every_finding_and_still_patches() {
    let gate = Gate::dev("mode: warn");
    assert_response(&gate.review("/validate", &four_faults("")), &[], &[REQUEST, MOUNT, IMAGE, MEMORY]);
    assert_eq!(gate.review("/mutate", &four_faults(""))["patchType"], "JSONPatch");
    assert_eq!(gate.count("runner_gate_reviews_total", &[("outcome", "would_deny")]), 1);
}

#[test]
fn audit_mode_only_logs_and_counts() {
    let gate = Gate::dev("mode: audit");
    let review = four_faults("");
    for route in ["/validate", "/mutate"] {
        assert_eq!(gate.review(route, &review), json!({"uid": review["request"]["uid"], "allowed": true}));
    }
    assert_eq!(gate.count("runner_gate_reviews_total", &[("outcome", "would_deny")]), 1);
    assert_eq!(gate.count("runner_gate_findings_total", &[]), 4);
    assert!(gate.log().contains("api/volume-mount"), "{}", gate.log());
}

#[test]
fn a_rule_can_be_lowered_raised_or_switched_off() {
    let gate = Gate::dev("rules: {node/image-reference: warn, api/resources: off, runner/command: deny}");
    assert_response(&gate.review("/validate", &four_faults("")), &[MOUNT, MEMORY], &[IMAGE]);
    let command = "runner/command spec.template.spec.containers[0].command";
    assert_response(&gate.review("/validate", &fixture("scale-set-without-command")), &[command], &[]);
}

#[test]
fn other_namespaces_and_systems_that_are_off_pass() {
    for config in ["namespaces: [other]", "systems: {scaleSets: false}"] {
        let gate = Gate::dev(config);
        assert_response(&gate.review("/validate", &four_faults("")), &[], &[]);
        assert_eq!(gate.review("/mutate", &four_faults("")).get("patch"), None, "{config}");
    }
    assert_eq!(Gate::dev("namespaces: [runners]").review("/validate", &four_faults(""))["allowed"], false);
}

#[test]
fn a_template_can_opt_out_of_rules() {
    let review = four_faults(
        "spec: {template: {metadata: {annotations: {runner-gate.io/ignore: 'api/resources, node/image-reference'}}}}",
    );
    assert_response(&Gate::dev("").review("/validate", &review), &[MOUNT, MEMORY], &[]);
}

#[test]
fn an_annotation_without_effect_draws_a_warning_that_says_why() {
    let gate = Gate::dev("");
    let on_pool =
        gate.review("/validate", &four_faults("metadata: {annotations: {runner-gate.io/ignore: api/resources}}"));
    let warning = "runner/annotation metadata.annotations[runner-gate.io/ignore]";
    assert_response(&on_pool, &[REQUEST, MOUNT, IMAGE, MEMORY], &[warning]);
    assert!(text(&on_pool["warnings"][0]).contains("move it to the pod template"));

    for (key, value, guess) in [
        ("runner-gate.io/ignor", "api/env", "runner-gate.io/ignore"),
        ("runner-gate.io/ignore", "api/resource", "api/resources"),
        ("runner-gate.io/container", "runer", "runner"),
        ("runner-gate.io/restart-policy", "never", "Never"),
    ] {
        let annotated = merged(template(""), &json!({"metadata": {"annotations": {key: value}}}));
        let response = gate.review("/validate", &creating(&scale_set("a", &annotated)));
        assert_response(&response, &[], &[&format!("runner/annotation spec.template.metadata.annotations[{key}]")]);
        assert!(text(&response["warnings"][0]).contains(&format!("did you mean \"{guess}\"?")), "{response}");
    }
}

#[test]
fn an_annotation_names_the_runner_container_of_a_labelled_pod() {
    let metadata =
        json!({"labels": {"runner-gate.io/runner": "true"}, "annotations": {"runner-gate.io/container": "ci"}});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata});
    let pod = merged(pod, &template("name: ci, image: ghcr.io/actions/actions-runner"));
    let response = Gate::dev("").review("/validate", &creating(&pod));
    assert_response(&response, &[], &["runner/command spec.containers[0].command"]);
}

#[test]
fn a_bad_config_stops_the_start_and_names_the_nearest_key() {
    let dir = Scratch::new();
    for (config, hint) in [("mdoe: warn", "\"mode\""), ("rules: {api/volume-mounts: off}", "\"api/volume-mount\"")] {
        let mut command = Gate::command(dir.path());
        command.args(["dev", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0", "--config"]);
        let process = crate::support::Process::start(command.arg(dir.write("bad.yaml", config)), dir.join("log"));
        assert!(!process.wait().success());
        assert!(process.log().contains("bad.yaml") && process.log().contains(hint), "{}", process.log());
    }
}
