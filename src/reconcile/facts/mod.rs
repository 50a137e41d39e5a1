//! What is so, as types: runners and their phases, listeners, the demand on a pool, and what logs have shown.

pub mod demand;
pub mod listener;
pub mod logs;
pub mod phases;
pub mod pool;
pub mod runner;
