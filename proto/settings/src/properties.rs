//! Java properties files, as people save them.
//!
//! Java's rules hold: `#` and `!` begin comments; `=`, `:` or a space ends the key; a backslash
//! escapes, or continues the line; the last of a repeated key wins. Beyond them, a byte order mark
//! and unescaped spaces at the end of a value are ignored, and any Unicode space counts as a space.

use std::collections::BTreeMap;
use std::str::Chars;

use tercet_text::Undecodable;

use crate::Overrides;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct PropertiesError {
    /// Counted from 1. For a mistake in a continued entry, where that begins.
    pub line: usize,
    pub problem: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("a value has no name; write NAME=VALUE")]
    NoName,
    #[error("\\u must be followed by the four hex digits of a character; for a plain backslash, write two")]
    BadUnicodeEscape,
    #[error(transparent)]
    Undecodable(#[from] Undecodable),
}

pub fn parse(contents: impl AsRef<[u8]>) -> Result<Overrides, PropertiesError> {
    Ok(parse_with_lines(contents)?.into_iter().map(|(name, (value, _))| (name, value)).collect())
}

/// Each value has the line on which it begins.
pub fn parse_with_lines(contents: impl AsRef<[u8]>) -> Result<BTreeMap<String, (String, usize)>, PropertiesError> {
    let file = tercet_text::decode(contents.as_ref());
    let mut lines = (1..).zip(file.text.lines().map(str::trim_start));
    let mut properties = BTreeMap::new();
    while let Some((line, mut last)) = lines.next() {
        // A lone backslash continues nothing, so the next line may still be a comment.
        if last.is_empty() || last == "\\" || last.starts_with(['#', '!']) {
            continue;
        }
        let check =
            |part, line| file.check(part, line).map_err(|error| PropertiesError { line, problem: error.into() });
        check(last, line)?;
        let mut entry = String::new();
        while ends_in_escape(last) {
            entry.push_str(&last[..last.len() - 1]);
            let (next_line, next) = lines.next().unwrap_or((line, ""));
            check(next, next_line)?;
            last = next;
        }
        entry.push_str(last);
        let entry = trim_unescaped_end(&entry);
        let (name, value) = parse_entry(entry).map_err(|problem| PropertiesError { line, problem })?;
        properties.insert(name, (value, line));
    }
    Ok(properties)
}

/// A file that [`parse`] and Java both read back. Java takes bytes for Latin-1, so all else is escaped.
pub fn write(properties: &Overrides) -> String {
    let escaped = |text: &str, special: &str| {
        let last = text.chars().count().saturating_sub(1);
        String::from_iter(text.chars().enumerate().map(|(place, letter)| match letter {
            '\n' => r"\n".to_owned(),
            _ if special.contains(letter) || letter == ' ' && [0, last].contains(&place) => format!(r"\{letter}"),
            ' '..='~' => letter.into(),
            _ => letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\u{unit:04x}")).collect(),
        }))
    };
    properties.iter().map(|(name, value)| format!("{}={}\n", escaped(name, r"\=: #!"), escaped(value, r"\"))).collect()
}

fn ends_in_escape(line: &str) -> bool {
    line.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1
}

fn trim_unescaped_end(entry: &str) -> &str {
    let trimmed = entry.trim_end();
    let escaped_space = entry[trimmed.len()..].chars().next().filter(|_| ends_in_escape(trimmed));
    &entry[..trimmed.len() + escaped_space.map_or(0, char::len_utf8)]
}

fn parse_entry(entry: &str) -> Result<(String, String), Problem> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, expected: &[(&str, &str)]) {
        let expected = Overrides::from_iter(expected.iter().map(|&(name, value)| (name.into(), value.into())));
        for line_end in ["\n", "\r\n", "\r"] {
            assert_eq!(parse(text.replace('\n', line_end)).unwrap(), expected, "{text:?} with {line_end:?}");
        }
    }

    #[test]
    fn an_escaped_space_at_the_end_of_a_line_is_a_space() {
        check("key.separator=\\ \nparse.key=true\n", &[("key.separator", " "), ("parse.key", "true")]);
        check("a=\\\t\nb=x\\ \\ ", &[("a", "\t"), ("b", "x  ")]);
        check("a=x\\ \\\n\nb\\ \n", &[("a", "x "), ("b ", "")]);
    }

    #[test]
    fn each_rule_reads_as_in_java() {
        check(
            "a=1\nb:2\nc 3\nd = = 4\ne\n\x0c f\t:\t5",
            &[("a", "1"), ("b", "2"), ("c", "3"), ("d", "= 4"), ("e", ""), ("f", "5")],
        );
        check("# one \\\na=1 # kept\n  ! two\na\\=\\:\\ b=2", &[("a", "1 # kept"), ("a=: b", "2")]);
        check("a=1, \\\n    2,\\\n#3\nb=\\\\\nc=4\\", &[("a", "1, 2,#3"), ("b", "\\"), ("c", "4")]);
        check("\\\n# a comment\n\\\na=1\na=2", &[("a", "2")]);
        check("a=\\t\\n\\r\\f\\q\\u00\\\n  e9\\ud83d\\ude00", &[("a", "\t\n\r\x0cqé😀")]);
    }

    #[test]
    fn a_byte_order_mark_and_stray_spaces_change_nothing() {
        check(
            "\u{feff}a=1  \n \t\nb=\\  \t\nc=\\\\ \nd\u{a0}=\u{a0}4",
            &[("a", "1"), ("b", " "), ("c", "\\"), ("d", "4")],
        );
    }

    #[test]
    fn a_byte_that_is_not_utf_8_is_refused_except_in_a_comment() {
        assert_eq!(parse(b"# caf\xe9\na=1"), parse("a=1"));
        assert_eq!(parse(b"a=1\nb=caf\xe9"), Err(PropertiesError { line: 2, problem: Undecodable { line: 2 }.into() }));
    }

    #[test]
    fn a_mistake_names_its_line() {
        for (text, problem) in [
            ("=1", Problem::NoName),
            ("a=C:\\users", Problem::BadUnicodeEscape),
            ("a=\0", Undecodable { line: 2 }.into()),
        ] {
            assert_eq!(parse(format!("first=\\ \n{text}")), Err(PropertiesError { line: 2, problem }));
        }
    }
}
