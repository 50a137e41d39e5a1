//! The settings and their defaults.

mod key;
mod read;

use std::collections::BTreeMap;

use jiff::SignedDuration;
use kube::core::Selector;
use serde_json::Value;

#[cfg(test)]
pub use self::read::SECTIONS;
use crate::model::catalog::Rule;
use crate::model::cause::{Cause, Class};
use crate::model::finding::Severity;
pub use crate::model::pod::RestartPolicy;

/// Switches under `systems`, on by default.
pub const SYSTEMS: &[&str] = &["scaleSets", "legacyArc", "tekton", "kueue", "labelled"];

/// The opt-in CI systems under `presets`.
pub const PRESETS: &[&str] = &crate::model::presets::NAMES;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("not valid YAML: {0}")]
    Yaml(String),
    #[error("{key}: {problem}")]
    Key { key: String, problem: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Enforce,
    /// Allow, with warnings.
    Warn,
    /// Log and count; no warning and no patch.
    Audit,
}

/// What happens to a pool with errors when a chart's first install creates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FirstInstall {
    /// Admit it only where the installer would answer a denial by uninstalling.
    Auto,
    Deny,
    Warn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CleanupMode {
    Act,
    /// Say what would be removed.
    Report,
    Off,
}

impl CleanupMode {
    pub const CHOICES: [(&str, Self); 3] = [("act", Self::Act), ("report", Self::Report), ("off", Self::Off)];

    /// Its name in the config file and in a RunnerReport.
    pub fn name(self) -> &'static str {
        Self::CHOICES[self as usize].0
    }
}

#[derive(Clone, Debug)]
pub struct Config {
    pub mode: Mode,
    /// With no selector, empty means all.
    pub namespaces: Vec<String>,
    /// Namespaces with these labels are covered as well as the listed ones.
    pub namespace_selector: Option<Selector>,
    pub restart_policy: RestartPolicy,
    pub first_install: FirstInstall,
    /// `None` switches a rule off.
    pub rules: BTreeMap<Rule, Option<Severity>>,
    pub cleanup: Cleanup,
    pub cluster: ClusterChecks,
    pub trials: Trials,
    pub protect_jobs: ProtectJobs,
    /// Whether metrics name the pool. If not, the pools of one namespace are added up.
    pub pool_label: bool,
    /// Whether the last lines of a dead container's log may be read, and quoted as evidence.
    pub log_tail: bool,
    /// The minor version of the cluster that a verdict is for, such as 34. It does not come from the config file.
    pub kube_minor: Option<u32>,
    /// The names of the systems and presets that are on.
    enabled: Vec<&'static str>,
}

#[derive(Clone, Debug)]
pub struct Cleanup {
    pub mode: CleanupMode,
    pub pool_per_minute: usize,
    pub total_per_minute: usize,
    /// By class or cause name; `None` is `never`.
    grace: BTreeMap<&'static str, Option<SignedDuration>>,
}

#[derive(Clone, Debug)]
pub struct ClusterChecks {
    pub dry_run: bool,
    pub look_up_secrets: bool,
    /// Whether the account is meant to read Namespaces. If so, nothing is removed while it cannot.
    pub namespace_labels: bool,
    /// The systems whose controllers create pods as a user that Pod Security exempts.
    pub pod_security_exempt: Vec<&'static str>,
    /// For all the calls of one review together.
    pub timeout: SignedDuration,
}

/// Real starts of templates that no runner has tried, for the pools that ask for them.
#[derive(Clone, Debug)]
pub struct Trials {
    pub enabled: bool,
    /// Across all pools.
    pub at_once: usize,
    pub timeout: SignedDuration,
}

/// Keeping evictions off busy runners, for the pools that ask for that.
#[derive(Clone, Debug)]
pub struct ProtectJobs {
    pub enabled: bool,
    pub max_duration: SignedDuration,
}

