//! The syntaxes of names in a pod, with an explanation for each way of breaking them.

use crate::model::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    DnsLabel,
    DnsSubdomain,
    /// A subdomain whose labels may hold underscores.
    SearchDomain,
    /// `[prefix/]name`, as in label keys.
    QualifiedName,
    LabelValue,
    /// A key of a ConfigMap or Secret.
    DataKey,
    EnvName,
    /// The name of an env entry up to Kubernetes 1.31.
    StrictEnvName,
    PortName,
    HeaderName,
}

/// How a value breaks a syntax.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flaw {
    Empty,
    TooLong(usize),
    /// The byte offset of a character that is not allowed.
    Character(usize),
    Shape(&'static str),
}

const EDGES: Flaw = Flaw::Shape("does not start and end with a letter or digit");

fn lower(b: u8) -> bool {
    b.is_ascii_lowercase() || b.is_ascii_digit()
}

fn characters(value: &str, limit: usize, allowed: impl Fn(u8) -> bool) -> Result<(), Flaw> {
    match value.bytes().position(|b| !allowed(b)) {
        Some(offset) => Err(Flaw::Character(offset)),
        None if value.is_empty() => Err(Flaw::Empty),
        None if value.len() > limit => Err(Flaw::TooLong(limit)),
        None => Ok(()),
    }
}

fn has_edges(value: &str) -> bool {
    let edge = |b: Option<&u8>| b.is_some_and(u8::is_ascii_alphanumeric);
    edge(value.as_bytes().first()) && edge(value.as_bytes().last())
}

fn require(holds: bool, flaw: Flaw) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(flaw) }
}

// Splitting at an array of one character is quicker on short names than at a `char`, whose search has a set-up cost.
impl Syntax {
    pub fn accepts(self, value: &str) -> bool {
        self.check(value).is_ok()
    }

    /// What is wrong with `value` and how to fix it, if anything is.
    pub fn explain(self, value: &str) -> Option<(String, String)> {
        let flaw = self.check(value).err()?;
        let shown = text::quote(value);
        let problem = match flaw {
            Flaw::Empty => "is missing".to_owned(),
            Flaw::TooLong(limit) => format!("{shown} is too long: the limit is {limit} characters"),
            Flaw::Character(offset) => format!("{shown} holds {}", text::describe_char(value, offset)),
            Flaw::Shape(shape) => format!("{shown} {shape}"),
        };
        let fix = match self.repair(value) {
            Some(repaired) if !matches!(flaw, Flaw::TooLong(_)) => format!("write {}", text::quote(&repaired)),
            _ => format!("use {}", self.description()),
        };
        Some((problem, fix))
    }

    fn check(self, value: &str) -> Result<(), Flaw> {
        const PARTS: Flaw = Flaw::Shape("has a part that does not start and end with a letter or digit");
        match self {
            Self::DnsLabel => characters(value, 63, |b| lower(b) || b == b'-').and(require(has_edges(value), EDGES)),
            Self::DnsSubdomain => {
                characters(value, 253, |b| lower(b) || b == b'-' || b == b'.')?;
                require(value.split(['.']).all(has_edges), PARTS)
            }
            Self::SearchDomain => {
                characters(value, 253, |b| lower(b) || b"-._".contains(&b))?;
                require(value.split(['.']).all(|part| has_edges(part.strip_prefix('_').unwrap_or(part))), PARTS)
            }
            Self::QualifiedName => {
                let Some((prefix, name)) = value.split_once('/') else {
                    return require(!value.is_empty(), Flaw::Empty).and(Self::LabelValue.check(value));
                };
                require(!prefix.is_empty() && !name.is_empty(), Flaw::Shape("has nothing on one side of its '/'"))?;
                Self::DnsSubdomain.check(prefix)?;
                Self::LabelValue.check(name).map_err(|flaw| match flaw {
                    Flaw::Character(offset) => Flaw::Character(prefix.len() + 1 + offset),
                    flaw => flaw,
                })
            }
            Self::LabelValue if value.is_empty() => Ok(()),
            Self::LabelValue => characters(value, 63, |b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
                .and(require(has_edges(value), EDGES)),
            Self::DataKey => {
                characters(value, 253, |b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))?;
                require(value != "." && !value.starts_with(".."), Flaw::Shape("reads as a relative path"))
            }
            Self::EnvName => characters(value, usize::MAX, |b| (b' '..=b'~').contains(&b) && b != b'='),
            Self::StrictEnvName => {
                characters(value, usize::MAX, |b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))?;
                require(!value.starts_with(|c: char| c.is_ascii_digit()), Flaw::Shape("starts with a digit"))?;
                require(value != "." && !value.starts_with(".."), Flaw::Shape("reads as a relative path"))
            }
            Self::PortName => {
                characters(value, 15, |b| lower(b) || b == b'-')?;
                require(
                    value.bytes().any(|b| b.is_ascii_lowercase()),
                    Flaw::Shape("has no letter, and a number in quotes counts as a name"),
                )?;
                require(!value.contains("--"), Flaw::Shape("has two hyphens in a row"))
                    .and(require(has_edges(value), EDGES))
            }
            Self::HeaderName => characters(value, usize::MAX, |b| b.is_ascii_alphanumeric() || b == b'-'),
        }
    }

    /// A valid value close to `value`, if the obvious edits give one.
    fn repair(self, value: &str) -> Option<String> {
        let trimmed = value.trim_matches(|c: char| !c.is_ascii_alphanumeric());
        let hyphenated = trimmed.replace(['_', ' ', '\u{2013}', '\u{2014}'], "-");
        [trimmed.to_owned(), trimmed.to_ascii_lowercase(), hyphenated.clone(), hyphenated.to_ascii_lowercase()]
            .into_iter()
            .find(|repaired| (1..=63).contains(&repaired.len()) && self.accepts(repaired))
    }

    fn description(self) -> &'static str {
        match self {
            Self::DnsLabel => "1 to 63 lowercase letters, digits or '-'",
            Self::DnsSubdomain | Self::SearchDomain => "1 to 253 lowercase letters, digits, '-' or '.'",
            Self::QualifiedName => {
                "1 to 63 letters, digits, '-', '_' or '.', after an optional prefix such as example.com/"
            }
            Self::LabelValue => "at most 63 letters, digits, '-', '_' or '.'",
            Self::DataKey => "1 to 253 letters, digits, '-', '_' or '.'",
            Self::EnvName => "a name of printable ASCII characters other than '='",
            Self::StrictEnvName => "letters, digits, '-', '_' or '.', with no digit first",
            Self::PortName => "a name of 1 to 15 lowercase letters, digits or '-'",
            Self::HeaderName => "letters, digits or '-'",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn explains_and_repairs() {
        let explain = |syntax: Syntax, value| syntax.explain(value).map(|(problem, fix)| format!("{problem}; {fix}"));
        assert_eq!(explain(Syntax::DnsLabel, "Runner_1").unwrap(), "\"Runner_1\" holds 'R'; write \"runner-1\"");
        assert_eq!(
            explain(Syntax::LabelValue, "linux ").unwrap(),
            "\"linux \" holds a trailing space; write \"linux\""
        );
        assert!(explain(Syntax::QualifiedName, "example.com/a–b").unwrap().contains("a typographic dash (U+2013)"));
        assert_eq!(explain(Syntax::QualifiedName, "example.com/A_b"), None);
    }
}
