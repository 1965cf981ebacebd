//! Text that is coloured on a terminal and plain elsewhere.

use anstyle::{AnsiColor, Style};
use tercet_admin::Console;
use tercet_ids::BrokerId;
use tercet_proto::events::list;
use tercet_text::printable;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const LEADING: Style = AnsiColor::Cyan.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const BEHIND: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// What standard output can show. The default is plain ASCII of any width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Look {
    /// `None` unless it is a terminal.
    pub columns: Option<u16>,
    pub colour: bool,
}

impl Look {
    /// For this process's own console, minding `NO_COLOR` and `TERM`.
    pub fn from_environment(console: &Console) -> Self {
        let columns = console.stdout.width().filter(|_| std::env::var_os("TERM").is_none_or(|term| term != "dumb"));
        Self { columns, colour: columns.is_some() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) }
    }

    pub fn render(self, lines: &[Line]) -> String {
        let mut text = String::new();
        for Line(spans) in lines {
            for (style, span) in spans {
                match self.colour && !span.trim().is_empty() {
                    true => text.push_str(&format!("{style}{span}{style:#}")),
                    false => text.push_str(span),
                }
            }
            text.truncate(text.trim_end_matches(' ').len());
            text.push('\n');
        }
        text
    }
}

/// A line in styled pieces, so that its width is known without its escape codes.
#[derive(Clone, Debug, Default)]
pub struct Line(Vec<(Style, String)>);

impl Line {
    pub fn new(style: Style, text: impl ToString) -> Self {
        Self::default().then(style, text)
    }

    #[must_use]
    pub fn then(mut self, style: Style, text: impl ToString) -> Self {
        self.0.push((style, printable(&text.to_string())));
        self
    }

    #[must_use]
    pub fn join(mut self, other: Line) -> Self {
        self.0.extend(other.0);
        self
    }

    pub(super) fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.chars().count()).sum()
    }

    #[must_use]
    pub(super) fn padded_to(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width());
        self.then(PLAIN, " ".repeat(missing))
    }
}

/// Rows under headings, each column as wide as its widest cell.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<Line>>) -> Vec<Line> {
    let headings = headings.iter().map(|heading| Line::new(FAINT, heading)).collect();
    let rows: Vec<Vec<Line>> = std::iter::once(headings).chain(rows).collect();
    let width = |column| rows.iter().filter_map(|row| row.get(column)).map(Line::width).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    let line = |row: Vec<Line>| {
        row.into_iter().zip(&widths).fold(Line::default(), |line, (cell, width)| line.join(cell.padded_to(width + 2)))
    };
    rows.into_iter().map(line).collect()
}

/// `text` after `lead`, wrapped so that later lines begin under its first word.
pub fn hanging(lead: Line, style: Style, text: &str, columns: usize) -> Vec<Line> {
    const ROOM_MIN: usize = 24;
    let (indent, mut lead) = (lead.width(), Some(lead));
    let room = columns.saturating_sub(indent).max(ROOM_MIN);
    let mut rows: Vec<String> = Vec::new();
    for word in text.split(' ').filter(|word| !word.is_empty()).map(printable) {
        match rows.last_mut() {
            Some(row) if row.chars().count() + 1 + word.chars().count() <= room => *row += &format!(" {word}"),
            _ => rows.push(word),
        }
    }
    rows.into_iter().map(|row| lead.take().unwrap_or_default().padded_to(indent).then(style, row)).collect()
}

/// The values under each key, with the keys in the order in which they first came.
pub fn grouped<K: PartialEq, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut groups: Vec<(K, Vec<V>)> = Vec::new();
    for (key, value) in pairs {
        match groups.iter_mut().rfind(|(known, _)| *known == key) {
            Some((_, values)) => values.push(value),
            None => groups.push((key, vec![value])),
        }
    }
    groups
}

/// `broker 3`, `brokers 1,2`.
pub(super) fn brokers(ids: &[BrokerId]) -> String {
    let mut ids = ids.to_vec();
    ids.sort();
    format!("broker{} {}", if ids.len() == 1 { "" } else { "s" }, list(&ids))
}
