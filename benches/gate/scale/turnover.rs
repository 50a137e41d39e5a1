//! Many runners come and go, one in ten of them stuck. The watcher must keep nothing of them.

use serde_json::json;

use super::PATIENCE;
use super::fleet::{Fleet, in_parallel};
use crate::measure::{Targets, resident_mib, table};
use crate::support::{Cluster, Install, Release};

const WAVE: usize = 500;
const WAVES_IN_A_QUARTER: usize = 10;

pub fn run(targets: &mut Targets) {
    let cluster = Cluster::private();
    let fleet = Fleet::new(&cluster, 50);
    let values = json!({"namespaces": fleet.namespaces, "cleanup": {"grace": {"likely": "24h"}}});
    let install = Install::of_release(Release::built(), &cluster, &values);
    let gate = install.serve(&[]);
    gate.await_logged("watching", PATIENCE);
    table(&["Runners that have come and gone", "Memory (MiB)"]);
    let marks = [1, 2, 3, 4].map(|quarter| {
        for _ in 0..WAVES_IN_A_QUARTER {
            let runners = in_parallel(0..WAVE, |index| {
                let runner = fleet.add();
                if index % 10 == 0 {
                    runner.get_stuck();
                } else {
                    runner.start();
                }
                runner
            });
            in_parallel(0..WAVE, |index| runners[index].remove());
        }
        let memory = resident_mib(gate.id());
        println!("| {} | {memory:.1} |", quarter * WAVES_IN_A_QUARTER * WAVE);
        memory
    });
    targets.at_most("MiB gained after the first quarter", marks[3] - marks[0], 2.0);
}
