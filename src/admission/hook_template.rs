//! A hook template is judged by the workflow pod that would be built from it.

use serde_json::Value;

use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::{Embedded, Finding};
use crate::model::pod;
use crate::rules::runner::HookFile;
use crate::systems::{self, Template};
use crate::yaml::{self, Dialect, Fault};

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
    let mut document = yaml::value(yaml, Dialect::Core, 4 * MOST_BYTES).map_err(|problem| {
        if !matches!(problem.fault, Fault::Syntax { .. }) {
            return too_large();
        }
        let message = format!("the hook template is not valid YAML, at its line {}", problem.line_in(yaml));
        fault(Rule::HookTemplate, message, "correct it; every job fails")
    })?;
    if count_values(&document) > MOST_NODES {
        return Err(too_large());
    }
    pod::drop_nulls(&mut document);
    Ok(document)
}

fn count_values(value: &Value) -> usize {
    let children =
        value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|map| map.values()));
    1 + children.map(count_values).sum::<usize>()
}
