//! Text as people write it and read it: files, sizes, durations and counts.

mod file;
pub mod units;

pub use file::{Decoded, Undecodable, decode, decode_stream};

/// Begins each line of a list within an error's message.
pub const LIST_ITEM: &str = "\n  ";

/// Several mistakes as one message.
pub fn mistakes(all: &[impl ToString]) -> String {
    match all {
        [only] => only.to_string(),
        _ => all.iter().fold(format!("{} settings are wrong:", all.len()), |text, it| {
            text + LIST_ITEM + &printable(&it.to_string())
        }),
    }
}

/// Escapes control characters, since clients choose some of what we print and a terminal would obey them.
pub fn printable(text: &str) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.to_owned();
    }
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

/// What is probably wrong with text that was refused, if it has a character that editors and web pages put in.
pub fn typing_hint(text: &str) -> Option<&'static str> {
    if text.contains(['\u{a0}', '\u{202f}', '\u{2007}', '\u{200b}']) {
        Some("it has a no-break space, as copied from a web page; type the spaces again")
    } else if text.contains(['“', '”', '‘', '’']) {
        Some("it has curly quotes, which count as part of it; use straight ones, or none")
    } else if text.starts_with(['–', '—']) {
        Some("it begins with a long dash; type two hyphens")
    } else {
        let is_quoted = |quote| text.trim().len() > 1 && text.trim().starts_with(quote) && text.trim().ends_with(quote);
        (is_quoted('"') || is_quoted('\'')).then_some("the quotes count as part of it; take them out")
    }
}
