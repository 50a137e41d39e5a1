//! CI systems that are known only by a label on their pods. To add one, add its row and run `manifests/render.sh`.

pub struct Preset {
    /// Its name under `presets` in the config.
    pub name: &'static str,
    /// The key of the label that marks its pods.
    pub label: &'static str,
    /// The containers without which a job cannot run. Empty if the system does not give them fixed names.
    pub essential_containers: &'static [&'static str],
    /// Whether each of its pods belongs to a Job, which is followed too.
    pub follows_jobs: bool,
}

const fn row(name: &'static str, label: &'static str, essential_containers: &'static [&'static str]) -> Preset {
    Preset { name, label, essential_containers, follows_jobs: false }
}

pub const ALL: &[Preset] = &[
    row("gitlab", "job.runner.gitlab.com/pod", &["build", "helper"]),
    Preset { follows_jobs: true, ..row("buildkite", "buildkite.com/job-uuid", &["checkout", "agent"]) },
    row("argo", "workflows.argoproj.io/workflow", &["wait"]),
    row("jenkins", "jenkins/label", &["jnlp"]),
    row("woodpecker", "woodpecker-ci.org/task-uuid", &[]),
];

pub const NAMES: [&str; ALL.len()] = {
    let (mut names, mut index) = ([""; ALL.len()], 0);
    while index < ALL.len() {
        names[index] = ALL[index].name;
        index += 1;
    }
    names
};
