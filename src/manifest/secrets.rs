//! What must not be printed: values that are secret by their place, and text that is by its form.

use super::Node;
use crate::model::field::{FieldPath, Step};

const TOKEN_PREFIXES: [&str; 6] = ["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"];
const SECRET_WORDS: [&str; 7] = ["token", "pass", "secret", "key", "credential", "auth", "_pat"];

/// Whether the value at `field` is one of the chart's credentials, or that of an env entry with a telling name.
pub fn is_at(root: &Node, field: &FieldPath) -> bool {
    match field.0.as_slice() {
        [Step::Key(first), _, ..] if first == "githubConfigSecret" => true,
        [entry @ .., Step::Key(last)]
            if last != "name" && entry.iter().rev().nth(1) == Some(&Step::Key("env".into())) =>
        {
            let name = root.find(&FieldPath(entry.to_vec())).and_then(|entry| entry.text("name"));
            name.is_some_and(is_telling)
        }
        _ => false,
    }
}

fn is_telling(text: &str) -> bool {
    let text = text.to_ascii_lowercase().replace("_path", "");
    SECRET_WORDS.iter().any(|word| text.contains(word))
}

/// Whether there is any reason to think that a line holds a secret.
pub fn may_be_in_line(line: &str) -> bool {
    is_telling(line) || line.contains("value") || is_in_line(line)
}

/// Whether a line most likely holds a secret.
pub fn is_in_line(line: &str) -> bool {
    let lowercase = line.to_ascii_lowercase();
    let is_key = |word: &str| lowercase.contains(&format!("{word}:")) || lowercase.contains(&format!("{word}\":"));
    let is_env_entry = line.contains("name") && line.contains("value") && is_telling(line);
    line.contains("github_") || is_key("token") || is_key("password") || is_env_entry || scrub(line) != line
}

/// Whether some line of a file may hold a secret, although that line alone does not show it.
pub fn may_be_in_file(text: &str) -> bool {
    text.lines().any(|line| {
        let is_name = line.contains("name") && !line.contains("Name");
        is_in_line(line) || (is_name && is_telling(line)) || (line.contains("kind") && line.contains("Secret"))
    })
}

/// `text` with stars for GitHub's tokens and for the credentials in a URL. Its length in bytes stays.
pub fn scrub(text: &str) -> String {
    let mut clean = text.to_owned();
    let mut hide = |start: usize, length: usize| clean.replace_range(start..start + length, &"*".repeat(length));
    for prefix in TOKEN_PREFIXES {
        for start in text.match_indices(prefix).map(|(at, _)| at + prefix.len()) {
            hide(start, text[start..].bytes().take_while(|b| b.is_ascii_alphanumeric() || *b == b'_').count());
        }
    }
    for start in text.match_indices("://").map(|(at, _)| at + 3) {
        let authority = text[start..].split(['/', ' ', '"']).next().unwrap_or_default();
        hide(start, authority.rfind('@').unwrap_or(0));
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_and_passwords_become_stars() {
        assert_eq!(scrub("\"ghp_abc1\" at http://me:pé@proxy:80/a@b"), "\"ghp_****\" at http://******@proxy:80/a@b");
    }

    #[test]
    fn a_line_is_judged_by_its_keys() {
        assert!(is_in_line("{minRunner: 1, githubConfigSecret: {github_token: x}}"));
        assert!(is_in_line("- {name: API_KEY, value: x}"));
        assert!(!is_in_line("githubConfigSecret: its-name"));
        assert!(!may_be_in_line("  limits: {memory: 512m} # small"));
    }
}
