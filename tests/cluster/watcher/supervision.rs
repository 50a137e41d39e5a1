//! A watcher that cannot do its work must not look as if it did.

use std::process::Command;

use serde_json::{Value, json};

use super::fakes::{Fault, ScaleSet, TestEnv, condition, kubelet, labelled_pod};
use crate::support::{Cluster, Gate, Scratch, eventually, items};

const WRITE_FAILURES: &str = "runner_gate_write_failures_total";

fn ready_pool(env: &TestEnv) -> ScaleSet {
    let set = ScaleSet::new(&env.api, "linux", 1, &json!({}));
    set.reconcile(kubelet::start);
    env.await_condition("RunnerReport", "linux", "Ready", "True");
    set
}

#[track_caller]
fn await_retired(env: &TestEnv) {
    let report =
        env.await_object("RunnerReport", "linux", |report| condition(report, "Ready")["reason"] == "NotWatched");
    assert!(items(&report["status"]["conditions"]).iter().all(|it| it["status"] == "Unknown"), "{report}");
}

fn stop(gate: &Gate) {
    gate.signal("TERM");
    assert!(gate.wait().success());
}

/// Makes the reader of the command's standard error go away once the watcher has begun.
fn lose_the_log(command: &mut Command) {
    let mut shell = Command::new("/bin/bash");
    shell.args(["-c", r#"exec "$@" 2> >(exec /bin/sed -u '/"watching"/q')"#, "bash"]);
    shell.arg(command.get_program()).args(command.get_args()).current_dir(command.get_current_dir().unwrap());
    shell.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    *command = shell;
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn it_works_on_when_nobody_reads_its_log() {
    let env = TestEnv::empty(&Cluster::shared(), &json!({}));
    let gate = env.install.serve_with(lose_the_log);
    eventually("it watches", || gate.log().contains("\"watching\""));
    env.barrier();
    assert!(!gate.log().contains("\"removed\""), "the log was still read");
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn connections_that_are_dropped_silently_are_noticed_within_a_minute() {
    let env = TestEnv::new(&json!({}));
    env.proxy.inject(Fault::Hold, |call| !call.is_lease());
    let count = |name| env.gate.count(name, &[]);
    eventually("the metrics show it", || {
        count("runner_gate_watches_failing") > 0 && count("runner_gate_namespaces_unread") > 0
    });
    env.proxy.heal();
    env.barrier();
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn writes_that_fail_are_counted_from_zero() {
    let env = TestEnv::new(&json!({}));
    let set = ready_pool(&env);
    let page = env.gate.admin.get("/metrics").text;
    for series in [
        r#"write_failures_total{resource="runnerreports"}"#,
        r#"runner_failures_total{cause="ImageNotFound"}"#,
        r#"creation_failures_total{cause="InvalidPod"}"#,
        r#"removals_total{cause="ImageNotFound"}"#,
        r#"reviews_total{route="validate",kind="AutoscalingRunnerSet",outcome="denied"}"#,
        r#"findings_total{rule="api/volume-mount",severity="error"}"#,
    ] {
        assert!(page.contains(&format!("runner_gate_{series} 0\n")), "{series}");
    }
    assert_eq!(env.gate.count(WRITE_FAILURES, &[]), 0);

    env.api.delete("RoleBinding", &env.install.name);
    eventually("the right has gone", || !env.install.account.client.is_ok(&env.api.path("Pod")));
    kubelet::image_missing(&env.api, &set.runner(0));
    eventually("a write fails", || env.gate.count(WRITE_FAILURES, &[]) > 0);
    env.install.home.delete("RoleBinding", &format!("{}-own", env.install.name));
    eventually("so does the Lease", || env.gate.count(WRITE_FAILURES, &[("resource", "leases")]) > 0);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_pool_has_the_documented_number_of_series_which_two_can_share() {
    for (has_pool_label, expected) in [(true, 2 * 37), (false, 37)] {
        let env = TestEnv::new(&json!({"metrics": {"poolLabel": has_pool_label}}));
        ready_pool(&env);
        ScaleSet::new(&env.api, "second", 0, &json!({}));
        env.await_condition("RunnerReport", "second", "Ready", "True");
        let page = env.gate.admin.get("/metrics").text;
        assert_eq!(page.matches("namespace=").count(), expected, "{page}");
        assert_eq!(page.contains(",pool="), has_pool_label);
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn nothing_is_removed_while_the_mode_of_a_namespace_is_unknown() {
    for code in [403, 500] {
        let env = TestEnv::empty(&Cluster::shared(), &json!({}));
        let replica = env.another_replica_with(&[], |proxy| {
            proxy.inject(Fault::Status(code), |call| call.path.ends_with("/namespaces"));
        });
        env.api.create(&labelled_pod("stuck", &json!({})));
        kubelet::image_missing(&env.api, "stuck");
        env.await_event("Pod", "stuck", "WouldCleanUp", &[]);
        assert!(replica.removal_calls().is_empty());
        replica.await_metric("runner_gate_namespaces_unread", &[], 1);
        replica.proxy.heal();
        env.await_deletion("Pod", "stuck");
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_report_turns_unknown_when_its_namespace_leaves_the_list_or_its_system_is_switched_off() {
    for leaves_list in [true, false] {
        let env = TestEnv::new(&json!({}));
        ready_pool(&env);
        stop(&env.gate);
        let config = if leaves_list {
            // The upgrade that changes the list also takes away the Role.
            env.api.delete("RoleBinding", &env.install.name);
            json!({"namespaces": [env.install.name]})
        } else {
            json!({"namespaces": [env.api.namespace], "systems": {"scaleSets": false}})
        };
        let dir = Scratch::new();
        let config = dir.write("config.yaml", config.to_string());
        let _replica = env.another_replica(&["--config", config.to_str().unwrap()]);
        await_retired(&env);
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_report_is_unknown_for_as_long_as_its_namespace_is_not_selected() {
    let cluster = Cluster::shared();
    let api = cluster.namespace("runners");
    let select = |value: Value| {
        api.patch("Namespace", &api.namespace, &json!({"metadata": {"labels": {"example.com/gate": value}}}));
    };
    select(json!(api.namespace));
    let values = json!({"namespaces": [], "namespaceSelector": {"matchLabels": {"example.com/gate": api.namespace}}});
    let mut env = TestEnv::covering(&cluster, api.clone(), &values);
    env.start(&[]);
    ready_pool(&env);
    select(Value::Null);
    await_retired(&env);
    select(json!(api.namespace));
    env.await_condition("RunnerReport", "linux", "Ready", "True");
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn retire_turns_the_reports_of_one_install_unknown() {
    let env = TestEnv::new(&json!({}));
    ready_pool(&env);
    stop(&env.gate);
    assert!(env.retire("another").contains("Turned 0 reports"));
    assert!(env.retire(&env.install.name).contains("Turned 1 report "));
    await_retired(&env);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_deleted_certificate_secret_is_restored_and_no_other_can_be_made() {
    let env = TestEnv::new(&json!({"certificates": {"mode": "self"}}));
    let (home, name) = (&env.install.home, format!("{}-tls", env.install.name));
    let filled = || home.get("Secret", &name).map(|secret| secret["data"].clone()).filter(Value::is_object);
    let before = eventually("the Secret is filled", filled);
    eventually("the replica is ready", || env.gate.admin.is_ok("/readyz"));
    home.delete("Secret", &name);
    assert_eq!(eventually("the Secret is back", filled), before);

    let account = env.install.account.within(&home.namespace);
    let other = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "other"}});
    let path = format!("{}/other?fieldManager=test", account.path("Secret"));
    let applied = account.client.send("PATCH", &path, "application/apply-patch+yaml", other.to_string());
    assert_eq!((account.try_create(&other).code, applied.code), (403, 403));
}

impl TestEnv {
    /// Runs `retire` as the administrator, and returns what it prints.
    pub fn retire(&self, name: &str) -> String {
        let (cluster, dir) = (&self.install.cluster, Scratch::new());
        let mut command = Gate::command(dir.path());
        command.args(["retire", "-n", &self.install.name, "--name", name]).env("KUBECONFIG", &cluster.kubeconfig);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}
