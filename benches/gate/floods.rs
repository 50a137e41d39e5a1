//! Too many connections and too large bodies: ordinary reviews must go on, within the chart's memory limit.
//!
//! The API server never answers here, so each template that is tried is held for as long as it can be.

use std::io;
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::measure::{FLOODS_MIB, Targets, WATCHER_MIB, chart_limit_mib, milliseconds, peak_mib, percentile, table};
use crate::shapes::{REVIEW, legacy, list, pipeline_run, pool, template};
use crate::support::objects::{creating, runner_pod, updating};
use crate::support::wire::{Dialer, Wire, at_once};
use crate::support::{Gate, Scratch, write_certificate};

const LIMIT: usize = 7 << 20;
/// How long connections are held open once they are all there.
const HOLD: Duration = Duration::from_secs(2);

/// How many of a flood's bodies got a verdict, which shows that it reached the costly paths.
static JUDGED: AtomicUsize = AtomicUsize::new(0);

type Flood = (&'static str, fn(&Dialer));

const FLOODS: [Flood; 8] = [
    ("3,000 stalled handshakes", |dialer| hold(3000, |_| dialer.stall())),
    ("2,000 idle connections", |dialer| hold(2000, |_| idle(dialer))),
    ("3,000 idle connections", |dialer| hold(3000, |_| idle(dialer))),
    ("2,000 slow bodies", |dialer| hold(2000, |index| slow(dialer, index))),
    ("100 bodies of 7 MiB, one long string", |dialer| send(dialer, 100, &[long_string()])),
    ("100 bodies of 7 MiB, a million tiny maps", |dialer| send(dialer, 100, &[body(&creating(&pool(&maps(880_000))))])),
    ("100 templates that wait for the dry run", |dialer| send(dialer, 100, &waiting())),
    ("22 of the costliest objects that are still checked", |dialer| send(dialer, 22, &costliest())),
];

/// In turn first, so that the allocator holds what each flood leaves with it.
const ALL: Flood = ("All of them in turn, and then at once", |dialer| {
    for (_, flood) in FLOODS {
        flood(dialer);
    }
    at_once(FLOODS.len(), |index| FLOODS[index].1(dialer));
});

fn hold<T>(count: usize, open: impl Fn(usize) -> T) {
    let _held: Vec<T> = (0..count).map(open).collect();
    sleep(HOLD);
}

fn idle(dialer: &Dialer) -> io::Result<Wire> {
    let mut wire = dialer.connect()?;
    wire.post("/validate", REVIEW)?;
    Ok(wire)
}

/// Sends as much as the server will hold for a small, a medium or a large body, and stops.
fn slow(dialer: &Dialer, index: usize) -> io::Result<Wire> {
    let (length, sent) = [(16 << 10, 16_000), (256 << 10, 64_000), (LIMIT, 64_000)][index % 3];
    let mut wire = dialer.connect()?;
    wire.begin("/validate", length)?;
    wire.send(" ".repeat(sent))?;
    Ok(wire)
}

/// Sends the bodies in turn on `count` connections at once. Beside other floods, some are turned away or cut off.
fn send(dialer: &Dialer, count: usize, bodies: &[String]) {
    let post = |index: usize| dialer.connect()?.post("/validate", &bodies[index % bodies.len()]);
    let codes: Vec<u16> = at_once(count, |index| post(index).map_or(503, |reply| reply.code));
    assert!(codes.iter().all(|code| matches!(code, 200 | 408 | 503)), "{codes:?}");
    JUDGED.fetch_add(codes.iter().filter(|code| **code == 200).count(), Ordering::Relaxed);
}

fn body(review: &Value) -> String {
    let mut review = review.clone();
    review["request"]["namespace"] = "runners".into();
    review.to_string()
}

fn long_string() -> String {
    let env = json!({"env": [{"name": "A", "value": "a".repeat(LIMIT - 1000)}]});
    body(&creating(&pool(&template(&env, &json!({})))))
}

fn tiny_maps(count: usize) -> Value {
    list(count, |_| json!({"a": 0}))
}

fn maps(count: usize) -> Value {
    template(&json!({}), &json!({"tolerations": tiny_maps(count)}))
}

/// Templates of several sizes, up to the largest that gets a dry run.
fn waiting() -> Vec<String> {
    [2700, 1000, 300].map(|count| body(&creating(&pool(&maps(count))))).into()
}

/// Objects just under the bound on their size, in the shapes that take the most room and draw the most findings.
fn costliest() -> Vec<String> {
    let (most, rebuilt) = (19_900, 9_900);
    let labels: Map<String, Value> = (0..97_000).map(|index| (format!("-{index:x}"), "-".into())).collect();
    let claims = list(rebuilt / 2, |index| json!({"metadata": {"name": format!("-{index}")}}));
    let reviews = [
        creating(&runner_pod("a", &json!({"spec": {"containers": tiny_maps(most)}}))),
        creating(&pool(&json!({"spec": {"containers": tiny_maps(most)}}))),
        creating(&pool(&template(
            &json!({"args": ["a".repeat(4 << 20)]}),
            &json!({"initContainers": tiny_maps(most / 2 - 500)}),
        ))),
        updating(&pool(&maps(most / 2)), &pool(&maps(most / 2 - 1))),
        updating(&pool(&maps(most)), &pool(&maps(most - 1))),
        creating(&pool(&template(&json!({}), &json!({"nodeSelector": labels})))),
        creating(&legacy("Runner", &json!({"env": tiny_maps(rebuilt)}))),
        creating(&legacy("Runner", &json!({"env": [{"name": "A", "value": "a".repeat(4 << 20)}]}))),
        creating(&legacy("Runner", &json!({"sidecarContainers": tiny_maps(rebuilt)}))),
        creating(&legacy("RunnerSet", &json!({"volumeClaimTemplates": claims}))),
        creating(&pipeline_run(rebuilt / 2, &json!({"dnsPolicy": "a"}))),
    ];
    reviews.iter().map(body).collect()
}

/// An object that passes unchecked costs little, and would make the flood look cheap.
fn require_checked(bodies: &[String]) {
    let gate = Gate::dev("");
    let mut wire = Dialer::to(&gate).connect().unwrap();
    for (index, body) in bodies.iter().enumerate() {
        let answer = wire.post("/validate", body).unwrap().ok().to_string();
        assert!(!answer.contains("runner/too-large"), "body {index} is not checked");
    }
}

/// `serve`, whose API server takes connections and says nothing.
fn serve(dir: &Scratch, silent: &TcpListener) -> Gate {
    let server = format!("https://{}", silent.local_addr().unwrap());
    let kubeconfig = json!({
        "current-context": "silent",
        "clusters": [{"name": "silent", "cluster": {"server": server, "certificate-authority": dir.join("tls.crt")}}],
        "contexts": [{"name": "silent", "context": {"cluster": "silent"}}],
    });
    Gate::start("serve", "", |command| {
        command.env("KUBECONFIG", dir.write("kubeconfig", kubeconfig.to_string())).arg("--cert-dir").arg(dir.path());
    })
}

/// The time that each ordinary review took, on a new connection, until `done`.
fn probe(dialer: &Dialer, done: &AtomicBool) -> Vec<f64> {
    let mut times = Vec::new();
    while !done.load(Ordering::Relaxed) {
        times.push(milliseconds(|| drop(dialer.connect().unwrap().post("/validate", REVIEW).unwrap().ok())));
        sleep(Duration::from_millis(20));
    }
    times
}

pub fn run(targets: &mut Targets) {
    require_checked(&costliest());
    require_checked(&[long_string()]);
    let dir = Scratch::new();
    let ca = write_certificate(&dir);
    let (mut most_memory, mut slowest) = (0.0_f64, 0.0_f64);
    table(&["Flood", "Its bodies judged", "Ordinary reviews", "Median (ms)", "Slowest (ms)", "Peak memory (MiB)"]);
    for (name, flood) in FLOODS.into_iter().chain([ALL]) {
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let gate = serve(&dir, &silent);
        let (dialer, done) = (Dialer::new(&gate.address, &ca), AtomicBool::new(false));
        let times = std::thread::scope(|scope| {
            let (probing, flooded) = (scope.spawn(|| probe(&dialer, &done)), scope.spawn(|| flood(&dialer)).join());
            done.store(true, Ordering::Relaxed);
            flooded.and(probing.join()).unwrap()
        });
        let [median, worst] = [50, 100].map(|percent| percentile(times.iter().copied(), percent));
        let peak = peak_mib(gate.id());
        let judged = JUDGED.swap(0, Ordering::Relaxed);
        println!("| {name} | {judged} | {} | {median:.1} | {worst:.0} | {peak:.0} |", times.len());
        (most_memory, slowest) = (most_memory.max(peak), slowest.max(worst));
    }
    targets.at_most("peak memory in MiB", most_memory, FLOODS_MIB);
    targets.at_most(
        "that and the watcher's share in MiB, within the chart's limit",
        most_memory + WATCHER_MIB,
        chart_limit_mib(),
    );
    targets.at_most("slowest ordinary review in ms", slowest, 2000.0);
}
