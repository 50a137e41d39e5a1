//! Manifests as kubectl reads them, with the place of every value in its file.

mod decode;
mod documents;
pub mod fields;
mod node;
mod objects;
mod problem;
#[cfg(test)]
mod properties;
mod scalar;
mod source;
mod syntax;
mod yaml;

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
pub fn objects(source: &Source) -> impl Iterator<Item = Result<Object, Problem>> {
    documents::read(source.text()).flat_map(|document| match document {
        Ok(root) => objects::unpack(&root),
        Err(problem) => vec![Err(problem)],
    })
}
