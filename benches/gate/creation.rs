//! What both webhooks add to the creation of a runner Pod through a real API server.

use serde_json::json;

use crate::measure::{Targets, milliseconds, percentile, table, version};
use crate::shapes::usual_template;
use crate::support::objects::runner_pod;
use crate::support::{Cluster, Scene, eventually};

const ROUNDS: usize = 4;
const PODS: usize = 250;

pub fn run(targets: &mut Targets) {
    println!("{}\n", version("kube-apiserver", "--version"));
    // The watcher runs throughout, so the difference is the webhooks' alone.
    let scene = Scene::unregistered(&Cluster::private(), &json!({}), &[]);
    let mut template = usual_template();
    // As ARC sends it, so that it is patched.
    template["spec"]["restartPolicy"].take();
    let policy = || scene.api.dry_run(&runner_pod("probe", &template)).ok()["spec"]["restartPolicy"].clone();
    let mut samples = [Vec::new(), Vec::new()];
    for round in 0..2 * ROUNDS {
        let hooked = round % 2 == 1;
        if hooked {
            scene.register();
        } else {
            scene.install.unregister();
        }
        let calls = || scene.gate.count("runner_gate_reviews_total", &[]);
        let (calls_per_pod, stored) = if hooked { (2, "Never") } else { (0, "Always") };
        eventually("the registration takes effect", || {
            let before = calls();
            policy() == stored && calls() - before == calls_per_pod
        });
        let before = calls();
        for index in 0..PODS {
            let pod = runner_pod(&format!("runner-{round}-{index}"), &template);
            samples[usize::from(hooked)].push(milliseconds(|| drop(scene.api.create(&pod))));
        }
        assert_eq!(calls() - before, calls_per_pod * PODS as u64);
    }
    table(&["Pod creation", "Median (ms)", "p99 (ms)"]);
    let [without, with] = samples.map(|samples| [50, 99].map(|percent| percentile(samples.iter().copied(), percent)));
    for (name, [median, p99]) in [("no webhook", without), ("both webhooks", with)] {
        println!("| {name} | {median:.2} | {p99:.2} |");
    }
    targets.at_most("milliseconds added to the median", with[0] - without[0], 5.0);
}
