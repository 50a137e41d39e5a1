//! The rules that only `check` can report, because they need the user's files or a registry.

/// Declares the catalogue: the given rules, and then these.
macro_rules! with_check_rules {
    ($($others:tt)*) => { catalog! { $($others)*

    UnknownField "api/unknown-field" Warning "A field would be dropped"
        "The API server drops fields that it does not know before any webhook sees them, so only `check` reports this."

    } };
}
