//! The fixtures, and the recorded verdicts of an API server.

use serde_json::{Value, json};

use crate::support::fixtures::VERDICTS;
use crate::support::objects::{assert_response, creating, errors, pod, scale_set, template};
use crate::support::{Gate, fixture, items, project_path, read, text};

#[test]
fn each_fixture_shows_what_its_name_says() {
    let gate = Gate::dev("");
    for (name, errors, warnings) in VERDICTS {
        println!("{name}");
        assert_response(&gate.review("/validate", &fixture(name)), errors, warnings);
    }
}

#[test]
fn no_fixture_goes_untested() {
    for entry in std::fs::read_dir(project_path("tests/fixtures")).unwrap() {
        let path = entry.unwrap().path();
        assert!(VERDICTS.iter().any(|(name, ..)| path.ends_with(format!("{name}.json"))), "{}", path.display());
    }
}

#[test]
fn the_message_and_the_causes_of_a_denial_each_stand_alone() {
    let status = &Gate::dev("").review("/validate", &fixture("scale-set-four-faults"))["status"];
    assert_eq!((&status["code"], &status["reason"]), (&json!(422), &json!("Invalid")));
    assert_eq!(items(&status["details"]["causes"]).len(), 4);
    for cause in items(&status["details"]["causes"]) {
        let finding = format!("{}: {}", text(&cause["field"]), text(&cause["message"]));
        assert!(text(&status["message"]).contains(&finding), "{finding}");
    }
    for fix in ["did you mean \"work\"?", "write 512Mi", "lowercase", "raise the limit"] {
        assert!(text(&status["message"]).contains(fix), "{fix}");
    }
}

#[test]
fn a_character_that_is_hard_to_see_is_named() {
    let response = Gate::dev("").review("/validate", &fixture("scale-set-typographic-quotes"));
    assert!(text(&response["status"]["message"]).contains("a typographic quote (U+201C)"), "{response}");
}

#[test]
fn unknown_kinds_and_fields_pass_and_other_pods_get_no_runner_rules() {
    let gate = Gate::dev("");
    let validate = |object: &Value| gate.review("/validate", &creating(object));
    assert_response(&validate(&json!({"apiVersion": "example.com/v1", "kind": "Runner", "spec": 1})), &[], &[]);
    assert_response(&validate(&scale_set("a", &template("fromTheFuture: {a: [1]}"))), &[], &[]);
    assert_response(&validate(&pod("web", &json!({}), &template("name: web"))), &[], &[]);
    let broken = pod("web", &json!({}), &template("name: web, image: 'a b'"));
    assert_response(&validate(&broken), &["node/image-reference spec.containers[0].image"], &[]);
}

#[test]
fn templates_get_the_recorded_verdicts_of_an_api_server() {
    let gate = Gate::dev_with("", |command| _ = command.args(["--kube-version", "1.34"]));
    let recording = read(&project_path("tests/data/pod-verdicts.jsonl"));
    let cases: Vec<Value> = recording.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(cases.len() > 1800);
    let disagrees = |case: &&Value| {
        let mut template = cases[0]["base"].clone();
        json_patch::patch(&mut template, &[serde_json::from_value(case["edit"].clone()).unwrap()]).unwrap();
        let response = gate.review("/validate", &creating(&scale_set("a", &template)));
        errors(&response["status"]).iter().any(|error| error.starts_with("api/")) != (case["code"] != 201)
    };
    let disagreements: Vec<String> = cases[1..].iter().filter(disagrees).map(Value::to_string).collect();
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}
