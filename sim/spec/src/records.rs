//! Files of records: JSON Lines, with a record on each line.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use tercet_api::NewRecord;

use crate::fields::{Mistake, nearest};

const EXAMPLE: &str = r#"{"key": "k", "value": "v"}"#;

/// Each record, with its line.
pub(crate) fn of_file(bytes: &[u8]) -> Result<Vec<(usize, NewRecord)>, Mistake> {
    let text = tercet_text::decode(bytes).whole().map_err(|it| Mistake { line: it.line, message: it.to_string() })?;
    // Files that were joined have a byte order mark where each began.
    let lines = (1..)
        .zip(text.lines().map(|line| line.trim_start_matches('\u{feff}').trim()))
        .filter(|(_, text)| !text.is_empty());
    lines.map(|(line, text)| of_line(text).map(|it| (line, it)).map_err(|message| Mistake { line, message })).collect()
}

pub(crate) fn of_line(text: &str) -> Result<NewRecord, String> {
    if !text.starts_with('{') {
        return Err(format!("each line holds one JSON object, with no list around them; write {EXAMPLE}"));
    }
    serde_json::from_str(text).map_err(|error| {
        let whole = error.to_string();
        let problem = whole.rsplit_once(" at line ").map_or(&*whole, |(problem, _)| problem);
        if !error.is_data() {
            let next = tercet_text::typing_hint(text).unwrap_or("each record is whole on a line of its own");
            return format!("this is not JSON: {problem} at column {}; {next}", error.column());
        }
        let keys: BTreeMap<String, IgnoredAny> = serde_json::from_str(text).unwrap_or_default();
        let Some(key) = keys.keys().find(|key| !NewRecord::KEYS.contains(&key.as_str())) else {
            return problem.to_owned();
        };
        match nearest(key, NewRecord::KEYS.iter().copied()) {
            Some(meant) => format!("unknown key `{key}` in a record; did you mean `{meant}`?"),
            None => format!(
                r#"unknown key `{key}` in a record; your own JSON goes inside, as in {{"value": {{"{key}": 1}}}}"#
            ),
        }
    })
}
