//! From the bytes of a TOML file to its fields.

use std::ops::Range;

use tercet_settings::Overrides;
use tercet_text::{Decoded, Undecodable};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::fields::{Field, Mistake, Source};

/// Calls `read` with the whole file, unless that has a `version` above `newest`.
pub fn read<T>(bytes: &[u8], newest: i64, read: impl FnOnce(Field<'_>) -> Result<T, Mistake>) -> Result<T, Mistake> {
    let file = tercet_text::decode(bytes);
    let source = Source::new(&file.text);
    let table = DeTable::parse(source.text).map_err(|error| {
        let line = source.line_at(error.span().map_or(0, |span| span.start));
        let text = file.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        let next = tercet_text::typing_hint(text).unwrap_or("look for a missing quote, comma or bracket");
        let message = match file.check(text, line) {
            Err(undecodable) => undecodable.to_string(),
            Ok(()) => format!("this is not TOML: {}; {next}", error.message().trim()),
        };
        Mistake { line, message }
    })?;
    let root = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
    check_strings(&file, &source, &root).map_err(|error| Mistake { line: error.line, message: error.to_string() })?;
    // Before the keys, since a later version may have others.
    check_version(source.root(&root), newest)?;
    read(source.root(&root))
}

/// Only a comment may hold a byte that did not decode.
fn check_strings(file: &Decoded, source: &Source<'_>, value: &Spanned<DeValue<'_>>) -> Result<(), Undecodable> {
    let check = |span: Range<usize>| file.check(&file.text[span.clone()], source.line_at(span.start));
    match value.get_ref() {
        DeValue::String(_) => check(value.span()),
        DeValue::Array(items) => items.iter().try_for_each(|item| check_strings(file, source, item)),
        DeValue::Table(table) => table
            .iter()
            .try_for_each(|(key, value)| check(key.span()).and_then(|()| check_strings(file, source, value))),
        _ => Ok(()),
    }
}

fn check_version(root: Field<'_>, newest: i64) -> Result<(), Mistake> {
    let Some(field) = root.entries().into_iter().flatten().find(|field| field.key == "version") else { return Ok(()) };
    match field.integer() {
        Some(version) if (1..=newest).contains(&version) => Ok(()),
        Some(later) if later > newest => {
            Err(field
                .mistake(format!("the file is of version {later}, and this Tercet reads {newest}; upgrade Tercet")))
        }
        _ => Err(field.is_not(&format!("the number {newest}"))),
    }
}

/// A table of Kafka's settings. Each is given to `check` by itself, so that a mistake has its line.
pub(crate) fn settings(
    table: Field<'_>,
    check: &dyn Fn(&str, &str) -> Result<(), String>,
) -> Result<Overrides, Mistake> {
    let mut found = Overrides::new();
    add_settings(table, "", check, &mut found).map(|()| found)
}

/// TOML reads a name with dots and no quotes as tables within tables.
fn add_settings(
    table: Field<'_>,
    prefix: &str,
    check: &dyn Fn(&str, &str) -> Result<(), String>,
    found: &mut Overrides,
) -> Result<(), Mistake> {
    for field in table.entries().ok_or_else(|| table.is_not("a table of Kafka's settings, each on a line"))? {
        let name = format!("{prefix}{}", field.key.trim());
        if field.entries().is_some() {
            add_settings(field, &format!("{name}."), check, found)?;
            continue;
        }
        let value = field.items().into_iter().map(setting_text).collect::<Result<Vec<_>, _>>()?.join(",");
        check(&name, &value).map_err(|problem| field.mistake(problem))?;
        found.insert(name, value);
    }
    Ok(())
}

fn setting_text(field: Field<'_>) -> Result<String, Mistake> {
    Ok(match field.value.get_ref() {
        DeValue::String(text) => text.to_string(),
        DeValue::Boolean(flag) => flag.to_string(),
        DeValue::Float(number) => number.as_str().to_owned(),
        _ => field.integer().ok_or_else(|| field.is_not("a number, true, false or a text in quotes"))?.to_string(),
    })
}
