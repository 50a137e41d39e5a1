//! The volume sources of network, cloud and plugin storage. They are rare, so they are read from JSON.

use serde_json::Value;

use crate::model::pod::{Syntax, Volume};
use crate::model::text::quote;
use crate::rules::At;

/// Each source, and the fields that it cannot do without.
const SOURCES: &[(&str, &[&str])] = &[
    ("awsElasticBlockStore", &["volumeID"]),
    ("azureDisk", &["diskName", "diskURI"]),
    ("azureFile", &["secretName", "shareName"]),
    ("cephfs", &["monitors"]),
    ("cinder", &["volumeID"]),
    ("csi", &["driver"]),
    ("fc", &[]),
    ("flexVolume", &["driver"]),
    ("flocker", &[]),
    ("gcePersistentDisk", &["pdName"]),
    ("gitRepo", &["repository"]),
    ("glusterfs", &["endpoints", "path"]),
    ("iscsi", &["targetPortal", "iqn"]),
    ("nfs", &["server", "path"]),
    ("photonPersistentDisk", &["pdID"]),
    ("portworxVolume", &["volumeID"]),
    ("quobyte", &["registry", "volume"]),
    ("rbd", &["monitors", "image"]),
    ("scaleIO", &["gateway", "system", "volumeName"]),
    ("storageos", &["volumeName"]),
    ("vsphereVolume", &["volumePath"]),
];

/// Checks one source, and says whether `kind` is one that is known here.
pub fn check(at: At<'_>, kind: &str, source: &Value) -> bool {
    let Some((_, required)) = SOURCES.iter().find(|(known, _)| *known == kind && !source.is_null()) else {
        return false;
    };
    let source = Source(source);
    for key in required.iter().filter(|key| !source.has(key)) {
        at.key(key).report("is missing", format!("set it; {kind} volumes need it"));
    }
    match kind {
        "awsElasticBlockStore" | "gcePersistentDisk" => at.key("partition").within(source.number("partition"), 0..=255),
        "azureDisk" => azure_disk(at, source),
        "cinder" => secret_name(at, source, "secretRef"),
        "csi" => csi(at, source),
        "fc" => fibre_channel(at, source),
        "flexVolume" => flex_options(at.key("options"), &source.0["options"]),
        "flocker" => {
            at.exactly_one(&["datasetName", "datasetUUID"].map(|key| (key, source.has(key))));
            if source.text("datasetName").contains('/') {
                at.key("datasetName").report("holds '/'", "remove it");
            }
        }
        "gitRepo" => at.key("directory").relative_path(source.text("directory")),
        "iscsi" => iscsi(at, source),
        "nfs" if source.has("path") && !source.text("path").starts_with('/') => {
            at.key("path").report(format!("{} is not absolute", quote(source.text("path"))), "start it with '/'");
        }
        "quobyte" => quobyte(at, source),
        "storageos" => {
            at.key("volumeName").optional(source.text("volumeName"), Syntax::DnsLabel);
            at.key("volumeNamespace").optional(source.text("volumeNamespace"), Syntax::DnsLabel);
            secret_name(at, source, "secretRef");
        }
        _ => {}
    }
    true
}

#[derive(Clone, Copy)]
struct Source<'a>(&'a Value);

impl<'a> Source<'a> {
    fn text(self, key: &str) -> &'a str {
        self.0[key].as_str().unwrap_or_default()
    }

    fn number(self, key: &str) -> i64 {
        self.0[key].as_i64().unwrap_or_default()
    }

    fn has(self, key: &str) -> bool {
        !self.text(key).is_empty() || self.0[key].as_array().is_some_and(|items| !items.is_empty())
    }
}

fn secret_name(at: At<'_>, source: Source<'_>, key: &str) {
    if source.0[key].is_object() {
        at.key(key).key("name").required(Source(&source.0[key]).text("name"), "the Secret's name");
    }
}

fn csi(at: At<'_>, source: Source<'_>) {
    at.key("driver").optional(&source.text("driver").to_lowercase(), Syntax::DnsSubdomain);
    if source.text("driver").len() > 63 {
        at.key("driver").report("is longer than 63 characters", "check the driver's name");
    }
    if let secret @ Value::Object(_) = &source.0["nodePublishSecretRef"] {
        at.key("nodePublishSecretRef").key("name").syntax(Source(secret).text("name"), Syntax::DnsSubdomain);
    }
}

fn azure_disk(at: At<'_>, source: Source<'_>) {
    at.some("cachingMode", source.0["cachingMode"].as_str(), |at, mode| {
        _ = at.one_of(mode, &["None", "ReadOnly", "ReadWrite"]);
    });
    let kind = source.0["kind"].as_str().unwrap_or("Shared");
    let prefix = if kind == "Managed" { "/subscriptions/" } else { "https://" };
    if at.key("kind").one_of(kind, &["Shared", "Dedicated", "Managed"])
        && source.has("diskURI")
        && !source.text("diskURI").starts_with(prefix)
    {
        at.key("diskURI").report(format!("does not fit a disk of kind {kind}"), format!("start it with {prefix}"));
    }
}

