//! `runner-gate try`.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::cluster::node::{Node, VERSION_LOG};
use crate::support::objects::{runner_job, scale_set, template, template_with};
use crate::support::{Api, Cluster, Gate, Process, Scratch, eventually, items, text};

const VALUES: &str = "
githubConfigUrl: https://github.invalid/acme
githubConfigSecret: github
runnerScaleSetName: linux
containerMode: {type: dind}
";

struct Env {
    api: Api,
    node: Node,
    dir: Scratch,
    kubeconfig: PathBuf,
}

impl Env {
    /// The namespace has the scale set `linux`, with these fields in its pod's `spec`.
    fn new(spec: &str) -> Self {
        let cluster = Cluster::shared();
        let api = cluster.namespace("try");
        api.create(&scale_set("linux", &template_with("", spec)));
        Self { node: Node::new(&api), api, dir: Scratch::new(), kubeconfig: cluster.kubeconfig.clone() }
    }

    fn start(&self, arguments: &[&str]) -> Process {
        let mut command = Gate::command(self.dir.path());
        command.args(["try", "-n", &self.api.namespace]).args(arguments).env("KUBECONFIG", &self.kubeconfig);
        Process::start(&mut command, self.dir.join("output"))
    }

    /// Asserts the exit code, the parts of the output, and that no pod is left. Returns the output.
    #[track_caller]
    fn expect(&self, process: &Process, code: i32, parts: &[&str]) -> String {
        let (status, output) = (process.wait(), process.log());
        assert_eq!(status.code(), Some(code), "{output}");
        assert_eq!(parts.iter().find(|part| !output.contains(**part)), None, "{output}");
        assert_eq!(self.node.pods(), [Value::Null; 0]);
        output
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn values_are_tried_before_their_first_install() {
    let env = Env::new("");
    env.dir.write("values.yaml", VALUES);
    let process = env.start(&["values.yaml"]);
    let pod = env.node.await_pod();
    let init: Vec<&str> = items(&pod["spec"]["initContainers"]).iter().map(|it| text(&it["name"])).collect();
    assert_eq!(init, ["init-dind-externals", "dind"]);
    assert_eq!(pod["metadata"]["labels"], json!({"runner-gate.io/trial-by": "try"}));
    assert_eq!(pod["spec"]["activeDeadlineSeconds"], 630);
    env.node.end(&pod, 0, VERSION_LOG);
    let creating = format!("Creating pod {} in namespace {}", text(&pod["metadata"]["name"]), env.api.namespace);
    let account = "\"linux-gha-rs-no-permission\" does not exist yet";
    env.expect(&process, 0, &[&creating, account, "dind ready", "runner 2.336.0 started", "linux can start runners"]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_failure_comes_with_its_cause_and_the_containers_log() {
    let env = Env::new("initContainers: [{name: warm, image: a}]");
    let process = env.start(&["linux"]);
    env.node.end(&env.node.await_pod(), 3, "\u{1b}[2Jno cache\n::add-mask::a ##[error]b\n");
    let output = env.expect(&process, 1, &["InitFailed: container warm", "no cache"]);
    assert!(!output.contains('\u{1b}') && !output.contains("##["), "{output}");

    let process = env.start(&["linux", "-o", "json"]);
    env.node.lack_image(&env.node.await_pod());
    let output = env.expect(&process, 1, &[]);
    let answer: Value = serde_json::from_str(&output[output.find("\n{").unwrap()..]).unwrap();
    assert_eq!([&answer["outcome"], &answer["cause"]], ["failed", "ImageNotFound"]);
    assert!(answer["phases"].is_object(), "{answer}");
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_runner_is_judged_by_its_log_and_a_command_by_its_exit_code() {
    let env = Env::new("");
    for (arguments, exit, log, code, said) in [
        (&["linux"][..], 0, "Must not run interactively with sudo", 1, "RunnerExitedEarly"),
        (&["linux", "--run", "docker info"], 0, "Server Version: 28", 0, "ran the command"),
        (&["linux", "--run", "docker info"], 7, "Cannot connect", 1, "exited with 7"),
    ] {
        let process = env.start(arguments);
        env.node.end(&env.node.await_pod(), exit, log);
        env.expect(&process, code, &[log, said]);
    }
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn the_pod_is_removed_after_a_signal_a_time_out_or_a_kill() {
    let env = Env::new("activeDeadlineSeconds: 1");
    for signal in ["INT", "TERM"] {
        let process = env.start(&["linux"]);
        env.node.await_pod();
        process.signal(signal);
        env.expect(&process, 2, &["interrupted"]);
    }
    let killed = env.start(&["linux"]);
    let created: jiff::Timestamp = text(&env.node.await_pod()["metadata"]["creationTimestamp"]).parse().unwrap();
    drop(killed);
    eventually("the pod's deadline has passed", || jiff::Timestamp::now().duration_since(created).as_secs() >= 3);
    env.expect(&env.start(&["linux", "--timeout", "1s"]), 2, &["an earlier try left behind", "the time was up"]);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn what_cannot_be_tried_is_refused_with_the_reason() {
    let mut env = Env::new("serviceAccountName: absent");
    env.expect(&env.start(&["linux"]), 1, &["DependencyMissing", "absent"]);
    env.expect(&env.start(&["linx"]), 2, &["did you mean \"linux\"?"]);
    env.dir.write("job.json", runner_job("build", &template("")).to_string());
    env.expect(&env.start(&["job.json"]), 2, &["only for ARC's scale sets"]);
    env.dir.write(
        "two.yaml",
        ["a", "b"].map(|name| scale_set(name, &template("name: other")).to_string()).join("\n---\n"),
    );
    env.expect(&env.start(&["two.yaml"]), 2, &["--pool"]);
    env.expect(&env.start(&["two.yaml", "--pool", "b"]), 1, &["b cannot start runners", "no container is named"]);

    let rights = json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["create", "get"]});
    env.api.create(&json!({"kind": "Role", "metadata": {"name": "a"}, "rules": [rights]}));
    let (role, subject) = (json!({"kind": "Role", "name": "a"}), json!({"kind": "ServiceAccount", "name": "default"}));
    env.api.create(&json!({"kind": "RoleBinding", "metadata": {"name": "a"}, "roleRef": role, "subjects": [subject]}));
    let cluster = Cluster::shared();
    env.kubeconfig = cluster.kubeconfig_for(&cluster.token(&env.api.namespace, "default"), "", &cluster.address);
    env.dir.write("values.yaml", VALUES);
    env.expect(&env.start(&["values.yaml"]), 2, &["delete pods, get pods/log; nothing was created"]);
}
