//! The watcher on a real API server, with many runners at rest and many more coming and going.

use std::ops::Range;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::measure::{Targets, cpu_seconds, peak_mib, resident_mib, table};
use crate::shapes::usual_template;
use crate::support::objects::{self, owned};
use crate::support::wire::at_once;
use crate::support::{Api, Cluster, Gate, Install, eventually_within, items, text};

const RUNNERS_PER_POOL: usize = 100;
/// One runner in this many is stuck.
const STUCK: usize = 10;
const REST: Duration = Duration::from_secs(65);
const WORKERS: usize = 8;
const MARKS: usize = 4;

/// ARC's and the kubelet's part.
struct Fleet {
    api: Api,
    /// The EphemeralRunnerSet of each pool.
    sets: Vec<Value>,
}

impl Fleet {
    fn new(api: Api, pools: usize) -> Self {
        let template = usual_template();
        let pool = |index| {
            let name = format!("pool-{index}");
            let top = api.create(&objects::scale_set(&name, &template));
            api.create(&owned(objects::ephemeral_runner_set(&name, &template), &top))
        };
        Self { sets: (0..pools).map(pool).collect(), api }
    }

    /// Adds a runner with its pod, and returns their name.
    fn add(&self, index: usize, template: &Value) -> String {
        let set = &self.sets[index / STUCK % self.sets.len()];
        let name = format!("{}-runner-{index}", text(&set["metadata"]["name"]));
        let runner = self.api.create(&owned(objects::ephemeral_runner(&name, template), set));
        let mut pod = owned(objects::runner_pod(&name, template), &runner);
        pod["spec"]["nodeName"] = "node".into();
        let pod = self.api.create(&pod);
        let (now, stuck) = (&pod["metadata"]["creationTimestamp"], index.is_multiple_of(STUCK));
        let running = json!({"running": {"startedAt": now}});
        let (phase, state) = if stuck { ("Pending", self.fail_pull(&pod)) } else { ("Running", running.clone()) };
        let status = |container: &Value, state: &Value| {
            let (name, image) = (&container["name"], &container["image"]);
            json!({"name": name, "image": image, "imageID": "", "restartCount": 0, "ready": !stuck, "state": state})
        };
        let done = json!({"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": now}});
        let init = items(&pod["spec"]["initContainers"])
            .iter()
            .zip([&done, &running])
            .map(|(container, state)| status(container, state));
        let status = json!({
            "phase": phase,
            "initContainerStatuses": Value::Array(init.collect()),
            "containerStatuses": [status(&pod["spec"]["containers"][0], &state)],
        });
        self.api.patch_status("Pod", &name, &status);
        name
    }

    /// Records the Event of a missing image, and returns the container's state.
    fn fail_pull(&self, pod: &Value) -> Value {
        let (metadata, image) = (&pod["metadata"], &pod["spec"]["containers"][0]["image"]);
        let error = format!("failed to pull and unpack image {image}: failed to resolve reference {image}: not found");
        self.api.create(&json!({
            "kind": "Event", "metadata": {"name": metadata["name"]},
            "involvedObject": {
                "apiVersion": "v1", "kind": "Pod", "namespace": metadata["namespace"], "name": metadata["name"],
                "uid": metadata["uid"], "fieldPath": "spec.containers{runner}",
            },
            "type": "Warning", "reason": "Failed", "message": format!("Failed to pull image {image}: {error}"), "count": 1,
            "firstTimestamp": metadata["creationTimestamp"], "lastTimestamp": metadata["creationTimestamp"],
        }));
        json!({"waiting": {"reason": "ErrImagePull", "message": error}})
    }

    /// Runners come and go in waves, so that the watcher sees each of them alive. They have one container,
    /// which spares the API server most of the time that this takes.
    fn churn(&self, indices: Range<usize>) {
        let template = objects::template("");
        for first in indices.clone().step_by(500) {
            let names = in_parallel(first..indices.end.min(first + 500), |index| self.add(index, &template));
            in_parallel(0..names.len(), |index| {
                self.api.delete("Pod", &names[index]);
                self.api.delete("EphemeralRunner", &names[index]);
            });
        }
    }

    /// All writes that the API server has seen to the kinds that the watcher may write, but for its Lease.
    fn writes(&self) -> f64 {
        let page = self.api.client.get("/metrics").text;
        let has =
            |line: &str, key, values: &[&str]| values.iter().any(|value| line.contains(&format!(",{key}=\"{value}\"")));
        let series = page.lines().filter(|line| {
            line.starts_with("apiserver_request_total{")
                && has(line, "verb", &["POST", "PUT", "PATCH", "APPLY", "DELETE"])
                && has(line, "resource", &["pods", "events", "runnerreports", "ephemeralrunners"])
        });
        let writes: f64 = series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum();
        assert!(writes > 0.0, "the API server's metrics show none of our own writes");
        writes
    }

    /// Waits until just the stuck runners are reported, and nothing has been written for longer than the watcher defers a write.
    fn settle(&self, gate: &Gate) {
        let stuck = self.sets.len() * RUNNERS_PER_POOL / STUCK;
        let mut last = (0.0, Instant::now());
        eventually_within(Duration::from_mins(5), "the watcher has settled", || {
            sleep(Duration::from_secs(1));
            let (writes, blocked) = (self.writes(), gate.count("runner_gate_blocked_runners", &[]));
            if writes > last.0 {
                last = (writes, Instant::now());
            }
            let settled = blocked == stuck as u64 && last.1.elapsed() > Duration::from_secs(12);
            settled.then_some(()).ok_or(format!("{blocked} blocked runners and {writes} writes"))
        });
    }
}

