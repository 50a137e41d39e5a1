//! Asks the cluster about a template: the dry run and the look-ups, within one deadline.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::future::{OptionFuture, join_all};
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use super::capacity::CapacityReader;
use crate::admission::{self, Answer, Evidence, Known, ValidationRequest};
use crate::client::{Api, Error, Target};
use crate::config::{Config, parse_kube_version};
use crate::metrics::Metrics;
use crate::model::capacity::Capacity;
use crate::model::catalog::Rule;
use crate::model::finding::Finding;
use crate::model::kind::Kind;
use crate::model::lookup::{Found, Lookup};
use crate::model::refusal::Refusal;

/// Templates tried at one time, and how many more may wait. Beyond that, the built-in rules decide.
/// A Pod's own review takes no turn here, so a dry run's call back into the webhook never waits for itself.
const RUNNING: usize = 8;
const WAITING: usize = 24;
/// Distinct objects looked up for one template.
const LOOK_UPS: usize = 30;
/// A control plane is upgraded while we run.
const VERSION_INTERVAL: Duration = Duration::from_mins(5);
const VERSION_RETRY: Duration = Duration::from_secs(5);

/// A verdict, and what the cluster could not be asked.
#[derive(Debug, Default)]
pub struct Inspection {
    pub findings: Vec<Finding>,
    pub evidence: Evidence,
    /// Sentences for a person; empty if every call was answered.
    pub gaps: Vec<String>,
    /// The dry run got no answer, and may get one later.
    pub unanswered: bool,
}

pub struct Inspector {
    api: Api,
    metrics: Arc<Metrics>,
    admitted: Semaphore,
    running: Semaphore,
    known: Known,
    capacity: Arc<CapacityReader>,
    /// It serves one run over files, for which one read of the nodes is enough.
    is_for_files: bool,
    /// The cluster's minor version, or 0 until it has been learnt.
    kube_minor: Arc<AtomicU32>,
    /// The missing permissions that the log has already named.
    told: Mutex<HashSet<String>>,
}

impl Inspector {
    pub fn new(api: Api, metrics: Arc<Metrics>) -> Self {
        Self {
            api,
            metrics,
            admitted: Semaphore::new(RUNNING + WAITING),
            running: Semaphore::new(RUNNING),
            known: Known::default(),
            capacity: Arc::default(),
            is_for_files: false,
            kube_minor: Arc::default(),
            told: Mutex::default(),
        }
    }

    /// One for a run over files, which takes these objects to exist, whatever the cluster says. It is cheap to make.
    pub fn with_known(&self, known: Known) -> Self {
        Self {
            known,
            capacity: Arc::clone(&self.capacity),
            is_for_files: true,
            kube_minor: Arc::clone(&self.kube_minor),
            ..Self::new(self.api.clone(), Arc::clone(&self.metrics))
        }
    }

    /// One that makes its calls through `api`, and shares what this one knows of the cluster's version.
    pub fn through(&self, api: Api) -> Self {
        Self { kube_minor: Arc::clone(&self.kube_minor), ..Self::new(api, Arc::clone(&self.metrics)) }
    }

    /// Keeps the cluster's version up to date, for as long as the process runs.
    pub async fn follow_version(self: Arc<Self>) {
        loop {
            tokio::time::sleep(if self.learn_version().await { VERSION_INTERVAL } else { VERSION_RETRY }).await;
        }
    }

    async fn learn_version(&self) -> bool {
        let minor = self.api.server_version().await.ok().and_then(|version| parse_kube_version(&version).ok());
        minor.inspect(|minor| self.kube_minor.store(*minor, Ordering::Relaxed)).is_some()
    }

    /// What is known without a call.
    fn prior_evidence(&self) -> Evidence {
        let minor = self.kube_minor.load(Ordering::Relaxed);
        Evidence { kube_minor: (minor > 0).then_some(minor), ..Evidence::default() }
    }

    /// The findings by the built-in rules for this cluster's version. It costs no call.
    pub fn without_asking(&self, validation: &ValidationRequest, config: &Config) -> Vec<Finding> {
        let evidence = self.prior_evidence();
        validation.findings_with(&evidence, &evidence, config)
    }

    /// The findings for `validation`, with the cluster's last word where it can be had within `config.cluster.timeout`.
    pub async fn inspect(&self, validation: &ValidationRequest, namespace: &str, config: &Config) -> Inspection {
        let reads_nodes =
            Capacity::is_compared_with(validation.kind) && config.rules.get(&Rule::NoNodeFits) != Some(&None);
        self.gather(validation, validation.lookups(), reads_nodes, namespace, config).await
    }

