//! What the tests and the benchmark share: the real `runner-gate` as a child process, and a real control plane.
//!
//! Everything blocks, so tests are plain `#[test]` functions. A failed step panics with what it saw.

// Each of them uses a part of this module, and a helper's panic is how a test fails.
#![allow(dead_code, unused_imports, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod api;
mod cluster;
pub mod fixtures;
mod gate;
mod http;
mod install;
pub mod objects;
mod process;
mod proxy;
mod release;
pub mod wire;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::Value;

pub use self::api::Api;
pub use self::cluster::{Cluster, write_certificate};
pub use self::gate::Gate;
pub use self::http::{Client, Reply};
pub use self::install::{Install, Scene};
pub use self::process::{Process, Scratch, free_port};
pub use self::proxy::{Call, Fault, Proxy};
pub use self::release::Release;

/// How long a test waits for something that should happen at once. Generous, for loaded machines.
pub const PATIENCE: Duration = Duration::from_mins(1);

/// What a condition yields: `true`, `Some(_)` or `Ok(_)` once it holds.
pub trait Outcome {
    type Value;
    /// The value, or what was seen in its place.
    fn settle(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();
    fn settle(self) -> Result<(), String> {
        self.then_some(()).settle()
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;
    fn settle(self) -> Result<T, String> {
        self.ok_or_else(String::new)
    }
}

impl<T, E: std::fmt::Display> Outcome for Result<T, E> {
    type Value = T;
    fn settle(self) -> Result<T, String> {
        self.map_err(|seen| format!("; last seen: {seen}"))
    }
}

/// Polls until the condition holds, for up to [`PATIENCE`].
#[track_caller]
pub fn eventually<O: Outcome>(what: &str, condition: impl FnMut() -> O) -> O::Value {
    eventually_within(PATIENCE, what, condition)
}

#[track_caller]
pub fn eventually_within<O: Outcome>(limit: Duration, what: &str, mut condition: impl FnMut() -> O) -> O::Value {
    let start = Instant::now();
    loop {
        match condition().settle() {
            Ok(value) => return value,
            Err(seen) => assert!(start.elapsed() < limit, "waited {limit:?} in vain until {what}{seen}"),
        }
        std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(250)));
    }
}

/// A path in the repository.
pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

#[track_caller]
pub fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// The AdmissionReview in `tests/fixtures/<name>.json`.
#[track_caller]
pub fn fixture(name: &str) -> Value {
    serde_json::from_str(&read(&project_path(&format!("tests/fixtures/{name}.json")))).unwrap()
}

/// The objects in a stream of YAML documents, or in one JSON document.
#[track_caller]
pub fn documents(text: &str) -> Vec<Value> {
    let all = serde_json::from_str(text).map_or_else(|_| serde_saphyr::from_multiple(text).unwrap(), |one| vec![one]);
    all.into_iter().filter(Value::is_object).collect()
}

/// `base` with a JSON merge patch applied: maps merge, `null` removes, and lists are replaced.
pub fn merged(mut base: Value, patch: &Value) -> Value {
    json_patch::merge(&mut base, patch);
    base
}

/// The items of a JSON list; none if it is absent.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A JSON string; empty if it is absent.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
