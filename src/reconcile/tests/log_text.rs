//! No text from a log reaches anything that is written.

use fastrand::Rng;
use serde_json::json;

use super::fixtures::{merged, with_state};
use super::simulation::Simulation;

/// Lines that are recognised, and ways in which a secret is printed. `@` stands for the secret.
const LINES: &[&str] = &[
    "password: @",
    "{\"token\": \"@\"}",
    "DB_PASS=@",
    "+ docker login -p @",
    "@==\n-----END PRIVATE KEY-----",
    "@",
    "Current runner version: '@'",
    "Current runner version: '2.336.0-@'",
    "Listening for Jobs @",
    "Running job: @",
    "Job @ completed with result: Failed",
    "Runner connect error: @. Retrying until reconnected.",
    "An error occurred: Runner version @ is deprecated and cannot receive messages.",
    "Application returned an error: POST https://me:@@proxy.example/@ failed: 401 @",
    "error: dial tcp: lookup @: no such host",
    "sh: @: not found",
    "Exiting with unknown error code: @",
];

fn run(seed: u64, keeps_text: bool) -> (Simulation, String) {
    let mut random = Rng::with_seed(seed);
    let secret: String = std::iter::repeat_with(|| random.lowercase()).take(12).collect();
    let mut simulation = Simulation::with_scale_set("cleanup: {grace: {RunnerNotConnected: 10s}}");
    simulation.writes = Some(String::new());
    let annotations = json!({"runner-gate.io/keep-log-text": keeps_text.then_some("true")});
    simulation.change("AutoscalingRunnerSet/ci", &json!({"metadata": {"annotations": annotations}}));
    simulation.scale(2, 1);
    for index in 0..8 {
        let lines = (0..random.usize(1..6)).map(|_| LINES[random.usize(..LINES.len())].replace('@', &secret));
        simulation.log = Some(lines.collect::<Vec<_>>().join("\n"));
        let name = format!("r{index}");
        let (runner, pod) = match random.u8(..3) {
            0 => (serde_json::Value::Null, merged(simulation.listener(), &json!({"metadata": {"uid": name}}))),
            1 => simulation.add_busy_runner(&name),
            _ => simulation.add_working_runner(&name),
        };
        simulation.run_for([1, 200][random.usize(..2)]);
        let pod = with_state(merged(pod, &json!({"status": null})), "Failed", &simulation.exited(random.u8(..2)));
        simulation.put(&pod);
        simulation.run_for(15);
        simulation.delete(&pod);
        if !runner.is_null() {
            simulation.delete(&runner);
        }
    }
    (simulation, secret)
}

#[test]
fn by_default_no_write_holds_text_from_a_log() {
    for seed in 0..100 {
        let (simulation, secret) = run(seed, false);
        let written = format!("{} {:?}", simulation.writes.as_ref().unwrap(), simulation.observations);
        assert!(simulation.logs_read > 0 && written.contains("conditions"), "seed {seed} shows nothing");
        assert!(!written.contains(&secret), "seed {seed}: {written}");
    }
}

#[test]
fn a_pool_that_asks_for_it_gets_its_runners_last_lines_in_its_report_alone() {
    let mut kept = 0;
    for seed in 0..20 {
        let (simulation, secret) = run(seed, true);
        let mut status = simulation.status("ci").clone();
        for failure in &mut status.recent_failures {
            assert!(failure.log.is_empty() || failure.runner != "ci-listener");
            kept += usize::from(std::mem::take(&mut failure.log).concat().contains(&secret));
        }
        assert!(!json!(status).to_string().contains(&secret), "seed {seed}");
        assert!(simulation.events.iter().all(|(_, notice)| !notice.text.contains(&secret)), "seed {seed}");
    }
    assert!(kept > 0);
}
