//! Health, metrics and logs, and what `dev` leaves on disk.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::objects::{creating, runner_pod, scale_set, template};
use crate::support::{Client, Gate, fixture, merged, read};

#[test]
fn each_port_serves_its_own_routes() {
    let gate = Gate::dev("");
    assert!(gate.https().is_ok("/healthz"));
    for path in ["/healthz", "/readyz", "/metrics"] {
        assert!(gate.admin.is_ok(path), "{path}");
    }
    assert_eq!(gate.admin.post("/validate", &fixture("scale-set-valid")).code, 404);
}

#[test]
fn reviews_and_findings_are_counted() {
    let gate = Gate::dev("");
    for (route, name, outcome) in [
        ("validate", "scale-set-valid", "allowed"),
        ("validate", "scale-set-restarts-always", "warned"),
        ("validate", "scale-set-four-faults", "denied"),
        ("mutate", "scale-set-without-restart-policy", "patched"),
    ] {
        gate.review(&format!("/{route}"), &fixture(name));
        let labels = [("route", route), ("kind", "AutoscalingRunnerSet"), ("outcome", outcome)];
        assert_eq!(gate.count("runner_gate_reviews_total", &labels), 1, "{outcome}");
    }
    assert_eq!(gate.count("runner_gate_review_duration_seconds_count", &[("route", "validate")]), 3);
    assert_eq!(gate.count("runner_gate_findings_total", &[("severity", "error")]), 4);
    let labels = [("rule", "runner/restart-policy"), ("severity", "warning")];
    assert_eq!(gate.count("runner_gate_findings_total", &labels), 1);
}

#[test]
fn a_caller_cannot_add_series() {
    let gate = Gate::dev("");
    gate.review("/validate", &creating(&json!({"apiVersion": "example.com/v1", "kind": "Invented"})));
    gate.https().get("/invented");
    assert_eq!(gate.count("runner_gate_reviews_total", &[]), 1);
    assert!(!gate.admin.get("/metrics").text.to_lowercase().contains("invented"));
}

#[test]
fn no_env_value_or_argument_reaches_a_log_or_an_answer() {
    let gate = Gate::dev_with("", |command| _ = command.env("RUST_LOG", "trace"));
    for container in [
        "image: 'a b', env: [{name: TOKEN, value: s3cret}], args: [s3cret]",
        "env: [{name: TOKEN=s3cret}]",
        "env: [{name: TOKEN, value: s3cret, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]",
        "env: [{name: TOKEN, value: [s3cret]}]",
        "env: [TOKEN=s3cret]",
        "env: {TOKEN: s3cret}",
        "command: login s3cret",
    ] {
        for object in [scale_set("a", &template(container)), runner_pod("a", &template(container))] {
            let answers = ["/validate", "/mutate"].map(|route| gate.review(route, &creating(&object)));
            assert_eq!(answers[0]["allowed"], false, "{container}");
            assert!(!json!(answers).to_string().contains("s3cret"), "{answers:?}");
        }
    }
    assert!(gate.log().contains("node/image-reference"), "denials are logged");
    assert!(!gate.log().contains("s3cret"), "{}", gate.log());
}

#[test]
fn a_name_cannot_forge_a_log_line() {
    let gate = Gate::dev("");
    let name = "a\n{\"message\": \"forged\"}\n\u{1b}[2J";
    let changes = json!({"request": {"name": name, "namespace": name, "object": {"metadata": {"name": name}}}});
    gate.review("/validate", &merged(fixture("scale-set-four-faults"), &changes));
    assert!(gate.log().contains("api/volume-mount"));
    assert_eq!(gate.logged("forged"), 0);
    assert!(!gate.log().contains('\u{1b}'));
}

#[test]
fn dev_makes_its_certificates_once_and_shows_how_to_call_it() {
    let first = Gate::dev("");
    let certs = first.dir.join("certs");
    let ca = read(&certs.join("ca.crt"));
    assert_eq!(certs.join("tls.key").metadata().unwrap().permissions().mode() & 0o077, 0, "the key is private");
    crate::support::eventually("dev prints a curl line", || first.log().contains("curl "));
    first.signal("TERM");
    assert!(first.wait().success());

    let second = Gate::dev_with("", |command| _ = command.arg("--cert-dir").arg(&certs));
    assert_eq!(read(&certs.join("ca.crt")), ca);
    for name in [None, Some("localhost")] {
        assert!(Client::tls(&second.address, &ca, name).is_ok("/healthz"), "{name:?}");
    }
}
