//! The scheduler, the autoscaler, the kubelet, and the runner program with its way to GitHub.

use super::objects::pod_uid;
use super::scenario::Fault;
use super::world::{Pod, Runner, Step, Stop, World};

const NOT_FOUND: &str = "failed to pull and unpack image: not found";
const THROTTLED: &str = "failed to pull and unpack image: 429 Too Many Requests";
/// The kubelet's longest back-off, and how often a runner tries to connect.
const LONGEST_BACK_OFF: i64 = 300;
const RECONNECT: i64 = 30;

impl Pod {
    pub fn take(&mut self, step: Step, now: i64) {
        (self.step, self.since) = (step, now);
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.step, Step::Exited(_))
    }

    fn say(&mut self, line: &str) {
        self.log.extend([line, "\n"]);
    }
}

impl World {
    /// One second of a runner's pod.
    pub fn run_pod(&mut self, runner: &mut Runner, pod: &mut Pod) {
        let (now, fault, said) = (self.now, self.fault(), pod.log.len());
        let lasted = now - pod.since;
        match pod.step {
            Step::Exited(_) => {}
            _ if pod.stop.is_some_and(|(_, at)| at < now) => {
                self.lose_job(runner);
                pod.take(Step::Exited(self.scenario.stopped_code), now);
            }
            _ if pod.stop.is_some() => {}
            Step::Unscheduled if fault == Some(Fault::NoNodes) => pod.since = now,
            Step::Unscheduled if lasted > self.scenario.node_seconds => pod.take(Step::Creating, now),
            // Karpenter tells only the first pods of a burst.
            Step::Unscheduled if lasted == 5 && self.last_promise.is_none_or(|last| last + 20 < now) => {
                self.last_promise = Some(now);
                self.write_event(pod, "Nominated", "Pod should schedule on a new node");
            }
            Step::Creating if fault != Some(Fault::NeverCreated) => self.begin_pull(pod),
            Step::Pulling => self.pull(runner, pod),
            Step::BackingOff
                if pod.pull_error.is_some_and(|(.., count)| lasted >= (5 << count.min(8)).min(LONGEST_BACK_OFF)) =>
            {
                self.begin_pull(pod);
            }
            Step::BackingOff if lasted == 1 => self.write_event(pod, "BackOff", "Back-off pulling image"),
            Step::Initializing if lasted >= self.scenario.init_seconds => self.start(runner, pod),
            Step::Running => self.run_runner(runner, pod),
            Step::Unscheduled | Step::Creating | Step::BackingOff | Step::Initializing => {}
        }
        if pod.log.len() > said || (said == 0 && pod.started == Some(now)) {
            self.watcher.logs.insert(pod_uid(pod), pod.keeps_log.then(|| pod.log.clone()));
        }
    }

    fn begin_pull(&mut self, pod: &mut Pod) {
        pod.take(Step::Pulling, self.now);
        // The loss of a retry's Event is the one gap in what protects a runner, and is left out here.
        let lost_events = self.scenario.lost_events;
        if pod.pull_error.is_some() {
            self.scenario.lost_events = 0;
        }
        self.write_event(pod, "Pulling", "Pulling image");
        self.scenario.lost_events = lost_events;
    }

    fn pull(&mut self, runner: &mut Runner, pod: &mut Pod) {
        let error = match self.fault() {
            _ if self.now > pod.since + 1 => None,
            _ if self.wrong_image == Some(runner.set) => Some(NOT_FOUND),
            Some(Fault::ImageDeleted) => Some(NOT_FOUND),
            Some(Fault::Throttled) => Some(THROTTLED),
            _ => None,
        };
        if let Some(error) = error {
            let (first, count) = pod.pull_error.map_or((self.now, 0), |(_, first, count)| (first, count));
            pod.pull_error = Some((error, first, count + 1));
            pod.take(Step::BackingOff, self.now);
            self.write_event(pod, "Failed", &format!("Failed to pull image: {error}"));
        } else if self.now > pod.since + self.scenario.pull_seconds {
            self.write_event(pod, "Pulled", "Successfully pulled image");
            pod.pull_error = None;
            if self.scenario.init_seconds > 0 {
                pod.take(Step::Initializing, self.now);
            } else {
                self.start(runner, pod);
            }
        }
    }

