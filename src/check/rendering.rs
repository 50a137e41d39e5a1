//! The runs of the user's own tools that would show what a file defines.

use std::path::PathBuf;
use std::rc::Rc;

use crate::model::pod::Syntax;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Renderer {
    Helm {
        release: Option<String>,
        namespace: Option<String>,
        /// In JSON, for standard input.
        values: String,
    },
    Kustomize,
    Helmfile,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Command {
    pub renderer: Renderer,
    /// The chart's or the kustomization's folder, or the helmfile. It is absolute, so it cannot be taken for a flag.
    pub path: PathBuf,
    /// The files in which the values of its output are most likely written.
    pub sources: Vec<PathBuf>,
}

/// A command, and what it printed or why it failed.
pub type Rendering = (Command, Result<Rc<[u8]>, String>);

impl Command {
    pub fn program(&self) -> &'static str {
        match self.renderer {
            Renderer::Helm { .. } => "helm",
            Renderer::Kustomize => "kustomize",
            Renderer::Helmfile => "helmfile",
        }
    }

    /// The arguments before [`Self::path`]. None of them enables a plugin.
    pub fn arguments(&self) -> Vec<String> {
        let words = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect();
        match &self.renderer {
            Renderer::Helm { release, namespace, .. } => {
                let valid = |name: &Option<String>| name.clone().filter(|name| Syntax::DnsSubdomain.accepts(name));
                let namespace = valid(namespace).map(|name| format!("--namespace={name}"));
                let flags: Vec<String> = words(&["template", "--values=-"]);
                flags.into_iter().chain(namespace).chain([valid(release).unwrap_or("release".to_owned())]).collect()
            }
            Renderer::Kustomize => words(&["build"]),
            Renderer::Helmfile => words(&["template", "--file"]),
        }
    }

    pub fn input(&self) -> &str {
        if let Renderer::Helm { values, .. } = &self.renderer { values } else { "" }
    }
}
