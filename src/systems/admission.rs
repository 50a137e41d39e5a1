//! What admission asks of a CI system.

use super::{Object, System, Template, enabled};
use crate::config::Config;
use crate::model::kind::Kind;

pub trait Admission: System {
    /// The kinds whose templates it checks.
    fn admitted(&self) -> &'static [Kind] {
        &[]
    }

    /// The pods that an object of an admitted kind would become. None if the object is not a runner's.
    fn templates(&self, _object: Object) -> Vec<Template> {
        Vec::new()
    }
}

/// The system that checks objects of this kind.
pub fn admitting(config: &Config, kind: Kind) -> Option<&'static dyn Admission> {
    enabled(config).find(|system| system.admitted().contains(&kind)).map(|system| system as &dyn Admission)
}
