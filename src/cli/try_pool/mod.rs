//! `try`: starts one real pod of a scale set's template, with the caller's rights, and says whether a runner can start in it.

mod args;
mod output;
mod source;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

pub use self::args::{HELP, TryArgs};
use self::output::Report;
use super::output::Fatal;
use crate::client::{Api, Query};
use crate::model::annotations::{RUNNER, TRIAL_BY};
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::refusal::Refusal;
use crate::model::text::{self, quote};
use crate::trial::{self, Goal, Trial, TrialPod, Verdict};

/// The value of the pod's label.
const BY: &str = "try";
/// An autoscaler that will add a node says so well within this time.
const NODE_PATIENCE: Duration = Duration::from_mins(1);

pub async fn run(args: TryArgs) -> Result<ExitCode, Fatal> {
    let mut config = args.config.load()?;
    // That switch is about the watcher. The log is read here with the caller's own rights.
    config.log_tail = true;
    let (api, scale_set) = source::find(&args, &config).await?;
    let (namespace, goal) = (scale_set.namespace.as_str(), args.run.clone().map_or(Goal::StartRunner, Goal::Run));
    let mut report = Report::new(args.output, &scale_set.name, namespace);
    let name = format!("runner-gate-try-{}", &text::digest(&fastrand::u64(..).to_string())[..10]);
    let pod = match TrialPod::new(&scale_set.object, &name, BY, goal, args.timeout.unsigned_abs()) {
        Ok(pod) => pod,
        Err(problem) => return report.finish(&Trial::invalid(&problem), None),
    };
    require_permissions(&api, namespace, &mut report).await?;
    remove_leftovers(&api, namespace, &mut report).await;
    if pod.lacks_proxy {
        report.note("The pod goes without the scale set's proxy, whose credentials only ARC puts in.");
    }

    // From here on, a signal no longer ends the process before the pod is removed.
    let listen = |kind| signal(kind).map_err(Fatal::while_("cannot handle signals"));
    let (mut interrupt, mut terminate, mut hang_up) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?, listen(SignalKind::hangup())?);
    let mut trial = Trial { api: &api, config: Arc::new(config), namespace, pod, node_patience: NODE_PATIENCE };
    report.creating(&name, &scale_set.origin);
    let mut created = trial.create().await;
    let lacks_account =
        created.as_ref().is_err_and(|it| Refusal::read(&it.to_string()) == Some(Refusal::NoServiceAccount));
    if let Some(account) = (lacks_account && !scale_set.is_live).then(|| trial.pod.drop_chart_account()).flatten() {
        report.note(&format!(
            "The chart's ServiceAccount {} does not exist yet, so the pod goes without it.",
            quote(&account)
        ));
        created = trial.create().await;
    }
    let signalled = async {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hang_up.recv() => {}
        }
    };
    let verdict = if let Err(error) = &created {
        trial.refused(error)
    } else {
        tokio::select! {
            verdict = trial.follow(|progress| report.progress(&progress)) => verdict,
            () = signalled => Verdict::unknown("interrupted"),
        }
    };
    let log = match logged_container(&verdict).filter(|_| created.is_ok()) {
        Some(container) => trial.log(container).await.map(|log| (container, log)),
        None => None,
    };
    // A call that got no clear answer may have created the pod all the same.
    let may_exist = !created.is_err_and(|error| error.code().is_some_and(|code| code < 500));
    let removal = if may_exist { trial.remove().await } else { Ok(()) };
    let exit_code = report.finish(&verdict, log)?;
    removal.map_err(Fatal::while_(format!("the pod is left; run kubectl -n {namespace} delete pod {name}")))?;
    Ok(exit_code)
}

/// The container whose log explains the verdict.
fn logged_container(verdict: &Verdict) -> Option<&str> {
    match verdict {
        Verdict::Started(_) => None,
        Verdict::Ran(_) | Verdict::Unknown(_, None) => Some(RUNNER),
        Verdict::Failed(diagnosis) | Verdict::Unknown(_, Some(diagnosis)) => diagnosis.container.as_deref(),
    }
}

/// No pod is created that could not be judged and removed.
async fn require_permissions(api: &Api, namespace: &str, report: &mut Report) -> Result<(), Fatal> {
    let is_allowed = async |verb, resource| {
        api.is_allowed(verb, resource, namespace).await.map_err(Fatal::while_("cannot ask for your permissions"))
    };
    let mut missing = Vec::new();
    for (verb, resource) in [("create", "pods"), ("get", "pods"), ("delete", "pods"), ("get", "pods/log")] {
        if !is_allowed(verb, resource).await? {
            missing.push(format!("{verb} {resource}"));
        }
    }
    if !missing.is_empty() {
        let missing = missing.join(", ");
        return Err(Fatal(format!(
            "in namespace {namespace}, you lack the permission to {missing}; nothing was created"
        )));
    }
    if !is_allowed("list", "events").await? {
        report.note(
            "You lack the permission to list events, so trouble with volumes and the network will have no cause.",
        );
    }
    Ok(())
}

/// Removes what an earlier `try` left when it was killed, if the caller may list pods.
async fn remove_leftovers(api: &Api, namespace: &str, report: &mut Report) {
    let mut expired = Vec::new();
    let query = Query::new(Kind::Pod, namespace, &format!("{TRIAL_BY}={BY}"), "");
    let note = |pod: serde_json::Value| {
        if trial::has_expired(&pod, api.now()) && pod["metadata"]["deletionTimestamp"].is_null() {
            expired.push(pod["metadata"]["name"].owned());
        }
    };
    if api.list(&query, note).await.is_err() {
        return;
    }
    for name in expired {
        if api.delete_trial_pod(namespace, &name).await.is_ok() {
            report.note(&format!("Removed pod {name}, which an earlier try left behind."));
        }
    }
}
