//! One copy of each text that many objects repeat. The stuck runners of a pool all give the same reasons.

use std::collections::HashSet;
use std::sync::Arc;

use crate::model::observed::{ContainerState, Observed};

const LEAST_SWEEP: usize = 256;

#[derive(Debug, Default)]
pub(super) struct SharedTexts {
    texts: HashSet<Arc<str>>,
    /// At this size, those that nothing uses any more are dropped.
    next_sweep: usize,
}

impl SharedTexts {
    pub fn share_in(&mut self, observed: &mut Observed) {
        match observed {
            Observed::Event(event) | Observed::Denial(_, event) => self.share(&mut event.message),
            Observed::Pod(pod) => {
                for container in &mut pod.containers {
                    if let ContainerState::Waiting(waiting) = &mut container.state {
                        self.share(&mut waiting.message);
                        self.share(&mut waiting.image);
                    }
                }
            }
            Observed::Owner(owner) => {
                for (path, _) in owner.pool.iter_mut().flat_map(|pool| &mut pool.template_fields) {
                    self.share(path);
                }
            }
        }
    }

    fn share(&mut self, text: &mut Arc<str>) {
        if let Some(known) = self.texts.get(text) {
            return text.clone_from(known);
        }
        if self.texts.len() >= self.next_sweep {
            self.texts.retain(|known| Arc::strong_count(known) > 1);
            self.next_sweep = (2 * self.texts.len()).max(LEAST_SWEEP);
        }
        self.texts.insert(Arc::clone(text));
    }
}
