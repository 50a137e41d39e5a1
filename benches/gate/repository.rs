//! How the time of `check` grows with a repository, in the shapes where each pool could be held against every other.

use std::fmt::Write as _;

use crate::measure::{Targets, milliseconds, percentile, table};
use crate::support::{Gate, Scratch};

const POOLS: [usize; 2] = [2000, 4000];
const RUNS: usize = 5;

type Shape = fn(&Scratch, usize);

fn release(index: usize, more: &str) -> String {
    format!(
        "apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {{name: pool-{index}, namespace: ci}}
spec:
  chart: {{spec: {{chart: gha-runner-scale-set, version: 0.14.2}}}}
  values: {{githubConfigUrl: 'https://github.com/example', githubConfigSecret: github-app, minRunners: 1}}
{more}
"
    )
}

/// One overlay with a patch for each pool of its base.
fn many_patches(dir: &Scratch, pools: usize) {
    let (mut base, mut overlay) = ("resources:\n".to_owned(), "resources: [../base]\npatches:\n".to_owned());
    for index in 0..pools {
        dir.write(&format!("base/pool-{index}.yaml"), release(index, ""));
        writeln!(base, "- pool-{index}.yaml").unwrap();
        writeln!(overlay, "- target: {{kind: HelmRelease, name: pool-{index}}}").unwrap();
        writeln!(overlay, "  patch: '[{{op: add, path: /spec/values/maxRunners, value: 9}}]'").unwrap();
    }
    dir.write("base/kustomization.yaml", base);
    dir.write("prod/kustomization.yaml", overlay);
}

/// A folder for each pool, with a ConfigMap of the same name as all the others.
fn same_named_config_maps(dir: &Scratch, pools: usize) {
    let values = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: values, namespace: ci}\ndata: {values.yaml: 'maxRunners: 9'}";
    for index in 0..pools {
        dir.write(&format!("{index}/pool.yaml"), release(index, "  valuesFrom: [{kind: ConfigMap, name: values}]"));
        dir.write(&format!("{index}/values.yaml"), values);
    }
}

fn median_seconds(shape: Shape, pools: usize) -> f64 {
    let dir = Scratch::new();
    shape(&dir, pools);
    let once = || {
        let output = Gate::command(dir.path()).args(["check", ".", "--strict"]).output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && said.starts_with(&format!("Checked {pools} objects")), "{said}");
    };
    percentile((0..RUNS).map(|_| milliseconds(once)), 50) / 1000.0
}

pub fn run(targets: &mut Targets) {
    table(&["Shape", "2,000 pools, s", "4,000 pools, s", "Growth"]);
    for (name, shape) in [("many patches", many_patches as Shape), ("same-named ConfigMaps", same_named_config_maps)] {
        let [half, whole] = POOLS.map(|pools| median_seconds(shape, pools));
        println!("| {name} | {half:.2} | {whole:.2} | {:.1} |", whole / half);
        targets.at_most(&format!("check of 4,000 pools with {name}, s"), whole, 5.0);
        // Twice is linear, and four times quadratic. The rest is room for noise.
        targets.at_most(&format!("growth from 2,000 pools with {name}"), whole / half, 2.8);
    }
}
