//! Ten times the input should cost about ten times the time.

use serde_json::{Value, json};

use crate::measure::{Targets, milliseconds, percentile, table};
use crate::shapes::{legacy, list, pipeline_run, pool, template};
use crate::support::Gate;
use crate::support::objects::{IMAGE, creating, runner_pod, updating};
use crate::support::wire::Dialer;

const SIZES: [usize; 2] = [300, 3000];
const REPEATS: usize = 15;

/// A name, whether the review is allowed, and the review of a given size.
type Input = (&'static str, bool, fn(usize) -> Value);

const INPUTS: [Input; 10] = [
    ("containers in a Pod", true, |n| creating(&runner_pod("a", &containers(n)))),
    ("containers in a scale set", true, |n| creating(&pool(&containers(n)))),
    ("env entries", true, |n| creating(&pool(&template(&json!({"env": env(n)}), &json!({}))))),
    ("volumes, each mounted", true, |n| creating(&pool(&mounted(n, "cache")))),
    ("volumes, each mount misspelt", false, |n| creating(&pool(&mounted(n, "cahce")))),
    ("misspelt mounts, in an update that adds one", false, |n| {
        let old = pool(&mounted(n, "cahce"));
        let mut new = old.clone();
        let list = new["spec"]["template"]["spec"]["containers"][0]["volumeMounts"].as_array_mut().unwrap();
        list.insert(0, json!({"name": "new", "mountPath": "/new"}));
        updating(&old, &new)
    }),
    ("legacy ARC: sidecars", true, |n| creating(&legacy("Runner", &json!({"sidecarContainers": sidecars(n)})))),
    ("legacy ARC: volumes, each mount misspelt", false, |n| {
        creating(&legacy("Runner", &json!({"volumes": volumes(n), "volumeMounts": mounts(n, "cahce")})))
    }),
    ("legacy ARC: claim templates", true, |n| {
        let claims = list(n, |i| json!({"metadata": {"name": format!("cache-{i}")}}));
        let template = template(&json!({"volumeMounts": mounts(n, "cache")}), &json!({}));
        creating(&legacy("RunnerSet", &json!({"volumeClaimTemplates": claims, "template": template})))
    }),
    ("Tekton: pod templates, each faulty", false, |n| creating(&pipeline_run(n, &json!({"dnsPolicy": "Defualt"})))),
];

fn sidecars(count: usize) -> Value {
    list(count, |i| json!({"name": format!("c{i}"), "image": IMAGE, "resources": {"limits": {"memory": "1Gi"}}}))
}

fn containers(count: usize) -> Value {
    let mut containers = sidecars(count);
    containers[0]["name"] = "runner".into();
    json!({"spec": {"containers": containers}})
}

fn env(count: usize) -> Value {
    list(count, |i| json!({"name": format!("VARIABLE_{i}"), "value": "value"}))
}

fn volumes(count: usize) -> Value {
    list(count, |i| json!({"name": format!("cache-{i}"), "emptyDir": {}}))
}

fn mounts(count: usize, prefix: &str) -> Value {
    list(count, |i| json!({"name": format!("{prefix}-{i}"), "mountPath": format!("/cache/{i}")}))
}

fn mounted(count: usize, prefix: &str) -> Value {
    template(&json!({"volumeMounts": mounts(count, prefix)}), &json!({"volumes": volumes(count)}))
}

pub fn run(targets: &mut Targets) {
    let gate = Gate::dev("");
    let mut wire = Dialer::to(&gate).connect().unwrap();
    let (mut steepest, mut longest) = (0.0_f64, 0);
    table(&["Input", "300 (ms)", "3,000 (ms)", "Factor"]);
    for (name, allowed, review) in INPUTS {
        let bodies = SIZES.map(|size| {
            let body = review(size).to_string();
            let reply = wire.post("/validate", &body).unwrap();
            assert!(
                reply.json["response"]["allowed"] == allowed && !reply.text.contains("too-large"),
                "{}",
                reply.text
            );
            assert!(allowed || reply.text.contains("left out"), "{}", reply.text);
            longest = longest.max(reply.text.len());
            body
        });
        // The sizes take turns, so that a slow spell of the machine hits both alike.
        let mut time = |body: &String| milliseconds(|| drop(wire.post("/validate", body).unwrap()));
        let rounds = [(); REPEATS].map(|()| bodies.each_ref().map(&mut time));
        let [small, large] = [0, 1].map(|size| percentile(rounds.map(|round| round[size]), 50));
        println!("| {name} | {small:.2} | {large:.2} | {:.1} |", large / small);
        steepest = steepest.max(large / small);
    }
    // Quadratic work would give 100. The margin is for the larger input's falling out of the CPU's caches.
    targets.at_most("largest factor", steepest, 20.0);
    targets.at_most("longest answer in KiB", longest as f64 / 1024.0, 100.0);
}
