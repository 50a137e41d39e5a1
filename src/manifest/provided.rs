//! An object that the inputs create, and that others may name.

use std::path::PathBuf;
use std::rc::Rc;

use serde_json::{Value, json};

use super::files::{File, Files};
use super::placeholder::{self, Parsed};
use super::{Node, Object};

/// Kinds whose controller makes a Secret.
const SECRET_MAKERS: [&str; 4] = ["ExternalSecret", "SealedSecret", "OnePasswordItem", "ClusterExternalSecret"];
/// Kinds that others refer to by name.
const REFERRED_TO: [&str; 11] = [
    "ConfigMap",
    "Secret",
    "PersistentVolumeClaim",
    "ServiceAccount",
    "StorageClass",
    "PriorityClass",
    "RuntimeClass",
    "OCIRepository",
    "HelmRepository",
    "HelmChart",
    "HelmChartConfig",
];
/// Words in the annotations that have an object copied to other namespaces.
const COPIERS: [&str; 4] = ["reflect", "replicat", "kubed", "sync"];

#[derive(Clone)]
pub struct Provided {
    pub kind: String,
    /// Empty if it is not known, or if there may be copies in any namespace.
    pub namespace: String,
    pub name: String,
    /// The name of what makes it, where that is another.
    pub maker: Option<String>,
    pub file: Rc<File>,
    /// The kustomize build that it is a part of.
    pub build: Option<usize>,
    pub body: Body,
}

#[derive(Clone)]
pub enum Body {
    Object(Node),
    /// The keys that a generator or a controller writes, each with its file if it comes from one.
    Keys(Vec<(String, Option<PathBuf>)>),
    /// Its keys come from elsewhere.
    Unknown,
}

pub fn is_provider(kind: &str) -> bool {
    SECRET_MAKERS.contains(&kind) || REFERRED_TO.contains(&kind)
}

impl Provided {
    pub fn of(object: &Object, file: &Rc<File>, build: Option<usize>) -> Option<Self> {
        let (root, own_name) = (&object.root, object.metadata("name")?);
        let (kind, name, body) = match object.kind.as_str() {
            "ExternalSecret" => ("Secret", root.text_at("spec.target.name"), external_keys(root)),
            "SealedSecret" => ("Secret", None, keys_at(root, &["spec.encryptedData", "spec.template.data"])),
            "ClusterExternalSecret" => {
                let name =
                    root.text_at("spec.externalSecretSpec.target.name").or(root.text_at("spec.externalSecretName"));
                ("Secret", name, Body::Unknown)
            }
            // Talos has a kind of this name, for which it makes a Secret.
            "ServiceAccount" if !object.group().is_empty() => ("Secret", None, Body::Unknown),
            "OnePasswordItem" => ("Secret", None, Body::Unknown),
            kind if REFERRED_TO.contains(&kind) => (kind, None, Body::Object(root.clone())),
            _ => return None,
        };
        let annotations = ["metadata", "spec.template.metadata", "spec.target.template.metadata"]
            .into_iter()
            .flat_map(|metadata| root.entries_at(&format!("{metadata}.annotations")));
        let mut keys = annotations.map(|entry| entry.key.as_str()).filter(|key| !key.starts_with("argocd."));
        let is_copied =
            keys.any(|key| COPIERS.iter().any(|word| key.contains(word))) || object.kind.starts_with("Cluster");
        let namespace = object.metadata("namespace").filter(|name| !is_copied && !placeholder::is_in(name));
        Some(Self {
            kind: kind.to_owned(),
            namespace: namespace.unwrap_or_default().to_owned(),
            name: name.unwrap_or(own_name).to_owned(),
            maker: name.filter(|name| *name != own_name).map(|_| own_name.to_owned()),
            file: Rc::clone(file),
            build,
            body,
        })
    }

    /// The YAML under a key of a ConfigMap, and the offset that stands for it.
    pub fn parse_entry(&self, files: &Files<'_>, key: &str) -> Option<(Parsed, usize)> {
        match &self.body {
            Body::Object(root) => {
                let string = root.get("data")?.get(key)?;
                Some((files.parse_string(string), string.span.start))
            }
            Body::Keys(entries) => {
                let file = files.open(entries.iter().rfind(|(own, _)| own == key)?.1.as_ref()?)?;
                Some((files.parse(&file), file.start))
            }
            Body::Unknown => None,
        }
    }

    /// The object as the cluster would hold it, if its keys are known. A generated Secret's files are not read.
    pub fn to_value(&self, files: &Files<'_>) -> Option<Value> {
        let content = |path: Option<&PathBuf>| {
            let file = path.filter(|_| self.kind == "ConfigMap").and_then(|path| files.open(path));
            file.map(|file| file.source.text().to_owned()).unwrap_or_default()
        };
        match &self.body {
            Body::Object(root) => Some(root.to_value()),
            Body::Keys(entries) => {
                let data: Value = entries.iter().map(|(key, path)| (key.clone(), content(path.as_ref()))).collect();
                Some(json!({"metadata": {"name": self.name}, "data": data}))
            }
            Body::Unknown => None,
        }
    }

    pub fn has_key(&self, key: &str) -> bool {
        match &self.body {
            Body::Object(root) => {
                ["data", "stringData"].iter().any(|field| root.get(field).is_some_and(|data| data.get(key).is_some()))
            }
            Body::Keys(entries) => entries.iter().any(|(own, _)| own == key),
            Body::Unknown => false,
        }
    }
}

fn keys<'a>(names: impl Iterator<Item = &'a str>) -> Body {
    let keys: Vec<_> = names.map(|key| (key.to_owned(), None)).collect();
    if keys.is_empty() || keys.iter().any(|(key, _)| placeholder::is_in(key)) {
        Body::Unknown
    } else {
        Body::Keys(keys)
    }
}

fn keys_at(root: &Node, maps: &[&str]) -> Body {
    keys(maps.iter().flat_map(|map| root.entries_at(map)).map(|entry| entry.key.as_str()))
}

/// A template's keys take the place of the fetched ones, unless it is told to merge.
fn external_keys(root: &Node) -> Body {
    let has = |list| !root.list_at(list).is_empty();
    let templated = root.entries_at("spec.target.template.data");
    let keeps_fetched = templated.is_empty() || root.text_at("spec.target.template.mergePolicy") == Some("Merge");
    let has_other_writers = matches!(root.text_at("spec.target.creationPolicy"), Some("Merge" | "None"));
    if has_other_writers || has("spec.target.template.templateFrom") || (keeps_fetched && has("spec.dataFrom")) {
        return Body::Unknown;
    }
    let fetched = if keeps_fetched { root.list_at("spec.data") } else { &[] };
    keys(templated.iter().map(|entry| entry.key.as_str()).chain(fetched.iter().filter_map(|one| one.text("secretKey"))))
}
