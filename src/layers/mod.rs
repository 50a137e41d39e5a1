//! Holds the modules to the floors of `docs/contributing/architecture.md`, by reading their source.

mod cycles;

use std::path::{Path, PathBuf};

/// Each module, and those that it may import. The three flows share the lower floors, and never import each other.
const MAY_IMPORT: [(&str, &str); 17] = [
    ("model", ""),
    ("yaml", "model"),
    ("config", "model yaml"),
    ("rules", "model config"),
    ("systems", "model config rules"),
    ("store", "model config systems"),
    ("reconcile", "model config systems store"),
    ("admission", "model yaml config systems rules"),
    ("manifest", "model yaml systems"),
    ("check", "model yaml config systems rules admission manifest"),
    ("metrics", "model"),
    ("client", "model config metrics"),
    ("lookup", "model config metrics client rules admission"),
    ("trial", "model config client systems store reconcile"),
    ("webhook", "model config metrics client systems admission lookup"),
    // It has templates judged as admission judges them, so that there is one verdict.
    ("controller", "model config metrics client systems store reconcile admission lookup trial"),
    (
        "cli",
        "model yaml config metrics client systems rules admission manifest check reconcile lookup trial webhook controller",
    ),
];
const PURE: [&str; 10] =
    ["model", "yaml", "manifest", "check", "config", "rules", "systems", "store", "reconcile", "admission"];
const IMPURE_WORDS: [&str; 9] = [
    "Timestamp::now",
    "std::fs",
    "std::process",
    "std::env",
    "Instant::now",
    "SystemTime",
    "tokio::",
    "kube::Client",
    "std::net::Tcp",
];
const SYSTEM_WORDS: [&str; 9] = [
    "Kind::AutoscalingRunnerSet",
    "Kind::Ephemeral",
    "Kind::RunnerSet",
    "Kind::TaskRun",
    "Kind::Workload",
    "actions.github.com/",
    "actions-ephemeral-runner",
    "tekton.dev/",
    "kueue.x-k8s.io/",
];

fn files_under(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

/// Each file of a module with its text, without tests and comments.
fn sources(module: &str) -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let is_test =
        |path: &PathBuf| path.strip_prefix(&root).unwrap().iter().any(|part| part == "tests" || part == "tests.rs");
    let read = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code = code.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
        (path, code)
    };
    files_under(&root.join(module)).into_iter().filter(|path| !is_test(path)).map(read).collect()
}

#[test]
fn every_module_has_a_floor() {
    let declared = include_str!("../lib.rs").lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
    let unplaced: Vec<&str> = declared.filter(|name| MAY_IMPORT.iter().all(|(module, _)| module != name)).collect();
    assert_eq!(unplaced, ["layers", "public_names"]);
}

#[test]
fn imports_point_down() {
    for (module, allowed) in MAY_IMPORT {
        for (path, code) in sources(module) {
            for rest in code.split("crate::").skip(1) {
                // A list in braces counts as an import of the empty name, which nothing allows.
                let imported = rest.split(|c: char| !c.is_ascii_lowercase()).next().unwrap();
                let is_allowed = imported == module || allowed.split_whitespace().any(|name| name == imported);
                assert!(is_allowed, "{} imports crate::{imported}", path.display());
            }
        }
    }
}

#[test]
fn decisions_use_no_clock_and_no_network() {
    for (path, code) in PURE.into_iter().flat_map(sources) {
        assert_eq!(IMPURE_WORDS.iter().find(|word| code.contains(*word)), None, "{}", path.display());
    }
}

#[test]
fn the_watcher_names_no_ci_system() {
    for (path, code) in ["store", "reconcile", "controller", "client", "cli/why"].into_iter().flat_map(sources) {
        assert_eq!(SYSTEM_WORDS.iter().find(|word| code.contains(*word)), None, "{}", path.display());
    }
}
