//! `probe`: whether the API server can call an installed runner-gate. `helm test` runs it.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use jiff::SignedDuration;

use super::Fatal;
use super::kube_args::KubeArgs;
use crate::client::reachability::{Probe, Reachability};
use crate::model::text;

#[derive(Args)]
pub struct ProbeArgs {
    /// The name of the webhook configurations
    #[arg(long, env = "RUNNER_GATE_NAME", default_value = "runner-gate")]
    name: String,
    /// How long to keep trying, for an install that is still starting
    #[arg(long, default_value = "0s", value_parser = super::args::duration::<0>)]
    wait: SignedDuration,
    #[command(flatten)]
    kube: KubeArgs,
}

pub async fn run(args: ProbeArgs) -> Result<ExitCode, Fatal> {
    let api = args.kube.connect().await?;
    let probe = Probe { namespace: api.default_namespace().to_owned(), name: args.name, api };
    let deadline = Instant::now() + args.wait.unsigned_abs();
    let Reachability { unreached, hint } = loop {
        let result = probe.run().await;
        if result.as_ref().is_ok_and(|answer| answer.unreached.is_empty()) || Instant::now() >= deadline {
            break result.map_err(Fatal::while_("cannot probe the webhook"))?;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    };
    let install = text::plain(&format!("{} in the namespace {}", probe.name, probe.namespace));
    if unreached.is_empty() {
        super::print(&format!("The API server can call {install}.\n"))?;
        return Ok(ExitCode::SUCCESS);
    }
    let (routes, hint) = (unreached.join(" or /"), text::plain(&hint));
    super::print(&format!("The API server cannot call /{routes} of {install}: {hint}.\n"))?;
    Ok(ExitCode::FAILURE)
}
