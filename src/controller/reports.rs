//! Storing RunnerReports. While it leads, a replica's own copy is the truth, so an edit or a deletion changes nothing.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Context;
use super::feed::Informers;
use crate::client::{Error, Target};
use crate::model::kind::Kind;
use crate::model::observed::{Id, Meta};
use crate::reconcile::report::{Spec, Status};
use crate::systems::Pool;

/// How long the report of runners without a pool outlives their last failure.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(24);

/// What a report has besides its status.
fn frame(pool: &Pool) -> Value {
    let id = pool.object.as_ref().map(|object| &object.meta.id);
    let spec = Spec {
        system: pool.system.to_owned(),
        kind: id.map(|id| id.kind.name().to_owned()),
        name: id.map(|id| id.name.clone()),
    };
    let owners = id.map(|id| json!([{"apiVersion": id.kind.api_version(), "kind": id.kind.name(), "name": id.name, "uid": id.uid, "controller": true}]));
    json!({"apiVersion": Kind::RunnerReport.api_version(), "kind": Kind::RunnerReport.name(), "metadata": {"name": pool.name, "ownerReferences": owners}, "spec": spec})
}

/// Whether `report` was made for this very pool, and not for an earlier one of its name.
pub fn belongs_to(report: &Value, pool: &Pool) -> bool {
    let owner = &report["metadata"]["ownerReferences"][0]["uid"];
    owner.is_null() || pool.object.as_ref().is_some_and(|object| *owner == object.meta.id.uid)
}

fn is_framed(report: &Value, frame: &Value) -> bool {
    report["spec"] == frame["spec"] && report["metadata"]["ownerReferences"] == frame["metadata"]["ownerReferences"]
}

pub fn is_stored(report: Option<&Value>, pool: &Pool, status: &Status) -> bool {
    report.is_some_and(|report| is_framed(report, &frame(pool)) && report["status"] == json!(status))
}

/// The object on which a pool's Events go.
pub fn event_target(pool: &Pool, report: Option<&Value>) -> Option<Id> {
    pool.object
        .as_ref()
        .map(|object| object.meta.id.clone())
        .or_else(|| Some(Meta::read(Kind::RunnerReport, report?).id))
}

/// Writes the report. It fails if anyone else has written it since it was last seen, a new leader included.
pub async fn store(context: &Context, feed: &Informers, pool: &Pool, status: &Status) -> Result<(), Error> {
    let (api, frame) = (&context.api, frame(pool));
    let target = Target::named(Kind::RunnerReport, &pool.namespace, &pool.name);
    let known = feed.cache().reports.get(&pool.key()).cloned();
    let mut report = match known {
        None => api.create(Target::all(Kind::RunnerReport, &pool.namespace), &frame).await?,
        Some(report) if is_framed(&report, &frame) => report,
        Some(mut report) => {
            json_patch::merge(&mut report, &json!({"spec": null}));
            json_patch::merge(&mut report, &frame);
            api.replace(target, &report).await?
        }
    };
    if let Some(fields) = report.as_object_mut() {
        fields.insert("status".to_owned(), json!(status));
    }
    let stored = api.replace(target.status(), &report).await?;
    feed.cache().put_report(stored);
    Ok(())
}

/// Whether a report without an owner, which no garbage collector will take, has nothing left to say.
pub fn has_expired(status: &Status, now: Timestamp) -> bool {
    status.blocked == 0
        && status.recent_failures.first().is_none_or(|failure| now.duration_since(failure.time) >= KEPT_FOR)
}