    /// Like [`Self::inspect`], but asks only about the pod. The nodes and the look-ups for a pool's settings are too many to repeat for every pool.
    pub async fn inspect_template(
        &self,
        validation: &ValidationRequest,
        namespace: &str,
        config: &Config,
    ) -> Inspection {
        self.gather(validation, validation.new.template_lookups(), false, namespace, config).await
    }

    async fn gather(
        &self,
        validation: &ValidationRequest,
        lookups: Vec<Lookup>,
        reads_nodes: bool,
        namespace: &str,
        config: &Config,
    ) -> Inspection {
        let deadline = Instant::now() + config.cluster.timeout.unsigned_abs();
        if self.kube_minor.load(Ordering::Relaxed) == 0 {
            let _ = timeout_at(deadline, self.learn_version()).await;
        }
        let built_in =
            |gaps| Inspection { findings: self.without_asking(validation, config), gaps, ..Inspection::default() };
        let pod = validation.trial(namespace, config);
        if !config.cluster.dry_run || namespace.is_empty() || (pod.is_none() && lookups.is_empty()) {
            return built_in(Vec::new());
        }
        let turn = async { Some((self.admitted.try_acquire().ok()?, self.running.acquire().await.ok()?)) };
        let Ok(Some(_turn)) = timeout_at(deadline, turn).await else {
            self.count("unanswered");
            return Inspection { unanswered: true, ..built_in(vec!["no dry run: too many at once".to_owned()]) };
        };
        let (mut gaps, mut lookup_gaps, mut node_gaps) = (Vec::new(), Vec::new(), Vec::new());
        let capacity = (reads_nodes && pod.is_some()).then(|| self.capacity(validation.kind, deadline, &mut node_gaps));
        let ((mut answers, unanswered), mut found, capacity) = tokio::join!(
            self.dry_run(namespace, pod.clone(), deadline, &mut gaps),
            self.look_up(namespace, lookups, deadline, config, &mut lookup_gaps),
            OptionFuture::from(capacity)
        );
        gaps.extend(lookup_gaps.into_iter().chain(node_gaps));
        validation.new.apply_exemptions(&mut answers, config);
        for lookup in answers.iter().filter_map(|answer| answer.missing_object(pod.as_ref()?)) {
            found.objects.extend(self.known.answer(&lookup, namespace).map(|objects| (lookup, objects)));
        }
        let evidence = Evidence { answers, found, capacity: capacity.flatten(), ..self.prior_evidence() };
        // Only a refusal raises the question whether the old template was refused as well.
        let is_refused = matches!(evidence.answers.last(), Some(Answer::Refused { .. }));
        let old_pod = validation.old.as_ref().filter(|_| is_refused).and_then(|old| old.trial(namespace, config));
        let old = Evidence {
            answers: self.dry_run(namespace, old_pod, deadline, &mut gaps).await.0,
            found: if validation.old.is_some() { evidence.found.clone() } else { Found::default() },
            ..self.prior_evidence()
        };
        Inspection { findings: validation.findings_with(&evidence, &old, config), evidence, gaps, unanswered }
    }

    /// Also says whether it ended with no answer, for a reason other than a missing permission.
    async fn dry_run(
        &self,
        namespace: &str,
        pod: Option<Value>,
        deadline: Instant,
        gaps: &mut Vec<String>,
    ) -> (Vec<Answer>, bool) {
        let mut answers = Vec::new();
        let Some(mut pod) = pod else { return (answers, false) };
        loop {
            let answer =
                match timeout_at(deadline, self.api.try_pod(namespace, &pod)).await.unwrap_or(Err(Error::Timeout)) {
                    Ok(created) => Answer::Accepted(created),
                    Err(error) => {
                        let Some(answer) = refusal(&error) else {
                            let forbidden =
                                error.code() == Some(403) && error.to_string().contains("cannot create resource");
                            self.count(if forbidden { "forbidden" } else { "unanswered" });
                            if forbidden {
                                self.tell_once(
                                    "create pods",
                                    namespace,
                                    "templates get no dry run there, and the built-in rules decide",
                                );
                            }
                            gaps.push(format!("no dry run: {error}"));
                            return (answers, !forbidden);
                        };
                        answer
                    }
                };
            self.count(if matches!(answer, Answer::Accepted(_)) { "accepted" } else { "refused" });
            let again = admission::retry(&mut pod, &answer);
            answers.push(answer);
            if !again {
                return (answers, false);
            }
        }
    }

