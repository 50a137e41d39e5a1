//! Chooses the edits that leave no new finding anywhere, by making them in memory and checking again.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

use super::edits::edited;
use crate::check::inputs::Inputs;
use crate::check::report::{Edit, Report};
use crate::model::text;

/// One fix can bring another finding to light, as when a misspelt key hid a wrong value.
const MAX_ROUNDS: usize = 10;
/// The sets of edits that are tried. Each takes at least one pass over all inputs.
const MAX_ATTEMPTS: usize = 100;

/// An input's bytes after its edits.
pub struct Change {
    pub bytes: Rc<[u8]>,
    pub edits: usize,
}

#[derive(Default)]
pub struct Plan {
    /// By the position of the input.
    pub changes: BTreeMap<usize, Change>,
    /// Sentences on the fixes that are not made.
    pub notes: Vec<String>,
}

/// An edit on its line of the input at a position.
#[derive(Clone, Copy)]
struct Offer<'a> {
    input: usize,
    line: usize,
    edit: &'a Edit,
}

struct Planner<'a> {
    inputs: &'a Inputs,
    check: &'a dyn Fn(&Inputs) -> Report,
    is_wanted: &'a dyn Fn(&Edit) -> bool,
    before: &'a Report,
    editable: HashMap<&'a Path, usize>,
}

/// `inputs` are all the files that may read an edited one. An edit that is not `is_wanted` is left out in silence.
pub fn plan(inputs: &Inputs, check: &dyn Fn(&Inputs) -> Report, is_wanted: &dyn Fn(&Edit) -> bool) -> Plan {
    let before = &check(inputs);
    // What is done to an unread file cannot be checked.
    let editable = inputs
        .files
        .iter()
        .enumerate()
        .filter(|(_, input)| input.is_editable && !before.unread.contains_key(&input.name));
    let editable = editable.map(|(position, input)| (input.path.as_path(), position)).collect();
    let planner = Planner { inputs, check, is_wanted, before, editable };
    let (mut plan, mut accepted, mut harmful) = (Plan::default(), Vec::new(), 0);
    let mut waiting = vec![planner.offers(before)];
    for _ in 0..MAX_ATTEMPTS {
        let Some(group) = waiting.pop().filter(|group| !group.is_empty()) else { break };
        match planner.attempt(&[accepted.as_slice(), &group].concat()) {
            Ok(changes) => {
                plan.changes = changes;
                accepted.extend(group);
            }
            Err(_) if group.len() == 1 => harmful += 1,
            Err(troubled) => {
                let (mut first, mut second): (Vec<_>, Vec<_>) =
                    group.iter().partition(|offer| !troubled.contains(&inputs.files[offer.input].name));
                if first.is_empty() || second.is_empty() {
                    (first, second) = (group[..group.len() / 2].to_vec(), group[group.len() / 2..].to_vec());
                }
                waiting.extend([second, first]);
            }
        }
    }
    harmful += waiting.iter().map(Vec::len).sum::<usize>();
    if harmful > 0 {
        plan.notes.push(format!(
            "the fixes of {} are not made, since they would bring new findings",
            text::count(harmful, "finding")
        ));
    }
    plan
}

impl Planner<'_> {
    fn offers<'r>(&self, report: &'r Report) -> Vec<Offer<'r>> {
        let offers = report.diagnostics.iter().filter_map(|found| {
            let edit = found.edit.as_ref().filter(|edit| (self.is_wanted)(edit))?;
            Some(Offer { input: *self.editable.get(edit.path.as_path())?, line: found.place.line, edit })
        });
        let mut offers: Vec<_> = offers.collect();
        offers.dedup_by(|one, other| (one.line, one.edit) == (other.line, other.edit));
        offers
    }

    /// The files with these edits and with those that they lead to. The error holds the files with new findings.
    fn attempt(&self, chosen: &[Offer<'_>]) -> Result<BTreeMap<usize, Change>, HashSet<String>> {
        let key = |offer: &Offer<'_>| (offer.input, offer.line, offer.edit.old.clone());
        let first: HashSet<_> = self.offers(self.before).iter().map(key).collect();
        let (mut inputs, mut counts) = (self.inputs.clone(), BTreeMap::new());
        if !apply(chosen, &mut inputs, &mut counts) {
            return Ok(BTreeMap::new());
        }
        let mut after = (self.check)(&inputs);
        for _ in 0..MAX_ROUNDS {
            let mut offers = self.offers(&after);
            offers.retain(|offer| !first.contains(&key(offer)));
            if !apply(&offers, &mut inputs, &mut counts) {
                break;
            }
            after = (self.check)(&inputs);
        }
        let is_new = |(fingerprint, count): &(&_, &usize)| {
            self.before.fingerprints.get(*fingerprint).is_none_or(|before| before < *count)
        };
        let mut troubled: HashSet<String> =
            after.fingerprints.iter().filter(is_new).map(|((_, file, ..), _)| file.clone()).collect();
        troubled.extend(after.unread.keys().filter(|file| !self.before.unread.contains_key(*file)).cloned());
        // One overlay's fix may have been undone by another's.
        let undone =
            counts.keys().filter(|position| inputs.files[**position].bytes == self.inputs.files[**position].bytes);
        troubled.extend(undone.map(|position| inputs.files[*position].name.clone()));
        let chosen: HashSet<_> = chosen.iter().filter(|offer| counts.contains_key(&offer.input)).map(key).collect();
        let is_back = |offer: &Offer<'_>| {
            chosen.contains(&key(offer))
                && counts[&offer.input] > chosen.iter().filter(|(input, ..)| *input == offer.input).count()
        };
        troubled.extend(
            self.offers(&after).into_iter().filter(is_back).map(|offer| inputs.files[offer.input].name.clone()),
        );
        if !troubled.is_empty() || after.failures.len() > self.before.failures.len() {
            return Err(troubled);
        }
        Ok(counts
            .into_iter()
            .map(|(position, edits)| (position, Change { bytes: Rc::clone(&inputs.files[position].bytes), edits }))
            .collect())
    }
}

/// Makes the edits, counts them for each input, and says whether there were any.
fn apply(offers: &[Offer<'_>], inputs: &mut Inputs, counts: &mut BTreeMap<usize, usize>) -> bool {
    let mut by_input = BTreeMap::<usize, Vec<_>>::new();
    for offer in offers {
        by_input.entry(offer.input).or_default().push((offer.line, offer.edit));
    }
    let mut has_changed = false;
    for (position, edits) in by_input {
        if let (bytes, count @ 1..) = edited(&inputs.files[position].bytes, edits) {
            inputs.files[position].bytes = bytes.into();
            *counts.entry(position).or_default() += count;
            has_changed = true;
        }
    }
    has_changed
}
