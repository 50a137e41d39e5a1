//! The tests that run the real binary. They are one program, so that `support` is compiled and linked once.

// A helper's panic is how a test fails.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod check;
mod cluster;
mod support;
mod webhook;
