//! The template for a part of a pod, which Tekton completes.

use serde_json::{Value, json};

use crate::model::annotations::IGNORE;
use crate::model::field::FieldPath;
use crate::model::pod::Metadata;
use crate::model::text;
use crate::systems::{Role, Template};

/// A part of a pod, with this `spec`.
pub fn partial(spec: Value, run: &Metadata) -> Template {
    // A run's annotations reach its pods, so that is where ours go.
    let ours = run.annotation(IGNORE).map(|rules| (IGNORE, text::cut(rules, 4096)));
    let metadata = json!({"annotations": Value::from_iter(ours)});
    Template {
        triable: false,
        has_variables: true,
        ..Template::new(metadata, spec, &FieldPath::default(), Role::Managed)
    }
}
