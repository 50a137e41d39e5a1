//! When one name is a near miss of another.

/// Whether the names are much alike, or one is the other with a word added. Those that differ only in digits are siblings.
pub fn is_near(one: &str, other: &str) -> bool {
    let letters = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    let extends = |long: &str, short: &str| {
        short.len() > 4
            && (long.strip_prefix(short).is_some_and(|rest| rest.starts_with('-'))
                || long.strip_suffix(short).is_some_and(|rest| rest.ends_with('-')))
    };
    let is_comparable = one.len().max(other.len()) <= 253 && letters(one) != letters(other);
    is_comparable
        && (extends(one, other) || extends(other, one) || strsim::normalized_damerau_levenshtein(one, other) >= 0.75)
}

/// Whether two namespaces may be the same, where an empty one is not known.
pub fn may_be_same(one: &str, other: &str) -> bool {
    let is_unknown = |name: &str| name.is_empty() || crate::manifest::placeholder::is_in(name);
    one == other || is_unknown(one) || is_unknown(other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_a_near_miss_from_another_name() {
        for (one, other) in [
            ("smal", "small"),
            ("runner", "runner-secret"),
            ("large-gha-rs-no-permission", "small-gha-rs-no-permission"),
        ] {
            assert!(is_near(one, other), "{one}");
        }
        for (one, other) in [("token-1", "token-2"), ("npm-token", "github-token"), ("ci", "ci-cache"), ("a", "a")] {
            assert!(!is_near(one, other), "{one}");
        }
    }
}
