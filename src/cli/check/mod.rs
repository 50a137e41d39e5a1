//! `runner-gate check`: the webhook's verdict on manifests and Helm values, with no server.

mod fix;
mod github;
#[cfg(test)]
mod helm_comparison;
mod hook_template;
mod inputs;
mod json;
mod object;
mod pass;
mod release;
mod report;
mod sarif;
mod select;
mod terminal;
mod validate;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum};

use self::inputs::Inputs;
use self::validate::Validator;
use super::kube_args::KubeArgs;
use super::{ConfigArg, Fatal, print};
use crate::config;

pub const HELP: &str = "\
Exit code: 0 when clean, 1 on errors (with --strict, also on warnings or if nothing was checked), 2 on input that is \
unreadable or empty.

Examples:
  runner-gate check .
  runner-gate check -f base.yaml -f prod.yaml --chart-version 0.12.1
  runner-gate check --fix pools/
  kubectl get autoscalingrunnersets -A -o yaml | runner-gate check -
  runner-gate check --config gate.yaml --strict --output github deploy/
  runner-gate check --cluster --registry --context prod -n ci values.yaml";

#[derive(Args)]
#[command(mut_arg("context", |arg| arg.requires("cluster")), mut_arg("kubeconfig", |arg| arg.requires("cluster")))]
#[allow(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct CheckArgs {
    /// Manifests, values of ARC's scale set chart, folders of them, or - for standard input
    #[arg(required_unless_present = "values", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Values of ARC's scale set chart; repeat it to lay files over each other, as Helm does
    #[arg(short = 'f', long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// The chart's version for values that name none [default: the newest known]
    #[arg(long, value_name = "VERSION", value_parser = parse_chart_version)]
    chart_version: Option<String>,
    /// The Kubernetes version to check for, such as 1.33 [default: with --cluster, the cluster's]
    #[arg(long, value_name = "VERSION", value_parser = config::parse_kube_version)]
    kube_version: Option<u32>,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = Output::Text, value_name = "FORMAT")]
    output: Output,
    /// Exit with 1 on warnings too, and if nothing was checked
    #[arg(long)]
    strict: bool,
    /// Apply the fixes that have one right answer, and report what is left
    #[arg(long)]
    fix: bool,
    /// Print those fixes as a diff and change nothing; exits with 1 if there are any
    #[arg(long, conflicts_with = "output")]
    diff: bool,
    #[command(flatten)]
    config: ConfigArg,
    /// Also ask each image's registry, with your Docker credentials
    #[arg(long)]
    registry: bool,
    /// Also try each template on the cluster as a dry run, and look up what it names
    #[arg(long)]
    cluster: bool,
    #[command(flatten)]
    kube: KubeArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Output {
    Text,
    Json,
    Sarif,
    Github,
}

/// In a file, any other word is a branch and stands for the newest release. Here it is a mistake.
fn parse_chart_version(text: &str) -> Result<String, &'static str> {
    let has_number = text.contains('.') && text.contains(|c: char| c.is_ascii_digit());
    has_number.then(|| text.to_owned()).ok_or("use a version such as 0.14.2, or a range such as 0.13.x")
}

pub async fn run(args: CheckArgs) -> Result<ExitCode, Fatal> {
    if args.fix && !args.diff && args.files.iter().chain(&args.values).any(|file| file == "-") {
        return Err(Fatal("--fix cannot change standard input; name a file, or use --diff".to_owned()));
    }
    let mut config = args.config.load()?;
    config.kube_minor = args.kube_version;
    let mut validator = Validator::new(config, args.kube.namespace.clone(), args.chart_version, args.registry);
    let unreachable = if args.cluster { validator.consult(args.kube.connect().await?).await.err() } else { None };
    let mut inputs = Inputs::read(&args.files, &args.values);
    inputs.failures.extend(unreachable);
    let mut report = pass::check(&inputs, &mut validator).await;
    if args.diff {
        let diff = fix::diff(&mut inputs, &mut validator, &mut report).await;
        print(&diff)?;
        anstream::eprintln!("{}{}", terminal::troubles(&report), report.summary());
        return Ok(report.exit_code(args.strict).max(u8::from(!diff.is_empty())).into());
    }
    if args.fix {
        report = fix::write(&mut inputs, &mut validator, report).await;
    }
    print(&match args.output {
        Output::Text => terminal::findings(&report),
        Output::Json => json::render(&report),
        Output::Sarif => sarif::render(&report),
        Output::Github => github::render(&report),
    })?;
    // Beside a redirected report too, a person sees why the run failed.
    if args.output != Output::Github {
        anstream::eprint!("{}", terminal::troubles(&report));
    }
    if matches!(args.output, Output::Text | Output::Github) {
        print(&format!("{}\n", report.summary()))?;
    }
    Ok(report.exit_code(args.strict).into())
}
