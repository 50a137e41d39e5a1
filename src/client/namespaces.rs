//! Which namespaces are covered, and in which mode. Both can depend on a namespace's labels.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use kube::core::{PartialObjectMeta, SelectorExt};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use tokio::sync::{Semaphore, watch};

use super::Api;
use crate::config::{CleanupMode, Config, Mode};
use crate::model::text;

/// On a Namespace, `warn` or `audit` lowers the mode there, and stops removals. It never raises the mode.
const MODE_LABEL: &str = "runner-gate.io/mode";
/// Reads of single namespaces that may be under way at once, and how long a review waits for one.
const READS: usize = 8;
const READ_TIMEOUT: Duration = Duration::from_millis(500);

type Namespaces = kube::Api<PartialObjectMeta<Namespace>>;

/// What the labels of one namespace say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Labels {
    selected: bool,
    lowered_to: Option<Mode>,
}

enum State {
    /// The API server has not answered yet.
    Starting,
    /// Labels are not read: there is no cluster, or no permission.
    Unlabelled,
    Known(HashMap<String, Labels>),
}

pub struct Coverage {
    configured: Arc<Config>,
    /// The same, with removals reported and not made.
    reporting: Arc<Config>,
    warning: Arc<Config>,
    auditing: Arc<Config>,
    namespaces: Option<Namespaces>,
    reads: Semaphore,
    state: watch::Sender<State>,
    changes: watch::Sender<()>,
}

impl Coverage {
    /// With no cluster to ask, the list alone decides.
    pub fn fixed(config: Arc<Config>) -> Arc<Self> {
        Arc::new(Self::new(config, None))
    }

    /// Follows the labels of all namespaces, in a task on the current runtime.
    pub fn follow(api: &Api, config: Arc<Config>) -> Arc<Self> {
        let namespaces = Namespaces::all(api.kube_client());
        let coverage = Arc::new(Self::new(config, Some(namespaces.clone())));
        tokio::spawn(Arc::clone(&coverage).watch(namespaces));
        coverage
    }

    fn new(configured: Arc<Config>, namespaces: Option<Namespaces>) -> Self {
        let without_removals = |mode| {
            let mut config = Config::clone(&configured);
            config.mode = mode;
            if config.cleanup.mode == CleanupMode::Act {
                config.cleanup.mode = CleanupMode::Report;
            }
            Arc::new(config)
        };
        Self {
            reporting: without_removals(configured.mode),
            warning: without_removals(if configured.mode == Mode::Audit { Mode::Audit } else { Mode::Warn }),
            auditing: without_removals(Mode::Audit),
            state: watch::Sender::new(if namespaces.is_some() { State::Starting } else { State::Unlabelled }),
            changes: watch::Sender::new(()),
            reads: Semaphore::new(READS),
            configured,
            namespaces,
        }
    }

    /// The settings as they were written, which hold wherever no label lowers them.
    pub fn configured(&self) -> &Arc<Config> {
        &self.configured
    }

    /// The settings for this namespace, or `None` if it is not covered.
    /// They allow no removal while the namespace's labels are still to be read.
    pub fn config_for(&self, namespace: &str) -> Option<Arc<Config>> {
        match &*self.state.borrow() {
            State::Unlabelled => self.decide(namespace, Labels::default()),
            State::Known(known) if known.contains_key(namespace) => self.decide(namespace, known[namespace]),
            _ => self.decide(namespace, Labels::default()).map(|_| Arc::clone(&self.reporting)),
        }
    }

    /// The same for a review, which may be about a namespace that was made or labelled a moment ago.
    /// If it `may_wait`, such a namespace is read from the API server.
    pub async fn config_for_review(&self, namespace: &str, may_wait: bool) -> Option<Arc<Config>> {
        let cached = match &*self.state.borrow() {
            State::Known(known) => known.get(namespace).copied(),
            // The API server applies the same selector before it calls.
            State::Starting | State::Unlabelled => {
                return self.configured.covers(namespace).then(|| Arc::clone(&self.configured));
            }
        };
        if let Some(config) = cached.and_then(|labels| self.decide(namespace, labels)) {
            return Some(config);
        }
        if !self.configured.covers(namespace) {
            return None;
        }
        let labels = if may_wait { Box::pin(self.read(namespace)).await.or(cached) } else { cached };
        self.decide(namespace, labels.unwrap_or(Labels { selected: true, lowered_to: None }))
    }

