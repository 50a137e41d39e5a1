//! Kubeconfigs that kubectl takes: proxies, exec plugins and OIDC. Every peer is the test's own, on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use crate::support::{Cluster, Gate, Scratch, documents, free_port, merged, read, wire, write_certificate};

/// A name that only the test's proxy can resolve. kubectl never sends loopback through a proxy from the environment.
const SERVER: &str = "https://cluster.invalid:6443";

/// Runs `why` with the administrator's kubeconfig, changed by these merge patches.
fn why(dir: &Scratch, cluster: &Value, user: &Value, environment: &[(&str, &str)]) -> Result<(), String> {
    let mut config = documents(&read(&Cluster::shared().kubeconfig)).remove(0);
    config["clusters"][0]["cluster"] = merged(config["clusters"][0]["cluster"].take(), cluster);
    config["users"][0]["user"] = merged(config["users"][0]["user"].take(), user);
    let mut command = Gate::command(dir.path());
    command.args(["why", "--kubeconfig"]).arg(dir.write("kubeconfig", config.to_string()));
    let output = command.envs(environment.iter().copied()).output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
}

/// Serves each connection on a thread of its own, and returns the address.
fn listen(serve: impl Fn(TcpStream) -> std::io::Result<()> + Clone + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            std::thread::spawn(move || serve(stream));
        }
    });
    address
}

