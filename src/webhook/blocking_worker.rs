//! A thread of its own for heavy work, one piece at a time.
//!
//! That keeps the runtime free for ordinary reviews. It is always the same thread because the allocator keeps freed
//! memory for the thread that used it: with several, the peaks would add up.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

type Job = Box<dyn FnOnce() + Send>;

pub struct BlockingWorker {
    /// The queue is here and not in the channel, so that a caller that gives up takes its work with it.
    turn: Arc<Semaphore>,
    jobs: OnceLock<mpsc::Sender<Job>>,
}

impl Default for BlockingWorker {
    fn default() -> Self {
        Self { turn: Arc::new(Semaphore::new(1)), jobs: OnceLock::new() }
    }
}

impl BlockingWorker {
    /// `None` if the turn did not come within `patience`, or the work could not be done.
    pub async fn run<T: Send + 'static>(
        &self,
        patience: Duration,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let turn = timeout(patience, Arc::clone(&self.turn).acquire_owned()).await.ok()?.ok()?;
        let (done, result) = oneshot::channel();
        let job = move || {
            let _ = done.send(work());
            drop(turn);
        };
        self.jobs.get_or_init(start).send(Box::new(job)).ok()?;
        result.await.ok()
    }
}

fn start() -> mpsc::Sender<Job> {
    let (sender, jobs) = mpsc::channel::<Job>();
    let work = move || {
        for job in jobs {
            let _ = catch_unwind(AssertUnwindSafe(job));
        }
    };
    if let Err(error) = std::thread::Builder::new().name("heavy-reviews".to_owned()).spawn(work) {
        tracing::error!(%error, "cannot start a thread, so large reviews will get 503");
    }
    sender
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn work_waits_for_its_turn_and_outlives_a_panic() {
        let (worker, long) = (BlockingWorker::default(), Duration::from_mins(1));
        let (release, released) = mpsc::channel();
        let second = async {
            let result = worker.run(Duration::ZERO, || 2).await;
            release.send(1).unwrap();
            result
        };
        assert_eq!(tokio::join!(worker.run(long, move || released.recv().unwrap()), second), (Some(1), None));
        assert_eq!(worker.run(long, || -> u8 { panic!("a bug in a rule") }).await, None);
        assert_eq!(worker.run(long, || 3).await, Some(3));
    }
}
