//! The API calls that the webhook, the watcher and the command line share.

mod api;
mod fence;
mod list;
mod lookups;
mod namespaces;
pub mod reachability;

pub use api::{Api, Error, Target};
pub use fence::Fence;
pub use list::{Change, Cursor, Query};
pub use namespaces::Coverage;
