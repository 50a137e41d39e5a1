//! Which namespaces are covered, and in which mode. Both can depend on a namespace's labels.

mod follow;

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use kube::core::SelectorExt;
use serde_json::Value;
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;

use super::{Api, Error, Target};
use crate::config::{CleanupMode, Config, Mode};
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::text;

/// On a Namespace, `warn` or `audit` lowers the mode there, and stops removals. It never raises the mode.
const MODE_LABEL: &str = "runner-gate.io/mode";
/// Reads of single namespaces that may be under way at once, and how long a review waits for one.
const READS: usize = 8;
const READ_TIMEOUT: Duration = Duration::from_millis(500);

/// What the labels of one namespace say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Labels {
    selected: bool,
    lowered_to: Option<Mode>,
    /// Of all its labels.
    hash: u64,
}

enum State {
    /// The API server has not answered yet.
    Starting,
    /// It has refused the first list, which may be for a moment only, as while a new role takes effect.
    Refused,
    /// Labels are not read: there is no cluster, or the config says that there is no permission.
    Unlabelled,
    /// While the watch fails, the labels are those that were last seen, so that a lowered mode does not rise again.
    Known { labels: HashMap<String, Labels>, is_current: bool },
}

pub struct Coverage {
    configured: Arc<Config>,
    /// The same, with removals reported and not made.
    reporting: Arc<Config>,
    warning: Arc<Config>,
    auditing: Arc<Config>,
    api: Option<Api>,
    reads: Semaphore,
    state: watch::Sender<State>,
    changes: watch::Sender<()>,
    departures: watch::Sender<()>,
}

impl Coverage {
    /// With no cluster to ask, the list alone decides.
    pub fn fixed(config: Arc<Config>) -> Arc<Self> {
        Arc::new(Self::new(config, None))
    }

    /// It knows no labels until [`Coverage::follow`] runs.
    pub fn by_labels(api: Api, config: Arc<Config>) -> Arc<Self> {
        Arc::new(Self::new(config, Some(api)))
    }

