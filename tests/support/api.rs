//! JSON calls to an API server, by the name of the kind.

use serde_json::{Value, json};

use super::{Client, Reply, items, text};

/// Each API version with its kinds. A `/` after a kind marks it as cluster-scoped.
const KINDS: &[(&str, &str)] = &[
    ("v1", "Pod Event ConfigMap Secret Service ServiceAccount PersistentVolumeClaim LimitRange ResourceQuota"),
    ("v1", "Namespace/ Node/"),
    ("apps/v1", "Deployment ReplicaSet StatefulSet DaemonSet"),
    ("batch/v1", "Job CronJob"),
    ("coordination.k8s.io/v1", "Lease"),
    ("node.k8s.io/v1", "RuntimeClass/"),
    ("scheduling.k8s.io/v1", "PriorityClass/"),
    ("rbac.authorization.k8s.io/v1", "Role RoleBinding ClusterRole/ ClusterRoleBinding/"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition/"),
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration/ MutatingWebhookConfiguration/"),
    ("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy/ ValidatingAdmissionPolicyBinding/"),
    ("actions.github.com/v1alpha1", "AutoscalingRunnerSet AutoscalingListener EphemeralRunnerSet EphemeralRunner"),
    ("actions.summerwind.dev/v1alpha1", "Runner RunnerReplicaSet RunnerDeployment RunnerSet"),
    ("tekton.dev/v1", "TaskRun PipelineRun"),
    ("kueue.x-k8s.io/v1beta2", "Workload"),
    ("runner-gate.io/v1alpha1", "RunnerReport"),
];

/// One user's access to an API server, within one namespace or across all.
#[derive(Clone)]
pub struct Api {
    pub client: Client,
    /// Empty for all namespaces.
    pub namespace: String,
}

/// A kind's API version, and whether it is namespaced.
#[track_caller]
fn look_up(kind: &str) -> (&'static str, bool) {
    let mut known = KINDS.iter().flat_map(|(version, kinds)| kinds.split(' ').map(move |kind| (*version, kind)));
    let found = known.find(|(_, known)| known.trim_end_matches('/') == kind);
    let (version, kind) = found.unwrap_or_else(|| panic!("add {kind:?} to KINDS in tests/support/api.rs"));
    (version, !kind.ends_with('/'))
}

impl Api {
    pub fn within(&self, namespace: &str) -> Self {
        Self { client: self.client.clone(), namespace: namespace.to_owned() }
    }

    /// The URL path of a kind's collection.
    #[track_caller]
    pub fn path(&self, kind: &str) -> String {
        let (version, namespaced) = look_up(kind);
        let root = if version == "v1" { "api" } else { "apis" };
        let singular = kind.to_lowercase();
        let plural = match singular.strip_suffix('y') {
            Some(stem) => format!("{stem}ies"),
            None if singular.ends_with('s') => format!("{singular}es"),
            None => format!("{singular}s"),
        };
        if namespaced && !self.namespace.is_empty() {
            format!("/{root}/{version}/namespaces/{}/{plural}", self.namespace)
        } else {
            format!("/{root}/{version}/{plural}")
        }
    }

    /// Fills in `apiVersion`. The object's own namespace wins over this handle's.
    #[track_caller]
    fn post(&self, object: &Value, query: &str) -> Reply {
        let kind = text(&object["kind"]);
        let mut object = object.clone();
        if object.get("apiVersion").is_none() {
            object["apiVersion"] = look_up(kind).0.into();
        }
        let api = self.within(object["metadata"]["namespace"].as_str().unwrap_or(&self.namespace));
        self.client.post(&format!("{}{query}", api.path(kind)), &object)
    }

    #[track_caller]
    pub fn try_create(&self, object: &Value) -> Reply {
        self.post(object, "")
    }

    /// The object as it was stored.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.try_create(object).ok()
    }

    #[track_caller]
    pub fn dry_run(&self, object: &Value) -> Reply {
        self.post(object, "?dryRun=All")
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Option<Value> {
        let reply = self.client.get(&format!("{}/{name}", self.path(kind)));
        if reply.code == 404 { None } else { Some(reply.ok()) }
    }

    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        items(&self.client.get(&self.path(kind)).ok()["items"]).to_vec()
    }

    /// Sends a list as a JSON Patch and a map as a merge patch. `name` may end in a subresource.
    #[track_caller]
    pub fn try_patch(&self, kind: &str, name: &str, patch: &Value) -> Reply {
        let format = if patch.is_array() { "application/json-patch+json" } else { "application/merge-patch+json" };
        self.client.send("PATCH", &format!("{}/{name}", self.path(kind)), format, patch.to_string())
    }

    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: &Value) -> Value {
        self.try_patch(kind, name, patch).ok()
    }

    /// Merges `status` into the object's status.
    #[track_caller]
    pub fn patch_status(&self, kind: &str, name: &str, status: &Value) -> Value {
        self.patch(kind, &format!("{name}/status"), &json!({"status": status}))
    }

    /// Deletes with no grace period, since no kubelet would confirm it. Finalizers still hold the object.
    #[track_caller]
    pub fn try_delete(&self, kind: &str, name: &str) -> Reply {
        let options = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
        self.client.send("DELETE", &format!("{}/{name}", self.path(kind)), "application/json", options.to_string())
    }

    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        self.try_delete(kind, name).ok();
    }

    /// The Events about one object, in their core form: `reason`, `message`, `type`.
    #[track_caller]
    pub fn events(&self, kind: &str, name: &str) -> Vec<Value> {
        let about = |event: &Value| event["involvedObject"]["kind"] == kind && event["involvedObject"]["name"] == name;
        self.list("Event").into_iter().filter(about).collect()
    }
}
