//! Kafka's small text files.

use std::fmt::Display;

/// The lines that say something, without the space around them.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

/// A checkpoint: version 0, a count, and a line for each entry.
pub(crate) fn format_checkpoint(entries: impl ExactSizeIterator<Item = impl Display>) -> String {
    let head = format!("0\n{}\n", entries.len());
    entries.fold(head, |text, entry| text + &format!("{entry}\n"))
}

/// Reads a checkpoint whose entries have `N` fields. An empty file has no entries.
pub(crate) fn parse_checkpoint<T, const N: usize>(
    content: &[u8],
    parse_entry: impl Fn([&str; N]) -> Option<T>,
) -> Result<Vec<T>, String> {
    let text = tercet_text::decode(content).text;
    let mut lines = lines(&text);
    match lines.next() {
        None => return Ok(Vec::new()),
        Some("0") => {}
        Some(other) => return Err(format!("its version is {}, and only 0 is known", quote(other))),
    }
    let count: usize = lines.next().and_then(|line| line.parse().ok()).ok_or("no count follows its version")?;
    let parse_line = |line: &str| {
        let fields = line.split_whitespace().collect::<Vec<_>>().try_into().ok();
        fields.and_then(&parse_entry).ok_or_else(|| format!("the line {} is not an entry", quote(line)))
    };
    let entries = lines.map(parse_line).collect::<Result<Vec<T>, String>>()?;
    if entries.len() == count {
        Ok(entries)
    } else {
        Err(format!("it promises {count} entries but has {}", entries.len()))
    }
}

/// The value of the last line that reads `key=value` or `key: value`.
pub(crate) fn property<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let pairs = lines(text).filter_map(|line| line.split_once(['=', ':']));
    pairs.filter(|(name, _)| name.trim_end() == key).last().map(|(_, value)| value.trim_start())
}

/// The start of a line that may be any length, fit for a message.
fn quote(line: &str) -> String {
    format!("{:?}", line.chars().take(60).collect::<String>())
}
