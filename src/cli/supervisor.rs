//! The server's long-lived tasks. When one of them dies or hangs, the process ends, so that it cannot look alive.

use std::cell::OnceCell;
use std::panic::AssertUnwindSafe;
use std::sync::Once;
use std::time::Duration;

use futures::FutureExt;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

/// A runtime hangs if it does not get to a new task within this many beats. They are counted and not timed, so that a
/// process that was frozen as a whole goes on when it wakes.
const MISSED_BEATS: u32 = 60;
const BEAT: Duration = Duration::from_secs(1);

thread_local! {
    /// On the thread of a supervised runtime: its name, and where to report a panic.
    static ALARM: OnceCell<(&'static str, UnboundedSender<String>)> = const { OnceCell::new() };
}

pub struct Supervisor {
    alarm: UnboundedSender<String>,
    failures: UnboundedReceiver<String>,
}

impl Default for Supervisor {
    fn default() -> Self {
        let (alarm, failures) = unbounded_channel();
        Self { alarm, failures }
    }
}

impl Supervisor {
    /// Starts a task that is meant to run until the process shuts down.
    pub fn spawn(&self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
        let alarm = self.alarm.clone();
        tokio::spawn(async move {
            let end = if AssertUnwindSafe(task).catch_unwind().await.is_ok() { "stopped" } else { "panicked" };
            let _ = alarm.send(format!("{name} has {end}"));
        })
    }

    /// A runtime with one thread, on which the panic of any task is a failure, whoever has spawned that task.
    pub fn runtime(&self, name: &'static str) -> std::io::Result<Runtime> {
        self.runtime_with_beat(name, BEAT)
    }

    fn runtime_with_beat(&self, name: &'static str, beat: Duration) -> std::io::Result<Runtime> {
        report_panics();
        let alarm = self.alarm.clone();
        let arm = move || ALARM.with(|own| drop(own.set((name, alarm.clone()))));
        let runtime = Builder::new_multi_thread().worker_threads(1).on_thread_start(arm).enable_all().build()?;
        let (alarm, handle) = (self.alarm.clone(), runtime.handle().clone());
        tokio::spawn(async move {
            while responds(&handle, beat).await {
                sleep(beat).await;
            }
            let _ = alarm.send(format!("{name} hangs"));
        });
        Ok(runtime)
    }

    /// Waits for the first failure, and says what it was.
    pub async fn failure(&mut self) -> String {
        self.failures.recv().await.unwrap_or_default()
    }
}

async fn responds(runtime: &Handle, beat: Duration) -> bool {
    let mut answer = runtime.spawn(async {});
    for _ in 0..MISSED_BEATS {
        if timeout(beat, &mut answer).await.is_ok() {
            return true;
        }
    }
    false
}

fn report_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            print(panic);
            let _ = ALARM.try_with(|own| own.get().map(|(name, alarm)| alarm.send(format!("{name} has panicked"))));
        }));
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_task_that_ends_or_panics_is_a_failure() {
        let mut supervisor = Supervisor::default();
        supervisor.spawn("the good one", std::future::pending());
        supervisor.spawn("the first", async {});
        assert_eq!(supervisor.failure().await, "the first has stopped");
        supervisor.spawn("the second", async { panic!("a bug") });
        assert_eq!(supervisor.failure().await, "the second has panicked");
    }

    #[tokio::test]
    async fn so_is_the_panic_of_a_task_that_nobody_waits_for() {
        let mut supervisor = Supervisor::default();
        let runtime = supervisor.runtime("the watcher").unwrap();
        runtime.spawn(async { drop(tokio::spawn(async { panic!("a bug in a rule") })) });
        assert_eq!(supervisor.failure().await, "the watcher has panicked");
        runtime.shutdown_background();
    }

    #[tokio::test]
    async fn so_is_a_thread_that_is_stuck() {
        let mut supervisor = Supervisor::default();
        let runtime = supervisor.runtime_with_beat("the watcher", Duration::from_millis(1)).unwrap();
        let (_release, held) = std::sync::mpsc::channel::<()>();
        runtime.spawn(async move { held.recv() });
        assert_eq!(supervisor.failure().await, "the watcher hangs");
        runtime.shutdown_background();
    }
}
