//! One module for each CI system: what it recognises, the pod that its template becomes, and how a runner is ended.

mod admission;
mod arc;
mod fingerprint;
mod jobs;
mod kueue;
mod labelled;
mod legacy_arc;
mod outline;
mod ownership;
mod presets;
mod reconciliation;
mod registry;
mod system;
mod tekton;
mod template;

pub use self::admission::{Admission, Defaulting, Install};
pub use self::arc::admission::workflow_pod;
pub use self::arc::chart;
pub use self::arc::logs::read_runner_log;
pub use self::fingerprint::fingerprint;
pub use self::outline::{Closure, Intake, ListenerOutline, PoolOutline, Scale};
pub use self::ownership::{Duty, Exits, Ownership, Pool, PoolKey, RemovalMethod};
pub use self::reconciliation::{Objects, Reconciliation, RunnerFacts, Surroundings, Watched};
pub use self::registry::{
    admitting, admitting_kind, enabled, is_watched, link_label, named, observe, place, recognise, shares_name_with_pod,
};
pub use self::system::{PodLabel, System};
pub use self::template::{Object, Role, Template, template_root};
