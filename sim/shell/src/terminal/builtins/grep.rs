//! `grep`.

use std::collections::VecDeque;

use bytes::Bytes;
use regex_lite::{Regex, RegexBuilder};

use super::job::{Fail, Job, Source, may_hold, or};

#[derive(clap::Args)]
pub(in crate::terminal) struct Grep {
    /// The lines that do not match
    #[arg(short = 'v', long)]
    invert_match: bool,
    /// Upper and lower case are alike
    #[arg(short, long)]
    ignore_case: bool,
    /// Only count the lines
    #[arg(short, long)]
    count: bool,
    /// | + ? ( ) { } are special without a backslash
    #[arg(short = 'E', long)]
    extended_regexp: bool,
    /// The pattern is plain text
    #[arg(short = 'F', long, conflicts_with = "extended_regexp")]
    fixed_strings: bool,
    /// Only the parts that match
    #[arg(short, long)]
    only_matching: bool,
    /// Match whole words
    #[arg(short, long)]
    word_regexp: bool,
    /// Match whole lines
    #[arg(short = 'x', long)]
    line_regexp: bool,
    /// Number the lines
    #[arg(short = 'n', long)]
    line_number: bool,
    /// Print nothing: the exit code says whether a line matched
    #[arg(short, long)]
    quiet: bool,
    /// Leave out the names of files
    #[arg(short = 'h', long)]
    no_filename: bool,
    /// Take binary files as text, which is the default
    #[arg(short = 'a', long)]
    text: bool,
    /// Stop after so many lines
    #[arg(short, long, value_name = "N")]
    max_count: Option<u64>,
    /// Also so many lines after each
    #[arg(short = 'A', long, value_name = "N")]
    after_context: Option<usize>,
    /// Also so many lines before each
    #[arg(short = 'B', long, value_name = "N")]
    before_context: Option<usize>,
    /// Also so many lines around each
    #[arg(short = 'C', long, value_name = "N")]
    context: Option<usize>,
    /// A pattern; it may be repeated, and may begin with a dash
    #[arg(short = 'e', long, value_name = "PATTERN", allow_hyphen_values = true)]
    regexp: Vec<String>,
    /// The pattern, unless -e gives it, and then the files
    #[arg(value_name = "PATTERN PATHS", required_unless_present = "regexp")]
    paths: Vec<String>,
}

impl Grep {
    fn patterns_and_paths(&self) -> (&[String], &[String]) {
        let split = self.paths.split_at_checked(1).filter(|_| self.regexp.is_empty());
        split.unwrap_or((&self.regexp, &self.paths))
    }

    pub(super) fn regex(&self) -> Result<Regex, String> {
        let one = |pattern: &String| match self.fixed_strings {
            true => regex_lite::escape(pattern),
            false if self.extended_regexp => pattern.clone(),
            false => extended(pattern),
        };
        let any = Vec::from_iter(self.patterns_and_paths().0.iter().map(one)).join("|");
        let pattern = match (self.line_regexp, self.word_regexp) {
            (true, _) => format!("^(?:{any})$"),
            (false, true) => format!(r"\b{{start-half}}(?:{any})\b{{end-half}}"),
            (false, false) => any,
        };
        let built = RegexBuilder::new(&pattern).case_insensitive(self.ignore_case).size_limit(1 << 18).build();
        built.map_err(|error| format!("the pattern is not valid ({error}), though -F would take it as plain text"))
    }

    pub(super) async fn run(&self, job: &mut Job<'_>) -> Result<(), Fail> {
        let (regex, (_, paths), mut matches) = (self.regex()?, self.patterns_and_paths(), 0);
        for path in or(paths, "-") {
            let Some(source) = job.open(path).await else { continue };
            let name = Some(path).filter(|_| paths.len() > 1 && !self.no_filename);
            let count = self.search(&regex, source, name, job).await?;
            if self.count && !self.quiet {
                job.print(format!("{}{count}\n", name.map(|name| format!("{name}:")).unwrap_or_default())).await?;
            }
            matches += count;
        }
        job.code = if job.code == 0 { u8::from(matches == 0) } else { 2 };
        Ok(())
    }

    async fn search(&self, regex: &Regex, mut source: Source, name: Option<&str>, job: &Job<'_>) -> Result<u64, Fail> {
        let around = |lines: Option<usize>| lines.or(self.context).filter(|_| !self.only_matching).unwrap_or(0);
        let (before, after) = (around(self.before_context), around(self.after_context));
        let most = if self.quiet { 1 } else { self.max_count.unwrap_or(u64::MAX) };
        let (mut count, mut number, mut owed, mut last_shown) = (0, 0_u64, 0, None);
        let (mut held, mut held_bytes) = (VecDeque::<(u64, Bytes)>::new(), 0);
        while (count < most || owed > 0)
            && let Some(lines) = source.lines().await?
        {
            let mut out = Vec::new();
            let mut show = |number: u64, mark: char, bytes: &[u8]| {
                if last_shown.replace(number).is_some_and(|last| last + 1 < number) && before.max(after) > 0 {
                    out.extend_from_slice(b"--\n");
                }
                let labels = name.map(str::to_owned).into_iter().chain(self.line_number.then(|| number.to_string()));
                labels.for_each(|label| out.extend(format!("{label}{mark}").bytes()));
                out.extend_from_slice(bytes);
                out.push(b'\n');
            };
            for line in lines {
                number += 1;
                let text = String::from_utf8_lossy(&line);
                if count < most && regex.is_match(&text) != self.invert_match {
                    (count, owed, held_bytes) = (count + 1, after, 0);
                    held.drain(..).for_each(|(number, line)| show(number, '-', &line));
                    if self.only_matching {
                        let parts = regex.find_iter(&text).filter(|part| !part.is_empty());
                        parts.for_each(|part| show(number, ':', part.as_str().as_bytes()));
                    } else {
                        show(number, ':', &line);
                    }
                } else if owed > 0 {
                    owed -= 1;
                    show(number, '-', &line);
                } else if before > 0 {
                    held_bytes += line.len() + 1;
                    held.push_back((number, line));
                    let dropped = held.drain(..held.len().saturating_sub(before));
                    held_bytes -= dropped.map(|(_, line)| line.len() + 1).sum::<usize>();
                    may_hold(held_bytes)?;
                }
            }
            if !self.count && !self.quiet {
                job.print(out).await?;
            }
        }
        Ok(count)
    }
}

/// A basic regular expression as an extended one: a backslash makes `|+?(){}` special, where there it makes them plain.
fn extended(basic: &str) -> String {
    let (mut pattern, mut rest) = (String::new(), basic.chars());
    while let Some(character) = rest.next() {
        let (is_escaped, character) = if character == '\\' { (true, rest.next()) } else { (false, Some(character)) };
        let is_swapped =
            character.is_some_and(|c| "|+?(){}".contains(c) || (c == '*' && pattern.is_empty() && !is_escaped));
        pattern.extend((is_escaped != is_swapped).then_some('\\').into_iter().chain(character));
    }
    pattern
}
