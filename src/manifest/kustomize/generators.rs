//! The ConfigMaps and Secrets of a kustomization's generators.

use std::rc::Rc;

use crate::manifest::Node;
use crate::manifest::files::File;
use crate::manifest::provided::{Body, Provided};

/// Adds them to `generated`, or changes those there that they merge with or replace.
pub fn run(file: &Rc<File>, root: &Node, generated: &mut Vec<Provided>) {
    for (kind, key) in [("ConfigMap", "configMapGenerator"), ("Secret", "secretGenerator")] {
        for generator in root.list_at(key) {
            let Some(name) = generator.text("name") else { continue };
            let behavior = generator.text("behavior").filter(|behavior| *behavior != "create");
            let base =
                behavior.and_then(|_| generated.iter().position(|other| other.kind == kind && other.name == name));
            let base = base.map(|position| generated.swap_remove(position));
            let namespace = generator.text("namespace").or(base.as_ref().map(|base| base.namespace.as_str()));
            let namespace = namespace.unwrap_or_default().to_owned();
            let body = match (behavior, base.map(|base| base.body), body(file, generator)) {
                (Some("merge"), Some(Body::Keys(below)), Body::Keys(above)) => Body::Keys([below, above].concat()),
                (Some("merge"), ..) => Body::Unknown,
                (_, _, own) => own,
            };
            let (kind, name, file) = (kind.to_owned(), name.to_owned(), Rc::clone(file));
            generated.push(Provided { kind, namespace, name, maker: None, file, build: None, body });
        }
    }
}

fn body(file: &File, generator: &Node) -> Body {
    if ["envs", "env"].iter().any(|key| generator.get(key).is_some()) {
        return Body::Unknown;
    }
    let strings = |key| generator.list_at(key).iter().filter_map(Node::as_str);
    let files = strings("files").map(|entry| {
        let (key, path) = entry.split_once('=').unwrap_or((entry.rsplit('/').next().unwrap_or(entry), entry));
        (key.to_owned(), Some(file.folder().join(path)))
    });
    let literals = strings("literals").map(|entry| (entry.split('=').next().unwrap_or(entry).to_owned(), None));
    Body::Keys(files.chain(literals).collect())
}
