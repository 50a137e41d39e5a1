//! No churn: the pause after three removals, the rate limits, and what a new template changes.

use std::time::Duration;

use serde_json::json;

use super::fakes::{Call, ScaleSet, TestEnv, kubelet, name_of, runner_with, takes_job};
use crate::support::{eventually, eventually_within};

#[test]
#[ignore = "needs tests/cluster.sh"]
fn three_failed_replacements_pause_the_pool_until_its_runners_get_a_new_template() {
    let env = TestEnv::new(&json!({}));
    let set = ScaleSet::new(&env.api, "linux", 8, &json!({}));
    env.churn_until_paused(&set);
    assert_eq!(set.deregistered(), 3);
    env.await_event("AutoscalingRunnerSet", "linux", "CleanupPaused", &[]);
    env.await_metric("runner_gate_paused_pools", &[], 1);

    // The stuck runners hold the roll-out, so replacements would still come from the old template.
    set.edit(&runner_with(&json!({"image": "registry.invalid/runner:2"})));
    env.churn_until_paused(&set);
    assert_eq!(set.deregistered(), 3);

    set.roll_out();
    eventually("every stuck runner is replaced", || {
        set.reconcile(takes_job);
        set.deregistered() == 3 + 8
    });
    env.await_report("linux", &json!({"working": 8, "blocked": 0}));
    env.await_condition("RunnerReport", "linux", "CleanupPaused", "False");
    env.await_metric("runner_gate_paused_pools", &[], 0);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_pause_ends_when_the_replacements_start_after_all() {
    let env = TestEnv::new(&json!({}));
    let set = ScaleSet::new(&env.api, "linux", 4, &json!({}));
    env.churn_until_paused(&set);

    // Someone has pushed the image. The oldest runner's node is still backing off.
    let mut runners: Vec<String> = set.runners().iter().map(|runner| name_of(runner).to_owned()).collect();
    let oldest = runners.remove(0);
    set.spare(true);
    for runner in &runners {
        takes_job(&env.api, runner);
    }
    set.spare(false);
    env.await_deletion("EphemeralRunner", &oldest);
    set.reconcile(takes_job);
    env.await_condition("RunnerReport", "linux", "CleanupPaused", "False");
    assert_eq!(set.deregistered(), 4);
}

#[test]
#[ignore = "needs tests/cluster.sh"]
fn a_backlog_whose_replacements_start_is_cleared_at_the_rate_limits() {
    let env = TestEnv::new(&json!({"cleanup": {"removalsPerMinute": {"pool": 4, "total": 6}}}));
    let (large, small) =
        (ScaleSet::new(&env.api, "large", 6, &json!({})), ScaleSet::new(&env.api, "small", 3, &json!({})));
    large.reconcile(kubelet::image_missing);
    eventually("a fourth removal follows the first replacements", || {
        large.reconcile(takes_job);
        large.deregistered() >= 4
    });
    small.reconcile(kubelet::image_missing);
    eventually_within(Duration::from_mins(3), "all are replaced", || {
        large.reconcile(takes_job);
        small.reconcile(takes_job);
        (large.deregistered(), small.deregistered()) == (6, 3)
    });

    let mut all = env.removal_calls();
    all.retain(|call| call.code < 300);
    let of_large: Vec<Call> = all.iter().filter(|call| call.path.contains("large")).cloned().collect();
    for (calls, limit) in [(&of_large, 4), (&all, 6)] {
        for window in calls.windows(limit + 1) {
            // A removal counts from its decision, and reaches the proxy a little later.
            let span = window[limit].at - window[0].at;
            assert!(span > Duration::from_secs(45), "{} removals in {span:?}", limit + 1);
        }
    }
}
