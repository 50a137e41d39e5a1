//! What must hold of the watcher in every history.

use super::scenario::{Fault, LENGTH};
use super::world::{Step, World};

/// For watches that lag, and for a verdict to settle.
const SLACK: i64 = 15;
/// A new leader knows only the waits that had lasted a minute, so it may begin one anew.
const UNSTORED_WAIT: i64 = 60;
const UNSERVED: i64 = 300;
const GRACE: i64 = 300;

#[derive(Debug, Default)]
struct Tally {
    histories: u64,
    without_fault: u64,
    alarms: u64,
    /// Histories in which an alarm was due.
    outages: u64,
    recoveries: u64,
    removals: u64,
    violations: Vec<String>,
}

#[derive(Default)]
struct Judge {
    /// Since when a job has waited, or a runner been wanted, with none served.
    starved_since: Option<i64>,
    /// Since when the pool has been unable to serve a job that it knows of, or to hear of any.
    failing_since: Option<i64>,
    /// When it last had a listener, or a running job for which it rightly had none.
    last_open: i64,
    /// Something has gone wrong, and no job has been served since it was over.
    is_suspect: bool,
    /// When a job was first served after that.
    recovered: Option<i64>,
    removals: usize,
    was_due: bool,
}

impl Judge {
    fn follow(&mut self, world: &World) {
        let now = world.now - 1;
        let busy = world.runners.iter().filter(|it| it.job_ends.is_some() && !it.deregistered).count();
        let has_idle = world.runners.iter().any(|it| {
            it.job_ends.is_none() && it.pod.as_ref().is_some_and(|pod| pod.started.is_some_and(|at| at + 30 < now))
        });
        let has_room = busy < world.scenario.max_runners;
        let is_wanting = !world.queue.is_empty() || (world.set.replicas > busy && !has_idle && busy == 0);
        let is_served = world.last_taken == Some(now);
        self.starved_since = if is_wanting && !is_served { self.starved_since.or(Some(now)) } else { None };

        let fault = world.scenario.fault.as_ref().filter(|(_, period)| period.contains(&now)).map(|(fault, _)| *fault);
        // A job is seen to wait once the listener asks for more than the spares and the jobs that run.
        let is_seen = world.set.replicas > world.min_runners + busy + world.lost_jobs.len() && !world.queue.is_empty();
        let may_be_lost_job = world.last_lost.is_some_and(|lost| now < lost + 600);
        let is_failing = match fault {
            Some(Fault::ListenerCrashes | Fault::ListenerAbsent | Fault::ListenerOnDeadNode) => {
                !world.is_changing && !is_served
            }
            // A pool whose runners take up all the room is as busy as it may be.
            Some(Fault::NoNodes | Fault::QuotaOfZero) if busy > 0 => false,
            Some(_) => is_seen && has_room && !is_served && !may_be_lost_job && !world.is_changing,
            None => false,
        };
        self.failing_since = if is_failing { self.failing_since.or(Some(now)) } else { None };

        let is_starved = self.starved_since.is_some_and(|since| now - since >= UNSERVED - SLACK);
        // A job whose listener ended before it wrote the job's fields shows only in its runner's log.
        let has_live_job = world.runners.iter().any(|it| {
            let shows = it.job_shown.is_some_and(|(_, shown)| shown) || it.pod.as_ref().is_some_and(|it| it.keeps_log);
            it.job_ends.is_some() && !it.deregistered && !it.lost_job && shows
        });
        if world.is_listening() || has_live_job {
            self.last_open = now;
        }
        if fault.is_some() || is_starved || now - self.last_open >= 120 - SLACK {
            (self.is_suspect, self.recovered) = (true, None);
        } else if self.is_suspect && is_served {
            (self.is_suspect, self.recovered) = (false, Some(now));
        }
    }

    /// How long after jobs stop being served the pool must be called not ready.
    fn deadline(world: &World) -> i64 {
        let is_slow = world.scenario.node_seconds + world.scenario.pull_seconds + world.scenario.init_seconds > 0;
        let is_starting =
            world.runners.iter().filter_map(|it| it.pod.as_ref()).any(|pod| pod.created + 100 > world.now);
        let limit = match world.fault() {
            Some(Fault::ListenerCrashes | Fault::ListenerAbsent | Fault::ListenerOnDeadNode) => 120,
            _ if is_slow || is_starting => 2 * UNSERVED,
            _ => UNSERVED,
        };
        limit + SLACK + UNSTORED_WAIT
    }

