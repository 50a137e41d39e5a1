//! A seeded model of GitHub, ARC, the scheduler, an autoscaler and the kubelet, which knows when each job came and whether
//! it was served. `RUNNER_GATE_TEST_HISTORIES=FIRST..END` plays other seeds than the usual ones, and
//! `RUNNER_GATE_TEST_TRACE=1` prints what happens in them.

mod controller;
mod kubelet;
mod objects;
mod properties;
mod recordings;
mod scenario;
mod world;
