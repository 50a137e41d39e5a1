//! Clients that stall, crowd or flood, certificate files that change underfoot, and shutdown.
//!
//! These tests show that reviews are still answered. How soon, and in how much memory, is `cargo bench -- floods`.

use rcgen::{CertificateParams, KeyPair, date_time_ymd};

use crate::support::wire::{Dialer, Wire, at_once, ends};
use crate::support::{Gate, Reply, Scratch, eventually, fixture, text};

const MIB: usize = 1 << 20;

fn review() -> String {
    fixture("pod-bad-image-name").to_string()
}

/// The same review in `length` bytes.
fn padded(length: usize) -> String {
    let review = review();
    " ".repeat(length - review.len()) + &review
}

#[track_caller]
fn assert_judged(reply: &Reply) {
    assert_eq!(reply.code, 200, "{}", reply.text);
    assert!(text(&reply.json["response"]["status"]["message"]).contains("[node/image-reference]"), "{}", reply.text);
}

/// A new connection on which a review has been answered.
#[track_caller]
fn served(dialer: &Dialer) -> Wire {
    let mut wire = dialer.connect().unwrap();
    assert_judged(&wire.post("/validate", &review()).unwrap());
    wire
}

/// A connection whose request the server has begun to handle, and whose body is still to be sent.
fn under_way(dialer: &Dialer, length: usize) -> Wire {
    let mut wire = dialer.connect().unwrap();
    wire.begin_with("/validate", &format!("content-length: {length}\r\nexpect: 100-continue")).unwrap();
    assert_eq!(wire.reply().unwrap().code, 100);
    wire
}

fn dev() -> (Gate, Dialer) {
    let gate = Gate::dev("");
    let dialer = Dialer::to(&gate);
    (gate, dialer)
}

#[test]
fn more_stalled_handshakes_than_places_keep_nobody_out_and_are_closed() {
    let (gate, dialer) = dev();
    let mut stalled: Vec<_> = (0..2500).map(|_| dialer.stall()).collect();
    served(&dialer);
    assert!(gate.admin.is_ok("/readyz"));
    assert!(stalled.iter_mut().all(ends));
}

#[test]
fn slow_bodies_of_any_size_hold_up_no_review_and_are_refused() {
    let (gate, dialer) = dev();
    let begun = |(length, sent): (usize, usize)| {
        let mut wire = under_way(&dialer, length);
        wire.send(" ".repeat(sent)).unwrap();
        wire
    };
    let mut slow: Vec<Wire> =
        [(5000, 0), (5000, 100), (200_000, 20_000), (7 * MIB, 20_000)].repeat(10).into_iter().map(begun).collect();
    served(&dialer);
    assert_judged(&dialer.connect().unwrap().post("/validate", &padded(100_000)).unwrap());
    for wire in &mut slow {
        let reply = wire.reply().unwrap();
        assert!(matches!(reply.code, 408 | 503), "{}", reply.text);
    }
    assert!(gate.count("runner_gate_rejected_requests_total", &[("code", "408")]) >= 31);
    assert_judged(&dialer.connect().unwrap().post("/validate", &padded(7 * MIB)).unwrap());
}

#[test]
fn two_thousand_idle_connections_stay_usable_and_give_way_to_a_crowd() {
    let (_gate, dialer) = dev();
    let used = |_| {
        let mut wire = dialer.connect().unwrap();
        wire.send("GET /healthz HTTP/1.1\r\nhost: gate\r\n\r\n").unwrap();
        assert_eq!(wire.reply().unwrap().code, 200);
        wire
    };
    let mut idle: Vec<Wire> = at_once(4, |_| (0..500).map(used).collect::<Vec<_>>()).into_iter().flatten().collect();
    assert_judged(&idle[0].post("/validate", &review()).unwrap());
    let _crowd: Vec<Wire> = (0..300).map(used).collect();
    served(&dialer);
    assert!(idle[1999].ends());
}

#[test]
fn a_hundred_bodies_at_the_limit_are_each_judged_or_told_to_come_back() {
    let (_gate, dialer) = dev();
    let large = padded(7 * MIB);
    let wires: Vec<_> = (0..100).map(|_| std::sync::Mutex::new(dialer.connect().unwrap())).collect();
    let replies = at_once(110, |index| match wires.get(index) {
        Some(wire) => wire.lock().unwrap().post("/validate", &large).ok(),
        None => Some(dialer.connect().unwrap().post("/validate", &review()).unwrap()),
    });
    let (large_replies, small_replies) = replies.split_at(100);
    small_replies.iter().flatten().for_each(assert_judged);
    // A client that is still sending 10 s after its refusal is cut off, and sees no reply.
    let judged: Vec<&Reply> = large_replies.iter().flatten().filter(|reply| !matches!(reply.code, 408 | 503)).collect();
    assert!(!judged.is_empty());
    judged.into_iter().for_each(assert_judged);
    assert_judged(&dialer.connect().unwrap().post("/validate", &large).unwrap());
}

#[test]
fn a_client_that_leaves_midway_gives_its_room_back() {
    let (_gate, dialer) = dev();
    for _ in 0..10 {
        under_way(&dialer, 7 * MIB).send(" ".repeat(MIB)).unwrap();
    }
    assert_judged(&dialer.connect().unwrap().post("/validate", &padded(7 * MIB)).unwrap());
}

