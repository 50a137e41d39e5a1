//! A chart's first install, whose denial must not lead to an uninstall.

use serde_json::{Value, json};

use crate::support::objects::{assert_response, creating, scale_set, template, updating};
use crate::support::{Gate, merged, text};

const FAULT: &str = "node/image-reference spec.template.spec.containers[0].image";
const NOTE: &str = "runner/first-install metadata.name";

fn by_helm(container: &str) -> Value {
    let annotations =
        json!({"meta.helm.sh/release-name": "linux", "actions.github.com/cleanup-manager-role-name": "manager"});
    merged(
        scale_set("linux", &template(container)),
        &json!({"metadata": {"namespace": "ci", "annotations": annotations}}),
    )
}

fn by_flux(container: &str) -> Value {
    merged(by_helm(container), &json!({"metadata": {"labels": {"helm.toolkit.fluxcd.io/name": "linux"}}}))
}

#[test]
fn helm_is_told_how_to_retry_and_flux_is_let_through() {
    let gate = Gate::dev("");
    let denial = gate.review("/validate", &creating(&by_helm("image: A")));
    assert_response(&denial, &[FAULT, NOTE], &[]);
    for advice in ["helm upgrade --install", "do not uninstall", "kubectl -n ci patch role/manager"] {
        assert!(text(&denial["status"]["message"]).contains(advice), "{denial}");
    }
    assert_response(&gate.review("/validate", &creating(&by_flux("image: A"))), &[], &[FAULT, NOTE]);
    assert_response(&gate.review("/validate", &creating(&by_flux(""))), &[], &[]);
    assert_response(&gate.review("/validate", &updating(&by_flux(""), &by_flux("image: A"))), &[FAULT], &[]);
}

#[test]
fn the_setting_chooses_for_charts_only() {
    let (deny, warn) = (Gate::dev("firstInstall: deny"), Gate::dev("firstInstall: warn"));
    assert_response(&deny.review("/validate", &creating(&by_flux("image: A"))), &[FAULT, NOTE], &[]);
    assert_response(&warn.review("/validate", &creating(&by_helm("image: A"))), &[], &[FAULT, NOTE]);
    assert_response(&warn.review("/validate", &creating(&scale_set("linux", &template("image: A")))), &[FAULT], &[]);
}
