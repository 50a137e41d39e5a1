//! The releases that were found, and how much of each is known.

use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;

use crate::manifest::files::File;
use crate::manifest::providers::Site;
use crate::manifest::{Located, Node, Problem, Span};
use crate::systems::chart::Version;

/// How much of a release's values is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// Every layer was read.
    #[default]
    Whole,
    /// Nothing says whether there are other layers.
    Presumed,
    /// There are other layers, which may add keys.
    Layer,
    /// Even a list may lack entries, so each value can only be judged by itself.
    Fragment,
}

/// What runs Helm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    /// These are values alone, which a command line may add to.
    Unknown,
    Flux,
    Application,
    ApplicationSet,
    Kustomize,
    K3s,
    Helmfile,
}

impl Tool {
    /// What the user wrote.
    pub fn kind(self) -> &'static str {
        match self {
            Self::Unknown => "Helm values",
            Self::Flux => "HelmRelease",
            Self::Application => "Application",
            Self::ApplicationSet => "ApplicationSet",
            Self::Kustomize => "kustomize helmCharts",
            Self::K3s => "HelmChart",
            Self::Helmfile => "helmfile",
        }
    }

    /// Whether it runs `helm template`, where a chart's `lookup` finds nothing.
    pub fn renders_offline(self) -> bool {
        matches!(self, Self::Application | Self::ApplicationSet | Self::Kustomize)
    }
}

/// Who installs a chart, and under which name.
#[derive(Clone, Debug)]
pub struct Installer {
    pub tool: Tool,
    pub name: String,
    /// Helm's name for the release.
    pub release: Option<String>,
    pub namespace: Option<String>,
    /// The cluster that it names. Empty if it names none.
    pub cluster: String,
    pub file: Rc<File>,
    pub heading: Span,
    /// Where it begins, before any patch.
    pub origin: usize,
    /// Its position among the overlays' variants if it is an object, and the build that it is a part of.
    pub variant: Option<usize>,
    pub build: Option<usize>,
}

impl Installer {
    pub fn new(tool: Tool, file: &Rc<File>, heading: Span) -> Self {
        let (name, release, namespace, cluster, variant, build) = Default::default();
        Self {
            tool,
            name,
            release,
            namespace,
            cluster,
            file: Rc::clone(file),
            origin: heading.start,
            heading,
            variant,
            build,
        }
    }

    pub fn site<'a>(&'a self, namespace: &'a str) -> Site<'a> {
        Site { path: &self.file.path, namespace, build: self.build }
    }
}

#[derive(Clone, Debug)]
#[allow(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Release {
    pub installer: Installer,
    /// An offset that is the same for the overlays of one release, and for no other.
    pub origin: usize,
    pub version: Version,
    /// The chart's version as a file gives it.
    pub written_version: Option<Node>,
    pub values: Node,
    pub extent: Extent,
    /// Helm gets these values and no others, whatever is then done to its output.
    pub has_all_values: bool,
    /// The offsets of the values that reach Helm through `--set`.
    pub from_flags: Vec<usize>,
    /// An umbrella chart's own templates can read these values too.
    pub is_in_umbrella: bool,
    /// The values stand where the umbrella chart's dependency does not get them.
    pub is_misplaced: bool,
    /// A condition switches it off.
    pub is_disabled: bool,
    /// What was assumed, or cannot be known from a repository.
    pub notes: Vec<String>,
    /// The parts of it that could not be read.
    pub unread: Vec<String>,
    /// What is wrong around the values.
    pub findings: Vec<Located>,
}

/// A release of the controller's chart.
pub struct Controller {
    pub installer: Installer,
    pub version: Option<String>,
    /// `None` unless all of them are known.
    pub values: Option<Node>,
}

/// An install of a chart that lies in the repository.
pub struct LocalInstall {
    pub installer: Installer,
    pub folder: PathBuf,
    /// `None` unless all of them are known.
    pub values: Option<Node>,
    /// The offsets of the files and strings that they come from.
    pub sources: Vec<usize>,
}

#[derive(Default)]
pub struct Releases {
    pub all: Vec<Release>,
    pub controllers: Vec<Controller>,
    pub local: Vec<LocalInstall>,
    /// The installs of ARC's experimental chart.
    pub experimental: Vec<Installer>,
    /// Layers that do not parse.
    pub problems: Vec<Problem>,
    /// The offsets of the files, strings and objects that belong to a release of a scale set.
    pub used: HashSet<usize>,
}
