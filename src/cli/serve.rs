//! `dev` and `serve`: wiring, and the order of starting and stopping.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, ValueEnum};
use jiff::SignedDuration;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use super::args::{ConfigArg, duration};
use super::kube_args::KubeArgs;
use super::output::{Fatal, print};
use super::supervisor::Supervisor;
use crate::client::Coverage;
use crate::client::reachability::Probe;
use crate::config::Config;
use crate::controller::{self, LeaseSettings};
use crate::lookup::Inspector;
use crate::metrics::Metrics;
use crate::webhook::certs::{self, Store};
use crate::webhook::{Backend, Denials, Health, Listener, Webhook};

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Args)]
struct CommonArgs {
    #[command(flatten)]
    config: ConfigArg,
    /// Logs go to standard error; `RUST_LOG` sets their level
    #[arg(long, env = "RUNNER_GATE_LOG_FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Args)]
pub struct DevArgs {
    /// The address for HTTPS
    #[arg(long, env = "RUNNER_GATE_LISTEN", default_value = "127.0.0.1:8443")]
    listen: SocketAddr,
    /// The address for health and metrics, in plain HTTP [default: 127.0.0.1:8080, or any free port if that is taken]
    #[arg(long, env = "RUNNER_GATE_ADMIN_LISTEN")]
    admin_listen: Option<SocketAddr>,
    /// Where ca.crt, tls.crt and tls.key are, or will be made
    #[arg(long, env = "RUNNER_GATE_CERT_DIR", default_value = "certs", value_name = "DIR")]
    cert_dir: PathBuf,
    /// The Kubernetes version to judge for, such as 1.34 [default: none, so what depends on it only warns]
    #[arg(long, env = "RUNNER_GATE_KUBE_VERSION", value_name = "VERSION", value_parser = crate::config::parse_kube_version)]
    kube_version: Option<u32>,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(Args)]
pub struct ServeArgs {
    /// The address for HTTPS
    #[arg(long, env = "RUNNER_GATE_LISTEN", default_value = "0.0.0.0:8443")]
    listen: SocketAddr,
    /// The address for health and metrics, in plain HTTP
    #[arg(long, env = "RUNNER_GATE_ADMIN_LISTEN", default_value = "0.0.0.0:8080")]
    admin_listen: SocketAddr,
    /// Where tls.crt and tls.key are; without it, the certificate is self-managed
    #[arg(long, env = "RUNNER_GATE_CERT_DIR", value_name = "DIR")]
    cert_dir: Option<PathBuf>,
    /// The life of a self-managed certificate; its CA lives four times as long
    #[arg(long, env = "RUNNER_GATE_CERT_LIFETIME", default_value = "2160h", value_parser = duration::<15>)]
    cert_lifetime: SignedDuration,
    /// The namespace of the Lease, the Service and the Secret [default: the pod's own, else the kubeconfig's]
    #[arg(long, env = "RUNNER_GATE_LEASE_NAMESPACE", value_name = "NAMESPACE")]
    lease_namespace: Option<String>,
    /// How long the others wait for a leader that has gone silent
    #[arg(long, env = "RUNNER_GATE_LEASE_DURATION", default_value = "15s", value_parser = duration::<2>)]
    lease_duration: SignedDuration,
    /// The name of the Lease, the Service and both webhook configurations; the Secret is NAME-tls
    #[arg(long, env = "RUNNER_GATE_NAME", default_value = "runner-gate")]
    name: String,
    /// How long to keep serving after SIGTERM, while the Service's endpoints catch up
    #[arg(long, env = "RUNNER_GATE_SHUTDOWN_DELAY", default_value = "5s", value_parser = duration::<0>)]
    shutdown_delay: SignedDuration,
    #[command(flatten)]
    common: CommonArgs,
}

/// What `dev` and `serve` have in common.
struct Process {
    config: Arc<Config>,
    metrics: Arc<Metrics>,
    certificates: Arc<Store>,
    https: Listener,
    admin: Listener,
    stopping: CancellationToken,
    tasks: Supervisor,
}

impl Process {
    fn start(common: &CommonArgs, https: SocketAddr, admin: SocketAddr) -> Result<Self, Fatal> {
        // The client logs each failed call as an error. We say it once, with its consequence.
        let filter = EnvFilter::try_from_default_env()
            .unwrap_or_else(|_| EnvFilter::new("info,kube_client=off,kube_runtime=off"));
        let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
        // It would report a line that it cannot write with `eprintln!`, which panics for the same reason.
        let logs = logs.log_internal_errors(false);
        match common.log_format {
            LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
            LogFormat::Json => logs.json().flatten_event(true).init(),
        }
        let config = Arc::new(common.config.load()?);
        if let Err(error) = rlimit::increase_nofile_limit(16_384) {
            tracing::warn!(%error, "cannot raise the limit on open files");
        }
        let bind = |address, flag| {
            Listener::bind(address).map_err(Fatal::while_(format!("cannot listen on {address} (see {flag})")))
        };
        let metrics = Arc::new(Metrics::default());
        let certificates = Store::new(metrics.certificate_expiry.clone());
        Ok(Self {
            config,
            certificates,
            metrics,
            https: bind(https, "--listen")?,
            admin: bind(admin, "--admin-listen")?,
            stopping: CancellationToken::new(),
            tasks: Supervisor::default(),
        })
    }

