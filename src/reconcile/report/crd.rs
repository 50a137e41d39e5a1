//! The RunnerReport's CustomResourceDefinition, from its Rust types.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::status::{Spec, Status};
use crate::model::kind::Kind;

fn schema<T: JsonSchema>() -> Value {
    // The API server would store a default in every object, and knows no unsigned formats.
    let structural = RecursiveTransform(|schema: &mut Schema| {
        for key in ["default", "format", "title"] {
            schema.remove(key);
        }
    });
    let settings =
        SchemaSettings::openapi3().with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    settings.with_transform(structural).into_generator().into_root_schema_for::<T>().to_value()
}

pub fn crd() -> Value {
    let kind = Kind::RunnerReport;
    let column = |name: &str, kind: &str, path: &str, priority: u8| json!({"name": name, "type": kind, "jsonPath": path, "priority": priority});
    let condition = |name: &str| format!(".status.conditions[?(@.type==\"{name}\")].status");
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", kind.plural(), kind.group())},
        "spec": {
            "group": kind.group(),
            "names": {"kind": kind.name(), "listKind": "RunnerReportList", "plural": kind.plural(), "singular": "runnerreport"},
            "scope": "Namespaced",
            "versions": [{
                "name": kind.version(),
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    column("Ready", "string", &condition("Ready"), 0),
                    column("Valid", "string", &condition("TemplateValid"), 0),
                    column("Proven", "string", &condition("TemplateProven"), 0),
                    column("Working", "integer", ".status.working", 0),
                    column("Waiting", "integer", ".status.waitingJobs", 0),
                    column("Blocked", "integer", ".status.blocked", 0),
                    column("Cause", "string", ".status.cause", 0),
                    column("Paused", "string", &condition("CleanupPaused"), 0),
                    column("Age", "date", ".metadata.creationTimestamp", 0),
                    column("Busy", "integer", ".status.busy", 1),
                    column("System", "string", ".spec.system", 1),
                    column("Message", "string", ".status.message", 1),
                ],
                "schema": {"openAPIV3Schema": {
                    "description": "Whether one pool of runners can run jobs, and if not, why.",
                    "type": "object",
                    "properties": {"spec": schema::<Spec>(), "status": schema::<Status>()},
                }},
            }],
        },
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manifest_is_current() {
        let committed: serde_json::Value = serde_saphyr::from_str(include_str!("../../../manifests/crd.yaml")).unwrap();
        assert!(committed == super::crd(), "run: cargo run -- crd > manifests/crd.yaml && manifests/render.sh");
    }
}
