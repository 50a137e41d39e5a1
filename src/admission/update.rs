//! An update is denied only for errors that the old object did not have.

use std::collections::HashMap;

use super::Evidence;
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::{self, Finding, Severity};

/// Turns the errors that `old` had too into warnings. `tried` is what the cluster said of the old template.
pub fn tolerate(new: &mut [Finding], old: &[Finding], tried: &Evidence) {
    let mut tolerated: Vec<bool> = new.iter().map(|finding| may_have_been_hidden(finding, old, tried)).collect();
    // Faults that stayed in place are matched first, so that a new fault is not taken for a shifted one.
    let mut unmatched: Vec<&Finding> = old.iter().collect();
    for place in [FieldPath::clone, FieldPath::without_positions] {
        let mut known: HashMap<(Rule, FieldPath, &str), Vec<&Finding>> = HashMap::new();
        for finding in unmatched {
            known.entry((finding.rule, place(&finding.field), &finding.message)).or_default().push(finding);
        }
        for (finding, tolerated) in new.iter().zip(&mut tolerated).filter(|(_, tolerated)| !**tolerated) {
            *tolerated = known
                .get_mut(&(finding.rule, place(&finding.field), finding.message.as_str()))
                .and_then(Vec::pop)
                .is_some();
        }
        unmatched = known.into_values().flatten().collect();
    }
    let overflowed: Vec<Rule> = old.iter().filter(|finding| finding.more > 0).map(|finding| finding.rule).collect();
    let no_worse: Vec<Rule> = overflowed.into_iter().filter(|rule| count(new, *rule) <= count(old, *rule)).collect();
    for (finding, tolerated) in new.iter_mut().zip(tolerated) {
        // The last finding that was kept stands for all the rest, so only their number can tell.
        let hides_new = finding.more > 0 && !may_have_been_hidden(finding, old, tried);
        if finding.is_error() && ((tolerated && !hides_new) || no_worse.contains(&finding.rule)) {
            finding.severity = Severity::Warning;
            finding.message.insert_str(0, "already broken: ");
        }
    }
}

fn count(findings: &[Finding], rule: Rule) -> usize {
    finding::total(findings.iter().filter(|finding| finding.rule == rule))
}

/// Whether the old object may have had this fault without our being able to see it.
fn may_have_been_hidden(finding: &Finding, old: &[Finding], tried: &Evidence) -> bool {
    let unread = old.first().is_some_and(|first| matches!(first.rule, Rule::Malformed | Rule::TooLarge));
    (unread && finding.rule != Rule::Malformed) || (finding.rule.is_cluster() && !tried.covers(finding.rule))
}
