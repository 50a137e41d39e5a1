//! Flux's HelmReleases and Argo CD's Applications.

use super::values::HEAD;
use super::{check, check_folder, folder, run_in};

pub const RELEASE: &str = "apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: linux, namespace: ci}
spec:
  chart: {spec: {chart: gha-runner-scale-set, version: 0.12.1}}
  values:
    githubConfigUrl: https://github.com/acme
    githubConfigSecret: gh
";
pub const ACCOUNT: &str = "controllerServiceAccount: {name: arc, namespace: arc}";
const MOUNT: &str =
    "    template: {spec: {containers: [{name: runner, image: a, volumeMounts: [{name: cache, mountPath: /c}]}]}}\n";
const COMMON: &str = "apiVersion: v1
kind: ConfigMap
metadata: {name: common}
data:
  values.yaml: |
    # For every pool.
    template:
      spec:
        volumes: [{name: cache, emptyDir: {medium: RAM}}]
";
pub const APPLICATION: &str = "apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: linux}
spec:
  sources:
  - {repoURL: https://example.com/git, ref: git}
  - chart: gha-runner-scale-set
    targetRevision: 0.14.2
    helm:
";

#[test]
fn a_helm_release_is_whole_unless_a_layer_cannot_be_read() {
    assert_eq!(check(format!("{RELEASE}{MOUNT}")).places(), ["<stdin>:9 api/volume-mount!"]);
    for (kind, note) in [("ConfigMap", "no ConfigMap \"common\""), ("Secret", "Secret \"common\" are not read")] {
        let run = check(format!("{RELEASE}{MOUNT}  valuesFrom: [{{kind: {kind}, name: common}}]"));
        assert!(run.places().is_empty() && run.err.contains(note), "{}", run.err);
    }
    let without_secret = RELEASE.replace("    githubConfigSecret: gh\n", "");
    assert_eq!(check(&without_secret).places(), ["<stdin>:7 chart/required"]);
    let token = "  valuesFrom: [{kind: Secret, name: a, valuesKey: b, targetPath: githubConfigSecret.github_token}]";
    assert_eq!(check(without_secret + token).places(), [""; 0]);
}

#[test]
fn values_from_a_config_map_keep_their_lines_and_are_reported_once() {
    let release = format!("{RELEASE}{MOUNT}  valuesFrom: [{{kind: ConfigMap, name: common}}]");
    let other = release.replace("linux", "other");
    let elsewhere = COMMON.replace("cache", "other");
    let run = check_folder(&[
        ("a/common.yaml", &elsewhere),
        ("b/common.yaml", COMMON),
        ("b/linux.yaml", &release),
        ("b/other.yaml", &other),
    ]);
    assert_eq!(run.places(), ["b/common.yaml:9 node/storage-medium!"]);
    assert_eq!(run.json()["findings"][0]["column"], 52);
}

#[test]
fn values_from_a_generated_config_map_are_read_from_their_file() {
    let release = format!("{RELEASE}  valuesFrom: [{{kind: ConfigMap, name: own}}]");
    let generator = "resources: [release.yaml]\nconfigMapGenerator: [{name: own, files: [values.yaml=own.yaml]}]";
    let run = check_folder(&[
        ("kustomization.yaml", generator),
        ("own.yaml", "scaleSetLabels: [a]"),
        ("release.yaml", &release),
    ]);
    assert_eq!((run.places(), run.counts().0), (vec!["own.yaml:1 chart/dropped".to_owned()], 1));
}

#[test]
fn the_source_of_a_chart_ref_gives_the_chart_and_its_version() {
    let release = RELEASE.replace(
        "chart: {spec: {chart: gha-runner-scale-set, version: 0.12.1}}",
        "chartRef: {kind: OCIRepository, name: arc}",
    ) + "    scaleSetLabels: [a]";
    let source = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: arc},
        spec: {url: 'oci://example.com/gha-runner-scale-set', ref: {tag: 0.13.0}}}";
    assert_eq!(check_folder(&[("a.yaml", &release), ("b.yaml", source)]).places(), ["a.yaml:9 chart/dropped"]);
    assert_eq!((check(&release).places().len(), check(&release).counts()), (0, (1, 0)));
}

#[test]
fn releases_of_other_charts_are_skipped() {
    let controller = RELEASE.replace("scale-set", "scale-set-controller").replace("githubConfig", "other");
    assert_eq!(check(controller).counts(), (0, 1));
    let manifests = APPLICATION.replace("chart: ", "path: apps/").replace("    helm:\n", "");
    assert_eq!(check(manifests).counts(), (0, 1));
}

