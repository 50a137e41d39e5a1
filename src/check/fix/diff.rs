//! A file's fixes as a unified diff. No fix adds or removes a line, so the lines of both sides pair off.

use std::fmt::Write as _;

use crate::manifest::decode::Saved;
use crate::manifest::secrets;
use crate::model::text;

const CONTEXT: usize = 3;

/// `None` if it would show a line that may hold a secret.
pub fn diff(name: &str, before: &[u8], after: &[u8]) -> Option<String> {
    let [before, after] = [before, after].map(|bytes| String::from_utf8_lossy(&Saved::read(bytes).utf8).into_owned());
    let context = if secrets::may_be_in_file(&before) { 0 } else { CONTEXT };
    let lines: Vec<(&str, &str)> = before.split_inclusive('\n').zip(after.split_inclusive('\n')).collect();
    let changed: Vec<usize> = (0..lines.len()).filter(|at| lines[*at].0 != lines[*at].1).collect();
    // An edit does not know what else a very long line holds, or one that only carriage returns divide.
    let hides_more = |line: &str| line.len() > 1000 || line.trim_end().contains('\r');
    if changed.iter().any(|at| hides_more(lines[*at].0) && secrets::is_in_line(lines[*at].0)) {
        return None;
    }
    let mut output = format!("--- a/{name}\n+++ b/{name}\n");
    for hunk in changed.chunk_by(|one, next| next - one <= 2 * context + 1) {
        let shown = hunk[0].saturating_sub(context)..lines.len().min(hunk[hunk.len() - 1] + context + 1);
        let range =
            if shown.len() == 1 { shown.end.to_string() } else { format!("{},{}", shown.start + 1, shown.len()) };
        let _ = writeln!(output, "@@ -{range} +{range} @@");
        for run in lines[shown].chunk_by(|(old, new), (next_old, next_new)| (old == new) == (next_old == next_new)) {
            let is_same = run[0].0 == run[0].1;
            for (old, _) in run {
                push_line(&mut output, if is_same { ' ' } else { '-' }, old);
            }
            run.iter().filter(|(old, new)| old != new).for_each(|(_, new)| push_line(&mut output, '+', new));
        }
    }
    Some(output)
}

fn push_line(output: &mut String, sign: char, line: &str) {
    output.push(sign);
    for c in line.chars() {
        if text::is_hidden(c) && !"\n\r\t\u{feff}".contains(c) {
            output.extend(c.escape_default());
        } else {
            output.push(c);
        }
    }
    if !line.ends_with('\n') {
        output.push_str("\n\\ No newline at end of file\n");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hunks_that_do_not_touch_stay_apart() {
        let shown = diff("f", b"a\nb\n1\n2\n3\n4\n5\n6\n7\nc", b"A\nB\n1\n2\n3\n4\n5\n6\n7\nC").unwrap();
        let end = "\n\\ No newline at end of file\n";
        let hunks = format!("@@ -1,5 +1,5 @@\n-a\n-b\n+A\n+B\n 1\n 2\n 3\n@@ -7,4 +7,4 @@\n 5\n 6\n 7\n-c{end}+C{end}");
        assert_eq!(shown, format!("--- a/f\n+++ b/f\n{hunks}"));
    }
}
