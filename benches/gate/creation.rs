//! What the webhooks add to the creation of a runner Pod through a real API server.

use serde_json::json;

use crate::measure::{Targets, milliseconds, percentile, table, version};
use crate::shapes::usual_template;
use crate::support::objects::runner_pod;
use crate::support::{Cluster, Install, Release, Scene, eventually, merged};

const ROUNDS: usize = 10;
const PODS: usize = 100;

pub fn run(targets: &mut Targets) {
    println!("{}\n", version("kube-apiserver", "--version"));
    // The watcher runs throughout, so the difference is the webhooks' alone.
    let cluster = Cluster::private();
    let api = cluster.namespace("runners");
    let install = Install::of_release(Release::built(), &cluster, &json!({"namespaces": [api.namespace]}));
    let scene = Scene { gate: install.serve(&[]), api, install };
    // ARC copies the policy from the EphemeralRunner, which has it by then. Other pods are still patched.
    let policies = [json!("Never"), json!(null)];
    let [from_arc, unset] =
        policies.map(|policy| merged(usual_template(), &json!({"spec": {"restartPolicy": policy}})));
    let cases =
        [("no webhook", &from_arc, 0), ("a pod from ARC", &from_arc, 1), ("a pod that needs the patch", &unset, 2)];
    let calls = || scene.gate.count("runner_gate_reviews_total", &[]);
    let mut samples = [Vec::new(), Vec::new(), Vec::new()];
    for round in 0..ROUNDS {
        for ((_, template, calls_per_pod), samples) in cases.iter().zip(&mut samples) {
            if *calls_per_pod == 0 {
                scene.install.unregister();
            } else {
                scene.register();
            }
            eventually("the registration takes effect", || {
                let before = calls();
                let pod = scene.api.dry_run(&runner_pod("probe", &unset)).ok();
                let hooked = *calls_per_pod > 0;
                (pod["spec"]["restartPolicy"] == "Never") == hooked && calls() - before == if hooked { 2 } else { 0 }
            });
            let before = calls();
            for index in 0..PODS {
                let pod = runner_pod(&format!("runner-{round}-{calls_per_pod}-{index}"), template);
                samples.push(milliseconds(|| drop(scene.api.create(&pod))));
            }
            assert_eq!(calls() - before, calls_per_pod * PODS as u64);
        }
    }
    table(&["Pod creation", "Calls", "Median (ms)", "p99 (ms)"]);
    let figures = samples.map(|samples| [50, 99].map(|percent| percentile(samples.iter().copied(), percent)));
    for ((name, _, calls_per_pod), [median, p99]) in cases.iter().zip(figures) {
        println!("| {name} | {calls_per_pod} | {median:.2} | {p99:.2} |");
    }
    targets.at_most("milliseconds added to the median of a pod from ARC", figures[1][0] - figures[0][0], 2.5);
}
