//! Image references, by the grammar that the kubelet applies: `[host[:port]/]path[:tag][@digest]`.

use crate::model::text;

/// Why a reference does not parse.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("holds {0}")]
    Character(String),
    #[error("starts with a URL scheme")]
    Scheme,
    #[error("is an image id, not a name")]
    Id,
    #[error("has an invalid registry host or port")]
    Host,
    #[error("has capital letters in its path")]
    Uppercase,
    #[error("has an empty or malformed part in its path")]
    Path,
    #[error("has a path of more than 255 characters")]
    TooLong,
    #[error("has an empty or malformed tag")]
    Tag,
    #[error("has a malformed digest")]
    Digest,
}

impl Error {
    pub fn fix(&self) -> &'static str {
        match self {
            Self::Character(_) | Self::Id | Self::Host | Self::Path | Self::TooLong => {
                "write it like registry.example.com/team/runner:1.2"
            }
            Self::Scheme => "remove everything up to and including \"://\"",
            Self::Uppercase => "write the path in lowercase",
            Self::Tag => "after one ':' use 1 to 128 letters, digits, '_', '.' or '-', not starting with '.' or '-'",
            Self::Digest => "after '@' write sha256: and 64 lowercase hex digits",
        }
    }
}

/// Checks `reference`, and returns it without its tag and digest.
pub fn repository(reference: &str) -> Result<&str, Error> {
    // Both of these break some part of the grammar, so a valid reference need not be searched for them.
    parse(reference).map_err(|error| {
        let is_foreign = |b: u8| !b.is_ascii_alphanumeric() && !b"._-/:@[]".contains(&b);
        match reference.bytes().position(is_foreign) {
            Some(offset) => Error::Character(text::describe_char(reference, offset)),
            None if reference.contains("://") => Error::Scheme,
            None => error,
        }
    })
}

fn parse(reference: &str) -> Result<&str, Error> {
    if is_hex(reference, 64) {
        return Err(Error::Id);
    }
    let (tagged, digest) =
        reference.split_once('@').map_or((reference, None), |(tagged, digest)| (tagged, Some(digest)));
    let last_part = tagged.rfind('/').map_or(0, |slash| slash + 1);
    let (name, tag) = tagged.split_at(tagged[last_part..].find(':').map_or(tagged.len(), |colon| last_part + colon));
    check_name(name)?;
    if tag.strip_prefix(':').is_some_and(|tag| !is_tag(tag)) {
        return Err(Error::Tag);
    }
    if digest.is_some_and(|digest| !is_digest(digest)) {
        return Err(Error::Digest);
    }
    Ok(name)
}

/// The reference without its URL scheme and with its name in lowercase, if that makes it valid. A tag keeps its case.
pub fn repair(reference: &str) -> Option<String> {
    let bare = reference.split_once("://").map_or(reference, |(_, rest)| rest);
    let last_part = bare.rfind('/').map_or(0, |slash| slash + 1);
    let (name, rest) = bare.split_at(bare[last_part..].find([':', '@']).map_or(bare.len(), |end| last_part + end));
    Some(format!("{}{rest}", name.to_ascii_lowercase())).filter(|repaired| repository(repaired).is_ok())
}

fn check_name(name: &str) -> Result<(), Error> {
    let looks_like_host =
        |first: &str| first == "localhost" || first.bytes().any(|b| matches!(b, b'.' | b':' | b'A'..=b'Z'));
    let path = match name.split_once('/') {
        Some((first, path)) if looks_like_host(first) && is_host(first) => path,
        // Something like `my_registry.local` is no host, but the grammar takes it as part of the path.
        Some((first, _)) if looks_like_host(first) && !is_path_part(first) => return Err(Error::Host),
        _ => name,
    };
    let on_docker_hub = path == name || name.starts_with("docker.io/") || name.starts_with("index.docker.io/");
    let implied = if on_docker_hub && !path.contains('/') { "library/".len() } else { 0 };
    if path.bytes().any(|b| b.is_ascii_uppercase()) {
        Err(Error::Uppercase)
    } else if !path.split(['/']).all(is_path_part) {
        Err(Error::Path)
    } else if path.len() + implied > 255 {
        Err(Error::TooLong)
    } else {
        Ok(())
    }
}

fn is_host(authority: &str) -> bool {
    let is_port = |port: &str| !port.is_empty() && port.bytes().all(|b| b.is_ascii_digit());
    let host = authority.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(authority, |(host, _)| host);
    match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => !address.is_empty() && address.bytes().all(|b| b.is_ascii_hexdigit() || b == b':'),
        None => host.split(['.']).all(|label| {
            !label.is_empty()
                && !label.starts_with('-')
                && !label.ends_with('-')
                && label.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
        }),
    }
}

/// Runs of lowercase letters and digits, joined by `.`, `_`, `__` or any number of `-`.
fn is_path_part(part: &str) -> bool {
    let (part, word) = (part.as_bytes(), |b: &u8| b.is_ascii_lowercase() || b.is_ascii_digit());
    part.first().is_some_and(word)
        && part.last().is_some_and(word)
        && (part.iter().all(|b| word(b) || *b == b'-')
            || part.split(word).all(|joint| joint.iter().all(|b| *b == b'-') || matches!(joint, b"." | b"_" | b"__")))
}

fn is_tag(tag: &str) -> bool {
    (1..=128).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.bytes().all(|b| b.is_ascii_alphanumeric() || b"_.-".contains(&b))
}

fn is_digest(digest: &str) -> bool {
    [("sha256:", 64), ("sha384:", 96), ("sha512:", 128)]
        .iter()
        .any(|(algorithm, length)| digest.strip_prefix(algorithm).is_some_and(|hex| is_hex(hex, *length)))
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
}

/// What follows the name of GitHub's own runner image, from its registry or a mirror of it.
fn stock_runner_tag(reference: &str) -> Option<&str> {
    let last_part = reference.bytes().rposition(|b| b == b'/')?;
    let rest = reference[last_part..].strip_prefix("/actions-runner")?;
    (reference[..last_part].ends_with("ghcr.io/actions") && (rest.is_empty() || rest.starts_with([':', '@'])))
        .then_some(rest)
}

pub fn is_stock_runner(reference: &str) -> bool {
    stock_runner_tag(reference).is_some()
}

/// The 336 of GitHub's runner image 2.336.0.
pub fn stock_runner_release(reference: &str) -> Option<u32> {
    stock_runner_tag(reference)?.strip_prefix(":2.")?.split('.').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_kubelet() {
        let cases: serde_json::Value =
            serde_json::from_str(include_str!("../../../tests/data/image-references.json")).unwrap();
        for (verdict, parses) in [("valid", true), ("invalid", false)] {
            for reference in cases[verdict].as_array().unwrap() {
                assert_eq!(repository(reference.as_str().unwrap()).is_ok(), parses, "{reference}");
            }
        }
    }

    #[test]
    fn names_the_fault() {
        assert_eq!(repository("ghcr.io/Acme/runner"), Err(Error::Uppercase));
        assert_eq!(repair("https://ghcr.io/Acme/runner:V1").unwrap(), "ghcr.io/acme/runner:V1");
        assert_eq!(repair("runner:"), None);
        assert_eq!(repository("runner:"), Err(Error::Tag));
        assert_eq!(repository("https://ghcr.io/acme/runner"), Err(Error::Scheme));
        assert_eq!(repository("runner@sha256:abc"), Err(Error::Digest));
        assert_eq!(repository("[::1]:5000/runner:1"), Ok("[::1]:5000/runner"));
    }
}
