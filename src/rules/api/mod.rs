//! The `api/` rules: what kube-apiserver, with its default feature gates, checks when it creates a Pod.
//!
//! `since` marks the first version that keeps a field or makes a check, and `until` the last that refuses a value.
//!
//! The server's defaults are part of each rule: a field that it would fill in may be empty. A rule that compares
//! two fields stays silent when one of them is itself invalid, so that each fault is reported once.

mod affinity;
mod claim_template;
mod containers;
mod dns;
mod downward;
mod env;
mod metadata;
mod mounts;
mod platform;
mod pod_resources;
mod ports;
mod probes;
mod resources;
mod scheduling;
mod security;
mod settings;
mod storage;
mod volumes;

use super::At;
use crate::model::pod::Pod;

pub fn check(at: At<'_>, pod: &Pod) {
    metadata::check(at.key("metadata"), pod);
    let (at, spec) = (at.key("spec"), &pod.spec);
    containers::check(at, spec);
    ports::check(at, spec);
    env::check(at, spec);
    volumes::check(at, pod);
    mounts::check(at, spec);
    resources::check(at, spec);
    pod_resources::check(at, spec);
    probes::check(at, spec);
    security::check(at, spec);
    platform::check(at, spec);
    dns::check(at, spec);
    scheduling::check(at, pod);
    affinity::check(at, pod);
    settings::check(at, spec);
}
