//! A scale set's settings that depend on other objects: its Secrets, its namesakes and its controller.

use serde_json::Value;

use super::config_url;
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::lookup::{self, Lookup, Lookups, Presence};
use crate::model::pod::Syntax;
use crate::model::text::{self, quote};
use crate::systems::Object;
use crate::systems::chart::controller::{deletes, release};

const TOKEN: &str = "github_token";
const APP_KEYS: [&str; 3] = ["github_app_id", "github_app_installation_id", "github_app_private_key"];
const VERSION_LABEL: &str = "app.kubernetes.io/version";
const CONTROLLERS: &str = "app.kubernetes.io/part-of=gha-rs-controller";

pub fn check(object: &Object, lookups: &Lookups<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut needs = |kind: Kind, field: &str, keys: &dyn Fn(&Value) -> Vec<String>| {
        let field = FieldPath::parse(field);
        let name = field.find(&object.json).map_or("", Json::text);
        findings.extend(match lookups.named(kind, name) {
            Presence::Unknown => None,
            Presence::Absent => Some(lookup::missing(kind, name, field)),
            Presence::Present(found) => missing_keys(kind, name, field, found, &keys(found)),
        });
    };
    let spec = &object.json["spec"];
    // With a vault, these name its entries and not Secrets.
    if spec["vaultConfig"]["type"].text().is_empty() {
        needs(Kind::Secret, "spec.githubConfigSecret", &credential_keys);
        for field in ["spec.proxy.http.credentialSecretRef", "spec.proxy.https.credentialSecretRef"] {
            needs(Kind::Secret, field, &|_| vec!["username".to_owned(), "password".to_owned()]);
        }
    }
    let certificate = &spec["githubServerTLS"]["certificateFrom"]["configMapKeyRef"];
    needs(Kind::ConfigMap, "spec.githubServerTLS.certificateFrom.configMapKeyRef.name", &|_| {
        vec![certificate["key"].owned()]
    });
    findings.extend(namesake(object, lookups));
    findings.extend(controller_version(object, lookups));
    findings
}

/// The keys of the kind of credentials that the Secret holds some of.
fn credential_keys(secret: &Value) -> Vec<String> {
    let is_app = !lookup::has_key(secret, TOKEN) && APP_KEYS.iter().any(|key| lookup::has_key(secret, key));
    if is_app { APP_KEYS.map(str::to_owned).to_vec() } else { vec![TOKEN.to_owned()] }
}

fn missing_keys(kind: Kind, name: &str, field: FieldPath, found: &Value, keys: &[String]) -> Option<Finding> {
    let missing: Vec<&str> = keys.iter().map(String::as_str).filter(|key| !lookup::has_key(found, key)).collect();
    let first = missing.first()?;
    let fix = match text::nearest(first, lookup::keys(found)) {
        Some(near) => format!("rename its key {}", quote(near)),
        None if *first == TOKEN => format!("add it, or a GitHub App's {}", APP_KEYS.join(", ")),
        None => "add it".to_owned(),
    };
    let quoted: Vec<String> = missing.iter().map(|key| quote(key)).collect();
    let problem = format!("{} {} has no key {}", kind.name(), quote(name), quoted.join(" or "));
    Some(Finding::new(Rule::of_missing(kind), field, problem, fix))
}

/// Two scale sets with one name in one runner group share a registration, and their listeners lock each other out.
fn namesake(object: &Object, lookups: &Lookups<'_>) -> Option<Finding> {
    let (name, spec) = (object.metadata.name.as_str(), &object.json["spec"]);
    if !Syntax::DnsSubdomain.accepts(name) {
        return None;
    }
    let registered_as = |spec: &Value| {
        let or = |key: &str, default: &str| {
            Some(spec[key].text()).filter(|own| !own.is_empty()).unwrap_or(default).to_lowercase()
        };
        (or("runnerScaleSetName", name), or("runnerGroup", "default"))
    };
    let clashes = |other: &&Value| {
        other["metadata"]["namespace"] != lookups.namespace()
            && other["metadata"]["deletionTimestamp"].is_null()
            && registered_as(&other["spec"]) == registered_as(spec)
            && config_url::is_same(other["spec"]["githubConfigUrl"].text(), spec["githubConfigUrl"].text())
    };
    let other = lookups.all(Lookup::Namesakes(Kind::AutoscalingRunnerSet, name.to_owned()))?.iter().find(clashes)?;
    Some(Finding::new(
        Rule::DuplicateScaleSet,
        FieldPath::parse("metadata.name"),
        format!(
            "the scale set in namespace {} has the same name, URL and runner group",
            quote(other["metadata"]["namespace"].text())
        ),
        "give one of them another runnerScaleSetName or runnerGroup; only one listener can connect",
    ))
}

/// ARC deletes a scale set whose version label does not fit its own version.
fn controller_version(object: &Object, lookups: &Lookups<'_>) -> Option<Finding> {
    let ours = object.metadata.label(VERSION_LABEL);
    // The chart always sets the label, so values that were rendered without it name no version.
    if ours.is_none() && object.metadata.label("app.kubernetes.io/managed-by") == Some("Helm") {
        return None;
    }
    let pods = lookups.all(Lookup::Labelled(Kind::Pod, CONTROLLERS))?;
    let versions: Vec<&str> = pods.iter().filter(|pod| serves(pod, lookups.namespace())).map(version_of).collect();
    // During an upgrade both versions run.
    let theirs =
        versions.first().filter(|_| versions.iter().all(|theirs| deletes(theirs, ours.unwrap_or_default())))?;
    let written = ours.map_or("is missing".to_owned(), |ours| format!("is {}", quote(ours)));
    Some(Finding::new(
        Rule::ControllerVersion,
        FieldPath::parse("metadata.labels").key(VERSION_LABEL),
        format!(
            "{written}, so the running controller, version {}, will delete this scale set",
            text::excerpt(theirs, 63)
        ),
        "install the chart of the controller's version",
    ))
}

fn serves(controller: &Value, namespace: &str) -> bool {
    let mut arguments = controller["spec"]["containers"][0]["args"].items().iter();
    let only = arguments.find_map(|argument| argument.text().strip_prefix("--watch-single-namespace="));
    controller["metadata"]["deletionTimestamp"].is_null() && only.is_none_or(|only| only == namespace)
}

/// The version is compiled in, so the image's tag says more than the chart's label.
fn version_of(controller: &Value) -> &str {
    let image = controller["spec"]["containers"][0]["image"].text();
    let tag = image.split('@').next().and_then(|name| name.rsplit_once(':')).map_or("", |(_, tag)| tag);
    if release(tag).is_some() || tag.starts_with("canary") || tag == "dev" {
        tag
    } else {
        controller["metadata"]["labels"][VERSION_LABEL].text()
    }
}
