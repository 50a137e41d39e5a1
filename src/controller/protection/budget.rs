//! The `PodDisruptionBudget` of one namespace, which refuses the eviction of every pod that is labelled as busy.

use serde_json::{Value, json};

use crate::client::{Api, Error, Target};
use crate::model::annotations::BUSY;
use crate::model::kind::Kind;
use crate::model::observed::{COMPONENT, Meta};

/// More than there can be. A budget with `maxUnavailable` never syncs, since a runner has no scale subresource.
const MIN_AVAILABLE: u32 = 1_000_000;

/// The budget has the name of the role with which the chart allows it. `install` is a namespace and a name.
pub fn name(install: &str) -> String {
    format!("{}-protection", install.rsplit('/').next().unwrap_or_default())
}

/// Creates the budget unless it exists. `last_owner` is what an earlier call found in this namespace.
///
/// Its owner is that role, so Kubernetes deletes it when protection is switched off or uninstalled, with no help from us.
pub async fn ensure(api: &Api, namespace: &str, name: &str, last_owner: &mut Option<Value>) -> Result<(), Error> {
    let stored = api.get(Target::named(Kind::PodDisruptionBudget, namespace, name)).await?;
    if let Some(stored) = stored {
        *last_owner = stored["metadata"]["ownerReferences"].get(0).cloned();
        return Ok(());
    }
    // If the role has just gone, a budget that names it goes too, where one with no owner would stay.
    *last_owner = find_role(api, namespace, name).await?.or(last_owner.take());
    let budget = json!({
        "apiVersion": Kind::PodDisruptionBudget.api_version(),
        "kind": Kind::PodDisruptionBudget.name(),
        "metadata": {
            "name": name,
            "labels": {"app.kubernetes.io/managed-by": COMPONENT},
            "ownerReferences": last_owner.as_slice(),
        },
        "spec": {
            "minAvailable": MIN_AVAILABLE,
            "selector": {"matchLabels": {BUSY: "true"}},
            // A runner that has ended beside a sidecar is not ready, so it holds no drain even while we are down.
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
        },
    });
    api.create(Target::all(Kind::PodDisruptionBudget, namespace), &budget).await.map(drop)
}

/// A reference to the Role or `ClusterRole` of this name. Rights that were granted by hand may come with neither.
async fn find_role(api: &Api, namespace: &str, name: &str) -> Result<Option<Value>, Error> {
    for (kind, namespace) in [(Kind::Role, namespace), (Kind::ClusterRole, "")] {
        match api.get(Target::named(kind, namespace, name)).await {
            Ok(Some(role)) => {
                let uid = &role["metadata"]["uid"];
                return Ok(Some(
                    json!({"apiVersion": kind.api_version(), "kind": kind.name(), "name": name, "uid": uid}),
                ));
            }
            Err(error) if error.code() != Some(403) => return Err(error),
            _ => {}
        }
    }
    Ok(None)
}

/// Deletes the budget, unless someone else has made it.
pub async fn remove(api: &Api, namespace: &str, name: &str) -> Result<(), Error> {
    let stored = api.get(Target::named(Kind::PodDisruptionBudget, namespace, name)).await?;
    let is_ours = |budget: &Value| budget["metadata"]["labels"]["app.kubernetes.io/managed-by"] == COMPONENT;
    let Some(budget) = stored.filter(is_ours) else { return Ok(()) };
    // The disruption controller writes its status all the time, so its version is no precondition.
    match api.delete_any_version(&Meta::read(Kind::PodDisruptionBudget, &budget).id).await {
        Err(error) if error.code() != Some(404) => Err(error),
        _ => Ok(()),
    }
}
