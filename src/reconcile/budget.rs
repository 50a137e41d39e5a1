//! How many runners a pool may lose, and when. Each removal makes ARC register a new runner, and GitHub limits that.
//!
//! This is stored in the RunnerReport, so fields are only ever added.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::clock::{Clock, after};

const MINUTE: SignedDuration = SignedDuration::from_mins(1);
const MOST_UNSETTLED: usize = 3;
/// Minutes between attempts while paused. The last repeats.
const PAUSES: [i64; 5] = [5, 10, 20, 40, 60];
const MOST_EXCLUDED: usize = 32;
/// In place of a fingerprint, for a budget that could not be read. It is taken to be for the present template.
const UNKNOWN_TEMPLATE: &str = "?";

/// A runner that could be the replacement of a removed one.
#[derive(Clone, Copy, Debug)]
pub struct Peer<'a> {
    pub uid: &'a str,
    pub created: Timestamp,
    pub replacement_group: &'a str,
    /// It has shown that it works. One that crashes at once has not.
    pub started: bool,
    pub blocked: bool,
}

/// The clean-up budget. It is written before each removal, so that a new leader carries on from it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Budget {
    /// A fingerprint of the template that replacements are made from. When it changes, a pause ends.
    template: String,
    /// Removals whose replacement has not started.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    awaiting: Vec<Removal>,
    /// Removals made during the present pause.
    attempts: usize,
    /// The latest removal that awaits its outcome.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    last_removal: Option<Timestamp>,
    /// The times of the latest removals, for the rate limits.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    recent: Vec<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Removal {
    /// When the runner was removed.
    #[schemars(with = "String")]
    at: Timestamp,
    /// The uid of the runner's controller, in a pool of unrelated runners.
    #[serde(rename = "family", skip_serializing_if = "String::is_empty")]
    replacement_group: String,
    /// A replacement was created at this time or later, by the API server's clock.
    #[schemars(with = "String")]
    created_from: Timestamp,
    /// The uids of runners that are that new, but are not the replacement.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    excluded: Vec<String>,
    /// The uid of the replacement, once it has come.
    #[serde(skip_serializing_if = "Option::is_none")]
    replacement: Option<String>,
}

impl Removal {
    fn could_be_replaced_by(&self, peer: &Peer<'_>) -> bool {
        peer.replacement_group == self.replacement_group
            && peer.created >= self.created_from
            && self.excluded.iter().all(|uid| uid != peer.uid)
    }

