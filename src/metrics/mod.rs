//! The Prometheus metrics. Names and labels are public; no label is made from free text.

mod pools;

use std::hash::Hash;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::{Family, MetricConstructor};
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

pub use self::pools::{PoolGauges, PoolMetrics, PoolSeries};

type Labels<const N: usize, V = &'static str> = [(&'static str, V); N];
type Histograms<L> = Family<L, Histogram, fn() -> Histogram>;

pub struct Metrics {
    registry: Registry,
    /// Every metric's name. The exposition leaves out those that have no series yet.
    #[cfg(test)]
    pub names: Vec<&'static str>,
    pub reviews: Family<Labels<3>, Counter>,
    pub review_duration: Histograms<Labels<1>>,
    pub findings: Family<Labels<2>, Counter>,
    pub rejected_requests: Family<Labels<1, u16>, Counter>,
    pub dry_runs: Family<Labels<1>, Counter>,
    pub denials_dropped: Counter,
    pub certificate_expiry: Gauge,
    pub webhook_reachable: Family<Labels<1>, Gauge>,
    pub pools: PoolMetrics,
    pub unknown_pools: Gauge,
    pub runner_failures: Family<Labels<1>, Counter>,
    pub contested_pools: Gauge,
    pub creation_failures: Family<Labels<1>, Counter>,
    pub removals: Family<Labels<1>, Counter>,
    pub paused_pools: Gauge,
    pub leader: Gauge,
    pub watches_failing: Gauge,
    pub namespaces_unread: Gauge,
    pub write_failures: Family<Labels<1>, Counter>,
}

struct Registration {
    registry: Registry,
    names: Vec<&'static str>,
}

impl Registration {
    fn register(&mut self, name: &'static str, help: &str, metric: impl Metric) {
        self.names.push(name);
        self.registry.register(name, help, metric);
    }
}

fn add<M: Metric + Clone + Default>(registry: &mut Registration, name: &'static str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registration { registry: Registry::with_prefix("runner_gate"), names: Vec::new() };
        let review_duration =
            Family::new_with_constructor((|| Histogram::new(exponential_buckets(0.0001, 4.0, 9))) as fn() -> Histogram);
        registry.register(
            "review_duration_seconds",
            "Time from a review's last byte to its answer",
            review_duration.clone(),
        );
        let pools = PoolMetrics::default();
        registry.registry.register_collector(Box::new(pools.clone()));
        registry.names.extend(pools::FAMILIES.iter().map(|family| family.name).chain([pools::START_SECONDS]));
        Self {
            review_duration,
            pools,
            reviews: add(&mut registry, "reviews", "Reviews answered"),
            findings: add(&mut registry, "findings", "Findings in reviews, in every mode"),
            rejected_requests: add(&mut registry, "rejected_requests", "Requests answered with an HTTP error"),
            dry_runs: add(&mut registry, "dry_runs", "Pods tried on the API server"),
            denials_dropped: add(&mut registry, "denials_dropped", "Denials not recorded because the queue was full"),
            webhook_reachable: add(&mut registry, "webhook_reachable", "1 if the API server can call the webhook"),
            certificate_expiry: add(
                &mut registry,
                "certificate_expiry_timestamp_seconds",
                "When the serving certificate expires",
            ),
            unknown_pools: add(&mut registry, "unknown_pools", "Pools whose readiness is unknown"),
            runner_failures: add(&mut registry, "runner_failures", "Runners that failed to start, or died"),
            contested_pools: add(&mut registry, "contested_pools", "Pools that another install covers too"),
            creation_failures: add(&mut registry, "creation_failures", "Runners whose pod could not be created"),
            removals: add(&mut registry, "removals", "Stuck runners removed"),
            paused_pools: add(&mut registry, "paused_pools", "Pools whose clean-up is paused"),
            leader: add(&mut registry, "leader", "1 on the replica that holds the Lease"),
            watches_failing: add(&mut registry, "watches_failing", "Watches that are not up to date"),
            namespaces_unread: add(
                &mut registry,
                "namespaces_unread",
                "1 while removals wait for the labels of namespaces",
            ),
            write_failures: add(
                &mut registry,
                "write_failures",
                "Writes that the API server refused or did not answer",
            ),
            registry: registry.registry,
            #[cfg(test)]
            names: registry.names,
        }
    }
}

impl Metrics {
    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)?;
        Ok(text)
    }
}

/// Creates these series. `increase()` does not see the value with which a counter first appears.
pub fn start_at_zero<L: Clone + Hash + Eq, M, C: MetricConstructor<M>>(
    family: &Family<L, M, C>,
    series: impl IntoIterator<Item = L>,
) {
    for labels in series {
        drop(family.get_or_create(&labels));
    }
}
