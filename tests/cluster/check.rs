//! `check --cluster`, and `check`'s reading of manifests against kubectl and the API server.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Cluster, Gate, Scratch, free_port, items, project_path, read, text};

const SCALE_SET: &str = "
apiVersion: actions.github.com/v1alpha1
kind: AutoscalingRunnerSet
metadata: {name: linux}
spec:
  template:
    spec:
      serviceAccountName: absent
      containers:
      - name: runner
        image: example.com/runner:1
        securityContext: {privileged: true}
        envFrom: [{configMapRef: {name: absent}}]
        env:
        - {name: A, valueFrom: {secretKeyRef: {name: app, key: token}}}
        - {name: B, valueFrom: {secretKeyRef: {name: app, key: tokne}}}
";

/// The exit code and the JSON report.
fn check(manifest: &str, kubeconfig: &Path, arguments: &[&str]) -> (i32, Value) {
    let dir = Scratch::new();
    let mut command = Gate::command(dir.path());
    command.arg("check").arg(dir.write("set.yaml", manifest)).args(["-o", "json", "--cluster", "--kubeconfig"]);
    let output = command.arg(kubeconfig).args(arguments).output().unwrap();
    (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap())
}

fn findings(report: &Value) -> Vec<String> {
    let line = |found: &Value| format!("{} {} {}", found["line"], text(&found["severity"]), text(&found["rule"]));
    items(&report["findings"]).iter().map(line).collect()
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn the_cluster_adds_its_refusals_and_what_it_lacks() {
    let cluster = Cluster::shared();
    let api = cluster.namespace("check");
    let baseline = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}});
    api.patch("Namespace", &api.namespace, &baseline);
    api.create(&json!({"kind": "Secret", "metadata": {"name": "app"}, "stringData": {"token": "hunter2"}}));
    let expected = [
        "8 warning cluster/service-account",
        "12 error cluster/pod-security",
        "13 warning cluster/config-map",
        "16 warning cluster/secret",
    ];

    let (code, report) = check(SCALE_SET, &cluster.kubeconfig, &["-n", &api.namespace]);
    assert_eq!((code, findings(&report)), (1, expected.map(String::from).to_vec()), "{report:#}");
    assert!(!report.to_string().contains("hunter2") && !report.to_string().contains("aHVudGVyMg"));

    let own_namespace = SCALE_SET.replace("{name: linux}", &format!("{{name: linux, namespace: {}}}", api.namespace));
    assert_eq!(findings(&check(&own_namespace, &cluster.kubeconfig, &["-n", "default"]).1), expected);
    assert_eq!(api.list("Pod"), [Value::Null; 0]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_new_pool_passes_with_the_objects_that_come_with_it() {
    let cluster = Cluster::shared();
    let api = cluster.namespace("check");
    let arguments = ["--strict", "-n", &api.namespace];
    let case = |name: &str| read(&project_path(&format!("tests/data/check/values/{name}.yaml")));
    let (code, report) = check(&case("github-secret-missing"), &cluster.kubeconfig, &arguments);
    assert_eq!((code, findings(&report)), (1, vec!["2 warning cluster/secret".to_owned()]), "{report:#}");

    let secret = "\n---\n{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {name: gh}}";
    let pool = case("storage-class-missing") + secret;
    let (_, report) = check(&pool, &cluster.kubeconfig, &arguments);
    assert_eq!(findings(&report), ["8 warning cluster/storage-class"], "{report:#}");
    let class = "\n---\n{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: no-such-class}}";
    let (code, report) = check(&(pool + class), &cluster.kubeconfig, &arguments);
    assert_eq!(code, 0, "{report:#}");
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_missing_permission_narrows_the_check_and_says_so() {
    let cluster = Cluster::shared();
    let api = cluster.namespace("check");
    let kubeconfig =
        cluster.kubeconfig_for(&cluster.token(&api.namespace, "default"), &api.namespace, &cluster.address);
    let (code, report) = check(SCALE_SET, &kubeconfig, &[]);
    assert_eq!((code, findings(&report)), (0, Vec::new()));
    let notes = report["notes"].to_string();
    assert!(notes.contains("no dry run") && notes.contains("no look-up of app"), "{notes}");
    assert_eq!(check(SCALE_SET, &kubeconfig, &["--strict"]).0, 1);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn without_an_answer_the_built_in_rules_still_report() {
    let cluster = Cluster::shared();
    let broken = SCALE_SET.replace("example.com/runner:1", "Bad");
    for (address, cause) in [(cluster.address.clone(), "401"), (format!("127.0.0.1:{}", free_port()), "cannot reach")] {
        let (code, report) = check(&broken, &cluster.kubeconfig_for("expired", "default", &address), &[]);
        assert_eq!((code, findings(&report)), (2, vec!["11 error node/image-reference".to_owned()]));
        assert!(text(&report["failures"][0]["message"]).contains(cause), "{report:#}");
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn what_kubectl_gets_back_is_as_clean_as_what_went_in() {
    let cluster = Cluster::shared();
    let (api, dir) = (cluster.namespace("check"), Scratch::new());
    let file = dir.write("all.yaml", read(&project_path("tests/data/check/every-kind.yaml")));
    let created = cluster.kubectl(&["create", "-n", &api.namespace, "--validate=strict", "-f", file.to_str().unwrap()]);
    assert!(created.status.success(), "{}", String::from_utf8_lossy(&created.stderr));
    let kinds = "autoscalingrunnersets,ephemeralrunnersets,ephemeralrunners,runners,runnerreplicasets,\
                 runnerdeployments,runnersets,taskruns,pipelineruns,jobs,pods";
    for format in ["yaml", "json"] {
        let list = cluster.kubectl(&["get", kinds, "-n", &api.namespace, "--show-managed-fields", "-o", format]).stdout;
        let output = Gate::command(dir.path()).arg("check").arg(dir.write("list", list)).output().unwrap();
        assert_eq!(
            String::from_utf8_lossy(&output.stdout),
            "Checked 11 objects and skipped 1: 0 errors, 0 warnings.\n"
        );
    }
}

/// The reader's own tests hold it to the same table.
#[test]
#[ignore = "needs tests/cluster.sh"]
fn the_table_of_values_is_what_kubectl_reads() {
    let (cluster, dir) = (Cluster::shared(), Scratch::new());
    for line in read(&project_path("tests/data/check/kubectl-values.jsonl")).lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let file = dir.write("case.yaml", format!("apiVersion: x/v1\nkind: K\nvalue: {}\n", text(&case["yaml"])));
        let output =
            cluster.kubectl(&["patch", "--local", "--type=merge", "-p={}", "-o=json", "-f", file.to_str().unwrap()]);
        let value = serde_json::from_slice::<Value>(&output.stdout).ok().map(|mut object| object["value"].take());
        assert_eq!(value.as_ref(), case.get("json"), "{line}");
    }
}
