//! What one pass over the inputs has read, and what it has found so far.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

use super::outside::Outside;
use super::pool::Pool;
use super::rendering::{Command, Renderer};
use super::report::{Identity, Report};
use super::settings::Settings;
use super::trace::Sources;
use crate::admission::Known;
use crate::manifest::files::File;
use crate::manifest::inventory::Inventory;
use crate::manifest::kustomize::Overlays;
use crate::manifest::providers::Providers;
use crate::manifest::release::Releases;
use crate::manifest::{ByPath, Located, Node};

/// All that the inputs hold.
pub struct Contents<'a> {
    pub inventory: &'a Inventory<'a>,
    pub overlays: &'a Overlays,
    pub providers: &'a Providers,
    pub releases: &'a Releases,
    /// The values that can only be layers of other values.
    pub layers: ByPath<&'a Node>,
    /// Karpenter's `NodePool`s, and no other object.
    pub node_pools: Known,
    /// The charts, overlays and helmfiles for which a tool's output stands.
    pub rendered: HashSet<&'a Path>,
    /// By the offset of a tool's output, where its values come from.
    pub sources: HashMap<usize, Sources>,
}

pub struct Pass<'a> {
    pub contents: &'a Contents<'a>,
    pub settings: &'a Settings,
    pub outside: &'a dyn Outside,
    pub report: Report,
    pub pools: Vec<Pool<'a>>,
    /// The offsets of the files that the report speaks of, or that went into something that it speaks of.
    pub accounted: HashSet<usize>,
    /// The offsets of the files and strings that are hook templates.
    pub hook_files: HashSet<usize>,
    /// The files with objects that parse, and still hold a template's expressions.
    pub unrendered: Vec<Rc<File>>,
    /// The files of other tools that a folder holds.
    pub foreign: BTreeSet<String>,
}

impl Contents<'_> {
    /// Whether a tool's output takes the place of what this file defines in this build.
    pub fn is_rendered(&self, file: &File, build: Option<usize>) -> bool {
        let build = build.map(|build| &self.overlays.builds[build]).filter(|build| build.is_standalone);
        let chart = file.path.ancestors().find(|above| above.ends_with("templates")).and_then(Path::parent);
        let paths = [Some(file.path.as_path()), chart, build.map(|build| build.folder.as_path())];
        !self.sources.contains_key(&file.start) && paths.into_iter().flatten().any(|path| self.rendered.contains(path))
    }

    /// The command that shows what a build makes of a file.
    pub fn kustomize(&self, file: &File, build: Option<usize>, trail: &[usize]) -> Option<Command> {
        let build = build.map(|build| &self.overlays.builds[build]).filter(|build| build.is_standalone)?;
        let changed_by = trail.iter().map(|offset| self.inventory.files.holding(&(*offset..*offset)).path.clone());
        let sources: BTreeSet<_> =
            changed_by.chain([file.path.clone(), build.folder.join("kustomization.yaml")]).collect();
        Some(Command {
            renderer: Renderer::Kustomize,
            path: build.folder.clone(),
            sources: sources.into_iter().collect(),
        })
    }
}

impl Pass<'_> {
    /// Reports an object's findings. Those `in_values` are shown without whatever on their lines may be secret.
    pub fn add(&mut self, object: &Identity, mut findings: Vec<Located>, in_values: bool) {
        let files = &self.contents.inventory.files;
        let mut is_traced = false;
        for located in &mut findings {
            let Some(sources) = self.contents.sources.get(&files.holding(&located.span).start) else { continue };
            located.span = sources.find(located, object.name()).unwrap_or(located.span.clone());
            (located.finding.replacement, is_traced) = (None, true);
        }
        self.report.add(files, object, self.settings.in_mode(findings), in_values || is_traced);
    }
}
