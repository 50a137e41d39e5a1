//! A report's history with every list at its bound, and names of the length that real ones have.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::shapes::list;

/// Half of them were interrupted, and half were slow to start.
pub const JOBS: usize = 50;
const EPISODES: usize = 40;
const HOURS: usize = 24;

fn minutes_ago(minutes: usize) -> Timestamp {
    Timestamp::now() - SignedDuration::from_mins(i64::try_from(minutes).unwrap())
}

fn stamp(minutes: usize) -> String {
    minutes_ago(minutes).strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

fn phases() -> Value {
    json!({"registering": 1, "creating": 1, "scheduling": 40, "preparing": 20, "initializing": 230, "connecting": 2})
}

fn job(pool: &str, index: usize) -> Value {
    let age = 20 * (index + 1);
    let mut job = json!({
        "runner": format!("{pool}-x7k2p-runner-{index:05}"),
        "job": format!("test (ubuntu-24.04, shard {index} of {pool})"),
        "repository": format!("example-org/service-of-{pool}"),
        "runId": 19_000_000_000_u64 + index as u64,
        "startedAt": stamp(age + 10),
        "endedAt": stamp(age),
        "phases": phases(),
        "slowestContainer": "warm-cache",
    });
    if index.is_multiple_of(2) {
        job["cause"] = "RunnerOutOfMemory".into();
        job["message"] =
            format!("container runner ran out of memory in a job, on node ip-192-0-2-{index}.example").into();
    }
    job
}

fn episode(index: usize) -> Value {
    let age = 30 * (index + 1);
    json!({"kind": "NotReady", "cause": "ImageNotFound", "from": stamp(age + 10), "to": stamp(age)})
}

fn hour(index: usize) -> Value {
    json!({
        "from": minutes_ago(60 * index).strftime("%Y-%m-%dT%H:00:00Z").to_string(),
        "jobs": 100,
        "starts": ([5, 10, 30, 60, 300].map(|seconds| json!({"runners": 20, "seconds": seconds}))),
        "phases": phases(),
        "interrupted": [{"cause": "RunnerOutOfMemory", "jobs": 1}],
    })
}

/// The fields to merge into the status of this pool's report. Each list has its newest entry first.
pub fn full(pool: &str) -> Value {
    json!({"recentJobs": list(JOBS, |index| job(pool, index)), "episodes": list(EPISODES, episode), "hours": list(HOURS, hour)})
}
