//! A pool as it was judged, for the checks that read it against the rest of the repository.

use std::rc::Rc;

use serde_json::Value;

use super::report::Identity;
use crate::manifest::files::File;
use crate::manifest::providers::Site;
use crate::manifest::release::Release;
use crate::manifest::{Located, Node};
use crate::model::finding::Finding;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::systems::chart::Rendered;

pub struct Pool<'a> {
    pub identity: Identity,
    pub kind: Kind,
    /// For a release, what the chart renders. Otherwise only its `object` is set.
    pub rendered: Rendered,
    /// The object or the values, with their places.
    pub root: Node,
    pub release: Option<&'a Release>,
    pub file: Rc<File>,
    /// Empty if it is not known.
    pub namespace: String,
    /// Its position among the overlays' variants if it is an object there, and its build.
    pub variant: Option<usize>,
    pub build: Option<usize>,
    /// The offset of what defines it. Its overlays are alternatives to each other.
    pub origin: usize,
    /// Its name is known, and no layer that was not read can change it.
    pub has_name: bool,
    /// Nothing that was not read can change it.
    pub is_whole: bool,
}

/// A scale set that the inputs define.
pub struct ScaleSet {
    pub name: String,
    /// Empty if it is not known.
    pub namespace: String,
    pub file: String,
    pub object: Value,
    /// All of its definition was read, and no placeholder is left.
    pub is_whole: bool,
}

impl Pool<'_> {
    pub fn object(&self) -> &Value {
        &self.rendered.object
    }

    pub fn name(&self) -> &str {
        self.object()["metadata"]["name"].text()
    }

    pub fn is_scale_set(&self) -> bool {
        self.kind == Rendered::KIND
    }

    pub fn site(&self) -> Site<'_> {
        Site { path: &self.file.path, namespace: &self.namespace, build: self.build }
    }

    /// A finding with a path in the object, at the place that the user wrote.
    pub fn locate(&self, finding: Finding) -> Located {
        let field = if self.release.is_some() { self.rendered.origin(&finding.field).0 } else { finding.field.clone() };
        Located::new(&self.root, Finding { field, ..finding })
    }
}
