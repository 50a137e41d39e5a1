//! The `api/` rules against a live API server's dry run, on seeded variations of several pods.
//!
//! For a longer search: `RUNNER_GATE_TEST_CASES=50000 RUNNER_GATE_TEST_SEED=7 tests/cluster.sh differential`.

use serde_json::{Value, json};

use super::variations::Variations;
use crate::support::objects::{creating, errors, template};
use crate::support::{Api, Cluster, Gate, Reply, merged, text};

/// The version on which every seed pod is valid.
const SEED_VERSION: u32 = 34;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

struct Judges {
    api: Api,
    gate: Gate,
}

impl Judges {
    /// The API server's answer, and our `api/` errors.
    fn judge(&self, pod: &Value) -> (Reply, Vec<String>) {
        let mut pod = merged(pod.clone(), &json!({"apiVersion": "v1", "kind": "Pod"}));
        // These come from the controller and from the ServiceAccount plugin, not from a template.
        for (part, keys) in [("metadata", ["generateName", "name"]), ("spec", ["serviceAccountName", "serviceAccount"])]
        {
            if keys.iter().all(|key| text(&pod[part][key]).is_empty()) {
                pod[part][keys[0]] = "default".into();
            }
        }
        let reply = self.api.dry_run(&pod);
        assert!(matches!(reply.code, 201 | 400 | 422), "no verdict on {pod}: {}", reply.text);
        let mut errors = errors(&self.gate.review("/validate", &creating(&pod))["status"]);
        errors.retain(|error| error.starts_with("api/"));
        (reply, errors)
    }
}

/// Pods on both sides of the limits that are too large for an edit to meet.
fn at_size_limits() -> impl Iterator<Item = Value> {
    [0, 1].into_iter().flat_map(|over| {
        let long = |length: usize| "a".repeat(length + over);
        let context = |context: Value| json!({"spec": {"securityContext": context}});
        let searches: Vec<String> = std::iter::repeat_n("a".repeat(250), 8).chain([long(40)]).collect();
        [
            json!({"metadata": {"annotations": {"a": long(256 * 1024 - 1)}}}),
            json!({"spec": {"dnsConfig": {"searches": searches}}}),
            context(json!({"appArmorProfile": {"type": "Localhost", "localhostProfile": long(4095)}})),
            context(json!({"windowsOptions": {"gmsaCredentialSpec": long(64 * 1024)}})),
        ]
        .map(|fields| merged(template(""), &fields))
    })
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn the_api_rules_agree_with_the_api_server() {
    // These plugins refuse a pod for what the cluster lacks, before it is validated.
    let cluster = Cluster::bare(&["--disable-admission-plugins=ServiceAccount,Priority,RuntimeClass"]);
    let minor = cluster.minor_version();
    let gate = Gate::dev_with("", |command| _ = command.arg(format!("--kube-version=1.{minor}")));
    let judges = Judges { api: cluster.namespace("differential"), gate };
    let variations = Variations::load();
    let mut seeds = variations.seeds.clone();
    seeds.retain(|seed| {
        let (reply, errors) = judges.judge(seed);
        assert!(
            errors.is_empty() == reply.is_success() && (reply.is_success() || minor != SEED_VERSION),
            "{seed}: {errors:?} {}",
            reply.message()
        );
        reply.is_success()
    });

    for pod in at_size_limits() {
        let (reply, errors) = judges.judge(&pod);
        assert_eq!(reply.is_success(), errors.is_empty(), "{errors:?} {}", reply.message());
    }

    let mut rng = fastrand::Rng::with_seed(setting("RUNNER_GATE_TEST_SEED", 1));
    let cases = setting("RUNNER_GATE_TEST_CASES", 2000);
    let (mut accepted, mut disagreements) = (0, Vec::new());
    // An accepted variation is edited further, which leads to combinations that no seed has.
    let mut start = seeds[0].clone();
    for _ in 0..cases {
        if rng.u8(..6) == 0 {
            start = rng.choice(&seeds).unwrap().clone();
        }
        let mut pod = start.clone();
        for _ in 0..rng.choice([1, 1, 1, 1, 2, 3]).unwrap() {
            let edit = serde_json::from_value(variations.edit(&mut rng, &pod)).unwrap();
            json_patch::patch(&mut pod, &[edit]).unwrap();
        }
        let (reply, errors) = judges.judge(&pod);
        if reply.is_success() != errors.is_empty() {
            disagreements.push(format!("we: {errors:?}\nserver: {} {}\npod: {pod}", reply.code, reply.message()));
        } else if reply.is_success() {
            (accepted, start) = (accepted + 1, pod);
        }
    }

    println!("{cases} cases, {accepted} accepted by both, {} disagreements", disagreements.len());
    assert!(accepted > cases / 5 && accepted < cases * 4 / 5, "the variations are lopsided");
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n\n"));
}
