//! Manifests as kubectl reads them and values as Helm does, with the place of every value in its file.

mod decode;
mod documents;
pub mod fields;
pub mod files;
pub mod inventory;
pub mod kustomize;
mod located;
mod merge;
mod node;
mod objects;
pub mod placeholder;
mod problem;
#[cfg(test)]
mod properties;
pub mod release;
mod scalar;
pub mod secrets;
mod source;
mod syntax;
mod yaml;

pub use located::Located;
pub use node::{Node, Span};
pub use objects::Object;
pub use problem::{Fault, Problem};
pub use source::{Place, Source};

/// The size of one file.
pub const MAX_BYTES: usize = 32 << 20;
/// Maps and lists within each other.
const MAX_DEPTH: usize = 100;
/// Values written out in one document.
const MAX_VALUES: usize = 2_000_000;
/// What the aliases of one file may expand to.
const MAX_ALIAS_BYTES: usize = 8 << 20;

/// The objects in `source`, with Lists unpacked. A document that cannot be read does not stop the others.
#[cfg(any(test, fuzzing))]
pub fn objects(source: &Source) -> impl Iterator<Item = Result<Object, Problem>> {
    documents::read(source.text()).flat_map(|document| match document {
        Ok(root) => objects::unpack(&root),
        Err(problem) => vec![Err(problem)],
    })
}
