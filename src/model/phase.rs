//! The phases that a runner goes through, and the time that it spent in each.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// Its controller registers it with the CI service.
    Registering,
    /// It waits for its pod to be created.
    Creating,
    /// A queue or a scheduling gate holds it back.
    Queued,
    Scheduling,
    /// The kubelet sets up its sandbox and volumes, and pulls images.
    Preparing,
    /// Init containers and sidecars start.
    Initializing,
    /// It runs, and is not known to have reached the CI service.
    Connecting,
    Idle,
    Busy,
    Ending,
}

impl Phase {
    pub const ALL: [Self; 10] = [
        Self::Registering,
        Self::Creating,
        Self::Queued,
        Self::Scheduling,
        Self::Preparing,
        Self::Initializing,
        Self::Connecting,
        Self::Idle,
        Self::Busy,
        Self::Ending,
    ];

    /// The phases that make up a start.
    pub fn of_start() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|phase| *phase < Self::Idle)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Registering => "registering",
            Self::Creating => "creating",
            Self::Queued => "queued",
            Self::Scheduling => "scheduling",
            Self::Preparing => "preparing",
            Self::Initializing => "initializing",
            Self::Connecting => "connecting",
            Self::Idle => "idle",
            Self::Busy => "busy",
            Self::Ending => "ending",
        }
    }
}

/// Whole seconds for each phase. In JSON it is a map by the phases' names, without the zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "BTreeMap<String, u32>")]
pub struct PhaseSeconds([u32; Phase::ALL.len()]);

impl PhaseSeconds {
    pub fn get(&self, phase: Phase) -> u32 {
        self.0[phase as usize]
    }

    pub fn add(&mut self, phase: Phase, seconds: u32) {
        self.0[phase as usize] = self.get(phase).saturating_add(seconds);
    }

    /// Adds the phases of another start to these.
    pub fn add_start(&mut self, other: &Self) {
        Phase::of_start().for_each(|phase| self.add(phase, other.get(phase)));
    }

    /// How long the whole start took.
    pub fn start(&self) -> u32 {
        Phase::of_start().fold(0, |sum, phase| sum.saturating_add(self.get(phase)))
    }

    /// The phase of the start that took longest.
    pub fn slowest(&self) -> Option<Phase> {
        Phase::of_start().filter(|phase| self.get(*phase) > 0).max_by_key(|phase| self.get(*phase))
    }

    /// In order, without the zeros.
    pub fn spent(&self) -> impl Iterator<Item = (Phase, u32)> {
        Phase::ALL.into_iter().zip(self.0).filter(|(_, seconds)| *seconds > 0)
    }
}

impl From<BTreeMap<String, u32>> for PhaseSeconds {
    fn from(named: BTreeMap<String, u32>) -> Self {
        Self(Phase::ALL.map(|phase| named.get(phase.name()).copied().unwrap_or_default()))
    }
}

impl Serialize for PhaseSeconds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.spent().map(|(phase, seconds)| (phase.name(), seconds)))
    }
}
