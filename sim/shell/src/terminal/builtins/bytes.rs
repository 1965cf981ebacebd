//! The builtins that take their input as bytes: `cat`, `xxd`, `cksum` and `wc`.

use std::fmt::Write;

use super::job::{Fail, Job, or};

pub(super) async fn cat(paths: &[String], job: &mut Job<'_>) -> Result<(), Fail> {
    for path in or(paths, "-") {
        let Some(mut source) = job.open(path).await else { continue };
        while let Some(chunk) = source.chunk().await? {
            job.print(chunk).await?;
        }
    }
    Ok(())
}

#[derive(clap::Args)]
pub(in crate::terminal) struct Xxd {
    /// Stop after so many bytes
    #[arg(short, value_name = "N", value_parser = number)]
    length: Option<u64>,
    /// Start at this byte
    #[arg(short, value_name = "N", default_value = "0", value_parser = number)]
    seek: u64,
    /// Bytes to a line
    #[arg(short, value_name = "N", default_value = "16", value_parser = clap::value_parser!(u8).range(1..))]
    columns: u8,
    /// Bytes to a group
    #[arg(short, value_name = "N", default_value = "2", value_parser = clap::value_parser!(u8).range(1..))]
    group: u8,
    #[arg(value_name = "PATH", default_value = "-", hide_default_value = true)]
    paths: String,
}

impl Xxd {
    pub(super) async fn run(&self, job: &mut Job<'_>) -> Result<(), Fail> {
        let Some(mut source) = job.open(&self.paths).await else { return Ok(()) };
        let (mut skip, mut left, mut position) = (self.seek, self.length.unwrap_or(u64::MAX), self.seek);
        let (columns, mut pending) = (usize::from(self.columns), Vec::new());
        while left > 0
            && let Some(chunk) = source.chunk().await?
        {
            let skipped = skip.min(chunk.len() as u64);
            let taken = left.min(chunk.len() as u64 - skipped);
            pending.extend_from_slice(&chunk[skipped as usize..][..taken as usize]);
            (skip, left) = (skip - skipped, left - taken);
            let whole = Vec::from_iter(pending.drain(..pending.len() / columns * columns));
            job.print(self.rows(&whole, &mut position)).await?;
        }
        job.print(self.rows(&pending, &mut position)).await
    }

    fn rows(&self, bytes: &[u8], position: &mut u64) -> String {
        let (columns, group, mut text) = (usize::from(self.columns), usize::from(self.group), String::new());
        for row in bytes.chunks(columns) {
            let _ = write!(text, "{position:08x}:");
            for index in 0..columns {
                let gap = if index % group == 0 { " " } else { "" };
                let _ = match row.get(index) {
                    Some(byte) => write!(text, "{gap}{byte:02x}"),
                    None => write!(text, "{gap}  "),
                };
            }
            text.push_str("  ");
            text.extend(row.iter().map(|&byte| if matches!(byte, b' '..=b'~') { char::from(byte) } else { '.' }));
            text.push('\n');
            *position += row.len() as u64;
        }
        text
    }
}

fn number(text: &str) -> Result<u64, &'static str> {
    let parsed = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16));
    parsed.map_err(|_| "write a number, as in 61 or 0x3d")
}

/// The CRC of POSIX, which is not the one in a record batch.
const CRC_TABLE: [u32; 256] = {
    let (mut table, mut index) = ([0; 256], 0);
    while index < 256 {
        let (mut crc, mut bit) = ((index as u32) << 24, 0);
        while bit < 8 {
            crc = (crc << 1) ^ if crc >> 31 == 1 { 0x04c1_1db7 } else { 0 };
            bit += 1;
        }
        table[index] = crc;
        index += 1;
    }
    table
};

pub(super) async fn cksum(paths: &[String], job: &mut Job<'_>) -> Result<(), Fail> {
    let add = |crc: u32, byte: &u8| (crc << 8) ^ CRC_TABLE[usize::from((crc >> 24) as u8 ^ byte)];
    for path in or(paths, "-") {
        let Some(mut source) = job.open(path).await else { continue };
        let (mut crc, mut size) = (0, 0_u64);
        while let Some(chunk) = source.chunk().await? {
            (crc, size) = (chunk.iter().fold(crc, add), size + chunk.len() as u64);
        }
        crc = !size.to_le_bytes()[..8 - size.leading_zeros() as usize / 8].iter().fold(crc, add);
        job.print(if paths.is_empty() { format!("{crc} {size}\n") } else { format!("{crc} {size} {path}\n") }).await?;
    }
    Ok(())
}

#[derive(clap::Args)]
pub(in crate::terminal) struct Wc {
    /// Count lines
    #[arg(short, long)]
    lines: bool,
    /// Count words
    #[arg(short, long)]
    words: bool,
    /// Count bytes
    #[arg(short = 'c', long)]
    bytes: bool,
    paths: Vec<String>,
}

impl Wc {
    pub(super) async fn run(&self, job: &mut Job<'_>) -> Result<(), Fail> {
        let (mut rows, mut total) = (Vec::new(), [0_u64; 3]);
        for path in or(&self.paths, "-") {
            let Some(mut source) = job.open(path).await else { continue };
            let (mut counts, mut in_word) = ([0; 3], false);
            while let Some(chunk) = source.chunk().await? {
                for byte in &chunk {
                    let was_in_word = std::mem::replace(&mut in_word, !byte.is_ascii_whitespace());
                    counts[0] += u64::from(*byte == b'\n');
                    counts[1] += u64::from(in_word && !was_in_word);
                }
                counts[2] += chunk.len() as u64;
            }
            total = [0, 1, 2].map(|index| total[index] + counts[index]);
            rows.push((counts, if self.paths.is_empty() { "" } else { path }));
        }
        rows.extend((self.paths.len() > 1).then_some((total, "total")));
        let asked = [self.lines, self.words, self.bytes];
        let shown = Vec::from_iter((0..3).filter(|&index| asked[index] || asked == [false; 3]));
        let width = match (shown.len(), self.paths.len()) {
            (1, 0 | 1) => 0,
            (_, 0) => 7,
            _ => total[2].to_string().len(),
        };
        for (counts, name) in rows {
            let counts = String::from_iter(shown.iter().map(|&index| format!("{:width$} ", counts[index])));
            job.print((counts + name).trim_end().to_owned() + "\n").await?;
        }
        Ok(())
    }
}
