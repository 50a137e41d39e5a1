//! The series of each pool. They are kept as a few numbers for each pool and made when they are scraped, since the
//! library's own series would take tens of megabytes for some thousands of pools.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use compact_str::CompactString;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;

use crate::model::cause::Cause;
use crate::model::phase::{Phase, PhaseSeconds};

/// In seconds. Each bound costs every pool a series.
const START_BUCKETS: [u32; 8] = [5, 10, 20, 40, 60, 120, 300, 600];
const INTERRUPTIONS: [Cause; 6] = [
    Cause::RunnerOutOfMemory,
    Cause::RunnerEvicted,
    Cause::NodeLost,
    Cause::RunnerCrashed,
    Cause::RunnerSpent,
    Cause::SidecarExited,
];
pub(super) const START_SECONDS: &str = "start_seconds";

/// How one pool is now.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PoolGauges {
    pub ready: Option<bool>,
    /// Why it is not ready.
    pub cause: Option<CompactString>,
    /// Those of `unknown`, `cleanup_paused` and `contested` that hold.
    pub states: Vec<&'static str>,
    pub blocked: Vec<(Cause, u32)>,
    /// In the order of [`Phase::ALL`].
    pub runners: [u32; Phase::ALL.len()],
    pub waiting_jobs: u32,
    pub runner_version_age_days: Option<i64>,
}

/// What has happened in one pool since this replica began to lead.
#[derive(Debug, Default)]
pub struct PoolCounters {
    interrupted: [u32; INTERRUPTIONS.len()],
    pub early_exits: u32,
    /// For each bucket, and beyond the last.
    starts: [u32; START_BUCKETS.len() + 1],
    phase_seconds: [u64; Phase::ALL.len()],
}

#[derive(Debug, Default)]
pub struct PoolSeries {
    pub gauges: PoolGauges,
    pub counters: PoolCounters,
    /// A pool that is left to another install has only its `states`.
    pub is_ours: bool,
}

#[derive(Debug, Default)]
pub struct Pools {
    /// By namespace and name.
    pub series: BTreeMap<(CompactString, CompactString), PoolSeries>,
    /// Whether the pools of one namespace share their series.
    pub drops_pool_label: bool,
}

#[derive(Clone, Debug, Default)]
pub struct PoolMetrics(Arc<Mutex<Pools>>);

impl PoolCounters {
    pub fn add_start(&mut self, phases: &PhaseSeconds) {
        let bucket = START_BUCKETS.partition_point(|bound| *bound < phases.start());
        self.starts[bucket] = self.starts[bucket].saturating_add(1);
        Phase::of_start().for_each(|phase| self.phase_seconds[phase as usize] += u64::from(phases.get(phase)));
    }

    pub fn add_interruption(&mut self, cause: Cause) {
        for (count, _) in self.interrupted.iter_mut().zip(INTERRUPTIONS).filter(|(_, known)| *known == cause) {
            *count = count.saturating_add(1);
        }
    }
}

impl PoolMetrics {
    pub fn lock(&self) -> MutexGuard<'_, Pools> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Family {
    pub name: &'static str,
    help: &'static str,
    is_counter: bool,
    /// The name of its third label, if it has one.
    label: &'static str,
    /// One pool's values, each with its value of that label.
    values: fn(&PoolSeries) -> Vec<(&str, i64)>,
    /// How the values of pools that share a series are joined.
    join: fn(i64, i64) -> i64,
}

const fn gauge(
    name: &'static str,
    label: &'static str,
    help: &'static str,
    values: fn(&PoolSeries) -> Vec<(&str, i64)>,
) -> Family {
    Family { name, help, is_counter: false, label, values, join: i64::saturating_add }
}

const fn counter(
    name: &'static str,
    label: &'static str,
    help: &'static str,
    values: fn(&PoolSeries) -> Vec<(&str, i64)>,
) -> Family {
    Family { is_counter: true, ..gauge(name, label, help, values) }
}

pub(super) const FAMILIES: [Family; 10] = [
    Family {
        join: i64::min,
        ..gauge("pool_ready", "", "1 if the pool can run jobs and 0 if not; absent while that is unknown", |pool| {
            pool.gauges.ready.iter().map(|ready| ("", i64::from(*ready))).collect()
        })
    },
    Family {
        join: i64::max,
        ..gauge("pool_not_ready", "cause", "1, with the cause, while the pool cannot run jobs", |pool| {
            pool.gauges.cause.iter().map(|cause| (cause.as_str(), 1)).collect()
        })
    },
    Family {
        join: i64::max,
        ..gauge("pool_state", "state", "1 while the pool is unknown, cleanup_paused or contested", |pool| {
            pool.gauges.states.iter().map(|state| (*state, 1)).collect()
        })
    },
    Family {
        join: i64::max,
        ..gauge("runner_version_age_days", "", "Age of the runner's release", |pool| {
            pool.gauges.runner_version_age_days.iter().map(|days| ("", *days)).collect()
        })
    },
    gauge("blocked_runners", "cause", "Runners that cannot be created or started", |pool| {
        pool.gauges.blocked.iter().map(|(cause, count)| (cause.name(), i64::from(*count))).collect()
    }),
    gauge("runners", "phase", "Runners in each phase", |pool| {
        Phase::ALL.iter().map(|phase| phase.name()).zip(pool.gauges.runners.map(i64::from)).collect()
    }),
    gauge("waiting_jobs", "", "Jobs that have no runner yet", |pool| vec![("", pool.gauges.waiting_jobs.into())]),
    counter("jobs_interrupted", "cause", "Jobs whose runner died", |pool| {
        INTERRUPTIONS.iter().map(|cause| cause.name()).zip(pool.counters.interrupted.map(i64::from)).collect()
    }),
    counter("early_exits", "", "Runners that ended by themselves without a job", |pool| {
        vec![("", pool.counters.early_exits.into())]
    }),
    counter("phase_seconds", "phase", "Time that starting runners spent in each phase", |pool| {
        Phase::of_start().map(Phase::name).zip(pool.counters.phase_seconds.map(u64::cast_signed)).collect()
    }),
];

