//! A hook template is judged by the workflow pod that would be built from it.

use serde_json::Value;

use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::{Embedded, Finding};
use crate::model::pod;
use crate::rules::runner::HookFile;
use crate::systems::{self, Template};

/// The longest hook template that is parsed.
const MOST_BYTES: usize = 64 << 10;
/// Aliases can multiply a short text, so what it expands to is bounded as well.
const MOST_NODES: usize = 5000;

/// Its findings are warnings: the runner itself starts, and the ConfigMap can be corrected without the pool.
pub fn check(file: &HookFile<'_>, validate: impl FnOnce(&Template) -> Vec<Finding>) -> Vec<Finding> {
    let findings = match parse(file.text) {
        Ok(document) => validate(&systems::workflow_pod(document)),
        Err(finding) => vec![*finding],
    };
    let embed = |finding: Finding| {
        let embedded = Embedded { config_map: file.config_map.clone(), key: file.key.clone(), field: finding.field };
        Finding { field: file.named_at.clone(), embedded: Some(Box::new(embedded)), ..finding }.into_warning()
    };
    findings.into_iter().map(embed).collect()
}

fn parse(yaml: &str) -> Result<Value, Box<Finding>> {
    let fault = |rule, message: String, fix| Box::new(Finding::new(rule, FieldPath::default(), message, fix));
    let too_large = || fault(Rule::TooLarge, "the hook template is too large to check".to_owned(), "make it smaller");
    if yaml.len() > MOST_BYTES {
        return Err(too_large());
    }
    // The hooks read YAML 1.2, in which `yes` and `on` are text.
    let options = serde_saphyr::options! {
        strict_booleans: true,
        budget: serde_saphyr::budget! { max_nodes: MOST_NODES, max_total_scalar_bytes: 4 * MOST_BYTES },
    };
    let mut document: Value = serde_saphyr::from_str_with_options(yaml, options).map_err(|error| {
        if matches!(error.without_snippet(), serde_saphyr::Error::Budget { .. }) {
            return too_large();
        }
        let line = error.location().map(|at| format!(", at its line {}", at.line())).unwrap_or_default();
        fault(Rule::HookTemplate, format!("the hook template is not valid YAML{line}"), "correct it; every job fails")
    })?;
    pod::drop_nulls(&mut document);
    Ok(document)
}
