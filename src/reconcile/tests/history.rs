//! What a report remembers of jobs and episodes.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::fixtures::{merged, with_state};
use super::simulation::Simulation;
use crate::model::phase::Phase;
use crate::reconcile::report::history::start_percentile;
use crate::reconcile::{Observation, Role};

impl Simulation {
    fn finish(&mut self, (runner, pod): (Value, Value), code: u8) {
        let pod = with_state(merged(pod, &json!({"status": null})), "Failed", &self.exited(code));
        self.put(&pod);
        self.run_for(0);
        self.dismiss(&(runner, pod));
    }

    fn episodes(&self) -> Vec<(String, Option<i64>)> {
        let episodes = self.status("ci").history.episodes.iter().rev();
        episodes.map(|it| (it.kind.to_string(), it.to.map(|to| to.duration_since(it.from).as_secs()))).collect()
    }
}

#[test]
fn a_slow_start_is_kept_by_phase_whatever_the_nodes_clock_says() {
    let mut simulation = Simulation::with_scale_set("{}");
    let node_time = json!(simulation.now - SignedDuration::from_hours(1));
    let pod = simulation.add_unschedulable_runner("a");
    let pod =
        merged(pod, &json!({"spec": {"nodeName": "n1", "initContainers": [{"name": "warm-cache"}]}, "status": null}));
    let running = json!({"running": {"startedAt": node_time}});
    let ended = json!({"terminated": {"exitCode": 0, "startedAt": node_time, "finishedAt": node_time}});
    let idle = json!({"waiting": {"reason": "PodInitializing"}});
    for (seconds, init, runner) in [(4, &idle, &idle), (2, &running, &idle), (230, &ended, &running)] {
        simulation.run_for(seconds);
        let status = json!({
            "initContainerStatuses": [{"name": "warm-cache", "state": init}],
            "containerStatuses": [{"name": "runner", "state": runner}],
        });
        simulation.put(&merged(pod.clone(), &json!({"status": status})));
    }
    simulation.run_for(2);
    let runner = simulation.give_job(&simulation.stored("EphemeralRunner/a").clone());
    simulation.run_for(20);
    simulation.finish((runner, pod), 0);
    simulation.run_for(3600);

    let history = &simulation.status("ci").history;
    let job = &history.recent_jobs[0];
    let phases = [
        (Phase::Scheduling, 4),
        (Phase::Preparing, 2),
        (Phase::Initializing, 230),
        (Phase::Connecting, 2),
        (Phase::Busy, 20),
    ];
    assert_eq!(job.phases.spent().collect::<Vec<_>>(), phases);
    assert_eq!((&*job.slowest_container, job.ended_at.is_some()), ("warm-cache", true));
    assert_eq!((history.hours[0].jobs, start_percentile(history.hours.iter(), 50)), (1, Some(238)));
    assert!(matches!(
        simulation.observations[..],
        [Observation::Started(_), Observation::Ended { outcome: "JobEnded", .. }]
    ));

    simulation.run_for(24 * 3600);
    simulation.plan_everything();
    simulation.run_for(1);
    assert!(simulation.status("ci").history.recent_jobs.is_empty());
}

#[test]
fn a_quick_job_is_counted_with_no_write_or_read_of_its_own() {
    let mut simulation = Simulation::with_scale_set("{}");
    let mut costs = Vec::new();
    for name in ["a", "b", "c"] {
        let before = (simulation.report_writes, simulation.logs_read);
        let runner = simulation.add_busy_runner(name);
        simulation.run_for(45);
        simulation.finish(runner, 0);
        simulation.run_for(60);
        costs.push((simulation.report_writes - before.0, simulation.logs_read - before.1));
    }
    assert_eq!(costs[1..], [(2, 0); 2], "the count of working runners goes up and down");
    let history = &simulation.status("ci").history;
    assert_eq!((history.recent_jobs.len(), history.hours[0].jobs, simulation.events.len()), (0, 3, 0));
}

#[test]
fn interrupted_jobs_outlast_start_failures_and_a_change_of_leader() {
    let mut simulation = Simulation::with_scale_set("cleanup: {mode: 'off'}");
    let runners: Vec<_> = (0..9).map(|index| simulation.add_busy_runner(&format!("job-{index}"))).collect();
    simulation.run_for(60);
    simulation.role = Role::Standby;
    simulation.stand_down();
    simulation.run_for(1);
    for runner in runners {
        simulation.finish(runner, 137);
    }
    simulation.run_for(15);
    simulation.take_over();
    (0..40).for_each(|index| drop(simulation.add_stuck_runner(&format!("stuck-{index}"))));
    simulation.run_for(90);
    simulation.restart();
    simulation.run_for(90);
    let history = &simulation.status("ci").history;
    assert_eq!(history.recent_jobs.iter().filter(|job| job.cause == "RunnerCrashed").count(), 9);
    assert_eq!(history.hours[0].interrupted[0].jobs, 9);
}

#[test]
fn episodes_keep_times_at_the_maximum_outages_and_gaps() {
    let mut simulation = Simulation::with_scale_set("cleanup: {mode: 'off'}");
    simulation.change_scale_set(&json!({"maxRunners": 1}));
    simulation.scale(1, 1);
    for (name, seconds) in [("a", 147), ("b", 20)] {
        let runner = simulation.add_busy_runner(name);
        simulation.run_for(seconds);
        simulation.finish(runner, 0);
        simulation.run_for(3);
    }
    simulation.run_for(40);
    let stuck = simulation.add_stuck_runner("c");
    simulation.run_for(400);
    simulation.dismiss(&stuck);
    simulation.change_scale_set(&json!({"maxRunners": 10}));
    simulation.add_busy_runner("d");
    simulation.run_for(1);
    simulation.gap = Some((simulation.now, simulation.now + SignedDuration::from_secs(90)));
    simulation.now += SignedDuration::from_secs(90);
    simulation.restart();
    simulation.run_for(10);
    let expected = [("AtMaximum", 170), ("NotReady", 400), ("NotWatched", 90)];
    assert_eq!(simulation.episodes(), expected.map(|(kind, seconds)| (kind.to_owned(), Some(seconds))));
    let jobs: Vec<&str> = simulation.status("ci").history.recent_jobs.iter().map(|job| &*job.runner).collect();
    assert_eq!(jobs, ["d", "b"], "those that were taken at the end of an episode");
}
