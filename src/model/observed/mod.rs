//! What is kept of the cluster's objects: the few fields that decisions need. Env values are not among them.

mod container;
mod event;
mod job;
mod meta;
mod optional_time;
mod owner;
mod pod;

pub use self::container::{Container, ContainerKind, ContainerState, Exit};
pub use self::event::{COMPONENT, DENY_ACTION, Event, EventReason, claim_key};
pub use self::job::Job;
pub use self::meta::{Condition, Id, Meta, Uid, has_finalizer, stops_cleanup};
pub use self::optional_time::OptionalTime;
pub use self::owner::{NOTE_MARK, Owner, PoolTraits, TemplateChange};
pub use self::pod::{Pod, STARTING};

/// An object of any watched kind, trimmed.
#[derive(Debug)]
pub enum Observed {
    Pod(Box<Pod>),
    Owner(Box<Owner>),
    Event(Event),
    /// The Event of a denial, and what it tells of the pod that never came to be.
    Denial(Box<Pod>, Event),
}