    fn check(&mut self, world: &mut World) -> Result<(), String> {
        let (now, verdict) = (world.now, world.watcher.verdicts.last().map_or("", |(.., verdict)| verdict.as_str()));
        let is_alarm = verdict.starts_with("False");
        match self.recovered {
            _ if self.is_suspect || !is_alarm => {}
            Some(served) if now <= served + 60 => {}
            Some(served) => return Err(format!("still {verdict}, although it served a job at {served} s")),
            None => return Err(format!("{verdict}, although it serves its jobs")),
        }
        if let Some(since) = self.failing_since.filter(|since| now - since > Self::deadline(world)) {
            self.was_due = true;
            if !is_alarm {
                return Err(format!("{verdict}, although it has served no job since {since} s"));
            }
        }
        while let Some((_, id)) = world.watcher.removed.get(self.removals) {
            self.removals += 1;
            let Some(runner) = world.runners.iter_mut().find(|runner| runner.name == id.name) else { continue };
            let Some(pod) = runner.pod.as_ref().filter(|pod| pod.stop.is_none()) else { continue };
            // The read before a removal sees what the watches have yet to show.
            if pod.step != Step::BackingOff && now - pod.since <= 5 {
                continue;
            }
            if pod.step != Step::BackingOff || pod.pull_error.is_none_or(|(_, first, _)| now - first < GRACE) {
                return Err(format!("it removed {runner:?}"));
            }
            runner.deregistered = true;
        }
        Ok(())
    }
}

fn play(seed: u64, tally: &mut Tally) {
    let (mut world, mut judge) = (World::new(seed), Judge::default());
    let is_traced = std::env::var_os("RUNNER_GATE_TEST_TRACE").is_some();
    while world.now < LENGTH {
        world.transcript = is_traced.then(Vec::new);
        world.tick();
        for (is_deletion, object) in world.transcript.iter().flatten() {
            println!("{} {}", world.now - 1, super::recordings::describe(*is_deletion, object));
        }
        judge.follow(&world);
        if let Err(violation) = judge.check(&mut world) {
            let details = if is_traced {
                format!("{:?}\n{:#?}", world.scenario, world.watcher.status("ci"))
            } else {
                String::new()
            };
            tally
                .violations
                .push(format!("seed {seed}, {:?}, at {} s: {violation} {details}", world.scenario.fault, world.now));
            break;
        }
    }
    let had_alarm = world.watcher.verdicts.iter().any(|(.., verdict)| verdict.starts_with("False"));
    tally.histories += 1;
    tally.without_fault += u64::from(world.scenario.fault.is_none());
    tally.alarms += u64::from(had_alarm);
    tally.outages += u64::from(judge.was_due);
    tally.recoveries += u64::from(had_alarm && judge.recovered.is_some());
    tally.removals += judge.removals as u64;
}

/// Histories in which two watches are out of step at a decisive moment, which few seeds bring about.
const RARE: [u64; 9] = [1142, 1560, 9814, 10575, 11099, 22403, 25878, 27696, 31396];

fn seeds() -> Vec<u64> {
    let Ok(range) = std::env::var("RUNNER_GATE_TEST_HISTORIES") else { return (0..200).chain(RARE).collect() };
    let (first, end) = range.split_once("..").expect("write FIRST..END");
    (first.parse().unwrap()..end.parse().unwrap()).collect()
}

#[test]
fn a_pool_is_ready_exactly_while_it_serves_its_jobs_and_nothing_that_may_work_is_removed() {
    let mut tally = Tally::default();
    for seed in seeds() {
        play(seed, &mut tally);
    }
    let violations = std::mem::take(&mut tally.violations);
    println!("{tally:?}");
    assert!(violations.is_empty(), "{} histories went wrong:\n{}", violations.len(), violations.join("\n"));
    if tally.histories >= 200 {
        assert!([tally.without_fault, tally.outages, tally.recoveries, tally.removals].iter().all(|count| *count > 0));
    }
}
