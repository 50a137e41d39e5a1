//! `githubConfigUrl`, read as ARC reads it. The URL stays out of messages, since it may hold a password.

use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::pod::Map;
use crate::model::text;

const SHAPE: &str =
    "write it like https://github.com/ORG, https://github.com/ORG/REPO or https://github.com/enterprises/NAME";

struct Url<'a> {
    /// The scheme and the authority.
    origin: &'a str,
    host: String,
    path: Vec<&'a str>,
}

/// `None` unless it is an HTTP URL with a host.
fn parse(url: &str) -> Option<Url<'_>> {
    let url = url.split(['?', '#']).next().unwrap_or_default().trim_matches('/');
    let (scheme, rest) = url.split_once("://")?;
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let host = authority.rsplit('@').next().unwrap_or_default().to_ascii_lowercase();
    let path = path.trim_matches('/');
    let path = if path.is_empty() { Vec::new() } else { path.split('/').collect() };
    let is_http = ["https", "http"].iter().any(|known| known.eq_ignore_ascii_case(scheme));
    (is_http && !host.is_empty()).then(|| Url { origin: &url[..scheme.len() + 3 + authority.len()], host, path })
}

/// Whether GitHub runs the server, and so decides which runner versions it still takes.
pub fn is_hosted(url: &str) -> bool {
    parse(url).is_some_and(|url| {
        matches!(url.host.as_str(), "github.com" | "www.github.com") || url.host.ends_with(".ghe.com")
    })
}

/// Whether both name the same organization, repository or enterprise.
pub fn is_same(a: &str, b: &str) -> bool {
    let key =
        |url| parse(url).map(|url| (url.host.trim_start_matches("www.").to_owned(), url.path.join("/").to_lowercase()));
    key(a).is_some() && key(a) == key(b)
}

/// The labels that ARC derives from it.
pub fn labels(url: &str) -> Map {
    let path = parse(url).map(|url| url.path).unwrap_or_default();
    let (keys, values): (&[&str], &[&str]) = match path.as_slice() {
        [first, rest @ ..] if first.eq_ignore_ascii_case("enterprises") && !rest.is_empty() => (&["enterprise"], rest),
        all => (&["organization", "repository"], all),
    };
    keys.iter().zip(values).map(|(key, value)| (format!("actions.github.com/{key}").into(), (*value).into())).collect()
}

pub fn check(written: &str) -> Option<Finding> {
    let (problem, meant, is_certain) = fault(written)?;
    // A correction is only offered if nothing is wrong with it.
    let meant = meant.filter(|meant| fault(meant).is_none() && !meant.contains('@'));
    let fix = meant.as_deref().map_or(SHAPE.to_owned(), text::did_you_mean);
    let finding = Finding {
        replacement: meant,
        ..Finding::new(Rule::ConfigUrl, FieldPath::parse("spec.githubConfigUrl"), problem, fix)
    };
    Some(if is_certain { finding } else { finding.into_warning() })
}

/// What is wrong, the URL that was probably meant, and whether the pool is sure never to register.
fn fault(written: &str) -> Option<(String, Option<String>, bool)> {
    if let Some(character) = written.find(char::is_whitespace).map(|at| text::describe_char(written, at)) {
        return Some((format!("holds {character}"), Some(written.trim().to_owned()), true));
    }
    let Some(Url { origin, host, path }) = parse(written) else {
        let has_host = !written.contains(':') && written.split('/').next().is_some_and(|first| first.contains('.'));
        return Some(("is not an http or https URL".to_owned(), has_host.then(|| format!("https://{written}")), true));
    };
    let with_path = |path: &[&str]| Some(format!("{origin}/{}", path.join("/")));
    let (problem, meant, is_certain) = match path.as_slice() {
        _ if host == "api.github.com" => ("names GitHub's API, whose address ARC works out itself", None, true),
        [] => ("names no organization, repository or enterprise", None, true),
        ["orgs" | "organizations", name] => {
            ("is read as a repository, since its path has two parts", with_path(&[name]), true)
        }
        ["enterprise", name] => {
            ("is read as a repository of the organization \"enterprise\"", with_path(&["enterprises", name]), false)
        }
        ["enterprises"] => ("names no enterprise", None, true),
        [owner, name] if let Some(name) = name.strip_suffix(".git") => {
            ("has a repository name that ends in .git", with_path(&[owner, name]), false)
        }
        [_] | [_, _] => return None,
        ["orgs" | "organizations", name, ..] => {
            ("has more parts in its path than ARC can read", with_path(&[name]), true)
        }
        _ => ("has more parts in its path than ARC can read", None, true),
    };
    Some((problem.to_owned(), meant, is_certain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_arc_reads_rightly_passes() {
        for url in [
            "https://github.com/acme",
            "https://github.com/acme/app/",
            "https://github.com/enterprises/acme",
            "http://192.0.2.1:8099/acme",
            "https://git.example.com/acme?tab=a",
        ] {
            assert_eq!(check(url), None, "{url}");
        }
    }

    #[test]
    fn a_slip_gets_the_url_that_was_meant() {
        for (url, is_error, meant) in [
            ("github.com/acme", true, Some("https://github.com/acme")),
            ("https://github.com/orgs/acme", true, Some("https://github.com/acme")),
            ("https://github.com/organizations/acme/settings/actions", true, Some("https://github.com/acme")),
            ("https://github.com/acme ", true, Some("https://github.com/acme")),
            ("https://github.com/acme/app.git", false, Some("https://github.com/acme/app")),
            ("https://github.com/enterprise/acme", false, Some("https://github.com/enterprises/acme")),
            ("https://github.com", true, None),
            ("https://github.com/acme/app/tree/main", true, None),
            ("git@github.com:acme/app.git", true, None),
            ("acme/app", true, None),
            ("https://me:hunter2@github.com/orgs/acme", true, None),
        ] {
            let finding = check(url).unwrap();
            assert_eq!((finding.is_error(), finding.replacement.as_deref()), (is_error, meant), "{url}");
            assert!(!finding.to_string().contains("hunter2"));
        }
    }
}
