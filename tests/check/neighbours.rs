//! Pools read against the rest of their repository. Each finding stands beside the cases that must not draw it.

use super::check_folder;
use super::releases::{ACCOUNT, APPLICATION, RELEASE};
use super::values::HEAD;

const FLUX: &str = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: pools, namespace: flux}\nspec:\n";
const LEGACY: &str = "apiVersion: actions.summerwind.dev/v1alpha1\nkind: RunnerDeployment\nmetadata: {name: small, namespace: ci}\n\
                      spec: {template: {spec: {organization: acme, labels: [gpu]}}}\n---\n";

/// The rules of the findings, with a space between them.
fn rules(files: &[(&str, &str)]) -> String {
    let run = check_folder(files);
    assert_ne!(run.code, 2, "{}", run.err);
    run.places().iter().map(|place| place.split(' ').nth(1).unwrap()).collect::<Vec<_>>().join(" ")
}

fn controller(version: &str, values: &str) -> String {
    let head = RELEASE.split("  values:").next().unwrap();
    format!(
        "{}  values: {{{values}}}",
        head.replace("scale-set,", "scale-set-controller,").replace("0.12.1", version).replace("linux", "arc")
    )
}

#[test]
fn a_pool_is_held_against_the_controllers_nearest_to_it() {
    let pool = format!("{RELEASE}    controllerServiceAccount: {{name: arc-gha-rs-controller, namespace: ci}}");
    for (version, values, expected) in [
        ("0.12.0", "", ""),
        ("0.x", "", ""),
        ("0.13.0", "", "repo/controller"),
        ("0.12.1", "fullnameOverride: boss", "repo/controller"),
        ("0.12.1", "namespaceOverride: other", "repo/controller"),
        ("0.12.1", "flags: {watchSingleNamespace: other}", "repo/controller"),
        ("0.12.1", "serviceAccount: {name: '${ACCOUNT}'}", ""),
    ] {
        let (own, other) = (controller(version, values), controller("0.12.1", ""));
        assert_eq!(
            rules(&[("a/pool.yaml", &pool), ("a/arc.yaml", &own), ("b/arc.yaml", &other)]),
            expected,
            "{version} {values}"
        );
        assert_eq!(rules(&[("pools/pool.yaml", &pool), ("a/arc.yaml", &own), ("b/arc.yaml", &other)]), "");
    }
}

#[test]
fn a_rendered_controller_counts_as_its_release() {
    let deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, labels: {app.kubernetes.io/part-of: gha-rs-controller}},
        spec: {template: {spec: {containers: [{image: 'example.com/controller:0.12.0'}]}}}}";
    assert_eq!(rules(&[("pool.yaml", RELEASE), ("arc.yaml", deployment)]), "");
    assert_eq!(rules(&[("pool.yaml", RELEASE), ("arc.yaml", &deployment.replace("0.12", "0.13"))]), "repo/controller");
}

#[test]
fn a_dependency_in_the_controllers_namespace_is_meant_to_be_the_controller() {
    let waiting_for = |entries: &str| {
        rules(&[("pool.yaml", &format!("{RELEASE}  dependsOn: [{entries}]")), ("arc.yaml", &controller("0.12.1", ""))])
    };
    assert_eq!(waiting_for("{name: old}"), "repo/depends-on");
    assert_eq!(waiting_for("{name: arc}, {name: storage}") + &waiting_for("{name: storage, namespace: other}"), "");
}

#[test]
fn another_clusters_controller_is_not_the_pools() {
    let (old, old_pool) = (controller("0.11.0", ""), RELEASE.replace("0.12.1", "0.11.0"));
    let [first, second] = ["one", "two"].map(|name| old_pool.replace("linux", name));
    assert_eq!(
        rules(&[
            ("a/arc.yaml", &old),
            ("a/pool.yaml", &first),
            ("b/arc.yaml", &old),
            ("b/pool.yaml", &second),
            ("c/pool.yaml", RELEASE)
        ]),
        ""
    );
}

