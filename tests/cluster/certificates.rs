//! Self-managed certificates. The API server calls the webhook by its Service's name and verifies it, as in production.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::objects::{runner_pod, template_with};
use crate::support::{Client, Cluster, Gate, Install, Scene, eventually, eventually_within, items, text};

const KINDS: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

fn scene(flags: &[&str]) -> Scene {
    let values = json!({"certificates": {"mode": "self"}, "failurePolicy": "Fail"});
    let scene = Scene::unregistered(&Cluster::shared(), &values, flags);
    scene.register();
    scene
}

fn decode(value: &Value) -> String {
    String::from_utf8(STANDARD.decode(text(value)).unwrap()).unwrap()
}

fn secret(install: &Install, key: &str) -> String {
    decode(&install.home.get("Secret", &format!("{}-tls", install.name)).unwrap()["data"][key])
}

/// The `caBundle` of every webhook.
fn bundles(install: &Install) -> Vec<String> {
    let configurations = KINDS.map(|kind| install.home.get(kind, &install.name).unwrap());
    let webhooks = configurations.iter().flat_map(|configuration| items(&configuration["webhooks"]));
    webhooks.map(|webhook| decode(&webhook["clientConfig"]["caBundle"])).collect()
}

/// Whether a new connection to `gate` verifies against `bundle`.
fn verifies(install: &Install, gate: &Gate, bundle: &str) -> bool {
    !bundle.is_empty()
        && Client::tls(&gate.address, bundle, Some(&format!("{0}.{0}.svc", install.name))).is_ok("/healthz")
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn replicas_that_start_together_share_one_certificate() {
    let cluster = Cluster::shared();
    let api = cluster.namespace("runners");
    let install = Install::new(&cluster, &json!({"namespaces": [api.namespace], "certificates": {"mode": "self"}}));
    let replicas = std::thread::scope(|scope| {
        [scope.spawn(|| install.serve(&[])), scope.spawn(|| install.serve(&[]))].map(|start| start.join().unwrap())
    });
    for replica in &replicas {
        install.register(replica, &api);
    }
    let (ca, leaf) = (secret(&install, "ca.crt"), secret(&install, "tls.crt"));
    assert!(bundles(&install).iter().all(|bundle| *bundle == ca));
    assert!(replicas.iter().all(|replica| verifies(&install, replica, &ca)));

    drop(replicas);
    let restarted = install.serve(&[]);
    eventually("a new replica serves", || verifies(&install, &restarted, &ca));
    assert_eq!(secret(&install, "tls.crt"), leaf);
    assert!(restarted.metric("runner_gate_certificate_expiry_timestamp_seconds", &[]) > 1e9);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_ca_bundle_that_was_wiped_or_overwritten_is_restored() {
    let Scene { api, install, gate } = scene(&[]);
    let ca = secret(&install, "ca.crt");
    let path = "/webhooks/1/clientConfig/caBundle";
    install.home.patch(KINDS[0], &install.name, &json!([{"op": "remove", "path": path}]));
    let other = STANDARD.encode(&install.cluster.ca);
    install.home.patch(KINDS[1], &install.name, &json!([{"op": "replace", "path": path, "value": other}]));
    eventually("every webhook has our CA again", || bundles(&install).iter().all(|bundle| *bundle == ca));
    Install::await_calls(&gate, &api);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_spoiled_secret_is_filled_again() {
    let Scene { install, gate, .. } = scene(&[]);
    let spoiled = json!({"stringData": {"tls.crt": "half a certificate", "ca.key": ""}});
    install.home.patch("Secret", &format!("{}-tls", install.name), &spoiled);
    eventually("the Secret holds a certificate", || secret(&install, "tls.crt").starts_with("-----BEGIN"));
    eventually("the bundles fit what is served", || {
        bundles(&install).iter().all(|bundle| verifies(&install, &gate, bundle))
    });
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn no_call_fails_while_the_certificate_and_its_ca_are_renewed() {
    let flags = ["--cert-lifetime", "30s"];
    let Scene { api, install, gate } = scene(&flags);
    let second = install.serve(&flags);
    let first_ca = secret(&install, "ca.crt");
    eventually("the second replica serves", || verifies(&install, &second, &first_ca));
    let pod = runner_pod("a", &template_with("", "restartPolicy: Never"));
    eventually_within(std::time::Duration::from_mins(3), "both replicas have left the first CA", || {
        api.dry_run(&pod).ok();
        // The API server keeps its connection, so new ones are made here.
        let bundle = bundles(&install).swap_remove(0);
        assert!([&gate, &second].iter().all(|replica| verifies(&install, replica, &bundle)), "{}", second.log());
        [&gate, &second].iter().all(|replica| !verifies(&install, replica, &first_ca))
    });
}
