//! `ls`, `tree` and `du`. They print the same for the same files on either host.

use std::cmp::Reverse;
use std::time::{Duration, UNIX_EPOCH};

use tercet_host::disk::Stat;

use super::job::{Fail, Job, or};
use crate::terminal::files::{Files, join};

/// A log root is two deep, so only what someone else put there is cut off.
const DEPTH_MAX: usize = 32;
/// What most file systems report.
const DIRECTORY_BYTES: u64 = 4096;
const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

type Entry = (String, Stat);

#[derive(clap::Args)]
pub(in crate::terminal) struct Ls {
    /// With sizes, and times in UTC
    #[arg(short)]
    long: bool,
    /// Also names that begin with a dot
    #[arg(short, long)]
    all: bool,
    /// As -a, without . and ..
    #[arg(short = 'A', long)]
    almost_all: bool,
    /// Sizes as in 1.2K and 10M
    #[arg(short, long)]
    human_readable: bool,
    /// One name to a line
    #[arg(short = '1')]
    one: bool,
    /// A directory itself, not what it holds
    #[arg(short, long)]
    directory: bool,
    /// Subdirectories too
    #[arg(short = 'R', long)]
    recursive: bool,
    /// Newest first
    #[arg(short)]
    time: bool,
    /// Largest first
    #[arg(short = 'S')]
    size: bool,
    /// In the opposite order
    #[arg(short, long)]
    reverse: bool,
    paths: Vec<String>,
}

impl Ls {
    pub(super) async fn run(&self, job: &mut Job<'_>) -> Result<(), Fail> {
        let (dirs, files): (Vec<_>, _) =
            found(&self.paths, job, 2).await.into_iter().partition(|(_, stat)| stat.is_dir && !self.directory);
        let mut gap = if files.is_empty() { "" } else { "\n" };
        job.print(self.render(&self.sorted(files), job.look.columns)).await?;
        let mut waiting = Vec::from_iter(self.sorted(dirs).into_iter().rev().map(|(dir, _)| dir));
        while let Some(dir) = waiting.pop() {
            let listed = job.files.entries(&dir, self.all || self.almost_all);
            let mut entries = listed.map_err(|error| format!("{dir}: {error}"))?;
            if self.recursive {
                let inner = self.sorted(entries.clone()).into_iter().rev().filter(|(_, stat)| stat.is_dir);
                waiting.extend(inner.map(|(name, _)| join(&dir, &name)));
            }
            let mut text = std::mem::replace(&mut gap, "\n").to_owned();
            if self.paths.len() > 1 || self.recursive {
                text += &format!("{dir}:\n");
            }
            if self.long {
                let bytes: u64 = entries.iter().map(|(name, stat)| in_use(&job.files, &join(&dir, name), stat)).sum();
                let total = if self.human_readable { human(bytes, 10) } else { bytes.div_ceil(1024).to_string() };
                text += &format!("total {total}\n");
            }
            let dots = [".", ".."].into_iter().filter(|_| self.all);
            entries.extend(dots.filter_map(|name| Some((name.to_owned(), job.files.about(join(&dir, name)).ok()?))));
            job.print(text + &self.render(&self.sorted(entries), job.look.columns)).await?;
        }
        Ok(())
    }

    fn sorted(&self, mut entries: Vec<Entry>) -> Vec<Entry> {
        entries.sort_by_cached_key(|(name, stat)| {
            (Reverse((self.size.then(|| size(stat)), self.time.then_some(stat.modified_ms))), name.clone())
        });
        if self.reverse {
            entries.reverse();
        }
        entries
    }

    fn render(&self, entries: &[Entry], columns: Option<u16>) -> String {
        if !self.long {
            let names = Vec::from_iter(entries.iter().map(|(name, _)| name.as_str()));
            return in_columns(&names, columns.filter(|_| !self.one).map_or(0, usize::from));
        }
        let shown = |stat| if self.human_readable { human(size(stat), 10) } else { size(stat).to_string() };
        let width = entries.iter().map(|(_, stat)| shown(stat).len()).max().unwrap_or(0);
        let mut text = String::new();
        for (name, stat) in entries {
            let mode = if stat.is_dir { "drwxr-xr-x 2" } else { "-rw-r--r-- 1" };
            text += &format!("{mode} kafka kafka {:>width$} {} {name}\n", shown(stat), date(stat.modified_ms));
        }
        text
    }
}

