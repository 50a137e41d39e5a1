//! The watcher: records why runners do not start, and removes stuck ones.
//!
//! Every replica records its own denials. The one that holds the Lease also keeps a trimmed copy of the runners
//! (`feed`), and goes over it whenever something has changed (`term`). What to do is decided in `crate::reconcile`.

mod announce;
mod cache;
mod cleanup;
mod denials;
mod events;
mod feed;
mod lease;
mod publish;
mod removal;
mod reports;
pub mod sources;
mod term;
mod trials;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use self::denials::Denials;
#[cfg(test)]
pub use self::events::Reason;
pub use self::lease::Lease;
use crate::client::{Api, Fence};
use crate::config::Config;
use crate::lookup::Inspector;
use crate::metrics::Metrics;

#[derive(Clone)]
pub struct Context {
    pub api: Api,
    pub config: Arc<Config>,
    pub metrics: Arc<Metrics>,
    pub inspector: Arc<Inspector>,
    /// This replica, in the Lease and in Events.
    pub identity: String,
}

/// Leads whenever it can, until `stopping`; then gives up the Lease.
pub async fn run(context: Context, lease: Lease, stopping: CancellationToken) {
    let mut candidate = lease::Candidate::new(context.api.clone(), lease, context.identity.clone());
    let fence = Fence::default();
    let terms = async {
        loop {
            candidate.acquire(&fence).await;
            tracing::info!(identity = context.identity, "leading");
            context.metrics.leader.set(1);
            // A task of its own, so that a long pass never delays a renewal. Dropping the set ends it.
            let mut term = tokio::task::JoinSet::new();
            term.spawn(term::lead(Context { api: context.api.behind(fence.clone()), ..context.clone() }));
            tokio::select! {
                () = candidate.hold(&fence) => {}
                _ = term.join_next() => tokio::time::sleep(std::time::Duration::from_secs(1)).await,
            }
            fence.close();
            term.shutdown().await;
            context.metrics.leader.set(0);
            tracing::warn!("no longer leading");
        }
    };
    stopping.run_until_cancelled(terms).await;
    fence.close();
    context.metrics.leader.set(0);
    candidate.release().await;
}
