//! `/validate` and `/mutate`.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures::FutureExt;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use serde_json::json;

use super::Denials;
use super::blocking_worker::BlockingWorker;
use super::body::{self, Received};
use super::memory::{LIGHT_REVIEW, Memory};
use crate::admission::{self, Outcome, Review, Size, ValidationRequest, Verdict};
use crate::client::{Coverage, reachability};
use crate::config::Config;
use crate::lookup::Inspector;
use crate::metrics::{Metrics, start_at_zero};
use crate::model::catalog::Rule;
use crate::model::finding::{Finding, Severity};
use crate::model::kind::Kind;
use crate::model::text;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Validate,
    Mutate,
}

impl Route {
    fn name(self) -> &'static str {
        match self {
            Self::Validate => "validate",
            Self::Mutate => "mutate",
        }
    }
}

fn start_counters(metrics: &Metrics) {
    use Kind::{AutoscalingRunnerSet, EphemeralRunner, EphemeralRunnerSet, Job, PipelineRun, Pod, TaskRun};
    let mutated = [Pod, Job, AutoscalingRunnerSet, EphemeralRunner];
    let legacy = [Kind::RunnerDeployment, Kind::RunnerReplicaSet, Kind::RunnerSet, Kind::Runner];
    let validated = [&mutated[..], &legacy, &[EphemeralRunnerSet, TaskRun, PipelineRun]].concat();
    let start = |route: Route, kinds: &[Kind], outcomes: &[Outcome]| {
        start_at_zero(&metrics.review_duration, [[("route", route.name())]]);
        for kind in kinds {
            let labels = |it: &Outcome| [("route", route.name()), ("kind", kind.name()), ("outcome", it.name())];
            start_at_zero(&metrics.reviews, outcomes.iter().map(labels));
        }
    };
    start(Route::Validate, &validated, &[Outcome::Allowed, Outcome::Warned, Outcome::Denied, Outcome::WouldDeny]);
    start(Route::Mutate, &mutated, &[Outcome::Allowed, Outcome::Warned, Outcome::Patched]);
    for severity in [Severity::Error, Severity::Warning] {
        start_at_zero(&metrics.findings, Rule::ALL.iter().map(|it| [("rule", it.id()), ("severity", severity.name())]));
    }
    start_at_zero(&metrics.rejected_requests, [400, 408, 413, 415, 500, 503].map(|code| [("code", code)]));
    start_at_zero(&metrics.dry_runs, ["accepted", "refused", "forbidden", "unanswered"].map(|it| [("outcome", it)]));
}

/// What stands behind the webhook.
pub enum Backend {
    /// Nothing: reviews are written by hand, so a Pod has not been validated by anyone.
    Standalone,
    /// An API server calls us, but we cannot call it.
    Unreachable,
    Cluster {
        inspector: Arc<Inspector>,
        denials: Denials,
    },
}

pub struct Webhook {
    coverage: Arc<Coverage>,
    metrics: Arc<Metrics>,
    backend: Backend,
    memory: Memory,
    heavy: BlockingWorker,
}

impl Webhook {
    pub fn router(coverage: Arc<Coverage>, metrics: Arc<Metrics>, backend: Backend) -> Router {
        start_counters(&metrics);
        let route = |route| {
            post(move |State(webhook): State<Arc<Self>>, request: Request| async move {
                webhook.handle(route, request).await
            })
        };
        let probe = |route| {
            post(move |State(webhook): State<Arc<Self>>, request: Request| async move {
                webhook.acknowledge(route, request).await
            })
        };
        Router::new()
            .route("/validate", route(Route::Validate))
            .route("/mutate", route(Route::Mutate))
            .route("/probe/validate", probe(Route::Validate))
            .route("/probe/mutate", probe(Route::Mutate))
            .route("/healthz", get(async || "ok\n"))
            .with_state(Arc::new(Self {
                coverage,
                metrics,
                backend,
                memory: Memory::default(),
                heavy: BlockingWorker::default(),
            }))
    }

    /// Answers a probe of [`reachability`], which is no review and is not counted as one.
    async fn acknowledge(&self, route: Route, request: Request) -> Response {
        let body = match body::read(request, &self.memory).await {
            Ok(body) => body,
            Err(error) => return self.reject(error.status(), &error),
        };
        let uid = match Review::parse(&body.bytes) {
            Ok(review) => review.uid,
            Err(error) => return self.reject(StatusCode::BAD_REQUEST, &error),
        };
        let response = json!({"uid": uid, "allowed": true, "warnings": [reachability::acknowledgement(route.name())]});
        let answer = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
        ([(CONTENT_TYPE, "application/json")], answer.to_string()).into_response()
    }

    async fn handle(self: &Arc<Self>, route: Route, request: Request) -> Response {
        let body = match body::read(request, &self.memory).await {
            Ok(body) => body,
            Err(error) => return self.reject(error.status(), &error),
        };
        let started = Instant::now();
        let light = body.is_small() || (!body.is_large() && Size::of(&body.bytes).parsed_bytes() <= LIGHT_REVIEW);
        let response =
            if light { self.answer(route, &body.bytes, true).await } else { self.answer_heavy(route, body).await };
        self.metrics.review_duration.get_or_create(&[("route", route.name())]).observe(started.elapsed().as_secs_f64());
        response
    }

