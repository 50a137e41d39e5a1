//! `runner-gate check`: the webhook's verdict on manifests, with no server.

mod github;
mod inputs;
mod json;
mod report;
mod sarif;
mod select;
mod terminal;
mod validate;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum};

use self::inputs::Input;
use self::report::Report;
use self::validate::Validator;
use super::kube_args::KubeArgs;
use super::{ConfigArg, Fatal, print};
use crate::manifest::{self, Problem};

pub const HELP: &str = "\
Exit code: 0 when clean, 1 on errors (with --strict, on warnings too), 2 on input that is unreadable or empty.

Examples:
  runner-gate check runners.yaml clusters/prod/
  helm template ci ./chart -f values.yaml | runner-gate check -
  kubectl get autoscalingrunnersets -A -o yaml | runner-gate check -
  runner-gate check --config gate.yaml --strict --output github deploy/
  runner-gate check --cluster --context prod -n ci runners.yaml";

#[derive(Args)]
#[command(mut_arg("context", |arg| arg.requires("cluster")), mut_arg("kubeconfig", |arg| arg.requires("cluster")))]
pub struct CheckArgs {
    /// YAML or JSON files, folders of them, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = Output::Text, value_name = "FORMAT")]
    output: Output,
    /// Exit with 1 on warnings too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    config: ConfigArg,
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

pub async fn run(args: CheckArgs) -> Result<ExitCode, Fatal> {
    let mut report = Report::default();
    let mut validator = Validator::new(args.config.load()?, args.kube.namespace.clone());
    if args.cluster {
        validator.consult(args.kube.connect().await?, &mut report).await;
    }
    for argument in &args.files {
        let before = report.progress();
        for input in inputs::list(argument, &mut report) {
            check_file(&input, &validator, &mut report).await;
        }
        if report.progress() == before {
            let fix = "give manifests in YAML or JSON; if a command writes them, see whether it failed";
            report.fail(Some(&inputs::name(argument)), "it holds no Kubernetes objects", fix);
        }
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

async fn check_file(input: &Input, validator: &Validator, report: &mut Report) {
    let Some(source) = input.read(report) else { return };
    let mut objects = manifest::objects(&source).peekable();
    let mut file = report.file(&input.name, &source);
    let mut is_first = true;
    while let Some(object) = objects.next() {
        let is_alone = std::mem::take(&mut is_first) && input.is_named && objects.peek().is_none();
        match object {
            Ok(object) => validator.validate(&object, is_alone, &mut file).await,
            // A folder of manifests holds other tools' files too.
            Err(Problem { fault, .. }) if fault.is_foreign() && !input.is_named => {
                file.note(&format!("skipped: {fault}; {}", fault.fix()));
            }
            Err(problem) => file.refuse(&problem),
        }
    }
}
