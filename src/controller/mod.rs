//! The watcher: says whether each pool can run jobs, records why runners fail, and removes stuck ones.
//!
//! Every replica keeps a trimmed copy of the cluster ([`informers`], [`cache`]) and plans each pool that changes
//! ([`reconciler`]), so that it can take over at once. The one that holds the Lease carries the plans out ([`executor`]).
//! What to do is decided in `crate::reconcile`.

mod actions;
pub mod cache;
mod context;
mod dry_run;
mod executor;
mod gauges;
mod informers;
mod lease;
mod notices;
mod pools;
mod protection;
mod reconciler;
mod removal;
mod reports;
pub mod retirement;
pub mod sources;
mod trials;
mod work_queue;

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::context::Context;
pub use self::lease::LeaseSettings;
use self::protection::registry::Registry;
use self::reconciler::Controller;
use crate::client::{Api, Coverage, Fence, RateLimiter, Recorder};
use crate::lookup::Inspector;
use crate::metrics::{Metrics, start_at_zero};
use crate::model::cause::{Cause, Class};

/// With the burst and the Lease, the leader makes at most 50 calls in any second.
const CALL_INTERVAL: Duration = Duration::from_millis(27);
const CALL_BURST: u32 = 10;

/// Watches on `runtime`, and leads whenever it can, until `stopping`; then gives up the Lease.
/// The Lease is renewed on the caller's runtime, so that neither a long plan nor the rate limit delays that.
pub async fn run(
    api: Api,
    coverage: Arc<Coverage>,
    inspector: Arc<Inspector>,
    metrics: Arc<Metrics>,
    lease: LeaseSettings,
    runtime: Handle,
    stopping: CancellationToken,
) {
    let fence = Fence::default();
    let limited = api.behind(fence.clone()).limited(RateLimiter::new(CALL_INTERVAL, CALL_BURST));
    let install = format!("{}/{}", lease.namespace, lease.name);
    start_counters(&metrics);
    let context = Context {
        inspector: inspector.through(limited.clone()),
        recorder: Recorder::new(limited.clone(), lease.identity.clone()),
        protection: Registry::new(api.clone(), Arc::clone(&coverage), install.clone()),
        install,
        api: limited,
        coverage,
        metrics: Arc::clone(&metrics),
    };
    let (term, terms) = watch::channel(None);
    let context = Arc::new(context);
    let mut controller = runtime.spawn(Controller::run(Arc::clone(&context), api.clone(), terms));
    let mut candidate = lease::Candidate::new(api, lease);
    let lead = async {
        loop {
            let acquired = candidate.acquire(&fence).await;
            tracing::info!("leading");
            metrics.leader.set(1);
            term.send_replace(Some(acquired));
            let mut duties = JoinSet::new();
            duties.spawn_on(retirement::follow_departures(Arc::clone(&context)), &runtime);
            duties.spawn_on(protection::writer::run(Arc::clone(&context)), &runtime);
            candidate.hold(&fence).await;
            drop(duties);
            fence.close();
            term.send_replace(None);
            metrics.leader.set(0);
            tracing::warn!("no longer leading");
        }
    };
    tokio::select! {
        _ = stopping.run_until_cancelled(lead) => {}
        _ = &mut controller => tracing::error!("the watcher has stopped, and gives up its Lease"),
    }
    fence.close();
    controller.abort();
    metrics.leader.set(0);
    candidate.release().await;
}

/// On every replica, since any may come to lead.
fn start_counters(metrics: &Metrics) {
    let of_runners = || Cause::ALL.iter().filter(|cause| cause.class() != Class::Pool);
    let label = |cause: &Cause| [("cause", cause.name())];
    start_at_zero(&metrics.runner_failures, of_runners().map(label));
    start_at_zero(&metrics.removals, of_runners().map(label));
    start_at_zero(&metrics.creation_failures, of_runners().filter(|cause| cause.class() == Class::Creation).map(label));
}