fn head(stream: &mut impl BufRead) -> String {
    stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

/// A proxy for HTTP and SOCKS5 that leads to the shared cluster, whatever it is asked for. It keeps what it was asked.
fn proxy() -> (String, Arc<Mutex<String>>) {
    let asked = Arc::new(Mutex::new(String::new()));
    let seen = Arc::clone(&asked);
    let address = listen(move |mut client| {
        let mut input = BufReader::new(client.try_clone()?);
        if input.fill_buf()?.first() == Some(&5) {
            input.read_exact(&mut [0; 3])?;
            client.write_all(&[5, 0])?;
            let mut request = [0; 5];
            input.read_exact(&mut request)?;
            let mut host_and_port = vec![0; usize::from(request[4]) + 2];
            input.read_exact(&mut host_and_port)?;
            *seen.lock().unwrap() = format!("SOCKS {}", String::from_utf8_lossy(&host_and_port));
            client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
        } else {
            let request = head(&mut input);
            *seen.lock().unwrap() = request;
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        }
        let mut server = TcpStream::connect(&Cluster::shared().address)?;
        let mut answers = server.try_clone()?;
        std::thread::spawn(move || std::io::copy(&mut answers, &mut client));
        std::io::copy(&mut input, &mut server).map(drop)
    });
    (address, asked)
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_proxy_is_used_where_kubectl_would_use_it() {
    let (dir, (address, asked)) = (Scratch::new(), proxy());
    let asked = || std::mem::take(&mut *asked.lock().unwrap());
    let far = json!({"server": SERVER, "tls-server-name": "127.0.0.1"});

    let environment = [("HTTPS_PROXY", &*format!("http://me:secret@{address}")), ("NO_PROXY", ",.corp.invalid,")];
    why(&dir, &far, &json!({}), &environment).unwrap();
    let request = asked();
    assert!(request.starts_with("CONNECT cluster.invalid:6443") && request.contains(&STANDARD.encode("me:secret")));

    let socks = merged(far, &json!({"proxy-url": format!("socks5://{address}")}));
    why(&dir, &socks, &json!({}), &[("NO_PROXY", "*")]).unwrap();
    assert!(asked().starts_with("SOCKS cluster.invalid"));

    let dead = format!("127.0.0.1:{}", free_port());
    why(&dir, &json!({}), &json!({}), &[("HTTPS_PROXY", &dead), ("NO_PROXY", "127.0.0.1,")]).unwrap();
    let error = why(&dir, &json!({"proxy-url": format!("http://me:secret@{dead}")}), &json!({}), &[]).unwrap_err();
    assert!(error.contains("cannot reach") && !error.contains("secret"), "{error}");
}

fn admin_token() -> Value {
    documents(&read(&Cluster::shared().kubeconfig))[0]["users"][0]["user"]["token"].take()
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn an_exec_plugin_supplies_the_token() {
    let dir = Scratch::new();
    let version = "client.authentication.k8s.io/v1";
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": admin_token()}});
    let script = dir.write("plugin", format!("echo '{credential}'\n"));
    let exec = json!({"apiVersion": version, "command": "/bin/sh", "args": [script], "interactiveMode": "Never"});
    let inline_ca =
        json!({"certificate-authority": null, "certificate-authority-data": STANDARD.encode(&Cluster::shared().ca)});
    why(&dir, &inline_ca, &json!({"token": null, "exec": exec}), &[]).unwrap();
}

/// An OIDC provider that hands out this ID token and a new refresh token. It counts the refreshes.
fn provider(dir: &Scratch, id_token: String) -> (String, Arc<AtomicUsize>) {
    let chain = vec![CertificateDer::from_pem_slice(write_certificate(dir).as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(read(&dir.join("tls.key")).as_bytes()).unwrap();
    let tls = rustls::ServerConfig::builder_with_provider(wire::provider()).with_safe_default_protocol_versions();
    let tls = Arc::new(tls.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap());
    let refreshes = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&refreshes);
    let address = listen(move |socket| {
        let issuer = format!("https://{}", socket.local_addr()?);
        let connection = rustls::ServerConnection::new(Arc::clone(&tls)).unwrap();
        let mut stream = BufReader::new(rustls::StreamOwned::new(connection, socket));
        let answer = if head(&mut stream).starts_with("POST /token") {
            counted.fetch_add(1, Ordering::Relaxed);
            json!({"id_token": id_token, "access_token": "unused", "refresh_token": "second", "token_type": "Bearer"})
        } else {
            json!({"token_endpoint": format!("{issuer}/token")})
        };
        let (answer, headers) = (answer.to_string(), "content-type: application/json\r\nconnection: close");
        write!(stream.get_mut(), "HTTP/1.1 200 OK\r\n{headers}\r\ncontent-length: {}\r\n\r\n{answer}", answer.len())?;
        stream.get_mut().flush()?;
        std::io::copy(&mut stream, &mut std::io::sink()).map(drop)
    });
    (format!("https://{address}"), refreshes)
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn an_expired_oidc_token_is_refreshed_and_kubectl_keeps_its_login() {
    // A ServiceAccount's token is a JWT that the API server accepts, so it stands in for the provider's.
    let (dir, cluster) = (Scratch::new(), Cluster::shared());
    let home = cluster.namespace("oidc");
    let subjects = json!([{"kind": "ServiceAccount", "name": "default", "namespace": home.namespace}]);
    let role = json!({"kind": "ClusterRole", "name": "cluster-admin"});
    let metadata = json!({"name": home.namespace});
    home.create(&json!({"kind": "ClusterRoleBinding", "metadata": metadata, "roleRef": role, "subjects": subjects}));
    let (issuer, refreshes) = provider(&dir, cluster.token(&home.namespace, "default"));
    let ca = dir.join("tls.crt");
    let config = json!({
        "idp-issuer-url": issuer, "idp-certificate-authority": ca, "client-id": "kubectl", "refresh-token": "first",
        "id-token": format!("e30.{}.e30", URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#)),
    });
    let user = json!({"token": null, "auth-provider": {"name": "oidc", "config": config}});

    let is_program = |path: &Path| path.metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0);
    let path = std::env::split_paths(&std::env::var_os("PATH").unwrap()).find(|dir| is_program(&dir.join("kubectl")));
    why(&dir, &json!({}), &user, &[("PATH", path.unwrap().to_str().unwrap())]).unwrap();
    assert_eq!(refreshes.load(Ordering::Relaxed), 1);
    assert!(read(&dir.join("kubeconfig")).contains("refresh-token: second"));

    let no_kubectl = [("PATH", dir.path().to_str().unwrap()), ("SSL_CERT_FILE", ca.to_str().unwrap())];
    why(&dir, &json!({}), &user, &no_kubectl).unwrap();
    assert!(refreshes.load(Ordering::Relaxed) > 1);
}
