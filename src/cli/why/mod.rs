//! `why`: what the watcher would say, worked out from one read of the cluster. It writes nothing and tries no pod.

mod explain;
mod read;
mod render;

use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use serde_json::json;

use super::Fatal;
use super::kube_args::KubeArgs;
use crate::config::{Config, PRESETS};
use crate::model::text;
use crate::reconcile::NOT_SEEN;

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Text,
    Json,
}

#[derive(Args)]
pub struct WhyArgs {
    /// A pool, or one of its runners or pods
    name: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    cluster: KubeArgs,
    /// The format of the answer
    #[arg(short, long, default_value = "text")]
    output: Output,
    /// Exit with 1 if a pool that is shown is not ready, and with 2 if you may not see enough to tell
    #[arg(long)]
    exit_code: bool,
}

pub async fn run(args: WhyArgs) -> Result<ExitCode, Fatal> {
    let api = args.cluster.connect().await?;
    let namespace = if args.all_namespaces { "" } else { api.default_namespace() };
    let config = Config::parse(&json!({"presets": PRESETS}).to_string())
        .map_err(Fatal::while_("cannot switch the presets on"))?;
    let config = Arc::new(config);
    let reading = read::read(&api, namespace, &config).await?;
    let answer = explain::explain(&reading, namespace, args.name.as_deref(), &config);
    let place =
        if namespace.is_empty() { "any namespace".to_owned() } else { format!("namespace {}", text::plain(namespace)) };
    if let Some(name) = args.name.as_ref().filter(|_| answer.pools.is_empty() && answer.unread.is_empty()) {
        let all = explain::explain(&reading, namespace, None, &config);
        let guess = text::nearest(name, all.pools.iter().map(|pool| pool.name.as_str()));
        let hint = guess.map_or_else(|| "check the name and the namespace".to_owned(), text::did_you_mean);
        return Err(Fatal(format!("no pool or runner is named {} in {place}; {hint}", text::quote(name))));
    }
    super::print(&match args.output {
        Output::Text => render::text(&answer, &place),
        Output::Json => format!("{:#}\n", json!(answer)),
    })?;
    if !args.exit_code {
        return Ok(ExitCode::SUCCESS);
    }
    if answer.pools.iter().any(|pool| pool.ready == Some(false)) {
        return Ok(ExitCode::FAILURE);
    }
    let may_hide_pools = answer.pools.is_empty() && !answer.unread.is_empty();
    if may_hide_pools || answer.pools.iter().any(|pool| pool.reason == NOT_SEEN) {
        return Err(Fatal("cannot tell whether every pool is ready, since something may not be listed".to_owned()));
    }
    Ok(ExitCode::SUCCESS)
}