#[test]
fn a_secret_is_only_reported_for_a_contradiction_or_a_near_miss() {
    let pool = RELEASE.replace("Secret: gh", "Secret: github-login");
    let external = |metadata: &str, spec: &str| {
        format!(
            "{{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {{{metadata}}}, spec: {{{spec}}}}}"
        )
    };
    for (metadata, spec, expected) in [
        ("name: registry-password", "", ""),
        ("name: github-login", "dataFrom: [{}]", ""),
        ("name: github-login", "data: [{secretKey: a}], target: {template: {data: {github_token: x}}}", ""),
        (
            "name: github-login",
            "data: [{secretKey: github_token}], target: {template: {data: {token: x}}}",
            "cluster/secret",
        ),
        ("name: github-login", "target: {name: other}", "repo/reference"),
        ("name: github-logins", "", "repo/reference"),
        ("name: app", "data: [{secretKey: github_app_id}]", "repo/reference"),
        ("name: github-login, namespace: other", "", "repo/reference"),
        (
            "name: github-login, namespace: other, annotations: {reflector.v1.k8s.emberstack.com/reflection-allowed: 'true'}",
            "",
            "",
        ),
    ] {
        assert_eq!(
            rules(&[("pool.yaml", &pool), ("secret.yaml", &external(metadata, spec))]),
            expected,
            "{metadata} {spec}"
        );
    }
    let secret = external("name: github-login", "data: [{secretKey: github_token}]");
    let far =
        |metadata: &str| rules(&[("apps/ci/pool/pool.yaml", &pool), ("secrets/all.yaml", &external(metadata, ""))]);
    assert_eq!(far("name: github-logins, namespace: ci"), "repo/reference");
    assert_eq!(far("name: github-login-old, namespace: ci") + &far("name: github-login, namespace: other"), "");
    let listing =
        |resources| rules(&[("pool.yaml", &pool), ("secret.yaml", &secret), ("kustomization.yaml", resources)]);
    assert_eq!(listing("resources: [pool.yaml, secret.yaml, 'https://example.com/a', github.com/a/b]"), "");
    assert_eq!(listing("resources: [pool.yaml]"), "repo/reference");
    assert_eq!(listing("resources: [pool.yaml, secret.yaml, gone.yaml]"), "repo/kustomization");
    let reads_key = format!(
        "{RELEASE}  valuesFrom: [{{kind: Secret, name: github-login, valuesKey: token, targetPath: runnerGroup}}]"
    );
    assert_eq!(rules(&[("pool.yaml", &reads_key), ("secret.yaml", &secret)]), "repo/reference");
}

#[test]
fn a_flux_kustomization_is_an_overlay_and_may_miss_its_folder() {
    let patch =
        "  patches: [{target: {kind: HelmRelease}, patch: '[{op: add, path: /spec/values/maxRunners, value: -1}]'}]";
    let with =
        |spec: &str| rules(&[("apps/ci/pools/pool.yaml", RELEASE), ("cluster/pools.yaml", &format!("{FLUX}{spec}"))]);
    assert_eq!(with(&format!("  path: ./apps\n{patch}")), "chart/refused!");
    assert_eq!(with(&format!("  path: ./elsewhere\n{patch}")), "");
    assert_eq!(with("  path: ./apps/ci/poools"), "repo/path");
    assert_eq!(with("  path: ./apps/ci/pools\n  dependsOn: [{name: storage}]"), "");
    assert_eq!(with("  path: ./apps/ci/pools\n  dependsOn: [{name: pools, namespace: other}]"), "repo/depends-on");
}

#[test]
fn each_overlay_gives_a_release_its_own_values() {
    let release = format!("{RELEASE}  valuesFrom: [{{kind: ConfigMap, name: own}}]");
    let overlay = "resources: [../base]\nconfigMapGenerator: [{name: own, files: [values.yaml]}]";
    let run = check_folder(&[
        ("base/kustomization.yaml", "resources: [pool.yaml]"),
        ("base/pool.yaml", &release),
        ("dev/kustomization.yaml", overlay),
        ("dev/values.yaml", "maxRunners: 1"),
        ("prod/kustomization.yaml", overlay),
        ("prod/values.yaml", "scaleSetLabels: [a]"),
    ]);
    assert_eq!((run.places(), run.counts().0), (vec!["prod/values.yaml:1 chart/dropped".to_owned()], 2));
}

#[test]
fn one_application_in_two_folders_is_no_duplicate() {
    let application = format!(
        "{APPLICATION}      valuesObject: {{githubConfigUrl: 'https://github.com/acme', githubConfigSecret: gh, runnerScaleSetName: a, {ACCOUNT}}}"
    );
    assert_eq!(rules(&[("a/app.yaml", &application), ("b/app.yaml", &application)]), "");
    let other = application.replace("linux", "other");
    assert_eq!(rules(&[("a/app.yaml", &application), ("b/app.yaml", &other)]), "runner/duplicate-scale-set");
    assert_eq!(rules(&[("a/app.yaml", &application), ("b/app.yaml", &other.replace("acme", "other"))]), "");
}

