//! What the controller keeps of each pool between its plans.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::reconcile::PoolState;
use crate::systems::{Pool, PoolKey};

pub struct PoolEntry {
    /// As it was last planned.
    pub pool: Pool,
    pub state: PoolState,
    /// The log has told of another install that covers it.
    pub is_contested: bool,
    pub rests_until: Timestamp,
}

/// Boxed, since up to half of a map's slots are empty.
pub type Pools = HashMap<PoolKey, Box<PoolEntry>>;
