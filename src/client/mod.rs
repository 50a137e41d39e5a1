//! The API calls that the webhook, the watcher and the command line share.

mod api;
mod clock;
mod events;
mod fence;
mod limiter;
mod list;
mod liveness;
mod lookups;
mod namespaces;
mod object;
pub mod reachability;
mod trials;
mod watch;

pub use api::{Api, Error, Target};
pub use events::{Note, Recorder};
pub use fence::Fence;
pub use limiter::RateLimiter;
pub use list::Query;
pub use liveness::Liveness;
pub use namespaces::Coverage;
pub use watch::{RawObject, SILENCE};
