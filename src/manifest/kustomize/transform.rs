//! A kustomization's settings that change every object: its namespace, name affixes, labels, annotations and images.

use super::variant::{Gathered, Variant};
use crate::manifest::{Node, placeholder};

pub fn namespace(root: &Node, gathered: &mut Gathered) {
    let Some((written, name)) = root.get("namespace").zip(root.text("namespace")) else { return };
    for object in &mut gathered.objects {
        object.change(object.root.with_at("metadata.namespace", written.clone()), written);
    }
    let name = if placeholder::is_in(name) { "" } else { name };
    gathered.generated.iter_mut().for_each(|provided| name.clone_into(&mut provided.namespace));
    gathered.charts.iter_mut().for_each(|(_, output)| output.namespace = Some(name.to_owned()));
}

/// The one transformer that is common in Flux repositories: it may keep a namespace that is set, and write other fields.
pub fn by_namespace_transformer(transformer: &Node, gathered: &mut Gathered) {
    let Some((written, name)) = transformer.at("metadata.namespace").zip(transformer.text_at("metadata.namespace"))
    else {
        return;
    };
    let keeps = transformer.get("unsetOnly").is_some_and(Node::is_true);
    for object in &mut gathered.objects {
        let (kind, version) = (object.kind().to_owned(), object.root.text("apiVersion").unwrap_or_default().to_owned());
        let is_for_object = |field: &&Node| {
            field.text("kind").is_none_or(|own| own == kind)
                && field.text("group").is_none_or(|group| version.starts_with(&format!("{group}/")))
                && field.text("version").is_none_or(|own| version.rsplit('/').next() == Some(own))
        };
        let fields = transformer.list_at("fieldSpecs").iter().filter(is_for_object);
        let fields = fields
            .map(|field| (field.text("path").unwrap_or_default(), field.get("create").is_some_and(Node::is_true)));
        for (path, creates) in
            [("metadata/namespace", true)].into_iter().chain(fields).filter(|(path, _)| *path != "metadata/name")
        {
            let keys = path.replace('/', ".");
            let is_in_list =
                keys.match_indices('.').any(|(at, _)| object.root.at(&keys[..at]).is_some_and(|above| !above.is_map()));
            if is_in_list || path.contains(['.', '[', '\\']) || path.len() > 100 {
                object.doubt("a transformer writes a field in a way that is not modelled", true);
            } else if object.root.at(&keys).map_or(creates, |_| !keeps || object.root.text_at(&keys).is_none()) {
                object.change(object.root.with_at(&keys, written.clone()), written);
            }
        }
    }
    for provided in gathered.generated.iter_mut().filter(|provided| !keeps || provided.namespace.is_empty()) {
        name.clone_into(&mut provided.namespace);
    }
    for (_, output) in &mut gathered.charts {
        output.namespace = Some(if keeps { String::new() } else { name.to_owned() });
    }
}

pub fn names(root: &Node, objects: &mut [Variant]) {
    for key in ["namePrefix", "nameSuffix"] {
        let Some((written, affix)) = root.get(key).zip(root.text(key)) else { continue };
        for object in &mut *objects {
            let Some(old) = object.root.at("metadata.name") else { continue };
            let new = if key == "namePrefix" { [affix, object.name()] } else { [object.name(), affix] }.concat();
            object.change(object.root.with_at("metadata.name", Node::scalar(&old.span, new.into())), written);
        }
    }
}

