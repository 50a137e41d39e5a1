//! Users' text in messages: quoting, cutting, and spelling suggestions.

use std::fmt::Write as _;

/// Longest value that a message repeats, in characters.
const QUOTE_LIMIT: usize = 80;

/// Characters that move the cursor, reorder text or show as nothing.
pub fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// `text` on one line, with every hidden character spelled out.
pub fn plain(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hidden(c) {
            let _ = write!(out, "{}", c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

/// A value as messages show it: in quotes, on one line and of bounded length.
pub fn quote(value: &str) -> String {
    match value.char_indices().nth(QUOTE_LIMIT) {
        Some((end, _)) => format!("\"{}...\"", plain(&value[..end])),
        None => format!("\"{}\"", plain(value)),
    }
}

/// `text` in at most `limit` bytes, ending in `...` if it was longer.
pub fn cut(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let marker = &"..."[..limit.min(3)];
    format!("{}{marker}", &text[..text.floor_char_boundary(limit - marker.len())])
}

/// Foreign text made safe for a log, an Event or a status.
pub fn excerpt(text: &str, limit: usize) -> String {
    cut(&plain(cut(text.trim(), limit).as_str()), limit)
}

/// Names the character at byte `offset` of `value`, in words where it is hard to see.
pub fn describe_char(value: &str, offset: usize) -> String {
    let Some(c) = value.get(offset..).and_then(|rest| rest.chars().next()) else {
        return "nothing".to_owned();
    };
    let name = match c {
        ' ' if value[offset..].trim().is_empty() => return "a trailing space".to_owned(),
        ' ' if offset == 0 => return "a leading space".to_owned(),
        ' ' => return "a space".to_owned(),
        '\t' => return "a tab".to_owned(),
        '\n' | '\r' => return "a line break".to_owned(),
        c if c.is_ascii_graphic() => return format!("'{c}'"),
        '\u{2018}'..='\u{201f}' | '«' | '»' => "a typographic quote",
        '\u{2010}'..='\u{2015}' | '\u{2212}' => "a typographic dash",
        '\u{a0}' | '\u{202f}' => "a no-break space",
        c if c.is_whitespace() => "an unusual space",
        c if is_hidden(c) => "an invisible character",
        _ => "a non-ASCII character",
    };
    format!("{name} (U+{:04X})", u32::from(c))
}

/// Names the first character of `value` that is easy to overlook, if there is one.
pub fn hard_to_see(value: &str) -> Option<String> {
    value.find(|c: char| !c.is_ascii_graphic()).map(|offset| describe_char(value, offset))
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    closest(word, candidates, (word.len() / 3).clamp(1, 3))
}

/// The candidate with the fewest edits from `word`, if it takes at most `edits`.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>, edits: usize) -> Option<&'a str> {
    if word.len() > QUOTE_LIMIT {
        return None;
    }
    let word = word.trim_matches(|c: char| !c.is_ascii_alphanumeric()).to_ascii_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| !candidate.is_empty() && candidate.len().abs_diff(word.len()) <= edits)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_ascii_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= edits)
        .min()
        .map(|(_, candidate)| candidate)
}

/// The question that offers `guess`.
pub fn did_you_mean(guess: &str) -> String {
    format!("did you mean {}?", quote(guess))
}

/// `a, b or c`.
pub fn alternatives(words: &[&str]) -> String {
    match words {
        [rest @ .., last] if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => words.concat(),
    }
}

/// `1 runner`, `2 runners`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// A hash that is the same in every release and process (FNV-1a), for names and stored fingerprints.
pub fn digest(text: &str) -> String {
    let hash = text
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    format!("{hash:016x}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_characters_are_spelled_out() {
        assert_eq!(plain("a\n\u{1b}[2J\u{202e}é"), "a\\n\\u{1b}[2J\\u{202e}é");
    }

    #[test]
    fn cutting_counts_bytes_and_keeps_characters_whole() {
        assert_eq!(cut("ééééé", 8), "éé...");
        assert_eq!(cut("ééééé", 10), "ééééé");
        assert_eq!(cut("abcd", 2), "..");
        assert!(excerpt(&"\u{1b}".repeat(100), 50).len() <= 50);
    }

    #[test]
    fn names_what_the_eye_misses() {
        assert_eq!(hard_to_see("work ").unwrap(), "a trailing space");
        assert_eq!(hard_to_see("“work”").unwrap(), "a typographic quote (U+201C)");
        assert_eq!(hard_to_see("wo\u{200b}rk").unwrap(), "an invisible character (U+200B)");
        assert_eq!(hard_to_see("work"), None);
    }

    #[test]
    fn suggests_only_what_is_close() {
        assert_eq!(nearest("wrok", ["cache", "work"]), Some("work"));
        assert_eq!(nearest("“never”", ["Always", "Never"]), Some("Never"));
        assert_eq!(nearest("tools", ["cache", "work"]), None);
    }

    #[test]
    fn the_digest_is_stable() {
        assert_eq!(digest("a"), "af63dc4c8601ec8c");
    }
}
