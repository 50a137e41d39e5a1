//! A chart's first install. Denying it can do lasting harm, because an uninstall leaves objects that only the pool's controller frees.

use crate::config::{Config, FirstInstall, Mode};
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::systems::Install;

/// Either turns the errors into warnings, or adds how to retry safely.
pub fn decide(mut findings: Vec<Finding>, install: &Install, config: &Config) -> Vec<Finding> {
    if config.mode != Mode::Enforce || !findings.iter().any(Finding::is_error) {
        return findings;
    }
    let note = |message: &str, fix: &str| {
        let is_on = config.rules.get(&Rule::FirstInstall) != Some(&None);
        is_on.then(|| Finding::new(Rule::FirstInstall, FieldPath::parse("metadata.name"), message, fix))
    };
    let admits = match config.first_install {
        FirstInstall::Auto => install.uninstalls_on_failure,
        FirstInstall::Deny => false,
        FirstInstall::Warn => true,
    };
    if admits {
        let admitted = note(
            "this pool cannot run jobs, and is admitted only because undoing a first install would leave objects Terminating",
            "correct what the warnings below name (runner-gate's firstInstall setting chooses this)",
        );
        return admitted.into_iter().chain(findings.into_iter().map(Finding::into_warning)).collect();
    }
    findings.extend(
        install.how_to_retry.as_deref().and_then(|advice| note("this is the first install of a Helm release", advice)),
    );
    findings
}
