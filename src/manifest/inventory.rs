//! All that the inputs hold, sorted by what it is, so that one file can refer to another.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::{Value, json};

use super::files::{File, Files, Provenance};
use super::placeholder::Parsed;
use super::{Fault, Node, Object, Problem, kustomize, objects, release};
use crate::model::kind::Kind;

/// Kinds that make a Secret whose keys are not known here.
const SECRET_MAKERS: [&str; 3] = ["ExternalSecret", "SealedSecret", "OnePasswordItem"];
/// Kinds that others refer to by name.
const REFERRED_TO: [&str; 9] = [
    "ConfigMap",
    "Secret",
    "PersistentVolumeClaim",
    "ServiceAccount",
    "StorageClass",
    "PriorityClass",
    "RuntimeClass",
    "OCIRepository",
    "HelmChart",
];

/// An object, and where it stands.
pub struct Item {
    pub object: Object,
    pub file: Rc<File>,
    /// It is the only object in a named file.
    pub is_alone: bool,
    /// Its file is a template, of which this is what could be read.
    pub template: Option<Problem>,
    pub has_gaps: bool,
}

/// A document that is no Kubernetes object.
pub struct Other {
    /// `None` if it does not parse.
    pub root: Option<Node>,
    pub file: Rc<File>,
    /// What is wrong with it, taken for a manifest.
    pub problem: Problem,
    pub has_gaps: bool,
}

/// An object that the inputs create, and that others may name.
pub struct Provided {
    pub kind: String,
    /// Empty if it names none.
    pub namespace: String,
    pub name: String,
    pub file: Rc<File>,
    pub body: Body,
}

pub enum Body {
    Object(Node),
    /// The keys of a kustomize generator, each with its file unless it is a literal.
    Generated(Vec<(String, Option<PathBuf>)>),
    /// A controller makes it, or a generator reads its keys from elsewhere.
    Unknown,
}

pub struct Inventory<'a> {
    pub files: Files<'a>,
    pub items: Vec<Item>,
    pub others: Vec<Other>,
    pub kustomizations: Vec<(Rc<File>, Node)>,
    provided: HashMap<String, Vec<Provided>>,
    has_config_maps: bool,
}

impl<'a> Inventory<'a> {
    pub fn new(files: Files<'a>) -> Self {
        Self {
            files,
            items: Vec::new(),
            others: Vec::new(),
            kustomizations: Vec::new(),
            provided: HashMap::new(),
            has_config_maps: false,
        }
    }

    /// Takes in the documents of a file.
    pub fn read(&mut self, file: &Rc<File>) {
        let Parsed { documents, template, has_gaps } = file.parse();
        let (first_item, first_other) = (self.items.len(), self.others.len());
        for document in documents {
            let root = match document {
                Ok(root) => root,
                Err(problem) => {
                    self.others.push(Other { root: None, file: Rc::clone(file), problem, has_gaps });
                    continue;
                }
            };
            if kustomize::is_kustomization(file, &root) {
                for provided in kustomize::generated(file, &root) {
                    self.provide(provided);
                }
                self.kustomizations.push((Rc::clone(file), root));
                continue;
            }
            for object in objects::unpack(&root) {
                let file = Rc::clone(file);
                match object {
                    Ok(object) => {
                        self.note_provided(&object, &file);
                        let (object, template) = (slimmed(object), template.clone());
                        self.items.push(Item { object, file, is_alone: false, template, has_gaps });
                    }
                    Err(problem) => {
                        let may_be_values = matches!(problem.fault, Fault::NotAnObject(_)) && root.is_map();
                        let problem = template.clone().unwrap_or(problem);
                        self.others.push(Other { root: may_be_values.then(|| root.clone()), file, problem, has_gaps });
                    }
                }
            }
        }
        let others = self.others.len() - first_other;
        if let [only] = &mut self.items[first_item..] {
            only.is_alone = others == 0 && file.provenance == Provenance::Named;
        }
    }