#[test]
fn an_application_lays_files_values_and_parameters_over_each_other() {
    let helm = "      valueFiles: [$git/pools/linux.yaml]
      values: |
        maxRunners: 2
        runnerGroop: a
      parameters:
      - {name: minRunners, value: '3'}
      - {name: 'template.spec.containers[0].image', value: Bad}
      - {name: template.spec.nodeSelector.example\\.com/pool, value: ci}
";
    let file = format!(
        "{HEAD}maxRunners: 9\ntemplate: {{spec: {{dnsPolicy: x, containers: [{{name: runner, image: good}}]}}}}\n{ACCOUNT}"
    );
    let dir = folder(&[("apps/linux.yaml", &format!("{APPLICATION}{helm}")), ("pools/linux.yaml", &file)]);
    let expected = [
        "apps/linux.yaml:13 api/unknown-field",
        "apps/linux.yaml:15 chart/refused!",
        "apps/linux.yaml:16 node/image-reference!",
        "pools/linux.yaml:4 api/dns!",
    ];
    for arguments in [".", "apps/linux.yaml"] {
        let run = run_in(&dir, &format!("check -o json {arguments}"), "");
        assert_eq!((run.places(), run.counts().0), (expected.map(String::from).to_vec(), 1));
    }
}

#[test]
fn a_values_object_replaces_the_values_string() {
    let helm = "      values: 'minRunners: 1'\n      valuesObject: {githubConfigUrl: 'https://github.com/acme', githubConfigSecret: gh,";
    assert_eq!(check(format!("{APPLICATION}{helm} {ACCOUNT}}}")).places(), ["<stdin>:10 chart/dropped"]);
}

#[test]
fn an_application_set_is_checked_around_its_parameters() {
    let set = "apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
spec:
  template:
    metadata: {name: '{{ .name }}'}
    spec:
      destination: {namespace: '{{ .team }}'}
      source:
        chart: gha-runner-scale-set
        helm:
          valueFiles: ['$git/{{ .path }}/values.yaml']
          values: |
            githubConfigUrl: https://github.com/{{ .repository }}
            maxRunners: {{ .max }}
            nodeSelector: {}
";
    let run = check(set);
    assert_eq!(run.places(), ["<stdin>:15 api/unknown-field"]);
    assert!(run.err.contains("is not found, so it is not read"));
}

#[test]
fn a_broken_layer_is_a_failure_on_its_line() {
    let run = check(format!("{APPLICATION}      values: |\n        a: 1\n        b: c: hunter2\n"));
    assert!(run.code == 2 && run.err.contains("<stdin>:12") && !run.err.contains("hunter2"), "{}", run.err);
}

#[test]
fn a_reference_cannot_leave_the_repository() {
    let application = format!("{APPLICATION}      valueFiles: [$git/../outside.yaml, $git/link.txt]");
    let dir =
        folder(&[("repository/.git/HEAD", ""), ("repository/app.yaml", &application), ("outside.yaml", "private: 1")]);
    std::os::unix::fs::symlink("../outside.yaml", dir.join("repository/link.txt")).unwrap();
    let run = run_in(&dir, "check repository -o json", "");
    assert!(run.places().is_empty() && run.err.matches("is not found").count() == 2, "{}", run.err);
}

#[test]
fn damaged_releases_never_cause_a_panic() {
    const SCRAPS: [&str; 20] = [
        "\n",
        " ",
        "- ",
        ": ",
        "[",
        "{}",
        "[]",
        "null",
        "{{",
        "}}",
        "{{ if x }}",
        "{{ end }}",
        "${A}",
        "|",
        "'",
        "&a ",
        "*a",
        "é",
        "7",
        "\n---\n",
    ];
    let data = |name: &str| {
        crate::support::read(&crate::support::project_path(&format!("tests/data/check/gitops-repo/{name}.yaml")))
    };
    let mut samples =
        ["argo/app", "flux/helmrelease", "pools/dind/values", "pools/k8s/values", "pools/k8s/hook"].map(data).to_vec();
    samples.extend([COMMON.to_owned(), format!("{RELEASE}{MOUNT}  valuesFrom: [{{kind: ConfigMap, name: common}}]")]);
    let (dir, mut random) = (super::Scratch::new(), fastrand::Rng::with_seed(14));
    for index in 0..210 {
        let mut text = samples[index % samples.len()].clone();
        for _ in 0..random.usize(1..4) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(start + random.usize(..10));
            text.replace_range(start..end, random.choice(SCRAPS).unwrap());
        }
        dir.write(&format!("{}/{index}.yaml", index / samples.len()), text);
    }
    let run = run_in(&dir, "check . --fix -o json", "");
    assert!(run.code == 2 && run.counts().0 > 30, "{}", run.err);
    assert!(!run_in(&dir, "check . --fix", "").err.contains(": fixed "));
}
