//! What values lack when they are one layer of several, and what the other layers might add.

use serde_json::{Value, json};

use super::values::{has_named, is_set};
use crate::model::annotations::RUNNER;
use crate::model::json::Json;

/// The values that the chart cannot do without, and that are not set.
pub fn lacking(values: &Value) -> Vec<&'static str> {
    let secret = &values["githubConfigSecret"];
    let has_secret = secret.as_object().map_or(is_set(secret), |entries| entries.values().any(is_set));
    let required = [("githubConfigUrl", is_set(&values["githubConfigUrl"])), ("githubConfigSecret", has_secret)];
    required.into_iter().filter(|(_, is_present)| !is_present).map(|(key, _)| key).collect()
}

/// Whether something that other values refer to, or depend on, is yet to be filled in.
pub fn has_open_names(values: &Value, is_open: impl Fn(&str) -> bool) -> bool {
    let lists = ["containers", "initContainers", "volumes"].map(|key| values["template"]["spec"][key].items());
    let names = lists.into_iter().flatten().map(|item| &item["name"]);
    names.chain([&values["containerMode"]["type"]]).any(|name| is_open(name.text()))
}

/// The values, with all that a helpful further layer could add. Helm merges maps and replaces lists, so that layer
/// can add a list, but no entry to one. A finding that these values still draw is no matter of layering.
///
/// Where `is_part` is false the values look whole, and only what is often kept apart is added.
pub fn completed(values: &Value, is_part: bool) -> Value {
    let pod = &values["template"]["spec"];
    let containers = || ["containers", "initContainers"].into_iter().flat_map(|key| pod[key].items());
    let mut mounted: Vec<&str> = containers()
        .flat_map(|container| container["volumeMounts"].items())
        .map(|mount| mount["name"].text())
        .collect();
    mounted.retain(|name| !["dind-sock", "dind-externals", "github-server-tls-cert"].contains(name));
    mounted.sort_unstable();
    mounted.dedup();
    let volumes: Value = mounted.into_iter().map(|name| json!({"name": name, "emptyDir": {}})).collect();
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let mut whole = json!({
        "containerMode": {"kubernetesModeWorkVolumeClaim": claim},
        "template": {"spec": {"volumes": volumes, "securityContext": {"runAsUser": 1001, "fsGroup": 1001}}},
    });
    if has_named(&pod["containers"], RUNNER) && containers().all(|container| container["name"] != "dind") {
        whole["containerMode"]["type"] = "dind".into();
    }
    if is_part {
        let source = json!({"configMapKeyRef": {"name": "certificate", "key": "ca.crt"}});
        whole["githubServerTLS"] = json!({"certificateFrom": source, "runnerMountPath": "/certificates"});
        whole["listenerTemplate"] = json!({"spec": {"containers": [{"name": "listener"}]}});
        whole["keyVault"] = json!({"azureKeyVault": {"url": "https://vault.example.com"}});
        if values["githubConfigSecret"].is_object() {
            whole["githubConfigSecret"] = json!({"github_app_installation_id": "1", "github_app_private_key": "key"});
        }
    }
    let mut written = values.clone();
    if let Some(secret) = written.get_mut("githubConfigSecret").and_then(Value::as_object_mut) {
        secret.retain(|_, value| is_set(value));
    }
    crate::model::pod::drop_nulls(&mut written);
    json_patch::merge(&mut whole, &written);
    whole
}
