//! What one file may hold.

/// The size of one file.
pub const MAX_BYTES: usize = 32 << 20;
/// Maps and lists within each other.
pub const MAX_DEPTH: usize = 100;
/// Values written out in one document.
pub const MAX_VALUES: usize = 2_000_000;
/// What the aliases of one file may expand to.
pub const MAX_ALIAS_BYTES: usize = 8 << 20;
