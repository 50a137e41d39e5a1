//! The watcher, seen from outside: the real binary on a real API server, with [`fakes`] in place of the controllers.
//!
//! A test that something does not happen first waits for a sign that it could have, usually [`fakes::TestEnv::barrier`].

mod fakes;

mod budget;
mod cleanup;
mod creation;
mod faults;
mod history;
mod kueue;
mod leadership;
mod legacy_arc;
mod load;
mod protection;
mod races;
mod readiness;
mod recording;
mod reported_only;
mod reports;
mod safety;
mod supervision;
mod tekton;
mod why;
