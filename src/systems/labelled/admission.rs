//! Labelled Pods and Jobs: the pods that its templates become.

use super::Labelled;
use crate::model::annotations::RUNNER_LABEL;
use crate::model::kind::Kind;
use crate::systems::Admission;
use crate::systems::{Object, Role, Template, template_root};

impl Admission for Labelled {
    fn admitted(&self) -> &'static [Kind] {
        &[Kind::Job]
    }

    fn templates(&self, mut object: Object) -> Vec<Template> {
        let template = Template::take(&mut object, template_root(Kind::Job), Role::Labelled);
        let labelled = object.metadata.label(RUNNER_LABEL) == Some("true")
            || template.pod["metadata"]["labels"][RUNNER_LABEL] == "true";
        Vec::from_iter(labelled.then_some(template))
    }
}
