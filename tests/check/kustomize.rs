//! kustomize's `helmCharts`, patches and generators.

use super::releases::RELEASE;
use super::values::HEAD;
use super::{RUNNERS, check_folder};
use crate::support::text;

const BASE: (&str, &str) = ("base/kustomization.yaml", "resources: [pool.yaml]");
const OVERLAY: (&str, &str) = ("prod/kustomization.yaml", "resources: [../base]\npatches: [{path: patch.yaml}]");

fn clean_pool() -> String {
    RUNNERS.replace("wrok", "work").replace("          limits:\n            memory: 4Gi\n", "")
}

#[test]
fn helm_charts_lay_inline_values_over_their_file() {
    let kustomization = "helmCharts:
- name: gha-runner-scale-set
  version: 0.10.1
  valuesFile: values.yaml
  valuesInline:
    minRunners: 5
    controllerServiceAccount: {name: arc, namespace: arc}
";
    let run = check_folder(&[
        ("kustomization.yaml", kustomization),
        ("values.yaml", &format!("{HEAD}minRunners: 1\nmaxRunners: 2\nlabels: {{a: b}}")),
    ]);
    assert_eq!(run.places(), ["kustomization.yaml:6 chart/refused!", "values.yaml:5 chart/dropped"]);
}

#[test]
fn a_base_is_checked_as_its_overlay_leaves_it() {
    let base = RELEASE.replace("    githubConfigSecret: gh\n", "    minRunners: 5\n");
    let patch = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: linux, namespace: ci},\n spec: {values: {githubConfigSecret: gh, maxRunners: 2}}}";
    let run = check_folder(&[BASE, ("base/pool.yaml", &base), OVERLAY, ("prod/patch.yaml", patch)]);
    assert_eq!((run.places(), run.counts()), (vec!["base/pool.yaml:8 chart/refused!".to_owned()], (1, 2)));
}

#[test]
fn a_misspelt_container_in_a_patch_gets_its_spelling() {
    let patch =
        "apiVersion: actions.github.com/v1alpha1\nkind: AutoscalingRunnerSet\nmetadata: {name: linux, namespace: ci}
spec: {template: {spec: {containers: [{name: runer, tty: true}]}}}";
    let run = check_folder(&[BASE, ("base/pool.yaml", &clean_pool()), OVERLAY, ("prod/patch.yaml", patch)]);
    let report = run.json();
    let slip =
        report["findings"].as_array().unwrap().iter().find(|found| found["rule"] == "api/patch-container").unwrap();
    assert_eq!((text(&slip["file"]), text(&slip["fix"])), ("prod/patch.yaml", "did you mean \"runner\"?"));
    let alone = check_folder(&[OVERLAY, ("prod/patch.yaml", patch)]);
    assert!(alone.code == 0 && alone.err.contains("a patch whose base is not among the inputs"), "{}", alone.err);
}

#[test]
fn inline_operations_and_images_keep_their_lines() {
    let overlay = "resources: [../base, .]
images: [{name: ghcr.io/actions/actions-runner, newName: example.com/Runner}]
patches:
- target: {kind: AutoscalingRunnerSet, name: lin.*}
  patch: |-
    - op: add
      path: /spec/template/spec/volumes/-
      value: {name: Cache, emptyDir: {}}
";
    let root = ("kustomization.yaml", "resources: [prod]");
    let run = check_folder(&[BASE, ("base/pool.yaml", &clean_pool()), root, ("prod/kustomization.yaml", overlay)]);
    assert_eq!(
        run.places(),
        ["prod/kustomization.yaml:2 node/image-reference!", "prod/kustomization.yaml:8 api/volume!"]
    );
}
