//! The arguments of `try`.

use std::path::PathBuf;

use clap::Args;
use jiff::SignedDuration;

use super::output::Format;
use crate::cli::args::{ConfigArg, duration};
use crate::cli::check::parse_chart_version;
use crate::cli::kube_args::KubeArgs;

pub const HELP: &str = "Exits with 0 if the runner started, with 1 if it cannot, and with 2 if there is no telling.

Examples:
  runner-gate try pools/linux/values.yaml -n arc-runners
  runner-gate try linux -n arc-runners
  runner-gate try linux -n arc-runners --run 'docker info'";

#[derive(Args)]
pub struct TryArgs {
    /// Files or folders that define a scale set, as `check` reads them, or the name of one in the cluster
    #[arg(value_name = "FILE|POOL", required_unless_present = "values")]
    pub(super) sources: Vec<PathBuf>,
    /// A layer of the chart's values; later ones win, as with Helm
    #[arg(short = 'f', long, value_name = "FILE")]
    pub(super) values: Vec<PathBuf>,
    /// The scale set to try, if the files define several
    #[arg(long, value_name = "NAME")]
    pub(super) pool: Option<String>,
    /// The chart's version, for values that name none
    #[arg(long, value_name = "VERSION", value_parser = parse_chart_version)]
    pub(super) chart_version: Option<String>,
    /// A shell command to run in place of the runner; it must exit with 0
    #[arg(long, value_name = "COMMAND", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(super) run: Option<String>,
    /// How long to wait for a verdict, such as 90s or 15m
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration::<1>)]
    pub(super) timeout: SignedDuration,
    /// The format of the answer; with json, progress goes to standard error
    #[arg(short, long, default_value = "text")]
    pub(super) output: Format,
    #[command(flatten)]
    pub(super) cluster: KubeArgs,
    #[command(flatten)]
    pub(super) config: ConfigArg,
}
