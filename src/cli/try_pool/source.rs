//! Finds the one scale set that `try` is asked about, in files or in the cluster.

use std::path::Path;

use serde_json::Value;

use super::args::TryArgs;
use crate::cli::check;
use crate::cli::output::Fatal;
use crate::client::{Api, Query, Target};
use crate::config::Config;
use crate::model::json::Json;
use crate::model::pod::Syntax;
use crate::model::text::{self, quote};
use crate::trial::SCALE_SET;

const ONLY_SCALE_SETS: &str = "try is only for ARC's scale sets, since any other pod's command would be real work";

pub struct ScaleSet {
    pub name: String,
    /// Where the pod goes.
    pub namespace: String,
    pub object: Value,
    /// Where its template comes from, in words.
    pub origin: String,
    pub is_live: bool,
}

pub async fn find(args: &TryArgs, config: &Config) -> Result<(Api, ScaleSet), Fatal> {
    if let ([source], []) = (&args.sources[..], &args.values[..])
        && let Some(name) = pool_name(source)
    {
        let api = args.cluster.connect().await?;
        return in_cluster(&api, name).await.map(|found| (api, found));
    }
    let mut found = in_files(args, config)?;
    let api = args.cluster.connect().await?;
    if args.cluster.namespace.is_some() || found.namespace.is_empty() {
        api.default_namespace().clone_into(&mut found.namespace);
    }
    Ok((api, found))
}

/// The argument as the name of a pool, unless it is a file or is meant to be one.
fn pool_name(source: &Path) -> Option<&str> {
    let is_manifest = source.extension().is_some_and(|end| ["yaml", "yml", "json"].iter().any(|known| end == *known));
    source.to_str().filter(|name| Syntax::DnsSubdomain.accepts(name) && !is_manifest && !source.exists())
}

async fn in_cluster(api: &Api, name: &str) -> Result<ScaleSet, Fatal> {
    let namespace = api.default_namespace();
    let object = api.get(Target::named(SCALE_SET, namespace, name)).await;
    let Some(object) = object.map_err(Fatal::while_(format!("cannot read scale set {name}")))? else {
        let mut names = Vec::new();
        let query = Query::new(SCALE_SET, namespace, "", "");
        let listed = api.list(&query, |other| names.push(other["metadata"]["name"].owned())).await;
        let guess = listed.ok().and_then(|()| text::nearest(name, names.iter().map(String::as_str)));
        let hint = guess.map_or_else(|| ONLY_SCALE_SETS.to_owned(), text::did_you_mean);
        return Err(Fatal(format!(
            "no file, and no scale set in namespace {namespace}, is named {}; {hint}",
            quote(name)
        )));
    };
    let origin = format!("the live scale set {name}");
    Ok(ScaleSet { name: name.to_owned(), namespace: namespace.to_owned(), object, origin, is_live: true })
}

fn in_files(args: &TryArgs, config: &Config) -> Result<ScaleSet, Fatal> {
    let (namespace, chart_version) = (args.cluster.namespace.as_deref(), args.chart_version.as_deref());
    let all = check::scale_sets(&args.sources, &args.values, namespace, chart_version, config);
    let mut all = all.map_err(|Fatal(why)| Fatal(format!("{why} ({ONLY_SCALE_SETS})")))?;
    let choices: Vec<String> = all.iter().take(10).map(|it| format!("{} in {}", quote(&it.name), it.file)).collect();
    all.retain(|it| args.pool.as_ref().is_none_or(|name| it.name == *name));
    let (Some(found), true) = (all.pop(), all.is_empty()) else {
        return Err(Fatal(format!(
            "try takes one scale set; choose by its file or with --pool: {}",
            choices.join(", ")
        )));
    };
    if !found.is_whole {
        return Err(Fatal(format!(
            "{} has a placeholder, or a layer that was not read; render it, and try the result",
            found.file
        )));
    }
    Ok(ScaleSet {
        name: found.name,
        namespace: found.namespace,
        object: found.object,
        origin: found.file,
        is_live: false,
    })
}
