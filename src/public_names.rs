//! Holds the code to `tests/data/public-names.txt`, so that renaming something in the code cannot rename it for users.

use std::collections::BTreeSet;

use crate::config::{CleanupMode, PRESETS, SYSTEMS};
use crate::metrics::Metrics;
use crate::model::catalog::Rule;
use crate::model::cause::Cause;
use crate::model::observed::EventReason;

fn names_in_the_code() -> BTreeSet<String> {
    let metrics = Metrics::default();
    let mut names = BTreeSet::new();
    names.extend(Rule::ALL.iter().map(|rule| format!("rule {}", rule.id())));
    names.extend(Cause::ALL.iter().map(|cause| format!("cause {} {}", cause.name(), cause.class().name())));
    names.extend(metrics.names.iter().map(|name| format!("metric runner_gate_{name}")));
    names.extend(EventReason::ALL.iter().map(|reason| format!("event {}", reason.name())));
    names.extend(CleanupMode::CHOICES.iter().map(|(_, mode)| format!("cleanup-mode {}", mode.name())));
    names.extend(SYSTEMS.iter().chain(PRESETS).map(|name| format!("system {name}")));
    names
}

#[test]
fn every_released_name_still_exists() {
    let names = names_in_the_code();
    let released = include_str!("../tests/data/public-names.txt").lines().filter(|line| !line.starts_with('#'));
    let lost: Vec<&str> = released.filter(|line| !names.contains(*line)).collect();
    assert!(lost.is_empty(), "these names are public, and must keep working: {lost:?}");
}