    fn note_provided(&mut self, object: &Object, file: &Rc<File>) {
        let own_name = object.metadata("name");
        let (kind, name, body) = if SECRET_MAKERS.contains(&object.kind.as_str()) {
            let target = object.root.at("spec.target.name").and_then(Node::as_str);
            ("Secret", target.or(own_name), Body::Unknown)
        } else if REFERRED_TO.contains(&object.kind.as_str()) {
            (object.kind.as_str(), own_name, Body::Object(object.root.clone()))
        } else {
            return;
        };
        let Some(name) = name else { return };
        let namespace = object.metadata("namespace").unwrap_or_default().to_owned();
        self.provide(Provided { kind: kind.to_owned(), namespace, name: name.to_owned(), file: Rc::clone(file), body });
    }

    fn provide(&mut self, provided: Provided) {
        self.has_config_maps |= provided.kind == "ConfigMap";
        self.provided.entry(provided.name.clone()).or_default().push(provided);
    }

    /// The objects of this name that something in `namespace` can use, one of each kind. A repository for several
    /// clusters repeats its names, so the one that shares most of its path with `from` is taken.
    pub fn named(&self, name: &str, namespace: &str, from: &Path) -> Vec<&Provided> {
        let is_visible = |provided: &&Provided| {
            provided.namespace.is_empty() || namespace.is_empty() || provided.namespace == namespace
        };
        let shared = |provided: &Provided| {
            provided.file.path.components().zip(from.components()).take_while(|(a, b)| a == b).count()
        };
        let mut nearest: Vec<&Provided> = Vec::new();
        for provided in self.provided.get(name).into_iter().flatten().filter(is_visible) {
            match nearest.iter_mut().find(|other| other.kind == provided.kind) {
                Some(other) if shared(provided) > shared(other) => *other = provided,
                Some(_) => {}
                None => nearest.push(provided),
            }
        }
        nearest
    }

    pub fn has_config_maps(&self) -> bool {
        self.has_config_maps
    }

    pub fn find(&self, kind: &str, name: &str, namespace: &str, from: &Path) -> Option<&Provided> {
        self.named(name, namespace, from).into_iter().find(|provided| provided.kind == kind)
    }

    /// The YAML under a key of a ConfigMap, and the offset that stands for it.
    pub fn parse_entry(&self, config_map: &Provided, key: &str) -> Option<(Parsed, usize)> {
        match &config_map.body {
            Body::Object(root) => {
                let string = root.get("data")?.get(key)?;
                Some((self.files.parse_string(string), string.span.start))
            }
            Body::Generated(entries) => {
                let file = self.files.open(entries.iter().find(|(own, _)| own == key)?.1.as_ref()?)?;
                Some((file.parse(), file.start))
            }
            Body::Unknown => None,
        }
    }

    /// The object as the cluster would hold it, if its keys are known. A generated Secret's files are not read.
    pub fn to_value(&self, provided: &Provided) -> Option<Value> {
        let content = |path: Option<&PathBuf>| {
            let file = path.filter(|_| provided.kind == "ConfigMap").and_then(|path| self.files.open(path));
            file.map(|file| file.source.text().to_owned()).unwrap_or_default()
        };
        match &provided.body {
            Body::Object(root) => Some(root.to_value()),
            Body::Generated(entries) => {
                let data: Value = entries.iter().map(|(key, path)| (key.clone(), content(path.as_ref()))).collect();
                Some(json!({"metadata": {"name": provided.name}, "data": data}))
            }
            Body::Unknown => None,
        }
    }
}

/// Of an object that nothing reads, such as a large CRD, only the kind is kept.
fn slimmed(object: Object) -> Object {
    let is_read =
        Kind::of(&object.api_version, &object.kind).is_some() || release::may_install(&object) || object.is_review();
    if is_read { object } else { Object { root: Node::map(&object.root.span, Vec::new()), ..object } }
}
