//! The watcher on a real API server, with many runners at rest, coming and going, and getting stuck.

mod audit;
pub mod fleet;
mod history;
pub mod turnover;

use std::collections::HashSet;
use std::process::Command;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use self::audit::{AuditLog, Call, peak_rate};
use self::fleet::{Fleet, Runner, in_parallel};
use crate::measure::{Bound, Targets, WATCHER_MIB, columns, cpu_seconds, peak_mib, resident_mib};
use crate::support::wire::at_once;
use crate::support::{Cluster, Gate, Install, Release, eventually_within, items};

const RUNNERS_PER_POOL: usize = 15;
/// How long each reading of the CPU takes.
const SPAN: Duration = Duration::from_secs(30);
const NEW_PER_SECOND: u32 = 20;
const LEASE_SECONDS: f64 = 15.0;
/// A watcher that has not come to rest by then is measured as it is.
const SETTLING: Duration = Duration::from_mins(10);
/// A running runner proves its template after 30 s, which costs a write.
const PROVING: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_mins(5);

/// What may be measured alone. The start and the peak memory always are.
pub const PARTS: [&str; 8] = ["why", "why-alone", "rest", "churn", "take-over", "storm", "history", "namespaces"];

const WHY: &str = "`why -A` beside the watcher (s), or NaN if it fails";
const MEMORY: &str = "Peak memory (MiB)";
const REST_CPU: &str = "CPU at rest (% of a core)";
const REST_CALLS: &str = "Calls at rest, without the Lease's";
const CHURN_CPU: &str = "CPU with 20 new runners a second (% of a core)";
const TO_EVENT: &str = "From a stuck pod to its Event, slowest of 20 (s)";
const TAKE_OVER: &str = "From a killed leader to the first Event (s)";
const STORM_RATE: &str = "A tenth more get stuck at once: most calls in a second";
const STORM_MEMORY: &str = "A tenth more get stuck at once: peak memory (MiB)";
const HISTORY_MEMORY: &str = "With every pool's history full: peak memory (MiB)";

/// A reading, the most that its floor allows, and its goal if that is lower.
const LIMITS: [(&str, f64, Option<f64>); 10] = [
    (WHY, 10.0, None),
    (MEMORY, 96.0, None),
    (REST_CPU, 1.0, None),
    (REST_CALLS, 0.0, None),
    (CHURN_CPU, 10.0, Some(5.0)),
    (TO_EVENT, 0.5, None),
    (TAKE_OVER, LEASE_SECONDS + 2.0, None),
    (STORM_RATE, 50.0, None),
    (STORM_MEMORY, WATCHER_MIB, Some(96.0)),
    (HISTORY_MEMORY, WATCHER_MIB, Some(96.0)),
];

type Readings = Vec<(&'static str, f64)>;

struct Bench<'a> {
    cluster: Arc<Cluster>,
    audit: AuditLog,
    fleet: Fleet,
    runners: usize,
    parts: &'a [String],
}

/// Runs at the full size divided by `divisor`.
pub fn run(targets: &mut Targets, divisor: usize, parts: &[String]) {
    let (audit, cluster) = AuditLog::with_cluster();
    let (pools, runners) = (2000 / divisor, 2000 / divisor * RUNNERS_PER_POOL);
    let bench = Bench { fleet: Fleet::new(&cluster, pools), cluster, audit, runners, parts };
    in_parallel(0..runners, |_| bench.fleet.add().start());
    println!("{runners} runners in {pools} pools and {} namespaces\n", bench.fleet.namespaces.len());

    let listed = json!({"namespaces": bench.fleet.namespaces, "watchClusterWide": true});
    let install = bench.install(Release::built(), listed.clone());
    let mut built = bench.measure(&Release::built(), &install);
    if bench.includes("history") {
        built.push((HISTORY_MEMORY, bench.memory_with_full_history(&install)));
    }
    if bench.includes("namespaces") {
        built.extend(bench.start_in_each_namespace());
    }
    let mut runs = vec![("This build", built.clone())];
    if let Some(earlier) = Release::earlier() {
        bench.cluster.kubectl(&["delete", "runnerreports", "--all-namespaces", "--all", "--wait=false"]);
        runs.push(("Earlier release", bench.measure(&earlier, &bench.install(earlier.clone(), listed))));
    }
    columns(&runs);
    for (label, floor, goal) in LIMITS {
        let Some(&(_, figure)) = built.iter().find(|(row, _)| *row == label) else {
            targets.floor_not_run(label, "its part was left out");
            continue;
        };
        targets.at_most(label, figure, floor);
        if let Some(goal) = goal {
            targets.goal(label, figure, Bound::AtMost(goal));
        }
    }
}