    fn use_files(&self, dir: &Path) -> Result<(), Fatal> {
        certs::files::load(dir, &self.certificates)
            .map_err(Fatal::while_(format!("no certificate in {}", dir.display())))?;
        self.tasks.spawn(
            "the reloading of the certificate",
            certs::files::reload(dir.to_owned(), Arc::clone(&self.certificates)),
        );
        Ok(())
    }

    /// Serves until a signal, or until a task fails. After SIGTERM it goes on for `delay`, since callers learn late that this replica is leaving.
    async fn run(mut self, coverage: Arc<Coverage>, backend: Backend, delay: Duration) -> Result<(), Fatal> {
        let watch = |kind| signal(kind).map_err(Fatal::while_("cannot handle signals"));
        let (mut terminate, mut interrupt) = (watch(SignalKind::terminate())?, watch(SignalKind::interrupt())?);
        tracing::info!(https = %self.https.address, admin = %self.admin.address, version = env!("CARGO_PKG_VERSION"), "listening");
        let closing = CancellationToken::new();
        let health = Health {
            certificates: Arc::clone(&self.certificates),
            stopping: self.stopping.clone(),
            metrics: Arc::clone(&self.metrics),
        };
        self.tasks.spawn(
            "the admin port",
            self.admin.serve(health.router(), None, self.stopping.clone(), CancellationToken::new()),
        );
        let tls = self.certificates.acceptor().map_err(Fatal::while_("cannot set up TLS"))?;
        let router = Webhook::router(coverage, self.metrics, backend);
        let webhook = self
            .tasks
            .spawn("the webhook", self.https.serve(router, Some(tls), self.stopping.clone(), closing.clone()));
        let delay = tokio::select! {
            _ = terminate.recv() => delay,
            _ = interrupt.recv() => Duration::ZERO,
            failure = self.tasks.failure() => {
                self.stopping.cancel();
                return Err(Fatal(failure));
            }
        };
        tracing::info!("shutting down");
        self.stopping.cancel();
        tokio::time::sleep(delay).await;
        closing.cancel();
        webhook.await.map_err(Fatal::while_("the webhook stopped"))
    }
}

pub async fn dev(args: DevArgs) -> Result<ExitCode, Fatal> {
    let usual = SocketAddr::from(([127, 0, 0, 1], 8080));
    let admin = args
        .admin_listen
        .unwrap_or_else(|| if Listener::bind(usual).is_ok() { usual } else { SocketAddr::new(usual.ip(), 0) });
    let process = Process::start(&args.common, args.listen, admin)?;
    let dir = &args.cert_dir;
    certs::files::create_for_loopback(dir)
        .map_err(Fatal::while_(format!("cannot use the certificate in {}", dir.display())))?;
    process.use_files(dir)?;
    let pod = r#"{"spec":{"containers":[{"name":"runner","image":"ghcr.io/Acme/runner"}]}}"#;
    let review = format!(r#"{{"request":{{"uid":"1","kind":{{"kind":"Pod"}},"operation":"CREATE","object":{pod}}}}}"#);
    let address = process.https.address;
    let address =
        if address.ip().is_unspecified() { format!("localhost:{}", address.port()) } else { address.to_string() };
    let ca = dir.join("ca.crt").display().to_string().replace('\'', "'\\''");
    print(&format!(
        "Try:\n  curl --cacert '{ca}' https://{address}/validate -H 'Content-Type: application/json' -d '{review}'\n"
    ))?;
    let coverage = Coverage::fixed(Arc::new(process.config.for_version(args.kube_version)));
    process.run(coverage, Backend::Standalone, Duration::ZERO).await.map(|()| ExitCode::SUCCESS)
}

pub async fn serve(args: ServeArgs) -> Result<ExitCode, Fatal> {
    let process = Process::start(&args.common, args.listen, args.admin_listen)?;
    let delay = args.shutdown_delay.unsigned_abs();
    if let Some(dir) = &args.cert_dir {
        process.use_files(dir)?;
    }
    let api = match KubeArgs::default().connect().await {
        Ok(api) => api.counting_failures(Arc::clone(&process.metrics)),
        Err(error) if args.cert_dir.is_none() => {
            return Err(Fatal(format!("a self-managed certificate needs a cluster (or pass --cert-dir): {error}")));
        }
        Err(error) => {
            tracing::error!(%error, "serving admission without the dry run and the watcher");
            let coverage = Coverage::fixed(Arc::clone(&process.config));
            return process.run(coverage, Backend::Unreachable, delay).await.map(|()| ExitCode::SUCCESS);
        }
    };
    let namespace = args.lease_namespace.unwrap_or_else(|| api.default_namespace().to_owned());
    if args.cert_dir.is_none() {
        let store = Arc::clone(&process.certificates);
        let manager =
            certs::managed::Manager::new(api.clone(), store, namespace.clone(), args.name.clone(), args.cert_lifetime);
        process.tasks.spawn("the renewal of the certificate", manager.run());
    }
    let probe = Probe { api: api.clone(), namespace: namespace.clone(), name: args.name.clone() };
    process.tasks.spawn("the probe of the webhook", probe.monitor(Arc::clone(&process.metrics)));
    let coverage = Coverage::by_labels(api.clone(), Arc::clone(&process.config));
    process
        .tasks
        .spawn("the watch of namespaces", Arc::clone(&coverage).follow(process.metrics.namespaces_unread.clone()));
    // The first reviews should know which namespaces lower the mode, but admission must start without the API server too.
    let _ = tokio::time::timeout(Duration::from_secs(2), coverage.settled()).await;
    let host =
        ["POD_NAME", "HOSTNAME"].iter().find_map(|name| std::env::var(name).ok()).unwrap_or_else(|| args.name.clone());
    let identity = format!("{}_{:08x}", crate::model::text::excerpt(&host, 100), fastrand::u32(..));
    let (config, metrics) = (Arc::clone(&process.config), Arc::clone(&process.metrics));
    let inspector = Arc::new(Inspector::new(api.clone(), Arc::clone(&metrics)));
    process.tasks.spawn("the reading of the cluster's version", Arc::clone(&inspector).follow_version());
    let (denials, recording) = Denials::new(api.clone(), identity.clone(), config, Arc::clone(&metrics));
    process.tasks.spawn("the recording of denials", recording);
    let backend = Backend::Cluster { inspector: Arc::clone(&inspector), denials };
    let lease = LeaseSettings { namespace, name: args.name, duration: args.lease_duration.unsigned_abs(), identity };
    // A thread of its own, so that no review waits while thousands of runners are read.
    let runtime = process.tasks.runtime("the watcher").map_err(Fatal::while_("cannot start the watcher"))?;
    let watcher = process.tasks.spawn(
        "the watcher",
        controller::run(
            api,
            Arc::clone(&coverage),
            inspector,
            metrics,
            lease,
            runtime.handle().clone(),
            process.stopping.clone(),
        ),
    );
    let stopping = process.stopping.clone();
    let result = process.run(coverage, backend, delay).await;
    // The watcher gives up its Lease, also after a failure, so that another replica takes over at once.
    stopping.cancel();
    let _ = tokio::time::timeout(Duration::from_secs(5), watcher).await;
    runtime.shutdown_background();
    result.map(|()| ExitCode::SUCCESS)
}
