//! The one place where a file's bytes become text.

use std::io::{BufRead, BufReader, Read};

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;

/// A file's text, with `\n` at the end of each line. A byte that did not decode stands as U+FFFD.
pub struct Decoded {
    pub text: String,
    has_errors: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a byte here is not UTF-8 text; save the file as UTF-8")]
pub struct Undecodable {
    /// Counted from 1.
    pub line: usize,
}

/// Reads UTF-8, or the UTF-16 that a byte order mark announces.
pub fn decode(bytes: &[u8]) -> Decoded {
    let (text, _, has_errors) = UTF_8.decode(bytes);
    Decoded { text: text.replace("\r\n", "\n").replace('\r', "\n"), has_errors }
}

/// As [`decode`], for input that is used while it arrives. Line ends stay as they are.
pub fn decode_stream(bytes: impl Read) -> impl BufRead {
    BufReader::new(DecodeReaderBytesBuilder::new().encoding(Some(UTF_8)).bom_override(true).build(bytes))
}

impl Decoded {
    /// Refuses a part of the text, which begins on `line`, if a byte in it did not decode. Comments need no check.
    pub fn check(&self, part: &str, line: usize) -> Result<(), Undecodable> {
        // UTF-16 without its mark decodes, with a zero beside each letter.
        match part.split_once(|symbol| symbol == '\0' || (self.has_errors && symbol == char::REPLACEMENT_CHARACTER)) {
            Some((before, _)) => Err(Undecodable { line: line + before.matches('\n').count() }),
            None => Ok(()),
        }
    }

    /// For a format that has no comments.
    pub fn whole(self) -> Result<String, Undecodable> {
        self.check(&self.text, 1).map(|()| self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let marked = "\u{feff}é\r\n\u{fffd}\r";
        let little_endian = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
        let big_endian = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_be_bytes));
        for bytes in [marked.as_bytes(), &little_endian, &big_endian] {
            assert_eq!(decode(bytes).whole().as_deref(), Ok("é\n\u{fffd}\n"));
        }
    }

    #[test]
    fn a_byte_that_does_not_decode_is_named_by_its_line() {
        assert_eq!(decode(b"one\r\ncaf\xe9\r\n").whole(), Err(Undecodable { line: 2 }));
        assert_eq!(decode(b"o\0n\0e\0").whole(), Err(Undecodable { line: 1 }));
    }
}
