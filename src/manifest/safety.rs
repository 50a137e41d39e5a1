//! Which fixes are safe: those where what was written cannot work, and one thing alone can be meant.
//!
//! Every other fix is a guess, and so is that of any rule which is not named here.

use serde_json::Value;

use crate::model::catalog::Rule;
use crate::model::field::{FieldPath, Step};
use crate::model::finding::{Finding, Severity};
use crate::yaml::Node;

/// `written` is the key or the scalar that the finding's replacement would take the place of, in `root`.
pub fn is_safe(finding: &Finding, written: &Value, root: &Node) -> bool {
    let Some(new) = finding.replacement.as_deref() else { return false };
    let old = written.as_str().map_or_else(|| written.to_string(), str::to_owned);
    match finding.rule {
        // Only the quotes change.
        _ if old == new => true,
        // A key that would be dropped is only replaced where one known key is one slip away, and no node has the
        // architectures and systems that are replaced.
        Rule::UnknownField | Rule::LabelValue => true,
        // Nobody means thousandths of a byte. With no unit at all, it could be Mi or Gi.
        Rule::MemoryTooSmall | Rule::MemoryUnit => old.ends_with('m'),
        Rule::Resources => old.trim_end_matches(['b', 'B']).eq_ignore_ascii_case(new),
        Rule::ConfigUrl | Rule::ImageReference => {
            finding.is_error() && without_scheme(&old).eq_ignore_ascii_case(without_scheme(new))
        }
        Rule::VolumeMount | Rule::VolumeDevice => is_slip(&old, new) && is_free_volume(root, &finding.field, new),
        Rule::HookTemplate if new.starts_with('$') => {
            new.trim_start_matches('$').eq_ignore_ascii_case(old.trim_start_matches('$'))
        }
        Rule::ChartDrops => is_slip(&old, new),
        rule => rule.severity() == Severity::Error && is_slip(&old, new),
    }
}

fn without_scheme(text: &str) -> &str {
    text.split_once("://").map_or(text, |(_, rest)| rest).trim()
}

/// Whether two words differ only as a slip of the fingers makes them: in case or spaces, by two swapped letters, or by
/// a letter that is lost or added inside a word. Another digit, letter or ending is how siblings are named.
fn is_slip(old: &str, new: &str) -> bool {
    let (old, new) = (old.trim().to_ascii_lowercase().into_bytes(), new.to_ascii_lowercase().into_bytes());
    let (short, long) = if old.len() <= new.len() { (old, new) } else { (new, old) };
    let at = short.iter().zip(&long).take_while(|(one, other)| one == other).count();
    let are_letters = |from: usize, count: usize| {
        long.get(from..from + count).is_some_and(|part| part.iter().all(u8::is_ascii_alphabetic))
    };
    let word_length = || {
        let letters = |part: &mut dyn Iterator<Item = &u8>| part.take_while(|byte| byte.is_ascii_alphabetic()).count();
        letters(&mut long[..at].iter().rev()) + letters(&mut long[at..].iter())
    };
    match long.len() - short.len() {
        0 if at == long.len() => true,
        0 => {
            let is_swap =
                || (short[at], short[at + 1]) == (long[at + 1], long[at]) && short[at + 2..] == long[at + 2..];
            are_letters(at, 2) && is_swap() && word_length() >= 4
        }
        1 => at > 1 && are_letters(at - 1, 3) && short[at..] == long[at + 1..] && word_length() >= 4,
        _ => false,
    }
}

/// Whether the volume of this name holds nothing that a pod must be given on purpose, and is not yet mounted in the list
/// that `field` is a part of.
fn is_free_volume(root: &Node, field: &FieldPath, name: &str) -> bool {
    let above = |steps: &[Step]| root.find(&FieldPath(steps.to_vec()));
    let is_named = |item: &&Node| item.text("name") == Some(name);
    let mounts = above(&field.0[..field.0.len().saturating_sub(2)]).map_or(&[][..], Node::items);
    let volumes = (0..field.0.len()).rev().find_map(|length| above(&field.0[..length])?.get("volumes"));
    let is_harmless = |volume: &Node| {
        volume
            .entries()
            .iter()
            .all(|entry| ["name", "emptyDir", "ephemeral", "configMap"].contains(&entry.key.as_str()))
    };
    // ARC supplies `work` where it is not declared.
    let volume = volumes.and_then(|volumes| volumes.items().iter().find(is_named));
    volume.map_or(name == "work", is_harmless) && !mounts.iter().any(|mount| is_named(&mount))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_siblings_name_is_no_slip() {
        for (old, new) in
            [("wrok", "work"), ("Work ", "work"), ("cahe", "cache"), ("caache", "cache"), ("never", "Never")]
        {
            assert!(is_slip(old, new), "{old}");
        }
        for (old, new) in [
            ("ssh-ro", "ssh-rw"),
            ("cache-2", "cache-1"),
            ("cache-12", "cache-21"),
            ("disk-ab", "disk-ba"),
            ("caches", "cache"),
            ("ccache", "cache"),
            ("docker", "dock"),
            ("", "a"),
        ] {
            assert!(!is_slip(old, new), "{old}");
        }
    }
}
