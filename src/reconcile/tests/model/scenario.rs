//! What one history is like: the pool, its cluster, its jobs, and what befalls it. Times are seconds from its start.

use std::ops::Range;

use fastrand::Rng;

pub const LENGTH: i64 = 1800;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It begins and ends with a change of the template.
    WrongImage,
    ImageDeleted,
    Throttled,
    NeverCreated,
    NoNodes,
    QuotaOfZero,
    /// Runners connect, are turned away, and exit with 0.
    VersionRefused,
    Crashes,
    Unreachable,
    /// Runners are connected, and take no job.
    Deaf,
    ListenerCrashes,
    ListenerAbsent,
    ListenerOnDeadNode,
    ControllerDown,
}

const FAULTS: [Fault; 14] = [
    Fault::WrongImage,
    Fault::ImageDeleted,
    Fault::Throttled,
    Fault::NeverCreated,
    Fault::NoNodes,
    Fault::QuotaOfZero,
    Fault::VersionRefused,
    Fault::Crashes,
    Fault::Unreachable,
    Fault::Deaf,
    Fault::ListenerCrashes,
    Fault::ListenerAbsent,
    Fault::ListenerOnDeadNode,
    Fault::ControllerDown,
];

/// Ordinary life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Happening {
    /// It runs for this long.
    Job(i64),
    Drain,
    /// A pod is deleted with no grace, so that ARC never sees it end.
    NodeVanishes,
    SpotShutdown,
    RollOut,
    NewMinimum,
    ListenerRestart,
    NewLeader,
}

#[derive(Debug)]
pub struct Scenario {
    pub min_runners: usize,
    pub max_runners: usize,
    /// ARC's update strategy is `eventual`.
    pub drains: bool,
    /// With which the runner exits when it is stopped. A custom wrapper often gives 0.
    pub stopped_code: u8,
    pub node_seconds: i64,
    pub pull_seconds: i64,
    pub init_seconds: i64,
    pub node_clock_offset: i64,
    /// How far the watches of pods, owners and Events are behind.
    pub lags: [i64; 3],
    /// Out of 100.
    pub lost_events: u8,
    pub lost_logs: u8,
    pub happenings: Vec<(i64, Happening)>,
    pub fault: Option<(Fault, Range<i64>)>,
}

impl Scenario {
    pub fn new(random: &mut Rng) -> Self {
        let min_runners = [0, 0, 1, 2][random.usize(..4)];
        let mut slow = |most| if random.u8(..3) == 0 { random.i64(1..most) } else { 0 };
        let (node_seconds, pull_seconds, init_seconds) = (slow(200), slow(150), slow(150));
        let mut happenings = Vec::new();
        for _ in 0..random.usize(1..5) {
            let at = random.i64(60..LENGTH - 300);
            for _ in 0..[1, 1, 2, 5][random.usize(..4)] {
                let seconds = [0, random.i64(1..30), random.i64(30..700)][random.usize(..3)];
                happenings.push((at + random.i64(0..20), Happening::Job(seconds)));
            }
        }
        for _ in 0..random.usize(..4) {
            let others = [
                Happening::Drain,
                Happening::NodeVanishes,
                Happening::SpotShutdown,
                Happening::RollOut,
                Happening::NewMinimum,
                Happening::ListenerRestart,
                Happening::NewLeader,
            ];
            happenings.push((random.i64(60..LENGTH), others[random.usize(..others.len())]));
        }
        let begins = random.i64(30..600);
        let fault = (FAULTS[random.usize(..FAULTS.len())], begins..begins + random.i64(20..1000));
        Self {
            min_runners,
            max_runners: random.usize(min_runners.max(1)..=5),
            drains: random.u8(..4) == 0,
            stopped_code: [143, 143, 0][random.usize(..3)],
            node_seconds,
            pull_seconds,
            init_seconds,
            node_clock_offset: [0, -3, random.i64(-3600..=3600)][random.usize(..3)],
            lags: [(); 3].map(|()| [0, 0, random.i64(1..4)][random.usize(..3)]),
            lost_events: [0, 20][random.usize(..2)],
            lost_logs: [0, 30, 100][random.usize(..3)],
            happenings,
            fault: random.bool().then_some(fault),
        }
    }
}
