//! A Kubernetes admission webhook and watcher for CI runner pods.
//!
//! The interface is the command line. `docs/contributing/architecture.md` describes the modules.

mod admission;
mod check;
mod cli;
mod client;
mod config;
mod controller;
#[cfg(test)]
mod layers;
mod lookup;
mod manifest;
mod metrics;
mod model;
#[cfg(test)]
mod public_names;
mod reconcile;
mod rules;
mod store;
mod systems;
mod trial;
mod webhook;
mod yaml;

pub use cli::run;

#[cfg(fuzzing)]
#[path = "../.fuzz/entry.rs"]
pub mod fuzz;
