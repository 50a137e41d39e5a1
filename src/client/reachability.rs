//! Whether the API server can call the webhook.
//!
//! With `failurePolicy: Ignore` it tells nobody when it cannot. So the chart registers one more webhook in each
//! configuration, for a labelled dry run of a Lease, and runner-gate answers that with a warning. If the warning
//! comes back, the call got through.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{Request, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::{Value, json};

use super::{Api, Error};
use crate::metrics::Metrics;

/// The routes, each of which has a webhook configuration of its own.
pub const ROUTES: [&str; 2] = ["validate", "mutate"];
/// The chart's time-out for these calls.
const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(3);
const INTERVAL: Duration = Duration::from_secs(30);
/// While the answer is no, and before the first try.
const SHORT_INTERVAL: Duration = Duration::from_secs(5);

/// The warning with which the webhook answers a probe of this route.
pub fn acknowledgement(route: &str) -> String {
    format!("runner-gate answered the probe of /{route}")
}

pub struct Probe {
    pub api: Api,
    /// Where runner-gate is installed.
    pub namespace: String,
    /// Of both webhook configurations.
    pub name: String,
}

pub struct Reachability {
    /// The routes whose warning did not come back.
    pub unreached: Vec<&'static str>,
    /// What to look at, if there are any.
    pub hint: String,
}

impl Probe {
    /// Fails if the API server could not be asked, which says nothing about the webhook.
    pub async fn run(&self) -> Result<Reachability, Error> {
        let started = Instant::now();
        let answer = tokio::time::timeout(4 * WEBHOOK_TIMEOUT, self.try_lease()).await.map_err(|_| Error::Timeout)?;
        let (warnings, hint) = match answer {
            // With `failurePolicy: Fail` the API server names the cause.
            Err(error) if error.to_string().contains("failed calling webhook \"probe") => {
                (String::new(), error.to_string())
            }
            Err(error) => return Err(error),
            Ok(warnings) if started.elapsed() >= WEBHOOK_TIMEOUT => {
                let hint = "the call timed out, so a firewall or NetworkPolicy may drop it; \
                            see the chart's values ports.https and hostNetwork";
                (warnings, hint.to_owned())
            }
            Ok(warnings) => {
                let hint = "check that both webhook configurations exist, that a replica is ready, \
                            and that their caBundle holds the CA of the certificate";
                (warnings, hint.to_owned())
            }
        };
        let unreached = ROUTES.into_iter().filter(|route| !warnings.contains(&acknowledgement(route))).collect();
        Ok(Reachability { unreached, hint })
    }

    /// The warnings on a dry run of the Lease.
    async fn try_lease(&self) -> Result<String, Error> {
        let metadata = json!({"generateName": "runner-gate-probe-", "labels": {"runner-gate.io/probe": self.name}});
        let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata});
        let request =
            Request::post(format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases?dryRun=All", self.namespace))
                .header(header::CONTENT_TYPE, "application/json")
                .body(Body::from(lease.to_string().into_bytes()))
                .map_err(|error| Error::transport(&error))?;
        let response = self.api.kube_client().send(request).await.map_err(|error| Error::transport(&error))?;
        let (head, body) = response.into_parts();
        let body = body.collect().await.map_err(|error| Error::transport(&error))?.to_bytes();
        if !head.status.is_success() {
            let status: Value = serde_json::from_slice(&body).unwrap_or_default();
            return Err(Error::from_status(head.status.as_u16(), &status));
        }
        Ok(head.headers.get_all(header::WARNING).iter().filter_map(|warning| warning.to_str().ok()).collect())
    }

    /// Keeps `runner_gate_webhook_reachable` current. It has no series while the answer is not known.
    pub async fn monitor(self, metrics: Arc<Metrics>) {
        let mut failures = 0_u32;
        loop {
            tokio::time::sleep(SHORT_INTERVAL).await;
            let problem = match self.run().await {
                Ok(Reachability { unreached, hint }) => {
                    for route in ROUTES {
                        let gauge = metrics.webhook_reachable.get_or_create(&[("route", route)]);
                        gauge.set(i64::from(!unreached.contains(&route)));
                    }
                    (!unreached.is_empty()).then(|| format!("the API server cannot call the webhook: {hint}"))
                }
                Err(error) => {
                    metrics.webhook_reachable.clear();
                    Some(format!("cannot find out whether the API server can call the webhook: {error}"))
                }
            };
            if let Some(problem) = problem {
                failures = failures.saturating_add(1);
                // The first tries of a new install fail while its Service gets endpoints.
                if failures == 6 {
                    tracing::warn!("{problem}");
                }
            } else {
                if std::mem::take(&mut failures) >= 6 {
                    tracing::info!("the API server can call the webhook again");
                }
                tokio::time::sleep(INTERVAL.saturating_sub(SHORT_INTERVAL)).await;
            }
        }
    }
}
