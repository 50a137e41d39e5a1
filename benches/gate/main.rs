//! The benchmark: `cargo bench`, or `cargo bench -- STEP...`. It fails if a target is missed.
//!
//! `docs/performance.md` has the method and the figures. It reads `/proc`, so it needs Linux.

// A step that cannot be carried out panics with what it saw.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![allow(clippy::cast_precision_loss, reason = "counts are far below 2^52")]

mod check;
mod creation;
mod floods;
mod growth;
mod measure;
mod no_op;
mod outages;
mod scale;
mod shapes;
mod speed;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::process::ExitCode;

use measure::Targets;

type Step = fn(&mut Targets);

const STEPS: [(&str, Step); 9] = [
    ("check", check::run),
    ("speed", speed::run),
    ("creation", creation::run),
    ("growth", growth::run),
    ("floods", floods::run),
    ("outages", outages::run),
    ("turnover", scale::turnover::run),
    ("scale-tenth", |targets| scale::run(targets, 10)),
    ("scale", |targets| scale::run(targets, 1)),
];

fn main() -> ExitCode {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [mode, address] = arguments.as_slice()
        && mode == no_op::MODE
    {
        no_op::serve(address);
    }
    if arguments.extract_if(.., |argument| argument == "--bench").count() == 0 {
        eprintln!("This is a benchmark, with nothing to test. Run it with `cargo bench`.");
        return ExitCode::SUCCESS;
    }
    if let Some(unknown) = arguments.iter().find(|argument| STEPS.iter().all(|(name, _)| name != argument)) {
        eprintln!("There is no step {unknown:?}. The steps are {}.", STEPS.map(|(name, _)| name).join(", "));
        return ExitCode::from(2);
    }
    println!("{}", measure::hardware());
    let mut targets = Targets::default();
    for (name, step) in STEPS {
        if arguments.is_empty() || arguments.iter().any(|argument| argument == name) {
            println!("\n## {name}\n");
            step(&mut targets);
            targets.print();
        }
    }
    if targets.missed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
