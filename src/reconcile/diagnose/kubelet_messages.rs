//! Causes, from the words of the kubelet, containerd and CRI-O. What is not recognised is transient.

use crate::model::cause::Cause;

fn has_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

const TIMEOUTS: &[&str] = &["timeout", "timed out", "deadline exceeded", "deadlineexceeded", "context canceled"];

/// A pull error in lowercase, without anything that a user chose: an image may well be called `timeout:429`.
fn without_names(message: &str, image: &str) -> String {
    let image = image.to_lowercase();
    let tag = image.rsplit_once(':').map_or("latest", |(_, tag)| tag);
    let host = image.split_once('/').map_or("", |(host, _)| host);
    let message = message.to_lowercase();
    let mut kept = String::from(" ");
    let mut previous = "";
    // CRI-O passes on the registry's JSON, so quotes and commas separate words too.
    for word in message.split(|c: char| c.is_whitespace() || "\"\\,()[]{}".contains(c)).filter(|word| !word.is_empty())
    {
        let bare = word.trim_end_matches([':', '.', ';']);
        let is_name = (bare.contains(['/', '.']) && bare != "i/o")
            || bare == image
            || (!host.is_empty() && (bare == host || host.split(':').next() == Some(bare)))
            || (bare == tag && matches!(previous, "manifest" | "manifests" | "tag" | "tagged"));
        if !is_name {
            kept.extend([bare, " "]);
        }
        previous = bare;
    }
    kept
}

/// `None` if the message only says that there was an error, as the back-off message of older kubelets does.
pub fn pull(message: &str, image: &str) -> Option<Cause> {
    // The kubelet tries each credential and joins the errors. One that is refused says least, since another got further.
    let rank = |cause: &Cause| (*cause == Cause::ImagePullDenied, *cause == Cause::ImageNotFound);
    attempts(message).into_iter().filter_map(|attempt| one_pull(attempt, image)).min_by_key(rank)
}

/// The errors that a message joins, each from where a runtime's error begins.
fn attempts(message: &str) -> Vec<&str> {
    const BEGINNINGS: [&str; 5] = [
        "failed to pull and unpack",
        "rpc error:",
        "initializing source",
        "unable to pull image",
        "Error response from",
    ];
    let joints = message.match_indices(", ").map(|(at, _)| at + 2);
    let mut starts: Vec<usize> =
        joints.filter(|at| BEGINNINGS.iter().any(|beginning| message[*at..].starts_with(beginning))).collect();
    starts.insert(0, 0);
    starts.push(message.len());
    starts.windows(2).map(|bounds| &message[bounds[0]..bounds[1]]).collect()
}

/// Whether an operation on one of the node's own files failed, as in "mkdir /var/lib/x: permission denied".
fn is_file_error(message: &str) -> bool {
    const OPERATIONS: [&str; 16] = [
        "mkdir", "open", "openat", "write", "read", "rename", "stat", "lstat", "chown", "lchown", "chmod", "remove",
        "unlinkat", "link", "symlink", "sync",
    ];
    let words: Vec<&str> = message.split_whitespace().collect();
    words.windows(2).any(|pair| OPERATIONS.contains(&pair[0]) && pair[1].starts_with('/'))
}

