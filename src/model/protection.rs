//! The label and annotations with which a busy runner's pods are protected, and the patches that set and remove them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::annotations::BUSY;
use super::json::Json;

/// Holds a [`Record`], from which any later leader can go on.
const RECORD: &str = "runner-gate.io/protection";
/// What keeps Karpenter and cluster-autoscaler from choosing a pod's node.
const AUTOSCALERS: [(&str, &str); 2] =
    [("karpenter.sh/do-not-disrupt", "true"), ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false")];

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Record {
    /// The install that wrote it.
    pub by: String,
    /// When the job was first seen.
    pub since: Timestamp,
    /// The autoscalers' annotations that the pod did not bring itself. Only these are ever removed.
    pub added: Vec<String>,
}

/// What a pod carries. One with a record and no label has had its protection, and does not get it again.
#[derive(Clone, Debug)]
pub struct Marks {
    pub is_labelled: bool,
    pub record: Option<Box<Record>>,
    has_autoscaler_annotation: [bool; AUTOSCALERS.len()],
}

impl Marks {
    pub fn read(metadata: &Value) -> Self {
        let annotations = &metadata["annotations"];
        Self {
            is_labelled: metadata["labels"][BUSY].text() == "true",
            record: annotations[RECORD].as_str().and_then(|record| serde_json::from_str(record).ok()),
            has_autoscaler_annotation: AUTOSCALERS.map(|(key, _)| annotations.get(key).is_some()),
        }
    }

    pub fn are_by(&self, install: &str) -> bool {
        self.record.as_ref().is_some_and(|record| record.by == install)
    }

    /// Whether anything of ours keeps the pod where it is.
    pub fn hold_pod(&self) -> bool {
        self.is_labelled || self.added().next().is_some()
    }

    fn added(&self) -> impl Iterator<Item = &'static str> {
        let is_added = |key: &&str| self.record.iter().flat_map(|record| &record.added).any(|added| added == key);
        AUTOSCALERS.into_iter().map(|(key, _)| key).filter(is_added)
    }

    /// The merge patch that protects the pod.
    pub fn protecting(&self, install: &str, since: Timestamp) -> Value {
        let absent = AUTOSCALERS.iter().zip(self.has_autoscaler_annotation).filter(|(_, is_there)| !is_there);
        let mut annotations: Map<String, Value> =
            absent.map(|((key, value), _)| ((*key).to_owned(), json!(value))).collect();
        let record = Record { by: install.to_owned(), since, added: annotations.keys().cloned().collect() };
        annotations.insert(RECORD.to_owned(), json!(record).to_string().into());
        json!({"metadata": {"labels": {BUSY: "true"}, "annotations": annotations}})
    }

    /// The merge patch that ends its protection for good.
    pub fn expiring(&self) -> Value {
        let spent = |record: &Record| json!(Record { added: Vec::new(), ..record.clone() }).to_string();
        self.removing(self.record.as_deref().map(spent))
    }

    /// The merge patch that leaves no trace.
    pub fn releasing(&self) -> Value {
        self.removing(None)
    }

    fn removing(&self, record: Option<String>) -> Value {
        let mut annotations: Map<String, Value> = self.added().map(|key| (key.to_owned(), Value::Null)).collect();
        annotations.insert(RECORD.to_owned(), record.into());
        json!({"metadata": {"labels": {BUSY: null}, "annotations": annotations}})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_pod_brought_itself_is_neither_changed_nor_removed() {
        let own = json!({"metadata": {"labels": {"a": "b"}, "annotations": {AUTOSCALERS[1].0: "true"}}});
        let mut pod = own.clone();
        let mut apply = |patch: fn(&Marks) -> Value| {
            let patch = patch(&Marks::read(&pod["metadata"]));
            json_patch::merge(&mut pod, &patch);
            pod.clone()
        };
        let protected = apply(|marks| marks.protecting("a/b", Timestamp::UNIX_EPOCH));
        assert_eq!(AUTOSCALERS.map(|(key, _)| protected["metadata"]["annotations"][key].text()), ["true", "true"]);
        assert!(Marks::read(&protected["metadata"]).hold_pod());
        let expired = Marks::read(&apply(Marks::expiring)["metadata"]);
        assert!(!expired.hold_pod() && expired.are_by("a/b"));
        assert_eq!(apply(Marks::releasing), own);
    }
}
