//! A loopback proxy in front of the API server. It records every call, and can refuse, hold or age it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::version::TLS12;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

use super::{Cluster, eventually, read};

#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    pub path: String,
    pub query: String,
    pub body: Value,
    pub at: Instant,
    /// 0 until it is answered.
    pub code: u16,
}

impl Call {
    pub fn is_watch(&self) -> bool {
        self.query.contains("watch=true")
    }

    pub fn is_list(&self) -> bool {
        self.method == "GET" && self.query.contains("limit=")
    }

    pub fn is_lease(&self) -> bool {
        self.path.contains("/leases")
    }

    pub fn is_dry_run(&self) -> bool {
        self.query.contains("dryRun=All")
    }

    /// Whether it would change anything but the Lease.
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.is_lease() && !self.is_dry_run() && !self.path.ends_with("accessreviews")
    }

    /// Whether it would end a runner.
    pub fn is_removal(&self) -> bool {
        (self.method == "DELETE" && !self.path.contains("/runnerreports/"))
            || (self.method == "PATCH" && self.path.contains("/taskruns/"))
    }

    /// The last two segments of its path, such as `pods/web`.
    pub fn object(&self) -> &str {
        self.path.rmatch_indices('/').nth(1).map_or("", |(at, _)| &self.path[at + 1..])
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    Status(u16),
    /// The connection closes with no answer.
    HangUp,
    /// A watch begins, and then learns that its version is too old.
    Expired,
    /// The call waits for as long as it has this fault. So do the further events of a watch that is under way.
    Hold,
}

type Rule = Box<dyn Fn(&Call) -> Option<Fault> + Send>;

