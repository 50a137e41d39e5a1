//! A release of the chart in a test cluster, with local processes in place of its Deployment.
//!
//! `serve` runs as the chart's ServiceAccount with the chart's config, so a missing permission fails the tests.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::cluster::write_certificate;
use super::{Api, Cluster, Gate, Release, Scratch, documents, eventually, items, merged, text};

pub const WEBHOOK_KINDS: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

/// The rendered kinds that need a node or another operator.
const NOT_APPLIED: &[&str] = &["Deployment", "Service", "PodDisruptionBudget", "NetworkPolicy", "Namespace"];

pub struct Install {
    pub cluster: Arc<Cluster>,
    /// The name of the release, of its namespace, and so of its Lease, Service and webhook configurations.
    pub name: String,
    /// The administrator, in the release's namespace.
    pub home: Api,
    /// The chart's ServiceAccount, across namespaces.
    pub account: Api,
    pub token: String,
    /// What `helm template` printed.
    pub objects: Vec<Value>,
    binary: PathBuf,
    kubeconfig: PathBuf,
    /// The harness's certificate, unless the values ask for `certificates.mode: self`.
    certificate: Option<(Scratch, String)>,
}

impl Install {
    /// Applies the chart with these values, except for the webhook configurations: see [`Install::register`].
    /// On the shared cluster, `namespaces` must be among the values.
    pub fn new(cluster: &Arc<Cluster>, values: &Value) -> Self {
        Self::of_release(Release::earlier().unwrap_or_else(Release::built), cluster, values)
    }

    pub fn of_release(release: Release, cluster: &Arc<Cluster>, values: &Value) -> Self {
        let home = cluster.namespace("runner-gate");
        let name = home.namespace.clone();
        let objects = render(&release.chart, &name, values);
        let (crds, others): (Vec<Value>, Vec<Value>) =
            objects.iter().cloned().partition(|object| object["kind"] == "CustomResourceDefinition");
        cluster.add_crds(&crds);
        for object in &others {
            let kind = text(&object["kind"]);
            if !NOT_APPLIED.contains(&kind) && !WEBHOOK_KINDS.contains(&kind) {
                home.create(object);
            }
        }
        let account = &rendered(&objects, "Deployment")["spec"]["template"]["spec"]["serviceAccountName"];
        let token = cluster.token(&name, text(account));
        let certificate = (values["certificates"]["mode"] != "self").then(|| {
            let dir = Scratch::new();
            let pem = write_certificate(&dir);
            (dir, pem)
        });
        Self {
            cluster: cluster.clone(),
            binary: release.binary,
            account: Api { client: cluster.api.client.with_token(&token), namespace: String::new() },
            kubeconfig: cluster.kubeconfig_for(&token, &name, &cluster.address),
            name,
            home,
            token,
            objects,
            certificate,
        }
    }

    /// Starts a replica. The API server calls it only after [`Install::register`].
    pub fn serve(&self, flags: &[&str]) -> Gate {
        self.serve_with(|command| {
            command.args(flags);
        })
    }

    /// Starts a replica, after `adjust` has added flags or variables. It stops without the usual delay.
    pub fn serve_with(&self, adjust: impl FnOnce(&mut Command)) -> Gate {
        let mut configs = self.objects.iter().filter(|object| object["kind"] == "ConfigMap");
        let config = configs.find_map(|map| map["data"]["config.yaml"].as_str()).expect("the chart has a config.yaml");
        let mut gate = Gate::start_binary(&self.binary, "serve", config, |command| {
            command.env("KUBECONFIG", &self.kubeconfig).env("RUNNER_GATE_SHUTDOWN_DELAY", "0s");
            command.args(["--name", &self.name, "--lease-namespace", &self.name]);
            if let Some((dir, _)) = &self.certificate {
                command.arg("--cert-dir").arg(dir.path());
            }
            adjust(command);
        });
        if let Some((_, pem)) = &self.certificate {
            gate.trust(pem, None);
        }
        gate
    }

