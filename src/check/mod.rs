//! A repository's files to findings, what is unread, and fixes. Whatever needs I/O is asked of an [`Outside`].

mod accounting;
mod charts;
pub mod fix;
mod hook_template;
pub mod inputs;
mod install;
mod object;
mod outside;
mod pass;
mod pool;
mod release;
pub mod rendering;
pub mod report;
mod repository;
mod run;
mod select;
mod settings;
mod signs;
#[cfg(test)]
mod tests;
mod trace;
mod validate;

pub use outside::{Inspection, Offline, Outside};
pub use pool::ScaleSet;
pub use run::{run, scale_sets};
pub use settings::Settings;
