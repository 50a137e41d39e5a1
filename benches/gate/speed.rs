//! runner-gate, Open Policy Agent and the last release, in turn under the same load.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::measure::{Bound, Targets, cpu_seconds, peak_mib, percentile, table, version};
use crate::support::wire::Dialer;
use crate::support::{Gate, Process, Release, Scratch, eventually, free_port, project_path, read};

/// The servers take turns, so that a slow spell of the machine hits all alike.
const ROUNDS: usize = 11;
const SECONDS: u32 = 2;

// The order of the servers within a round.
const OURS: usize = 0;
const OPA: usize = 1;
const EARLIER: usize = 2;

struct Server<'a> {
    name: &'static str,
    process: &'a Process,
    address: &'a str,
    route: &'static str,
}

impl<'a> Server<'a> {
    fn of(name: &'static str, gate: &'a Gate) -> Self {
        Self { name, process: gate, address: &gate.address, route: "/validate" }
    }
}

#[derive(Clone, Copy)]
struct Figures {
    rate: f64,
    p99_ms: f64,
    cpu_micros: f64,
}

pub fn run(targets: &mut Targets) {
    let review =
        std::env::var_os("RUNNER_GATE_BENCH_REVIEW").map_or(project_path("benches/review.json"), PathBuf::from);
    let body = read(&review);
    println!("{}; OPA {}; {} bytes\n", version("h2load", "--version"), version("opa", "version"), body.len());

    let (gate, dir) = (Gate::dev(""), Scratch::new());
    let (certificates, opa_address) = (gate.dir.join("certs"), format!("127.0.0.1:{}", free_port()));
    let mut opa = Command::new("opa");
    opa.args([
        "run",
        "--server",
        "--log-level=error",
        "--skip-version-check",
        &format!("--addr=https://{opa_address}"),
    ]);
    opa.args(["--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key"]).arg(project_path("benches/peer.rego"));
    let opa = Process::start(opa.current_dir(&certificates), dir.join("opa.log"));
    let earlier = Release::earlier().map(|release| {
        Gate::start_binary(&release.binary, "dev", "", |command| _ = command.arg("--cert-dir").arg(&certificates))
    });
    let mut servers = vec![
        Server::of("runner-gate", &gate),
        Server { name: "OPA", process: &opa, address: &opa_address, route: "/" },
    ];
    servers.extend(earlier.as_ref().map(|gate| Server::of("last release", gate)));

    // A fast wrong answer must not count.
    let broken = body.replace(r#""image":""#, r#""image":"?"#);
    for server in &servers {
        let dialer = Dialer::new(server.address, &read(&certificates.join("ca.crt")));
        let mut wire = eventually(&format!("{} listens", server.name), || dialer.connect());
        let mut allowed = |body| wire.post(server.route, body).unwrap().ok()["response"]["allowed"] == true;
        assert_eq!((allowed(&body), allowed(&broken)), (true, false), "{}", server.name);
    }

    let rounds = [(); ROUNDS].map(|()| servers.iter().map(|server| load(server, &review)).collect::<Vec<_>>());
    table(&["Server", "Requests/s", "p99 (ms)", "CPU per request (µs)", "Peak memory (MiB)"]);
    for (index, Server { name, process, .. }) in servers.iter().enumerate() {
        let median = |figure: fn(Figures) -> f64| percentile(rounds.iter().map(|round| figure(round[index])), 50);
        let (rate, p99_ms, cpu_micros) = (median(|f| f.rate), median(|f| f.p99_ms), median(|f| f.cpu_micros));
        println!("| {name} | {rate:.0} | {p99_ms:.2} | {cpu_micros:.0} | {:.1} |", peak_mib(process.id()));
    }

    // Ratios are taken within a round, where both servers had the same machine.
    let ratio = |other: usize, figure: fn(Figures) -> f64| {
        percentile(rounds.iter().map(|round| figure(round[OURS]) / figure(round[other])), 50)
    };
    targets.floor("times OPA's rate", ratio(OPA, |f| f.rate), Bound::AtLeast(6.0));
    targets.at_most("share of OPA's p99", ratio(OPA, |f| f.p99_ms), 0.2);
    targets.at_most("peak memory in MiB", peak_mib(gate.id()), 20.0);
    let kept_rate = "share of the last release's rate";
    if earlier.is_some() {
        targets.floor(kept_rate, ratio(EARLIER, |f| f.rate), Bound::AtLeast(0.9));
    } else {
        targets.floor_not_run(kept_rate, "RUNNER_GATE_TEST_RELEASE names no checkout of it");
    }
    targets.goal("times OPA's rate", ratio(OPA, |f| f.rate), Bound::AtLeast(12.0));
}

fn load(server: &Server<'_>, review: &Path) -> Figures {
    let (dir, cpu_before) = (Scratch::new(), cpu_seconds(server.process.id()));
    let mut h2load = Command::new("h2load");
    h2load.args(["--h1", "--clients=16", "--header=content-type: application/json", &format!("--duration={SECONDS}")]);
    h2load.arg("--data").arg(review).arg("--log-file").arg(dir.join("requests"));
    let output = h2load.arg(format!("https://{}{}", server.address, server.route)).output().unwrap();
    let summary = String::from_utf8_lossy(&output.stdout);
    assert!(summary.contains(" 0 failed, 0 errored, 0 timeout"), "{}: {summary}", server.name);
    // Each line has a request's start, its status, and its duration in microseconds.
    let duration = |line: &str| match line.split('\t').collect::<Vec<_>>()[..] {
        [_, "200", micros] => micros.parse::<f64>().unwrap() / 1000.0,
        _ => panic!("{}: {line}", server.name),
    };
    let durations: Vec<f64> = read(&dir.join("requests")).lines().map(duration).collect();
    let count = durations.len() as f64;
    Figures {
        rate: count / f64::from(SECONDS),
        p99_ms: percentile(durations, 99),
        cpu_micros: (cpu_seconds(server.process.id()) - cpu_before) * 1e6 / count,
    }
}
