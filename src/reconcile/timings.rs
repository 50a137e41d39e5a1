//! Every duration by which a runner or a pool is judged. Graces are settings, and the budget has its own.

use jiff::SignedDuration;

const fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

const fn minutes(count: i64) -> SignedDuration {
    SignedDuration::from_mins(count)
}

// Starting.

/// How long something may last that a healthy pool shows too, now and then.
pub const PATIENCE: SignedDuration = seconds(30);
/// How long a runner may be without a pod before a dry run asks why.
pub const PODLESS: SignedDuration = seconds(30);
pub const UNREGISTERED: SignedDuration = minutes(2);
/// How long a `FailedCreate` Event counts. A controller that still fails repeats it sooner.
pub const FAILED_CREATE: SignedDuration = minutes(20);
/// How long a pod waits for a node that is on its way before it counts as blocked.
pub const NODE_ON_ITS_WAY: SignedDuration = minutes(10);
/// How long an autoscaler's word holds back a removal. They do not say when they give up.
pub const SCALE_UP: SignedDuration = minutes(30);
/// The kubelet repeats a failing step every 2 minutes, and lets an Event through at least every 5.
pub const STEP_FAILURE_LIFE: SignedDuration = minutes(15);
/// How long a step forward protects a runner. The next may have to wait out the kubelet's longest back-off of 5 minutes.
pub const NEXT_STEP: SignedDuration = minutes(6);
pub const START_STALLED: SignedDuration = minutes(10);
pub const INIT_STALLED: SignedDuration = minutes(30);

// Running.

/// A runner or listener that is going to crash usually does so within this time.
pub const STEADY: SignedDuration = seconds(30);
pub const NOT_CONNECTED: SignedDuration = minutes(2);
/// A runner has printed its version by then.
pub const VERSION_PRINTED: SignedDuration = seconds(10);
/// A controller gives a runner its first pod within this time, or replaces the runner.
pub const FIRST_POD: SignedDuration = minutes(11);
/// How long a job's pod may go on after a container that it needs has failed, as it does to upload its results.
pub const WINDING_DOWN: SignedDuration = minutes(2);
/// A new listener may start before the kubelet knows of its Secret.
pub const LISTENER_START: SignedDuration = seconds(15);

// Ending.

/// How far one watch may be behind another while both count as current.
pub const WATCH_LAG: SignedDuration = seconds(5);
/// How long a death waits for its log, and for the other watches to show whether the runner had a job.
pub const DEATH_SETTLE: SignedDuration = seconds(2);
/// A runner that ends this soon after its pod's deletion began was stopped. A later exit with 0 means that its job ended.
pub const STOPPED_WITHIN: SignedDuration = seconds(15);
/// How long after its grace period a pod may still be Terminating.
pub const TERMINATION_SLACK: SignedDuration = seconds(30);
/// A node that is not ready may come back with its pods unharmed.
pub const NODE_SILENCE: SignedDuration = seconds(45);
/// A controller that runs deals with a finished or failed pod well within this time.
pub const CONTROLLER_TURN: SignedDuration = seconds(10);
/// A controller that retries a runner may leave its dead pod in place while it backs off, which ARC does for up to 80 s.
pub const BACK_OFF: SignedDuration = minutes(3);
/// Where no object shows whether a runner had a job, the end of the log of a run this short does.
pub const BRIEF_RUN: SignedDuration = minutes(1);
/// How long a failed pod counts once it holds nothing up. Its successor usually fails within this time.
pub const RECENT_FAILURE: SignedDuration = minutes(2);
/// A failure from before this, of a pod that holds nothing up, is no news.
pub const NEWS_LIFE: SignedDuration = minutes(10);
/// ARC retries a deregistration at least every 30 s. From the first of these it is listed, and from the second it is a fault.
pub const DEREGISTRATION: [SignedDuration; 2] = [seconds(30), minutes(5)];
/// The CI service goes on counting a job as assigned for about this long after its runner has died.
pub const LOST_JOB: SignedDuration = minutes(10);

// Readiness.

/// How long a verdict must hold before `Ready` stops being true.
pub const SETTLE: SignedDuration = seconds(5);
pub const NO_INTAKE: SignedDuration = minutes(2);
/// How long jobs may wait with none taken: with no runner on its way; as a rule; while something slow is under way; and
/// while the cluster or a queue is full.
pub const NO_RUNNER_MADE: SignedDuration = minutes(2);
pub const UNSERVED: SignedDuration = minutes(5);
pub const UNSERVED_WITH_PROGRESS: SignedDuration = minutes(10);
pub const UNSERVED_FOR_ROOM: SignedDuration = minutes(60);
/// After this long, logs are read to see whether idle runners are connected.
pub const UNSERVED_DOUBT: SignedDuration = minutes(1);
pub const LOG_INTERVAL: SignedDuration = seconds(30);
/// How long a controller gets to replace the set that stuck runners keep on an old template.
pub const ROLLOUT: SignedDuration = minutes(2);
/// A wait is stored once it is this old, for the next leader. Most end sooner, and are not worth a write.
pub const WORTH_STORING: SignedDuration = seconds(60);

// Dry runs and trials.

pub const POD_DRY_RUN: SignedDuration = minutes(1);
/// For a template that is invalid or whose dry run got no answer, and for one that is valid.
pub const RECHECK_INVALID: SignedDuration = minutes(5);
pub const RECHECK_VALID: SignedDuration = minutes(60);
/// How long real runners get to try a template first, and how long until a trial that did not pass is repeated.
pub const TRIAL_DELAY: SignedDuration = seconds(10);
pub const TRIAL_RETRY: SignedDuration = minutes(60);

// Records.

pub const EVENT_LIFE: SignedDuration = minutes(60);
/// How long a replica that does not lead keeps a failure, in case the leader dies before it has written it.
pub const STANDBY_LIFE: SignedDuration = minutes(5);
/// How long another install gets to answer a claim to its report, and how long a pool is then left to it.
pub const CLAIM: SignedDuration = seconds(5);
pub const YIELD: SignedDuration = minutes(10);
pub const HISTORY: SignedDuration = minutes(24 * 60);
pub const SLOW_START: SignedDuration = minutes(1);
/// A time at the maximum that is shorter than this is not kept, and two that are closer than this are one.
pub const SHORTEST_EPISODE: SignedDuration = seconds(30);
/// A job that is taken this soon after an episode has probably waited through it.
pub const AFTER_EPISODE: SignedDuration = minutes(2);
pub const SHORTEST_GAP: SignedDuration = seconds(20);
