//! The calls that only a trial of a template makes.

use http::Method;
use serde_json::json;

use super::{Api, Error, Target};
use crate::model::kind::Kind;

/// A runner's own grace period may be hours, to let a job finish. A trial has no job.
const GRACE_SECONDS: u32 = 3;

impl Api {
    /// Whether the caller has a permission on a core resource, such as `pods` or `pods/log`.
    pub async fn is_allowed(&self, verb: &str, resource: &str, namespace: &str) -> Result<bool, Error> {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let attributes =
            json!({"verb": verb, "resource": resource, "subresource": subresource, "namespace": namespace});
        let review = json!({"spec": {"resourceAttributes": attributes}});
        Ok(self.create(Target::all(Kind::SelfSubjectAccessReview, ""), &review).await?["status"]["allowed"] == true)
    }

    /// A pod that has gone already is no error.
    pub async fn delete_trial_pod(&self, namespace: &str, name: &str) -> Result<(), Error> {
        let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "gracePeriodSeconds": GRACE_SECONDS});
        let url = Target::named(Kind::Pod, namespace, name).url(&[])?;
        match self.fetch(Method::DELETE, url, Some(("application/json", &options))).await {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(()),
        }
    }
}
