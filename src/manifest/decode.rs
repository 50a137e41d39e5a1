//! From bytes to text, as kubectl does it.

use super::{Fault, MAX_BYTES};

/// The text of a file, without a byte-order mark and with `\n` for every kind of line end.
///
/// It is UTF-8 unless a mark says UTF-16. What does not decode is replaced, so a Latin-1 comment does no harm.
pub fn text(bytes: &[u8]) -> Result<String, Fault> {
    if bytes.len() > MAX_BYTES {
        return Err(Fault::TooLarge);
    }
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        return Err(Fault::Binary);
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_kubectl_reads() {
        let marked = "\u{feff}a: é😀\r\nb: 1\r\n";
        let saved: [Vec<u8>; 4] = [
            "a: é😀\rb: 1\r".into(),
            marked.into(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        for bytes in saved {
            assert_eq!(text(&bytes).as_deref(), Ok("a: é😀\nb: 1\n"), "{bytes:?}");
        }
        assert_eq!(text(b"# caf\xe9").unwrap(), "# caf\u{fffd}");
    }

    #[test]
    fn refuses_what_kubectl_refuses() {
        let utf16_without_a_mark: Vec<u8> = "a: 1".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let utf32: Vec<u8> = "\u{feff}a: 1".chars().map(u32::from).flat_map(u32::to_le_bytes).collect();
        for bytes in [utf16_without_a_mark, utf32, b"\x1f\x8b\x08\0\0".into()] {
            assert_eq!(text(&bytes), Err(Fault::Binary));
        }
        assert_eq!(text(&vec![b' '; MAX_BYTES + 1]), Err(Fault::TooLarge));
    }
}
