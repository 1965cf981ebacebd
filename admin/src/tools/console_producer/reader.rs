//! Turning a line into a record, as Kafka's `LineMessageReader` does.

use bytes::{Buf, Bytes};
use regex_lite::Regex;
use tercet_settings::Overrides;

use crate::Record;
use crate::tools::failure::Failure;
use crate::tools::java;

pub const PROPERTIES: &[&str] = &[
    "parse.key",
    "key.separator",
    "parse.headers",
    "headers.delimiter",
    "headers.separator",
    "headers.key.separator",
    "null.marker",
    "ignore.error",
];

pub struct LineReader {
    /// What ends each part of a line, if lines have that part.
    key_end: Option<String>,
    headers_end: Option<String>,
    between_headers: Regex,
    within_header: String,
    null_marker: Option<String>,
    ignores_errors: bool,
}

impl LineReader {
    pub fn new(properties: &Overrides) -> Result<Self, Failure> {
        let is_on = |name: &str| properties.get(name).is_some_and(|value| java::is_true(value));
        let named = |name: &'static str, default: Option<&'static str>| {
            (name, properties.get(name).map(String::as_str).or(default))
        };
        let (key, null) = (named("key.separator", Some("\t")), named("null.marker", None));
        let (end, between) = (named("headers.delimiter", Some("\t")), named("headers.separator", Some(",")));
        let within = named("headers.key.separator", Some(":"));
        let distinct = [
            (end, between),
            (end, within),
            (between, within),
            (null, key),
            (null, between),
            (null, end),
            (null, within),
        ];
        if let Some(((left, _), (right, _))) = distinct.iter().find(|(left, right)| left.1 == right.1) {
            return Err(Failure::new(format!("{left} and {right} may not be equal")));
        }
        let pattern = between.1.unwrap_or_default();
        let invalid =
            |_| Failure::new(format!("headers.separator is a regular expression, and {pattern} is not a valid one"));
        Ok(Self {
            key_end: key.1.filter(|_| is_on("parse.key")).map(str::to_owned),
            headers_end: end.1.filter(|_| is_on("parse.headers")).map(str::to_owned),
            between_headers: Regex::new(pattern).map_err(invalid)?,
            within_header: within.1.unwrap_or_default().to_owned(),
            null_marker: null.1.map(str::to_owned),
            ignores_errors: is_on("ignore.error"),
        })
    }

    pub fn record(&self, line: &Bytes, number: u64) -> Result<Record, Failure> {
        let mut rest = line.clone();
        let mut take = |end: &Option<String>, what: &str, property: &str| {
            let Some(end) = end else { return Ok(None) };
            match take_until(&mut rest, end.as_bytes()) {
                None if !self.ignores_errors => Err(Failure::Failed {
                    message: format!("No {what} found on line number {number}: '{}'", String::from_utf8_lossy(line)),
                    hint: Some(format!("It is {end:?}; set another with --reader-property {property}=TEXT.")),
                }),
                part => Ok(part.and_then(|part| self.unless_null(part))),
            }
        };
        let headers = take(&self.headers_end, "headers delimiter", "headers.delimiter")?;
        let key = take(&self.key_end, "key separator", "key.separator")?;
        let headers = headers.map(|text| self.headers(&String::from_utf8_lossy(&text), number)).transpose()?;
        Ok(Record { key, value: self.unless_null(rest), headers: headers.unwrap_or_default(), ..Record::default() })
    }

    fn headers(&self, text: &str, number: u64) -> Result<Vec<(Bytes, Option<Bytes>)>, Failure> {
        let mut pairs = Vec::from_iter(self.between_headers.split(text));
        while !text.is_empty() && pairs.pop_if(|pair| pair.is_empty()).is_some() {}
        let bytes = |text: &str| Bytes::copy_from_slice(text.as_bytes());
        let header = |pair: &str| match pair.split_once(&self.within_header) {
            Some((key, _)) if self.null_marker.as_deref() == Some(key) => Err(Failure::new(format!(
                "Header keys should not be equal to the null marker '{key}' as they can't be null, on line \
                 number {number}"
            ))),
            Some((key, value)) => Ok((bytes(key), self.unless_null(bytes(value)))),
            None if self.ignores_errors => Ok((bytes(pair), None)),
            None => {
                Err(Failure::new(format!("No header key separator found in pair '{pair}' on line number {number}")))
            }
        };
        pairs.into_iter().map(header).collect()
    }

    fn unless_null(&self, bytes: Bytes) -> Option<Bytes> {
        self.null_marker.as_ref().is_none_or(|marker| marker.as_bytes() != bytes).then_some(bytes)
    }
}

/// Removes all up to and including the first `end`, and returns what came before it.
fn take_until(rest: &mut Bytes, end: &[u8]) -> Option<Bytes> {
    let place = if end.is_empty() { 0 } else { rest.windows(end.len()).position(|window| window == end)? };
    let part = rest.split_to(place);
    rest.advance(end.len());
    Some(part)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(properties: &str, line: &'static str) -> String {
        let properties = tercet_settings::properties::parse(properties.replace(' ', "\n")).unwrap();
        match LineReader::new(&properties).and_then(|reader| reader.record(&line.into(), 7)) {
            Ok(Record { headers, key, value, .. }) => format!("{headers:?} {key:?} {value:?}").replace("b\"", "\""),
            Err(failure) => failure.to_string(),
        }
    }

    #[test]
    fn a_line_has_headers_then_a_key_then_a_value() {
        let all = "parse.key=true parse.headers=true null.marker=N";
        assert_eq!(check(all, "a:1,c:N\tk\tv\tw"), r#"[("a", Some("1")), ("c", None)] Some("k") Some("v\tw")"#);
        assert_eq!(check(all, "N\tN\tN"), "[] None None");
        assert_eq!(check("parse.key=true key.separator=", "v"), r#"[] Some("") Some("v")"#);
        assert_eq!(check("parse.key=true ignore.error=true", "v"), r#"[] None Some("v")"#);
        assert_eq!(check("parse.key=true", "v"), "No key separator found on line number 7: 'v'");
        assert_eq!(check("null.marker=,", "v"), "null.marker and headers.separator may not be equal");
    }
}
