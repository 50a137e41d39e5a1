//! The real binary, running as `dev` or `serve` on ports of its own choice.

use std::ops::Deref;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::Value;

use super::{
    Client, Process, Release, Scratch, documents, eventually, eventually_within, items, project_path, read, text,
};

/// The variables that have a fixed value in a default install.
static ENVIRONMENT: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let objects = documents(&read(&project_path("manifests/install.yaml")));
    let deployment = objects.iter().find(|object| object["kind"] == "Deployment").expect("a Deployment is installed");
    let variables = items(&deployment["spec"]["template"]["spec"]["containers"][0]["env"]).iter();
    variables.filter_map(|it| Some((text(&it["name"]).to_owned(), it["value"].as_str()?.to_owned()))).collect()
});

/// A running server. It derefs to its [`Process`] for the log and signals, and shows its log when a test fails.
pub struct Gate {
    process: Process,
    /// The `host:port` of the HTTPS listener.
    pub address: String,
    pub admin_address: String,
    pub admin: Client,
    https: Option<Client>,
    /// Its working directory.
    pub dir: Scratch,
}

impl Gate {
    /// `dev` with this config file, which may be empty.
    pub fn dev(config: &str) -> Self {
        Self::dev_with(config, |_| ())
    }

    /// `dev`, after `adjust` has added flags or variables.
    pub fn dev_with(config: &str, adjust: impl FnOnce(&mut Command)) -> Self {
        let mut gate = Self::start("dev", config, adjust);
        if gate.dir.join("certs/ca.crt").exists() {
            gate.trust(&read(&gate.dir.join("certs/ca.crt")), None);
        }
        gate
    }

    /// Runs the subcommand in a new folder and waits until it listens. The harness sets its options
    /// through variables, so flags from `adjust` win.
    pub fn start(subcommand: &str, config: &str, adjust: impl FnOnce(&mut Command)) -> Self {
        Self::start_binary(&Release::built().binary, subcommand, config, adjust)
    }

    pub fn start_binary(binary: &Path, subcommand: &str, config: &str, adjust: impl FnOnce(&mut Command)) -> Self {
        let dir = Scratch::new();
        let mut command = isolated(binary, dir.path());
        command.envs(ENVIRONMENT.iter().cloned());
        command.arg(subcommand).env("RUNNER_GATE_CONFIG", dir.write("config.yaml", config));
        command.env("RUNNER_GATE_LISTEN", "127.0.0.1:0").env("RUNNER_GATE_ADMIN_LISTEN", "127.0.0.1:0");
        command.env("RUNNER_GATE_LOG_FORMAT", "json");
        adjust(&mut command);
        let process = Process::start(&mut command, dir.join("log"));
        let line = eventually("runner-gate listens", || {
            assert_eq!(process.exited(), None, "runner-gate ended:\n{}", process.log());
            records(&process.log()).into_iter().find(|record| record["message"] == "listening").ok_or(process.log())
        });
        let (address, admin_address) = (text(&line["https"]).to_owned(), text(&line["admin"]).to_owned());
        Self { process, address, admin: Client::plain(&admin_address), admin_address, https: None, dir }
    }

    /// The binary, cut off from the environment: it finds no kubeconfig, cluster or proxy of this machine.
    pub fn command(dir: &Path) -> Command {
        isolated(&Release::built().binary, dir)
    }

    /// Sets what [`Gate::https`] trusts.
    pub fn trust(&mut self, ca_pem: &str, server_name: Option<&str>) {
        self.https = Some(Client::tls(&self.address, ca_pem, server_name));
    }

    #[track_caller]
    pub fn https(&self) -> &Client {
        self.https.as_ref().expect("this server made its own certificate: call `trust` first")
    }

    /// The `response` to an AdmissionReview, which must carry the request's uid.
    #[track_caller]
    pub fn review(&self, route: &str, review: &Value) -> Value {
        let mut answer = self.https().post(route, review).ok();
        assert_eq!(answer["kind"], "AdmissionReview");
        assert_eq!(answer["apiVersion"], "admission.k8s.io/v1");
        assert_eq!(answer["response"]["uid"], review["request"]["uid"]);
        answer["response"].take()
    }

    /// The log's lines, each as one flat JSON object.
    pub fn records(&self) -> Vec<Value> {
        records(&self.log())
    }

    /// How many of the log's lines have this message.
    pub fn logged(&self, message: &str) -> usize {
        self.records().iter().filter(|record| record["message"] == message).count()
    }

    #[track_caller]
    pub fn await_logged(&self, message: &str, limit: Duration) {
        eventually_within(limit, &format!("it logs {message:?}"), || self.logged(message) > 0);
    }

    /// The sum of this metric's series that have all these labels; 0 if there is none.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let page = self.admin.get("/metrics").text;
        let samples = page.lines().filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '));
        let matches = |series: &str| {
            let has = |(key, value): &(&str, &str)| {
                ['{', ','].iter().any(|before| series.contains(&format!("{before}{key}=\"{value}\"")))
            };
            (series.is_empty() || series.starts_with('{')) && labels.iter().all(has)
        };
        samples.filter(|(series, _)| matches(series)).fold(0.0, |sum, (_, value)| sum + value.parse::<f64>().unwrap())
    }

    /// [`Gate::metric`] for counters and whole-numbered gauges.
    #[track_caller]
    pub fn count(&self, name: &str, labels: &[(&str, &str)]) -> u64 {
        self.metric(name, labels).to_string().parse().unwrap()
    }
}

fn isolated(binary: &Path, dir: &Path) -> Command {
    let mut command = Command::new(binary);
    command.current_dir(dir).env_clear().env("HOME", dir);
    command.envs(std::env::vars_os().filter(|(name, _)| name == "LLVM_PROFILE_FILE" || name == "RUST_LOG"));
    command
}

fn records(log: &str) -> Vec<Value> {
    let flat = |record: Value| match record.get("fields").cloned() {
        Some(fields) => super::merged(record, &fields),
        None => record,
    };
    log.lines().filter_map(|line| serde_json::from_str(line).ok()).filter(Value::is_object).map(flat).collect()
}

impl Deref for Gate {
    type Target = Process;
    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the end of the log of runner-gate at {}\n{}", self.address, self.last_lines(40));
        } else {
            assert!(!self.log().contains("panicked at"), "runner-gate panicked:\n{}", self.log());
        }
    }
}
