//! Why input cannot be read, and what to do about it.

use super::Span;
use super::limits::{MAX_ALIAS_BYTES, MAX_BYTES, MAX_DEPTH, MAX_VALUES};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("not text that kubectl reads")]
    Binary,
    #[error("not valid {language}: {cause}")]
    Syntax { language: &'static str, cause: String, fix: &'static str },
    #[error("nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("the document has more than the limit of {MAX_VALUES} values")]
    TooManyValues,
    #[error("aliases expand to more than the limit of {} MiB", MAX_ALIAS_BYTES >> 20)]
    AliasExpansion,
    #[error("this is an unrendered template")]
    Template,
    #[error("Helm values must be a map")]
    NotValues,
    #[error("not a Kubernetes object: {0}")]
    NotAnObject(&'static str),
    #[error("the object has no {0}")]
    Missing(&'static str),
    #[error("{0}")]
    Review(String),
}

impl Fault {
    pub fn yaml(cause: impl Into<String>, fix: &'static str) -> Self {
        Self::Syntax { language: "YAML", cause: cause.into(), fix }
    }

    pub fn at(self, span: Span) -> Problem {
        Problem { fault: self, span, is_sensitive: false }
    }

    pub fn fix(&self) -> &'static str {
        match self {
            Self::TooLarge | Self::TooManyValues => "split it, or select fewer objects",
            Self::Binary => "give YAML or JSON, saved as UTF-8",
            Self::Syntax { fix, .. } => fix,
            Self::TooDeep => "look for brackets that are never closed",
            Self::AliasExpansion => "use fewer aliases of aliases",
            Self::Template => "render it first, as in: helm template CHART | runner-gate check -",
            Self::NotValues => "write them as keys with values, and check the indentation",
            Self::NotAnObject(_) => {
                "give manifests; pass values of ARC's scale set chart with --values, and render those of other charts first"
            }
            Self::Review(_) => "write kind: AdmissionReview, and a request with uid, kind, operation and object",
            Self::Missing(_) => "add it as text at the top level, and check its spelling and indentation",
        }
    }

    /// Whether this is some other tool's document rather than a broken manifest.
    pub fn is_foreign(&self) -> bool {
        matches!(self, Self::NotAnObject(_))
    }
}

/// A fault and its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub fault: Fault,
    pub span: Span,
    /// The line may hold a Secret's data or a token, and must not be shown.
    pub is_sensitive: bool,
}

impl Problem {
    /// The line of `text` on which it begins, counted from 1.
    pub fn line_in(&self, text: &str) -> usize {
        1 + text[..text.floor_char_boundary(self.span.start)].matches('\n').count()
    }
}
