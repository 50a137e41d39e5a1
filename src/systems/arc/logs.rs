//! What the log of GitHub's runner, or of ARC's listener, shows. Lines are only matched: none of their text is kept.

use crate::model::logs::{Connection, JobProgress, KnownFailure, LogFacts, TAIL_LINES};
use crate::model::runner_version::RunnerVersion;

/// A failure is looked for in this many lines at the end. A stack trace may follow it.
const RUNNER_LINES: usize = 120;
const LISTENER_LINES: usize = 8;
const HTTP_STATUSES: [u16; 11] = [400, 401, 403, 404, 407, 409, 429, 500, 502, 503, 504];

struct Known {
    /// In lowercase. One is enough.
    phrases: &'static [&'static str],
    /// So is one of these, in a line that tells of an error.
    statuses: &'static [u16],
    meaning: &'static str,
    advice: &'static str,
}

const DISMISSED: &str = "its registration was deleted";

/// The most exact first, since a network error is often wrapped in a failure to get a token.
const KNOWN: &[Known] = &[
    Known {
        phrases: &["is deprecated and cannot receive messages"],
        statuses: &[],
        meaning: "GitHub refuses the runner's version",
        advice: "Use a newer runner image.",
    },
    Known {
        phrases: &["is forbidden: user"],
        statuses: &[],
        meaning: "the API server refuses the listener's ServiceAccount",
        advice: "Delete the AutoscalingListener, so that ARC makes it and its Role anew.",
    },
    Known {
        phrases: &["could not patch ephemeral runner set"],
        statuses: &[],
        meaning: "the EphemeralRunnerSet that the listener scales is gone, or cannot be written",
        advice: "Delete the AutoscalingListener, so that ARC makes one for the present EphemeralRunnerSet.",
    },
    Known {
        phrases: &["runnerscalesetnotfound", "no runner scale set"],
        statuses: &[],
        meaning: "GitHub no longer has the scale set",
        advice: "Delete the AutoscalingListener if it is left from an upgrade. Otherwise create the scale set again.",
    },
    Known {
        phrases: &["session for this runner already exists", "session conflict", "sessionconflict", "error: conflict"],
        statuses: &[409],
        meaning: "another session holds its name at GitHub",
        advice: "Wait a few minutes for the old session to end, and see that no other cluster has a scale set of this name.",
    },
    Known {
        phrases: &["runner no longer exists on the server", "registration has been deleted"],
        statuses: &[],
        meaning: DISMISSED,
        advice: "Look for whatever removes runners at GitHub, such as a clean-up script or a second ARC controller.",
    },
    Known {
        phrases: &["must not run interactively with sudo"],
        statuses: &[],
        meaning: "the runner refuses to run as root",
        advice: "Set runAsUser to the image's user, or set RUNNER_ALLOW_RUNASROOT=1.",
    },
    Known {
        phrases: &["not configured"],
        statuses: &[],
        meaning: "the runner is not configured",
        advice: "See that the command starts run.sh, and passes on the variable ACTIONS_RUNNER_INPUT_JITCONFIG.",
    },
    Known {
        phrases: &["clock may be out of sync"],
        statuses: &[],
        meaning: "GitHub refuses the node's time",
        advice: "Set the node's clock.",
    },
    Known {
        phrases: &["proxyconnect", "proxy tunnel request", "proxy authentication required"],
        statuses: &[407],
        meaning: "the proxy fails",
        advice: "Check the scale set's proxy settings, and the proxy's credentials and rules.",
    },
    Known {
        phrases: &[
            "no such host",
            "name or service not known",
            "failure in name resolution",
            "server misbehaving",
            "could not resolve host",
            "bad address '",
        ],
        statuses: &[],
        meaning: "a name cannot be resolved",
        advice: "Check the cluster's DNS, and any NetworkPolicy between the pod and it.",
    },
    Known {
        phrases: &["x509:", "tls: ", "ssl connection could not be established", "remote certificate is invalid"],
        statuses: &[],
        meaning: "a TLS connection cannot be made",
        advice: "Give the scale set the CA of the server or the proxy, with githubServerTLS.",
    },
    Known {
        phrases: &["rate limit exceeded", "too many requests"],
        statuses: &[429],
        meaning: "GitHub limits its requests",
        advice: "Wait, or use a GitHub App, whose limits are higher.",
    },
    Known {
        phrases: &["bad credentials", "failed to parse rsa private key", "no credentials provided"],
        statuses: &[401, 403],
        meaning: "its credentials are refused",
        advice: "Check the token or the GitHub App in githubConfigSecret: whether it has expired, and its permissions.",
    },
    Known {
        phrases: &["command not found", ": not found", ": no such file or directory", "exec format error"],
        statuses: &[],
        meaning: "a command is not found, or cannot be run",
        advice: "Check the container's command, and that the image has it for this platform.",
    },
    Known {
        phrases: &[": permission denied", "unauthorizedaccessexception"],
        statuses: &[],
        meaning: "it may not use a file",
        advice: "Check runAsUser and fsGroup against the owner of the runner's folder and volumes.",
    },
    Known {
        phrases: &[
            "runner connect error",
            "connection refused",
            "i/o timeout",
            "no route to host",
            "deadline exceeded",
        ],
        statuses: &[500, 502, 503, 504],
        meaning: "GitHub cannot be reached",
        advice: "Check the pod's way to GitHub (proxy, firewall, NetworkPolicy), and GitHub's status.",
    },
    Known {
        phrases: &["exiting with unknown error code"],
        statuses: &[],
        meaning: "the runner's own process crashed or was killed",
        advice: "Look for what killed it: most often the container's memory limit, or a step of the job.",
    },
];