    fn start(&mut self, runner: &mut Runner, pod: &mut Pod) {
        pod.take(Step::Running, self.now);
        pod.started = Some(self.now);
        // A container may end before the kubelet has shown that it runs.
        if self.random.bool() {
            self.run_runner(runner, pod);
        }
    }

    fn run_runner(&mut self, runner: &mut Runner, pod: &mut Pod) {
        let (now, fault) = (self.now, self.fault());
        let mut exit = |code, words| {
            pod.say(words);
            pod.take(Step::Exited(code), now);
        };
        match runner.job_ends {
            _ if runner.deregistered => return exit(0, "The runner no longer exists on the server."),
            Some(_) if runner.lost_job => {}
            Some(end) if end > now => return,
            Some(_) => {
                (runner.deregistered, self.patches.2) = (true, true);
                return exit(0, "Job build completed with result: Failed");
            }
            None if fault == Some(Fault::VersionRefused) => {
                return exit(
                    0,
                    "Listening for Jobs\nRunner version v2.300.0 is deprecated and cannot receive messages.",
                );
            }
            None if fault == Some(Fault::Crashes) => return exit(1, "run.sh: dotnet: not found"),
            None => {}
        }
        let can_connect = fault != Some(Fault::Unreachable) && !runner.lost_job;
        if !can_connect && (pod.is_connected || pod.log.is_empty()) {
            pod.is_connected = false;
            pod.say("Runner connect error: Connection refused. Retrying until reconnected.");
        } else if can_connect && !pod.is_connected && (pod.log.is_empty() || (now - pod.since) % RECONNECT == 0) {
            pod.is_connected = true;
            pod.say("Listening for Jobs");
        } else if pod.is_connected && fault != Some(Fault::Deaf) && self.is_listening() {
            let Some(seconds) = self.queue.pop_front() else { return };
            (runner.job_ends, runner.job_shown) = (Some(now + seconds), Some((now + self.random.i64(0..4), false)));
            (self.last_taken, self.patches.2) = (Some(now), true);
            pod.say("Running job: build");
        }
    }

    /// GitHub goes on waiting for a job whose runner has died.
    pub fn lose_job(&mut self, runner: &mut Runner) {
        if runner.job_ends.is_some() && !runner.lost_job && !runner.deregistered {
            let given_up = self.now + self.random.i64(1..600);
            (runner.lost_job, runner.job_ends, self.last_lost) = (true, Some(given_up), Some(self.now));
            self.lost_jobs.push(given_up);
        }
    }

    pub fn is_listening(&self) -> bool {
        self.listener.as_ref().is_some_and(|pod| pod.step == Step::Running && pod.stop.is_none())
            && self.fault() != Some(Fault::ListenerCrashes)
    }

    pub fn run_listener_pod(&mut self, pod: &mut Pod) {
        let (now, fault) = (self.now, self.fault());
        match (pod.step, pod.stop) {
            (Step::Running, None) if fault == Some(Fault::ListenerOnDeadNode) => {
                pod.stop = Some((Stop::NodeSilent, now));
            }
            (Step::Running, None) if fault == Some(Fault::ListenerCrashes) => {
                let log = "Application returned an error: failed to create session: 401 Unauthorized";
                self.watcher.logs.insert(pod_uid(pod), pod.keeps_log.then(|| log.to_owned()));
                pod.take(Step::Exited(1), now);
            }
            (Step::Unscheduled, None) => pod.take(Step::Creating, now),
            (Step::Creating, None) if now > pod.since + 1 => {
                pod.take(Step::Running, now);
                pod.started = Some(now);
            }
            _ => {}
        }
    }
}