fn in_parallel<T: Send>(indices: Range<usize>, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let share = |worker| indices.clone().skip(worker).step_by(WORKERS).map(&work).collect::<Vec<T>>();
    at_once(WORKERS, share).into_iter().flatten().collect()
}

/// Runs at the full size divided by `divisor`.
pub fn run(targets: &mut Targets, divisor: usize) {
    let [pools, others, passing] = [50, 10_000, 20_000].map(|count| count / divisor);
    let runners = pools * RUNNERS_PER_POOL;
    let cluster = Cluster::private();
    let fleet = Fleet::new(cluster.namespace("runners"), pools);
    let template = usual_template();
    in_parallel(0..runners, |index| {
        let status =
            json!({"runnerId": index + 1, "phase": if index.is_multiple_of(STUCK) { "Pending" } else { "Running" }});
        fleet.api.patch_status("EphemeralRunner", &fleet.add(index, &template), &status);
    });
    in_parallel(0..others, |index| {
        fleet.api.create(&objects::pod(&format!("other-{index}"), &json!({"app": "other"}), &objects::template("")));
    });

    // The grace outlasts the run, so the stuck runners stay.
    let values = json!({"namespaces": [fleet.api.namespace], "cleanup": {"grace": {"likely": "24h"}}});
    let install = Install::new(&cluster, &values);
    let (started, gate) = (Instant::now(), install.serve(&[]));
    let watching = || gate.records().iter().any(|record| record["message"] == "watching");
    eventually_within(Duration::from_mins(5), "the caches are filled", watching);
    table(&["Reading", &format!("{runners} runners in {pools} pools, {others} other pods")]);
    println!("| Start until the caches are filled (s) | {:.1} |", started.elapsed().as_secs_f64());
    fleet.settle(&gate);
    let blocked = |report: &Value| report["status"]["blocked"] == RUNNERS_PER_POOL / STUCK;
    assert_eq!(fleet.api.list("RunnerReport").into_iter().filter(blocked).count(), pools);

    let (writes, cpu) = (fleet.writes(), cpu_seconds(gate.id()));
    sleep(REST);
    let (writes, cpu) = (fleet.writes() - writes, cpu_seconds(gate.id()) - cpu);
    println!("| Memory at rest (MiB) | {:.1} |", resident_mib(gate.id()));
    println!("| CPU at rest (% of a core) | {:.1} |", 100.0 * cpu / REST.as_secs_f64());
    println!("| Writes in {} s at rest | {writes} |", REST.as_secs());

    let marks: [f64; MARKS] = std::array::from_fn(|mark| {
        let [from, to] = [mark, mark + 1].map(|mark| mark * passing / MARKS);
        fleet.churn(runners + from..runners + to);
        let memory = resident_mib(gate.id());
        println!("| Memory after {to} have come and gone (MiB) | {memory:.1} |");
        memory
    });
    fleet.settle(&gate);
    println!("| Peak memory (MiB) | {:.1} |", peak_mib(gate.id()));
    targets.at_most("peak memory in MiB", peak_mib(gate.id()), 64.0);
    targets.at_most("writes at rest", writes, 0.0);
    targets.at_most("MiB gained after the first quarter of the turnover", marks[MARKS - 1] - marks[0], 2.0);
}
