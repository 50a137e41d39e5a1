//! A real etcd and kube-apiserver on loopback. No controller, scheduler or kubelet runs: tests play those parts.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use rcgen::{CertifiedKey, KeyPair, PublicKeyData};
use serde_json::{Value, json};

use super::{Api, Client, Process, Scratch};
use super::{documents, eventually, eventually_within, free_port, items, project_path, read, text};

pub struct Cluster {
    api_server: Mutex<Option<Process>>,
    etcd: Process,
    etcd_url: String,
    flags: Vec<String>,
    /// The API server's `host:port`.
    pub address: String,
    /// Its self-signed certificate, as PEM.
    pub ca: String,
    /// An administrator's access to all namespaces.
    pub api: Api,
    /// That administrator's kubeconfig.
    pub kubeconfig: PathBuf,
    dir: Scratch,
}

/// Writes a self-signed certificate for 127.0.0.1 as `tls.crt` and `tls.key`, and returns it as PEM.
pub fn write_certificate(dir: &Scratch) -> String {
    let CertifiedKey { cert, signing_key } = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    dir.write("tls.key", signing_key.serialize_pem());
    dir.write("tls.crt", cert.pem());
    cert.pem()
}

impl Cluster {
    /// The cluster for all tests that keep to their own namespaces. It has the CI systems' CRDs.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Cluster>> = LazyLock::new(Cluster::private);
        SHARED.clone()
    }

    /// A cluster that a test may stop, or change as a whole. It has the CI systems' CRDs, and costs some seconds.
    pub fn private() -> Arc<Self> {
        let cluster = Self::bare(&[]);
        cluster.install_crds();
        cluster
    }

    /// A private cluster without any CRD, whose API server gets these extra flags.
    pub fn bare(flags: &[&str]) -> Arc<Self> {
        let dir = Scratch::new();
        let ca = write_certificate(&dir);
        let signer = KeyPair::generate().unwrap();
        dir.write("sa.key", signer.serialize_pem());
        dir.write("sa.pub", signer.public_key_pem());
        let token: String = std::iter::repeat_with(fastrand::alphanumeric).take(32).collect();
        dir.write("tokens.csv", format!("{token},admin,admin,system:masters\n"));

        let etcd_url = format!("http://127.0.0.1:{}", free_port());
        let mut etcd = Command::new("etcd");
        etcd.current_dir(dir.path()).args(["--data-dir=etcd", "--unsafe-no-fsync", "--log-level=warn"]);
        etcd.args(["--listen-client-urls", &etcd_url, "--advertise-client-urls", &etcd_url]);
        etcd.arg(format!("--listen-peer-urls=http://127.0.0.1:{}", free_port()));

        let address = format!("127.0.0.1:{}", free_port());
        let mut cluster = Self {
            api_server: Mutex::new(None),
            etcd: Process::start(&mut etcd, dir.join("etcd.log")),
            etcd_url,
            flags: flags.iter().map(|flag| (*flag).to_owned()).collect(),
            api: Api { client: Client::tls(&address, &ca, None).with_token(&token), namespace: String::new() },
            address,
            ca,
            kubeconfig: PathBuf::new(),
            dir,
        };
        cluster.kubeconfig = cluster.kubeconfig_for(&token, "default", &cluster.address);
        cluster.start_api_server();
        Arc::new(cluster)
    }

    /// Starts the API server, on the same port and with the same data as before, and waits until it is ready.
    pub fn start_api_server(&self) {
        let mut command = Command::new("kube-apiserver");
        command.current_dir(self.dir.path()).args([
            &format!("--etcd-servers={}", self.etcd_url),
            &format!("--secure-port={}", self.address.rsplit(':').next().unwrap()),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=203.0.113.0/24",
            "--tls-cert-file=tls.crt",
            "--tls-private-key-file=tls.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--service-account-key-file=sa.pub",
            "--service-account-signing-key-file=sa.key",
            "--service-account-issuer=https://kubernetes.default.svc",
        ]);
        let server = Process::start(command.args(&self.flags), self.dir.join("apiserver.log"));
        eventually_within(Duration::from_mins(3), "the API server is ready", || {
            for process in [&self.etcd, &server] {
                assert_eq!(process.exited(), None, "the control plane ended:\n{}", process.last_lines(20));
            }
            self.api.client.is_ok("/readyz")
        });
        *self.api_server.lock().unwrap() = Some(server);
    }

    /// Kills the API server. Only for a private cluster.
    pub fn stop_api_server(&self) {
        self.api_server.lock().unwrap().take();
    }

    /// Sends the API server a signal, such as `STOP` or `CONT`. Only for a private cluster.
    pub fn signal_api_server(&self, name: &str) {
        self.api_server.lock().unwrap().as_ref().unwrap().signal(name);
    }

    /// The 34 of Kubernetes 1.34.
    pub fn minor_version(&self) -> u32 {
        text(&self.api.client.get("/version").ok()["minor"]).trim_end_matches('+').parse().unwrap()
    }

    /// Installs `tests/data/crds.yaml`, or the files in the folder that `RUNNER_GATE_TEST_CRDS` names.
    pub fn install_crds(&self) {
        let files = match std::env::var_os("RUNNER_GATE_TEST_CRDS").filter(|folder| !folder.is_empty()) {
            None => vec![project_path("tests/data/crds.yaml")],
            Some(folder) => {
                let entries = std::fs::read_dir(folder).expect("RUNNER_GATE_TEST_CRDS must name a folder");
                let is_manifest = |path: &PathBuf| path.extension().is_some_and(|end| end == "json" || end == "yaml");
                entries.map(|entry| entry.unwrap().path()).filter(is_manifest).collect()
            }
        };
        let crds: Vec<Value> = files.iter().flat_map(|file| documents(&read(file))).collect();
        assert!(!crds.is_empty(), "RUNNER_GATE_TEST_CRDS holds no CRD");
        self.add_crds(&crds);
    }

    /// Creates the CRDs that are not there yet, and waits until all are served.
    pub fn add_crds(&self, crds: &[Value]) {
        for crd in crds {
            let reply = self.api.try_create(crd);
            assert!(reply.is_success() || reply.code == 409, "{}", reply.text);
        }
        for spec in crds.iter().map(|crd| &crd["spec"]) {
            let version = items(&spec["versions"]).iter().find(|version| version["storage"] == true).unwrap();
            let [group, version, plural] = [&spec["group"], &version["name"], &spec["names"]["plural"]].map(text);
            let path = format!("/apis/{group}/{version}/{plural}?limit=1");
            eventually(&format!("{plural} are served"), || self.api.client.is_ok(&path));
        }
    }

    /// A new namespace with its `default` ServiceAccount, named `<prefix>-<number>`.
    pub fn namespace(&self, prefix: &str) -> Api {
        static COUNT: AtomicUsize = AtomicUsize::new(1);
        let name = format!("{prefix}-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        self.api.create(&json!({"kind": "Namespace", "metadata": {"name": name}}));
        let api = self.api.within(&name);
        api.create(&json!({"kind": "ServiceAccount", "metadata": {"name": "default"}}));
        api
    }

    /// A token of an existing ServiceAccount.
    pub fn token(&self, namespace: &str, account: &str) -> String {
        let path = format!("{}/{account}/token", self.api.within(namespace).path("ServiceAccount"));
        let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}});
        text(&self.api.client.post(&path, &request).ok()["status"]["token"]).to_owned()
    }

    /// Writes a kubeconfig. `address` is [`Cluster::address`], or that of a TCP relay to it.
    pub fn kubeconfig_for(&self, token: &str, namespace: &str, address: &str) -> PathBuf {
        let server = json!({"server": format!("https://{address}"), "certificate-authority": self.dir.join("tls.crt")});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        });
        self.dir.write(&format!("kubeconfig-{:x}", fastrand::u64(..)), config.to_string())
    }

    /// Runs kubectl as the administrator.
    pub fn kubectl(&self, arguments: &[&str]) -> Output {
        let mut kubectl = Command::new("kubectl");
        kubectl.env("KUBECONFIG", &self.kubeconfig).env("HOME", self.dir.path()).args(arguments);
        kubectl.output().expect("cannot run kubectl; tests/cluster.sh provides it")
    }
}
