//! The HTTPS webhook and the plain admin port.

mod admin;
mod body;
pub mod certs;
mod lane;
mod listener;
mod webhook;

pub use admin::Health;
pub use listener::Listener;
pub use webhook::{Backend, Webhook};
