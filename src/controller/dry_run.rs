//! Tries a template on the API server, for the plan that asked for that.

use jiff::SignedDuration;

use super::Context;
use crate::admission::{Answer, ValidationRequest};
use crate::client::Error;
use crate::config::{Config, Mode};
use crate::lookup::Inspection;
use crate::model::catalog::Rule;
use crate::model::cause::Cause;
use crate::model::observed::Id;
use crate::model::{finding, refusal};
use crate::reconcile::{DryRunOutcome, DryRunResult};

/// No review waits for this, and its calls wait for the rate limit.
const TIMEOUT: SignedDuration = SignedDuration::from_secs(15);

/// Templates are not cached, so the object is read anew. `None` if it has gone.
pub async fn try_template(context: &Context, config: &Config, owner: &Id) -> Result<Option<DryRunOutcome>, Error> {
    let Some(object) = context.api.get_same(owner).await? else { return Ok(None) };
    let Some(request) = ValidationRequest::of_stored(owner.kind, object, config) else {
        return Ok(Some(DryRunOutcome::default()));
    };
    let mut config = config.clone();
    config.cluster.timeout = config.cluster.timeout.max(TIMEOUT);
    let inspection = context.inspector.inspect_template(&request, &owner.namespace, &config).await;
    let (errors, unanswered) = (finding::summary(&inspection.findings), inspection.unanswered);
    Ok(Some(DryRunOutcome { result: conclude(inspection, config.mode), errors, unanswered }))
}

/// Whether the real pod would be created. `None` if there is no telling, as when the API server did not answer.
fn conclude(inspection: Inspection, mode: Mode) -> Option<DryRunResult> {
    let Inspection { mut findings, evidence, gaps, .. } = inspection;
    if let Some(Answer::Refused { refusal, message, .. }) = evidence.answers.first() {
        return Some(DryRunResult::Refused(refusal.cause(), refusal::without_pod_name(message).to_owned()));
    }
    if let Some(gap) = gaps.iter().find(|gap| refusal::failed_webhook(gap).is_some()) {
        let message = gap.find("failed calling webhook").map_or(gap.as_str(), |at| &gap[at..]);
        return Some(DryRunResult::Refused(Cause::WebhookFailed, message.to_owned()));
    }
    // Our own validation skips the dry run, but would not skip the real pod.
    findings.retain(|it| {
        mode == Mode::Enforce || it.rule.is_api() || matches!(it.rule, Rule::Collision | Rule::ArcSetting)
    });
    let refused = finding::summary(&findings).map(|summary| DryRunResult::Refused(Cause::InvalidPod, summary));
    refused.or(evidence.created().map(|_| DryRunResult::Accepted))
}