fn fibre_channel(at: At<'_>, source: Source<'_>) {
    at.exactly_one(&["targetWWNs", "wwids"].map(|key| (key, source.has(key))));
    match source.0["lun"].as_i64() {
        _ if !source.has("targetWWNs") => {}
        Some(lun) => at.key("lun").within(lun, 0..=255),
        None => at.key("lun").report("is missing", "set it; targetWWNs need it"),
    }
}

fn flex_options(at: At<'_>, options: &Value) {
    for key in options.as_object().into_iter().flat_map(|options| options.keys()) {
        let domain = format!(".{}", key.split('/').next().unwrap_or_default().to_lowercase());
        if [".kubernetes.io", ".k8s.io"].iter().any(|reserved| domain.ends_with(reserved)) {
            at.key(key).report("is in a domain that Kubernetes reserves", "choose another key");
        }
    }
}

fn iscsi(at: At<'_>, source: Source<'_>) {
    let initiator = source.0["initiatorName"].as_str();
    for (key, name) in [("iqn", Some(source.text("iqn")).filter(|name| !name.is_empty())), ("initiatorName", initiator)]
    {
        if let Some(name) = name.filter(|name| !is_iscsi_name(name)) {
            at.key(key)
                .report(format!("{} is not an iSCSI name", quote(name)), "write it like iqn.2001-04.com.example:disk1");
        }
    }
    at.key("lun").within(source.number("lun"), 0..=255);
    if (source.0["chapAuthDiscovery"] == true || source.0["chapAuthSession"] == true) && source.0["secretRef"].is_null()
    {
        at.key("secretRef").report("is missing", "set it; CHAP needs it");
    }
}

/// With an initiator, the volume's name and its portal form the name of an interface.
pub fn iscsi_name(at: At<'_>, volume: &Volume) {
    if let Some(source) = volume.other.get("iscsi").filter(|source| source["initiatorName"].is_string())
        && volume.name.len() + 1 + Source(source).text("targetPortal").len() > 64
    {
        at.report("has more than 63 characters together with targetPortal", "shorten it, or remove initiatorName");
    }
}

fn is_iscsi_name(name: &str) -> bool {
    let fixed = |length: usize| {
        // Any one character may stand for the dot.
        let id = name.get(3..).and_then(|rest| rest.strip_prefix(|c| c != '\n'));
        id.is_some_and(|id| id.len() == length && id.bytes().all(|b| b.is_ascii_alphanumeric()))
    };
    let qualified = |rest: &str| {
        let (date, rest) = rest.split_once('.')?;
        let (authority, target) = rest.split_once(':')?;
        let digits = |part: &str, length: usize| part.len() == length && part.bytes().all(|b| b.is_ascii_digit());
        Some(
            date.split_once('-').is_some_and(|(year, month)| digits(year, 4) && digits(month, 2))
                && !authority.is_empty()
                && authority.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'.')
                && !target.is_empty()
                && !target.contains(|c: char| ",;*&$|".contains(c) || c.is_ascii_whitespace()),
        )
    };
    match name.get(..3) {
        Some("iqn") => name.match_indices("iqn.").take(8).any(|(start, _)| qualified(&name[start + 4..]) == Some(true)),
        Some("eui") => fixed(16),
        Some("naa") => fixed(32),
        _ => false,
    }
}

fn quobyte(at: At<'_>, source: Source<'_>) {
    let has_port = |address: &str| {
        let Some((host, port)) = address.rsplit_once(':') else { return false };
        let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        !port.contains(['[', ']'])
            && bracketed.map_or(!host.contains(['[', ']', ':']), |host| !host.contains(['[', ']']))
    };
    if source.has("registry") && !source.text("registry").split(',').all(has_port) {
        at.key("registry").report("is not a list of addresses", "write host:port, with commas between several");
    }
    if source.text("tenant").len() > 64 {
        at.key("tenant").report("is longer than 64 characters", "use the tenant's UUID");
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn sources_need_their_fields() {
        accepts(&spec("volumes: [{name: a, iscsi: {targetPortal: a, iqn: 'iqn.2001-04.com.example:disk', lun: 0}}]"));
        rejects(&spec("volumes: [{name: a, nfs: {server: a, path: exports}}]"), "api/volume spec.volumes[0].nfs.path");
        rejects(&spec("volumes: [{name: a, csi: {}}]"), "api/volume spec.volumes[0].csi.driver");
    }
}
