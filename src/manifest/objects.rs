//! A document to the Kubernetes objects in it.

use crate::yaml::node::Data;
use crate::yaml::{Fault, Node, Problem};

#[derive(Clone, Debug)]
pub struct Object {
    pub api_version: String,
    pub kind: String,
    pub root: Node,
}

impl Object {
    /// The API group, which is empty for Pods.
    pub fn group(&self) -> &str {
        self.api_version.rsplit_once('/').map_or("", |(group, _)| group)
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group() == group
    }

    /// Whether objects of this kind install Helm charts.
    pub fn may_install(&self) -> bool {
        matches!(
            (self.group(), self.kind.as_str()),
            ("helm.toolkit.fluxcd.io", "HelmRelease")
                | ("argoproj.io", "Application" | "ApplicationSet")
                | ("helm.cattle.io", "HelmChart")
        )
    }

    /// Whether it is the Deployment that the chart of ARC's controller renders.
    pub fn is_controller(&self) -> bool {
        let part_of = self.root.at("metadata.labels").and_then(|labels| labels.text("app.kubernetes.io/part-of"));
        self.is("apps", "Deployment") && part_of == Some("gha-rs-controller")
    }

    pub fn is_review(&self) -> bool {
        self.kind == "AdmissionReview" || self.group() == "admission.k8s.io"
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.root.get("metadata")?.text(key)
    }
}

/// The object that `root` is, or those that it lists.
pub fn unpack(root: &Node) -> Vec<Result<Object, Problem>> {
    let mut found = Vec::new();
    visit(root, None, None, &mut found);
    found
}

/// The items of a typed list, such as a `PodList`, take their kind and version from the list.
fn visit(node: &Node, api_version: Option<&str>, kind: Option<&str>, found: &mut Vec<Result<Object, Problem>>) {
    let (api_version, kind) = (node.text("apiVersion").or(api_version), node.text("kind").or(kind));
    let items = node.get("items").filter(|items| items.is_null() || matches!(items.data, Data::List(_)));
    match (api_version, kind, items) {
        (_, Some(kind), Some(items)) if kind.ends_with("List") => {
            let kind = kind.strip_suffix("List").filter(|kind| !kind.is_empty());
            for item in items.items().iter().filter(|item| !item.is_null()) {
                visit(item, api_version.filter(|_| kind.is_some()), kind, found);
            }
        }
        // What `jq .items` prints.
        _ if node.items().first().is_some_and(|first| first.text("kind").is_some()) => {
            node.items().iter().for_each(|item| visit(item, None, None, found));
        }
        (_, Some("List"), None) => found.push(Err(Fault::Missing("list of items").at(node.heading()))),
        (Some(api_version), Some(kind), _) => {
            found.push(Ok(Object { api_version: api_version.to_owned(), kind: kind.to_owned(), root: node.clone() }));
        }
        // The webhook takes a review without its envelope, too.
        (_, None | Some("AdmissionReview"), _)
            if node.get("request").is_some_and(|request| request.get("uid").is_some()) =>
        {
            visit(node, Some("admission.k8s.io/v1"), Some("AdmissionReview"), found);
        }
        _ => {
            found
                .push(Err(Problem { is_sensitive: true, ..not_an_object(node, api_version, kind).at(node.heading()) }));
        }
    }
}

fn not_an_object(node: &Node, api_version: Option<&str>, kind: Option<&str>) -> Fault {
    let has = |key: &str| node.get(key).is_some();
    let has_body = has("metadata") || has("spec") || has("request");
    match (&node.data, api_version, kind) {
        (Data::Scalar(_), ..) => Fault::NotAnObject("it is plain text"),
        (Data::List(_), ..) => Fault::NotAnObject("it is a list of other things"),
        (_, None, None) if has("metadata") && has("spec") => Fault::Missing("apiVersion and no kind"),
        (_, None, None) => Fault::NotAnObject("it has no apiVersion and no kind"),
        (_, None, _) if has_body => Fault::Missing("apiVersion"),
        (_, None, _) => Fault::NotAnObject("it has no apiVersion"),
        _ if has_body => Fault::Missing("kind"),
        _ => Fault::NotAnObject("it has no kind"),
    }
}

#[cfg(test)]
mod tests {
    use crate::manifest::{Source, objects};

    fn read(text: &str) -> Vec<String> {
        let source = Source::decode(text.as_bytes()).unwrap();
        objects(&source)
            .map(|object| {
                object.map_or_else(|bad| bad.fault.to_string(), |ok| format!("{} {}", ok.api_version, ok.kind))
            })
            .collect()
    }

    #[test]
    fn unpacks_lists() {
        let list = "{apiVersion: v1, kind: List, items: [{apiVersion: batch/v1, kind: JobList, items: [{}]}, {spec: {}, kind: Pod}]}";
        assert_eq!(read(list), ["batch/v1 Job", "the object has no apiVersion"]);
        assert_eq!(read("request: {uid: a}"), ["admission.k8s.io/v1 AdmissionReview"]);
        assert_eq!(read("[{apiVersion: v1, kind: Pod}]"), ["v1 Pod"]);
        assert_eq!(read("{apiVersion: v1, kind: List, items: []}"), [""; 0]);
        assert_eq!(read("{apiVersion: v1, kind: List, item: []}"), ["the object has no list of items"]);
        assert_eq!(read("{apiVersion: example.com/v1, kind: AllowList, spec: {}}"), ["example.com/v1 AllowList"]);
    }

    #[test]
    fn tells_a_broken_manifest_from_another_tools_file() {
        assert_eq!(read("apiVersion: v1\nKind: Pod\nspec: {}"), ["the object has no kind"]);
        assert_eq!(read("apiVersion: v2\nname: chart"), ["not a Kubernetes object: it has no kind"]);
        assert_eq!(
            read("Error: chart not found: x"),
            ["not valid YAML: mapping values are not allowed in this context"]
        );
    }
}
