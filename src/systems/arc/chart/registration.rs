//! A scale set as GitHub sees it.

use serde_json::Value;

use super::Rendered;
use crate::model::field::FieldPath;
use crate::model::json::Json;
use crate::model::kind::Kind;

/// What GitHub knows a scale set by. It ignores case in all three.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Registration {
    pub url: String,
    pub group: String,
    pub name: String,
}

impl Registration {
    /// That of a scale set, and the field that gives its name.
    pub fn of(kind: Kind, object: &Value) -> Option<(Self, FieldPath)> {
        let text = |field: &FieldPath| Some(field.find(object)?.text().to_lowercase()).filter(|text| !text.is_empty());
        let url = text(&FieldPath::parse("spec.githubConfigUrl")).filter(|_| kind == Rendered::KIND)?;
        let group = text(&FieldPath::parse("spec.runnerGroup")).unwrap_or_else(|| "default".to_owned());
        let mut fields = ["spec.runnerScaleSetName", "metadata.name"].into_iter().map(FieldPath::parse);
        let (name, field) = fields.find_map(|field| Some((text(&field)?, field)))?;
        Some((Self { url: url.trim_end_matches('/').to_owned(), group, name }, field))
    }
}
