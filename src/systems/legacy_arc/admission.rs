//! Legacy ARC: the pods that its templates become.

use super::{LegacyArc, RUNNER_LABEL, build};
use crate::model::kind::Kind;
use crate::systems::Admission;
use crate::systems::{Object, Template};

impl Admission for LegacyArc {
    fn admitted(&self) -> &'static [Kind] {
        &[Kind::Runner, Kind::RunnerReplicaSet, Kind::RunnerDeployment, Kind::RunnerSet]
    }

    fn templates(&self, mut object: Object) -> Vec<Template> {
        let mut template = build::pod(&mut object);
        template.label(RUNNER_LABEL, "");
        if matches!(object.kind, Kind::RunnerDeployment | Kind::RunnerSet) {
            template.findings.extend(crate::systems::arc::admission::name_in_label(&object.metadata.name));
        }
        vec![template]
    }
}
