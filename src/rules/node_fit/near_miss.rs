//! Tells a slip in a label from the name of a sibling node group. `ci-runnres` is a slip for `ci-runners`, while
//! `ci-xlarge`, `pool-b` and `ci-8` may well exist beside `ci-large`, `pool-a` and `ci-4`, with no node at the moment.

/// The letters that a word needs before one more, fewer or other letter is unlikely to make another word.
const LONG_WORD: usize = 5;

pub fn is_slip(written: &str, known: &str) -> bool {
    let (ours, theirs) = (words(written), words(known));
    let numbers = |words: &[String]| words.iter().filter(|word| is_number(word)).cloned().collect::<Vec<_>>();
    if written == known || numbers(&ours) != numbers(&theirs) {
        return false;
    }
    let different: Vec<_> = ours.iter().zip(&theirs).filter(|(ours, theirs)| ours != theirs).collect();
    ours.concat() == theirs.concat()
        || (ours.len() == theirs.len() && matches!(different[..], [(ours, theirs)] if is_misspelt(ours, theirs)))
}

fn is_number(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
}

/// The runs of letters and of digits, in lowercase.
fn words(label: &str) -> Vec<String> {
    let runs = label.as_bytes().chunk_by(|a, b| {
        (a.is_ascii_alphabetic() && b.is_ascii_alphabetic()) || (a.is_ascii_digit() && b.is_ascii_digit())
    });
    let words = runs.filter(|run| run[0].is_ascii_alphanumeric());
    words.map(|word| String::from_utf8_lossy(word).to_lowercase()).collect()
}

/// Siblings differ at the start or the end of a word, or in the `x` of a size.
fn is_misspelt(a: &str, b: &str) -> bool {
    if strsim::osa_distance(a, b) != 1 {
        return false;
    }
    let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    let is_swap = strsim::levenshtein(a, b) == 2;
    let is_plural = long.strip_suffix('s') == Some(short);
    let is_inside = a.bytes().next() == b.bytes().next() && a.bytes().next_back() == b.bytes().next_back();
    let is_size = a.starts_with('x');
    (is_swap && long.len() > 3) || (long.len() >= LONG_WORD && !is_size && (is_plural || is_inside))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_are_told_from_siblings() {
        for (written, known) in [
            ("ci-runnres", "ci-runners"),
            ("ci-runner", "ci-runners"),
            ("ci_runners", "ci-runners"),
            ("nodeType", "node-type"),
            ("True", "true"),
            ("biuld", "build"),
            ("linx-4", "linux-4"),
        ] {
            assert!(is_slip(written, known), "{written}");
        }
        for (written, known) in [
            ("ci-xlarge", "ci-large"),
            ("xxlarge", "xlarge"),
            ("pool-b", "pool-a"),
            ("poolb", "poola"),
            ("ci-8", "ci-4"),
            ("ci-1-1", "ci-11"),
            ("runners2", "runners"),
            ("arm64", "amd64"),
            ("gpu", "cpu"),
            ("c6gd.large", "c6g.large"),
            ("us-east-1b", "us-east-1a"),
            ("ci", "ci"),
        ] {
            assert!(!is_slip(written, known), "{written}");
        }
    }
}
