//! A scale set's own settings, and the objects that they name.

use super::*;

/// A valid scale set, with these fields merged in.
fn pool(fields: &str) -> Value {
    let mut pool = yaml(
        "{metadata: {name: linux, labels: {app.kubernetes.io/version: 0.14.2}}, \
          spec: {githubConfigUrl: 'https://github.com/acme', githubConfigSecret: github}}",
    );
    pool["spec"]["template"] = spec("");
    json_patch::merge(&mut pool, &yaml(&format!("{{{fields}}}")));
    pool
}

fn validation(fields: &str) -> ValidationRequest {
    request(Kind::AutoscalingRunnerSet, pool(fields))
}

fn judged(fields: &str) -> Vec<String> {
    graded(&validation(fields).findings(&Config::default()))
}

/// The findings when the cluster has just these objects of `kind`, and nothing is known of other kinds.
fn beside(fields: &str, kind: Kind, objects: &[Value]) -> Vec<Finding> {
    with_lookups(&validation(fields), |lookup| (lookup.kind() == kind).then(|| objects.to_vec()))
}

#[test]
fn its_settings_are_judged() {
    assert_eq!(judged("spec: {minRunners: 2, maxRunners: 2}"), [""; 0]);
    assert_eq!(judged("spec: {minRunners: 3, maxRunners: 2}"), ["error runner/count spec.minRunners"]);
    assert_eq!(judged("spec: {githubConfigUrl: github.com/acme}"), ["error runner/github-url spec.githubConfigUrl"]);
    assert_eq!(judged("spec: {githubConfigUrl: null}"), ["warning runner/github-url spec.githubConfigUrl"]);
    let ignoring = "spec: {minRunners: 3, maxRunners: 2, template: {metadata: {annotations: {runner-gate.io/ignore: runner/count}}}}";
    assert_eq!(judged(ignoring), [""; 0]);
}

#[test]
fn a_runner_is_judged_by_its_age_where_github_runs_the_server() {
    let running = |tag: &str, host: &str| {
        let runner =
            format!("{{name: runner, image: 'ghcr.io/actions/actions-runner:{tag}', command: [/home/runner/run.sh]}}");
        validation(&format!(
            "spec: {{githubConfigUrl: 'https://{host}/acme', template: {{spec: {{containers: [{runner}]}}}}}}"
        ))
    };
    let on = |day: &str, tag: &str, host: &str| {
        running(tag, host).at(format!("{day}T12:00:00Z").parse().unwrap()).findings(&Config::default())
    };
    assert_eq!(on("2026-07-04", "2.334.0", "github.com"), []);
    let findings = on("2026-07-05", "2.334.0", "github.com");
    assert_eq!(graded(&findings), ["warning runner/version spec.template.spec.containers[0].image"]);
    assert!(findings[0].message.starts_with("runner 2.334 is 75 days old"));
    assert!(on("2027-06-01", "2.340.0", "acme.ghe.com")[0].message.contains("about 168 days"));
    for (tag, host) in [("2.311.0", "git.example.com"), ("2.344.0", "github.com"), ("latest", "github.com")] {
        assert_eq!(on("2027-06-01", tag, host), []);
    }
    let undated = |tag| running(tag, "github.com").findings(&Config::default()).len();
    assert_eq!(["2.311.0", "2.336.0"].map(undated), [1, 0]);
}

#[test]
fn edited_labels_draw_a_warning() {
    let with = |labels: &str| validation(&format!("spec: {{runnerScaleSetLabels: {labels}}}"));
    let update = |old, new| {
        let mut update = with(new);
        update.old = Some(with(old).new);
        graded(&update.findings(&Config::default()))
    };
    for (old, new) in [("[a]", "[a, b]"), ("null", "[a]"), ("[a]", "null")] {
        assert_eq!(update(old, new), ["warning runner/scale-set-labels spec.runnerScaleSetLabels"]);
    }
    assert_eq!([update("[a, b]", "[B, a]"), update("null", "[]")], [[""; 0]; 2]);
    assert_eq!(with("[a]").findings(&Config::default()), []);
}

#[test]
fn names_leave_room_for_what_is_added_to_them() {
    let with_hooks = |length: usize| {
        let runner = "{name: runner, image: a, env: [{name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: a}]}";
        judged(&format!(
            "metadata: {{name: {}}}, spec: {{template: {{spec: {{containers: [{runner}]}}}}}}",
            "a".repeat(length)
        ))
    };
    assert_eq!([35, 36].map(with_hooks), [vec![], vec!["warning runner/workflow-pod-name metadata.name"]]);
    let runner_set = |length: usize| found(Kind::RunnerSet, &format!("metadata: {{name: {}}}", "a".repeat(length)));
    assert_eq!([46, 47].map(runner_set), [vec![], vec!["runner/name-too-long metadata.name"]]);
}

