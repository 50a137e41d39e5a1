//! Arguments, wiring and terminal output.

mod args;
mod check;
mod generate;
mod history;
mod kube_args;
mod output;
mod probe;
mod retire;
mod rules;
mod serve;
mod supervisor;
mod times;
mod try_pool;
mod why;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::args::ConfigArg;
use self::output::{Fatal, print};
use crate::model::text;

/// Refuses CI runner templates that can never run, says why runners do not start, and removes stuck ones.
#[derive(Parser)]
#[command(name = "runner-gate", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the webhook alone on loopback, with a certificate of its own and no cluster
    #[command(
        after_help = "Examples:\n  runner-gate dev\n  runner-gate dev --config gate.yaml --listen 127.0.0.1:9443"
    )]
    Dev(serve::DevArgs),
    /// Run the webhook and the watcher against the cluster that it runs in, or KUBECONFIG
    #[command(
        after_help = "Examples:\n  runner-gate serve --config /etc/runner-gate/config.yaml\n  runner-gate serve --cert-dir certs --lease-namespace ci"
    )]
    Serve(serve::ServeArgs),
    /// Give the webhook's verdict on manifests, with no server
    #[command(after_help = check::HELP)]
    Check(check::CheckArgs),
    /// Start one real pod of a scale set's template, and say whether a runner can start in it
    #[command(after_help = try_pool::HELP)]
    Try(try_pool::TryArgs),
    /// Say why jobs wait or died, for a pool, a runner or a run; reads the cluster and changes nothing
    #[command(
        after_help = "Examples:\n  runner-gate why -A\n  runner-gate why linux-x64 -n runners\n  runner-gate why https://github.com/acme/shop/actions/runs/9121"
    )]
    Why(why::WhyArgs),
    /// Sum up each pool's last day: jobs, interruptions, start times and outages
    #[command(
        after_help = "Examples:\n  runner-gate history -A\n  runner-gate history linux-x64 -n runners --since 8h"
    )]
    History(history::HistoryArgs),
    /// Say whether the API server can call the installed webhook; exits with 1 if not
    #[command(after_help = "Examples:\n  runner-gate probe -n runner-gate")]
    Probe(probe::ProbeArgs),
    /// After an uninstall, turn that install's RunnerReports Unknown and end its protection of jobs
    #[command(after_help = "Examples:\n  runner-gate retire -n runner-gate")]
    Retire(retire::RetireArgs),
    /// Print what the chart must know of this binary, for manifests/chart/files/names.json
    #[command(hide = true)]
    ChartNames,
    /// Print the RunnerReport CRD, for manifests/crd.yaml
    #[command(hide = true)]
    Crd,
    /// List the rules, or explain one
    #[command(after_help = rules::HELP)]
    Rules(rules::RulesArgs),
    /// Print a shell's completion script
    #[command(
        after_help = "Examples:\n  source <(runner-gate completions bash)\n  runner-gate completions fish > ~/.config/fish/completions/runner-gate.fish"
    )]
    Completions { shell: clap_complete::Shell },
}

/// Runs `task` to its end. Four threads are ample, however many cores the node has.
fn block_on<T>(task: impl Future<Output = Result<T, Fatal>>) -> Result<T, Fatal> {
    let threads = std::thread::available_parallelism().map_or(2, usize::from).min(4);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    let runtime = runtime.map_err(Fatal::while_("cannot start"))?;
    let result = runtime.block_on(task);
    // A task that is stuck must not keep the process from ending.
    runtime.shutdown_background();
    result
}

fn completions(shell: clap_complete::Shell) -> Result<ExitCode, Fatal> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "runner-gate", &mut script);
    print(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
}

/// Runs the command line, and returns the process's exit code.
#[must_use]
pub fn run() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Dev(args) => block_on(serve::dev(args)),
        Command::Serve(args) => block_on(serve::serve(args)),
        Command::Check(args) => block_on(check::run(args)),
        Command::Try(args) => block_on(try_pool::run(args)),
        Command::Rules(args) => rules::run(&args),
        Command::Completions { shell } => completions(shell),
        Command::Why(args) => block_on(why::run(args)),
        Command::History(args) => block_on(history::run(args)),
        Command::Probe(args) => block_on(probe::run(args)),
        Command::Retire(args) => block_on(retire::run(args)),
        Command::ChartNames => generate::chart_names(),
        Command::Crd => generate::crd(),
    };
    result.unwrap_or_else(|Fatal(message)| {
        output::print_aside(&format!("error: {}", text::plain(&message)));
        ExitCode::from(2)
    })
}
