//! The vocabulary that every other module shares. It depends on none of them.

pub mod annotations;
pub mod capacity;
pub mod catalog;
pub mod cause;
pub mod clock;
pub mod diagnosis;
pub mod evidence;
pub mod field;
pub mod finding;
pub mod json;
pub mod kind;
pub mod logs;
pub mod lookup;
pub mod observed;
pub mod phase;
pub mod pod;
pub mod presets;
pub mod protection;
pub mod refusal;
pub mod runner_version;
mod severity;
pub mod text;