#[test]
fn a_body_in_chunks_has_the_same_limit() {
    let (_gate, dialer) = dev();
    let chunked = |length: usize| {
        let mut wire = dialer.connect().unwrap();
        wire.begin_with("/validate", "transfer-encoding: chunked").unwrap();
        for chunk in padded(length).as_bytes().chunks(10_000) {
            wire.send([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat()).unwrap();
        }
        wire.send("0\r\n\r\n").unwrap();
        wire.reply().unwrap()
    };
    for length in [5000, 100_000, 7 * MIB] {
        assert_judged(&chunked(length));
    }
    assert_eq!(chunked(7 * MIB + 1).code, 413);
}

#[test]
fn neither_a_head_nor_a_uid_can_be_long() {
    let (gate, dialer) = dev();
    let mut wire = dialer.connect().unwrap();
    wire.send(format!("GET /healthz HTTP/1.1\r\nx: {}", "a".repeat((16 << 10) - 26))).unwrap();
    assert_eq!(wire.reply().unwrap().code, 431);
    let mut review = fixture("pod-bad-image-name");
    review["request"]["uid"] = "a".repeat(1025).into();
    let reply = gate.https().post("/validate", &review);
    assert!(reply.code == 400 && reply.text.contains("uid is longer"), "{}", reply.text);
}

struct Pair {
    certificate: String,
    key: String,
}

impl Pair {
    fn until(year: i32) -> Self {
        let mut parameters = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        parameters.not_after = date_time_ymd(year, 1, 1);
        let key = KeyPair::generate().unwrap();
        Self { certificate: parameters.self_signed(&key).unwrap().pem(), key: key.serialize_pem() }
    }

    /// A new dialer each time, since a resumed session would show no certificate.
    fn dialer(&self, gate: &Gate) -> Dialer {
        Dialer::new(&gate.address, &self.certificate)
    }

    /// Writes a new folder and swaps a link to it, as the kubelet updates a mounted Secret.
    fn mount(&self, dir: &Scratch) {
        let version = format!("..{}", fastrand::u64(..));
        dir.write(&format!("{version}/tls.crt"), &self.certificate);
        dir.write(&format!("{version}/tls.key"), &self.key);
        std::os::unix::fs::symlink(version, dir.join("next")).unwrap();
        std::fs::rename(dir.join("next"), dir.join("live")).unwrap();
    }

    /// `serve` with this pair and no cluster.
    fn serve(&self, dir: &Scratch, shutdown_delay: &str) -> Gate {
        self.mount(dir);
        Gate::start("serve", "", |command| {
            command.args(["--shutdown-delay", shutdown_delay, "--cert-dir"]).arg(dir.join("live"));
        })
    }
}

#[test]
fn broken_certificate_files_leave_the_last_good_pair_in_use() {
    let (dir, old, new, expired) = (Scratch::new(), Pair::until(2100), Pair::until(2101), Pair::until(2001));
    let gate = old.serve(&dir, "0s");
    let survives = |complaint: &str| {
        eventually(complaint, || gate.log().contains(complaint));
        served(&old.dialer(&gate));
        assert!(gate.admin.is_ok("/readyz"));
    };
    let half = |pem: &str| pem[..pem.len() / 2].to_owned();
    dir.write("live/tls.crt", half(&new.certificate));
    survives("tls.crt is not a complete PEM certificate chain");
    dir.write("live/tls.crt", &new.certificate);
    survives("tls.crt and tls.key cannot be used together");
    dir.write("live/tls.key", half(&new.key));
    survives("tls.key is not a complete");
    std::fs::remove_file(dir.join("live/tls.key")).unwrap();
    survives("live/tls.key: No such file");
    expired.mount(&dir);
    survives("the new certificate has expired");
    assert!(!gate.log().contains(new.key.lines().nth(1).unwrap()));

    dir.write("live/tls.key", &new.key);
    dir.write("live/tls.crt", &new.certificate);
    eventually("the new pair is served", || new.dialer(&gate).connect());
}

#[test]
fn a_swapped_pair_is_served_and_open_connections_go_on() {
    let (dir, old, new) = (Scratch::new(), Pair::until(2100), Pair::until(2101));
    let gate = old.serve(&dir, "0s");
    let mut open = served(&old.dialer(&gate));
    new.mount(&dir);
    eventually("the new expiry is exported", || {
        gate.count("runner_gate_certificate_expiry_timestamp_seconds", &[]) == 4_133_980_800
    });
    served(&new.dialer(&gate));
    assert!(old.dialer(&gate).connect().is_err());
    assert_judged(&open.post("/validate", &review()).unwrap());
}

#[test]
fn after_sigterm_it_is_unready_but_serves_and_sends_clients_elsewhere() {
    let (dir, pair) = (Scratch::new(), Pair::until(2100));
    let gate = pair.serve(&dir, "1h");
    let mut open = served(&pair.dialer(&gate));
    gate.signal("TERM");
    eventually("it is not ready", || gate.admin.get("/readyz").code == 503);
    assert!(gate.admin.is_ok("/healthz"));
    assert_judged(&open.post("/validate", &review()).unwrap());
    assert!(open.ends() && served(&pair.dialer(&gate)).ends());
    assert_eq!(gate.exited(), None);
}

#[test]
fn draining_finishes_the_request_under_way_and_closes_the_rest() {
    let (dir, pair) = (Scratch::new(), Pair::until(2100));
    let gate = pair.serve(&dir, "0s");
    let dialer = pair.dialer(&gate);
    let (mut idle, mut silent, _stalled) = (served(&dialer), dialer.connect().unwrap(), dialer.stall());
    let mut busy = under_way(&dialer, review().len());
    gate.signal("TERM");
    assert!(idle.ends() && silent.ends());
    eventually("it takes no more connections", || dialer.connect().is_err());
    busy.send(review()).unwrap();
    assert_judged(&busy.reply().unwrap());
    assert!(gate.wait().success());
}
