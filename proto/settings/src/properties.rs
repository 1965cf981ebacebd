//! Java properties files, as people save them.
//!
//! Java's rules hold: `#` and `!` begin comments; `=`, `:` or a space ends the key; a backslash
//! escapes, or continues the line; the last of a repeated key wins. Beyond them, a byte order mark
//! and spaces at the end of a line are ignored.

use std::str::Chars;

use crate::Overrides;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct PropertiesError {
    /// Counted from 1. For a continued line, where it begins.
    pub line: usize,
    pub problem: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("a value has no name; write NAME=VALUE")]
    NoName,
    #[error("\\u must be followed by the four hex digits of a character; for a plain backslash, write two")]
    BadUnicodeEscape,
    #[error("this is not a text file; save it as UTF-8")]
    NotText,
}

/// Reads a file's contents: UTF-8, UTF-16 with a byte order mark, or else Latin-1 as Java assumes.
pub fn parse(contents: impl AsRef<[u8]>) -> Result<Overrides, PropertiesError> {
    let text = decode(contents.as_ref()).replace("\r\n", "\n");
    let mut lines = (1..).zip(text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim));
    let mut properties = Overrides::new();
    while let Some((line, mut last)) = lines.next() {
        if last.is_empty() || last.starts_with(['#', '!']) {
            continue;
        }
        let mut entry = String::new();
        while ends_in_escape(last) {
            entry.push_str(&last[..last.len() - 1]);
            last = lines.next().map_or("", |(_, next)| next);
        }
        entry.push_str(last);
        if !entry.is_empty() {
            let (name, value) = parse_entry(entry.trim_end()).map_err(|problem| PropertiesError { line, problem })?;
            properties.insert(name, value);
        }
    }
    Ok(properties)
}

fn decode(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => str::from_utf8(bytes).map_or_else(|_| bytes.iter().copied().map(char::from).collect(), str::to_owned),
    }
}

fn ends_in_escape(line: &str) -> bool {
    line.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1
}

fn parse_entry(entry: &str) -> Result<(String, String), Problem> {
    if entry.contains('\0') {
        return Err(Problem::NotText);
    }
    let mut escaped = false;
    let name_end = entry.find(|character: char| {
        let ends = !escaped && (matches!(character, '=' | ':') || character.is_whitespace());
        escaped = !escaped && character == '\\';
        ends
    });
    let (name, rest) = entry.split_at(name_end.unwrap_or(entry.len()));
    if name.is_empty() {
        return Err(Problem::NoName);
    }
    let rest = rest.trim_start();
    Ok((unescape(name)?, unescape(rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start())?))
}

fn unescape(text: &str) -> Result<String, Problem> {
    // Escapes are UTF-16 units, so one character may take two of them.
    let mut units = Vec::new();
    let mut characters = text.chars();
    while let Some(mut character) = characters.next() {
        if character == '\\' {
            character = match characters.next() {
                Some('u') => {
                    units.push(hex_unit(&mut characters).ok_or(Problem::BadUnicodeEscape)?);
                    continue;
                }
                Some('t') => '\t',
                Some('n') => '\n',
                Some('r') => '\r',
                Some('f') => '\x0c',
                Some(other) => other,
                None => break,
            };
        }
        units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).or(Err(Problem::BadUnicodeEscape))
}

fn hex_unit(characters: &mut Chars<'_>) -> Option<u16> {
    (0..4).try_fold(0, |unit, _| Some(unit << 4 | u16::try_from(characters.next()?.to_digit(16)?).ok()?))
}
