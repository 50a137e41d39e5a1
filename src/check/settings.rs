//! What the user has chosen for a check, and how that bears on its findings.

use jiff::Timestamp;

use crate::config::{Config, Mode};
use crate::manifest::Located;
use crate::model::catalog::Rule;
use crate::model::finding::{Finding, Severity};

pub struct Settings {
    pub config: Config,
    /// For values that name none.
    pub chart_version: Option<String>,
    /// For objects that name none. Empty if it is not known.
    pub namespace: String,
    pub now: Timestamp,
}

impl Settings {
    pub(super) fn namespace(&self, written: Option<&str>) -> String {
        written.filter(|name| !name.is_empty()).unwrap_or(&self.namespace).to_owned()
    }

    /// Gives a finding of `check`'s own the severity that the config asks for. False if its rule is off or `ignored`.
    pub(super) fn configure(&self, finding: &mut Finding, ignored: &[Rule]) -> bool {
        let configured = self.config.rules.get(&finding.rule).copied().unwrap_or(Some(finding.severity));
        configured.map(|severity| finding.severity = severity).is_some() && !ignored.contains(&finding.rule)
    }

    pub(super) fn by_config(&self, mut own: Vec<Located>, ignored: &[Rule]) -> Vec<Located> {
        own.retain_mut(|own| self.configure(&mut own.finding, ignored));
        own
    }

    /// A webhook that does not enforce refuses nothing.
    pub(super) fn in_mode(&self, mut findings: Vec<Located>) -> Vec<Located> {
        if self.config.mode != Mode::Enforce {
            for located in &mut findings {
                located.finding.severity = Severity::Warning;
            }
        }
        findings
    }
}
