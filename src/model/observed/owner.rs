//! Anything that is not a pod: a pool, a runner object, a Job, a TaskRun or a Workload.

use jiff::Timestamp;

use super::Meta;
use crate::model::pod::Map;

/// Ends every status message that we write, which tells it from the controller's own.
pub const NOTE_MARK: &str = " (runner-gate)";

/// Each CI system fills in the fields that it has a notion of.
#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts, not states")]
pub struct Owner {
    pub meta: Meta,
    /// A fingerprint of the pod template that it holds.
    pub template: String,
    /// The same for what else bears on whether it is valid: a scale set's listener overlay.
    pub overlay: String,
    /// It has a job.
    pub busy: bool,
    /// Its controller registers it first, and has not yet.
    pub unregistered: bool,
    /// It waits in a queue.
    pub queued: bool,
    /// Someone has asked its controller to end it.
    pub cancelled: bool,
    /// For a Job: its template gives its pods our label.
    pub labels_pods: bool,
    pub finished: Option<Timestamp>,
    /// Its controller's own words for why it has failed.
    pub failure: Option<String>,
    /// `status.reason` and `status.message`, for kinds on which an outsider may set them.
    pub note: Option<(String, String)>,
    /// The names that it gives for its pods.
    pub pod_names: Vec<String>,
    /// The labels that its pods carry.
    pub selector: Map,
    /// For a Workload: the uids of the Jobs and Pods that it queues.
    pub members: Vec<String>,
}

impl Owner {
    pub fn new(meta: Meta) -> Self {
        Self {
            meta,
            template: String::new(),
            overlay: String::new(),
            busy: false,
            unregistered: false,
            queued: false,
            cancelled: false,
            labels_pods: false,
            finished: None,
            failure: None,
            note: None,
            pod_names: Vec::new(),
            selector: Map::new(),
            members: Vec::new(),
        }
    }

    /// The reason in its status, if we put it there.
    pub fn our_note(&self) -> Option<&str> {
        self.note.as_ref().filter(|(_, message)| message.ends_with(NOTE_MARK)).map(|(reason, _)| reason.as_str())
    }

    /// Whether we may write its status without hiding its controller's words.
    pub fn takes_note(&self) -> bool {
        self.our_note().is_some()
            || self.note.as_ref().is_some_and(|(reason, message)| reason.is_empty() && message.is_empty())
    }
}
