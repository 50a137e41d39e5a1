//! GitHub Actions' workflow commands, which become annotations on a pull request.

use super::escape::disarm;
use crate::check::report::Report;
use crate::manifest::Place;

pub fn render(report: &Report) -> String {
    let findings = report.diagnostics.iter().map(|found| {
        let (severity, rule) = (found.finding.severity.name(), found.finding.rule.id());
        command(severity, rule, Some(&found.file), Some(&found.place), &found.sentence())
    });
    let failures = report.failures.iter().map(|failure| {
        let message = format!("{}; {}", failure.message, failure.fix);
        command("error", "runner-gate", failure.file.as_deref(), failure.place.as_ref(), &message)
    });
    let notes = report.notes.iter().map(|note| command("notice", "runner-gate", None, None, note));
    let unread = report
        .unread
        .iter()
        .map(|(file, unread)| command("warning", "runner-gate", Some(file), None, &unread.sentence()));
    findings.chain(failures).chain(unread).chain(notes).collect()
}

fn command(level: &str, title: &str, file: Option<&str>, place: Option<&Place>, message: &str) -> String {
    // Standard input and the output of a tool have names in angle brackets.
    let position = match (file.filter(|file| !file.starts_with('<')), place) {
        (Some(file), Some(Place { line, column, end_column, .. })) => {
            format!("file={},line={line},col={column},endColumn={end_column},", property(file))
        }
        (Some(file), None) => format!("file={},", property(file)),
        (None, _) => String::new(),
    };
    // The job's log shows only the message.
    let prefix = match (file, place) {
        (Some(file), Some(place)) => format!("{file}:{}: ", place.line),
        (Some(file), None) => format!("{file}: "),
        (None, _) => String::new(),
    };
    disarm(&format!("::{level} {position}title={}::{}\n", property(title), data(&(prefix + message))))
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
