//! Proving a template: `runner-gate try`, the watcher's trials, and the comparison with the nodes.

mod command;
mod node_fit;
mod watcher;