impl Default for Config {
    fn default() -> Self {
        let grace = [
            (Class::Permanent, Some(SignedDuration::from_secs(30))),
            (Class::Likely, Some(SignedDuration::from_mins(5))),
            (Class::Transient, Some(SignedDuration::from_hours(1))),
            (Class::Unschedulable, None),
            (Class::Finished, Some(SignedDuration::from_mins(2))),
        ];
        Self {
            mode: Mode::Enforce,
            namespaces: Vec::new(),
            namespace_selector: None,
            log_tail: true,
            kube_minor: None,
            restart_policy: RestartPolicy::Never,
            first_install: FirstInstall::Auto,
            rules: BTreeMap::new(),
            cleanup: Cleanup {
                mode: CleanupMode::Act,
                pool_per_minute: 10,
                total_per_minute: 30,
                grace: grace.into_iter().map(|(class, grace)| (class.name(), grace)).collect(),
            },
            cluster: ClusterChecks {
                dry_run: true,
                look_up_secrets: false,
                namespace_labels: true,
                pod_security_exempt: Vec::new(),
                timeout: SignedDuration::from_secs(2),
            },
            trials: Trials { enabled: false, at_once: 2, timeout: SignedDuration::from_mins(10) },
            protect_jobs: ProtectJobs { enabled: false, max_duration: SignedDuration::from_hours(6) },
            pool_label: true,
            enabled: SYSTEMS.to_vec(),
        }
    }
}

impl Cleanup {
    /// These settings as far as they bear on `causes`, in the form that the config file has under `cleanup`.
    pub fn excerpt(&self, causes: impl IntoIterator<Item = Cause>) -> Value {
        let grace =
            |cause: Cause| (cause.name(), self.grace(cause).map_or("never".to_owned(), |grace| format!("{grace:#}")));
        serde_json::json!({
            "mode": self.mode.name(),
            "removalsPerMinute": {"pool": self.pool_per_minute, "total": self.total_per_minute},
            "grace": causes.into_iter().map(grace).collect::<Value>(),
        })
    }

    /// The classes and causes that can be given a grace.
    pub fn grace_keys(&self) -> impl Iterator<Item = &'static str> {
        let classes = self.grace.keys().copied().filter(|key| Cause::from_name(key).is_none());
        classes.chain(Cause::ALL.iter().filter(|cause| grace_class(**cause).is_some()).map(|cause| cause.name()))
    }

    /// How long a runner with this cause is left alone, or `None` if it is never removed.
    pub fn grace(&self, cause: Cause) -> Option<SignedDuration> {
        if cause.wastes_slot() {
            return *self.grace.get(cause.name())?;
        }
        let class = grace_class(cause)?;
        *self.grace.get(cause.name()).or_else(|| self.grace.get(class.name()))?
    }
}

/// The class whose grace applies. Runners that ARC marked Failed, or left with a dead pod, never recover, so they count as permanent.
fn grace_class(cause: Cause) -> Option<Class> {
    match (cause, cause.class()) {
        (
            Cause::InvalidPod
            | Cause::QuotaExceeded
            | Cause::DependencyMissing
            | Cause::RunnerFailed
            | Cause::InitFailed
            | Cause::RejectedByNode,
            _,
        ) => Some(Class::Permanent),
        (_, class) if cause.wastes_slot() => Some(class),
        (_, Class::Failed | Class::Creation | Class::Died | Class::Stalled | Class::Pool) => None,
        (_, class) => Some(class),
    }
}

impl Config {
    /// Whether the namespace may be covered. With a selector, its labels decide, and those are not known here.
    pub fn covers(&self, namespace: &str) -> bool {
        self.namespaces.is_empty()
            || self.namespace_selector.is_some()
            || self.namespaces.iter().any(|covered| covered == namespace)
    }

    /// The same settings, for a cluster of this minor version.
    pub fn for_version(&self, kube_minor: Option<u32>) -> Self {
        Self { kube_minor, ..self.clone() }
    }

    /// Whether the system or preset of this name is on.
    pub fn enables(&self, name: &str) -> bool {
        self.enabled.contains(&name)
    }
}

/// The minor version in a Kubernetes version such as `1.33` or `v1.33.4-eks-1`.
pub fn parse_kube_version(text: &str) -> Result<u32, String> {
    let minor =
        text.trim().trim_start_matches('v').strip_prefix("1.").and_then(|rest| rest.split(['.', '-', '+']).next());
    minor
        .and_then(|minor| minor.parse().ok())
        .ok_or_else(|| "use a Kubernetes version such as 1.34 or v1.34.3".to_owned())
}
