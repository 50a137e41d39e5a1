//! Reading the config file. Every key is optional; an unknown one is an error that names the nearest known one.

use jiff::SignedDuration;

use super::key::Key;
use super::{CleanupMode, Config, Error, FirstInstall, Mode, PRESETS, RestartPolicy, SYSTEMS, grace_class};
use crate::model::catalog::Rule;
use crate::model::cause::Cause;
use crate::model::finding::Severity;
use crate::model::text;
use crate::yaml::limits::MAX_ALIAS_BYTES;
use crate::yaml::{self, Dialect};

const TOP: &[&str] = &[
    "mode",
    "namespaces",
    "namespaceSelector",
    "restartPolicy",
    "firstInstall",
    "rules",
    "cleanup",
    "cluster",
    "diagnostics",
    "trials",
    "protectJobs",
    "metrics",
    "systems",
    "presets",
];
const CLEANUP: &[&str] = &["mode", "removalsPerMinute", "grace"];
const RATES: &[&str] = &["pool", "total"];
const CLUSTER: &[&str] = &["dryRun", "lookUpSecrets", "namespaceLabels", "podSecurityExempt", "timeout"];
const DIAGNOSTICS: &[&str] = &["logTail"];
const TRIALS: &[&str] = &["enabled", "atOnce", "timeout"];
const PROTECT_JOBS: &[&str] = &["enabled", "maxDuration"];
const METRICS: &[&str] = &["poolLabel"];

/// The keys above, each list with the path that leads to it.
#[cfg(test)]
pub const SECTIONS: &[(&str, &[&str])] = &[
    ("", TOP),
    ("cleanup.", CLEANUP),
    ("cleanup.removalsPerMinute.", RATES),
    ("cluster.", CLUSTER),
    ("diagnostics.", DIAGNOSTICS),
    ("trials.", TRIALS),
    ("protectJobs.", PROTECT_JOBS),
    ("metrics.", METRICS),
];

impl Config {
    pub fn parse(yaml: &str) -> Result<Self, Error> {
        let yaml = yaml.trim_start_matches('\u{feff}');
        let value = yaml::value(yaml, Dialect::Kubectl, MAX_ALIAS_BYTES).map_err(|problem| {
            Error::Yaml(text::plain(&format!("line {}: {}", problem.line_in(yaml), problem.fault)))
        })?;
        let root = Key { path: String::new(), value: &value };
        let mut config = Self::default();
        let mut cleanup_mode = None;
        for (name, key) in root.entries(TOP)? {
            match name {
                "mode" => {
                    config.mode =
                        key.choice(&[("enforce", Mode::Enforce), ("warn", Mode::Warn), ("audit", Mode::Audit)])?;
                }
                "namespaces" => config.namespaces = key.namespaces()?,
                "namespaceSelector" => config.namespace_selector = key.selector()?,
                "diagnostics" => {
                    for (_, key) in key.entries(DIAGNOSTICS)? {
                        config.log_tail = key.switch()?;
                    }
                }
                "restartPolicy" => config.restart_policy = key.choice(&RestartPolicy::CHOICES)?,
                "firstInstall" => {
                    config.first_install = key.choice(&[
                        ("auto", FirstInstall::Auto),
                        ("deny", FirstInstall::Deny),
                        ("warn", FirstInstall::Warn),
                    ])?;
                }
                "rules" => config.read_rules(&key)?,
                "cleanup" => cleanup_mode = config.read_cleanup(&key)?,
                "cluster" => config.read_cluster(&key)?,
                "trials" => config.read_trials(&key)?,
                "protectJobs" => config.read_protection(&key)?,
                "metrics" => {
                    for (_, key) in key.entries(METRICS)? {
                        config.pool_label = key.switch()?;
                    }
                }
                "systems" => {
                    for (system, key) in key.entries(SYSTEMS)? {
                        if !key.switch()? {
                            config.enabled.retain(|name| *name != system);
                        }
                    }
                }
                _ => config.enabled.extend(key.names(PRESETS)?),
            }
        }
        let implied = if config.mode == Mode::Enforce { CleanupMode::Act } else { CleanupMode::Report };
        config.cleanup.mode = cleanup_mode.unwrap_or(implied);
        Ok(config)
    }