    async fn look_up(
        &self,
        namespace: &str,
        mut lookups: Vec<Lookup>,
        deadline: Instant,
        config: &Config,
        gaps: &mut Vec<String>,
    ) -> Found {
        lookups.retain(|lookup| lookup.kind() != Kind::Secret || config.cluster.look_up_secrets);
        let reads = lookups.into_iter().take(LOOK_UPS).map(|lookup| async move {
            let read = timeout_at(deadline, self.resolve(&lookup, namespace)).await.unwrap_or(Err(Error::Timeout));
            (lookup, read)
        });
        let mut found = Found { namespace: namespace.to_owned(), ..Found::default() };
        for (lookup, read) in join_all(reads).await {
            match read {
                Ok(objects) => _ = found.objects.insert(lookup, objects),
                Err(error) => {
                    let is_forbidden = error.code() == Some(403);
                    if is_forbidden {
                        self.tell_once(&permission(&lookup), namespace, "that look-up is skipped");
                    }
                    if !is_forbidden || is_mounted(lookup.kind()) {
                        gaps.push(format!("no look-up of {lookup}: {error}"));
                    }
                }
            }
        }
        found
    }

    /// The cluster's Nodes and NodePools with those at hand, or the latter alone if the cluster's may not be read.
    async fn capacity(&self, kind: Kind, deadline: Instant, gaps: &mut Vec<String>) -> Option<Capacity> {
        match self.capacity.read(&self.api, deadline, self.is_for_files).await {
            Ok(capacity) => return self.known.add_node_pools(capacity?),
            Err(error) if error.code() == Some(403) => {
                self.tell_once("list nodes and nodepools", "", "templates are not compared with the nodes");
            }
            Err(error) => gaps.push(format!("no look-up of the nodes: {error}")),
        }
        self.known.capacity(kind)
    }

    async fn resolve(&self, lookup: &Lookup, namespace: &str) -> Result<Vec<Value>, Error> {
        if let Some(objects) = self.known.answer(lookup, namespace) {
            return Ok(objects);
        }
        let kind = lookup.kind();
        let objects = match lookup {
            Lookup::Named(_, name) | Lookup::Content(name) => {
                let namespace = if kind.is_class() { "" } else { namespace };
                Vec::from_iter(self.api.get(Target::named(kind, namespace, name)).await?)
            }
            Lookup::Namesakes(_, name) => {
                self.api.search(kind, ("fieldSelector", &format!("metadata.name={name}"))).await?
            }
            Lookup::Labelled(_, selector) => self.api.search(kind, ("labelSelector", selector)).await?,
        };
        Ok(objects.iter().map(|object| lookup.trim(object)).collect())
    }

    fn count(&self, outcome: &'static str) {
        self.metrics.dry_runs.get_or_create(&[("outcome", outcome)]).inc();
    }

    fn tell_once(&self, permission: &str, namespace: &str, consequence: &str) {
        if self.told.lock().unwrap_or_else(PoisonError::into_inner).insert(permission.to_owned()) {
            tracing::warn!(
                namespace = crate::model::text::excerpt(namespace, 63),
                "missing the permission to {permission}: {consequence}"
            );
        }
    }
}

/// The error as a verdict on the pod, if it is one.
fn refusal(error: &Error) -> Option<Answer> {
    let Error::Status { code: 400 | 403 | 422, message, causes } = error else { return None };
    // A pod that does not decode was never judged, and the built-in rules can name the field.
    let refusal = Refusal::read(message).filter(|_| !message.contains("cannot be handled as a Pod"))?;
    Some(Answer::Refused { refusal, message: message.clone(), causes: causes.clone() })
}

fn permission(lookup: &Lookup) -> String {
    match lookup {
        Lookup::Named(..) | Lookup::Content(_) => format!("get {}", lookup.kind().plural()),
        Lookup::Namesakes(..) | Lookup::Labelled(..) => format!("list {lookup}"),
    }
}

/// Whoever manages a pool can be expected to read these. The other look-ups need rights that such a user often lacks.
fn is_mounted(kind: Kind) -> bool {
    matches!(kind, Kind::ConfigMap | Kind::Secret | Kind::PersistentVolumeClaim)
}
