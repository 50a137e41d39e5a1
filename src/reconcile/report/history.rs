//! What happened in a pool over the last day. Every list is bounded, and its entries are shared between copies.

use std::collections::BTreeMap;
use std::sync::Arc;

use compact_str::CompactString;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::clock::{after, whole_seconds};
use crate::model::phase::PhaseSeconds;
use crate::reconcile::timings::{HISTORY, SHORTEST_EPISODE};

/// Of interrupted jobs, and of the others.
const MOST_JOBS: usize = 25;
const MOST_EPISODES: usize = 40;
const HOUR: i64 = 3600;
/// Starts within this factor of each other are counted together.
const ALIKE: f64 = 1.25;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct History {
    /// Jobs that were interrupted, whose runner took over a minute to start, or that waited through an episode. Newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recent_jobs: Vec<Arc<JobRecord>>,
    /// When the pool was not ready, at its maximum, or not watched. Newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub episodes: Vec<Arc<Episode>>,
    /// Counts for each hour in which a runner started or took a job. They are written when something else is.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hours: Vec<Arc<Hour>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct JobRecord {
    #[schemars(with = "String")]
    pub runner: CompactString,
    #[serde(skip_serializing_if = "str::is_empty")]
    #[schemars(with = "String")]
    pub job: CompactString,
    #[serde(skip_serializing_if = "str::is_empty")]
    #[schemars(with = "String")]
    pub repository: CompactString,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<u64>,
    /// When the runner took the job.
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub ended_at: Option<Timestamp>,
    /// What interrupted it.
    #[serde(skip_serializing_if = "str::is_empty")]
    #[schemars(with = "String")]
    pub cause: CompactString,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub message: Box<str>,
    /// The seconds that its runner spent in each phase.
    #[schemars(with = "BTreeMap<String, u32>")]
    pub phases: PhaseSeconds,
    /// The init container that took longest.
    #[serde(skip_serializing_if = "str::is_empty")]
    #[schemars(with = "String")]
    pub slowest_container: CompactString,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Episode {
    /// `NotReady`, `AtMaximum` or `NotWatched`.
    #[schemars(with = "String")]
    pub kind: CompactString,
    #[serde(skip_serializing_if = "str::is_empty")]
    #[schemars(with = "String")]
    pub cause: CompactString,
    #[schemars(with = "String")]
    pub from: Timestamp,
    /// Absent while it lasts.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub to: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Hour {
    #[schemars(with = "String")]
    pub from: Timestamp,
    /// Jobs taken.
    pub jobs: u32,
    /// Starts of about the same length, counted together.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub starts: Vec<Starts>,
    /// The seconds that all those starts spent in each phase.
    #[schemars(with = "BTreeMap<String, u32>")]
    pub phases: PhaseSeconds,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub interrupted: Vec<Interrupted>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Starts {
    pub runners: u32,
    /// Their sum.
    pub seconds: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Interrupted {
    #[schemars(with = "String")]
    pub cause: CompactString,
    pub jobs: u32,
}

impl Episode {
    pub const NOT_READY: &str = "NotReady";
    pub const AT_MAXIMUM: &str = "AtMaximum";
    pub const NOT_WATCHED: &str = "NotWatched";

    pub fn overlaps(&self, from: Timestamp, to: Timestamp) -> bool {
        self.from <= to && self.to.is_none_or(|end| end >= from)
    }
}

impl Starts {
    fn mean(self) -> f64 {
        f64::from(self.seconds) / f64::from(self.runners.max(1))
    }
}

impl Hour {
    pub fn add_start(&mut self, phases: &PhaseSeconds) {
        let seconds = phases.start();
        // A second more or less is no difference between short starts.
        let ratio = |starts: &Starts| (f64::from(seconds) + 2.0) / (starts.mean() + 2.0);
        match self.starts.iter_mut().find(|starts| (1.0 / ALIKE..ALIKE).contains(&ratio(starts))) {
            Some(alike) => {
                *alike =
                    Starts { runners: alike.runners.saturating_add(1), seconds: alike.seconds.saturating_add(seconds) };
            }
            None => self.starts.push(Starts { runners: 1, seconds }),
        }
        self.phases.add_start(phases);
    }

    pub fn add_interruption(&mut self, cause: &str) {
        match self.interrupted.iter_mut().find(|known| known.cause == cause) {
            Some(known) => known.jobs = known.jobs.saturating_add(1),
            None => self.interrupted.push(Interrupted { cause: cause.into(), jobs: 1 }),
        }
    }
}

/// The seconds within which this percentage of these hours' starts were done.
pub fn start_percentile<'a>(hours: impl Iterator<Item = &'a Arc<Hour>>, percent: u64) -> Option<u32> {
    let mut starts: Vec<Starts> =
        hours.flat_map(|hour| hour.starts.iter().copied()).filter(|it| it.runners > 0).collect();
    starts.sort_by(|a, b| a.mean().total_cmp(&b.mean()));
    let wanted = (starts.iter().map(|it| u64::from(it.runners)).sum::<u64>() * percent).div_ceil(100);
    let mut counted = 0;
    let reached = starts.into_iter().find(|it| {
        counted += u64::from(it.runners);
        counted >= wanted
    })?;
    Some(reached.seconds / reached.runners)
}

impl History {
    /// The counts of the hour that `now` is in.
    pub fn hour(&mut self, now: Timestamp) -> &mut Hour {
        let from = Timestamp::from_second(now.as_second() / HOUR * HOUR).unwrap_or(now);
        if self.hours.first().is_none_or(|hour| hour.from != from) {
            self.hours.insert(0, Arc::new(Hour { from, ..Hour::default() }));
        }
        Arc::make_mut(&mut self.hours[0])
    }

    pub fn job(&self, runner: &str) -> Option<&JobRecord> {
        self.recent_jobs.iter().find(|record| record.runner == runner).map(Arc::as_ref)
    }

    /// Enters a job, in the place of any earlier entry for its runner. Slow jobs never push an interrupted one out.
    pub fn put_job(&mut self, record: JobRecord) {
        self.recent_jobs.retain(|known| known.runner != record.runner);
        self.recent_jobs.insert(0, Arc::new(record));
        self.recent_jobs.sort_by_key(|record| std::cmp::Reverse(record.ended_at.unwrap_or(record.started_at)));
        let mut counts = [0; 2];
        self.recent_jobs.retain(|record| {
            let count = &mut counts[usize::from(record.cause.is_empty())];
            *count += 1;
            *count <= MOST_JOBS
        });
    }

    /// Opens or closes the episode of this kind. `state` is its cause and beginning, while it holds.
    pub fn follow(&mut self, kind: &str, state: Option<(&str, Timestamp)>, now: Timestamp) {
        let now = whole_seconds(now);
        let latest = self.episodes.iter().position(|episode| episode.kind == kind);
        let is_open = latest.is_some_and(|at| self.episodes[at].to.is_none());
        let is_same = latest.zip(state).is_some_and(|(at, (cause, _))| self.episodes[at].cause == cause);
        let is_brief = |time: Timestamp| kind == Episode::AT_MAXIMUM && now < after(time, SHORTEST_EPISODE);
        let mut last_end = None;
        match latest {
            Some(_) if is_open && is_same => return,
            Some(at) if is_same && self.episodes[at].to.is_some_and(is_brief) => {
                return Arc::make_mut(&mut self.episodes[at]).to = None;
            }
            Some(at) if is_open && is_brief(self.episodes[at].from) => drop(self.episodes.remove(at)),
            Some(at) if is_open => (Arc::make_mut(&mut self.episodes[at]).to, last_end) = (Some(now), Some(now)),
            Some(at) => last_end = self.episodes[at].to,
            None => {}
        }
        if let Some((cause, since)) = state {
            let from = whole_seconds(since).min(now).max(last_end.unwrap_or(Timestamp::MIN));
            self.add_episode(Episode { kind: kind.into(), cause: cause.into(), from, to: None });
        }
    }

    pub fn add_episode(&mut self, episode: Episode) {
        self.episodes.insert(0, Arc::new(episode));
        if self.episodes.len() > MOST_EPISODES {
            // A busy pool reaches its maximum often, and that must not hide its outages.
            let least = self.episodes.iter().rposition(|it| it.kind == Episode::AT_MAXIMUM && it.to.is_some());
            self.episodes.remove(least.unwrap_or(MOST_EPISODES));
        }
    }

    pub fn expire(&mut self, now: Timestamp) {
        let is_recent = |time: Timestamp| now < after(time, HISTORY);
        self.recent_jobs.retain(|record| is_recent(record.ended_at.unwrap_or(record.started_at)));
        self.episodes.retain(|episode| episode.to.is_none_or(is_recent));
        self.hours.retain(|hour| is_recent(hour.from));
    }

    /// Takes the other's copy of each entry that both have.
    pub fn share_with(&mut self, other: &Self) {
        fn share<T: PartialEq>(own: &mut [Arc<T>], others: &[Arc<T>]) {
            for entry in own {
                if let Some(same) = others.iter().find(|other| *other == entry) {
                    entry.clone_from(same);
                }
            }
        }
        share(&mut self.recent_jobs, &other.recent_jobs);
        share(&mut self.episodes, &other.episodes);
        share(&mut self.hours, &other.hours);
    }
}
