//! Arguments, wiring and terminal output.

mod check;
mod kube_args;
mod probe;
mod rules;
mod serve;
mod why;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, CommandFactory, Parser, Subcommand};

use crate::config::Config;
use crate::model::text;

/// Ends a command with exit code 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fatal(pub String);

impl Fatal {
    /// For `map_err`: says what was being done.
    pub fn while_<E: std::fmt::Display>(doing: impl std::fmt::Display) -> impl FnOnce(E) -> Self {
        move |error| Self(format!("{doing}: {error}"))
    }
}

/// Refuses CI runner templates that can never run, says why runners do not start, and removes stuck ones.
#[derive(Parser)]
#[command(name = "runner-gate", version)]
struct Cli {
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
    /// Say why runners are not starting; reads the cluster and changes nothing
    #[command(
        after_help = "Examples:\n  runner-gate why -A\n  runner-gate why linux-x64 -n runners\n  runner-gate why -A --output json"
    )]
    Why(why::WhyArgs),
    /// Say whether the API server can call the installed webhook; exits with 1 if not
    #[command(after_help = "Examples:\n  runner-gate probe -n runner-gate")]
    Probe(probe::ProbeArgs),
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

#[derive(Args)]
pub struct ConfigArg {
    /// The config file; every key has a default
    #[arg(long, env = "RUNNER_GATE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigArg {
    pub fn load(&self) -> Result<Config, Fatal> {
        let Some(path) = &self.config else { return Ok(Config::default()) };
        let yaml = std::fs::read_to_string(path).map_err(Fatal::while_(format!("cannot read {}", path.display())))?;
        Config::parse(&yaml).map_err(Fatal::while_(path.display()))
    }
}

/// Runs `task` to its end. Four threads are ample, however many cores the node has.
pub fn block_on<T>(task: impl Future<Output = Result<T, Fatal>>) -> Result<T, Fatal> {
    let threads = std::thread::available_parallelism().map_or(2, usize::from).min(4);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    runtime.map_err(Fatal::while_("cannot start"))?.block_on(task)
}

/// Writes to standard output. A reader that has gone away, as `head` does, is no error.
pub fn print(text: &str) -> Result<(), Fatal> {
    use std::io::Write;
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Fatal(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

fn print_crd() -> Result<ExitCode, Fatal> {
    let yaml = serde_saphyr::to_string(&crate::reconcile::report::crd()).map_err(Fatal::while_("cannot write YAML"))?;
    print(&format!("# Generated from src/reconcile/report by `runner-gate crd`. Do not edit.\n{yaml}"))
        .map(|()| ExitCode::SUCCESS)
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
        Command::Rules(args) => rules::run(&args),
        Command::Completions { shell } => completions(shell),
        Command::Why(args) => block_on(why::run(args)),
        Command::Probe(args) => block_on(probe::run(args)),
        Command::Crd => print_crd(),
    };
    result.unwrap_or_else(|Fatal(message)| {
        eprintln!("error: {}", text::plain(&message));
        ExitCode::from(2)
    })
}
