//! What is wrong with each runner and listener of a pool, from its pod, its Events, its owner and its log.

mod containers;
mod deaths;
pub mod kubelet_messages;
pub mod listeners;
pub mod logs;
pub mod pod;
mod podless;
mod progress;
pub mod runners;
pub mod scheduling;
