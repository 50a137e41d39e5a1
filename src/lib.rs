//! A Kubernetes admission webhook and watcher for CI runner pods.

mod catalog;
mod cause;
mod config;
mod field;
mod finding;
mod pod;
mod rules;
mod text;
