//! `check` on a repository of values files, from the start of the process to its end.

use crate::measure::{Targets, milliseconds, percentile, table};
use crate::support::{Gate, Scratch};

const FILES: usize = 1000;
const RUNS: usize = 9;

/// Every tenth file has a mistake. The modes take turns.
fn values(index: usize) -> String {
    let mode = ["dind", "kubernetes", "kubernetes-novolume", "''"][index % 4];
    let volume = if index.is_multiple_of(10) { "cahce" } else { "cache" };
    format!(
        "# The pool of team {index}.
githubConfigUrl: https://github.com/example
githubConfigSecret: github-app
runnerScaleSetName: team-{index}
minRunners: 1
maxRunners: 20
containerMode:
  type: {mode}
  kubernetesModeWorkVolumeClaim:
    accessModes: [ReadWriteOnce]
    resources: {{requests: {{storage: 10Gi}}}}
template:
  metadata:
    labels: {{team: team-{index}}}
  spec:
    securityContext: {{fsGroup: 1001}}
    nodeSelector: {{kubernetes.io/arch: amd64, example.com/pool: ci}}
    tolerations:
      - {{key: ci, operator: Exists, effect: NoSchedule}}
    containers:
      - name: runner
        image: registry.example.com/ci/runner:1.{index}
        command: [/home/runner/run.sh]
        env:
          - {{name: CACHE, value: /cache}}
          - name: API_TOKEN
            valueFrom: {{secretKeyRef: {{name: api, key: token}}}}
        resources:
          requests: {{cpu: '2', memory: 4Gi}}
          limits: {{memory: 8Gi}}
        volumeMounts:
          - {{name: {volume}, mountPath: /cache}}
    volumes:
      - {{name: cache, emptyDir: {{}}}}
"
    )
}

pub fn run(targets: &mut Targets) {
    let dir = Scratch::new();
    for index in 0..FILES {
        dir.write(&format!("pools/team-{index}/values.yaml"), values(index));
    }
    let summary = format!("Checked {FILES} objects: {} errors, 0 warnings.\n", FILES / 10);
    let once = || {
        let output = Gate::command(dir.path()).args(["check", "."]).output().unwrap();
        assert!(output.stdout.ends_with(summary.as_bytes()), "{}", String::from_utf8_lossy(&output.stdout));
    };
    let samples: Vec<f64> = (0..RUNS).map(|_| milliseconds(once)).collect();
    let [median, slowest] = [50, 100].map(|percent| percentile(samples.iter().copied(), percent));
    table(&["Values files", "Median ms", "Slowest ms"]);
    println!("| {FILES} | {median:.0} | {slowest:.0} |");
    targets.at_most("check of 1,000 values files, median ms", median, 1000.0);
}
