//! Reading values out of TOML so that every mistake has a line and a next step.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use tercet_text::{printable, units};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    /// Counts from 1.
    pub line: usize,
    pub message: String,
}

/// A value, with the key that it stands under and the file that it stands in.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    source: &'a Source<'a>,
    pub key: &'a str,
    pub value: &'a Spanned<DeValue<'a>>,
}

pub(crate) struct Source<'a> {
    pub text: &'a str,
    line_starts: Vec<usize>,
}

/// A table all of whose keys are known.
pub struct Fields<'a> {
    whole: Field<'a>,
    table: &'a DeTable<'a>,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, line_starts: [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect() }
    }

    pub fn line_at(&self, position: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= position)
    }

    pub fn root(&'a self, value: &'a Spanned<DeValue<'a>>) -> Field<'a> {
        Field { source: self, key: "the file", value }
    }
}

impl<'a> Field<'a> {
    pub fn line(self) -> usize {
        self.source.line_at(self.value.span().start)
    }

    pub fn mistake(self, message: impl fmt::Display) -> Mistake {
        Mistake { line: self.line(), message: message.to_string() }
    }

    pub fn is_not(self, wanted: &str) -> Mistake {
        self.mistake(format!("`{}` must be {wanted}", self.key))
    }

    pub fn text(self) -> Result<&'a str, Mistake> {
        self.value.get_ref().as_str().ok_or_else(|| self.is_not("a text in quotes"))
    }

    /// A text, as `parse` reads it.
    pub fn parsed<T, E: fmt::Display>(self, parse: impl FnOnce(&'a str) -> Result<T, E>) -> Result<T, Mistake> {
        parse(self.text()?.trim()).map_err(|problem| self.mistake(problem))
    }

    pub fn flag(self) -> Result<bool, Mistake> {
        self.value.get_ref().as_bool().ok_or_else(|| self.is_not("true or false, without quotes"))
    }

    pub fn integer(self) -> Option<i64> {
        self.value.get_ref().as_integer().and_then(|it| i64::from_str_radix(it.as_str(), it.radix()).ok())
    }

    pub fn number(self, range: RangeInclusive<u16>) -> Result<u16, Mistake> {
        let number = self.integer().and_then(|number| u16::try_from(number).ok()).filter(|it| range.contains(it));
        number.ok_or_else(|| self.is_not(&format!("a number from {} to {}", range.start(), range.end())))
    }

    pub fn duration(self, longest: Duration) -> Result<Duration, Mistake> {
        let duration = self.text().ok().and_then(|text| units::parse_duration(text.trim()).ok());
        let duration =
            duration.ok_or_else(|| self.is_not("a number and a unit in quotes, as in \"500ms\" or \"3s\""))?;
        if duration > longest { Err(self.is_not(&format!("{} at most", units::span(longest)))) } else { Ok(duration) }
    }

    /// The items of a list. Anything else counts as a list of one.
    pub fn items(self) -> Vec<Field<'a>> {
        match self.value.get_ref().as_array() {
            Some(items) => items.iter().map(|value| Field { value, ..self }).collect(),
            None => vec![self],
        }
    }

    /// The entries of a table in the order of the file, or `None` if this is no table.
    pub fn entries(self) -> Option<Vec<Field<'a>>> {
        let table = self.value.get_ref().as_table()?;
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        Some(entries.into_iter().map(|(key, value)| Field { key: key.get_ref(), value, ..self }).collect())
    }

    pub fn table(self, known: &[&str]) -> Result<Fields<'a>, Mistake> {
        let table = self.value.get_ref().as_table();
        let table = table.ok_or_else(|| self.is_not(&format!("a table, with keys from {}", known.join(", "))))?;
        let unknown = table.keys().filter(|key| !known.contains(&&**key.get_ref()));
        let Some(unknown) = unknown.min_by_key(|key| key.span().start) else {
            return Ok(Fields { whole: self, table });
        };
        let message =
            format!("unknown key `{}` in {}; {}", unknown.get_ref(), self.name(), suggest(unknown.get_ref(), known));
        Err(Mistake { line: self.source.line_at(unknown.span().start), message })
    }

    fn name(self) -> String {
        if self.key.contains(' ') { self.key.to_owned() } else { format!("`{}`", self.key) }
    }
}

impl<'a> Fields<'a> {
    pub fn get(&self, key: &'a str) -> Option<Field<'a>> {
        self.table.get(key).map(|value| Field { key, value, ..self.whole })
    }

    /// `example` is a value that would do.
    pub fn require(&self, key: &'a str, example: &str) -> Result<Field<'a>, Mistake> {
        let missing = || self.whole.mistake(format!("{} has no `{key}`; add {key} = {example}", self.whole.name()));
        self.get(key).ok_or_else(missing)
    }

    pub fn read<T>(
        &self,
        key: &'a str,
        read: impl FnOnce(Field<'a>) -> Result<T, Mistake>,
    ) -> Result<Option<T>, Mistake> {
        self.get(key).map(read).transpose()
    }

    /// False if it is missing.
    pub fn flag(&self, key: &'a str) -> Result<bool, Mistake> {
        Ok(self.read(key, Field::flag)?.unwrap_or_default())
    }

    /// Empty if it is missing.
    pub fn items(&self, key: &'a str) -> Vec<Field<'a>> {
        self.get(key).map(Field::items).unwrap_or_default()
    }

    /// Trimmed, and empty if it is missing.
    pub fn prose(&self, key: &'a str) -> Result<String, Mistake> {
        Ok(self.read(key, Field::text)?.unwrap_or_default().trim().to_owned())
    }
}

/// The nearest of the `known` words, or else all of them.
pub(crate) fn suggest(word: &str, known: &[&str]) -> String {
    match nearest(word, known.iter().copied()) {
        Some(key) => format!("did you mean `{key}`?"),
        None => format!("it takes {}", known.join(", ")),
    }
}

pub fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let scored =
        known.map(|candidate| (strsim::jaro_winkler(&word.to_lowercase(), &candidate.to_lowercase()), candidate));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.line, printable(&self.message))
    }
}
