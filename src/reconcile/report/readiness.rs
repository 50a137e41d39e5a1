//! What the `Ready` condition says.

pub const NOT_SEEN: &str = "NotSeen";
pub const INVALID_TEMPLATE: &str = "InvalidTemplate";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Readiness {
    /// `None` if something could not be seen, or is not settled yet.
    pub ready: Option<bool>,
    pub reason: String,
    pub message: String,
}

impl Readiness {
    pub fn new(ready: Option<bool>, reason: &str, message: impl Into<String>) -> Self {
        Self { ready, reason: reason.to_owned(), message: message.into() }
    }

    pub fn is_failing(&self) -> bool {
        self.ready == Some(false)
    }
}
