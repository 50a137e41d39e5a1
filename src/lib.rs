//! A Kubernetes admission webhook and watcher for CI runner pods.

mod admission;
mod catalog;
mod cause;
mod config;
mod facts;
mod field;
mod finding;
mod kind;
mod pod;
mod refusal;
mod rules;
mod systems;
mod text;
