//! The files that a check starts from, and which of a folder's files those are.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::rendering::Rendering;
use super::report::Failure;
use super::signs;
use crate::manifest::files::{Provenance, is_named_as_template};

pub const STDIN: &str = "<stdin>";
/// The size of all inputs together.
pub const MAX_RUN_BYTES: usize = 256 << 20;

/// Languages in which a release or an object is declared, and those in which a program may run Helm.
const DECLARATIVE: [&str; 10] = ["tf", "tofu", "tfvars", "hcl", "jsonnet", "libsonnet", "cue", "nix", "pkl", "k"];
const IMPERATIVE: [&str; 11] = ["sh", "bash", "ps1", "mk", "just", "py", "ts", "js", "go", "cs", "bicep"];
const SCRIPT_NAMES: [&str; 4] = ["Makefile", "justfile", "Justfile", "Tiltfile"];
/// Folders that tools fill with copies of other people's files.
const CACHES: [&str; 8] =
    [".git", ".terraform", ".terragrunt-cache", ".venv", ".cache", ".direnv", ".tox", "node_modules"];

/// What a file is taken for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// YAML or JSON.
    Data,
    /// The same, which another tool fills in.
    Template,
    Workflow,
    /// Terraform, jsonnet and their like. These and the next two are only searched for signs of a pool.
    Declaration,
    Script,
    /// Data below a hidden name.
    Hidden,
}

impl Form {
    /// `path` starts at the folder that is searched.
    pub fn of(path: &Path) -> Option<Self> {
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let name = path.file_name()?.to_str().unwrap_or_default();
        let is_hidden = path.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
        let is_data = ["yaml", "yml", "json"].contains(&ending.as_str()) || name == "Kustomization";
        if DECLARATIVE.contains(&ending.as_str()) || name.ends_with(".tf.json") {
            Some(Self::Declaration)
        } else if (IMPERATIVE.contains(&ending.as_str()) && !name.ends_with("_test.go")) || SCRIPT_NAMES.contains(&name)
        {
            Some(Self::Script)
        } else if !is_data && !is_named_as_template(path) {
            None
        } else if is_data && path.parent() == Some(Path::new(".github/workflows")) {
            Some(Self::Workflow)
        } else if is_hidden {
            Some(Self::Hidden)
        } else {
            Some(if is_data { Self::Data } else { Self::Template })
        }
    }

    /// Whether a file of this form is worth keeping for the check.
    pub fn is_wanted(self, text: impl FnOnce() -> String) -> bool {
        match self {
            Self::Data | Self::Workflow => true,
            Self::Template | Self::Hidden => signs::defines_pool(&text()),
            Self::Declaration => signs::declares_pool(&text()),
            Self::Script => signs::installs_pool(&text()),
        }
    }
}

pub fn is_cache(folder: &Path) -> bool {
    CACHES.iter().any(|name| folder.ends_with(name))
}

#[derive(Clone)]
pub struct Input {
    /// Absolute. Standard input counts as a file in the working directory.
    pub path: PathBuf,
    pub name: String,
    pub provenance: Provenance,
    pub form: Form,
    /// The positions in [`Inputs::arguments`] of those that stand for it.
    pub arguments: Vec<usize>,
    pub bytes: Rc<[u8]>,
    /// Fixes may change it. A link that leaves the repository is only read, and so is what only surrounds the arguments.
    pub is_editable: bool,
}

#[derive(Clone, Default)]
pub struct Inputs {
    pub files: Vec<Input>,
    /// The arguments that could be read, as the output shows them.
    pub arguments: Vec<String>,
    /// The values files that are layers of one release, as positions in `files`.
    pub layers: Vec<usize>,
    pub failures: Vec<Failure>,
    pub notes: Vec<String>,
    /// The top folders of the repositories.
    pub tops: Vec<PathBuf>,
    /// The URLs of the repositories' Git remotes.
    pub remotes: Vec<String>,
    /// A file that was left out on request may define a pool.
    pub has_excluded_pools: bool,
    pub renderings: Vec<Rendering>,
}