pub fn read_runner_log(log: &str) -> LogFacts {
    let log = log.to_lowercase();
    let lines: Vec<&str> = log.lines().collect();
    let mut facts = LogFacts::default();
    // What it says when it connects has scrolled out of a long log, and a runner that fails keeps saying so.
    if lines.len() >= TAIL_LINES {
        facts.connection = Connection::Made;
    }
    let mut last_success = 0;
    for (index, line) in lines.iter().enumerate() {
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| line.contains(phrase));
        if let Some((_, quoted)) = line.split_once("current runner version: '") {
            facts.version = quoted.split('\'').next().and_then(RunnerVersion::parse).or(facts.version);
        }
        if has(&["completed with result:"]) {
            facts.job = JobProgress::Completed;
        } else if has(&["running job:"])
            || (has(&["job request "]) && has(&[" received"]))
            || (line.starts_with("[worker ") && facts.job == JobProgress::None)
        {
            facts.job = JobProgress::Begun;
        }
        if has(&["listening for jobs", "runner reconnected", "running job:"]) {
            (facts.connection, last_success) = (Connection::Made, index);
        } else if has(&[
            "runner connect error",
            "session for this runner already exists",
            "exception during create session",
        ]) {
            facts.connection = Connection::Failing;
        }
    }
    let recent = &lines[last_success.max(lines.len().saturating_sub(RUNNER_LINES))..];
    facts.failure = match facts.job {
        JobProgress::None => recognise(recent, facts.version),
        // A job's own output may say anything, so only the last lines are the runner's.
        _ => recognise(&recent[recent.len().saturating_sub(2)..], None),
    };
    facts
}

pub fn read_listener_log(log: &str) -> LogFacts {
    let log = log.to_lowercase();
    let lines: Vec<&str> = log.lines().collect();
    let fatal = lines.iter().rposition(|line| line.contains("application returned an error"));
    let from = fatal.unwrap_or(lines.len().saturating_sub(LISTENER_LINES));
    LogFacts { failure: recognise(&lines[from..], None), ..LogFacts::default() }
}

fn recognise(lines: &[&str], version: Option<RunnerVersion>) -> Option<KnownFailure> {
    let statuses: Vec<Option<u16>> = lines.iter().map(|line| http_status(line)).collect();
    KNOWN.iter().enumerate().find_map(|(rank, known)| {
        let matches = |(line, status): &(&&str, &Option<u16>)| {
            known.phrases.iter().any(|phrase| line.contains(phrase))
                || status.is_some_and(|status| known.statuses.contains(&status))
        };
        let (_, status) = lines.iter().zip(&statuses).rfind(matches)?;
        Some(KnownFailure {
            meaning: known.meaning,
            advice: known.advice,
            http_status: *status,
            version: if rank == 0 { version } else { None },
            is_dismissal: known.meaning == DISMISSED,
        })
    })
}

