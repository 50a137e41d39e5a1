//! The webhook from outside: the real binary as `runner-gate dev`, over HTTPS.

mod bad_input;
mod faults;
mod first_install;
mod observing;
mod restart_policy;
mod settings;
mod updates;
mod verdicts;
