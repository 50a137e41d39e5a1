//! What `try` prints: its progress as it goes, and then the verdict as text or JSON.

use std::fmt::Write as _;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use serde_json::{Value, json};

use crate::cli::output::{Fatal, print, print_aside};
use crate::cli::times;
use crate::model::diagnosis::Diagnosis;
use crate::model::phase::PhaseSeconds;
use crate::model::text;
use crate::trial::{Progress, Verdict};

/// Of a failing container's log. A command's output is shown as far as it was read.
const LOG_LINES: usize = 30;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub struct Report {
    format: Format,
    pool: String,
    namespace: String,
    pod: Option<String>,
    began: Instant,
    phases: PhaseSeconds,
    notes: Vec<String>,
}

impl Report {
    pub fn new(format: Format, pool: &str, namespace: &str) -> Self {
        let (pool, namespace) = (pool.to_owned(), namespace.to_owned());
        Self {
            format,
            pool,
            namespace,
            pod: None,
            began: Instant::now(),
            phases: PhaseSeconds::default(),
            notes: Vec::new(),
        }
    }

    /// Output that cannot be written must not keep the pod from being removed.
    fn tell(&self, line: &str) {
        let line = inert(line);
        match self.format {
            Format::Text => _ = print(&format!("{line}\n")),
            Format::Json => print_aside(&line),
        }
    }

    pub fn note(&mut self, sentence: &str) {
        self.tell(sentence);
        self.notes.push(sentence.to_owned());
    }

    pub fn creating(&mut self, pod: &str, origin: &str) {
        self.tell(&format!(
            "Creating pod {pod} in namespace {}, from {origin}. It is removed afterwards.",
            self.namespace
        ));
        (self.pod, self.began) = (Some(pod.to_owned()), Instant::now());
    }

    pub fn progress(&mut self, progress: &Progress<'_>) {
        match progress {
            Progress::Step(step, took) => {
                let remark = step.remark.map(|remark| format!(", {remark}")).unwrap_or_default();
                self.tell(&format!("  {} ({}{remark})", step.what, duration(*took)));
                self.phases.add(step.phase, seconds(*took));
            }
            Progress::Ended(phase, took) => self.phases.add(*phase, seconds(*took)),
            Progress::HeldUp(diagnosis) => self.tell(&format!("  waiting: {}", described(diagnosis))),
        }
    }

    /// `log` is a container's name and the end of its log.
    pub fn finish(&self, verdict: &Verdict, log: Option<(&str, String)>) -> Result<ExitCode, Fatal> {
        let (outcome, code) = match verdict {
            Verdict::Started(_) | Verdict::Ran(0) => ("passed", 0),
            Verdict::Ran(_) | Verdict::Failed(_) => ("failed", 1),
            Verdict::Unknown(..) => ("unknown", 2),
        };
        let (container, log) = log.unwrap_or_default();
        let lines: Vec<&str> = log.lines().collect();
        let shown = if matches!(verdict, Verdict::Ran(_)) {
            &lines[..]
        } else {
            &lines[lines.len().saturating_sub(LOG_LINES)..]
        };
        print(&match self.format {
            Format::Text => self.text(verdict, container, shown),
            Format::Json => format!("{:#}\n", self.json(outcome, verdict, shown)),
        })?;
        Ok(ExitCode::from(code))
    }

    fn text(&self, verdict: &Verdict, container: &str, log: &[&str]) -> String {
        let mut lines = Vec::new();
        if let Verdict::Started(version) = verdict {
            lines.push(format!("  runner {version} started"));
        }
        if !log.is_empty() {
            lines.push(format!("  the log of container {container}:"));
            lines.extend(log.iter().map(|line| format!("  | {}", text::cut(&line.replace('\t', "    "), 1000))));
        }
        lines.push(self.summary(verdict));
        if let Some(diagnosis) = verdict.diagnosis() {
            lines.extend([format!("  {}", described(diagnosis)), format!("  {}", diagnosis.advice())]);
        }
        lines.iter().fold(String::new(), |mut text, line| {
            let _ = writeln!(text, "{}", inert(line));
            text
        })
    }

    fn summary(&self, verdict: &Verdict) -> String {
        let (pool, took) = (&self.pool, duration(self.began.elapsed()));
        match verdict {
            Verdict::Started(_) => format!("{pool} can start runners: {took}. Not tried: the way to GitHub."),
            Verdict::Ran(0) => format!("{pool} ran the command: {took}. Not tried: the runner itself."),
            Verdict::Ran(code) => format!("{pool} ran the command, and it exited with {code}."),
            Verdict::Failed(_) => format!("{pool} cannot start runners."),
            Verdict::Unknown(why, _) => format!("Cannot tell whether {pool} can start runners: {why}."),
        }
    }

    fn json(&self, outcome: &str, verdict: &Verdict, log: &[&str]) -> Value {
        let diagnosis = verdict.diagnosis();
        json!({
            "outcome": outcome,
            "message": self.summary(verdict),
            "pool": self.pool,
            "namespace": self.namespace,
            "pod": self.pod,
            "version": if let Verdict::Started(version) = verdict { json!(version.to_string()) } else { Value::Null },
            "exitCode": if let Verdict::Ran(code) = verdict { json!(code) } else { Value::Null },
            "cause": diagnosis.map(|it| it.cause.name()),
            "container": diagnosis.and_then(|it| it.container.as_deref()),
            "evidence": diagnosis.map(Diagnosis::message),
            "advice": diagnosis.map(Diagnosis::advice),
            "log": log,
            "phases": self.phases,
            "seconds": self.began.elapsed().as_secs(),
            "notes": self.notes,
        })
    }
}

fn described(diagnosis: &Diagnosis) -> String {
    format!("{}: {}", diagnosis.cause.name(), diagnosis.message())
}

/// A line that neither a terminal nor a workflow's log takes for a command. The latter finds `##[` anywhere in a line.
fn inert(line: &str) -> String {
    let line = text::plain(line).replace("##[", "## [");
    if line.trim_start().starts_with("::") { line.replacen("::", ": :", 1) } else { line }
}

fn duration(time: Duration) -> String {
    times::duration(seconds(time).into())
}

fn seconds(time: Duration) -> u32 {
    u32::try_from(time.as_secs()).unwrap_or(u32::MAX)
}
