//! What the end of a runner's or listener's log says about why it ended.

use crate::model::cause::Cause;
use crate::model::text;
use crate::systems::LastWords;

const LINES: usize = 3;
const LINE_BYTES: usize = 400;
const BYTES: usize = 500;
/// What GitHub's runner prints about a job, on its terminal and in its diagnostic log.
const JOB_PHRASES: [&str; 4] = ["running job:", "completed with result:", "jobdispatcher]", "[worker "];
const ERROR_WORDS: [&str; 14] = [
    "error",
    "fail",
    "fatal",
    "panic",
    "exception",
    "denied",
    "cannot",
    "must not",
    "not found",
    "no such",
    "deprecated",
    "unauthorized",
    "conflict",
    " err ",
];
/// What `run.sh` prints after any fatal error, which says nothing about this one.
const BOILERPLATE: [&str; 2] = ["runner listener exit", "exiting runner"];

pub fn read(log: &str) -> LastWords {
    let has = |line: &str, phrases: &[&str]| {
        let line = line.to_lowercase();
        phrases.iter().any(|phrase| line.contains(phrase))
    };
    if has(log, &JOB_PHRASES) {
        return LastWords { had_job: true, ..LastWords::default() };
    }
    let is_stack_frame = |line: &str| line.contains("   at ") || line.trim_start().starts_with("at ");
    let lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty() && !is_stack_frame(line)).collect();
    let errors: Vec<&str> =
        lines.iter().copied().filter(|line| has(line, &ERROR_WORDS) && !has(line, &BOILERPLATE)).collect();
    let chosen = if errors.is_empty() { &lines } else { &errors };
    // The last line matters most, so it is the one that always fits.
    let mut kept: Vec<String> = Vec::new();
    for line in chosen.iter().rev().take(LINES) {
        let line = both_ends(&text::plain(&without_credentials(line)));
        if kept.iter().map(String::len).sum::<usize>() + line.len() > BYTES {
            break;
        }
        kept.insert(0, line);
    }
    LastWords {
        text: kept.join(" | "),
        had_job: false,
        cause: log.contains("is deprecated and cannot receive messages").then_some(Cause::RunnerOutdated),
    }
}

/// A Go error names its root cause last, so a long line loses its middle.
fn both_ends(line: &str) -> String {
    if line.len() <= LINE_BYTES {
        return line.to_owned();
    }
    let (head, tail) = (LINE_BYTES / 3, line.len() - LINE_BYTES * 2 / 3);
    format!("{} ... {}", &line[..line.floor_char_boundary(head)], &line[line.ceil_char_boundary(tail)..])
}

/// The line without anything that looks like a token, a key or a password.
fn without_credentials(line: &str) -> String {
    const HIDDEN: &str = "***";
    const PREFIXES: [&str; 7] = ["ghp_", "ghs_", "gho_", "ghu_", "ghr_", "github_pat_", "eyJ"];
    const KEYS: [&str; 9] =
        ["token", "password", "passwd", "secret", "key", "sig", "jitconfig", "authorization", "credential"];
    let is_opaque = |run: &str| {
        let is_mixed = run.contains(|c: char| c.is_ascii_digit()) && run.contains(|c: char| c.is_ascii_alphabetic());
        PREFIXES.iter().any(|prefix| run.starts_with(prefix)) || (run.len() >= 24 && is_mixed)
    };
    let names_secret = |name: &str| {
        let name = name.trim_matches(|c: char| !c.is_ascii_alphanumeric()).to_lowercase();
        KEYS.iter().any(|key| name.ends_with(key))
    };
    let mut previous = "";
    let words = line.split_whitespace().map(|word| {
        let before = std::mem::replace(&mut previous, word);
        // A sentence may end in "token:" and go on, so only flags and header schemes hide the word after them.
        let is_announced = (before.starts_with("--") && !before.contains('=') && names_secret(before))
            || ["Bearer", "Basic", "RemoteAuth"].iter().any(|scheme| before.ends_with(scheme));
        let assignment =
            word.match_indices(['=', ':']).find(|(at, _)| names_secret(&word[..*at]) && at + 1 < word.len());
        let user = word.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)));
        match (assignment, user) {
            _ if is_announced || word.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(is_opaque) => {
                HIDDEN.to_owned()
            }
            (_, Some((scheme, host))) => format!("{scheme}://{HIDDEN}@{}", host.split('?').next().unwrap_or_default()),
            (Some((at, _)), None) => format!("{}{HIDDEN}", &word[..=at]),
            (None, None) => word.to_owned(),
        }
    });
    words.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_that_say_why_are_kept() {
        let words = read(
            "Current runner version: '2.311.0'\nAn error occurred: Runner version v2.311.0 is deprecated and cannot receive messages.\n   \
             at GitHub.Runner.Listener.MessageListener.GetNextMessageAsync()\n\
             Runner listener exit with terminated error, stop the service, no retry needed.\nExiting runner...\n",
        );
        assert_eq!(words.text, "An error occurred: Runner version v2.311.0 is deprecated and cannot receive messages.");
        assert_eq!(words.cause, Some(Cause::RunnerOutdated));

        let words = read("one\ntwo\n\nthree\nfour \u{1b}[2J\n");
        assert_eq!(words.text, "two | three | four \\u{1b}[2J");
        assert!(read(&format!("error: {} 401 Unauthorized", "語 ".repeat(900))).text.ends_with("401 Unauthorized"));
    }

    #[test]
    fn nothing_is_kept_of_a_runner_that_had_a_job() {
        let words =
            read("Listening for Jobs\n2026-01-01 10:00:00Z: Running job: deploy\nerror: the password is hunter2\n");
        assert_eq!(words, LastWords { had_job: true, ..LastWords::default() });
    }

    #[test]
    fn credentials_are_taken_out() {
        for line in [
            "error: bad ghp_hunter2",
            "error: Authorization: Bearer hunter2",
            "error: GITHUB_TOKEN=hunter2",
            "error: {\"password\":\"hunter2\"}",
            "error: proxy http://me:hunter2@proxy.example:3128 refused",
            "error: GET https://a.example/b?x=1&sig=hunter2",
            "error: ./config.sh --token hunter2",
            "error: AAhunter2BBCCDDEEFFGG0011223344",
        ] {
            let text = read(line).text;
            assert!(text.starts_with("error: ") && !text.contains("hunter2"), "{text}");
        }
        let plain =
            "failed to get token: POST http://192.0.2.1:8099/api/v3/orgs/acme/actions/runners/registration-token: 401";
        assert_eq!(read(plain).text, plain);
    }
}
