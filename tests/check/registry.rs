//! `--registry`, against a real registry on loopback.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use super::{Run, run_in};
use crate::support::{Client, Gate, Process, Scratch, eventually, free_port};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";
/// The user `ci` with the password `hunter2`.
const HTPASSWD: &str = "ci:$2b$04$6F6PTfBT2akgwhEdTvfg1OKXVt4u6VDFA0sFgJti8p5R01Ury6Mz.";

struct Registry {
    address: String,
    process: Process,
}

impl Registry {
    /// Registries in one folder share their images.
    fn start(dir: &Scratch, needs_password: bool) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let storage = json!({"filesystem": {"rootdirectory": dir.join("storage")}});
        let mut config = json!({"version": "0.1", "storage": storage, "http": {"addr": address}});
        if needs_password {
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": dir.write("htpasswd", HTPASSWD)}});
        }
        let mut command = Command::new("docker-registry");
        command.arg("serve").arg(dir.write(&format!("{address}.conf"), config.to_string()));
        let process = Process::start(&mut command, dir.join(&format!("{address}.log")));
        eventually("the registry listens", || std::net::TcpStream::connect(&address));
        Self { address, process }
    }

    fn descriptor(dir: &Scratch, media_type: &str, content: &Value) -> Value {
        let sum = Command::new("sha256sum").arg(dir.write("blob", content.to_string())).output().unwrap().stdout;
        let digest = format!("sha256:{}", String::from_utf8_lossy(&sum[..64]));
        json!({"mediaType": media_type, "digest": digest, "size": content.to_string().len()})
    }

    fn put(&self, tag: &str, media_type: &str, manifest: &Value) {
        let path = format!("/v2/ci/runner/manifests/{tag}");
        Client::plain(&self.address).send("PUT", &path, media_type, manifest.to_string()).ok();
    }

    /// Stores an image without layers as `ci/runner:TAG`, and gives its entry for an index.
    fn push(&self, dir: &Scratch, tag: &str, architecture: &str, config: &Value) -> Value {
        let file = json!({"os": "linux", "architecture": architecture, "config": config});
        let blob = Self::descriptor(dir, "application/vnd.oci.image.config.v1+json", &file);
        let hex = &blob["digest"].as_str().unwrap()["sha256:".len()..];
        let store = "storage/docker/registry/v2";
        dir.write(&format!("{store}/blobs/sha256/{}/{hex}/data", &hex[..2]), file.to_string());
        dir.write(&format!("{store}/repositories/ci/runner/_layers/sha256/{hex}/link"), format!("sha256:{hex}"));
        let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": blob, "layers": []});
        self.put(tag, MANIFEST, &manifest);
        let mut entry = Self::descriptor(dir, MANIFEST, &manifest);
        entry["platform"] = json!({"os": "linux", "architecture": architecture});
        entry
    }
}

fn values(image: &str, pod: &str) -> String {
    format!(
        "{}template:\n  spec:\n    containers: [{{name: runner, image: '{image}'}}]\n    {pod}",
        super::values::HEAD
    )
}

