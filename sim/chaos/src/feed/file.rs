//! `--feed-file`: values and headers, as JSON Lines.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::value::RawValue;
use tercet_admin::Record;
use tercet_api::Error;
use tercet_host::Disk;

const FILE_BYTES_MAX: u64 = 16 << 20;
/// A broker takes a batch of about 1 MiB.
const LINE_BYTES_MAX: usize = 900 << 10;
/// In a value or a header, it becomes the record's key.
const KEY: &str = "{key}";

#[derive(Debug, PartialEq, Eq)]
pub struct Template {
    /// `None` for a tombstone.
    value: Option<String>,
    headers: Vec<(String, Option<String>)>,
}

impl Template {
    pub(super) fn with_key(&self, key: &str) -> Record {
        let filled = |text: &Option<String>| text.as_ref().map(|text| text.replace(KEY, key).into());
        let headers = self.headers.iter().map(|(name, value)| (name.clone().into(), filled(value))).collect();
        Record { value: filled(&self.value), headers, ..Record::default() }
    }
}

pub fn read_file(path: &Path, disk: &dyn Disk) -> Result<Vec<Template>, Error> {
    let name = path.display();
    let bytes = disk.read(path, FILE_BYTES_MAX);
    let bytes =
        bytes.map_err(|error| Error::invalid(format!("cannot read {name}: {error}; name a file of JSON Lines")))?;
    parse(&bytes).map_err(|(line, problem)| Error::invalid(format!("{name}:{line}: {problem}")))
}

/// The error has a line's number.
fn parse(bytes: &[u8]) -> Result<Vec<Template>, (usize, String)> {
    let text = tercet_text::decode(bytes).whole().map_err(|error| (error.line, error.to_string()))?;
    let lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
    let templates: Vec<_> =
        lines.map(|(number, line)| template(line).map_err(|it| (number, it))).collect::<Result<_, _>>()?;
    if let [only] = &Vec::from_iter(text.lines().map(str::trim).filter(|line| !line.is_empty()))[..]
        && only.starts_with('[')
    {
        return Err((
            1,
            r#"the file is one array; give each record a line, or write {"value": [...]} to feed it whole"#.to_owned(),
        ));
    }
    if templates.is_empty() {
        return Err((1, r#"the file has no records; add a line such as {"value": "paid"}"#.to_owned()));
    }
    Ok(templates)
}

fn template(line: &str) -> Result<Template, String> {
    if line.len() > LINE_BYTES_MAX {
        return Err("a line has 900 KiB at most; give a smaller value".to_owned());
    }
    let json: &RawValue = serde_json::from_str(line).map_err(|error| {
        format!(
            "this is not JSON, from column {}; write each record on one line, and text in double quotes",
            error.column()
        )
    })?;
    let is_envelope = |it: &Fields<'_>| {
        it.contains_key("value") && it.keys().all(|name| matches!(&**name, "value" | "headers" | "header" | "key"))
    };
    let Some(fields) = fields_of(json).filter(is_envelope) else {
        return Ok(Template { value: Some(text_of(json).unwrap_or_else(|| line.to_owned())), headers: Vec::new() });
    };
    if fields.contains_key("key") {
        return Err("each record gets a unique key, by which it is found again; leave `key` out".to_owned());
    }
    if fields.contains_key("header") {
        return Err("write `headers`, not `header`; or put the whole object under `value`".to_owned());
    }
    let headers = match fields.get("headers").filter(|it| it.get() != "null") {
        Some(headers) => fields_of(headers).ok_or(r#"`headers` must be an object, as in {"type": "order"}"#)?,
        None => Fields::new(),
    };
    let headers = headers.into_iter().map(|(name, value)| (name, text_of(value))).collect();
    Ok(Template { value: text_of(fields["value"]), headers })
}

type Fields<'a> = BTreeMap<String, &'a RawValue>;

fn fields_of(json: &RawValue) -> Option<Fields<'_>> {
    serde_json::from_str(json.get()).ok()
}

/// Anything but a string is fed as it was typed, so that no number is rounded.
fn text_of(json: &RawValue) -> Option<String> {
    serde_json::from_str(json.get()).unwrap_or_else(|_| Some(json.get().to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "{\"value\": {\"id\": \"{key}\", \"a\": 1.50}, \"headers\": {\"v\": 2}}\n{\"value\": 1, \"unit\": \"kg\"}\n\"é\"\n";

    #[test]
    fn a_line_is_a_value_with_its_headers_or_else_the_value_itself() {
        let records = Vec::from_iter(parse(CLEAN.as_bytes()).unwrap().iter().map(|it| it.with_key("k")));
        let values = Vec::from_iter(records.iter().map(|it| it.value.clone().unwrap()));
        assert_eq!(values, [r#"{"id": "k", "a": 1.50}"#, r#"{"value": 1, "unit": "kg"}"#, "é"]);
        assert_eq!(records[0].headers, [("v".into(), Some("2".into()))]);
    }

    #[test]
    fn files_read_alike_however_they_were_saved() {
        let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for other in [format!("\u{feff}\n  {}", CLEAN.replace('\n', " \r\n\r\n")).into_bytes(), utf16] {
            assert_eq!(parse(&other), parse(CLEAN.as_bytes()));
        }
    }

    #[test]
    fn a_mistake_has_its_line_and_a_next_step() {
        for (text, line, part) in [
            (&b"\n"[..], 1, "no records"),
            (b"1\n\n{\"value\":\n1}", 3, "on one line"),
            (b"{\"value\": 1, \"key\": 2}", 1, "leave `key` out"),
            (b"{\"value\": 1, \"headers\": []}", 1, "must be an object"),
            (b"{\"value\": 1, \"header\": {}}", 1, "write `headers`"),
            (b"[1, 2]", 1, "one array"),
            (b"1\n\"caf\xe9\"", 2, "UTF-8"),
        ] {
            let (own, problem) = parse(text).unwrap_err();
            assert!(own == line && problem.contains(part), "{own}: {problem}");
        }
    }
}
