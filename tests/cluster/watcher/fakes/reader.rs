//! A person with read access, who runs `why` and `history`.

use std::path::PathBuf;
use std::process::Output;

use serde_json::{Value, json};

use super::{Proxy, TestEnv};
use crate::support::{Api, Cluster, Gate, Scratch, eventually, items, text};

pub struct Reader {
    kubeconfig: PathBuf,
    token: String,
    namespace: String,
    pub proxy: Proxy,
}

impl Reader {
    /// One whose default namespace is that of `api`, and who may read these resources there.
    pub fn new(api: &Api, resources: &[&str]) -> Self {
        Self::on(&Cluster::shared(), api, resources)
    }

    /// One who may read everything, in all namespaces.
    pub fn of_everything(env: &TestEnv) -> Self {
        let reader = Self::on(&env.install.cluster, &env.api, &["*"]);
        reader.allow(&env.api.within(""), &["*"]);
        reader
    }

    fn on(cluster: &Cluster, api: &Api, resources: &[&str]) -> Self {
        api.create(&json!({"kind": "ServiceAccount", "metadata": {"name": "reader"}}));
        let (token, proxy) = (cluster.token(&api.namespace, "reader"), Proxy::new(cluster));
        let kubeconfig = proxy.kubeconfig(cluster, &token, &api.namespace);
        let reader = Self { kubeconfig, token, namespace: api.namespace.clone(), proxy };
        reader.allow(api, resources);
        reader
    }

    /// Lets it read these resources, which must include pods, in the namespace of `api` or in all.
    pub fn allow(&self, api: &Api, resources: &[&str]) {
        let role = if api.namespace.is_empty() { "ClusterRole" } else { "Role" };
        let name = format!("reader-{}", self.namespace);
        let rules = json!([{"apiGroups": ["*"], "resources": resources, "verbs": ["get", "list"]}]);
        api.create(&json!({"kind": role, "metadata": {"name": name}, "rules": rules}));
        api.create(&json!({
            "kind": format!("{role}Binding"), "metadata": {"name": name}, "roleRef": {"kind": role, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": "reader", "namespace": self.namespace}],
        }));
        eventually("the role holds", || api.client.with_token(&self.token).is_ok(&api.path("Pod")));
    }

    fn command(&self, command: &str, arguments: &[&str]) -> Output {
        let dir = Scratch::new();
        let output =
            Gate::command(dir.path()).arg(command).arg("--kubeconfig").arg(&self.kubeconfig).args(arguments).output();
        let writes = self.proxy.calls(|call| call.method != "GET");
        assert!(writes.is_empty(), "{writes:?}");
        output.unwrap()
    }

    /// Runs `why`, as `text`, `json` and `error` do.
    pub fn run(&self, arguments: &[&str]) -> Output {
        self.command("why", arguments)
    }

    #[track_caller]
    pub fn text(&self, arguments: &[&str]) -> String {
        answer(self.run(arguments))
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[arguments, &["--output", "json"]].concat())).unwrap()
    }

    #[track_caller]
    pub fn error(&self, arguments: &[&str]) -> String {
        refusal(self.run(arguments))
    }

    #[track_caller]
    pub fn history(&self, arguments: &[&str]) -> String {
        answer(self.command("history", arguments))
    }

    #[track_caller]
    pub fn history_error(&self, arguments: &[&str]) -> String {
        refusal(self.command("history", arguments))
    }
}

#[track_caller]
fn answer(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn refusal(output: Output) -> String {
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
pub fn assert_has(output: &str, parts: &[&str]) {
    for part in parts {
        assert!(output.contains(part), "{part:?} is not in:\n{output}");
    }
}

pub fn names(list: &Value) -> Vec<&str> {
    items(list).iter().map(|item| text(&item["name"])).collect()
}
