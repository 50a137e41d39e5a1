//! The hidden commands from which `manifests/render.sh` makes its files.

use std::process::ExitCode;

use serde_json::{Value, json};

use super::output::{Fatal, print};
use crate::config::{Config, SYSTEMS};
use crate::model::catalog::Rule;
use crate::model::cause::Cause;
use crate::model::presets;

pub fn crd() -> Result<ExitCode, Fatal> {
    let yaml = serde_saphyr::to_string(&crate::reconcile::report::crd()).map_err(Fatal::while_("cannot write YAML"))?;
    print(&format!("# Generated from src/reconcile/report by `runner-gate crd`. Do not edit.\n{yaml}"))
        .map(|()| ExitCode::SUCCESS)
}

pub fn chart_names() -> Result<ExitCode, Fatal> {
    print(&format!("{:#}\n", names())).map(|()| ExitCode::SUCCESS)
}

fn names() -> Value {
    let config = Config::default();
    let watched = crate::systems::enabled(&config)
        .map(|system| (system.name(), system.watched().iter().map(|watched| watched.kind.plural()).collect::<Value>()));
    let preset = |row: &presets::Preset| (row.name, json!({"label": row.label, "followsJobs": row.follows_jobs}));
    json!({
        "ruleIds": Rule::ALL.iter().map(|rule| rule.id()).collect::<Value>(),
        "graceKeys": config.cleanup.grace_keys().collect::<Value>(),
        "causeClasses": Cause::ALL.iter().map(|cause| (cause.name(), cause.class().name())).collect::<Value>(),
        "presets": presets::ALL.iter().map(preset).collect::<Value>(),
        "systems": SYSTEMS,
        "watchedResources": watched.collect::<Value>(),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_chart_knows_the_current_names() {
        let committed: serde_json::Value =
            serde_json::from_str(include_str!("../../manifests/chart/files/names.json")).unwrap();
        assert!(committed == super::names(), "manifests/chart/files/names.json is stale; run manifests/render.sh");
    }
}
