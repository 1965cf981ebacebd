//! The builtins that pick or order lines: `head`, `tail`, `sort`, `uniq` and `cut`.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::ops::RangeInclusive;

use bytes::Bytes;

use super::job::{Fail, Job, Source, may_hold, or};

#[derive(clap::Args)]
pub(in crate::terminal) struct Head {
    /// How many lines; -3 is short for -n 3
    #[arg(short = 'n', long, value_name = "N", default_value = "10")]
    lines: u64,
    /// So many bytes instead
    #[arg(short = 'c', long, value_name = "N")]
    bytes: Option<u64>,
    paths: Vec<String>,
}

impl Head {
    pub(super) async fn run(&self, job: &mut Job<'_>) -> Result<(), Fail> {
        for (index, path) in or(&self.paths, "-").into_iter().enumerate() {
            let Some(mut source) = titled(job, path, index, self.paths.len()).await? else { continue };
            let mut left = self.bytes.unwrap_or(self.lines);
            while left > 0
                && let Some(chunk) = source.chunk().await?
            {
                job.print(&chunk[..advance(&chunk, &mut left, self.bytes.is_some())]).await?;
            }
        }
        Ok(())
    }
}

/// Opens a file, and prints its name if it is one of several.
async fn titled(job: &mut Job<'_>, path: &str, index: usize, of: usize) -> Result<Option<Source>, Fail> {
    let source = job.open(path).await;
    if source.is_some() && of > 1 {
        job.print(format!("{}==> {path} <==\n", if index > 0 { "\n" } else { "" })).await?;
    }
    Ok(source)
}

/// Counts off up to `left` lines or bytes, and returns where in `chunk` they end.
fn advance(chunk: &[u8], left: &mut u64, in_bytes: bool) -> usize {
    let mut end = 0;
    while *left > 0 && end < chunk.len() {
        *left -= u64::from(in_bytes || chunk[end] == b'\n');
        end += 1;
    }
    end
}

#[derive(clap::Args)]
pub(in crate::terminal) struct Tail {
    /// How many lines, or with +N from which line on; -3 is short for -n 3
    #[arg(short = 'n', long, value_name = "N", default_value = "10", value_parser = extent)]
    lines: Extent,
    /// The same in bytes
    #[arg(short = 'c', long, value_name = "N", value_parser = extent)]
    bytes: Option<Extent>,
    paths: Vec<String>,
}

#[derive(Clone, Copy)]
enum Extent {
    Last(u64),
    After(u64),
}

fn extent(text: &str) -> Result<Extent, &'static str> {
    let number: u64 = text.parse().map_err(|_| "write a number, as in 5 or +2")?;
    Ok(if text.starts_with('+') { Extent::After(number.saturating_sub(1)) } else { Extent::Last(number) })
}

impl Tail {
    pub(super) async fn run(&self, job: &mut Job<'_>) -> Result<(), Fail> {
        let in_bytes = self.bytes.is_some();
        for (index, path) in or(&self.paths, "-").into_iter().enumerate() {
            let Some(mut source) = titled(job, path, index, self.paths.len()).await? else { continue };
            match self.bytes.unwrap_or(self.lines) {
                Extent::Last(count) => job.print(last(source, count, in_bytes).await?).await?,
                Extent::After(mut left) => {
                    while let Some(chunk) = source.chunk().await? {
                        job.print(&chunk[advance(&chunk, &mut left, in_bytes)..]).await?;
                    }
                }
            }
        }
        Ok(())
    }
}

async fn last(mut source: Source, count: u64, in_bytes: bool) -> Result<Vec<u8>, String> {
    let (mut kept, mut units, mut bytes) = (VecDeque::<(Bytes, u64)>::new(), 0, 0);
    while let Some(chunk) = source.chunk().await? {
        let within = chunk.iter().filter(|&&byte| in_bytes || byte == b'\n').count() as u64;
        (units, bytes) = (units + within, bytes + chunk.len());
        kept.push_back((chunk, within));
        while let Some((old, within)) = kept.pop_front_if(|(_, within)| units - *within > count) {
            (units, bytes) = (units - within, bytes - old.len());
        }
        may_hold(bytes)?;
    }
    let mut all = Vec::from_iter(kept.into_iter().map(|(chunk, _)| chunk)).concat();
    let unfinished = !in_bytes && all.last().is_some_and(|&byte| byte != b'\n');
    let start = advance(&all, &mut (units + u64::from(unfinished)).saturating_sub(count), in_bytes);
    Ok(all.split_off(start))
}

#[derive(clap::Args)]
pub(in crate::terminal) struct Sort {
    /// By the number at the start
    #[arg(short, long)]
    numeric_sort: bool,
    /// In the opposite order
    #[arg(short, long)]
    reverse: bool,
    /// Only the first of those that compare equal
    #[arg(short, long)]
    unique: bool,
    /// Keep the order of those that compare equal
    #[arg(short, long)]
    stable: bool,
    /// By the fields from N on, or N to M; a final n means by number
    #[arg(short, long, value_name = "N[,M]", value_parser = key)]
    key: Option<(RangeInclusive<usize>, bool)>,
    /// What separates fields [default: spaces]
    #[arg(short = 't', long, value_name = "CHARACTER")]
    field_separator: Option<char>,
    paths: Vec<String>,
}

fn key(text: &str) -> Result<(RangeInclusive<usize>, bool), &'static str> {
    let fields = text.replace('n', "");
    let fields = if fields.contains(',') { fields.replace(',', "-") } else { fields + "-" };
    range(&fields).map(|range| (range, text.contains('n'))).map_err(|_| "write a field's number, as in 2, 2,2 or 2n")
}

