//! What the controller's tasks share.

use std::sync::Arc;

use super::protection::registry::Registry;
use crate::client::{Api, Coverage, Recorder};
use crate::lookup::Inspector;
use crate::metrics::Metrics;

pub struct Context {
    /// Its calls wait for the rate limit, and its writes fail once this replica no longer leads.
    pub api: Api,
    pub coverage: Arc<Coverage>,
    pub metrics: Arc<Metrics>,
    pub inspector: Inspector,
    pub recorder: Recorder,
    pub protection: Registry,
    /// The namespace and name of the Lease, which tell this install from others.
    pub install: String,
}
