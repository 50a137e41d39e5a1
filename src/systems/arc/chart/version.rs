//! Which release of the chart a file asks for.

use std::fmt;

use crate::model::text::quote;

/// The minor and patch numbers of the releases whose templates are known. All have the major number 0.
const RELEASES: [(u32, u32); 11] =
    [(9, 3), (10, 0), (10, 1), (11, 0), (12, 0), (12, 1), (13, 0), (13, 1), (14, 0), (14, 1), (14, 2)];
const NEWEST: (u32, u32) = RELEASES[RELEASES.len() - 1];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    release: (u32, u32),
    /// The file names this very release, not a range or none.
    pub is_exact: bool,
    /// The file names a release that may read values which are not known here.
    pub is_newer: bool,
}

impl Default for Version {
    fn default() -> Self {
        Self { release: NEWEST, is_exact: false, is_newer: false }
    }
}

impl Version {
    /// The known release that is nearest to a version, tag or range, and a note if that is only a guess.
    pub fn named(written: &str) -> (Self, Option<String>) {
        let text = bare(written);
        let newest_below = |limit| RELEASES.into_iter().rfind(|release| *release < limit);
        let (release, is_exact) = match (text.split_once('<'), numbers(text.trim_start_matches(['^', '~'])).as_slice())
        {
            (Some((_, limit)), _) => match numbers(limit.trim_start_matches(['=', ' ', 'v'])).as_slice() {
                [0, minor, rest @ ..] => {
                    let patch = rest.first().map_or(0, |patch| patch.saturating_add(limit.starts_with('=').into()));
                    (newest_below((*minor, patch)), false)
                }
                _ => (Some(NEWEST), false),
            },
            (_, [0, minor, patch]) if !text.starts_with(['^', '~']) => (Some((*minor, *patch)), true),
            (_, [0, minor, ..]) if *minor <= NEWEST.0 => (newest_below((minor + 1, 0)), false),
            (_, [0, minor, ..]) => (Some((*minor, 0)), false),
            (_, [1..=u32::MAX, ..]) => (Some((u32::MAX, 0)), false),
            _ => (Some(NEWEST), false),
        };
        let asked = release.unwrap_or_default();
        let nearest = RELEASES.into_iter().rfind(|release| *release <= asked).unwrap_or(RELEASES[0]);
        let version = Self { release: nearest, is_exact: is_exact && nearest == asked, is_newer: asked > NEWEST };
        let note =
            || format!("the chart's version {} is not a known one, so it is checked as {version}", quote(written));
        (version, (nearest != asked).then(note))
    }

    #[cfg(test)]
    pub fn known() -> impl Iterator<Item = Self> {
        RELEASES.into_iter().map(|release| Self { release, is_exact: true, is_newer: false })
    }

    pub fn is_at_least(self, minor: u32, patch: u32) -> bool {
        self.release >= (minor, patch)
    }
}

/// The one release that a version or a tag names, whether or not it is a known one.
pub fn exact(written: &str) -> Option<&str> {
    Some(bare(written)).filter(|text| numbers(text).len() == 3 && text.split('.').count() == 3)
}

fn bare(written: &str) -> &str {
    let text = written.trim().trim_start_matches(super::NAME).trim_start_matches(['-', '=', 'v']);
    text.split(['@', '+']).next().unwrap_or_default()
}

/// The leading numbers of `0.12.1` or `0.12.x`.
fn numbers(text: &str) -> Vec<u32> {
    text.trim().split('.').map_while(|part| part.parse().ok()).collect()
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "0.{}.{}", self.release.0, self.release.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_stands_for_its_newest_release() {
        for (written, release, is_exact, has_note) in [
            ("0.12.0", "0.12.0", true, false),
            ("gha-runner-scale-set-0.10.1", "0.10.1", true, false),
            ("0.13.0@sha256:ab", "0.13.0", true, false),
            ("0.12.x", "0.12.1", false, false),
            ("~0.13.0", "0.13.1", false, false),
            (">=0.10.0 <0.12.0", "0.11.0", false, false),
            (">=0.10.0", "0.14.2", false, false),
            ("master", "0.14.2", false, false),
            ("", "0.14.2", false, false),
            ("0.8.3", "0.9.3", false, true),
            ("0.15.0", "0.14.2", false, true),
            ("1.x", "0.14.2", false, true),
        ] {
            let (version, note) = Version::named(written);
            let found = (version.to_string(), version.is_exact, note.is_some());
            assert_eq!(found, (release.to_owned(), is_exact, has_note), "{written}");
        }
    }
}