impl Sort {
    pub(super) async fn run(&self, job: &mut Job<'_>) -> Result<(), Fail> {
        let (mut all, mut bytes) = (Vec::new(), 0);
        for path in or(&self.paths, "-") {
            let Some(mut source) = job.open(path).await else { continue };
            while let Some(lines) = source.lines().await? {
                bytes += lines.iter().map(|line| line.len() + size_of::<(f64, String, Bytes)>()).sum::<usize>();
                may_hold(bytes)?;
                all.extend(lines.into_iter().map(|line| (self.key_of(&line), line)));
            }
        }
        let by_key =
            |left: &(f64, String), right: &(f64, String)| left.0.total_cmp(&right.0).then(left.1.cmp(&right.1));
        all.sort_by(|left, right| {
            let tie = || if self.stable || self.unique { Ordering::Equal } else { left.1.cmp(&right.1) };
            let order = by_key(&left.0, &right.0).then_with(tie);
            if self.reverse { order.reverse() } else { order }
        });
        all.dedup_by(|later, earlier| self.unique && later.0 == earlier.0);
        job.print(Vec::from_iter(all.iter().flat_map(|(_, line)| [&line[..], b"\n"])).concat()).await
    }

    fn key_of(&self, line: &[u8]) -> (f64, String) {
        let line = String::from_utf8_lossy(line);
        let key = match (&self.key, self.field_separator) {
            (None, _) => line.into_owned(),
            (Some((fields, _)), Some(mark)) => pick(line.split(mark), std::slice::from_ref(fields)).join("\0"),
            (Some((fields, _)), None) => pick(line.split_whitespace(), std::slice::from_ref(fields)).join(" "),
        };
        if !self.numeric_sort && !matches!(self.key, Some((_, true))) {
            return (0.0, key);
        }
        let key = key.trim_start();
        let is_numeric = |&(at, c): &(usize, char)| c.is_ascii_digit() || c == '.' || (at == 0 && c == '-');
        (key[..key.char_indices().take_while(is_numeric).count()].parse().unwrap_or(0.0), String::new())
    }
}

#[derive(clap::Args)]
pub(in crate::terminal) struct Uniq {
    /// Say how often each came
    #[arg(short, long)]
    count: bool,
    /// Only those that came more than once
    #[arg(short = 'd', long)]
    repeated: bool,
    /// Only those that came once
    #[arg(short, long)]
    unique: bool,
    #[arg(value_name = "PATH", default_value = "-", hide_default_value = true)]
    paths: String,
}

impl Uniq {
    pub(super) async fn run(&self, job: &mut Job<'_>) -> Result<(), Fail> {
        let Some(mut source) = job.open(&self.paths).await else { return Ok(()) };
        let mut run: Option<(Bytes, u64)> = None;
        while let Some(lines) = source.lines().await? {
            let mut out = Vec::new();
            for line in lines {
                match &mut run {
                    Some((same, times)) if *same == line => *times += 1,
                    _ => out.extend(self.render(run.replace((line, 1)))),
                }
            }
            job.print(out).await?;
        }
        job.print(self.render(run)).await
    }

    fn render(&self, run: Option<(Bytes, u64)>) -> Vec<u8> {
        match run.filter(|&(_, times)| if times > 1 { !self.unique } else { !self.repeated }) {
            Some((line, times)) if self.count => [format!("{times:7} ").as_bytes(), &line, b"\n"].concat(),
            Some((line, _)) => [&line[..], b"\n"].concat(),
            None => Vec::new(),
        }
    }
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub(in crate::terminal) struct Cut {
    /// These fields, as in 2, 1,3 or 2-
    #[arg(short, long, group = "what", value_name = "LIST", value_delimiter = ',', value_parser = range)]
    #[arg(allow_hyphen_values = true)]
    fields: Vec<RangeInclusive<usize>>,
    /// These characters, as in 1-80
    #[arg(short, long, group = "what", value_name = "LIST", value_delimiter = ',', value_parser = range)]
    #[arg(allow_hyphen_values = true)]
    characters: Vec<RangeInclusive<usize>>,
    /// What separates fields [default: a tab]
    #[arg(short, long, value_name = "CHARACTER", default_value = "\t", hide_default_value = true)]
    delimiter: char,
    paths: Vec<String>,
}

fn range(text: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let end = |text: &str, default| if text.is_empty() { Some(default) } else { text.parse().ok() };
    let ends = end(first, 1).zip(end(last, usize::MAX)).filter(|&(first, last)| 0 < first && first <= last);
    ends.map(|(first, last)| first..=last).ok_or("count from 1, as in 2, 1-3 or 2-")
}

fn pick<T>(items: impl Iterator<Item = T>, ranges: &[RangeInclusive<usize>]) -> Vec<T> {
    let wanted = (1..).zip(items).filter(|(number, _)| ranges.iter().any(|range| range.contains(number)));
    wanted.map(|(_, item)| item).collect()
}

impl Cut {
    pub(super) async fn run(&self, job: &mut Job<'_>) -> Result<(), Fail> {
        for path in or(&self.paths, "-") {
            let Some(mut source) = job.open(path).await else { continue };
            while let Some(lines) = source.lines().await? {
                job.print(String::from_iter(lines.iter().map(|line| self.cut(&String::from_utf8_lossy(line)) + "\n")))
                    .await?;
            }
        }
        Ok(())
    }

    fn cut(&self, line: &str) -> String {
        if self.fields.is_empty() {
            String::from_iter(pick(line.chars(), &self.characters))
        } else if line.contains(self.delimiter) {
            pick(line.split(self.delimiter), &self.fields).join(&self.delimiter.to_string())
        } else {
            line.to_owned()
        }
    }
}
