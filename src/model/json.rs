//! Reading JSON as Kubernetes does: what is absent is empty.

use jiff::Timestamp;
use serde_json::Value;

/// Longest message that is kept, in bytes.
pub const MESSAGE_LIMIT: usize = 2048;

pub trait Json {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];

    fn owned(&self) -> String {
        self.text().to_owned()
    }

    /// Free text, cut to a length that bounds the caches.
    fn message(&self) -> String {
        crate::model::text::cut(self.text(), MESSAGE_LIMIT)
    }

    /// A time. Go's zero time and the epoch both mean "never".
    fn time(&self) -> Option<Timestamp> {
        self.text().parse().ok().filter(|time| *time > Timestamp::UNIX_EPOCH)
    }
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }
}
