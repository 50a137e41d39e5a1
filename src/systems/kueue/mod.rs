//! Kueue runs no runners of its own. It queues those of the other systems, each under a Workload.

mod admission;
mod reconciliation;
mod workload;

use crate::systems::System;

pub struct Kueue;

impl System for Kueue {
    fn name(&self) -> &'static str {
        "kueue"
    }
}
