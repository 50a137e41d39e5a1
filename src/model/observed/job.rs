//! The CI job that a runner has.

use std::fmt::{self, Display, Formatter};

use compact_str::CompactString;
use jiff::Timestamp;
use serde_json::Value;

use crate::model::json::Json;
use crate::model::text;

const FIELD_BYTES: usize = 120;

/// What the CI system does not say is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Job {
    pub id: CompactString,
    pub name: CompactString,
    pub repository: CompactString,
    pub workflow: CompactString,
    pub run: Option<u64>,
    /// The scheme and host of the CI service's pages.
    pub origin: CompactString,
    /// When the runner got it, by the API server's stamp or our own sight.
    pub since: Option<Timestamp>,
}

impl Job {
    /// One of a job's fields, which the author of its workflow chose.
    pub fn field(value: &Value) -> CompactString {
        text::excerpt(value.text(), FIELD_BYTES).into()
    }
}

impl Display for Job {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match (self.name.as_str(), self.id.as_str()) {
            ("", "") => write!(out, "a job")?,
            ("", id) => write!(out, "job {id}")?,
            (name, "") => write!(out, "job \"{name}\"")?,
            (name, id) => write!(out, "job \"{name}\" ({id})")?,
        }
        for (label, value) in [("repository", &self.repository), ("workflow", &self.workflow)] {
            if !value.is_empty() {
                write!(out, ", {label} {value}")?;
            }
        }
        match self.run {
            Some(run) if self.origin.is_empty() || self.repository.is_empty() => write!(out, ", run {run}"),
            Some(run) => write!(out, ", run {}/{}/actions/runs/{run}", self.origin, self.repository),
            None => Ok(()),
        }
    }
}
