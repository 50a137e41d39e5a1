//! From bytes to text, as kubectl does it, and back.

use encoding_rs::{Encoding, UTF_8, UTF_16BE};

use crate::yaml::Fault;
use crate::yaml::limits::MAX_BYTES;

/// The text of a file, without a byte-order mark and with `\n` for every kind of line end.
///
/// It is UTF-8 unless a mark says UTF-16. What does not decode is replaced, so a Latin-1 comment does no harm.
pub fn text(bytes: &[u8]) -> Result<String, Fault> {
    if bytes.len() > MAX_BYTES {
        return Err(Fault::TooLarge);
    }
    let (text, ..) = UTF_8.decode(bytes);
    if text.contains('\0') {
        return Err(Fault::Binary);
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// A file as it was saved, in a form that edits apply to.
pub struct Saved {
    /// With its byte-order mark, its line ends and any invalid bytes.
    pub utf8: Vec<u8>,
    encoding: &'static Encoding,
}

impl Saved {
    pub fn read(bytes: &[u8]) -> Self {
        let encoding = Encoding::for_bom(bytes).map_or(UTF_8, |(encoding, _)| encoding);
        let decoded = || encoding.decode_without_bom_handling(bytes).0.into_owned().into();
        Self { utf8: if encoding == UTF_8 { bytes.to_vec() } else { decoded() }, encoding }
    }

    /// The file in its own encoding. `encoding_rs` writes no UTF-16.
    pub fn bytes(&self) -> Vec<u8> {
        if self.encoding == UTF_8 {
            return self.utf8.clone();
        }
        let unit = if self.encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        String::from_utf8_lossy(&self.utf8).encode_utf16().flat_map(unit).collect()
    }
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
