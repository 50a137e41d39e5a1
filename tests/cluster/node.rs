//! A node with no machine: it takes a pod, reports the states that a test asks for, and serves one log.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::support::{Api, eventually, items, text};

pub const VERSION_LOG: &str = "2.336.0\nExiting runner...\n";

pub struct Node {
    api: Api,
    log: Arc<Mutex<String>>,
}

impl Node {
    /// It has the name of the namespace that it serves.
    pub fn new(api: &Api) -> Self {
        let log = Arc::<Mutex<String>>::default();
        let status = json!({
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": serve(Arc::clone(&log))}},
        });
        // As a cloud's node, it does not make `cluster/no-node-fits` warn in other tests.
        let spec = json!({"providerID": "cloud://test"});
        api.create(&json!({"kind": "Node", "metadata": {"name": api.namespace}, "spec": spec, "status": status}));
        Self { api: api.clone(), log }
    }

    /// The pods that nobody has deleted. No kubelet confirms a deletion here.
    pub fn pods(&self) -> Vec<Value> {
        self.api.list("Pod").into_iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null()).collect()
    }

    #[track_caller]
    pub fn await_pod(&self) -> Value {
        eventually("a pod is created", || self.pods().pop())
    }

    /// Every container of the pod ends with this code, after writing `log`.
    pub fn end(&self, pod: &Value, code: u8, log: &str) {
        log.clone_into(&mut self.log.lock().unwrap());
        let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        let exit =
            json!({"terminated": {"exitCode": code, "reason": "Completed", "startedAt": now, "finishedAt": now}});
        let unstarted = json!({"waiting": {"reason": "PodInitializing"}});
        let fails_in_init = code != 0 && !items(&pod["spec"]["initContainers"]).is_empty();
        self.report(
            pod,
            if code == 0 { "Succeeded" } else { "Failed" },
            &exit,
            if fails_in_init { &unstarted } else { &exit },
        );
    }

    pub fn lack_image(&self, pod: &Value) {
        let message = "failed to pull and unpack image \"a\": failed to resolve reference \"a\": a: not found";
        let state = json!({"waiting": {"reason": "ErrImagePull", "message": message}});
        self.report(pod, "Pending", &state, &state);
    }

    fn report(&self, pod: &Value, phase: &str, of_init: &Value, of_regular: &Value) {
        let name = text(&pod["metadata"]["name"]);
        let binding = json!({"kind": "Binding", "metadata": {"name": name}, "target": {"name": self.api.namespace}});
        self.api.client.post(&format!("{}/{name}/binding", self.api.path("Pod")), &binding).ok();
        let statuses = |list: &str, state: &Value| -> Value {
            let status =
                |it: &Value| json!({"name": it["name"], "image": it["image"], "restartCount": 0, "state": state});
            items(&pod["spec"][list]).iter().map(status).collect()
        };
        let status = json!({
            "phase": phase,
            "initContainerStatuses": statuses("initContainers", of_init),
            "containerStatuses": statuses("containers", of_regular),
        });
        self.api.patch_status("Pod", name, &status);
    }
}

/// Answers every request on a loopback port with the log, and returns the port.
fn serve(log: Arc<Mutex<String>>) -> u16 {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::try_from(identity.signing_key.serialize_der()).unwrap();
    #[expect(deprecated, reason = "ring is the one provider that this crate builds")]
    let builder = ServerConfig::builder();
    let config = builder.with_no_client_auth().with_single_cert(vec![identity.cert.der().clone()], key);
    let (config, listener) = (Arc::new(config.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream = StreamOwned::new(ServerConnection::new(Arc::clone(&config)).unwrap(), socket);
            BufReader::new(&mut stream).lines().map_while(Result::ok).find(String::is_empty);
            let log = log.lock().unwrap().clone();
            let _ =
                write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{log}", log.len());
        }
    });
    port
}