/// The paths that exist, or the current directory if none was named. A missing one makes `code` the exit code.
async fn found(paths: &[String], job: &mut Job<'_>, code: u8) -> Vec<Entry> {
    let mut found = Vec::new();
    for path in or(paths, ".") {
        match job.files.about(path) {
            Ok(stat) => found.push((path.to_owned(), stat)),
            Err(error) => {
                job.complain(format!("cannot access '{path}': {error}")).await;
                job.code = code;
            }
        }
    }
    found
}

fn in_columns(names: &[&str], screen: usize) -> String {
    let width = names.iter().map(|name| name.chars().count() + 2).max().unwrap_or(1);
    let rows = names.len().div_ceil((screen / width).max(1));
    let row = |row| {
        let cells = names.iter().skip(row).step_by(rows).map(|name| format!("{name:width$}"));
        String::from_iter(cells).trim_end().to_owned() + "\n"
    };
    (0..rows).map(row).collect()
}

fn size(stat: &Stat) -> u64 {
    if stat.is_dir { DIRECTORY_BYTES } else { stat.size }
}

/// Rounded up, as GNU's tools do, with a decimal below `decimal_below` units.
fn human(bytes: u64, decimal_below: u128) -> String {
    let power = bytes.max(1).ilog(1024);
    let Some(unit) = " KMGTPE".chars().nth(power as usize).filter(|_| power > 0) else { return bytes.to_string() };
    let tenths = (u128::from(bytes) * 10).div_ceil(1024_u128.pow(power));
    if tenths < decimal_below * 10 {
        format!("{}.{}{unit}", tenths / 10, tenths % 10)
    } else {
        format!("{}{unit}", tenths.div_ceil(10))
    }
}

fn date(wall_ms: i64) -> String {
    const YEAR_9999_MS: i64 = 253_402_300_799_000;
    let time = UNIX_EPOCH + Duration::from_millis(wall_ms.clamp(0, YEAR_9999_MS) as u64);
    let stamp = humantime::format_rfc3339_seconds(time).to_string();
    let month = stamp[5..7].parse::<usize>().ok().and_then(|month| MONTHS.get(month - 1)).unwrap_or(&"");
    format!("{month} {:>2} {}", stamp[8..10].trim_start_matches('0'), &stamp[11..16])
}

/// A file's size, but for an index only that of its entries. A real disk would count whole blocks, which hide
/// a difference of a few records and vary with the file system.
fn in_use(files: &Files, path: &str, stat: &Stat) -> u64 {
    const STEP: usize = 24 << 10;
    let entry_bytes = match path.split('.').rev().find(|suffix| !matches!(*suffix, "deleted" | "cleaned" | "swap")) {
        _ if stat.is_dir => return 0,
        Some("index") => 8,
        Some("timeindex") => 12,
        _ => return stat.size,
    };
    let (Ok(file), mut used) = (files.file(path), 0) else { return 0 };
    while let Ok(bytes) = file.read_at(used, STEP) {
        let entries = bytes.chunks(entry_bytes).take_while(|entry| entry.iter().any(|&byte| byte != 0));
        let filled: usize = entries.map(<[u8]>::len).sum();
        used += filled as u64;
        if filled < STEP {
            break;
        }
    }
    used
}

#[derive(clap::Args)]
pub(in crate::terminal) struct Tree {
    /// Also names that begin with a dot
    #[arg(short)]
    all: bool,
    /// Only directories
    #[arg(short)]
    directories: bool,
    /// With sizes in bytes
    #[arg(short)]
    sizes: bool,
    /// With sizes as in 1.2K and 10M
    #[arg(short)]
    human_readable: bool,
    /// Go only so deep
    #[arg(short = 'L', value_name = "N", default_value_t = DEPTH_MAX, hide_default_value = true)]
    levels: usize,
    paths: Vec<String>,
}

#[derive(Default)]
struct Drawing {
    text: String,
    dirs: u64,
    files: u64,
}

