//! The watcher: records why runners do not start, and removes stuck ones.
//!
//! Every replica records its own denials. The one that holds the Lease also keeps a trimmed copy of the runners
//! (`feed`), and goes over it whenever something has changed (`pass`). What to do is decided in `crate::triage`.

mod denials;
mod events;
mod lease;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use self::denials::Denials;
pub use self::lease::Lease;
use crate::cluster::{Api, Fence, Inspector};
use crate::config::Config;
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
    let terms = async {
        loop {
            let fence = Fence::default();
            candidate.acquire(&fence).await;
            tracing::info!(identity = context.identity, "leading");
            context.metrics.leader.set(1);
            candidate.hold(&fence).await;
            fence.close();
            context.metrics.leader.set(0);
            tracing::warn!("no longer leading");
        }
    };
    stopping.run_until_cancelled(terms).await;
    context.metrics.leader.set(0);
    candidate.release().await;
}