    /// Fires when [`Coverage::config_for`] may have a new answer for some namespace.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Waits until the labels have been read, or it is clear that they may not be.
    pub async fn settled(&self) {
        let _ = self.state.subscribe().wait_for(|state| !matches!(state, State::Starting)).await;
    }

    fn decide(&self, namespace: &str, labels: Labels) -> Option<Arc<Config>> {
        let config = &self.configured;
        let listed = config.namespaces.iter().any(|listed| listed == namespace);
        let covers_all = config.namespaces.is_empty() && config.namespace_selector.is_none();
        if !(listed || labels.selected || covers_all) {
            return None;
        }
        Some(Arc::clone(match labels.lowered_to {
            Some(Mode::Audit) => &self.auditing,
            Some(_) => &self.warning,
            None if namespace == "kube-system" && !listed => &self.reporting,
            None => config,
        }))
    }

    fn labels(&self, namespace: &str, labels: &BTreeMap<String, String>) -> Labels {
        let lowered_to = match labels.get(MODE_LABEL).map(|value| value.to_ascii_lowercase()).as_deref() {
            None | Some("enforce") => None,
            Some("audit") => Some(Mode::Audit),
            Some("warn") => Some(Mode::Warn),
            // Whoever set it wanted something other than the default, and a slip must not cause a denial or a removal.
            Some(other) => {
                let value = text::excerpt(other, 63);
                tracing::warn!(namespace, value, "{MODE_LABEL} is not enforce, warn or audit, and is taken as warn");
                Some(Mode::Warn)
            }
        };
        let selected = self.configured.namespace_selector.as_ref().is_some_and(|selector| selector.matches(labels));
        Labels { selected, lowered_to }
    }

    async fn read(&self, namespace: &str) -> Option<Labels> {
        if !crate::model::pod::Syntax::DnsLabel.accepts(namespace) {
            return None;
        }
        let _turn = self.reads.try_acquire().ok()?;
        let object = tokio::time::timeout(READ_TIMEOUT, self.namespaces.as_ref()?.get(namespace)).await.ok()?.ok()?;
        Some(self.labels(namespace, object.labels()))
    }

    async fn watch(self: Arc<Self>, namespaces: Namespaces) {
        let mut events = std::pin::pin!(watcher::watcher(namespaces, watcher::Config::default()).default_backoff());
        let mut listing = HashMap::new();
        let mut told = false;
        while let Some(event) = events.next().await {
            match event {
                Ok(event) => self.apply(event, &mut listing),
                Err(error) if is_forbidden(&error) => {
                    if !std::mem::replace(&mut told, true) {
                        tracing::warn!(
                            "missing the permission to list and watch namespaces: \
                             namespaceSelector and the label {MODE_LABEL} are not followed"
                        );
                    }
                    // Labels that were read before are kept, so that a lowered mode does not rise again.
                    if matches!(*self.state.borrow(), State::Starting) {
                        self.replace(State::Unlabelled);
                    }
                }
                Err(error) => tracing::debug!(%error, "the watch of namespaces failed, and is tried again"),
            }
        }
    }

    /// `listing` collects the pages of a list, which take effect together.
    fn apply(&self, event: Event<PartialObjectMeta<Namespace>>, listing: &mut HashMap<String, Labels>) {
        let read = |object: &PartialObjectMeta<Namespace>| self.labels(&object.name_any(), object.labels());
        match event {
            Event::Init => listing.clear(),
            Event::InitApply(object) => _ = listing.insert(object.name_any(), read(&object)),
            Event::InitDone => self.replace(State::Known(std::mem::take(listing))),
            Event::Apply(object) => self.set(object.name_any(), Some(read(&object))),
            Event::Delete(object) => self.set(object.name_any(), None),
        }
    }

    fn replace(&self, state: State) {
        self.state.send_replace(state);
        self.changes.send_replace(());
    }

    fn set(&self, namespace: String, labels: Option<Labels>) {
        let changed = self.state.send_if_modified(|state| match (state, labels) {
            (State::Known(known), Some(labels)) => known.insert(namespace, labels) != Some(labels),
            (State::Known(known), None) => known.remove(&namespace).is_some(),
            _ => false,
        });
        if changed {
            self.changes.send_replace(());
        }
    }
}