fn cpu_percent(gate: &Gate, work: impl FnOnce()) -> f64 {
    let (started, cpu) = (Instant::now(), cpu_seconds(gate.id()));
    work();
    100.0 * (cpu_seconds(gate.id()) - cpu) / started.elapsed().as_secs_f64()
}

fn seconds(from: Timestamp, to: Timestamp) -> f64 {
    to.duration_since(from).as_secs_f64()
}

impl Bench<'_> {
    fn includes(&self, part: &str) -> bool {
        self.parts.is_empty() || self.parts.iter().any(|wanted| wanted == part)
    }

    fn install(&self, release: Release, mut values: Value) -> Install {
        // The grace outlasts the run, so the stuck runners stay.
        values["cleanup"] = json!({"grace": {"likely": "24h"}});
        Install::of_release(release, &self.cluster, &values)
    }

    fn measure(&self, release: &Release, install: &Install) -> Readings {
        let mut readings = Vec::new();
        let mut note = |label, figure| {
            eprintln!("{label}: {figure:.2}");
            readings.push((label, figure));
        };
        if self.includes("why-alone") {
            note("`why -A` with no watcher (s), or NaN if it fails", self.time_why(release));
        }
        let (started, mut leader) = (Timestamp::now(), install.serve(&[]));
        leader.await_logged("watching", PATIENCE);
        note("Start until it watches (s)", seconds(started, Timestamp::now()));
        sleep(PROVING);
        self.settle();
        let calls = self.work_since(started);
        let last = |verb: &str, resource: &str| {
            let call = calls.iter().rfind(|call| call.verb == verb && call.resource == resource);
            call.map_or(f64::NAN, |call| seconds(started, call.at))
        };
        note("Start until the last new report (s)", last("create", "runnerreports"));
        note("Start until the last dry run (s)", last("create", "pods"));

        if self.includes("rest") {
            let rest = Timestamp::now();
            note(REST_CPU, cpu_percent(&leader, || sleep(SPAN)));
            note(REST_CALLS, self.work_since(rest).len() as f64);
            note("Memory at rest (MiB)", resident_mib(leader.id()));
            note(TO_EVENT, (0..20).map(|_| self.time_to_event(&self.fleet.add(), || ())).fold(0.0, f64::max));
        }
        if self.includes("why") {
            note(WHY, self.time_why(release));
        }
        if self.includes("churn") {
            note(CHURN_CPU, cpu_percent(&leader, || self.churn()));
        }
        note(MEMORY, peak_mib(leader.id()));
        if self.includes("take-over") {
            let successor = install.serve(&[]);
            successor.await_logged("standing by", PATIENCE);
            note(TAKE_OVER, self.time_to_event(&self.fleet.add(), || leader.signal("KILL")));
            leader = successor;
        }
        if self.includes("storm") {
            for (label, figure) in self.storm(leader) {
                note(label, figure);
            }
        }
        readings
    }

    /// A tenth more runners get stuck at once.
    fn storm(&self, leader: Gate) -> Readings {
        let doomed = in_parallel(0..self.runners / 10, |_| self.fleet.add());
        self.settle();
        let storm = Timestamp::now();
        in_parallel(0..doomed.len(), |index| doomed[index].get_stuck());
        let pools = (self.runners / RUNNERS_PER_POOL).min(doomed.len());
        let calls = eventually_within(PATIENCE, "every pool's report is written", || {
            sleep(Duration::from_secs(5));
            let calls = self.audit.calls(storm);
            (reports_written(&calls).len() >= pools).then_some(calls)
        });
        let reported = reports_written(&calls)[pools - 1];
        let events = calls.iter().filter(|call| call.resource == "events" && call.at < reported).count();
        let readings = vec![
            (STORM_RATE, peak_rate(&calls)),
            ("A tenth more get stuck at once: until every report says so (s)", seconds(storm, reported)),
            ("A tenth more get stuck at once: Events written before that", events as f64),
            (STORM_MEMORY, peak_mib(leader.id())),
        ];
        drop(leader);
        in_parallel(0..doomed.len(), |index| doomed[index].remove());
        readings
    }

    /// A new leader starts on reports whose history is full.
    fn memory_with_full_history(&self, install: &Install) -> f64 {
        self.fleet.patch_reports(history::full);
        let gate = install.serve(&[]);
        gate.await_logged("watching", PATIENCE);
        self.settle();
        // A history that the watcher could not read would take no memory, and be gone after its next write.
        let runner = self.fleet.add();
        runner.get_stuck();
        let status = eventually_within(PATIENCE, "the report is written", || {
            Some(runner.pool_status()).filter(|status| status["blocked"] == 1)
        });
        assert_eq!(items(&status["recentJobs"]).len(), history::JOBS, "{status}");
        runner.remove();
        peak_mib(gate.id())
    }

    fn time_why(&self, release: &Release) -> f64 {
        let (started, mut why) = (Instant::now(), Command::new(&release.binary));
        let output =
            why.env_clear().args(["why", "-A", "--kubeconfig"]).arg(&self.cluster.kubeconfig).output().unwrap();
        if output.status.success() { started.elapsed().as_secs_f64() } else { f64::NAN }
    }

    /// Without the right to watch all namespaces at once.
    fn start_in_each_namespace(&self) -> [(&'static str, f64); 2] {
        let install =
            self.install(Release::built(), json!({"namespaces": self.fleet.namespaces, "watchClusterWide": false}));
        let (started, gate) = (Instant::now(), install.serve(&[]));
        gate.await_logged("watching", PATIENCE);
        [
            ("With watches in each namespace: start until it watches (s)", started.elapsed().as_secs_f64()),
            ("With watches in each namespace: memory (MiB)", peak_mib(gate.id())),
        ]
    }

    /// The calls that are not about a Lease, as the probe of the webhook is too.
    fn work_since(&self, since: Timestamp) -> Vec<Call> {
        let mut calls = self.audit.calls(since);
        calls.retain(|call| !call.resource.is_empty() && call.resource != "leases");
        calls
    }

    /// Waits until nothing has been written for longer than the watcher defers a write.
    fn settle(&self) {
        let (deadline, quiet) = (Instant::now() + SETTLING, SignedDuration::from_secs(8));
        sleep(quiet.unsigned_abs());
        while !self.work_since(Timestamp::now() - quiet).is_empty() && Instant::now() < deadline {
            sleep(Duration::from_secs(4));
        }
    }

    /// `before` is done just before the runner gets stuck.
    fn time_to_event(&self, runner: &Runner, before: impl FnOnce()) -> f64 {
        let since = Timestamp::now();
        before();
        runner.get_stuck();
        let is_its_event =
            |call: &Call| call.resource == "events" && call.name.starts_with(&format!("{}.", runner.name()));
        let event = eventually_within(PATIENCE, "its Event is written", || {
            sleep(Duration::from_millis(500));
            self.audit.calls(since).into_iter().find(is_its_event)
        });
        runner.remove();
        seconds(since, event.at)
    }

    /// Each new runner starts, and is removed a second later.
    fn churn(&self) {
        let started = Instant::now();
        at_once(NEW_PER_SECOND as usize, |worker| {
            let offset = Duration::from_secs(1) / NEW_PER_SECOND * u32::try_from(worker).unwrap();
            let mut previous: Option<Runner> = None;
            for second in 0..SPAN.as_secs() {
                sleep((started + offset + Duration::from_secs(second)).saturating_duration_since(Instant::now()));
                let runner = self.fleet.add();
                runner.start();
                previous.replace(runner).iter().for_each(Runner::remove);
            }
            previous.iter().for_each(Runner::remove);
        });
    }
}

/// When each report was first written, in order.
fn reports_written(calls: &[Call]) -> Vec<Timestamp> {
    let mut seen = HashSet::new();
    let writes = calls.iter().filter(|call| call.resource == "runnerreports" && call.verb == "update");
    writes.filter(|call| seen.insert(&call.name)).map(|call| call.at).collect()
}
