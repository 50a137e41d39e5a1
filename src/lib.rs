//! A Kubernetes admission webhook and watcher for CI runner pods.
//!
//! The interface is the command line. `docs/architecture.md` describes the modules.

mod admission;
mod catalog;
mod cause;
mod cli;
mod cluster;
mod config;
mod facts;
mod field;
mod finding;
mod kind;
mod manifest;
mod metrics;
mod pod;
#[cfg(test)]
mod public_names;
mod refusal;
mod report;
mod rules;
mod server;
mod systems;
mod text;
mod triage;
mod watcher;

pub use cli::run;

#[cfg(fuzzing)]
#[path = "../.fuzz/entry.rs"]
pub mod fuzz;