    fn read_rules(&mut self, rules: &Key<'_>) -> Result<(), Error> {
        let ids: Vec<&str> = Rule::ALL.iter().map(|rule| rule.id()).collect();
        for (id, key) in rules.entries(&ids)? {
            let level =
                key.choice(&[("deny", Some(Severity::Error)), ("warn", Some(Severity::Warning)), ("off", None)])?;
            self.rules.extend(Rule::from_id(id).map(|rule| (rule, level)));
        }
        Ok(())
    }

    fn read_cleanup(&mut self, cleanup: &Key<'_>) -> Result<Option<CleanupMode>, Error> {
        let mut mode = None;
        for (name, key) in cleanup.entries(CLEANUP)? {
            match name {
                "mode" => mode = Some(key.choice(&CleanupMode::CHOICES)?),
                "removalsPerMinute" => {
                    for (scope, key) in key.entries(RATES)? {
                        let limit = if scope == "pool" {
                            &mut self.cleanup.pool_per_minute
                        } else {
                            &mut self.cleanup.total_per_minute
                        };
                        *limit = key.rate()?;
                    }
                }
                _ => {
                    let classes = self.cleanup.grace.keys().copied();
                    let names: Vec<&str> = classes.chain(Cause::ALL.iter().map(|cause| cause.name())).collect();
                    for (name, key) in key.entries(&names)? {
                        let grace = if key.value == "never" { None } else { Some(key.duration()?) };
                        if grace.is_some() && Cause::from_name(name).is_some_and(|cause| grace_class(cause).is_none()) {
                            return Err(key.error("runners with this cause are never removed, so it has no grace"));
                        }
                        self.cleanup.grace.insert(name, grace);
                    }
                }
            }
        }
        Ok(mode)
    }

    fn read_trials(&mut self, trials: &Key<'_>) -> Result<(), Error> {
        for (name, key) in trials.entries(TRIALS)? {
            match name {
                "enabled" => self.trials.enabled = key.switch()?,
                "atOnce" => {
                    self.trials.at_once = key.rate()?;
                    if !(1..=10).contains(&self.trials.at_once) {
                        return Err(key.error("must be from 1 to 10"));
                    }
                }
                _ => self.trials.timeout = key.lasting_duration()?,
            }
        }
        Ok(())
    }

    fn read_protection(&mut self, protection: &Key<'_>) -> Result<(), Error> {
        for (name, key) in protection.entries(PROTECT_JOBS)? {
            match name {
                "enabled" => self.protect_jobs.enabled = key.switch()?,
                _ => self.protect_jobs.max_duration = key.lasting_duration()?,
            }
        }
        Ok(())
    }