    fn new(configured: Arc<Config>, api: Option<Api>) -> Self {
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
            state: watch::Sender::new(if api.is_some() { State::Starting } else { State::Unlabelled }),
            changes: watch::Sender::new(()),
            departures: watch::Sender::new(()),
            reads: Semaphore::new(READS),
            configured,
            api,
        }
    }

    /// The settings as they were written, which hold wherever no label lowers them.
    pub fn configured(&self) -> &Arc<Config> {
        &self.configured
    }

    /// The settings for this namespace, or `None` if it is not covered.
    /// They allow no removal unless the namespace's labels are known to be current, since one of those may forbid it.
    pub fn config_for(&self, namespace: &str) -> Option<Arc<Config>> {
        let (labels, is_current) = match &*self.state.borrow() {
            State::Unlabelled => (Labels::default(), true),
            State::Known { labels, is_current } if labels.contains_key(namespace) => (labels[namespace], *is_current),
            _ => (Labels::default(), false),
        };
        let config = self.decide(namespace, labels)?;
        Some(if is_current || labels.lowered_to.is_some() { config } else { Arc::clone(&self.reporting) })
    }

    /// Changes whenever the namespace's labels do. `None` while they are not known.
    pub fn labels_hash(&self, namespace: &str) -> Option<u64> {
        if let State::Known { labels, .. } = &*self.state.borrow() { Some(labels.get(namespace)?.hash) } else { None }
    }

    /// Whether it is certain that this namespace is not covered.
    pub fn leaves_out(&self, namespace: &str) -> bool {
        let is_known = matches!(*self.state.borrow(), State::Known { is_current: true, .. });
        (is_known || self.configured.namespace_selector.is_none()) && self.config_for(namespace).is_none()
    }

    /// The same for a review, which may be about a namespace that was made or labelled a moment ago.
    /// If it `may_wait`, such a namespace is read from the API server.
    pub async fn config_for_review(&self, namespace: &str, may_wait: bool) -> Option<Arc<Config>> {
        let cached = match &*self.state.borrow() {
            State::Known { labels, .. } => labels.get(namespace).copied(),
            // The API server applies the same selector before it calls.
            State::Starting | State::Refused | State::Unlabelled => {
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
        self.decide(namespace, labels.unwrap_or(Labels { selected: true, ..Labels::default() }))
    }

    /// Fires when [`Coverage::config_for`] may have a new answer for some namespace.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Fires when [`Coverage::leaves_out`] may have become true for some namespace.
    pub fn departures(&self) -> watch::Receiver<()> {
        self.departures.subscribe()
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

    fn labels(&self, object: &Value) -> Labels {
        let namespace = name_of(object);
        let labels = object["metadata"]["labels"].as_object().into_iter().flatten();
        let labels: BTreeMap<String, String> = labels.map(|(key, value)| (key.clone(), value.owned())).collect();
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
        let selected = self.configured.namespace_selector.as_ref().is_some_and(|selector| selector.matches(&labels));
        Labels { selected, lowered_to, hash: BuildHasherDefault::<DefaultHasher>::default().hash_one(&labels) }
    }

    async fn read(&self, namespace: &str) -> Option<Labels> {
        if !crate::model::pod::Syntax::DnsLabel.accepts(namespace) {
            return None;
        }
        let _turn = self.reads.try_acquire().ok()?;
        let read = self.api.as_ref()?.get(Target::named(Kind::Namespace, "", namespace));
        Some(self.labels(&timeout(READ_TIMEOUT, read).await.ok()?.ok()??))
    }

    fn failed(&self, error: &Error, is_told: &mut bool) {
        self.set_current(false);
        if error.code() != Some(403) {
            return tracing::debug!(%error, "the watch of namespaces failed, and is tried again");
        }
        let is_expected = !self.configured.cluster.namespace_labels;
        if !std::mem::replace(is_told, true) {
            let consequence =
                if is_expected { "" } else { ", and nothing is removed unless cluster.namespaceLabels is false" };
            tracing::warn!(
                "missing the permission to list and watch namespaces: \
                 namespaceSelector and the label {MODE_LABEL} are not followed{consequence}"
            );
        }
        if matches!(*self.state.borrow(), State::Starting) {
            self.replace(if is_expected { State::Unlabelled } else { State::Refused });
        }
    }

    fn listed(&self, labels: HashMap<String, Labels>) {
        self.replace(State::Known { labels, is_current: true });
        self.announce_departure();
    }

    fn replace(&self, state: State) {
        self.state.send_replace(state);
        self.changes.send_replace(());
    }

    fn set_current(&self, now: bool) {
        let changed = self.state.send_if_modified(|state| match state {
            State::Known { is_current, .. } => std::mem::replace(is_current, now) != now,
            _ => false,
        });
        if changed {
            self.changes.send_replace(());
            self.announce_departure();
        }
    }

    fn put(&self, object: &Value) {
        self.set(name_of(object), Some(self.labels(object)));
    }

    fn set(&self, namespace: &str, new: Option<Labels>) {
        let mut old = new;
        self.state.send_if_modified(|state| {
            if let State::Known { labels, .. } = state {
                old = match new {
                    Some(new) => labels.insert(namespace.to_owned(), new),
                    None => labels.remove(namespace),
                };
            }
            old != new
        });
        if old != new {
            self.changes.send_replace(());
        }
        if old.zip(new).is_some_and(|(old, new)| old.selected && !new.selected) {
            self.announce_departure();
        }
    }

    /// Without a selector, only a restart can change which namespaces are covered.
    fn announce_departure(&self) {
        if self.configured.namespace_selector.is_some() {
            self.departures.send_replace(());
        }
    }
}

fn name_of(namespace: &Value) -> &str {
    namespace["metadata"]["name"].text()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn namespace(name: &str, labels: &Value) -> Value {
        json!({"metadata": {"name": name, "labels": labels}})
    }

    fn coverage(config: &str, namespaces: &[(&str, Value)]) -> Coverage {
        let coverage = Coverage::new(Arc::new(Config::parse(config).unwrap()), None);
        let read = |(name, labels): &(&str, Value)| ((*name).to_owned(), coverage.labels(&namespace(name, labels)));
        coverage.listed(namespaces.iter().map(read).collect());
        coverage
    }

    fn status(code: u16) -> Error {
        Error::from_status(code, &Value::Null)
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
    fn a_refused_list_allows_removals_only_where_the_config_expects_it() {
        for (config, cleanup) in [("", CleanupMode::Report), ("cluster: {namespaceLabels: false}", CleanupMode::Act)] {
            let coverage = Coverage::new(Arc::new(Config::parse(config).unwrap()), None);
            coverage.replace(State::Starting);
            coverage.failed(&status(403), &mut false);
            assert_eq!(modes(&coverage, "team"), Some((Mode::Enforce, cleanup)), "{config:?}");
        }
    }

    #[test]
    fn while_the_watch_fails_nothing_is_removed_no_mode_rises_and_no_namespace_has_left() {
        let namespaces =
            [("a", json!({"ci": "yes"})), ("b", json!({"ci": "yes", MODE_LABEL: "warn"})), ("c", json!({}))];
        let coverage = coverage("namespaceSelector: {matchLabels: {ci: 'yes'}}", &namespaces);
        assert_eq!(modes(&coverage, "a"), Some((Mode::Enforce, CleanupMode::Act)));
        assert!(coverage.leaves_out("c") && !coverage.leaves_out("a"));
        coverage.failed(&status(500), &mut false);
        assert_eq!(modes(&coverage, "a"), Some((Mode::Enforce, CleanupMode::Report)));
        assert_eq!(modes(&coverage, "b"), Some((Mode::Warn, CleanupMode::Report)));
        assert!(!coverage.leaves_out("c"));
    }

    #[test]
    fn only_a_change_that_matters_is_announced() {
        let coverage = coverage("namespaceSelector: {matchLabels: {ci: 'yes'}}", &[("team", json!({}))]);
        let changes = coverage.changes();
        let before = coverage.labels_hash("team");
        coverage.put(&namespace("team", &json!({})));
        assert!(!changes.has_changed().unwrap());
        coverage.put(&namespace("team", &json!({"ci": "yes"})));
        assert!(changes.has_changed().unwrap() && modes(&coverage, "team").is_some());
        assert_ne!(coverage.labels_hash("team"), before);
        coverage.set("team", None);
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
