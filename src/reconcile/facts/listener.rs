//! The pod that brings a pool its jobs.

use std::sync::Arc;

use jiff::Timestamp;

use crate::model::diagnosis::{Diagnosis, Wait};
use crate::model::observed::Pod;

#[derive(Debug)]
pub struct Listener {
    pub pod: Arc<Pod>,
    /// Its pod went a moment ago.
    pub is_gone: bool,
    pub state: ListenerState,
}

#[derive(Debug)]
pub enum ListenerState {
    Running(Timestamp),
    Starting(Wait),
    /// Its pod is being deleted.
    Leaving,
    /// It cannot start. The diagnosis is the pod's own.
    Blocked(Box<Diagnosis>),
    /// It ended by itself.
    Ended(Box<Diagnosis>),
    /// Its node does not answer.
    Lost(Box<Diagnosis>),
}

impl Listener {
    pub fn running_since(&self) -> Option<Timestamp> {
        if let ListenerState::Running(since) = self.state { Some(since) } else { None }
    }
}
