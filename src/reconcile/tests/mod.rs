//! The watcher's decisions, with no cluster: objects and the time go in, and what is written comes out.

mod arc_recordings;
mod fixtures;
mod history;
mod kueue;
mod legacy_arc;
mod log_text;
mod model;
mod outcomes;
mod pools;
mod removals;
mod simulation;
mod states;
mod stuck_pods;
mod tekton;
mod variations;

use std::path::PathBuf;

fn data(path: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/data", path].iter().collect()
}

/// The names of a data folder's files, without their extensions, sorted.
fn stems(folder: &str) -> Vec<String> {
    let files = std::fs::read_dir(data(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut stems: Vec<String> = files.map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned()).collect();
    stems.sort();
    stems
}
