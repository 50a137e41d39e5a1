//! Template: is it valid?

use super::answer::Answer;
use crate::model::observed::Owner;
use crate::reconcile::dry_run::{DryRunCache, validity_key};
use crate::reconcile::report::readiness::{INVALID_TEMPLATE, Readiness};

/// What is wrong with a pool's template, and the key of the dry run that says so. The cluster has the last word on a
/// template. Until it is had, the built-in rules decide.
pub fn errors<'a>(pool: &'a Owner, dry_runs: &'a DryRunCache) -> (Option<&'a str>, &'a str) {
    match dry_runs.validity.as_ref().filter(|known| known.key == validity_key(pool)) {
        Some(known) => (known.errors.as_deref(), if known.unanswered { "" } else { &known.key }),
        None => (pool.errors.as_deref(), ""),
    }
}

pub fn ask(errors: Option<&str>) -> Answer {
    let invalid =
        |errors| Answer::Fail { readiness: Readiness::new(Some(false), INVALID_TEMPLATE, errors), diagnosis: None };
    errors.map_or(Answer::Pass, invalid)
}