fn one_pull(message: &str, image: &str) -> Option<Cause> {
    const THROTTLED: &[&str] = &[
        " 429 ",
        "too many requests",
        "toomanyrequests",
        "rate limit",
        "rate exceeded",
        "quota exceeded",
        "qps exceeded",
    ];
    const UNAVAILABLE: &[&str] = &[
        " 500 ",
        " 502 ",
        " 503 ",
        " 504 ",
        " 408 ",
        "internal server error",
        "bad gateway",
        "unavailable",
        "connection refused",
        "connection reset",
        "no route to host",
        "network is unreachable",
        "no such host",
        "server misbehaving",
        "temporary failure",
        " eof ",
    ];
    // containerd's "not found" may also be about its own store.
    const LOCAL: &[&str] = &[
        "content digest",
        "extract layer",
        "snapshot",
        "no space left",
        "read-only file system",
        " lease ",
        "executable file",
        "image store",
        "create image",
        "get image",
        "from containerd",
        "locally",
    ];
    // The image must be pushed again in a format of today.
    const RETIRED_FORMAT: &[&str] = &[
        "no longer supported",
        "schema 1 ",
        "schema1 ",
        "not implemented media type",
        "unsupported mediatype",
        "unsupported media type",
        "unsupported manifest media type",
        "image format v1",
    ];
    // The manifest exists, so a layer that does not may still be on its way to the registry or its mirror.
    const MISSING_LAYER: &[&str] = &["could not fetch content descriptor", "blob unknown", "blob_unknown"];
    const DENIED: &[&str] = &[
        " 401 ",
        " 403 ",
        "unauthorized",
        "forbidden",
        "denied",
        "authentication required",
        "authorization failed",
        "insufficient_scope",
        "no basic auth credentials",
        "invalid username",
        " x509 ",
        " 412 ",
        "precondition failed",
        "http response to https client",
    ];
    const NOT_FOUND: &[&str] = &[
        " 404 ",
        "not found",
        "notfound",
        "manifest unknown",
        "manifest_unknown",
        "name unknown",
        "name_unknown",
        "no match for platform",
        "no image found in",
        "no matching manifest",
        "does not exist",
    ];
    let text = without_names(message, image);
    Some(match () {
        () if is_file_error(message) || has_any(&text, &["disk quota"]) => Cause::ImagePullFailed,
        () if has_any(&text, RETIRED_FORMAT) => Cause::ImageNotFound,
        () if has_any(&text, THROTTLED) => Cause::RegistryThrottled,
        () if has_any(&text, UNAVAILABLE) || has_any(&text, TIMEOUTS) => Cause::RegistryUnavailable,
        () if has_any(&text, LOCAL) || has_any(&text, MISSING_LAYER) => Cause::ImagePullFailed,
        () if has_any(&text, DENIED) => Cause::ImagePullDenied,
        () if has_any(&text, NOT_FOUND) || is_unresolved_short_name(&text) => Cause::ImageNotFound,
        () if matches!(
            text.trim(),
            "" | "back-off pulling image" | "error errimagepull" | "error imagepullbackoff"
        ) =>
        {
            return None;
        }
        () => Cause::ImagePullFailed,
    })
}

/// CRI-O refuses a name without a registry if that could mean several, or none.
fn is_unresolved_short_name(text: &str) -> bool {
    has_any(text, &["short name mode is enforcing", "short-name resolution enforced", "did not resolve to an alias"])
}

/// An error in asking the runtime whether it has an image.
pub fn inspect(message: &str) -> Cause {
    if is_unresolved_short_name(&unquoted(message)) { Cause::ImageNotFound } else { create(message) }
}

/// In lowercase, with what stands in quotes taken out: those are names that a user chose.
fn unquoted(message: &str) -> String {
    message.to_lowercase().split('"').step_by(2).collect::<Vec<_>>().join("\"\"")
}

/// The causes that the kubelet words alike for env entries, volumes and sandboxes.
fn missing_object(text: &str) -> Option<Cause> {
    let lacks_profile = has_any(text, &["seccomp", "apparmor"])
        && has_any(text, &["not found", "no such file", "not loaded", "does not exist"]);
    Some(match () {
        () if text.contains("secret \"\" not found") || text.contains("secrets \"\" not found") => Cause::SecretMissing,
        () if text.contains("configmap \"\" not found") || text.contains("configmaps \"\" not found") => {
            Cause::ConfigMapMissing
        }
        () if text.contains("persistentvolumeclaim \"\" not found")
            || text.contains("persistentvolumeclaims \"\" not found") =>
        {
            Cause::VolumeClaimMissing
        }
        () if lacks_profile => Cause::SecurityProfileMissing,
        () => return None,
    })
}

/// An error in making a container's configuration, or the container itself.
pub fn create(message: &str) -> Cause {
    let text = unquoted(message);
    let own = text.strip_prefix("error: ").unwrap_or(&text);
    // These end in names without quotes, so their fixed beginning comes before any other pattern.
    match () {
        () if own.starts_with("couldn't find key ") => Cause::KeyMissing,
        () if own.starts_with("missing value for ") => Cause::SubPathVariableUnset,
        () if own.starts_with("container has runasnonroot")
            || own.starts_with("container's runasuser breaks non-root") =>
        {
            Cause::RunAsNonRoot
        }
        () if text.contains("subpath") => Cause::SubPathFailed,
        () if has_any(&text, TIMEOUTS) || has_any(&text, &["name is reserved", "failed to reserve container name"]) => {
            Cause::RuntimeTimeout
        }
        () if text.contains("no command specified") => Cause::NoCommand,
        () if has_any(&text, &["no users found", "no groups found", "no matching entries in"]) => Cause::UserNotInImage,
        () => missing_object(&text).unwrap_or(Cause::Unrecognised),
    }
}

pub fn mount(message: &str) -> Cause {
    let text = unquoted(message);
    match () {
        () if text.contains("references non-existent") => Cause::KeyMissing,
        () if text.contains("hostpath type check failed") => Cause::HostPathMissing,
        // A CSI driver's "not found" is about its own backend.
        () if has_any(&text, TIMEOUTS) || text.contains("rpc error") => Cause::VolumeUnavailable,
        () => missing_object(&text).unwrap_or(Cause::VolumeUnavailable),
    }
}

