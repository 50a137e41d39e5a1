//! Asks the cluster about a template: the dry run and the look-ups, within one deadline.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use futures::future::join_all;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use crate::admission::{self, Answer, Evidence, ValidationRequest};
use crate::client::{Api, Error, Target};
use crate::config::Config;
use crate::metrics::Metrics;
use crate::model::finding::Finding;
use crate::model::kind::Kind;
use crate::model::pod::{self, Pod};
use crate::model::refusal::Refusal;
use crate::rules::references::{self, Needed};

/// Templates tried at one time, and how many more may wait. Beyond that, the built-in rules decide.
/// A Pod's own review takes no turn here, so a dry run's call back into the webhook never waits for itself.
const RUNNING: usize = 8;
const WAITING: usize = 24;
/// Distinct objects looked up for one template.
const LOOK_UPS: usize = 20;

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
    /// The missing permissions that the log has already named.
    told: Mutex<HashSet<&'static str>>,
}

impl Inspector {
    pub fn new(api: Api, metrics: Arc<Metrics>) -> Self {
        Self {
            api,
            metrics,
            admitted: Semaphore::new(RUNNING + WAITING),
            running: Semaphore::new(RUNNING),
            told: Mutex::default(),
        }
    }

    /// The findings for `validation`, with the cluster's last word where it can be had within `config.cluster.timeout`.
    pub async fn inspect(&self, validation: &ValidationRequest, namespace: &str, config: &Config) -> Inspection {
        let deadline = Instant::now() + config.cluster.timeout.unsigned_abs();
        let built_in = |gaps| Inspection { findings: validation.findings(config), gaps, ..Inspection::default() };
        let Some(pod) = validation.trial(config).filter(|_| config.cluster.dry_run && !namespace.is_empty()) else {
            return built_in(Vec::new());
        };
        let turn = async { Some((self.admitted.try_acquire().ok()?, self.running.acquire().await.ok()?)) };
        let Ok(Some(_turn)) = timeout_at(deadline, turn).await else {
            self.count("unanswered");
            return Inspection { unanswered: true, ..built_in(vec!["no dry run: too many at once".to_owned()]) };
        };
        let (mut gaps, mut lookup_gaps) = (Vec::new(), Vec::new());
        let ((answers, unanswered), missing) = tokio::join!(
            self.dry_run(namespace, pod.clone(), deadline, &mut gaps),
            self.look_up(namespace, &pod, deadline, config, &mut lookup_gaps)
        );
        gaps.append(&mut lookup_gaps);
        let evidence = Evidence { answers, missing };
        // Only a refusal raises the question whether the old template was refused as well.
        let old_pod = validation
            .old
            .as_ref()
            .filter(|_| !evidence.answers.is_empty() && evidence.created().is_none())
            .and_then(|old| old.trial(config));
        let mut old = Evidence::default();
        if let Some(pod) = old_pod {
            (old.answers, _) = self.dry_run(namespace, pod, deadline, &mut gaps).await;
        }
        Inspection { findings: validation.findings_with(&evidence, &old, config), evidence, gaps, unanswered }
    }

    /// Also says whether it ended with no answer, for a reason other than a missing permission.
    async fn dry_run(
        &self,
        namespace: &str,
        mut pod: Value,
        deadline: Instant,
        gaps: &mut Vec<String>,
    ) -> (Vec<Answer>, bool) {
        let mut answers = Vec::new();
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
        pod: &Value,
        deadline: Instant,
        config: &Config,
        gaps: &mut Vec<String>,
    ) -> Vec<Finding> {
        let mut needs = pod::parse::<Pod>(pod).map(|pod| references::needs(&pod.spec)).unwrap_or_default();
        needs.retain(|need| need.kind != Needed::Secret || config.cluster.look_up_secrets);
        let objects: BTreeSet<(Needed, &str)> = needs.iter().map(|need| (need.kind, need.name.as_str())).collect();
        let reads = objects.into_iter().take(LOOK_UPS).map(|(needed, name)| async move {
            let (kind, permission) = match needed {
                Needed::ConfigMap => (Kind::ConfigMap, "get configmaps"),
                Needed::Secret => (Kind::Secret, "get secrets"),
                Needed::Claim => (Kind::PersistentVolumeClaim, "get persistentvolumeclaims"),
            };
            let read = timeout_at(deadline, self.api.get(Target::named(kind, namespace, name)))
                .await
                .unwrap_or(Err(Error::Timeout));
            if read.as_ref().is_err_and(|error| error.code() == Some(403)) {
                self.tell_once(permission, namespace, "references to them are not looked up there");
            }
            (needed, name, read.map(|object| object.as_ref().map(keys)))
        });
        let mut findings = Vec::new();
        for (kind, name, read) in join_all(reads).await {
            match read {
                Ok(keys) => findings.extend(
                    needs
                        .iter()
                        .filter(|need| need.kind == kind && need.name == name)
                        .flat_map(|need| need.judge(keys.as_deref())),
                ),
                Err(error) => gaps.push(format!("no look-up of {name}: {error}")),
            }
        }
        findings
    }

    fn count(&self, outcome: &'static str) {
        self.metrics.dry_runs.get_or_create(&[("outcome", outcome)]).inc();
    }

    fn tell_once(&self, permission: &'static str, namespace: &str, consequence: &str) {
        if self.told.lock().unwrap_or_else(PoisonError::into_inner).insert(permission) {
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

/// The keys of a ConfigMap or Secret. Their values go no further.
fn keys(object: &Value) -> Vec<String> {
    ["data", "binaryData"]
        .iter()
        .filter_map(|field| object[field].as_object())
        .flat_map(|entries| entries.keys().cloned())
        .collect()
}
