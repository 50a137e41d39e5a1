//! What a check needs of the world beyond its inputs.

use std::path::Path;

use crate::admission::{Known, ValidationRequest};
use crate::manifest::files::Opened;
use crate::model::finding::Finding;
use crate::rules::registry::{ImageAnswer, ImageUse};

/// A cluster's verdict, and sentences on what it could not be asked.
pub struct Inspection {
    pub findings: Vec<Finding>,
    pub gaps: Vec<String>,
}

pub trait Outside {
    /// A file that an input refers to.
    fn open(&self, path: &Path) -> Opened;

    /// `None` if no cluster is asked. The `known` objects count as existing.
    fn inspect(&self, _request: &ValidationRequest, _namespace: &str, _known: &Known) -> Option<Inspection> {
        None
    }

    fn asks_registries(&self) -> bool {
        false
    }

    /// The error is a sentence on why the registry gave no answer.
    fn image(&self, _image: &ImageUse) -> Result<ImageAnswer, String> {
        Err("no registry is asked".to_owned())
    }
}

/// Files, and neither a cluster nor a registry.
pub struct Offline<F>(pub F);

impl<F: Fn(&Path) -> Opened> Outside for Offline<F> {
    fn open(&self, path: &Path) -> Opened {
        self.0(path)
    }
}
