//! The webhook from outside: the real binary as `runner-gate dev`, over HTTPS.

// A helper's panic is how a test fails.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod first_install;
mod observing;
mod restart_policy;
mod settings;
mod updates;
mod verdicts;
