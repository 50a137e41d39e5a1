//! Kueue has no templates of its own, but edits those of the Jobs that it queues.

use super::Kueue;
use crate::model::kind::Kind;
use crate::systems::{Admission, Object};

impl Admission for Kueue {
    /// It writes a flavor's node labels and tolerations into the template, and takes them out again when it evicts the Job.
    fn is_controller_update(&self, old: &Object, _new: &Object) -> bool {
        old.kind == Kind::Job && old.metadata.label("kueue.x-k8s.io/queue-name").is_some()
    }
}