impl Collector for PoolMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let pools = self.lock();
        let all: Vec<(Vec<(&str, &str)>, &PoolSeries)> = pools
            .series
            .iter()
            .map(|((namespace, name), series)| {
                let pool = (!pools.drops_pool_label).then_some(("pool", name.as_str()));
                ([("namespace", namespace.as_str())].into_iter().chain(pool).collect(), series)
            })
            .collect();
        let groups = || all.chunk_by(|a, b| a.0 == b.0);
        for family in &FAMILIES {
            let metric_type = if family.is_counter { MetricType::Counter } else { MetricType::Gauge };
            let mut encoder = encoder.encode_descriptor(family.name, family.help, None, metric_type)?;
            for group in groups() {
                let mut joined: BTreeMap<&str, i64> = BTreeMap::new();
                let shown = group.iter().filter(|(_, series)| series.is_ours || family.label == "state");
                for (key, value) in shown.flat_map(|(_, series)| (family.values)(series)) {
                    joined.entry(key).and_modify(|known| *known = (family.join)(*known, value)).or_insert(value);
                }
                for (key, value) in joined {
                    let mut labels = group[0].0.clone();
                    labels.extend((!family.label.is_empty()).then_some((family.label, key)));
                    let mut series = encoder.encode_family(&labels)?;
                    if family.is_counter {
                        series.encode_counter::<NoLabelSet, _, f64>(&value.cast_unsigned(), None)?;
                    } else {
                        series.encode_gauge(&value)?;
                    }
                }
            }
        }
        let mut encoder = encoder.encode_descriptor(
            START_SECONDS,
            "Time that a runner took to start",
            None,
            MetricType::Histogram,
        )?;
        for group in groups().filter(|group| group.iter().any(|(_, series)| series.is_ours)) {
            let counters = || group.iter().map(|(_, series)| &series.counters);
            let count_in = |bucket: usize| counters().map(|it| u64::from(it.starts[bucket])).sum::<u64>();
            let bounds = START_BUCKETS.into_iter().map(f64::from).chain([f64::MAX]);
            let buckets: Vec<(f64, u64)> = bounds.enumerate().map(|(at, bound)| (bound, count_in(at))).collect();
            #[expect(clippy::cast_precision_loss, reason = "Prometheus keeps every value as a float")]
            let sum = counters().flat_map(|it| it.phase_seconds).sum::<u64>() as f64;
            let count = buckets.iter().map(|(_, count)| count).sum();
            encoder.encode_family(&group[0].0)?.encode_histogram::<NoLabelSet>(sum, count, &buckets, None)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::Metrics;

    #[test]
    fn counters_start_at_zero_and_pools_can_share_their_series() {
        let metrics = Metrics::default();
        for (name, ready) in [("a", true), ("b", false)] {
            let gauges = PoolGauges { ready: Some(ready), waiting_jobs: 2, ..PoolGauges::default() };
            let mut series = PoolSeries { gauges, is_ours: true, ..PoolSeries::default() };
            let mut phases = PhaseSeconds::default();
            phases.add(Phase::Preparing, 10);
            series.counters.add_start(&phases);
            metrics.pools.lock().series.insert(("ci".into(), name.into()), series);
        }
        let text = metrics.render().unwrap();
        assert!(
            text.contains("runner_gate_jobs_interrupted_total{namespace=\"ci\",pool=\"a\",cause=\"NodeLost\"} 0\n")
        );
        assert_eq!(text.lines().filter(|line| line.contains("pool=\"a\"")).count(), 37, "docs/monitoring.md says so");

        metrics.pools.lock().drops_pool_label = true;
        let text = metrics.render().unwrap();
        for line in [
            "pool_ready{namespace=\"ci\"} 0",
            "waiting_jobs{namespace=\"ci\"} 4",
            "phase_seconds_total{namespace=\"ci\",phase=\"preparing\"} 20",
            "start_seconds_count{namespace=\"ci\"} 2",
        ] {
            assert!(text.contains(&format!("runner_gate_{line}\n")), "{line} is not in {text}");
        }
        assert!(!text.contains("pool=\""));
    }
}
