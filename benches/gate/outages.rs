//! Pods that fail and are deleted at once, while the watcher is in trouble. Each must still get its Event.

use std::collections::HashSet;
use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::measure::{Targets, columns};
use crate::scale::fleet::Fleet;
use crate::support::{Cluster, Fault, Gate, Install, Proxy, Release, eventually, text};

const FAILURES: usize = 120;
const PAUSE: Duration = Duration::from_millis(250);
/// How long the last Events may take once the trouble is over.
const CATCHING_UP: Duration = Duration::from_secs(45);

/// It is told how many pods have failed so far, and gets the proxy and the replicas.
type Trouble = fn(usize, &Proxy, &[Gate]);

const TROUBLES: [(&str, Trouble); 3] = [
    ("Lost with watches cut every 5 s", |failed, proxy, _| {
        if failed % 20 == 10 {
            proxy.cut_watches();
        }
    }),
    ("Lost with a fifth of all calls refused with 429", |failed, proxy, _| {
        if failed == 0 {
            let random = Mutex::new(fastrand::Rng::with_seed(1));
            proxy.inject(Fault::Status(429), move |_| random.lock().unwrap().u8(..5) == 0);
        }
    }),
    ("Lost over two take-overs", |failed, _, replicas| {
        if failed == 10 || failed == 70 {
            let is_leader = |gate: &&Gate| gate.exited().is_none() && gate.count("runner_gate_leader", &[]) == 1;
            eventually("a replica leads", || replicas.iter().find(is_leader)).signal("KILL");
        }
    }),
];

pub fn run(targets: &mut Targets) {
    println!("{FAILURES} pods fail in each row, four a second\n");
    let measure = |release: Release| Vec::from(TROUBLES.map(|(label, trouble)| (label, lost(&release, trouble))));
    let mut runs = vec![("This build", measure(Release::built()))];
    runs.extend(Release::earlier().map(|earlier| ("Earlier release", measure(earlier))));
    columns(&runs);
    for (label, lost) in &runs[0].1 {
        targets.at_most(label, *lost, 0.0);
    }
}

fn lost(release: &Release, trouble: Trouble) -> f64 {
    let cluster = Cluster::shared();
    let fleet = Fleet::new(&cluster, 4);
    let install = Install::of_release(release.clone(), &cluster, &json!({"namespaces": fleet.namespaces}));
    let proxy = Proxy::new(&cluster);
    let kubeconfig = proxy.kubeconfig(&cluster, &install.token, &install.name);
    let replicas = [(); 3].map(|()| {
        install.serve_with(|command| {
            command.env("KUBECONFIG", &kubeconfig).args(["--lease-duration", "6s"]);
        })
    });
    eventually("a replica watches", || replicas.iter().any(|gate| gate.logged("watching") > 0));
    sleep(Duration::from_secs(3));

    for failed in 0..FAILURES {
        trouble(failed, &proxy, &replicas);
        let runner = fleet.add();
        sleep(PAUSE);
        runner.fail_briefly();
    }
    proxy.heal();
    let (api, deadline) = (cluster.api.within(&fleet.namespaces[0]), Instant::now() + CATCHING_UP);
    loop {
        let events = api.list("Event");
        let about_runners = events.iter().filter(|event| {
            event["involvedObject"]["kind"] == "EphemeralRunner" && text(&event["message"]).starts_with("StartError")
        });
        let recorded: HashSet<&str> = about_runners.map(|event| text(&event["involvedObject"]["name"])).collect();
        if recorded.len() == FAILURES || Instant::now() > deadline {
            return (FAILURES - recorded.len()) as f64;
        }
        sleep(Duration::from_secs(1));
    }
}
