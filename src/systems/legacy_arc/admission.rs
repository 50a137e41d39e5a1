//! Legacy ARC: the pods that its templates become.

use super::{LegacyArc, RUNNER_LABEL, build};
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::kind::Kind;
use crate::model::pod::Map;
use crate::systems::arc::admission::name_in_label;
use crate::systems::{Admission, Object, Template};

/// A label holds 63 characters. ARC adds 6 for the StatefulSet's name, and Kubernetes up to 11 for its revision.
const RUNNER_SET_NAME: usize = 46;

impl Admission for LegacyArc {
    fn admitted(&self) -> &'static [Kind] {
        &[Kind::Runner, Kind::RunnerReplicaSet, Kind::RunnerDeployment, Kind::RunnerSet]
    }

    fn templates(&self, object: &mut Object) -> Vec<Template> {
        let mut template = build::pod(object);
        template.label(RUNNER_LABEL, "");
        template.findings.extend(match object.kind {
            Kind::RunnerDeployment => name_in_label(&object.metadata.name),
            Kind::RunnerSet => runner_set_name(&object.metadata.name),
            _ => None,
        });
        vec![template]
    }

    fn builds_pods(&self) -> bool {
        true
    }

    /// The label that asks ARC's webhook for a registration token is left out, since a dry run must not cause one.
    fn added_labels(&self, object: &Object, _namespace: &str) -> Map {
        let key = match object.kind {
            Kind::RunnerDeployment => "runner-deployment-name",
            Kind::RunnerSet => "runnerset-name",
            _ => return Map::new(),
        };
        Map::from([(key.into(), object.metadata.name.clone())])
    }
}

fn runner_set_name(name: &str) -> Option<Finding> {
    (name.len() > RUNNER_SET_NAME).then(|| {
        let problem =
            format!("has {} characters, which overflows the controller-revision-hash label of its pods", name.len());
        Finding::new(
            Rule::NameTooLong,
            FieldPath::parse("metadata.name"),
            problem,
            format!("use at most {RUNNER_SET_NAME}"),
        )
    })
}
