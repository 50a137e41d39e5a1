//! The watch that keeps [`Coverage`] current.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::runtime::watcher::Event;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::{Notify, Semaphore};
use tokio::time::sleep;

use super::{Coverage, Labels, State, name_of};
use crate::client::{Error, Query, RawObject, SILENCE};
use crate::model::kind::Kind;

/// The pause after an error doubles from the first of these to the second.
const RETRY: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(16)];
/// A watch that has resumed has delivered what it missed once it is quiet for this long.
const CATCH_UP: Duration = Duration::from_millis(500);

impl Coverage {
    /// Follows the labels of all namespaces, for as long as the process runs. `unread` is 1 while that holds removals back.
    pub async fn follow(self: Arc<Self>, unread: Gauge) {
        let Some(api) = &self.api else { return };
        let (opened, query) = (Arc::new(Notify::new()), Query::new(Kind::Namespace, "", "", ""));
        let watch = || Box::pin(api.watch(&query, "v1", Arc::new(Semaphore::new(1)), Arc::clone(&opened)));
        let (mut events, mut listing) = (watch(), HashMap::new());
        let (mut pause, mut is_told, mut has_resumed) = (RETRY[0], false, false);
        loop {
            let is_read = matches!(*self.state.borrow(), State::Unlabelled | State::Known { is_current: true, .. });
            unread.set(i64::from(!is_read));
            let event = tokio::select! {
                biased;
                () = opened.notified() => {
                    has_resumed = true;
                    continue;
                }
                event = events.next() => event,
                () = sleep(CATCH_UP), if has_resumed => {
                    (pause, is_told, has_resumed) = (RETRY[0], false, false);
                    self.set_current(true);
                    continue;
                }
                () = sleep(SILENCE) => Some(Err(Error::Timeout)),
            };
            match event {
                Some(Ok(event)) => self.apply(event, &mut listing),
                Some(Err(error)) => {
                    has_resumed = false;
                    self.failed(&error, &mut is_told);
                    unread.set(i64::from(!matches!(*self.state.borrow(), State::Unlabelled)));
                    sleep(pause).await;
                    pause = (pause * 2).min(RETRY[1]);
                    if error.needs_new_list() {
                        events = watch();
                    }
                }
                None => return,
            }
        }
    }

    /// `listing` collects the pages of a list, which take effect together.
    fn apply(&self, event: Event<RawObject>, listing: &mut HashMap<String, Labels>) {
        match event {
            Event::Init => listing.clear(),
            Event::InitApply(object) => {
                listing.extend(object.parse().map(|object| (name_of(&object).to_owned(), self.labels(&object))));
            }
            Event::InitDone => self.listed(std::mem::take(listing)),
            Event::Apply(object) => _ = object.parse().map(|object| self.put(&object)),
            Event::Delete(object) => _ = object.parse().map(|object| self.set(name_of(&object), None)),
        }
    }
}
