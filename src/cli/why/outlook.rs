//! What clean-up will do about a blocked runner, and when.

use jiff::Timestamp;

use super::answer::Blocked;
use crate::config::{Cleanup, CleanupMode};
use crate::model::clock::whole_seconds;
use crate::model::diagnosis::Diagnosis;
use crate::reconcile::{CleanupDecision, Runner};

pub struct Outlook<'a> {
    pub cleanup: &'a Cleanup,
    /// Why nothing will clean up here.
    pub unwatched: Option<&'static str>,
    pub sees_owners: bool,
    pub paused_until: Option<Timestamp>,
    pub now: Timestamp,
}

impl Outlook<'_> {
    pub fn of(&self, runner: &Runner, diagnosis: &Diagnosis) -> Blocked {
        let verb = runner.ownership.verb();
        let (cleanup, cleanup_at) = match runner.cleanup_decision(self.cleanup, self.now) {
            _ if !self.sees_owners => ("not known, since you may not list its owners".to_owned(), None),
            CleanupDecision::Kept(why) if !runner.awaits_acceptance(self.cleanup, self.now) => {
                (format!("none: {why}"), None)
            }
            _ if let Some(why) = self.unwatched => (format!("none: {why} (it would {verb})"), None),
            _ if self.cleanup.mode != CleanupMode::Act => {
                (format!("none: clean-up only reports here (with cleanup.mode act it would {verb})"), None)
            }
            CleanupDecision::Kept(_) => (format!("{verb}, once a dry run of its replacement's pod is accepted"), None),
            CleanupDecision::Due { held: Some(progress), .. } => (format!("held, because {progress}"), None),
            CleanupDecision::Due { at, .. } => {
                let paused = self.paused_until.filter(|_| runner.replaced_in().is_some());
                (verb, Some(whole_seconds(at).max(paused.unwrap_or_default())))
            }
        };
        Blocked {
            name: runner.meta().id.name.to_string(),
            since: diagnosis.since.map(whole_seconds),
            evidence: diagnosis.message(),
            interrupted: runner.interruption().is_some(),
            cleanup,
            cleanup_at,
        }
    }
}