    fn read_cluster(&mut self, cluster: &Key<'_>) -> Result<(), Error> {
        for (name, key) in cluster.entries(CLUSTER)? {
            match name {
                "dryRun" => self.cluster.dry_run = key.switch()?,
                "lookUpSecrets" => self.cluster.look_up_secrets = key.switch()?,
                "namespaceLabels" => self.cluster.namespace_labels = key.switch()?,
                "podSecurityExempt" => self.cluster.pod_security_exempt = key.names(SYSTEMS)?,
                _ => {
                    self.cluster.timeout = key.duration()?;
                    if self.cluster.timeout.is_zero() || self.cluster.timeout > SignedDuration::from_secs(25) {
                        return Err(key.error("must be more than 0s and at most 25s"));
                    }
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(yaml: &str) -> String {
        Config::parse(yaml).unwrap_err().to_string()
    }

    #[test]
    fn an_empty_file_gives_the_defaults() {
        for yaml in ["", "# nothing\n", "---\n", "rules:\ncleanup:\n", "\u{feff}mode: enforce\r\n"] {
            let config = Config::parse(yaml).unwrap();
            assert_eq!((config.mode, config.cleanup.mode), (Mode::Enforce, CleanupMode::Act), "{yaml:?}");
        }
    }

    #[test]
    fn cleanup_only_reports_unless_enforcing_or_told() {
        assert_eq!(Config::parse("mode: warn").unwrap().cleanup.mode, CleanupMode::Report);
        assert_eq!(Config::parse("mode: audit\ncleanup: {mode: act}").unwrap().cleanup.mode, CleanupMode::Act);
    }

    #[test]
    fn off_may_be_bare_quoted_or_rendered_as_false() {
        for off in ["off", "'off'", "false"] {
            let config = Config::parse(&format!("rules: {{api/env: {off}}}\ncleanup: {{mode: {off}}}")).unwrap();
            assert_eq!((config.rules[&Rule::Env], config.cleanup.mode), (None, CleanupMode::Off));
        }
    }

    #[test]
    fn a_cause_overrides_its_class() {
        let cleanup = Config::parse("cleanup: {grace: {likely: 1m30s, SecretMissing: never}}").unwrap().cleanup;
        assert_eq!(cleanup.grace(Cause::ImageNotFound), Some(SignedDuration::from_secs(90)));
        assert_eq!(cleanup.grace(Cause::SecretMissing), None);
        assert_eq!(cleanup.grace(Cause::Unschedulable), None);
        assert_eq!(cleanup.grace(Cause::NotRegistered), None);
    }

    #[test]
    fn first_install_and_exemptions_are_read() {
        let config = Config::parse("firstInstall: warn\ncluster: {podSecurityExempt: [scaleSets]}").unwrap();
        assert_eq!((config.first_install, config.cluster.pod_security_exempt), (FirstInstall::Warn, vec!["scaleSets"]));
        assert!(error("cluster: {podSecurityExempt: [scaleSet]}").ends_with("did you mean \"scaleSets\"?"));
    }

    #[test]
    fn trials_and_protection_are_off_until_they_are_asked_for() {
        let config = Config::default();
        assert!(!config.trials.enabled && !config.protect_jobs.enabled && config.pool_label);
        let yaml = "trials: {enabled: true, atOnce: 1}\nprotectJobs: {enabled: true, maxDuration: 1h}\nmetrics: {poolLabel: false}";
        let config = Config::parse(yaml).unwrap();
        assert!(config.trials.enabled && config.protect_jobs.enabled && !config.pool_label);
        assert_eq!((config.trials.at_once, config.protect_jobs.max_duration.as_hours()), (1, 1));
        assert_eq!(error("trials: {atOnce: 0}"), "trials.atOnce: must be from 1 to 10");
        assert_eq!(error("protectJobs: {maxDuration: 0s}"), "protectJobs.maxDuration: must be at least 1s");
    }

    #[test]
    fn a_kubernetes_version_is_read_as_clusters_write_it() {
        use crate::config::parse_kube_version;
        for text in ["1.33", "v1.33.4", "v1.33.4-eks-1", "1.33+"] {
            assert_eq!(parse_kube_version(text), Ok(33), "{text}");
        }
        for text in ["", "33", "2.1", "1.x", "1."] {
            assert!(parse_kube_version(text).is_err(), "{text}");
        }
    }

    #[test]
    fn errors_name_the_key_and_the_nearest_known_one() {
        assert_eq!(error("cleanup: {garce: {}}"), "cleanup.garce: unknown key; did you mean \"grace\"?");
        assert_eq!(
            error("rules: {api/volume-mounts: warn}"),
            "rules.api/volume-mounts: unknown rule; did you mean \"api/volume-mount\"?"
        );
        assert_eq!(
            error("mode: enforced"),
            "mode: \"enforced\" is not enforce, warn or audit; did you mean \"enforce\"?"
        );
        assert!(error("cleanup: {grace: {likely: 5}}").starts_with("cleanup.grace.likely: 5 is not a duration"));
        assert!(error("cleanup: {grace: {likely: -5m}}").contains("not a duration"));
        assert!(error("cleanup: {grace: {StartError: 5m}}").contains("never removed"));
        assert!(error("namespaces: ci").contains("must be a list"));
        assert!(error("namespaces: ['a/b']").contains("not the name of a namespace"));
        assert!(error("mode: [").starts_with("not valid YAML"));
    }
}