impl Tree {
    pub(super) async fn run(&self, job: &mut Job<'_>) -> Result<(), Fail> {
        let mut drawing = Drawing::default();
        for (path, stat) in found(&self.paths, job, 2).await {
            drawing.text += &format!("{path}\n");
            drawing.files += u64::from(!stat.is_dir);
            self.draw(&job.files, &path, "", self.levels.min(DEPTH_MAX), &mut drawing);
            job.print(std::mem::take(&mut drawing.text)).await?;
        }
        let Drawing { dirs, files, .. } = drawing;
        let dirs = format!("{dirs} director{}", if dirs == 1 { "y" } else { "ies" });
        job.print(format!("\n{dirs}, {}\n", tercet_text::counted(files, "file"))).await
    }

    fn draw(&self, files: &Files, dir: &str, indent: &str, levels: usize, drawing: &mut Drawing) {
        let mut entries = files.entries(dir, self.all).unwrap_or_default();
        entries.retain(|(_, stat)| levels > 0 && (stat.is_dir || !self.directories));
        for (index, (name, stat)) in entries.iter().enumerate() {
            let (branch, below) =
                if index + 1 == entries.len() { ("└── ", "    ") } else { ("├── ", "│   ") };
            let size = match (self.human_readable, self.sizes) {
                (true, _) => format!("[{:>4}]  ", human(size(stat), 10)),
                (false, true) => format!("[{:>11}]  ", size(stat)),
                (false, false) => String::new(),
            };
            drawing.text += &format!("{indent}{branch}{size}{name}\n");
            if stat.is_dir {
                drawing.dirs += 1;
                self.draw(files, &join(dir, name), &format!("{indent}{below}"), levels - 1, drawing);
            } else {
                drawing.files += 1;
            }
        }
    }
}

#[derive(clap::Args)]
pub(in crate::terminal) struct Du {
    /// Only a total for each path
    #[arg(short, long)]
    summarize: bool,
    /// Sizes as in 1.2K and 10.0M
    #[arg(short, long)]
    human_readable: bool,
    /// Sizes in bytes, which is the default
    #[arg(short, long)]
    bytes: bool,
    /// Sizes in KiB
    #[arg(short, conflicts_with = "bytes")]
    kibibytes: bool,
    /// Files as well as directories
    #[arg(short, long)]
    all: bool,
    /// End with a grand total
    #[arg(short = 'c', long)]
    total: bool,
    /// Print only so deep
    #[arg(short = 'd', long, value_name = "N")]
    max_depth: Option<usize>,
    paths: Vec<String>,
}

impl Du {
    pub(super) async fn run(&self, job: &mut Job<'_>) -> Result<(), Fail> {
        let mut total = 0;
        for (path, stat) in found(&self.paths, job, 1).await {
            let mut text = String::new();
            total += self.add_up(&job.files, &path, &stat, 0, &mut text);
            job.print(text).await?;
        }
        if self.total { job.print(self.line(total, "total")).await } else { Ok(()) }
    }

    fn add_up(&self, files: &Files, path: &str, stat: &Stat, depth: usize, text: &mut String) -> u64 {
        let mut bytes = in_use(files, path, stat);
        if stat.is_dir && depth < DEPTH_MAX {
            for (name, inner) in files.entries(path, true).unwrap_or_default() {
                bytes += self.add_up(files, &join(path, &name), &inner, depth + 1, text);
            }
        }
        let is_wanted = (stat.is_dir || self.all) && !self.summarize && self.max_depth.is_none_or(|max| depth <= max);
        if depth == 0 || is_wanted {
            *text += &self.line(bytes, path);
        }
        bytes
    }

    fn line(&self, bytes: u64, path: &str) -> String {
        match (self.human_readable, self.kibibytes) {
            // Always with a decimal, so that one record more shows in anything under a MiB.
            (true, _) => format!("{}\t{path}\n", human(bytes, 1025)),
            (false, true) => format!("{}\t{path}\n", bytes.div_ceil(1024)),
            (false, false) => format!("{bytes}\t{path}\n"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_dates_read_as_in_ls() {
        let sizes = [0, 1023, 1024, 1025, 10_239, 10_485_756, u64::MAX].map(|bytes| human(bytes, 10));
        assert_eq!(sizes, ["0", "1023", "1.0K", "1.1K", "10K", "10M", "16E"]);
        assert_eq!([1_767_225_660_000, -1, i64::MAX].map(date), ["Jan  1 00:01", "Jan  1 00:00", "Dec 31 23:59"]);
    }
}
