//! The jobs of the repository's own workflows, against the pools that serve it.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use crate::check::pool::Pool;
use crate::check::report::Identity;
use crate::manifest::files::{File, Files};
use crate::manifest::release::Extent;
use crate::manifest::{Located, Node, placeholder};
use crate::model::annotations::RUNNER;
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::text::{self, quote};

/// How the labels of GitHub's own runners start, and those of services that host runners.
const HOSTED: [&str; 13] = [
    "ubuntu-",
    "windows-",
    "macos-",
    "xcode-",
    "blacksmith",
    "buildjet",
    "depot-",
    "namespace-",
    "nscloud",
    "warp-",
    "ubicloud",
    "runs-on",
    "codebuild-",
];
/// The labels that a runner of legacy ARC gets without being asked, on one platform or another.
const IMPLICIT: [&str; 5] = ["self-hosted", "linux", "x64", "arm64", "arm"];
const REQUIRES_CONTAINER: &str = "ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER";
/// The labels that are searched for one that was meant.
const CANDIDATES: usize = 200;

/// The pools that serve the repository, each with its labels in lowercase, by label.
type ByLabel<'p> = HashMap<String, Vec<(&'p Pool<'p>, BTreeSet<String>)>>;

pub fn check<'p>(
    workflows: &[&File],
    files: &Files<'_>,
    pools: &'p [Pool<'p>],
    remotes: &[String],
) -> Vec<(Identity, Located)> {
    let Some(by_label) = serving(pools, remotes).filter(|_| !workflows.is_empty()) else { return Vec::new() };
    let known: BTreeSet<&str> = by_label.keys().map(String::as_str).filter(|label| !IMPLICIT.contains(label)).collect();
    let names: Vec<&str> = known.into_iter().take(CANDIDATES).collect();
    let mut findings = Vec::new();
    for (file, root) in workflows.iter().filter_map(|file| Some((file, files.root(file)?))) {
        // YAML 1.1 reads the key `on` as true. A workflow that is only called runs in its caller's repository.
        let triggers = root.get("true").or(root.get("on")).map(Node::to_value).unwrap_or_default();
        if triggers == "workflow_call"
            || triggers.as_object().is_some_and(|all| all.keys().all(|key| key == "workflow_call"))
        {
            continue;
        }
        let identity = Identity::new("workflow", "", &file.path.file_name().unwrap_or_default().to_string_lossy());
        for job in root.entries_at("jobs") {
            let found = judge(&job.value, &FieldPath::parse("jobs").key(&job.key), &by_label, &names);
            let found =
                found.filter(|finding| finding.rule != Rule::RunsOn || !makes_own_pool(file.source.text(), &job.value));
            findings.extend(found.map(|finding| (identity.clone(), Located::new(&root, finding))));
        }
    }
    findings
}

/// Whether the workflow deploys something, and has the job's label in a command too.
fn makes_own_pool(workflow: &str, job: &Node) -> bool {
    let Some(label) = job.text("runs-on") else { return false };
    let mut others = workflow.lines().filter(|line| !line.contains("runs-on") && !line.trim_start().starts_with('#'));
    ["kubectl apply", "helm install", "helm upgrade"].iter().any(|command| workflow.contains(command))
        && others.any(|line| line.contains(label))
}

