//! What the fuzz targets call. It is compiled into the library, and only under `cargo fuzz`, to reach private modules.

use crate::admission::properties;
use crate::config::Config;
use crate::manifest::{self, Source};

pub use properties::{image_reference, quantity};

pub fn review(body: &[u8]) {
    properties::review(body, &Config::default());
}

/// Reads a file as `check` does, and shows the place of each problem in it.
pub fn manifest(bytes: &[u8]) {
    let Ok(source) = Source::decode(bytes) else { return };
    for object in manifest::objects(&source) {
        match object {
            Ok(object) => {
                for (finding, span) in manifest::fields::check(&object) {
                    source.place(&span);
                    source.place(&object.root.locate(&finding.field));
                }
            }
            Err(problem) => _ = source.place(&problem.span),
        }
    }
}
