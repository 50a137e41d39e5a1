//! The HTTPS webhook and the plain admin port.

mod admin;
mod blocking_worker;
mod body;
pub mod certs;
mod connection;
mod denials;
mod listener;
mod memory;
mod routes;

pub use admin::Health;
pub use denials::Denials;
pub use listener::Listener;
pub use routes::{Backend, Webhook};
