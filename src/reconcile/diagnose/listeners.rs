//! The state of a listener's pod.

use super::pod::PodDiagnoser;
use crate::model::cause::{Cause, Class};
use crate::model::diagnosis::{Diagnosis, State};
use crate::model::evidence::{Evidence, Sequel};
use crate::model::logs::LogFacts;
use crate::model::observed::Container;
use crate::reconcile::facts::listener::ListenerState;
use crate::reconcile::timings::LISTENER_START;

impl PodDiagnoser<'_> {
    pub(super) fn listener_state(&self, is_gone: bool, log: Option<LogFacts>) -> ListenerState {
        let pod = self.pod;
        if let Some((_, exit)) = self.runner_exit().filter(|(_, exit)| !exit.was_stopped) {
            let ended = Diagnosis::new(Cause::ListenerFailing, Evidence::exited(exit, Sequel::None), exit.at);
            return ListenerState::Ended(Box::new(Diagnosis {
                known_failure: log.and_then(|log| log.failure),
                ..ended
            }));
        }
        if let Some(lost) = self.lost_node().filter(|_| !is_gone) {
            let advice = format!(
                "ARC makes no new listener until this pod is gone. Delete the node, or run: kubectl -n {} delete pod {} --force",
                pod.meta.id.namespace, pod.meta.id.name
            );
            let lost = Diagnosis { node: Some(pod.node.clone()), ..lost.advising(advice) };
            return ListenerState::Lost(Box::new(lost));
        }
        let is_leaving = is_gone || pod.meta.deleting.is_some() || pod.is_disrupted();
        let running_since = self.runners().find_map(Container::running_since);
        match (self.diagnose(), running_since) {
            (State::Blocked(diagnosis), _) if diagnosis.cause.class() == Class::Failed && !pod.is_disrupted() => {
                ListenerState::Blocked(diagnosis)
            }
            _ if is_leaving => ListenerState::Leaving,
            (_, Some(since)) => ListenerState::Running(since),
            (State::Blocked(mut diagnosis), None) => {
                diagnosis.tentative |= !self.clock.has_elapsed(pod.meta.created, LISTENER_START);
                ListenerState::Blocked(diagnosis)
            }
            (State::Starting(wait) | State::Queued(wait), None) => ListenerState::Starting(wait),
            (State::Working | State::Done, None) => ListenerState::Leaving,
        }
    }
}
