//! The benchmark: `cargo bench`, or `cargo bench -- STEP...`. It fails if a floor is broken, and reports goals.
//!
//! `docs/contributing/performance.md` has the method and the figures. It reads `/proc`, so it needs Linux.

// A step that cannot be carried out panics with what it saw.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![allow(clippy::cast_precision_loss, reason = "counts are far below 2^52")]

mod check;
mod creation;
mod floods;
mod growth;
mod measure;
mod outages;
mod repository;
mod scale;
mod shapes;
mod speed;
#[path = "../../tests/support/mod.rs"]
mod support;
mod targets;

use std::process::ExitCode;

use measure::Targets;

/// It is given the parts to run, which only the scale steps have. None means all.
type Step = fn(&mut Targets, &[String]);

const STEPS: [(&str, Step); 10] = [
    ("check", |targets, _| check::run(targets)),
    ("repository", |targets, _| repository::run(targets)),
    ("speed", |targets, _| speed::run(targets)),
    ("creation", |targets, _| creation::run(targets)),
    ("growth", |targets, _| growth::run(targets)),
    ("floods", |targets, _| floods::run(targets)),
    ("outages", |targets, _| outages::run(targets)),
    ("turnover", |targets, _| scale::turnover::run(targets)),
    ("scale-tenth", |targets, parts| scale::run(targets, 10, parts)),
    ("scale", |targets, parts| scale::run(targets, 1, parts)),
];

fn main() -> ExitCode {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments.extract_if(.., |argument| argument == "--bench").count() == 0 {
        eprintln!("This is a benchmark, with nothing to test. Run it with `cargo bench`.");
        return ExitCode::SUCCESS;
    }
    let parts: Vec<String> = arguments.extract_if(.., |argument| scale::PARTS.contains(&argument.as_str())).collect();
    if let Some(unknown) = arguments.iter().find(|argument| STEPS.iter().all(|(name, _)| name != argument)) {
        eprintln!("There is no step {unknown:?}. The steps are {}.", STEPS.map(|(name, _)| name).join(", "));
        eprintln!("The parts of scale and scale-tenth are {}.", scale::PARTS.join(", "));
        return ExitCode::from(2);
    }
    if !parts.is_empty() && !arguments.iter().any(|argument| argument.starts_with("scale")) {
        eprintln!("{:?} is a part of the steps scale and scale-tenth. Name one of them too.", parts[0]);
        return ExitCode::from(2);
    }
    println!("{}", support::Release::built().binary.display());
    println!("{}", measure::hardware());
    let mut targets = Targets::default();
    for (name, step) in STEPS {
        if arguments.is_empty() || arguments.iter().any(|argument| argument == name) {
            println!("\n## {name}\n");
            step(&mut targets, &parts);
            targets.print();
        }
    }
    if targets.broken_floors == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
