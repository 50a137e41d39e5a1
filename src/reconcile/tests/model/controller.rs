//! ARC 0.14's controllers and listener, and what befalls the pool.

use super::objects::{pod_uid, set_name};
use super::scenario::{Fault, Happening};
use super::world::{Pod, Runner, RunnerSet, Step, Stop, World};
use crate::model::cause::Cause;
use crate::reconcile::DryRunResult;

/// The listener's long poll, after which it patches although nothing has happened.
const POLL: i64 = 50;
const MOST_FAILURES: usize = 5;

impl World {
    /// One second of everything.
    pub fn tick(&mut self) {
        let (now, before) = (self.now, (self.image, self.min_runners, self.is_changing, self.set.clone()));
        self.befall();
        self.lost_jobs.retain(|given_up| *given_up > now);
        let is_controlled = self.fault() != Some(Fault::ControllerDown);
        if is_controlled {
            self.apply_change();
        }
        self.run_listener(is_controlled);
        if now == 0 || (before.0, before.1, before.2) != (self.image, self.min_runners, self.is_changing) {
            self.write_scale_set();
        }
        if now == 0 || before.3 != self.set {
            self.write_runner_set();
        }
        if is_controlled {
            self.scale();
        }
        for mut runner in std::mem::take(&mut self.runners) {
            if self.run(&mut runner, is_controlled) {
                self.runners.push(runner);
            }
        }
        let sets: Vec<usize> = self.runners.iter().map(|runner| runner.set).collect();
        for number in (self.set.number.saturating_sub(4)..self.set.number).filter(|number| !sets.contains(number)) {
            self.erase(&set_name(number));
        }
        self.deliver();
    }

    fn befall(&mut self) {
        let now = self.now;
        match self.scenario.fault.clone() {
            Some((Fault::WrongImage, period)) if now == period.start || now == period.end => {
                self.change(true);
                self.wrong_image = self.wrong_image.or(Some(self.image));
            }
            Some((Fault::QuotaOfZero, period)) if now == period.start => {
                self.watcher.dry_run = Some(DryRunResult::Refused(Cause::QuotaExceeded, "exceeded quota".to_owned()));
            }
            Some((Fault::QuotaOfZero, period)) if now == period.end => {
                self.watcher.dry_run = Some(DryRunResult::Accepted);
            }
            _ => {}
        }
        let due: Vec<Happening> =
            self.scenario.happenings.iter().filter(|(at, _)| *at == now).map(|(_, it)| *it).collect();
        for happening in due {
            match happening {
                Happening::Job(seconds) => self.queue.push_back(seconds),
                Happening::Drain => self.stop_pods(Stop::Evicted),
                Happening::SpotShutdown => self.stop_pods(Stop::Shutdown),
                Happening::NodeVanishes => self.vanish(),
                // A change would start the wait anew, or mend the fault.
                Happening::RollOut | Happening::NewMinimum if self.fault().is_some() => {}
                Happening::RollOut => self.change(true),
                Happening::NewMinimum => {
                    self.min_runners = self.random.usize(..=self.scenario.max_runners.min(3));
                    self.change(false);
                }
                Happening::ListenerRestart if self.fault().is_none() => self.delete_listener(),
                Happening::ListenerRestart => {}
                Happening::NewLeader => self.watcher.restart(),
            }
        }
    }

    fn change(&mut self, is_template: bool) {
        self.image += usize::from(is_template);
        self.is_changing = true;
    }

    fn stop_pods(&mut self, stop: Stop) {
        for index in 0..self.runners.len() {
            let Some(mut pod) = self.runners[index].pod.clone() else { continue };
            if pod.step != Step::Unscheduled && !pod.has_ended() && pod.stop.is_none() && self.random.u8(..4) > 0 {
                pod.stop = Some((stop, self.now));
                self.write_pod(&pod, Some(&self.runners[index].name.clone()));
                self.runners[index].pod = Some(pod);
            }
        }
    }

    fn vanish(&mut self) {
        let Some(mut runner) = self.runners.pop() else { return };
        if let Some(mut pod) = runner.pod.take_if(|pod| pod.step == Step::Running && pod.stop.is_none()) {
            pod.stop = Some((Stop::Evicted, self.now));
            self.write_pod(&pod, Some(&runner.name));
            self.erase(&pod_uid(&pod));
            self.lose_job(&mut runner);
        }
        self.runners.push(runner);
    }

    fn delete_listener(&mut self) {
        if let Some(mut pod) = self.listener.take() {
            pod.stop = Some((Stop::Deleted, self.now));
            self.write_pod(&pod, None);
            self.erase(&pod_uid(&pod));
        }
    }

    /// A changed scale set gets a new listener, and for a new template a new runner set.
    fn apply_change(&mut self) {
        if !self.is_changing {
            return;
        }
        self.delete_listener();
        let is_new_template = self.set.image != self.image;
        if self.scenario.drains && self.runners.iter().any(|runner| runner.job_ends.is_some()) {
            if is_new_template {
                (self.set.replicas, self.set.patch_id) = (0, 0);
            }
            return;
        }
        self.is_changing = false;
        if is_new_template {
            self.set = RunnerSet { number: self.image, image: self.image, created: self.now, ..RunnerSet::default() };
        }
    }

