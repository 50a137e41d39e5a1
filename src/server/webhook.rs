//! `/validate` and `/mutate`.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use tokio::sync::Semaphore;

use super::body::Budget;
use crate::admission::{self, Case, Outcome, Review, Verdict};
use crate::cluster::Inspector;
use crate::config::Config;
use crate::finding::Finding;
use crate::kind::Kind;
use crate::metrics::Metrics;
use crate::text;
use crate::watcher::Denials;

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
    config: Arc<Config>,
    metrics: Arc<Metrics>,
    backend: Backend,
    bodies: Budget,
    /// Large reviews are judged one at a time, since a parsed object takes many times the room of its text.
    large: Semaphore,
}

impl Webhook {
    pub fn router(config: Arc<Config>, metrics: Arc<Metrics>, backend: Backend) -> Router {
        let route = |route| {
            post(move |State(webhook): State<Arc<Self>>, request: Request| async move {
                webhook.handle(route, request).await
            })
        };
        Router::new()
            .route("/validate", route(Route::Validate))
            .route("/mutate", route(Route::Mutate))
            .route("/healthz", get(async || "ok\n"))
            .with_state(Arc::new(Self {
                config,
                metrics,
                backend,
                bodies: Budget::default(),
                large: Semaphore::new(1),
            }))
    }

    async fn handle(&self, route: Route, request: Request) -> Response {
        let body = match self.bodies.read(request).await {
            Ok(body) => body,
            Err(error) => return self.reject(error.status(), &error),
        };
        let started = Instant::now();
        let response = if body.is_large() {
            let _turn = self.large.acquire().await;
            // No dry run, whose call back would wait for this very turn. So there is nothing to wait for, and the work can leave the runtime.
            tokio::task::block_in_place(|| {
                tokio::runtime::Handle::current().block_on(self.answer(route, &body.bytes, None))
            })
        } else {
            let inspector =
                if let Backend::Cluster { inspector, .. } = &self.backend { Some(&**inspector) } else { None };
            self.answer(route, &body.bytes, inspector).await
        };
        self.metrics.review_duration.get_or_create(&[("route", route.name())]).observe(started.elapsed().as_secs_f64());
        response
    }

    async fn answer(&self, route: Route, body: &[u8], inspector: Option<&Inspector>) -> Response {
        let review = match Review::parse(body) {
            Ok(review) => review,
            Err(error) => return self.reject(StatusCode::BAD_REQUEST, &error),
        };
        let case = (route == Route::Validate).then(|| Case::of_review(&review, &self.config)).flatten();
        let verdict = match (&case, route) {
            (Some(case), _) => self.validate(&review, case, inspector).await,
            (None, Route::Validate) => Verdict::of_findings(Vec::new(), self.config.mode),
            (None, Route::Mutate) => Verdict::of_mutation(admission::mutate(&review, &self.config), self.config.mode),
        };
        let name = case
            .as_ref()
            .map(|case| case.new.name.as_str())
            .filter(|name| !name.is_empty())
            .or(review.name.as_deref())
            .unwrap_or_default();
        self.observe(route, &review, name, &verdict);
        match verdict.to_json(&review, name) {
            Ok(json) => ([(CONTENT_TYPE, "application/json")], json).into_response(),
            Err(error) => self.reject(StatusCode::INTERNAL_SERVER_ERROR, &error),
        }
    }

    async fn validate(&self, review: &Review<'_>, case: &Case, inspector: Option<&Inspector>) -> Verdict {
        let mut findings = match inspector.filter(|_| case.kind != Kind::Pod) {
            // Boxed, so that the reviews of Pods do not carry its state around.
            Some(inspector) => Box::pin(inspector.inspect(case, &case.new.namespace, &self.config)).await.findings,
            None => case.findings(&self.config),
        };
        if !matches!(self.backend, Backend::Standalone) {
            case.defer_to_api_server(&mut findings);
        }
        let verdict = Verdict::of_findings(findings, self.config.mode);
        if let (Backend::Cluster { denials, .. }, Some(pod)) = (&self.backend, case.new.as_pod())
            && verdict.outcome == Outcome::Denied
            && !review.is_dry_run()
        {
            denials.push(&case.new.namespace, &pod.metadata, &verdict.message());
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