pub fn sandbox(message: &str) -> Cause {
    missing_object(&unquoted(message))
        .filter(|cause| *cause == Cause::SecurityProfileMissing)
        .unwrap_or(Cause::SandboxFailed)
}

pub fn scheduling(message: &str) -> Cause {
    // The claim of an ephemeral volume is missing only until its controller has made it.
    missing_object(&unquoted(message)).filter(|_| !message.contains("ephemeral volume")).unwrap_or(Cause::Unschedulable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pull_errors_of_both_runtimes() {
        let image = "quay.example/timeout/denied:429";
        let crio = |rest: &str| {
            format!("initializing source docker://{image}: reading manifest 429 in quay.example/timeout/denied: {rest}")
        };
        let containerd = |rest: &str| {
            format!("failed to pull and unpack image \"{image}\": failed to resolve reference \"{image}\": {rest}")
        };
        for (message, cause) in [
            (crio("manifest unknown"), Cause::ImageNotFound),
            (crio("requested access to the resource is denied"), Cause::ImagePullDenied),
            (crio("unauthorized: authentication required"), Cause::ImagePullDenied),
            (crio("toomanyrequests: You have reached your pull rate limit."), Cause::RegistryThrottled),
            (crio("received unexpected HTTP status: 503 Service Unavailable"), Cause::RegistryUnavailable),
            (containerd(&format!("{image}: not found")), Cause::ImageNotFound),
            (
                containerd("pulling from host quay.example failed with status code [manifests 429]: 401 Unauthorized"),
                Cause::ImagePullDenied,
            ),
            (
                containerd("failed to authorize: failed to fetch anonymous token: unexpected status: 502 Bad Gateway"),
                Cause::RegistryUnavailable,
            ),
            (
                containerd("tls: failed to verify certificate: x509: certificate signed by unknown authority"),
                Cause::ImagePullDenied,
            ),
            (containerd("dial tcp 192.0.2.1:443: i/o timeout"), Cause::RegistryUnavailable),
            (
                containerd("failed to extract layer sha256:ab: content digest sha256:cd: not found"),
                Cause::ImagePullFailed,
            ),
            (containerd("failed to update image store \"a\": image \"a\": not found"), Cause::ImagePullFailed),
            (containerd("failed to get image \"a\" from containerd: not found"), Cause::ImagePullFailed),
            (containerd("failed to create image reference \"a\": not found"), Cause::ImagePullFailed),
            (
                containerd(
                    "failed to get converter: not implemented: media type \"application/vnd.docker.distribution.\
                     manifest.v1+prettyjws\" is no longer supported since containerd v2.1, please rebuild the image",
                ),
                Cause::ImageNotFound,
            ),
            (containerd("Pulling Schema 1 images have been deprecated and disabled by default"), Cause::ImageNotFound),
            (containerd("something new"), Cause::ImagePullFailed),
            ("pull QPS exceeded".to_owned(), Cause::RegistryThrottled),
        ] {
            assert_eq!(pull(&message, image), Some(cause), "{message}");
        }
        assert_eq!(pull(&format!("Back-off pulling image \"{image}\""), image), None);
    }

    #[test]
    fn container_and_mount_errors() {
        for (message, cause) in [
            ("secret \"timeout\" not found", Cause::SecretMissing),
            ("couldn't find key timeout in ConfigMap ci/subpath", Cause::KeyMissing),
            ("failed to sync secret cache: timed out waiting for the condition", Cause::RuntimeTimeout),
            ("failed to prepare subPath for volumeMount \"a\" of container \"b\"", Cause::SubPathFailed),
            ("missing value for POD_NAME", Cause::SubPathVariableUnset),
            ("failed to generate spec: no command specified", Cause::NoCommand),
            ("error reserving ctr name k8s_runner for id 1: name is reserved", Cause::RuntimeTimeout),
            (
                "cannot load seccomp profile \"/a.json\": open /a.json: no such file or directory",
                Cause::SecurityProfileMissing,
            ),
            (
                "container has runAsNonRoot and image has non-numeric user (runner), cannot verify user is non-root",
                Cause::RunAsNonRoot,
            ),
            ("something new", Cause::Unrecognised),
        ] {
            assert_eq!(create(message), cause, "{message}");
        }
        assert_eq!(
            mount("MountVolume.SetUp failed for volume \"v\" : hostPath type check failed: /a is not a directory"),
            Cause::HostPathMissing
        );
        assert_eq!(
            mount("MountVolume.SetUp failed for volume \"v\" : rpc error: desc = secret \"a\" not found"),
            Cause::VolumeUnavailable
        );
        assert_eq!(
            mount("MountVolume.SetUp failed for volume \"v\" : object \"ci\"/\"a\" not registered"),
            Cause::VolumeUnavailable
        );
    }
}