#[test]
#[ignore = "needs docker-registry"]
fn judges_the_tag_the_platform_the_user_and_the_command() {
    let dir = Scratch::new();
    let registry = Registry::start(&dir, false);
    let amd64 = registry.push(&dir, "good", "amd64", &json!({"User": "1001:1001", "Cmd": ["run"]}));
    let arm64 = registry.push(&dir, "named", "arm64", &json!({"User": "runner", "Entrypoint": ["run"]}));
    registry.push(&dir, "bare", "amd64", &json!({}));
    registry.put("both", INDEX, &json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": [amd64, arm64]}));
    let (non_root, on_arm) = ("securityContext: {runAsNonRoot: true}", "nodeSelector: {kubernetes.io/arch: arm64}");
    for (image, pod, rules) in [
        ("ci/runner:good", non_root, &[][..]),
        ("ci/runner:typo", "", &["image"]),
        ("ci/other:good", "", &["image"]),
        ("ci/runner:good", on_arm, &["platform"]),
        ("ci/runner:named", "", &[]),
        ("ci/runner:named", "securityContext: {runAsNonRoot: true, runAsUser: 5}", &[]),
        ("ci/runner:bare", non_root, &["user", "command"]),
        ("ci/runner:both", non_root, &[]),
        ("ci/runner:both", &format!("{non_root}\n    {on_arm}"), &["user"]),
        ("ci/runner:both", "nodeSelector: {kubernetes.io/arch: s390x}", &["platform"]),
    ] {
        let run = run_in(&dir, "check --registry -o json -f -", values(&format!("{}/{image}", registry.address), pod));
        let expected: Vec<String> = rules.iter().map(|rule| format!("<stdin>:5 registry/{rule}!")).collect();
        assert_eq!((run.places(), run.err.as_str()), (expected, ""), "{image} with {pod}");
    }
}

#[test]
#[ignore = "needs docker-registry"]
fn asks_for_each_image_once_and_only_when_told_to() {
    let dir = Scratch::new();
    let registry = Registry::start(&dir, false);
    for name in ["a", "b", "c"] {
        dir.write(&format!("pools/{name}.yaml"), values(&format!("{}/ci/runner:1", registry.address), ""));
    }
    assert_eq!(run_in(&dir, "check pools", "").code, 0);
    assert_eq!(run_in(&dir, "check pools --registry -o json", "").places().len(), 3);
    // The log's last line shows that all before it have been written.
    Client::plain(&registry.address).get("/v2/_catalog");
    eventually("the log is written", || registry.process.log().contains("\"GET /v2/_catalog"));
    assert_eq!(registry.process.log().matches("\"GET /v2/ci/runner/manifests/1 ").count(), 1);
}

#[test]
#[ignore = "needs docker-registry"]
fn uses_dockers_credentials_and_takes_a_refusal_for_a_note() {
    let dir = Scratch::new();
    let Registry { address, process: _running } = Registry::start(&dir, true);
    let helper = "#!/bin/sh\nread -r _\necho '{\"Username\": \"ci\", \"Secret\": \"hunter2\"}'";
    std::fs::set_permissions(dir.write("docker-credential-test", helper), PermissionsExt::from_mode(0o755)).unwrap();
    dir.write("values.yaml", values(&format!("{address}/ci/runner:1"), ""));
    for (config, code, said) in [
        (json!({}), 0, "refuses access without credentials"),
        (json!({"auths": {&address: {"auth": "Y2k6d3Jvbmc="}}}), 0, "refuses Docker's credentials"),
        (json!({"auths": {&address: {"auth": "Y2k6aHVudGVyMg=="}}}), 1, "registry/image"),
        (json!({"credHelpers": {&address: "test"}}), 1, "registry/image"),
    ] {
        dir.write(".docker/config.json", config.to_string());
        let mut command = Gate::command(dir.path());
        let output = command.args(["check", "--registry", "values.yaml"]).env("PATH", dir.path()).output().unwrap();
        let all = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            output.status.code() == Some(code) && all.contains(said) && !all.contains("hunter2"),
            "{config}: {all}"
        );
    }
}

#[test]
fn a_registry_that_cannot_be_reached_is_a_note() {
    let input = values(&format!("127.0.0.1:{}/ci/runner:1", free_port()), "");
    let Run { code, err, .. } = super::run("check --registry --strict -", input);
    assert!(code == 0 && err.contains("ci/runner:1 is not checked") && err.contains("cannot be reached"), "{err}");
}

/// A registry that asks for a token, answers for that with `token_status`, and serves its config through a redirect.
fn registry_with_tokens(token_status: u16) -> String {
    use std::io::{BufRead, BufReader, Write};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let challenge = format!("WWW-Authenticate: Bearer realm=\"http://{address}/token\",service=\"test\"\r\n");
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            if !reader.fill_buf().is_ok_and(|start| start.starts_with(b"GET")) {
                continue;
            }
            let head =
                reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let platform = json!({"os": "linux", "architecture": "aarch64", "config": {"Cmd": ["run"]}});
            let (status, header, body) = match head.split(' ').nth(1).unwrap() {
                "/token?scope=repository%3Arunner%3Apull&service=test" => (token_status, "", json!({"token": "t"})),
                _ if !head.contains("Bearer t") => (401, challenge.as_str(), json!({})),
                "/v2/runner/manifests/1" => {
                    (200, "", json!({"manifests": [{"digest": "sha256:a", "platform": platform}]}))
                }
                "/v2/runner/manifests/sha256:a" => (200, "", json!({"config": {"digest": "sha256:b"}})),
                "/v2/runner/blobs/sha256:b" => (307, "Location: /storage\r\n", json!({})),
                _ => (200, "", platform),
            };
            write!(stream, "HTTP/1.1 {status} X\r\n{header}Connection: close\r\n\r\n{body}").unwrap();
        }
    });
    address
}

#[test]
fn follows_a_token_service_and_knows_other_names_of_an_architecture() {
    let check = |address: &str, architecture: &str| {
        let selector = format!("nodeSelector: {{kubernetes.io/arch: {architecture}}}");
        super::run("check --registry - -o json", values(&format!("{address}/runner:1"), &selector))
    };
    let address = registry_with_tokens(200);
    let on_arm = check(&address, "arm64");
    assert_eq!((on_arm.code, on_arm.err.as_str()), (0, ""));
    assert_eq!(check(&address, "amd64").places(), ["<stdin>:5 registry/platform!"]);
    let limited = check(&registry_with_tokens(429), "arm64").err;
    assert!(limited.contains("limits the rate") && !limited.contains("credentials"), "{limited}");
}
