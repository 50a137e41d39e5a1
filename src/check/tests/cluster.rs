//! What a cluster's answers make of values.

use std::path::Path;

use serde_json::json;

use crate::admission::{Evidence, Known, ValidationRequest};
use crate::check::inputs::{Form, Input, Inputs};
use crate::check::{Inspection, Outside, Settings, run};
use crate::config::Config;
use crate::manifest::files::{Opened, Provenance};
use crate::model::catalog::Rule;
use crate::model::lookup::{Found, Lookup};

/// A cluster that runs ARC 0.13.1, and answers nothing else.
struct Cluster;

impl Outside for Cluster {
    fn open(&self, _: &Path) -> Opened {
        Opened::Withheld
    }

    fn inspect(&self, request: &ValidationRequest, _: &str, _: &Known) -> Option<Inspection> {
        let controller = json!({"spec": {"containers": [{"image": "example.com/controller:0.13.1"}]}});
        let asked = request.lookups().into_iter().filter(|lookup| matches!(lookup, Lookup::Labelled(..)));
        let found =
            Found { objects: asked.map(|lookup| (lookup, vec![controller.clone()])).collect(), ..Found::default() };
        let findings =
            request.findings_with(&Evidence { found, ..Evidence::default() }, &Evidence::default(), &Config::default());
        Some(Inspection { findings, gaps: Vec::new() })
    }
}

#[test]
fn the_controllers_version_is_only_compared_with_one_that_is_known() {
    let values = Input {
        path: "/values.yaml".into(),
        name: "values.yaml".to_owned(),
        provenance: Provenance::Named,
        form: Form::Data,
        arguments: Vec::new(),
        bytes: b"githubConfigUrl: https://github.com/acme\ngithubConfigSecret: gh".as_slice().into(),
        is_editable: false,
    };
    let inputs = Inputs { files: vec![values], ..Inputs::default() };
    for (version, expected) in [(None, None), (Some("0.13.0"), None), (Some("0.14.2"), Some(Rule::ControllerVersion))] {
        let chart_version = version.map(str::to_owned);
        let settings = Settings {
            config: Config::default(),
            chart_version,
            namespace: "ci".to_owned(),
            now: jiff::Timestamp::UNIX_EPOCH,
        };
        let report = run(&inputs, &settings, &Cluster);
        assert_eq!(
            (report.checked, report.diagnostics.first().map(|found| found.finding.rule)),
            (1, expected),
            "{version:?}"
        );
    }
}
