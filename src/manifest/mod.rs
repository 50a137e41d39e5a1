//! Manifests as kubectl reads them and values as Helm does, with the place of every value in its file.

mod by_path;
pub mod decode;
pub mod documents;
pub mod fields;
pub mod files;
pub mod inventory;
pub mod kustomize;
mod located;
pub mod objects;
pub mod placeholder;
#[cfg(test)]
mod properties;
pub mod provided;
pub mod providers;
pub mod release;
mod safety;
pub mod secrets;
pub mod selector;
mod source;

pub use by_path::ByPath;
pub use located::Located;
pub use objects::Object;
pub use source::{Place, Source};

pub use crate::yaml::{Fault, Node, Problem, Span};

/// The objects in `source`, with Lists unpacked. A document that cannot be read does not stop the others.
#[cfg(any(test, fuzzing))]
pub fn objects(source: &Source) -> impl Iterator<Item = Result<Object, Problem>> {
    documents::read(source.text()).flat_map(|document| match document {
        Ok(root) => objects::unpack(&root),
        Err(problem) => vec![Err(problem)],
    })
}
