//! Whether a pool serves its jobs. Four questions are asked of it, and all must pass. Causes explain an answer; they do
//! not decide it.

mod answer;
pub mod intake;
pub mod sight;
pub mod supply;
pub mod template;

pub use self::answer::{Answer, conclude, settle};
