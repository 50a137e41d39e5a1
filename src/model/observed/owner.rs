//! Anything that is not a pod: a pool, a runner object, a run, or a queue's entry.

use std::any::Any;
use std::sync::Arc;

use compact_str::CompactString;
use jiff::Timestamp;

use super::{Job, Meta, OptionalTime, Uid};

/// Ends every status message that we write, which tells it from the controller's own.
pub const NOTE_MARK: &str = " (runner-gate)";

/// Each CI system fills in the fields that it has a notion of.
#[derive(Clone, Debug)]
pub struct Owner {
    pub meta: Meta,
    /// The name of the CI system that it belongs to.
    pub system: &'static str,
    /// A fingerprint of the pod template that it holds.
    pub template: CompactString,
    /// For a pool: the same for whatever else bears on whether it is valid.
    pub settings: Box<str>,
    /// For a pool: what the built-in rules find wrong with it.
    pub errors: Option<Box<str>>,
    /// The job that it has, or had.
    pub job: Option<Arc<Job>>,
    /// Its controller registers it first, and has not yet.
    pub unregistered: bool,
    /// When it was first seen registered.
    pub registered: OptionalTime,
    /// When its last pod was seen to go.
    pub pod_left: OptionalTime,
    /// For a pool: what its annotations ask for, and how its template last changed.
    pub pool: Option<Box<PoolTraits>>,
    /// It waits in a queue.
    pub queued: bool,
    /// How many of its pods have failed, where its controller counts them and tries again.
    pub pod_failures: u32,
    pub finished: OptionalTime,
    /// Its controller's own words for why it has given up on it.
    pub failure: Option<Box<str>>,
    /// Whether we may write its status without hiding its controller's words.
    pub takes_note: bool,
    our_note: Option<Box<(CompactString, Box<str>)>>,
    /// For a queue's entry: the uids of the objects that it queues.
    pub members: Box<[Uid]>,
    /// What only its CI system understands. See [`Owner::details`].
    pub details: Option<Arc<dyn Any + Send + Sync>>,
}

#[derive(Clone, Debug, Default)]
pub struct PoolTraits {
    /// Its report has its own name, with no suffix.
    pub has_plain_name: bool,
    pub keeps_log_text: bool,
    pub wants_trials: bool,
    /// The path of each field of the template, with a hash of its value.
    pub template_fields: Box<[(Arc<str>, u64)]>,
    pub template_change: Option<TemplateChange>,
}

/// A change of a pool's template that was seen as it happened.
#[derive(Clone, Debug)]
pub struct TemplateChange {
    pub at: Timestamp,
    pub fields: Vec<Arc<str>>,
}

impl Owner {
    pub fn new(meta: Meta, system: &'static str) -> Self {
        Self {
            meta,
            system,
            template: CompactString::default(),
            settings: Box::default(),
            errors: None,
            job: None,
            unregistered: false,
            registered: OptionalTime::NONE,
            pod_left: OptionalTime::NONE,
            pool: None,
            queued: false,
            pod_failures: 0,
            finished: OptionalTime::NONE,
            failure: None,
            takes_note: false,
            our_note: None,
            members: Box::default(),
            details: None,
        }
    }

    /// The details, if they are of this type.
    pub fn details<T: Any>(&self) -> Option<&T> {
        self.details.as_ref()?.downcast_ref()
    }

    /// Whether it has a job that may still be running. Controllers leave the job's fields on a runner that they gave up on.
    pub fn is_busy(&self) -> bool {
        self.job.is_some() && self.failure.is_none()
    }

    /// The reason and message in its status, if we put them there.
    pub fn our_note(&self) -> Option<(&str, &str)> {
        self.our_note.as_deref().map(|(reason, message)| (reason.as_str(), &**message))
    }

    /// Takes in `status.reason` and `status.message`, for a kind on which an outsider may set them.
    pub fn read_note(&mut self, reason: &str, message: &str) {
        self.our_note = message.strip_suffix(NOTE_MARK).map(|message| Box::new((reason.into(), message.into())));
        self.takes_note = self.our_note.is_some() || (reason.is_empty() && message.is_empty());
    }
}
