//! Requests that are not what an API server would send.

use serde_json::{Value, json};

use crate::support::objects::{assert_response, creating, runner_pod, scale_set, template};
use crate::support::{Gate, fixture, items, merged, text};

const JSON: &str = "application/json";

#[test]
fn a_body_that_is_no_review_gets_400_and_the_cause() {
    let gate = Gate::dev("");
    let request = |changes: Value| merged(fixture("scale-set-valid"), &json!({"request": changes})).to_string();
    let bodies: [(Vec<u8>, &str); 9] = [
        ("".into(), "EOF"),
        ("{\"request\": ".into(), "EOF"),
        ("kind: AdmissionReview".into(), "line 1"),
        (vec![b'{', 0xff, b'}'], "UTF-8"),
        ("{}".into(), "request"),
        (scale_set("a", &template("")).to_string().into(), "AutoscalingRunnerSet"),
        (request(json!({"uid": null})).into(), "uid"),
        (request(json!({"kind": 5})).into(), "request.kind"),
        (request(json!({"operation": "CRATE"})).into(), "request.operation"),
    ];
    for route in ["/validate", "/mutate"] {
        for (body, cause) in &bodies {
            let reply = gate.https().send("POST", route, JSON, body.clone());
            assert!(reply.code == 400 && reply.text.contains(cause), "{cause}: {reply:?}");
        }
    }
    assert_eq!(gate.count("runner_gate_rejected_requests_total", &[("code", "400")]), 18);
}

#[test]
fn the_content_type_method_and_path_must_fit() {
    let gate = Gate::dev("");
    let code = |method, path, content_type| {
        gate.https().send(method, path, content_type, fixture("scale-set-valid").to_string()).code
    };
    assert_eq!(code("POST", "/validate", "application/json; charset=utf-8"), 200);
    assert_eq!(code("POST", "/validate?timeout=5s", "Application/JSON"), 200);
    for content_type in ["", "text/plain", "application/x-www-form-urlencoded", "application/jsonx"] {
        assert_eq!(code("POST", "/validate", content_type), 415, "{content_type}");
    }
    assert_eq!(code("PUT", "/validate", JSON), 405);
    assert_eq!(code("POST", "/other", JSON), 404);
}

#[test]
fn the_limit_is_7_mib() {
    let gate = Gate::dev("");
    let padded = |length| {
        let mut body = fixture("scale-set-valid").to_string().into_bytes();
        body.resize(length, b' ');
        body
    };
    assert_eq!(gate.https().send("POST", "/validate", JSON, padded(7 << 20)).code, 200);
    assert_eq!(gate.https().send("POST", "/validate", JSON, padded((7 << 20) + 1)).code, 413);
    assert_response(&gate.review("/validate", &fixture("scale-set-valid")), &[], &[]);
}

#[test]
fn an_object_that_does_not_parse_gets_a_response_with_the_field() {
    let gate = Gate::dev("");
    for (container, field) in [
        ("env: [{name: DEBUG, value: true}]", "env[0].value"),
        ("command: run.sh", "command"),
        ("ports: [{containerPort: '80'}]", "ports[0].containerPort"),
        ("securityContext: [{runAsUser: 1}]", "securityContext"),
        ("resources: {limits: {cpu: [1]}}", "resources.limits.cpu"),
    ] {
        let template = template(container);
        for (object, root) in [(scale_set("a", &template), "spec.template.spec"), (runner_pod("a", &template), "spec")]
        {
            let error = format!("api/malformed {root}.containers[0].{field}");
            assert_response(&gate.review("/validate", &creating(&object)), &[&error], &[]);
            assert_eq!(gate.review("/mutate", &creating(&object)), json!({"uid": "test", "allowed": true}));
        }
    }
    let not_a_map = merged(fixture("scale-set-valid"), &json!({"request": {"object": "text"}}));
    assert_response(&gate.review("/validate", &not_a_map), &["api/malformed object"], &[]);
}

#[test]
fn a_review_written_by_hand_works() {
    let object = json!({"spec": {"containers": [{"name": "runner", "image": null, "env": null}]}});
    let review = json!({"request": {"uid": "1", "kind": {"kind": "Pod"}, "operation": "CREATE", "object": object}});
    assert_response(&Gate::dev("").review("/validate", &review), &["api/image spec.containers[0].image"], &[]);
}

#[test]
fn deep_nesting_is_answered() {
    let gate = Gate::dev("");
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    for object in [scale_set("a", &template("more: DEEP")), runner_pod("a", &template("more: DEEP"))] {
        for route in ["/validate", "/mutate"] {
            let reply =
                gate.https().send("POST", route, JSON, creating(&object).to_string().replace("\"DEEP\"", &deep));
            assert_eq!(reply.ok()["response"]["allowed"], true);
        }
    }
}

#[test]
fn a_denial_is_bounded_and_counts_what_it_leaves_out() {
    let mut broken = template("");
    let mount = |index| json!({"name": "x".repeat(500), "mountPath": format!("/{index}")});
    broken["spec"]["containers"][0]["volumeMounts"] = (0..3000).map(mount).collect();
    let response = Gate::dev("").review("/validate", &creating(&scale_set("a", &broken)));
    let shown = items(&response["status"]["details"]["causes"]).len() - 1;
    assert!(text(&response["status"]["message"]).ends_with(&format!("{} more findings left out", 3000 - shown)));
    assert!(response.to_string().len() < 100 * 1024);
}

#[test]
fn a_value_cannot_pass_for_a_refusal_that_controllers_match_on() {
    let gate = Gate::dev("");
    for phrase in ["exceeded quota:", "violates PodSecurity"] {
        let response = gate.review("/validate", &creating(&runner_pod("a", &template(&format!("image: '{phrase}'")))));
        assert_eq!(response["allowed"], false);
        assert!(!response.to_string().contains(phrase), "{response}");
    }
}
