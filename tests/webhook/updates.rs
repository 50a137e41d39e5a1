//! An update is denied only for what it breaks.

use serde_json::json;

use crate::support::objects::{assert_response, creating, ephemeral_runner, ephemeral_runner_set, owned};
use crate::support::objects::{runner_pod, scale_set, template, updating};
use crate::support::{Gate, fixture, merged};

fn mount(index: usize) -> String {
    format!("api/volume-mount spec.template.spec.containers[0].volumeMounts[{index}].name")
}

#[test]
fn an_old_error_warns_even_when_it_moves_and_a_new_one_denies() {
    let gate = Gate::dev("");
    let mounting = |names: &[&str]| {
        let mut template = template("");
        template["spec"]["volumes"] = json!([{"name": "work"}]);
        template["spec"]["containers"][0]["volumeMounts"] =
            names.iter().map(|name| json!({"name": name, "mountPath": format!("/{name}")})).collect();
        scale_set("a", &template)
    };
    let update = |old: &[&str], new: &[&str]| gate.review("/validate", &updating(&mounting(old), &mounting(new)));
    assert_response(&update(&["gone"], &["gone"]), &[], &[&mount(0)]);
    assert_response(&update(&["gone"], &["work", "gone"]), &[], &[&mount(1)]);
    assert_response(&update(&["gone"], &["other", "gone"]), &[&mount(0)], &[&mount(1)]);
    assert_response(&update(&["work"], &["gone"]), &[&mount(0)], &[]);
    assert_response(&update(&["gone"], &["work"]), &[], &[]);
}

#[test]
fn nothing_is_denied_while_an_object_is_being_deleted() {
    let deleting = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    let broken = merged(scale_set("a", &template("image: 'a b'")), &deleting);
    let review = updating(&scale_set("a", &template("")), &broken);
    assert_response(&Gate::dev("").review("/validate", &review), &[], &[]);
}

#[test]
fn deletions_subresources_and_updates_of_pods_pass() {
    let gate = Gate::dev("");
    for changes in [json!({"operation": "DELETE", "object": null}), json!({"subResource": "status"})] {
        let review = merged(fixture("scale-set-four-faults"), &json!({"request": changes}));
        assert_response(&gate.review("/validate", &review), &[], &[]);
    }
    let review = updating(&runner_pod("a", &template("")), &runner_pod("a", &template("image: 'a b'")));
    assert_response(&gate.review("/validate", &review), &[], &[]);
}

#[test]
fn what_lies_between_a_pool_and_its_pods_passes_and_the_pod_does_not() {
    let gate = Gate::dev("");
    let broken = template("image: 'a b'");
    let made_by_controller = |object| gate.review("/validate", &creating(&owned(object, &scale_set("a", &broken))));
    let legacy = ["legacy-runner-env-without-name", "legacy-replica-set-dockerd-over-limit"]
        .map(|name| fixture(name)["request"]["object"].take());
    for object in [ephemeral_runner_set("a", &broken), ephemeral_runner("a", &broken)].into_iter().chain(legacy) {
        assert_response(&made_by_controller(object), &[], &[]);
    }
    let error = "node/image-reference spec.containers[0].image";
    assert_response(&made_by_controller(runner_pod("a", &broken)), &[error], &[]);
}
