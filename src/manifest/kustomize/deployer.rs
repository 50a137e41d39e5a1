//! Flux's Kustomizations and Argo CD's Applications, which run kustomize on a folder after adding settings of their own.

use std::path::{Path, PathBuf};

use crate::manifest::files::normalized;
use crate::manifest::{Node, Object};

/// The settings that both have in common with a kustomization.
const SETTINGS: [&str; 9] = [
    "namespace",
    "namePrefix",
    "nameSuffix",
    "commonLabels",
    "components",
    "images",
    "patches",
    "patchesStrategicMerge",
    "patchesJson6902",
];

pub struct Deployer {
    pub folder: PathBuf,
    /// In the form of a kustomization.
    pub settings: Node,
}

impl Deployer {
    /// `from` is the object's file, and `tops` are the top folders of the repositories. A path that is no folder of the
    /// inputs is taken for one in another repository.
    pub fn of(object: &Object, from: &Path, tops: &[PathBuf], is_folder: impl Fn(&Path) -> bool) -> Option<Self> {
        let (source, mut settings) = if object.is("kustomize.toolkit.fluxcd.io", "Kustomization") {
            let spec = object.root.get("spec")?;
            let namespace = spec.get("targetNamespace").cloned();
            (spec, namespace.map_or_else(|| spec.clone(), |namespace| spec.with_at("namespace", namespace)))
        } else if object.is("argoproj.io", "Application") {
            let mut sources = object.root.at("spec.source").into_iter().chain(object.root.list_at("spec.sources"));
            sources.find_map(|source| Some((source, source.get("kustomize")?.clone())))?
        } else {
            return None;
        };
        let known = settings.entries().iter().filter(|entry| SETTINGS.contains(&entry.key.as_str()));
        settings = Node::map(&settings.span, known.cloned().collect());
        let path = source.text("path").unwrap_or_default().trim_start_matches('/');
        // Every repository has a top folder, so that path says nothing about which one is meant.
        if normalized(Path::new(path)) == Path::new("") && source.text_at("sourceRef.name") != Some("flux-system") {
            return None;
        }
        let inside = from.ancestors().skip(1).filter(|above| tops.iter().any(|top| above.starts_with(top)));
        let folder = inside.map(|top| normalized(&top.join(path))).filter(|folder| is_folder(folder)).last()?;
        Some(Self { folder, settings })
    }

    /// The folder's own kustomization with these settings written into it.
    pub fn edited(&self, kustomization: &Node) -> Node {
        kustomization.combined(&self.settings, |own, added| {
            Some(match own {
                Some(own) if !own.items().is_empty() => {
                    Node::list(&own.span, [own.items(), added.value.items()].concat())
                }
                Some(own) => own.layered(&added.value),
                None => added.value.clone(),
            })
        })
    }

    /// Whether it does more than to set the namespace.
    pub fn changes_objects(&self) -> bool {
        self.settings.entries().iter().any(|entry| entry.key != "namespace")
    }
}
