//! Columns, as Kafka's tools print them with `%-15s`.

/// How wide a column is padded.
#[derive(Clone, Copy)]
pub enum Width {
    /// A longer cell pushes the rest of its row along.
    Fixed(usize),
    /// As wide as the longest cell below the heading, and at least this.
    Fit(usize),
}

/// A line for the headings and one for each row, with a space between columns.
pub fn lines(columns: &[(&str, Width)], rows: &[Vec<String>]) -> String {
    let widths = Vec::from_iter(columns.iter().enumerate().map(|(column, (_, width))| match *width {
        Width::Fixed(width) => width,
        Width::Fit(least) => {
            rows.iter().filter_map(|row| row.get(column)).map(|cell| length(cell)).fold(least, usize::max)
        }
    }));
    let headings = Vec::from_iter(columns.iter().map(|(heading, _)| (*heading).to_owned()));
    let line = |row: &Vec<String>| {
        Vec::from_iter(row.iter().zip(&widths).map(|(cell, &width)| pad(cell, width))).join(" ") + "\n"
    };
    std::iter::once(&headings).chain(rows).map(line).collect()
}

/// Every cell padded to its column's width, and followed by a tab. The headings are the first row.
pub fn tabbed<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> String {
    let widths: [usize; COLUMNS] =
        std::array::from_fn(|column| rows.iter().map(|row| length(&row[column])).max().unwrap_or(0));
    let cell = |(text, &width): (&String, &usize)| pad(text, width) + "\t";
    rows.iter().map(|row| row.iter().zip(&widths).map(cell).collect::<String>() + "\n").collect()
}

pub fn pad(text: &str, width: usize) -> String {
    text.to_owned() + &" ".repeat(width.saturating_sub(length(text)))
}

/// As Java counts.
pub fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

/// The items, with `separator` between them.
pub fn join(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(separator)
}
