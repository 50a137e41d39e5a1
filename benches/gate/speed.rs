//! runner-gate, Open Policy Agent and a handler that does nothing, in turn under the same load.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::measure::{Targets, cpu_seconds, peak_mib, percentile, table, version};
use crate::no_op;
use crate::support::wire::Dialer;
use crate::support::{Gate, Process, Scratch, eventually, free_port, project_path, read};

/// The servers take turns, so that a slow spell of the machine hits all alike.
const ROUNDS: usize = 11;
const SECONDS: u32 = 2;

struct Server<'a> {
    name: &'static str,
    process: &'a Process,
    address: &'a str,
    route: &'static str,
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
    let [opa_address, no_op_address] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    let start = |command: &mut Command, log| Process::start(command.current_dir(gate.dir.join("certs")), dir.join(log));
    let mut opa = Command::new("opa");
    opa.args([
        "run",
        "--server",
        "--log-level=error",
        "--skip-version-check",
        &format!("--addr=https://{opa_address}"),
    ]);
    opa.args(["--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key"]).arg(project_path("benches/peer.rego"));
    let opa = start(&mut opa, "opa.log");
    let no_op = start(Command::new(std::env::current_exe().unwrap()).args([no_op::MODE, &no_op_address]), "no-op.log");
    let servers = [
        Server { name: "runner-gate", process: &gate, address: &gate.address, route: "/validate" },
        Server { name: "OPA", process: &opa, address: &opa_address, route: "/" },
        Server { name: "no-op", process: &no_op, address: &no_op_address, route: "/" },
    ];

    // A fast wrong answer must not count.
    let broken = body.replace(r#""image":""#, r#""image":"?"#);
    for server in &servers {
        let dialer = Dialer::new(server.address, &read(&gate.dir.join("certs/ca.crt")));
        let mut wire = eventually(&format!("{} listens", server.name), || dialer.connect());
        let mut allowed = |body| wire.post(server.route, body).unwrap().ok()["response"]["allowed"] == true;
        assert_eq!((allowed(&body), allowed(&broken)), (true, server.name == "no-op"), "{}", server.name);
    }

    let rounds = [(); ROUNDS].map(|()| servers.each_ref().map(|server| load(server, &review)));
    table(&["Server", "Requests/s", "p99 (ms)", "CPU per request (µs)", "Peak memory (MiB)"]);
    let [ours, peer, ceiling] = [0, 1, 2].map(|index| {
        let median = |figure: fn(Figures) -> f64| percentile(rounds.map(|round| figure(round[index])), 50);
        let (rate, p99_ms, cpu_micros) = (median(|f| f.rate), median(|f| f.p99_ms), median(|f| f.cpu_micros));
        let Server { name, process, .. } = servers[index];
        println!("| {name} | {rate:.0} | {p99_ms:.2} | {cpu_micros:.0} | {:.1} |", peak_mib(process.id()));
        Figures { rate, p99_ms, cpu_micros }
    });
    println!("\nTimes OPA's rate, by round: {:.1?}", rounds.map(|[ours, peer, _]| ours.rate / peer.rate));
    targets.at_least("times OPA's rate", ours.rate / peer.rate, 12.0);
    targets.at_least("share of the no-op's rate", ours.rate / ceiling.rate, 0.7);
    targets.at_most("share of OPA's p99", ours.p99_ms / peer.p99_ms, 0.2);
    targets.at_most("peak memory in MiB", peak_mib(gate.id()), 20.0);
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