/// `None` if no pool is known to serve this repository, or if one that may has labels which are not known.
fn serving<'p>(pools: &'p [Pool<'p>], remotes: &[String]) -> Option<ByLabel<'p>> {
    let repositories: Vec<String> = remotes.iter().map(|remote| owner_and_name(remote)).collect();
    let scopes: Vec<Option<String>> = pools.iter().map(scope).collect();
    let known = || scopes.iter().flatten();
    let covers = |scope: &str, repository: &str| {
        scope.is_empty() || repository == scope || repository.split('/').next() == Some(scope)
    };
    // With no remote, the pools serve this repository if they all may serve the same one.
    let narrowest = known().max_by_key(|scope| scope.len())?;
    let assumed = (repositories.is_empty() && known().all(|scope| covers(scope, narrowest))).then_some(narrowest);
    let serves = |scope: &String| repositories.iter().chain(assumed).any(|repository| covers(scope, repository));
    known().any(serves).then_some(())?;
    let mut by_label = ByLabel::new();
    for (pool, _) in pools.iter().zip(&scopes).filter(|(_, scope)| scope.as_ref().is_none_or(serves)) {
        let labels = labels(pool)?;
        for label in &labels {
            by_label.entry(label.clone()).or_default().push((pool, labels.clone()));
        }
    }
    Some(by_label)
}

/// `owner/name` in lowercase, from a URL in any of Git's forms.
fn owner_and_name(url: &str) -> String {
    let rest = url
        .split_once("://")
        .map_or_else(|| url.split_once(':'), |(_, rest)| rest.split_once('/'))
        .map_or("", |(_, path)| path);
    rest.trim_matches('/').trim_end_matches(".git").to_lowercase()
}

fn runner_settings<'p>(pool: &'p Pool<'_>) -> &'p Value {
    let spec = &pool.object()["spec"];
    if matches!(pool.kind, Kind::RunnerDeployment | Kind::RunnerReplicaSet) { &spec["template"]["spec"] } else { spec }
}

/// The repository or the organization that a pool serves. It is empty for an enterprise, and `None` if it is not known.
fn scope(pool: &Pool<'_>) -> Option<String> {
    let settings = runner_settings(pool);
    let (key, written) = ["githubConfigUrl", "repository", "organization", "enterprise"]
        .into_iter()
        .find_map(|key| Some((key, settings[key].as_str().filter(|text| !text.is_empty())?)))?;
    let scope = if key == "githubConfigUrl" { owner_and_name(written) } else { written.to_lowercase() };
    let is_enterprise = key == "enterprise" || scope.starts_with("enterprises/");
    (!placeholder::is_in(written) && !scope.is_empty()).then(|| if is_enterprise { String::new() } else { scope })
}

fn labels(pool: &Pool<'_>) -> Option<BTreeSet<String>> {
    let settings = runner_settings(pool);
    let labels: Vec<&str> = if pool.is_scale_set() {
        let is_hidden = pool.release.is_some_and(|release| {
            release.values.get("scaleSetLabels").is_some_and(|labels| labels.as_str().is_some())
        });
        (pool.has_name && !is_hidden).then_some(())?;
        // The chart changes underscores in the object's name only.
        let release = pool.release.and_then(|release| release.installer.release.as_deref());
        let names = settings["runnerScaleSetName"]
            .as_str()
            .map_or_else(|| vec![pool.name(), release.unwrap_or(pool.name())], |name| vec![name]);
        names.into_iter().chain(settings["runnerScaleSetLabels"].items().iter().map(Json::text)).collect()
    } else {
        pool.is_whole.then_some(())?;
        IMPLICIT
            .into_iter()
            .chain(settings["labels"].items().iter().flat_map(|label| label.text().split(',')))
            .collect()
    };
    labels.into_iter().map(|label| (!placeholder::is_in(label)).then(|| label.to_lowercase())).collect()
}

/// `names` are the labels to suggest.
fn judge(job: &Node, at: &FieldPath, by_label: &ByLabel<'_>, names: &[&str]) -> Option<Finding> {
    let (written, field) = (job.get("runs-on")?, at.key("runs-on"));
    let list =
        if written.is_map() { written.get("labels").filter(|_| written.get("group").is_none())? } else { written };
    let entries = if list.as_str().is_some() { std::slice::from_ref(list) } else { list.items() };
    let wanted: Vec<&str> = entries.iter().map(Node::as_str).collect::<Option<_>>()?;
    let labels: BTreeSet<String> = wanted.iter().map(|label| label.to_lowercase()).collect();
    let candidates =
        labels.iter().map(|label| by_label.get(label).map_or(&[][..], Vec::as_slice)).min_by_key(|some| some.len())?;
    let fitting: Vec<&Pool<'_>> =
        candidates.iter().filter(|(_, own)| labels.is_subset(own)).map(|(pool, _)| *pool).take(CANDIDATES).collect();
    if !fitting.is_empty() {
        return container_fault(job, &fitting, field);
    }
    let is_elsewhere = |label: &String| {
        label.contains("${{")
            || ["macos", "windows"].contains(&label.as_str())
            || HOSTED.iter().any(|start| label.starts_with(start))
    };
    if labels.iter().any(is_elsewhere) {
        return None;
    }
    let part = labels.iter().find(|label| by_label.get(*label).is_some_and(|pools| pools[0].0.is_scale_set()));
    let fix = match (part, wanted.iter().find_map(|label| text::nearest(label, names.iter().copied()))) {
        (Some(name), _) => format!("write {} alone; a scale set has only its name and its scaleSetLabels", quote(name)),
        (None, Some(name)) => text::did_you_mean(name),
        (None, None) if names.is_empty() => "add the label to a pool".to_owned(),
        (None, None) => {
            format!("use a pool's name or label, such as {}", text::alternatives(&names[..names.len().min(3)]))
        }
    };
    let quoted: Vec<String> = wanted.iter().take(10).map(|label| quote(label)).collect();
    Some(Finding::new(
        Rule::RunsOn,
        field,
        format!("no pool of this repository takes jobs for {}", quoted.join(" and ")),
        fix,
    ))
}

fn container_fault(job: &Node, pools: &[&Pool<'_>], field: FieldPath) -> Option<Finding> {
    let all = |holds: &dyn Fn(&Value, &Value) -> bool| {
        pools.iter().all(|pool| {
            let pod = &pool.object()["spec"]["template"]["spec"];
            let runner = pod["containers"].items().iter().find(|container| container["name"] == RUNNER);
            let has_layers =
                pool.release.is_some_and(|release| !release.has_all_values && release.extent > Extent::Presumed);
            pool.is_scale_set() && !has_layers && runner.is_some_and(|runner| holds(pod, runner))
        })
    };
    let requires_container = |_: &Value, runner: &Value| {
        let variable = runner["env"].items().iter().rfind(|variable| variable["name"] == REQUIRES_CONTAINER);
        variable.is_some_and(|variable| variable["value"].text().eq_ignore_ascii_case("true"))
    };
    let has_no_docker = |pod: &Value, runner: &Value| {
        let is_alone = pod["containers"].items().len() == 1
            && pod["initContainers"].is_null()
            && pod["volumes"].is_null()
            && runner["envFrom"].is_null();
        let has_way_out = runner["env"]
            .items()
            .iter()
            .any(|variable| ["DOCKER", "HOOKS"].iter().any(|word| variable["name"].text().contains(word)));
        is_alone
            && !has_way_out
            && runner["image"].text().starts_with("ghcr.io/actions/actions-runner:")
            && runner["command"] == serde_json::json!(["/home/runner/run.sh"])
    };
    let (name, has_container) = (quote(pools[0].name()), job.get("container").is_some());
    let (message, fix) = if !has_container && all(&requires_container) {
        (
            format!("the job has no container, and {name} refuses such jobs in kubernetes mode"),
            format!("give the job a container, or set {REQUIRES_CONTAINER} to \"false\" in the pool"),
        )
    } else if (has_container || job.get("services").is_some())
        && pools.iter().all(|pool| pool.is_whole)
        && all(&has_no_docker)
    {
        (
            format!("the job needs containers, and {name} has neither Docker nor a container mode"),
            "set containerMode.type in the pool".to_owned(),
        )
    } else {
        return None;
    };
    Some(Finding::new(Rule::JobContainer, field, message, fix))
}
