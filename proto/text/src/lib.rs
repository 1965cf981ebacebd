//! Text as people write it and read it: files, sizes, durations and counts.

mod file;
pub mod units;

pub use file::{Decoded, Undecodable, decode, decode_stream};

/// Escapes control characters, since clients choose some of what we print and a terminal would obey them.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() { safe.extend(character.escape_default()) } else { safe.push(character) }
    }
    safe
}

/// `1 record`, `2 records`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
