//! Text as people write it and read it: files, sizes, durations and counts.

mod file;
pub mod units;

pub use file::{Decoded, Undecodable, decode, decode_stream};

/// Escapes control characters, since clients choose some of what we print and a terminal would obey them.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        let turns_direction = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || turns_direction {
            safe.extend(character.escape_default())
        } else {
            safe.push(character)
        }
    }
    safe
}

/// `1 record`, `2 records`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