    fn run_listener(&mut self, is_controlled: bool) {
        let is_absent = self.fault() == Some(Fault::ListenerAbsent);
        let is_freed = self.fault() != Some(Fault::ListenerOnDeadNode);
        match self.listener.clone() {
            Some(pod) if is_absent || (is_controlled && (pod.has_ended() || (pod.stop.is_some() && is_freed))) => {
                self.delete_listener();
            }
            Some(mut pod) => {
                self.run_listener_pod(&mut pod);
                if self.listener.as_ref() != Some(&pod) {
                    self.write_pod(&pod, None);
                }
                self.listener = Some(pod);
            }
            None if is_controlled && !self.is_changing && !is_absent => {
                let pod = self.new_pod();
                self.write_pod(&pod, None);
                (self.listener, self.patches.1) = (Some(pod), i64::MIN);
            }
            None => {}
        }
        if !self.is_listening() {
            return;
        }
        let running =
            self.runners.iter().filter(|it| it.job_ends.is_some() && !it.deregistered && !it.lost_job).count();
        let wanted =
            (self.min_runners + self.queue.len() + running + self.lost_jobs.len()).min(self.scenario.max_runners);
        let (number, sent, is_dirty) = self.patches;
        if is_dirty || wanted != self.set.replicas || sent < self.now - POLL {
            let is_quiet = !is_dirty && wanted == self.set.replicas && wanted == self.min_runners;
            (self.set.replicas, self.set.patch_id) = (wanted, if is_quiet { 0 } else { number + 1 });
            self.patches = (number + 1, self.now, false);
        }
    }

    /// ARC refills a set once for each patch, and scales down only when nothing happens.
    fn scale(&mut self) {
        let is_own = |runner: &Runner| runner.set == self.set.number && runner.deleting.is_none();
        let count = self.runners.iter().filter(|runner| is_own(runner)).count();
        let mut excess = if self.set.patch_id == 0 { count.saturating_sub(self.set.replicas) } else { 0 };
        for runner in self.runners.iter_mut().filter(|runner| runner.job_ends.is_none() && !runner.deregistered) {
            if runner.set != self.set.number || (excess > 0 && runner.deleting.is_none()) {
                excess -= usize::from(runner.set == self.set.number);
                runner.deregistered = true;
            }
        }
        if count < self.set.replicas && (self.set.patch_id == 0 || self.set.answered != Some(self.set.patch_id)) {
            self.set.answered = Some(self.set.patch_id);
            for _ in count..self.set.replicas {
                self.next_uid += 1;
                let name = format!("runner-{}", self.next_uid);
                let runner = Runner { name, set: self.set.number, created: self.now, ..Runner::default() };
                self.write_runner(&runner);
                self.runners.push(runner);
            }
        }
    }

    /// One second of a runner and its pod. Says whether it still exists.
    fn run(&mut self, runner: &mut Runner, is_controlled: bool) -> bool {
        let shown = |runner: &Runner| (runner.registered, runner.job_shown, runner.failures.len(), runner.deleting);
        let before = shown(runner);
        let has_ended = runner.pod.as_ref().is_some_and(Pod::has_ended);
        if let Some(mut pod) = runner.pod.take() {
            let shown = (pod.step, pod.pull_error.is_some());
            self.run_pod(runner, &mut pod);
            if shown != (pod.step, pod.pull_error.is_some()) {
                self.write_pod(&pod, Some(&runner.name));
            }
            runner.pod = Some(pod);
        }
        if runner.job_shown.is_some_and(|(at, is_shown)| at <= self.now && !is_shown) && self.is_listening() {
            runner.job_shown = Some((self.now, true));
        }
        runner.deregistered |= runner.lost_job && runner.job_ends <= Some(self.now);
        if is_controlled {
            self.control(runner, has_ended);
        }
        if shown(runner) != before {
            self.write_runner(runner);
        }
        let is_gone = is_controlled && runner.deleting.is_some() && runner.pod.is_none() && runner.deregistered;
        if is_gone {
            self.write_runner(runner);
            self.erase(&runner.name);
        }
        !is_gone
    }

    /// `has_ended` is what ARC has seen of the pod, a second ago.
    fn control(&mut self, runner: &mut Runner, has_ended: bool) {
        let now = self.now;
        let has_job = runner.job_shown.is_some_and(|(_, is_shown)| is_shown);
        let code =
            runner.pod.as_ref().and_then(|pod| if let Step::Exited(code) = pod.step { Some(code) } else { None });
        let is_scaled_down = runner.deregistered && runner.job_ends.is_none();
        let is_over = has_ended && (code == Some(0) || has_job || runner.failures.len() >= MOST_FAILURES);
        if runner.deleting.is_none() && (is_over || is_scaled_down) {
            runner.deleting = Some(now);
            return self.write_runner(runner);
        }
        // GitHub refuses to deregister a runner for whose job it still waits.
        runner.deregistered |= runner.deleting.is_some() && runner.job_ends.is_none();
        match runner.pod.take() {
            Some(mut pod)
                if (runner.deleting.is_some() && runner.deregistered)
                    || (has_ended && runner.deleting.is_none())
                    || (has_ended && pod.stop.is_some()) =>
            {
                if pod.stop.is_none() {
                    pod.stop = Some((Stop::Deleted, now));
                    self.write_pod(&pod, Some(&runner.name));
                }
                if pod.has_ended() || pod.step == Step::Unscheduled {
                    self.erase(&pod_uid(&pod));
                    runner.failures.extend(runner.deleting.is_none().then_some(now));
                } else {
                    runner.pod = Some(pod);
                }
            }
            Some(pod) => runner.pod = Some(pod),
            None if runner.deleting.is_some() || self.fault() == Some(Fault::QuotaOfZero) => runner.registered = true,
            None if !runner.registered => runner.registered = true,
            None if runner.failures.last().is_some_and(|last| now < last + (5 << (runner.failures.len() - 1))) => {}
            None => {
                let pod = self.new_pod();
                self.write_pod(&pod, Some(&runner.name));
                runner.pod = Some(pod);
            }
        }
    }
}
