//! The inspector against a stand-in for the API server, which answers from a table and notes each call.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper_util::rt::TokioIo;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{Inspection, Inspector};
use crate::admission::{Known, ValidationRequest};
use crate::client::Api;
use crate::config::Config;
use crate::model::kind::Kind;
use crate::rules::testing::{places, spec};

/// The status of a call that is never answered.
const SILENCE: u16 = 0;
const NODES: &str = "/api/v1/nodes";

/// The end of a path, and the status and body of its answer.
type Route = (&'static str, u16, Value);

struct Server {
    inspector: Inspector,
    calls: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Without a route, the version is 1.34, a dry run is accepted, and nothing else exists.
    async fn start(routes: Vec<Route>) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (routes, calls) = (Arc::new(routes), Arc::<Mutex<Vec<String>>>::default());
        let noted = Arc::clone(&calls);
        let service = hyper::service::service_fn(move |request: http::Request<Incoming>| {
            noted.lock().unwrap().push(request.uri().path().to_owned());
            answer(Arc::clone(&routes), request)
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let builder = hyper::server::conn::http1::Builder::new();
                tokio::spawn(builder.serve_connection(TokioIo::new(stream), service.clone()));
            }
        });
        let mut config = kube::Config::new(url.parse().unwrap());
        config.root_cert = Some(Vec::new());
        Self { inspector: Inspector::new(Api::new(config).unwrap(), Arc::default()), calls }
    }

    async fn inspect(&self, fields: &str) -> Inspection {
        self.inspector.inspect(&request(Kind::AutoscalingRunnerSet, fields), "ci", &patient()).await
    }

    fn count(&self, end: &str) -> usize {
        self.calls.lock().unwrap().iter().filter(|path| path.ends_with(end)).count()
    }
}

async fn answer(
    routes: Arc<Vec<Route>>,
    request: http::Request<Incoming>,
) -> Result<http::Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let (status, body) = match routes.iter().find(|(end, ..)| head.uri.path().ends_with(end)) {
        Some((_, SILENCE, _)) => std::future::pending().await,
        Some((_, status, body)) => (*status, body.to_string().into()),
        None if head.uri.path() == "/version" => (200, json!({"gitVersion": "v1.34.0"}).to_string().into()),
        None if head.method == "POST" => (201, http_body_util::BodyExt::collect(body).await.unwrap().to_bytes()),
        None => (404, Bytes::new()),
    };
    Ok(http::Response::builder().status(status).body(Full::new(body)).unwrap())
}

fn patient() -> Config {
    let mut config = Config::default();
    config.cluster.timeout = SignedDuration::from_mins(1);
    config
}

fn request(kind: Kind, fields: &str) -> ValidationRequest {
    let object = json!({"metadata": {"labels": {"runner-gate.io/runner": "true"}}, "spec": {"template": spec(fields)}});
    ValidationRequest::of_object(kind, object, &Config::default()).unwrap()
}

fn nodes(count: usize) -> Route {
    let node = json!({"metadata": {"name": "a", "labels": {"pool": "runners"}}});
    (NODES, 200, json!({"metadata": {}, "items": vec![node; count]}))
}

fn refusal(end: &'static str, status: u16, message: &str) -> Route {
    (end, status, json!({"message": message}))
}

const ELSEWHERE: &str = "nodeSelector: {pool: gpu}";
const SLIP: &str = "nodeSelector: {pool: runnres}";
const NO_FIT: [&str; 1] = ["cluster/no-node-fits spec.template.spec.nodeSelector.pool"];

#[tokio::test]
async fn a_missing_object_is_a_finding_and_one_that_may_not_be_read_is_a_gap() {
    let server = Server::start(vec![nodes(1), refusal("/configmaps/hidden", 403, "forbidden")]).await;
    let volumes = "volumes: [{name: a, configMap: {name: absent}}, {name: b, configMap: {name: hidden}}, \
                   {name: c, secret: {secretName: private}}]";
    let inspection = server.inspect(volumes).await;
    assert_eq!(places(&inspection.findings), ["cluster/config-map spec.template.spec.volumes[0].configMap.name"]);
    assert_eq!(inspection.gaps, ["no look-up of hidden: the API server answered 403: forbidden"]);
    assert_eq!(server.count("/secrets/private"), 0);
}

