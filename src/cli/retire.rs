//! `retire`: takes back what an install has left in the cluster. The chart's hook runs it.

use std::process::ExitCode;

use clap::Args;

use super::kube_args::KubeArgs;
use super::output::{Fatal, print};
use crate::controller::retirement;
use crate::model::text;

#[derive(Args)]
pub struct RetireArgs {
    /// The name of the install; --namespace is where it ran
    #[arg(long, env = "RUNNER_GATE_NAME", default_value = "runner-gate")]
    name: String,
    /// Retire only this [default: both]
    #[arg(long, value_name = "WHAT")]
    only: Option<Part>,
    #[command(flatten)]
    kube: KubeArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    Protection,
    Reports,
}

pub async fn run(args: RetireArgs) -> Result<ExitCode, Fatal> {
    let api = args.kube.connect().await?;
    let install = format!("{}/{}", api.default_namespace(), args.name);
    let shown = text::plain(&install);
    if args.only != Some(Part::Reports) {
        let pods =
            retirement::end_protection(&api, &install).await.map_err(Fatal::while_("cannot end the protection"))?;
        print(&format!("Ended the protection of {} by {shown}.\n", text::count(pods, "pod")))?;
    }
    if args.only != Some(Part::Protection) {
        let reports = retirement::retire_reports(&api, &install, |_| true).await;
        let reports = reports.map_err(Fatal::while_("cannot retire the RunnerReports"))?;
        print(&format!("Turned {} of {shown} Unknown.\n", text::count(reports, "report")))?;
    }
    Ok(ExitCode::SUCCESS)
}
