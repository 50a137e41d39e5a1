//! The one YAML reader, for manifests, hook templates and the config. Every value of its trees knows its place.

pub mod limits;
mod merge;
pub mod node;
mod problem;
pub mod scalar;
mod syntax;
pub mod tree;
mod value;

pub use node::{Node, Span};
pub use problem::{Fault, Problem};
pub use tree::Dialect;
pub use value::value;