#[test]
fn an_update_is_denied_for_a_new_fault_in_the_settings_and_asks_only_when_it_changes_something() {
    let update = |old: &str, new: &str| ValidationRequest { old: Some(validation(old).new), ..validation(new) };
    let inverted = "spec: {minRunners: 3, maxRunners: 2}";
    assert!(update("", inverted).findings(&Config::default())[0].is_error());
    assert!(!update(inverted, "spec: {minRunners: 3, maxRunners: 1}").findings(&Config::default())[0].is_error());
    assert_eq!(update("", "metadata: {finalizers: [a.example.com/b]}").lookups(), []);
    assert!(
        update("", "spec: {githubConfigSecret: other}")
            .lookups()
            .contains(&Lookup::Named(Kind::Secret, "other".to_owned()))
    );
}

#[test]
fn its_credentials_and_certificate_are_looked_up() {
    let problem = |fields: &str, kind: Kind, keys: &[&str]| {
        let object = json!({"data": keys.iter().map(|key| (*key, "")).collect::<Value>()});
        beside(fields, kind, &[object]).iter().map(|finding| finding.message.clone()).collect::<Vec<_>>().join(" | ")
    };
    assert_eq!(places(&beside("", Kind::Secret, &[])), ["cluster/secret spec.githubConfigSecret"]);
    assert_eq!(beside("spec: {vaultConfig: {type: azure_key_vault}}", Kind::Secret, &[]), []);
    assert_eq!(problem("", Kind::Secret, &["github_token"]), "");
    assert_eq!(problem("", Kind::Secret, &["token"]), "Secret \"github\" has no key \"github_token\"");
    let app = ["github_app_id", "github_app_installation_id", "github_app_private_key"];
    assert_eq!(problem("", Kind::Secret, &app), "");
    assert_eq!(problem("", Kind::Secret, &app[..2]), "Secret \"github\" has no key \"github_app_private_key\"");
    let proxy = "spec: {proxy: {https: {credentialSecretRef: proxy}}}";
    assert_eq!(problem(proxy, Kind::Secret, &["github_token", "username"]), "Secret \"proxy\" has no key \"password\"");
    let tls = "spec: {githubServerTLS: {certificateFrom: {configMapKeyRef: {name: ca, key: ca.crt}}}}";
    assert_eq!(problem(tls, Kind::ConfigMap, &["ca.pem"]), "ConfigMap \"ca\" has no key \"ca.crt\"");
}

#[test]
fn a_namesake_clashes_only_at_the_same_url_and_group() {
    let clashes = |other: &str| !beside("", Kind::AutoscalingRunnerSet, &[pool(other)]).is_empty();
    assert!(clashes(
        "metadata: {namespace: other}, spec: {githubConfigUrl: 'https://GitHub.com/Acme/', runnerGroup: Default}"
    ));
    assert!(!clashes("metadata: {namespace: ci}"));
    for spec in ["runnerGroup: gpu", "runnerScaleSetName: other", "githubConfigUrl: 'https://github.com/acme/app'"] {
        assert!(!clashes(&format!("metadata: {{namespace: other}}, spec: {{{spec}}}")), "{spec}");
    }
}

#[test]
fn the_controllers_version_must_fit() {
    let controller = |tag: &str, argument: &str| {
        json!({
            "metadata": {"labels": {"app.kubernetes.io/version": "0.13.0"}},
            "spec": {"containers": [{"image": format!("example.com/arc:{tag}"), "args": [argument]}]},
        })
    };
    let warns = |version: &str, controllers: &[Value]| {
        !beside(&format!("metadata: {{labels: {{app.kubernetes.io/version: {version}}}}}"), Kind::Pod, controllers)
            .is_empty()
    };
    for (version, tag, expected) in [
        ("0.14.2", "0.14.0", false),
        ("0.14.2", "0.13.1", true),
        ("0.9.2", "0.9.3", true),
        ("0.14.2", "canary-1", false),
        ("0.14.2", "mirrored", true),
        ("null", "0.14.2", true),
    ] {
        assert_eq!(warns(version, &[controller(tag, "")]), expected, "{version} {tag}");
    }
    assert!(!warns("0.14.2", &[]));
    assert!(!warns("0.14.2", &[controller("0.13.1", ""), controller("0.14.2", "")]));
    assert!(!warns("0.14.2", &[controller("0.13.1", "--watch-single-namespace=other")]));
}

#[test]
fn leftovers_come_with_the_command_that_frees_them() {
    let release = "metadata: {annotations: {actions.github.com/cleanup-no-permission-service-account-name: a, \
                   actions.github.com/cleanup-github-secret-name: b, actions.github.com/cleanup-manager-role-name: 'c; reboot'}}";
    assert_eq!(beside(release, Kind::ServiceAccount, &[json!({})]), []);
    let findings =
        beside(release, Kind::ServiceAccount, &[yaml("metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}")]);
    assert_eq!(graded(&findings), ["warning cluster/terminating metadata.name"]);
    assert!(
        findings[0].fix.contains("kubectl -n ci patch serviceaccount/a secret/b --type=merge"),
        "{}",
        findings[0].fix
    );
}