    /// Points the chart's webhook configurations at this replica, and waits until both reach it.
    /// `covered` is a namespace that they select. The wait counts as reviews of a Pod in the metrics.
    pub fn register(&self, gate: &Gate, covered: &Api) {
        let port: u16 = gate.address.rsplit(':').next().unwrap().parse().unwrap();
        if self.certificate.is_none() {
            // A self-managed certificate names the Service, so the API server has to call it by that name.
            let spec = json!({"type": "ExternalName", "externalName": "127.0.0.1"});
            let reply =
                self.home.try_create(&json!({"kind": "Service", "metadata": {"name": self.name}, "spec": spec}));
            assert!(reply.is_success() || reply.code == 409, "{}", reply.text);
        }
        for kind in WEBHOOK_KINDS {
            let mut configuration = rendered(&self.objects, kind).clone();
            for webhook in configuration["webhooks"].as_array_mut().unwrap() {
                let client = &mut webhook["clientConfig"];
                client["service"]["port"] = port.into();
                if let Some((_, pem)) = &self.certificate {
                    let url = format!("https://{}{}", gate.address, text(&client["service"]["path"]));
                    *client = json!({"url": url, "caBundle": STANDARD.encode(pem)});
                }
            }
            if self.home.try_create(&configuration).code == 409 {
                self.home.patch(kind, &self.name, &json!({"webhooks": configuration["webhooks"]}));
            }
        }
        Self::await_calls(gate, covered);
    }

    /// Waits until the API server calls both routes of this replica.
    pub fn await_calls(gate: &Gate, covered: &Api) {
        let probe = json!({
            "kind": "Pod",
            "metadata": {"name": "probe", "labels": {"runner-gate.io/runner": "true", "actions-ephemeral-runner": "True"},
                "annotations": {"runner-gate.io/restart-policy": "Never"}},
            "spec": {"containers": [{"name": "runner", "image": "registry.invalid/probe:1"}]},
        });
        let calls = || {
            let routes = [["mutate", "/mutate"], ["validate", "/validate"]];
            routes.map(|names| names.map(|name| gate.count("runner_gate_reviews_total", &[("route", name)])))
        };
        let before = calls();
        eventually("the API server calls both webhooks", || {
            let reply = covered.dry_run(&probe);
            if calls().iter().zip(&before).all(|(now, before)| now != before) { Ok(()) } else { Err(reply.text) }
        });
    }

    /// Removes the webhook configurations. The API server notices a moment later.
    pub fn unregister(&self) {
        for kind in WEBHOOK_KINDS {
            self.remove(kind, &self.name);
        }
    }

    /// The object may never have been created, and a private cluster may be stopped.
    fn remove(&self, kind: &str, name: &str) {
        let _ = self.home.client.try_send("DELETE", &format!("{}/{name}", self.home.path(kind)), "", Vec::new());
    }
}

impl Drop for Install {
    fn drop(&mut self) {
        self.unregister();
        // The API server would go on evaluating the policies for the requests of every later test.
        for object in
            self.objects.iter().filter(|object| text(&object["kind"]).starts_with("ValidatingAdmissionPolicy"))
        {
            self.remove(text(&object["kind"]), text(&object["metadata"]["name"]));
        }
    }
}

fn render(chart: &Path, name: &str, values: &Value) -> Vec<Value> {
    let dir = Scratch::new();
    let mut helm = Command::new("helm");
    helm.args(["template", name]).arg(chart).args(["--namespace", name, "--skip-tests"]);
    helm.args(["--kube-version", "1.30.0", "--values"]).arg(dir.write("values.json", values.to_string()));
    let output = helm.output().expect("cannot run helm; tests/cluster.sh provides it");
    assert!(output.status.success(), "helm template: {}", String::from_utf8_lossy(&output.stderr));
    documents(&String::from_utf8_lossy(&output.stdout))
}

fn rendered<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap_or_else(|| panic!("the chart renders no {kind}"))
}

/// The usual start of a test: a new namespace, covered by a release of its own with one replica.
pub struct Scene {
    pub gate: Gate,
    /// The administrator, in the covered namespace.
    pub api: Api,
    pub install: Install,
}

impl Scene {
    /// On the shared cluster, with the webhooks registered. `values` go to the chart.
    pub fn new(values: &Value) -> Self {
        let scene = Self::unregistered(&Cluster::shared(), values, &[]);
        scene.register();
        scene
    }

    /// Before the webhooks are registered, so that broken objects can still be created. `flags` go to `serve`.
    pub fn unregistered(cluster: &Arc<Cluster>, values: &Value, flags: &[&str]) -> Self {
        let api = cluster.namespace("runners");
        let install = Install::new(cluster, &merged(json!({"namespaces": [api.namespace]}), values));
        Self { gate: install.serve(flags), api, install }
    }

    pub fn register(&self) {
        self.install.register(&self.gate, &self.api);
    }
}
