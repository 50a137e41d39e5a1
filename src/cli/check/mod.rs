//! `runner-gate check`: the webhook's verdict on manifests and Helm values, with no server.

mod escape;
mod fixes;
mod github;
mod inputs;
mod json;
mod online;
mod render;
mod sarif;
mod terminal;
mod write;

use std::cell::RefCell;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgGroup, Args, ValueEnum};
use glob::Pattern;
use jiff::Timestamp;

use self::inputs::Reader;
use self::online::Online;
use super::kube_args::{self, KubeArgs};
use super::{ConfigArg, Fatal, print};
use crate::check::{self, Offline, ScaleSet, Settings};
use crate::config::{self, Config};
use crate::lookup::Registries;

pub const HELP: &str = "\
Exit code: 0 when clean, 1 on errors (with --strict, also on warnings, on unread files or if nothing was checked), 2 on input that is \
unreadable or empty.

Examples:
  runner-gate check .
  runner-gate check -f base.yaml -f prod.yaml --chart-version 0.12.1
  runner-gate check --fix pools/
  runner-gate check --render --exclude 'examples/**' .
  kubectl get autoscalingrunnersets -A -o yaml | runner-gate check -
  runner-gate check --config gate.yaml --strict --output github deploy/
  runner-gate check --cluster --registry --context prod -n ci values.yaml";

#[derive(Args)]
#[command(mut_arg("context", |arg| arg.requires("cluster")), mut_arg("kubeconfig", |arg| arg.requires("cluster")))]
#[command(group(ArgGroup::new("fixing").args(["fix", "diff"]).multiple(true)))]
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
    /// Leave out the paths that match, such as 'examples/**' or '*.tf'; may be repeated
    #[arg(long, value_name = "GLOB", value_parser = parse_glob)]
    exclude: Vec<Pattern>,
    /// Run your own helm, kustomize and helmfile on what would be unread; they run code and may use the network
    #[arg(long)]
    render: bool,
    /// Exit with 1 on warnings and unread files too, and if nothing was checked
    #[arg(long)]
    strict: bool,
    /// Apply the safe fixes, and report what is left
    #[arg(long)]
    fix: bool,
    /// Print those fixes as a diff and change nothing; exits with 1 if there are any
    #[arg(long, conflicts_with = "output")]
    diff: bool,
    /// With --fix or --diff, also take the fixes that are guesses
    #[arg(long, requires = "fixing")]
    unsafe_fixes: bool,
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
pub fn parse_chart_version(text: &str) -> Result<String, &'static str> {
    let has_number = text.contains('.') && text.contains(|c: char| c.is_ascii_digit());
    has_number.then(|| text.to_owned()).ok_or("use a version such as 0.14.2, or a range such as 0.13.x")
}

fn parse_glob(text: &str) -> Result<Pattern, glob::PatternError> {
    Pattern::new(text.trim_start_matches("./").trim_end_matches('/'))
}

/// The scale sets that these files, folders and layers of values define, as `check` reads them. No cluster is asked.
pub fn scale_sets(
    files: &[PathBuf],
    values: &[PathBuf],
    namespace: Option<&str>,
    chart_version: Option<&str>,
    config: &Config,
) -> Result<Vec<ScaleSet>, Fatal> {
    let (chart_version, namespace) = (chart_version.map(str::to_owned), namespace.unwrap_or_default().to_owned());
    let settings = Settings { config: config.clone(), chart_version, namespace, now: Timestamp::now() };
    let reader = Reader::read(files, values, &[]);
    let (found, report) = check::scale_sets(&reader.inputs, &settings, &Offline(|path: &_| reader.open(path)));
    match (report.failures.first(), report.unread.first_key_value()) {
        (Some(failure), _) => {
            let file = failure.file.as_ref().map(|file| format!("{file}: ")).unwrap_or_default();
            Err(Fatal(format!("{file}{}; {}", failure.message, failure.fix)))
        }
        _ if !found.is_empty() => Ok(found),
        (None, Some((file, unread))) => Err(Fatal(format!("{file} is not read: {}; render it first", unread.reason()))),
        (None, None) => Err(Fatal("no input defines a scale set".to_owned())),
    }
}

pub async fn run(args: CheckArgs) -> Result<ExitCode, Fatal> {
    if args.fix && !args.diff && args.files.iter().chain(&args.values).any(|file| file == "-") {
        return Err(Fatal("--fix cannot change standard input; name a file, or use --diff".to_owned()));
    }
    let mut config = args.config.load()?;
    config.kube_minor = args.kube_version;
    let namespace = args.kube.namespace.clone().unwrap_or_default();
    let mut settings = Settings { config, chart_version: args.chart_version, namespace, now: Timestamp::now() };
    let cluster =
        if args.cluster { Some(online::consult(args.kube.connect().await?, &mut settings).await) } else { None };
    let mut reader = Reader::read(&args.files, &args.values, &args.exclude);
    let cluster = cluster.and_then(|answer| answer.map_err(|failure| reader.inputs.failures.push(failure)).ok());
    if args.fix && !args.diff {
        fixes::write(&mut reader, &settings, args.unsafe_fixes);
    }
    if args.render {
        reader.inputs.renderings =
            render::all(&check::run(&reader.inputs, &settings, &Offline(|path: &_| reader.open(path))));
    }
    let registries = args.registry.then(|| RefCell::new(Registries::new(kube_args::proxy_from_environment)));
    let mut report = check::run(
        &reader.inputs,
        &settings,
        &Online { reader: &reader, config: &settings.config, cluster, registries },
    );
    if args.fix || args.diff {
        fixes::explain_the_rest(&mut report, args.unsafe_fixes, !args.diff);
    }
    if args.diff {
        let diff = fixes::diff(&reader, &settings, args.unsafe_fixes, &mut report);
        print(&escape::disarm(&diff))?;
        anstream::eprintln!("{}{}", terminal::troubles(&report), report.summary());
        return Ok(report.exit_code(args.strict).max(u8::from(!diff.is_empty())).into());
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
