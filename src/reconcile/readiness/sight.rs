//! Sight: is every watch that the pool is judged by current?

use super::answer::Answer;
use crate::reconcile::facts::pool::{Role, Visibility};
use crate::reconcile::report::readiness::Readiness;

pub fn ask(visibility: &Visibility<'_>) -> Answer {
    match visibility.unread {
        Some(resources) => Answer::Unseen(format!("{resources} cannot be read, so nothing is known of its runners")),
        None if visibility.has_events => Answer::Pass,
        None => Answer::Unseen("events cannot be read, so a runner may be stuck with nothing to show it".to_owned()),
    }
}

/// The answer for a pool whose listener runs where pods are not seen. `stored` is what its report says.
pub fn unseen_listener(namespace: Option<&str>, stored: Option<&Readiness>, role: Role<'_>) -> Answer {
    let place = namespace.map_or("the ARC controller's namespace".to_owned(), |name| format!("namespace {name}"));
    if role != Role::Reader {
        return Answer::Unseen(format!("its listener runs in {place}, which is not watched; add that to `namespaces`"));
    }
    // A team may see only its own namespace, while the watcher sees the rest.
    let unseen = format!("its listener runs in {place}, whose pods you may not list");
    let Some(stored) = stored.filter(|stored| stored.ready.is_some()) else { return Answer::Unseen(unseen) };
    let message = format!("its RunnerReport says so; {unseen}. {}", stored.message);
    let message = message.trim_end_matches(['.', ' ']).to_owned();
    if stored.is_failing() {
        Answer::Fail { readiness: Readiness { message, ..stored.clone() }, diagnosis: None }
    } else {
        Answer::Remark(message)
    }
}