#[derive(Default)]
struct State {
    calls: Vec<Call>,
    rule: Option<Rule>,
    held: Vec<Call>,
    watches: Vec<TcpStream>,
    aged: Option<(&'static str, SignedDuration)>,
    closed: bool,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    upstream: String,
    tls: Arc<ClientConfig>,
}

pub struct Proxy {
    address: String,
    shared: Arc<Shared>,
}

impl Proxy {
    pub fn new(cluster: &Cluster) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(cluster.ca.as_bytes()).unwrap()).unwrap();
        #[expect(deprecated, reason = "ring is the one provider that this crate builds")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        // Each call has its own connection, and only TLS 1.2 resumes a session with no key exchange.
        let builder = ClientConfig::builder_with_provider(provider).with_protocol_versions(&[&TLS12]).unwrap();
        let tls = Arc::new(builder.with_root_certificates(roots).with_no_client_auth());
        let upstream = cluster.address.clone();
        let shared = Arc::new(Shared { state: Mutex::default(), changed: Condvar::new(), upstream, tls });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap().to_string(), shared: shared.clone() };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.state().closed) {
                let shared = shared.clone();
                std::thread::spawn(move || {
                    // Either side may hang up at any time.
                    let _ = shared.relay(&client);
                    let _ = client.shutdown(Shutdown::Both);
                });
            }
        });
        proxy
    }

    /// Writes a kubeconfig that leads here.
    pub fn kubeconfig(&self, cluster: &Cluster, token: &str, namespace: &str) -> PathBuf {
        let path = cluster.kubeconfig_for(token, namespace, &self.address);
        std::fs::write(&path, read(&path).replace("https://", "http://")).unwrap();
        path
    }

    /// The calls so far that `wanted` picks.
    pub fn calls(&self, wanted: impl Fn(&Call) -> bool) -> Vec<Call> {
        self.shared.state().calls.iter().filter(|call| wanted(call)).cloned().collect()
    }

    /// Gives this fault to the calls that `affected` picks, in place of any earlier fault.
    pub fn inject(&self, fault: Fault, affected: impl Fn(&Call) -> bool + Send + 'static) {
        self.set_rule(Some(Box::new(move |call| affected(call).then_some(fault))));
    }

    pub fn heal(&self) {
        self.set_rule(None);
    }

    fn set_rule(&self, rule: Option<Rule>) {
        let mut state = self.shared.state();
        state.rule = rule;
        state.held.clear();
        self.shared.changed.notify_all();
    }

    /// Waits until a call is held.
    #[track_caller]
    pub fn await_held(&self) -> Call {
        eventually("a call is held", || self.shared.state().held.first().cloned())
    }

    /// Ends the watches that are under way.
    pub fn cut_watches(&self) {
        for stream in self.shared.state().watches.drain(..) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    /// Shows objects of this resource as created and deleted that much earlier, so that no test waits for minutes.
    pub fn age(&self, resource: &'static str, seconds: i64) {
        self.shared.state().aged = Some((resource, SignedDuration::from_secs(seconds)));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.state().closed = true;
        self.inject(Fault::HangUp, |_| true);
        self.cut_watches();
        // Wakes the listener.
        let _ = TcpStream::connect(&self.address);
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The call's fault, once it is not held.
    fn fault(&self, call: &Call) -> Option<Fault> {
        let mut state = self.state();
        loop {
            let fault = state.rule.as_ref().and_then(|rule| rule(call));
            if fault != Some(Fault::Hold) {
                return fault;
            }
            state.held.push(call.clone());
            state = self.changed.wait(state).unwrap();
        }
    }

    fn relay(&self, mut client: &TcpStream) -> io::Result<()> {
        let (call, request) = read_request(client)?;
        let index = {
            let mut state = self.state();
            state.calls.push(call.clone());
            state.calls.len() - 1
        };
        let mut begin = |code: u16| {
            self.state().calls[index].code = code;
            client.write_all(format!("HTTP/1.0 {code} -\r\nContent-Type: application/json\r\n\r\n").as_bytes())?;
            io::Result::Ok(client)
        };
        let status = |code: u16| json!({"kind": "Status", "status": "Failure", "code": code, "message": "injected"});
        match self.fault(&call) {
            Some(Fault::Status(code)) => return writeln!(begin(code)?, "{}", status(code)),
            Some(Fault::Expired) => {
                return writeln!(begin(200)?, "{}", json!({"type": "ERROR", "object": status(410)}));
            }
            Some(_) => return Ok(()),
            None => {}
        }
        let socket = TcpStream::connect(&self.upstream)?;
        socket.set_nodelay(true)?;
        if call.is_watch() {
            self.state().watches.push(socket.try_clone()?);
        }
        let session = ClientConnection::new(self.tls.clone(), ServerName::try_from("127.0.0.1").unwrap()).unwrap();
        let mut upstream = BufReader::new(StreamOwned::new(session, socket));
        upstream.get_mut().write_all(&request)?;
        let head = read_head(&mut upstream)?;
        let mut client = begin(head[0].split(' ').nth(1).unwrap().parse().unwrap())?;
        for line in upstream.lines() {
            let mut line = line?;
            if call.is_watch() && self.fault(&call).is_some() {
                break;
            }
            let aged = self.state().aged.filter(|(resource, _)| call.path.contains(&format!("/{resource}")));
            if let Some(((_, age), mut json)) = aged.zip(serde_json::from_str(&line).ok()) {
                backdate(&mut json, age);
                // The API server writes a watch event's type first, and the client needs that.
                line = match json.get("object") {
                    Some(object) => format!(r#"{{"type":{},"object":{object}}}"#, json["type"]),
                    None => json.to_string(),
                };
            }
            client.write_all((line + "\n").as_bytes())?;
        }
        Ok(())
    }
}

/// The lines before the first empty one; at least one.
fn read_head(input: &mut impl BufRead) -> io::Result<Vec<String>> {
    let lines = input.lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let head = lines.collect::<io::Result<Vec<String>>>()?;
    if head.is_empty() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(head) }
}

/// A call, and the same as an HTTP/1.0 request, whose answer comes without chunks and ends with the connection.
fn read_request(client: &TcpStream) -> io::Result<(Call, Vec<u8>)> {
    let mut input = BufReader::new(client);
    let head = read_head(&mut input)?;
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    input.read_exact(&mut body)?;
    let mut words = head[0].split(' ');
    let (method, target) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidData)?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let call = Call {
        method: method.to_owned(),
        path: path.to_owned(),
        query: query.to_owned(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
        at: Instant::now(),
        code: 0,
    };
    let head = format!("{method} {target} HTTP/1.0\r\n{}\r\n\r\n", head[1..].join("\r\n"));
    Ok((call, [head.into_bytes(), body].concat()))
}

fn backdate(json: &mut Value, age: SignedDuration) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(|item| backdate(item, age)),
        Value::Object(fields) => {
            for (key, value) in fields {
                match value.as_str().filter(|_| key == "creationTimestamp" || key == "deletionTimestamp") {
                    Some(time) => *value = (time.parse::<Timestamp>().unwrap() - age).to_string().into(),
                    None => backdate(value, age),
                }
            }
        }
        _ => {}
    }
}