#[tokio::test]
async fn a_dry_run_that_is_no_verdict_leaves_the_built_in_rules_to_decide() {
    for (status, message, may_answer_later) in
        [(403, "User \"a\" cannot create resource \"pods\"", false), (500, "Internal error occurred", true)]
    {
        let server = Server::start(vec![nodes(1), refusal("/namespaces/ci/pods", status, message)]).await;
        let inspection = server.inspect("dnsPolicy: Wrong").await;
        assert_eq!(places(&inspection.findings), ["api/dns spec.template.spec.dnsPolicy"]);
        assert_eq!((inspection.gaps.len(), inspection.unanswered), (1, may_answer_later));
    }
}

#[tokio::test]
async fn a_silent_server_costs_one_deadline() {
    let server = Server::start(vec![("", SILENCE, Value::Null)]).await;
    let mut config = Config::default();
    config.cluster.timeout = SignedDuration::from_millis(20);
    let inspection = server.inspector.inspect(&request(Kind::AutoscalingRunnerSet, ELSEWHERE), "ci", &config).await;
    assert!(inspection.unanswered && inspection.findings.is_empty());
    assert!(inspection.gaps.iter().any(|gap| gap.starts_with("no look-up of the nodes")), "{:?}", inspection.gaps);
}

#[tokio::test]
async fn nodes_are_read_for_a_pool_that_is_admitted_and_once_for_a_run_over_files() {
    let server = Server::start(vec![nodes(2)]).await;
    let (pool, config) = (request(Kind::AutoscalingRunnerSet, ELSEWHERE), patient());
    assert_eq!(server.inspector.inspect_template(&pool, "ci", &config).await.findings, []);
    assert_eq!(server.inspector.inspect(&request(Kind::Job, ELSEWHERE), "ci", &config).await.findings, []);
    assert_eq!(server.count(NODES), 0);
    for reads in [1, 2] {
        assert_eq!(places(&server.inspect(ELSEWHERE).await.findings), NO_FIT);
        assert_eq!(server.count(NODES), reads);
    }
    let mut known = Known::default();
    known.insert_node_pool(&json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "new"},
        "spec": {"template": {"metadata": {"labels": {"pool": "gpu"}}, "spec": {}}},
    }));
    assert_eq!(server.inspector.with_known(known).inspect(&pool, "ci", &config).await.findings, []);
    assert_eq!(server.count(NODES), 2);
}

#[tokio::test]
async fn what_is_not_seen_of_the_nodes_draws_no_warning() {
    let status = ("/api/v1/configmaps", 200, json!({"items": [{}]}));
    for beside in [status, refusal("/api/v1/configmaps", 403, "forbidden")] {
        let server = Server::start(vec![nodes(1), beside]).await;
        assert_eq!(server.inspect(ELSEWHERE).await.findings, []);
        assert_eq!(places(&server.inspect(SLIP).await.findings), NO_FIT);
    }
    let hidden_pools = || refusal("/nodepools", 403, "forbidden");
    let karpenter = ("/apis/karpenter.sh/v1", 200, json!({"resources": [{"name": "nodepools"}]}));
    for routes in [vec![nodes(1001)], vec![refusal(NODES, 403, "forbidden")], vec![nodes(1), hidden_pools(), karpenter]]
    {
        let inspection = Server::start(routes).await.inspect(SLIP).await;
        assert_eq!((inspection.findings, inspection.gaps), (vec![], vec![]));
    }
    let without_karpenter = Server::start(vec![nodes(1), hidden_pools()]).await;
    assert_eq!(places(&without_karpenter.inspect(ELSEWHERE).await.findings), NO_FIT);
}
