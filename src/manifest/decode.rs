//! From bytes to text, however the file was saved.

use super::{Fault, MAX_BYTES};

/// The text of a file, without a byte-order mark and with `\n` for every kind of line end.
pub fn text(bytes: &[u8]) -> Result<String, Fault> {
    if bytes.len() > MAX_BYTES {
        return Err(Fault::TooLarge);
    }
    // Without a mark, the zeros in the first character tell the encoding, since that character is ASCII.
    let text = match bytes {
        [0xff, 0xfe, 0, 0, ..] | [1..=0x7f, 0, 0, 0, ..] => utf32(bytes, u32::from_le_bytes)?,
        [0, 0, 0xfe, 0xff, ..] | [0, 0, 0, 1..=0x7f, ..] => utf32(bytes, u32::from_be_bytes)?,
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(bytes, u16::from_be_bytes)?,
        // kubectl, too, replaces what is not UTF-8, so that a Latin-1 comment does no harm.
        _ => String::from_utf8_lossy(bytes).into_owned(),
    };
    if text.contains('\0') {
        return Err(Fault::Binary);
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Fault> {
    let (units, rest) = bytes.as_chunks();
    let text: Result<String, _> = char::decode_utf16(units.iter().copied().map(unit)).collect();
    text.ok().filter(|_| rest.is_empty()).ok_or(Fault::Encoding("UTF-16"))
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Result<String, Fault> {
    let (units, rest) = bytes.as_chunks();
    let text: Option<String> = units.iter().copied().map(unit).map(char::from_u32).collect();
    text.filter(|_| rest.is_empty()).ok_or(Fault::Encoding("UTF-32"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        for saved in ["a: é😀\nb: 1\n", "\u{feff}a: é😀\r\nb: 1\r\n", "a: é😀\rb: 1\r"] {
            let encodings: [Vec<u8>; 5] = [
                saved.into(),
                saved.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                saved.encode_utf16().flat_map(u16::to_be_bytes).collect(),
                saved.chars().map(u32::from).flat_map(u32::to_le_bytes).collect(),
                saved.chars().map(u32::from).flat_map(u32::to_be_bytes).collect(),
            ];
            for bytes in encodings {
                assert_eq!(text(&bytes).as_deref(), Ok("a: é😀\nb: 1\n"), "{bytes:?}");
            }
        }
    }

    #[test]
    fn latin_1_is_read_as_kubectl_reads_it() {
        assert_eq!(text(b"# caf\xe9").unwrap(), "# caf\u{fffd}");
    }

    #[test]
    fn says_what_is_not_text() {
        assert_eq!(text(b"\x1f\x8b\x08\0\0"), Err(Fault::Binary));
        assert_eq!(text(b"\xff\xfea\0b"), Err(Fault::Encoding("UTF-16")));
        assert_eq!(text(&vec![b' '; MAX_BYTES + 1]), Err(Fault::TooLarge));
    }
}
