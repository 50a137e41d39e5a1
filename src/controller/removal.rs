//! Ending one runner. Nothing here trusts the cache: the decision is made again from objects read for the purpose.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Context;
use crate::client::{Error, Query, Target};
use crate::config::CleanupMode;
use crate::model::clock::Clock;
use crate::model::kind::Kind;
use crate::model::observed::Meta;
use crate::model::text;
use crate::reconcile::{PoolState, Runner};
use crate::store::Store;
use crate::systems::{self, RemovalMethod};

/// Reads the runner's Events, owners and pod, and returns it if it is still to be removed, for the same cause.
/// The pod is read last, since no precondition on its owner can cover it.
pub async fn confirm(context: &Context, cached: &Runner, mut state: PoolState) -> Result<Option<Runner>, Error> {
    let (api, meta) = (&context.api, cached.meta());
    let mut objects: Vec<(Kind, Value)> = Vec::new();
    let about = format!("involvedObject.uid={}", meta.id.uid);
    api.list(&Query::new(Kind::Event, &meta.id.namespace, "", &about), |event| objects.push((Kind::Event, event)))
        .await?;

    let configured = context.coverage.configured();
    let mut next =
        if cached.pod().is_some() { controller_of(meta) } else { Some((meta.id.kind, meta.id.name.to_string())) };
    // No chain is longer than runner, set and pool.
    for _ in 0..3 {
        let Some((kind, name)) = next.take().filter(|(kind, _)| systems::is_watched(configured, *kind)) else { break };
        let Some(owner) = api.get(Target::named(kind, &meta.id.namespace, &name)).await? else { break };
        next = controller_of(&Meta::read(kind, &owner));
        objects.push((kind, owner));
    }
    // A runner that had no pod may have one by now, under its own name.
    let pod = api.get(Target::named(Kind::Pod, &meta.id.namespace, &meta.id.name)).await?;
    objects.extend(pod.map(|pod| (Kind::Pod, pod)));

    // The namespace's label may have changed too.
    let config = context.coverage.config_for(&meta.id.namespace);
    let Some(config) = config.filter(|config| config.cleanup.mode == CleanupMode::Act) else { return Ok(None) };
    let (now, mut store) = (api.now(), Store::complete(Arc::clone(&config)));
    for observed in objects.iter().rev().filter_map(|(kind, object)| systems::observe(&config, *kind, object)) {
        store.put(observed, now);
    }
    store.take_changed();
    let Some(snapshot) = store.snapshot(&cached.ownership.pool.key) else { return Ok(None) };
    let is_same = |fresh: &Runner| {
        fresh.meta().id == meta.id
            && fresh.cause() == cached.cause()
            && fresh.ownership.verb() == cached.ownership.verb()
    };
    let fresh = state.diagnose(&snapshot, &config, &Clock::at(now)).runners.into_iter().find(is_same);
    Ok(fresh.filter(|fresh| fresh.cleanup_decision(&config.cleanup, now).is_now(now)))
}

fn controller_of(meta: &Meta) -> Option<(Kind, String)> {
    meta.controller.as_ref().and_then(|claim| Some((claim.kind?, claim.name.to_string())))
}

/// Ends a confirmed runner by its owner's own mechanism, provided that nothing has changed since it was read.
pub async fn end(context: &Context, runner: &Runner) -> Result<(), Error> {
    // Waiting for the rate limit now would let the last read grow old.
    let (api, owner) = (context.api.unlimited(), runner.ownership.owner.as_ref().map(|owner| &owner.meta));
    match (runner.ownership.removal, owner, runner.pod(), runner.diagnosis()) {
        (RemovalMethod::DeleteOwner, Some(owner), ..) => api.delete(&owner.id, &owner.version).await,
        (RemovalMethod::DeletePod, _, Some(pod), _) => api.delete(&pod.meta.id, &pod.meta.version).await,
        (RemovalMethod::PatchOwner { patch, .. }, Some(owner), _, Some(diagnosis)) => {
            let mut patch = patch(&text::excerpt(
                &format!("runner-gate: {}: {}", diagnosis.cause.name(), diagnosis.message()),
                1024,
            ));
            json_patch::merge(
                &mut patch,
                &json!({"metadata": {"uid": owner.id.uid, "resourceVersion": owner.version}}),
            );
            api.merge(Target::of(&owner.id), &patch).await.map(drop)
        }
        _ => Err(Error::Status { code: 409, message: "there is nothing to remove".to_owned(), causes: Vec::new() }),
    }
}