    /// Whether a runner has started that shows this removal to have worked.
    fn is_vindicated(&self, peers: &[Peer<'_>]) -> bool {
        // Its own replacement may have been removed in turn. Then a runner that came well after it speaks for it.
        let speaks = |peer: &Peer<'_>| {
            peer.replacement_group == self.replacement_group
                && peer.created >= after(self.at.max(self.created_from), MINUTE)
        };
        peers.iter().any(|peer| peer.started && (self.replacement.as_deref() == Some(peer.uid) || speaks(peer)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permit {
    Granted,
    RateLimited,
    PausedUntil(Timestamp),
}

impl Budget {
    /// In place of a stored budget that cannot be read: paused, since it may have been.
    pub fn unknown(now: Timestamp) -> Self {
        let removal = Removal { at: now, created_from: now, replacement: Some(String::new()), ..Removal::default() };
        Self {
            template: UNKNOWN_TEMPLATE.to_owned(),
            awaiting: vec![removal; MOST_UNSETTLED],
            last_removal: Some(now),
            ..Self::default()
        }
    }

    /// Settles what can be settled. `peers` is the pool's runners, oldest first.
    pub fn observe(&mut self, template: &str, peers: &[Peer<'_>], now: Timestamp) {
        if self.template == UNKNOWN_TEMPLATE {
            template.clone_into(&mut self.template);
        }
        if self.template != template {
            *self = Self { template: template.to_owned(), recent: std::mem::take(&mut self.recent), ..Self::default() };
        }
        // Times from the future, by an edit or another clock, must not stop clean-up for good.
        let times = self
            .awaiting
            .iter_mut()
            .map(|removal| &mut removal.at)
            .chain(&mut self.recent)
            .chain(&mut self.last_removal);
        times.for_each(|time| *time = now.min(*time));
        self.awaiting.truncate(MOST_UNSETTLED);
        for index in 0..self.awaiting.len() {
            let removal = &self.awaiting[index];
            let Some(peer) =
                peers.iter().find(|peer| removal.replacement.is_none() && removal.could_be_replaced_by(peer))
            else {
                continue;
            };
            self.awaiting[index].replacement = Some(peer.uid.to_owned());
            self.awaiting
                .iter_mut()
                .filter(|other| other.replacement.is_none())
                .for_each(|other| other.excluded.push(peer.uid.to_owned()));
        }
        let before = self.awaiting.len();
        self.awaiting.retain(|removal| !removal.is_vindicated(peers));
        if self.awaiting.len() < before {
            self.attempts = 0;
        }
        self.awaiting.retain(|removal| {
            let family_gone = !removal.replacement_group.is_empty()
                && peers.iter().all(|peer| peer.replacement_group != removal.replacement_group);
            now.duration_since(removal.at) < MINUTE || (removal.replacement.is_some() && !family_gone)
        });
        if self.awaiting.is_empty() {
            (self.attempts, self.last_removal) = (0, None);
        }
    }

    pub fn awaits_replacements(&self) -> bool {
        !self.awaiting.is_empty()
    }

    /// Tells `clock` of the times at which this budget allows more, or settles, with no other change.
    pub fn note_deadlines(&self, clock: &Clock) {
        let removals = self.awaiting.iter().map(|removal| removal.at).chain(self.recent.iter().copied());
        for time in removals.map(|at| after(at, MINUTE)).chain(self.paused_until()) {
            clock.has_reached(time);
        }
    }

    /// When the next attempt is due, if three removals are unsettled.
    pub fn paused_until(&self) -> Option<Timestamp> {
        let last = self.last_removal.or(self.awaiting.iter().map(|removal| removal.at).max())?;
        (self.awaiting.len() >= MOST_UNSETTLED)
            .then(|| after(last, SignedDuration::from_mins(PAUSES[self.attempts.min(PAUSES.len() - 1)])))
    }

    /// Whether the pause is more than the wait for replacements that are about to start.
    pub fn is_stalled(&self, peers: &[Peer<'_>], now: Timestamp) -> bool {
        let is_replacement =
            |peer: &Peer<'_>| self.awaiting.iter().any(|removal| removal.replacement.as_deref() == Some(peer.uid));
        let waited = self.last_removal.is_some_and(|last| now.duration_since(last) >= MINUTE);
        self.paused_until().is_some()
            && (waited || self.attempts > 0 || peers.iter().any(|peer| peer.blocked && is_replacement(peer)))
    }

    pub fn removals_in_last_minute(&self, now: Timestamp) -> usize {
        self.recent.iter().filter(|at| now.duration_since(**at) < MINUTE).count()
    }

    /// `replaced` says whether this removal would await an outcome. Others count only against the rate.
    pub fn permit(&self, replaced: bool, per_minute: usize, now: Timestamp) -> Permit {
        match self.paused_until() {
            Some(until) if replaced && now < until => Permit::PausedUntil(until),
            _ if self.removals_in_last_minute(now) >= per_minute => Permit::RateLimited,
            _ => Permit::Granted,
        }
    }

    /// Enters a removal. `replacement_group` is set if the runner will be replaced.
    pub fn charge(&mut self, replacement_group: Option<&str>, peers: &[Peer<'_>], now: Timestamp) {
        self.recent.retain(|at| now.duration_since(*at) < MINUTE);
        self.recent.push(now);
        let Some(replacement_group) = replacement_group else { return };
        if self.awaiting.len() >= MOST_UNSETTLED {
            self.attempts = self.attempts.saturating_add(1);
            self.awaiting.remove(0);
        }
        // Creation times are whole seconds, so the runners of the newest second are told apart by uid.
        let mut created_from = peers.iter().map(|peer| peer.created).max().unwrap_or_default();
        let mut excluded: Vec<String> =
            peers.iter().filter(|peer| peer.created == created_from).map(|peer| peer.uid.to_owned()).collect();
        if excluded.len() > MOST_EXCLUDED {
            (created_from, excluded) = (after(created_from, SignedDuration::from_secs(1)), Vec::new());
        }
        self.awaiting.push(Removal {
            at: now,
            replacement_group: replacement_group.to_owned(),
            created_from,
            excluded,
            replacement: None,
        });
        self.last_removal = Some(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A pool of 100 stuck runners whose controller replaces each removed one after 2 s.
    struct Simulation {
        budget: Budget,
        /// Uid, creation time, and the time at which it starts.
        runners: Vec<(String, i64, Option<i64>)>,
        removals: Vec<i64>,
        template: &'static str,
    }

    fn time(second: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + second).unwrap()
    }

    impl Simulation {
        fn new() -> Self {
            let runners = (0..100).map(|n| (format!("old-{n}"), -600, None)).collect();
            Self { budget: Budget::default(), runners, removals: Vec::new(), template: "a" }
        }

        /// `starts` says whether the nth replacement starts, which then takes 5 s.
        fn run(&mut self, seconds: std::ops::Range<i64>, starts: impl Fn(usize) -> bool) {
            for now in seconds {
                let runners = self.runners.clone();
                let peers: Vec<Peer<'_>> = runners
                    .iter()
                    .filter(|(_, created, _)| *created <= now)
                    .map(|(uid, created, start)| Peer {
                        uid,
                        created: time(*created),
                        replacement_group: "",
                        started: start.is_some_and(|at| at <= now),
                        blocked: start.is_none(),
                    })
                    .collect();
                self.budget.observe(self.template, &peers, time(now));
                let stuck = |runners: &[(String, i64, Option<i64>)]| {
                    runners.iter().position(|(_, created, start)| start.is_none() && now - created >= 30)
                };
                while let Some(index) =
                    stuck(&self.runners).filter(|_| self.budget.permit(true, 10, time(now)) == Permit::Granted)
                {
                    self.budget.charge(Some(""), &peers, time(now));
                    // A new leader takes over after every removal, and knows only what was stored.
                    self.budget = serde_json::from_value(serde_json::to_value(&self.budget).unwrap()).unwrap();
                    self.runners.remove(index);
                    self.runners.push((
                        format!("new-{}", self.removals.len()),
                        now + 2,
                        starts(self.removals.len()).then_some(now + 7),
                    ));
                    self.removals.push(now);
                }
            }
        }
    }

    #[test]
    fn failing_replacements_cost_six_removals_in_the_first_hour() {
        let mut pool = Simulation::new();
        pool.run(0..3 * 3600 + 901, |_| false);
        let minutes: Vec<i64> = pool.removals.iter().map(|second| second / 60).collect();
        assert_eq!(minutes, [0, 0, 0, 5, 15, 35, 75, 135, 195]);
    }

    #[test]
    fn working_replacements_clear_the_pool_at_the_rate_limit() {
        let mut pool = Simulation::new();
        pool.run(0..600, |_| true);
        assert_eq!(pool.removals.len(), 100);
        assert!(pool.removals.windows(11).all(|window| window[10] - window[0] >= 60));
    }

    #[test]
    fn one_started_replacement_settles_one_removal() {
        let mut pool = Simulation::new();
        pool.run(0..200, |nth| nth == 1);
        assert_eq!(pool.removals, [0, 0, 0, 7]);
    }

    #[test]
    fn a_successful_attempt_or_a_new_template_ends_the_pause() {
        let mut pool = Simulation::new();
        pool.run(0..320, |nth| nth >= 3);
        assert_eq!(pool.removals[..7], [0, 0, 0, 300, 307, 307, 307]);

        let mut pool = Simulation::new();
        pool.run(0..100, |_| false);
        pool.template = "b";
        pool.run(100..200, |_| false);
        assert_eq!(pool.removals, [0, 0, 0, 100, 100, 100]);
    }

    #[test]
    fn a_removal_with_no_replacement_settles_after_a_minute_and_finished_runners_ignore_the_pause() {
        let mut budget = Budget::default();
        (0..3).for_each(|_| budget.charge(Some(""), &[], time(0)));
        budget.observe("", &[], time(59));
        assert_eq!(
            (budget.permit(true, 10, time(59)), budget.permit(false, 10, time(59))),
            (Permit::PausedUntil(time(300)), Permit::Granted)
        );
        assert_eq!(budget.permit(false, 3, time(59)), Permit::RateLimited);
        budget.observe("", &[], time(60));
        assert_eq!(budget.permit(true, 10, time(60)), Permit::Granted);
    }
}
