//! `why`: what the watcher would say, worked out from one read of the cluster. It writes nothing and tries no pod.

mod explain;
mod render;

use std::process::ExitCode;

use clap::{Args, ValueEnum};
use futures::future::join_all;
use jiff::Timestamp;
use serde_json::{Value, json};

use self::explain::Reading;
use super::Fatal;
use super::kube_args::KubeArgs;
use crate::admission::ValidationRequest;
use crate::client::{Api, Query};
use crate::config::{Config, PRESETS};
use crate::controller::sources;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::{finding, text};
use crate::systems;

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
}

pub async fn run(args: WhyArgs) -> Result<ExitCode, Fatal> {
    let api = args.cluster.connect().await?;
    let namespace = if args.all_namespaces { "" } else { api.default_namespace() };
    let config = Config::parse(&json!({"presets": PRESETS}).to_string())
        .map_err(Fatal::while_("cannot switch the presets on"))?;
    let reading = read(&api, namespace, &config).await?;
    let answer = explain::explain(&reading, args.name.as_deref(), &config, Timestamp::now());
    let place =
        if namespace.is_empty() { "any namespace".to_owned() } else { format!("namespace {}", text::plain(namespace)) };
    if let Some(name) = args.name.as_ref().filter(|_| answer.pools.is_empty() && answer.unread.is_empty()) {
        let all = explain::explain(&reading, None, &config, answer.time);
        let guess = text::nearest(name, all.pools.iter().map(|pool| pool.name.as_str()));
        let hint = guess.map_or_else(|| "check the name and the namespace".to_owned(), text::did_you_mean);
        return Err(Fatal(format!("no pool or runner is named {} in {place}; {hint}", text::quote(name))));
    }
    super::print(&match args.output {
        Output::Text => render::text(&answer, &place),
        Output::Json => format!("{:#}\n", json!(answer)),
    })?;
    Ok(ExitCode::SUCCESS)
}

async fn read(api: &Api, namespace: &str, config: &Config) -> Result<Reading, Fatal> {
    let mut reading = Reading::default();
    let (job_pods, objects): (Vec<_>, Vec<_>) =
        sources::objects(config, namespace).into_iter().partition(sources::Source::is_job_pods);
    list_all(api, objects.into_iter().map(|source| source.query), config, &mut reading).await?;
    let job_pods = job_pods.into_iter().map(|source| source.query).filter(|_| sources::needs_job_pods(&reading.store));
    let job_pods: Vec<Query> = job_pods.collect();
    list_all(api, job_pods, config, &mut reading).await?;
    let events =
        ["involvedObject.kind=Pod", "reason=FailedCreate"].map(|fields| Query::new(Kind::Event, namespace, "", fields));
    list_all(api, events, config, &mut reading).await?;
    reading.unread.sort();
    reading.unread.dedup();
    Ok(reading)
}

/// A kind that is not installed is empty. One that may not be read narrows the answer. Any other failure ends it.
async fn list_all(
    api: &Api,
    queries: impl IntoIterator<Item = Query>,
    config: &Config,
    reading: &mut Reading,
) -> Result<(), Fatal> {
    let reading = std::cell::RefCell::new(reading);
    let lists = queries.into_iter().map(async |query| {
        let listed = api.list(&query, |object| take_in(&mut reading.borrow_mut(), query.kind, object, config)).await;
        match listed {
            Err(error) if error.code() == Some(403) => reading.borrow_mut().unread.push(query.kind),
            Err(error) if error.code() != Some(404) => {
                return Err(Fatal(format!("cannot list {}: {error}", query.kind.plural())));
            }
            _ => {}
        }
        Ok(())
    });
    join_all(lists).await.into_iter().collect()
}

fn take_in(reading: &mut Reading, kind: Kind, object: Value, config: &Config) {
    let metadata = &object["metadata"];
    if kind == Kind::RunnerReport {
        reading.reports.insert((metadata["namespace"].owned(), metadata["name"].owned()), object);
        return;
    }
    systems::learn(&mut reading.store, config, kind, &object, Timestamp::now());
    let uid = metadata["uid"].owned();
    let is_pool = reading
        .store
        .owners
        .get(&uid)
        .zip(systems::watching(config, kind))
        .is_some_and(|(owner, system)| system.is_pool(owner));
    let validation = is_pool.then(|| ValidationRequest::of_object(kind, object, config)).flatten();
    reading.template_errors.extend(
        validation.and_then(|validation| finding::summary(&validation.findings(config))).map(|errors| (uid, errors)),
    );
}
