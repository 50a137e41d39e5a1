//! What overlays make: objects, each with a record of how it came about.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use crate::manifest::inventory::Inventory;
use crate::manifest::provided::Provided;
use crate::manifest::{Located, Node, Object};
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;

/// Something that changes an object in a way that is not modelled.
#[derive(Clone, Debug)]
pub struct Doubt {
    pub reason: String,
    /// The fields that it changes are not known. Otherwise they hold placeholders, and the rest can be judged.
    pub is_total: bool,
}

/// An object of the inputs, as one overlay leaves it.
#[derive(Clone)]
pub struct Variant {
    /// Its position in [`Inventory::items`].
    pub item: usize,
    pub root: Node,
    /// What is wrong with the overlays themselves.
    pub findings: Vec<Located>,
    /// The offsets of the patches and settings that were applied.
    pub trail: Vec<usize>,
    /// The names and namespaces that it had before, the oldest first.
    pub earlier: Vec<(String, String)>,
    /// It is a patch itself, and its base is not among the inputs.
    pub is_lone_patch: bool,
    /// Its position in [`Overlays::builds`].
    pub build: Option<usize>,
    pub doubt: Option<Doubt>,
}

/// One run of kustomize.
pub struct Build {
    pub folder: PathBuf,
    /// The position in [`Overlays::variants`] of the Flux Kustomization or the Application that runs it.
    pub deployer: Option<usize>,
    /// `kustomize build` in that folder gives the same, since no deployer adds patches.
    pub is_standalone: bool,
}

/// What the overlays do to the output of a kustomization's `helmCharts`.
#[derive(Clone, Default)]
pub struct ChartOutput {
    pub namespace: Option<String>,
    /// The text of the patches that may be meant for a scale set.
    pub patches: String,
    pub build: Option<usize>,
}

#[derive(Default)]
pub struct Overlays {
    pub variants: Vec<Variant>,
    pub builds: Vec<Build>,
    pub generated: Vec<Provided>,
    /// By the offset of the kustomization's file.
    pub charts: HashMap<usize, ChartOutput>,
    /// The offsets of the files that are patches or other parts of a kustomization.
    pub patch_files: HashSet<usize>,
    /// The offsets of the kustomizations at which a build had to be given up.
    pub unfinished: Vec<usize>,
}

/// What a kustomization has gathered so far.
#[derive(Default)]
pub struct Gathered {
    pub objects: Vec<Variant>,
    pub generated: Vec<Provided>,
    pub charts: Vec<(usize, ChartOutput)>,
    /// There are more objects, such as those of a remote base.
    pub is_open: bool,
    /// Some of its files hold objects that nothing reads, which are not among `objects`.
    pub has_others: bool,
}

impl Gathered {
    pub fn doubt_all(&mut self, reason: &str) {
        self.objects.iter_mut().for_each(|object| object.doubt(reason, true));
        self.charts.iter_mut().for_each(|(_, output)| output.patches.push_str("template:"));
    }
}

impl Variant {
    pub fn unchanged(inventory: &Inventory<'_>, item: usize) -> Self {
        let (findings, trail, earlier) = Default::default();
        let root = inventory.items[item].object.root.clone();
        Self { item, root, findings, trail, earlier, is_lone_patch: false, build: None, doubt: None }
    }

    pub fn object(&self, inventory: &Inventory<'_>) -> Object {
        Object { root: self.root.clone(), ..inventory.items[self.item].object.clone() }
    }

    pub fn kind(&self) -> &str {
        self.root.text("kind").unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.root.text_at("metadata.name").unwrap_or_default()
    }

    /// Empty if it names none.
    pub fn namespace(&self) -> &str {
        self.root.text_at("metadata.namespace").unwrap_or_default()
    }

    /// Takes the tree that the patch or setting at `cause` has made.
    pub fn change(&mut self, root: Node, cause: &Node) {
        let before = (self.name().to_owned(), self.namespace().to_owned());
        self.root = root;
        self.trail.push(cause.span.start);
        if (self.name(), self.namespace()) != (&before.0, &before.1) {
            self.earlier.push(before);
        }
    }

    pub fn doubt(&mut self, reason: &str, is_total: bool) {
        if self.doubt.as_ref().is_none_or(|earlier| is_total && !earlier.is_total) {
            self.doubt = Some(Doubt { reason: reason.to_owned(), is_total });
        }
    }
}

/// The finding for something on which `kustomize build` fails.
pub fn build_failure(at: &Node, cause: &str, fix: &str) -> Located {
    let finding =
        Finding::new(Rule::Kustomization, FieldPath::default(), format!("kustomize fails, since {cause}"), fix);
    Located::new(at, finding)
}
