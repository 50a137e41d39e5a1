//! RemovalMethod one runner. Nothing here trusts the cache: the decision is made again from objects read for the purpose.

use jiff::Timestamp;
use serde_json::json;

use super::Context;
use crate::client::{Error, Query, Target};
use crate::model::kind::Kind;
use crate::model::observed::Meta;
use crate::model::text;
use crate::reconcile::{self, DryRunResults, Runner};
use crate::store::Store;
use crate::systems::{self, RemovalMethod};

/// Reads the runner's Events, owners and pod, and returns it if it is still to be removed, for the same cause.
/// The pod is read last, since no precondition on its owner can cover it.
pub async fn confirm(context: &Context, cached: &Runner, probes: &DryRunResults) -> Result<Option<Runner>, Error> {
    let (api, config, meta) = (&context.api, &*context.config, cached.meta());
    let mut store = Store::default();
    store.complete = true;
    let mut events = Vec::new();
    let about = format!("involvedObject.uid={}", meta.id.uid);
    api.list(&Query::new(Kind::Event, &meta.id.namespace, "", &about), |event| events.push(event)).await?;

    let mut next =
        if cached.pod().is_some() { controller_of(meta) } else { Some((meta.id.kind, meta.id.name.clone())) };
    // No chain is longer than runner, set and pool.
    for _ in 0..3 {
        let Some((kind, name)) = next.take().filter(|(kind, _)| systems::watching(config, *kind).is_some()) else {
            break;
        };
        let Some(owner) = api.get(Target::named(kind, &meta.id.namespace, &name)).await? else { break };
        next = controller_of(&Meta::read(kind, &owner));
        systems::learn(&mut store, config, kind, &owner, Timestamp::now());
    }
    // A runner that had no pod may have one by now, under its own name.
    let pod = api.get(Target::named(Kind::Pod, &meta.id.namespace, &meta.id.name)).await?;
    let now = Timestamp::now();
    for (kind, object) in pod.iter().map(|pod| (Kind::Pod, pod)).chain(events.iter().map(|event| (Kind::Event, event)))
    {
        systems::learn(&mut store, config, kind, object, now);
    }
    let cause = |runner: &Runner| runner.diagnosis().map(|diagnosis| diagnosis.cause);
    let fresh = reconcile::survey(&store, config, probes, now)
        .into_values()
        .flat_map(|view| view.runners)
        .find(|runner| runner.meta().id == meta.id);
    Ok(fresh.filter(|fresh| {
        let same = cause(fresh) == cause(cached)
            && fresh.place.removal == cached.place.removal
            && fresh.place.pool.name == cached.place.pool.name;
        same && fresh.fate(&config.cleanup, now).is_now(now)
    }))
}

fn controller_of(meta: &Meta) -> Option<(Kind, String)> {
    meta.controller.as_ref().and_then(|claim| Some((claim.kind?, claim.name.clone())))
}

/// Ends a confirmed runner by its owner's own mechanism, provided that nothing has changed since it was read.
pub async fn end(context: &Context, runner: &Runner) -> Result<(), Error> {
    let (api, owner) = (&context.api, runner.place.owner.as_ref().map(|owner| &owner.meta));
    match (runner.place.removal, owner, runner.pod(), runner.diagnosis()) {
        (RemovalMethod::DeleteOwner, Some(owner), ..) => api.delete(&owner.id, &owner.version).await,
        (RemovalMethod::DeletePod, _, Some(pod), _) => api.delete(&pod.meta.id, &pod.meta.version).await,
        (RemovalMethod::CancelRun, Some(run), _, Some(diagnosis)) => {
            let message =
                text::excerpt(&format!("runner-gate: {}: {}", diagnosis.cause.name(), diagnosis.evidence), 1024);
            let patch = json!({"metadata": {"uid": run.id.uid, "resourceVersion": run.version}, "spec": {"status": "TaskRunCancelled", "statusMessage": message}});
            api.merge(Target::of(&run.id), &patch).await.map(drop)
        }
        _ => Err(Error::Status { code: 409, message: "there is nothing to remove".to_owned(), causes: Vec::new() }),
    }
}
