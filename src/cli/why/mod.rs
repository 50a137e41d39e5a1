//! `why`: what the watcher would say, worked out from one read of the cluster. It writes nothing and tries no pod.

mod answer;
mod examine;
mod explain;
mod outlook;
mod read;
mod render;
mod subject;

use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use serde_json::json;

use self::examine::Examiner;
use self::subject::Subject;
use super::kube_args::KubeArgs;
use super::output::{Fatal, print};
use crate::config::{Config, PRESETS};
use crate::model::kind::Kind;
use crate::model::text;
use crate::reconcile::NOT_SEEN;

#[derive(Clone, Copy, ValueEnum)]
pub enum Output {
    Text,
    Json,
}

#[derive(Args)]
pub struct WhyArgs {
    /// A pool, a runner or its pod, or the id or URL of a workflow run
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
    let config = Config::parse(&json!({"presets": PRESETS}).to_string())
        .map_err(Fatal::while_("cannot switch the presets on"))?;
    let (config, subject) = (Arc::new(config), args.name.as_deref().map(Subject::new));
    // Whoever asks about a run seldom knows where it ran.
    let is_search = subject.as_ref().is_some_and(|subject| subject.run.is_some()) && args.cluster.namespace.is_none();
    let mut namespace = if args.all_namespaces || is_search { "" } else { api.default_namespace() };
    let mut reading = read::read(&api, namespace, subject.as_ref(), &config).await?;
    if is_search && !args.all_namespaces && reading.lacks(Kind::Pod) {
        namespace = api.default_namespace();
        reading = read::read(&api, namespace, subject.as_ref(), &config).await?;
    }
    let answer =
        explain::explain(&Examiner::new(&api, &reading, namespace, &config), namespace, subject.as_ref()).await;
    let place =
        if namespace.is_empty() { "any namespace".to_owned() } else { format!("namespace {}", text::plain(namespace)) };
    if let Some(subject) =
        subject.filter(|_| answer.pools.is_empty() && answer.jobs.is_empty() && answer.unread.is_empty())
    {
        let keys = reading.cache.pool_keys();
        let guess = text::nearest(&subject.name, keys.iter().map(|key| key.name.as_str()));
        let hint = guess.map_or_else(|| "check the name and the namespace".to_owned(), text::did_you_mean);
        return Err(Fatal(match subject.run {
            Some(run) => format!(
                "no job of run {run} is known in {place}. Reports keep a job for a day if it waited or was interrupted, \
                 and a job that no runner has taken shows only as a waiting job of its pool"
            ),
            None => format!("no pool or runner is named {} in {place}; {hint}", text::quote(&subject.name)),
        }));
    }
    print(&match args.output {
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