pub fn labels_and_annotations(root: &Node, objects: &mut [Variant]) {
    let listed = root.list_at("labels").iter().map(|entry| {
        let reaches_templates =
            ["includeSelectors", "includeTemplates"].iter().any(|key| entry.get(key).is_some_and(Node::is_true));
        ("labels", entry.get("pairs"), reaches_templates, entry.get("fields").is_some())
    });
    let common = [("labels", "commonLabels"), ("annotations", "commonAnnotations")]
        .map(|(field, key)| (field, root.get(key), true, false));
    for (field, pairs, reaches_templates, has_fields) in listed.chain(common) {
        let Some(pairs) = pairs.filter(|pairs| !pairs.entries().is_empty()) else { continue };
        for object in &mut *objects {
            if has_fields {
                object.doubt("its labels go to fields of the kustomization's choice", true);
            }
            // Where an earlier label went to both places, kustomize may have made one value of the two.
            let is_in_template = |key: &str| {
                object.root.at("spec.template.metadata.labels").is_some_and(|labels| labels.get(key).is_some())
            };
            if object.kind() == "Job"
                && !reaches_templates
                && pairs.entries().iter().any(|pair| is_in_template(&pair.key))
            {
                object.doubt("a label of the Job may change that of its pods", true);
            }
            // kustomize knows the templates of Kubernetes' own kinds only.
            let template = (reaches_templates && object.kind() == "Job").then_some("spec.template.metadata");
            for metadata in std::iter::once("metadata").chain(template) {
                let path = format!("{metadata}.{field}");
                let all = object.root.at(&path).map_or_else(|| pairs.clone(), |own| own.layered(pairs));
                object.change(object.root.with_at(&path, all), pairs);
            }
        }
    }
}

pub fn images(root: &Node, objects: &mut [Variant]) {
    let entries = root.list_at("images");
    if entries.is_empty() {
        return;
    }
    for object in objects {
        let mut images = Images { entries, used: Vec::new(), has_doubt: false };
        object.root = images.within(&object.root);
        object.trail.append(&mut images.used);
        if images.has_doubt {
            object.doubt("an entry of images has a form that is not modelled", true);
        }
    }
}

struct Images<'a> {
    entries: &'a [Node],
    /// The offsets of the entries that changed something.
    used: Vec<usize>,
    has_doubt: bool,
}

impl Images<'_> {
    /// kustomize changes the containers of any kind, however deep they lie.
    fn within(&mut self, node: &Node) -> Node {
        if !node.items().is_empty() {
            return Node::list(&node.span, node.items().iter().map(|item| self.within(item)).collect());
        }
        if !node.is_map() {
            return node.clone();
        }
        node.combined(node, |_, entry| {
            Some(match entry.key.as_str() {
                "containers" | "initContainers" if !entry.value.items().is_empty() => {
                    let changed = entry.value.items().iter().map(|container| {
                        self.entries
                            .iter()
                            .fold(container.clone(), |old, entry| self.changed(&old, entry).unwrap_or(old))
                    });
                    Node::list(&entry.value.span, changed.collect())
                }
                _ => self.within(&entry.value),
            })
        })
    }

    fn changed(&mut self, container: &Node, entry: &Node) -> Option<Node> {
        let image = container.text("image")?;
        // kustomize takes the name for a regular expression, and Argo CD has a short form.
        let Some(name) = entry.text("name").filter(|name| !name.contains(['*', '+', '?', '(', '[', '|', '\\'])) else {
            self.has_doubt = true;
            return None;
        };
        let version = image.strip_prefix(name).filter(|rest| rest.is_empty() || rest.starts_with([':', '@']))?;
        self.has_doubt |= entry.get("tagSuffix").is_some() || name.contains([':', '@']) && !name.contains('/');
        let part = |key, sign| {
            entry.get(key).and_then(Node::scalar_text).map(|value| format!("{sign}{value}")).unwrap_or_default()
        };
        let new_version = part("newTag", ':') + &part("digest", '@');
        let image = entry.text("newName").unwrap_or(name).to_owned()
            + if new_version.is_empty() { version } else { &new_version };
        let written = &["newTag", "digest", "newName"].iter().find_map(|key| entry.get(key))?.span;
        self.used.push(entry.span.start);
        Some(container.with_at("image", Node::scalar(written, image.into())))
    }
}