    /// With no dry run, whose call back would queue behind this very review. So the answer never has to wait.
    async fn answer_heavy(self: &Arc<Self>, route: Route, body: Received) -> Response {
        let webhook = Arc::clone(self);
        let answer = self.heavy.run(body::PATIENCE, move || {
            // Moved as a whole, so that its room is held for as long as its bytes.
            let body = body;
            webhook.answer(route, &body.bytes, false).now_or_never()
        });
        answer.await.flatten().unwrap_or_else(|| self.reject(body::Error::Busy.status(), &body::Error::Busy))
    }

    async fn answer(&self, route: Route, body: &[u8], may_wait: bool) -> Response {
        let review = match Review::parse(body) {
            Ok(review) => review,
            Err(error) => return self.reject(StatusCode::BAD_REQUEST, &error),
        };
        let config = match review.namespace.as_deref().unwrap_or_default() {
            "" => Some(Arc::clone(self.coverage.configured())),
            namespace => self.coverage.config_for_review(namespace, may_wait).await,
        };
        let validation = match (&config, route) {
            (Some(config), Route::Validate) => {
                ValidationRequest::of_review(&review, config).map(|request| request.at(jiff::Timestamp::now()))
            }
            _ => None,
        };
        let verdict = match (&config, &validation, route) {
            (Some(config), Some(validation), _) => {
                let may_try = may_wait && validation.kind != Kind::Pod;
                let room = if may_try { self.memory.for_dry_run(Size::of(body).parsed_bytes()) } else { None };
                self.validate(&review, validation, config, room.is_some()).await
            }
            (Some(config), None, Route::Mutate) => {
                Verdict::of_mutation(admission::mutate(&review, config), config.mode)
            }
            _ => Verdict::of_findings(Vec::new(), self.coverage.configured().mode),
        };
        let name = validation
            .as_ref()
            .map(|validation| validation.new.name.as_str())
            .filter(|name| !name.is_empty())
            .or(review.name.as_deref())
            .unwrap_or_default();
        self.observe(route, &review, name, &verdict);
        match verdict.to_json(&review, name) {
            Ok(json) => ([(CONTENT_TYPE, "application/json")], json).into_response(),
            Err(error) => self.reject(StatusCode::INTERNAL_SERVER_ERROR, &error),
        }
    }

    async fn validate(
        &self,
        review: &Review<'_>,
        validation: &ValidationRequest,
        config: &Config,
        ask_cluster: bool,
    ) -> Verdict {
        let mut findings = match &self.backend {
            // Boxed, so that the reviews of Pods do not carry its state around.
            Backend::Cluster { inspector, .. } if ask_cluster => {
                Box::pin(inspector.inspect(validation, &validation.new.namespace, config)).await.findings
            }
            Backend::Cluster { inspector, .. } => inspector.without_asking(validation, config),
            _ => validation.findings(config),
        };
        if !matches!(self.backend, Backend::Standalone) {
            validation.defer_to_api_server(&mut findings);
        }
        let verdict = Verdict::of_findings(findings, config.mode);
        if let (Backend::Cluster { denials, .. }, Some(pod)) = (&self.backend, validation.new.as_pod())
            && verdict.outcome == Outcome::Denied
            && !review.is_dry_run()
        {
            denials.push(&validation.new.namespace, &pod.metadata, &verdict.message());
        }
        verdict
    }

    /// Counts and logs. The log has rules and fields, and none of the object's values.
    fn observe(&self, route: Route, review: &Review<'_>, name: &str, verdict: &Verdict) {
        let (kind, outcome) = (review.kind().map_or("other", Kind::name), verdict.outcome.name());
        self.metrics.reviews.get_or_create(&[("route", route.name()), ("kind", kind), ("outcome", outcome)]).inc();
        if verdict.findings.is_empty() {
            return;
        }
        for finding in &verdict.findings {
            let labels = [("rule", finding.rule.id()), ("severity", finding.severity.name())];
            self.metrics.findings.get_or_create(&labels).inc_by(1 + finding.more as u64);
        }
        let place = |finding: &Finding| format!("{} [{}]", finding.field, finding.rule.id());
        tracing::info!(
            route = route.name(),
            kind,
            namespace = text::excerpt(review.namespace.as_deref().unwrap_or_default(), 63),
            name = text::excerpt(name, 253),
            uid = text::excerpt(&review.uid, 64),
            outcome,
            findings = text::cut(&verdict.findings.iter().take(10).map(place).collect::<Vec<_>>().join(", "), 2000),
            "reviewed"
        );
    }

    fn reject(&self, status: StatusCode, cause: &dyn std::fmt::Display) -> Response {
        self.metrics.rejected_requests.get_or_create(&[("code", status.as_u16())]).inc();
        (status, format!("{cause}\n")).into_response()
    }
}