/// A status that stands by itself in a line about an error, and so is no part of a time, an address or a path.
fn http_status(line: &str) -> Option<u16> {
    let is_error = ["error", "fail", "exception"].iter().any(|word| line.contains(word));
    let is_stack_frame = line.contains("   at ");
    let words = line.split(|c: char| c.is_whitespace() || "\"'=(),".contains(c));
    let mut numbers = words.filter_map(|word| word.trim_end_matches([':', '.']).parse().ok());
    numbers.rfind(|number| HTTP_STATUSES.contains(number) && is_error && !is_stack_frame)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONNECTED: &str = "√ Connected to GitHub\nCurrent runner version: '2.336.0'\n2026-01-01 10:00:00Z: Listening for Jobs\n\
        [RUNNER 2026-01-01 10:00:00Z INFO JobDispatcher] Set runner/worker IPC timeout to 30 seconds.\n";

    fn said(facts: &LogFacts) -> String {
        facts.failure.map(|failure| failure.to_string()).unwrap_or_default()
    }

    #[test]
    fn a_line_of_the_job_dispatcher_is_no_job() {
        let refused =
            "An error occurred: Runner version v2.336.0 is deprecated and cannot receive messages.\nExiting runner...";
        let facts = read_runner_log(&format!("{CONNECTED}{refused}"));
        assert_eq!(facts.job, JobProgress::None);
        assert_eq!(said(&facts), "its log shows that GitHub refuses the runner's version (2.336.0)");
    }

    #[test]
    fn the_last_word_on_the_connection_counts() {
        let lost = "Runner connect error: Name or service not known. Retrying until reconnected.\n";
        for (log, connection, words) in [
            (String::new(), Connection::Unknown, ""),
            (lost.to_owned(), Connection::Failing, "resolved"),
            (format!("{lost}{CONNECTED}"), Connection::Made, ""),
            (format!("{CONNECTED}{lost}"), Connection::Failing, "resolved"),
            (format!("{CONNECTED}{lost}Runner reconnected."), Connection::Made, ""),
        ] {
            let facts = read_runner_log(&log);
            assert_eq!((facts.connection, facts.failure.is_some()), (connection, !words.is_empty()), "{log}");
            assert!(said(&facts).contains(words), "{log}");
        }
    }

    #[test]
    fn a_job_that_began_and_did_not_complete_shows() {
        let begun = format!("{CONNECTED}Running job: build\nsh: make: not found\nmore output\n");
        let killed = read_runner_log(&format!("{begun}Exiting with unknown error code: 137\nExiting runner..."));
        assert_eq!(killed.job, JobProgress::Begun);
        assert!(said(&killed).contains("killed"));
        assert_eq!(
            read_runner_log(&format!("{begun}Job build completed with result: Failed")).job,
            JobProgress::Completed
        );
    }

    #[test]
    fn each_failure_of_a_listener_has_its_own_words() {
        for (error, words) in [
            (
                "failed to get token: POST https://api.example/x failed(status=\"401 Unauthorized\")",
                "refused (HTTP 401)",
            ),
            ("createSession failed: actions error: StatusCode 403, AcivityId \"\"", "refused (HTTP 403)"),
            (
                "createSession failed: 404 RunnerScaleSetNotFoundException: no runner scale set",
                "no longer has the scale set",
            ),
            ("could not patch ephemeral runner set , error: ephemeralrunnersets \"ci-old\" not found", "is gone"),
            ("failed to create session: 409 Conflict", "another session"),
            ("failed to get token: dial tcp: lookup api.example on 10.0.0.10:53: no such host", "resolved"),
            ("failed to get token: tls: failed to verify certificate: x509: unknown authority", "TLS"),
            ("failed to get token: proxyconnect tcp: dial tcp 10.0.0.1:401: connection refused", "the proxy fails"),
            ("failed to get token: dial tcp 10.0.0.1:401: i/o timeout", "cannot be reached"),
        ] {
            let facts =
                read_listener_log(&format!("retrying after error 429\nApplication returned an error: {error}\n"));
            assert!(said(&facts).contains(words), "{error}: {}", said(&facts));
        }
        assert_eq!(read_listener_log("Application returned an error: something new").failure, None);
    }
}