#[test]
fn an_autoscaler_needs_its_pool_and_its_bounds() {
    for (metadata, spec, expected) in [
        ("namespace: ci", "scaleTargetRef: {name: small}, minReplicas: 0, maxReplicas: 1", ""),
        ("namespace: ci", "scaleTargetRef: {name: '${POOL}'}, minReplicas: '${MIN}'", ""),
        ("namespace: ci", "scaleTargetRef: {name: small}, minReplicas: 0", "repo/autoscaler"),
        (
            "namespace: ci",
            "scaleTargetRef: {name: small, kind: RunnerSet}, minReplicas: 0, maxReplicas: 1",
            "repo/autoscaler",
        ),
        ("namespace: other", "scaleTargetRef: {name: small}, minReplicas: 0, maxReplicas: 1", "repo/autoscaler"),
        ("", "scaleTargetRef: {name: small}, minReplicas: 0, maxReplicas: 1", "repo/autoscaler"),
        (
            "namespace: ci",
            "minReplicas: 0, maxReplicas: 1, metrics: [{type: PercentageRunnersBusy, scaleUpFactor: 2}]",
            "api/malformed!",
        ),
    ] {
        let autoscaler = format!(
            "{{apiVersion: actions.summerwind.dev/v1alpha1, kind: HorizontalRunnerAutoscaler, metadata: {{name: a, {metadata}}}, spec: {{{spec}}}}}"
        );
        assert_eq!(rules(&[("pool.yaml", &format!("{LEGACY}{autoscaler}"))]), expected, "{metadata} {spec}");
    }
}

#[test]
fn runs_on_is_judged_only_where_all_pools_are_known_to_serve_the_repository() {
    let with = |runs_on: &str, others: &[(&str, &str)]| {
        let workflow = format!("on: push\njobs:\n  a:\n    runs-on: {runs_on}");
        rules(&[&[("pool.yaml", RELEASE), (".github/workflows/a.yml", workflow.as_str())], others].concat())
    };
    for runs_on in
        ["Linux", "[linux]", "ubuntu-latest", "${{ matrix.os }}", "{group: a, labels: b}", "[self-hosted, macOS]"]
    {
        assert_eq!(with(runs_on, &[]), "", "{runs_on}");
    }
    for runs_on in ["old", "self-hosted", "[self-hosted, linux]", "{labels: [old]}", "linux\n    container: alpine"] {
        assert!(with(runs_on, &[]).starts_with("repo/"), "{runs_on}");
    }
    let remote = |url: &str| format!("[remote \"origin\"]\n\turl = {url}");
    assert_eq!(with("old", &[(".git/config", &remote("git@github.com:Acme/app.git"))]), "repo/runs-on");
    assert_eq!(with("old", &[(".git/config", &remote("https://github.com/other/app"))]), "");
    assert_eq!(with("old", &[("main.tf", "chart = \"gha-runner-scale-set\"")]), "");
    assert_eq!(with("old", &[("unnamed/values.yaml", HEAD)]), "");
    assert_eq!(with("[self-hosted, gpu]", &[("legacy.yaml", LEGACY)]), "");
}

#[test]
fn node_pools_beside_a_pool_show_a_near_miss_of_a_label() {
    let node_pool = "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: ci}, spec: {template: {metadata: {labels: {example.com/pool: ci-runners}}, spec: {requirements: []}}}}";
    let selecting = |label: &str| {
        let values = format!("{HEAD}template: {{spec: {{nodeSelector: {{example.com/pool: {label}}}}}}}");
        rules(&[("nodes/ci.yaml", node_pool), ("pools/values.yaml", &values)])
    };
    assert_eq!((selecting("ci-runners").as_str(), selecting("ci-runnres").as_str()), ("", "cluster/no-node-fits"));
}

#[test]
fn a_releases_own_fields_and_an_objects_own_labels_are_checked() {
    let misplaced = RELEASE.replace("  values:", "  value:") + "  values: {maxRunners: 1}";
    assert!(rules(&[("a.yaml", &misplaced)]).contains("api/unknown-field"));
    assert_eq!(rules(&[("a.yaml", &LEGACY.replace("namespace: ci", "labels: {team: a b}"))]), "api/label!");
    assert_eq!(rules(&[("a.yaml", &LEGACY.replace("small", "POOL_NAME"))]), "api/name");
    assert_eq!(rules(&[("a.yaml", &RELEASE.replace("0.12.1", "v0.27.6"))]), "chart/refused");
    assert_eq!(rules(&[("a.yaml", &RELEASE.replace("Secret: gh", "Secret: github_token"))]), "repo/reference");
    assert_eq!(rules(&[("a.yaml", &format!("{HEAD}labels: {{team: a b}}"))]), "api/label!");
}
