//! Turns a notice into Events, metrics and a line in the log.

use super::Context;
use crate::client::{Error, Note};
use crate::model::cause::Class;
use crate::model::observed::{EventReason, Id};
use crate::reconcile::Notice;
use crate::systems::PoolKey;

/// One Event on each of the notice's objects, then one on the pool, where repeats merge.
pub async fn record(context: &Context, notice: &Notice, pool: &PoolKey, target: Option<&Id>) -> Result<(), Error> {
    let text_on = |about: &Id| match &notice.runner {
        None => notice.text.clone(),
        Some(runner) if about.name == *runner => format!("{}: {}", notice.topic, notice.text),
        Some(runner) => format!("{}: {runner}: {}", notice.topic, notice.text),
    };
    let objects = notice.objects.iter().filter(|about| context.coverage.config_for(&about.namespace).is_some());
    for (position, about) in objects.enumerate() {
        let is_new =
            context.recorder.record_once(about, &notice.id, &Note::new(notice.reason, &text_on(about))).await?;
        if !is_new && position == 0 && !notice.attempted {
            // An earlier leader has recorded it.
            return Ok(());
        }
    }
    if let Some(about) = target {
        // Each interrupted job is named, since someone has to run it again.
        let topic = if notice.reason == EventReason::JobInterrupted { notice.id.as_str() } else { &notice.topic };
        context.recorder.record(about, topic, &Note::new(notice.reason, &text_on(about))).await?;
    }
    let (namespace, name, runner, cause) = (&*pool.namespace, &*pool.name, notice.runner.as_deref(), &*notice.topic);
    if let Some((cause, _)) = notice.failure {
        let labels = [("cause", cause.name())];
        context.metrics.runner_failures.get_or_create(&labels).inc();
        if cause.class() == Class::Creation {
            context.metrics.creation_failures.get_or_create(&labels).inc();
        }
    }
    let what = match notice.reason {
        EventReason::JobInterrupted => "job interrupted",
        _ if notice.failure.is_some() => "blocked",
        EventReason::WouldCleanUp => "would remove",
        EventReason::PoolNotReady => "not ready",
        EventReason::PoolReady => "ready again",
        _ => return Ok(()),
    };
    let job = notice.job.as_ref().map(ToString::to_string);
    tracing::info!(namespace, pool = name, runner, cause, job, "{what}");
    Ok(())
}
