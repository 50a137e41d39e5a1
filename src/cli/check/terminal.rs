//! The output for people, in a compiler's form. `anstream` takes the colours out where there is no terminal.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet, Title};

use super::escape::disarm;
use crate::check::report::{Diagnostic, Failure, Report};
use crate::manifest::Place;
use crate::model::field::{FieldPath, Step};
use crate::model::finding::Finding;
use crate::model::text;

/// A message that starts with one of these goes on from the name of its field.
const VERBS: [&str; 20] = [
    "is", "are", "has", "have", "holds", "sets", "must", "needs", "names", "does", "cannot", "can", "may", "makes",
    "starts", "ends", "differs", "repeats", "hides", "lacks",
];

pub fn findings(report: &Report) -> String {
    report.diagnostics.iter().map(finding).collect()
}

/// What could not be checked, for standard error.
pub fn troubles(report: &Report) -> String {
    let notes = report.notes.iter().map(|note| render(Group::with_title(Level::NOTE.primary_title(note))));
    let unread = report.unread.iter().map(|(file, unread)| {
        let title = Level::WARNING.with_name("not read").primary_title(format!("{file}: {}", unread.reason()));
        render(title.element(Level::NOTE.with_name("instead").message(unread.instead)))
    });
    notes.chain(unread).chain(report.failures.iter().map(failure)).collect()
}

fn finding(Diagnostic { file, place, object, finding, .. }: &Diagnostic) -> String {
    let level = if finding.is_error() { Level::ERROR } else { Level::WARNING };
    let title = level.primary_title(headline(finding)).id(finding.rule.id());
    let at = if finding.field.0.is_empty() { String::new() } else { format!(", at {}", finding.field) };
    placed(title, file, place, &[("fix", &text::plain(&finding.fix)), ("in", &format!("{object}{at}"))])
}

/// The webhook puts the field before a message. Here it stands below, so a message without a subject gets one.
fn headline(Finding { field, message, .. }: &Finding) -> String {
    let lacks_subject = message.split([' ', ',']).next().is_some_and(|word| VERBS.contains(&word));
    let last_key = field.0.iter().rposition(|step| matches!(step, Step::Key(_))).filter(|_| lacks_subject);
    let subject = last_key.map(|at| format!("{} ", FieldPath(field.0[at..].to_vec()))).unwrap_or_default();
    text::plain(&(subject + message))
}

fn failure(Failure { file, place, message, fix }: &Failure) -> String {
    if let (Some(file), Some(place)) = (file, place) {
        return placed(Level::ERROR.primary_title(message), file, place, &[("fix", fix)]);
    }
    let file = file.as_ref().map(|file| format!("{file}: ")).unwrap_or_default();
    render(Group::with_title(Level::ERROR.primary_title(format!("{file}{message}; {fix}"))))
}

fn placed(title: Title<'_>, file: &str, place: &Place, footers: &[(&str, &str)]) -> String {
    let footers = footers.iter().map(|(name, text)| Level::NOTE.with_name(*name).message(*text));
    let Some((line, underline)) = &place.excerpt else {
        return render(title.element(Origin::path(file).line(place.line).char_column(place.column)).elements(footers));
    };
    let snippet = Snippet::source(line).path(file).line_start(place.line);
    let rendered =
        render(title.element(snippet.annotation(AnnotationKind::Primary.span(underline.clone()))).elements(footers));
    // The renderer counts columns in the excerpt, which is not the file's line if that was long or held escapes.
    let mut lines: Vec<String> = rendered.split('\n').map(str::to_owned).collect();
    if let Some(origin) = lines.get_mut(1) {
        *origin = format!("{}:{}", origin.rsplit_once(':').unwrap_or_default().0, place.column);
    }
    lines.join("\n")
}

fn render(group: Group<'_>) -> String {
    disarm(&Renderer::styled().render(&[group])) + "\n\n"
}