fn is_forbidden(error: &watcher::Error) -> bool {
    use watcher::Error::{InitialListFailed, WatchStartFailed};
    matches!(error, InitialListFailed(kube::Error::Api(status)) | WatchStartFailed(kube::Error::Api(status)) if status.code == 403)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn namespace(name: &str, labels: &Value) -> PartialObjectMeta<Namespace> {
        serde_json::from_value(json!({"metadata": {"name": name, "labels": labels}})).unwrap()
    }

    fn coverage(config: &str, namespaces: &[(&str, Value)]) -> Coverage {
        let coverage = Coverage::new(Arc::new(Config::parse(config).unwrap()), None);
        let mut listing = HashMap::new();
        for (name, labels) in namespaces {
            coverage.apply(Event::InitApply(namespace(name, labels)), &mut listing);
        }
        coverage.apply(Event::InitDone, &mut listing);
        coverage
    }

    fn modes(coverage: &Coverage, namespace: &str) -> Option<(Mode, CleanupMode)> {
        coverage.config_for(namespace).map(|config| (config.mode, config.cleanup.mode))
    }

    #[test]
    fn the_list_and_the_selector_add_up() {
        let coverage = coverage(
            "namespaces: [listed, missing]\nnamespaceSelector: {matchLabels: {ci: 'yes'}}",
            &[("listed", json!({})), ("selected", json!({"ci": "yes"})), ("other", json!({"ci": "no"}))],
        );
        assert_eq!(modes(&coverage, "listed"), Some((Mode::Enforce, CleanupMode::Act)));
        assert_eq!(modes(&coverage, "selected"), Some((Mode::Enforce, CleanupMode::Act)));
        assert_eq!(modes(&coverage, "other"), None);
    }

    #[test]
    fn the_label_lowers_the_mode_and_never_raises_it() {
        for (config, label, expected) in [
            ("", "enforce", (Mode::Enforce, CleanupMode::Act)),
            ("", "warn", (Mode::Warn, CleanupMode::Report)),
            ("", "Audit", (Mode::Audit, CleanupMode::Report)),
            ("", "wran", (Mode::Warn, CleanupMode::Report)),
            ("mode: warn", "enforce", (Mode::Warn, CleanupMode::Report)),
            ("mode: audit\ncleanup: {mode: act}", "warn", (Mode::Audit, CleanupMode::Report)),
            ("cleanup: {mode: off}", "warn", (Mode::Warn, CleanupMode::Off)),
        ] {
            let coverage = coverage(config, &[("team", json!({MODE_LABEL: label}))]);
            assert_eq!(modes(&coverage, "team"), Some(expected), "{config:?} with {label}");
        }
    }

    #[test]
    fn nothing_is_removed_where_labels_are_unread_or_in_an_unlisted_kube_system() {
        let all = coverage("", &[("kube-system", json!({}))]);
        for namespace in ["brand-new", "kube-system"] {
            assert_eq!(modes(&all, namespace), Some((Mode::Enforce, CleanupMode::Report)));
        }
        let listed = coverage("namespaces: [kube-system]", &[("kube-system", json!({}))]);
        assert_eq!(modes(&listed, "kube-system"), Some((Mode::Enforce, CleanupMode::Act)));
    }

    #[test]
    fn only_a_change_that_matters_is_announced() {
        let coverage = coverage("namespaceSelector: {matchLabels: {ci: 'yes'}}", &[("team", json!({}))]);
        let changes = coverage.changes();
        coverage.apply(Event::Apply(namespace("team", &json!({"owner": "a"}))), &mut HashMap::new());
        assert!(!changes.has_changed().unwrap());
        coverage.apply(Event::Apply(namespace("team", &json!({"ci": "yes"}))), &mut HashMap::new());
        assert!(changes.has_changed().unwrap() && modes(&coverage, "team").is_some());
        coverage.apply(Event::Delete(namespace("team", &json!({"ci": "yes"}))), &mut HashMap::new());
        assert_eq!(modes(&coverage, "team"), None);
    }

    #[test]
    fn without_labels_only_the_listed_namespaces_are_covered() {
        let config = Config::parse("namespaces: [listed]\nnamespaceSelector: {matchLabels: {ci: 'yes'}}").unwrap();
        let coverage = Coverage::fixed(Arc::new(config));
        assert_eq!(modes(&coverage, "listed"), Some((Mode::Enforce, CleanupMode::Act)));
        assert_eq!(modes(&coverage, "other"), None);
    }
}
