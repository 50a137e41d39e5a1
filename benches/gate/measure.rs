//! Readings of a process, statistics and tables.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use crate::support::{documents, project_path, read, text};
pub use crate::targets::{Bound, Targets};

/// The most that a replica may take under all floods at once. The rest of the chart's limit is the watcher's.
pub const FLOODS_MIB: f64 = 96.0;
/// What the floods must leave of the chart's limit for watching 30,000 runners.
pub const WATCHER_MIB: f64 = 160.0;

pub fn chart_limit_mib() -> f64 {
    let values = documents(&read(&project_path("manifests/chart/values.yaml")));
    let limit = text(&values[0]["resources"]["limits"]["memory"]);
    limit.strip_suffix("Mi").and_then(|mib| mib.parse().ok()).expect("the chart's memory limit is given in Mi")
}

/// The head of a Markdown table.
pub fn table(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

/// A table with a column for each run. A run has a label and a figure for each row that it measured.
pub fn columns(runs: &[(&str, Vec<(&str, f64)>)]) {
    table(&[&["Reading"], &runs.iter().map(|(name, _)| *name).collect::<Vec<_>>()[..]].concat());
    for (row, _) in &runs[0].1 {
        let cell = |(_, readings): &(&str, Vec<(&str, f64)>)| {
            let figure = readings.iter().find(|(label, _)| label == row);
            figure.map_or("-".to_owned(), |(_, figure)| ((figure * 100.0).round() / 100.0).to_string())
        };
        println!("| {row} | {} |", runs.iter().map(cell).collect::<Vec<_>>().join(" | "));
    }
}

fn field(file: &str, name: &str) -> Option<String> {
    read(Path::new(file)).lines().find_map(|line| Some(line.strip_prefix(name)?.split_once(':')?.1.trim().to_owned()))
}

fn mib(process: u32, name: &str) -> f64 {
    let kib = field(&format!("/proc/{process}/status"), name).expect("the process has ended");
    kib.trim_end_matches(" kB").parse::<f64>().unwrap() / 1024.0
}

/// The most resident memory that the process ever had, its own code included.
pub fn peak_mib(process: u32) -> f64 {
    mib(process, "VmHWM")
}

pub fn resident_mib(process: u32) -> f64 {
    mib(process, "VmRSS")
}

/// User and system time so far. The kernel counts it in hundredths of a second.
pub fn cpu_seconds(process: u32) -> f64 {
    let stat = read(Path::new(&format!("/proc/{process}/stat")));
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
    fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

pub fn hardware() -> String {
    let model = field("/proc/cpuinfo", "model name").unwrap_or_else(|| std::env::consts::ARCH.to_owned());
    format!("{} cores, {model}", std::thread::available_parallelism().unwrap())
}

/// The first line that a program prints.
pub fn version(program: &str, argument: &str) -> String {
    let output = Command::new(program).arg(argument).output();
    let output =
        output.unwrap_or_else(|error| panic!("cannot run {program}: {error}; see docs/contributing/performance.md"));
    String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().to_owned()
}

pub fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1000.0
}

pub fn percentile(samples: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut sorted: Vec<f64> = samples.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) * percent / 100]
}
