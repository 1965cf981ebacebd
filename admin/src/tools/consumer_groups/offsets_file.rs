//! The CSV of `--export` and `--from-file`: `[group,]topic,partition,offset`.

use std::collections::BTreeMap;

use tercet_ids::{Offset, TopicPartition};

use super::reset::Offsets;

/// Kafka's writer quotes a field that is longer, and any with a character up to the comma.
const UNQUOTED_MAX: usize = 24;

pub fn line(fields: &[String]) -> String {
    let field = |text: &String| match text.len() > UNQUOTED_MAX || text.contains(|symbol| symbol <= ',') {
        true => format!("\"{}\"", text.replace('"', "\"\"")),
        false => text.clone(),
    };
    Vec::from_iter(fields.iter().map(field)).join(",") + "\n"
}

#[derive(Debug, PartialEq, Eq)]
pub enum Mistake {
    Malformed(String),
    /// Kafka's tool takes this one for wrong usage.
    NegativeOffset {
        line: usize,
        offset: i64,
    },
}

/// Each group's offsets. A line of three fields belongs to `only_group`.
///
/// Takes what a spreadsheet makes of the file too: a header, blank rows, and semicolons or tabs.
pub fn read(text: &str, only_group: Option<&str>) -> Result<BTreeMap<String, Offsets>, Mistake> {
    let mut plans: BTreeMap<String, Offsets> = BTreeMap::new();
    for (number, fields) in rows(text) {
        let fail = |problem: String| Mistake::Malformed(format!("line {number}: {problem}"));
        let (group, topic, partition, offset) = match &fields[..] {
            [] => continue,
            [.., partition, offset] if is_heading(partition, "partition") && is_heading(offset, "offset") => continue,
            [group, topic, partition, offset] => (Some(group.as_str()), topic, partition, offset),
            [topic, partition, offset] => (only_group, topic, partition, offset),
            _ => return Err(fail(format!("expected [group,]topic,partition,offset but found {:?}", fields.join(",")))),
        };
        let group = group.ok_or_else(|| fail("it names no group, so exactly one --group is needed".to_owned()))?;
        let partition = partition.parse().map_err(|_| fail(format!("the partition '{partition}' is not a number")))?;
        let offset = offset.parse().map_err(|_| fail(format!("the offset '{offset}' is not a whole number")))?;
        if offset < 0 {
            return Err(Mistake::NegativeOffset { line: number, offset });
        }
        let partition = TopicPartition::new(topic, partition);
        let earlier = plans.entry(group.to_owned()).or_default().insert(partition.clone(), Offset(offset));
        if earlier.is_some_and(|earlier| earlier.0 != offset) {
            return Err(fail(format!("{partition} was already given another offset")));
        }
    }
    Ok(plans)
}

fn is_heading(field: &str, name: &str) -> bool {
    field.to_ascii_lowercase().contains(name)
}

/// Each row's line number, and its fields without the empty ones at the end.
fn rows(text: &str) -> Vec<(usize, Vec<String>)> {
    // The last separator stands before a number, so it cannot be part of a name.
    let separator = text.trim_end().bytes().rfind(|byte| b",;\t".contains(byte)).unwrap_or(b',');
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(separator);
    let row = |record: csv::StringRecord| {
        // A record's position is that of the blank lines before it.
        let (line, byte) = record.position().map_or((1, 0), |at| (at.line() as usize, at.byte() as usize));
        let blank_lines = text.bytes().skip(byte).take_while(|&byte| byte == b'\n').count();
        let mut fields = Vec::from_iter(record.iter().map(str::to_owned));
        while fields.pop_if(|field| field.is_empty()).is_some() {}
        (line + blank_lines, fields)
    };
    // Text in memory, with any number of fields, has no way to fail.
    reader.from_reader(text.as_bytes()).into_records().flatten().map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_as_it_was_saved() {
        let offsets = Offsets::from([(TopicPartition::new("t", 1), Offset(20))]);
        let name = "a,\"b\"";
        let exported = line(&[name, "t", "1", "20"].map(str::to_owned)) + "\n";
        for text in [&exported, "t,1,20", "Topic;Partition;New-Offset\r\n\"t\";1;20;\r\n;;\r\n", " t \t1\t20\r"] {
            assert_eq!(
                read(&tercet_text::decode(text.as_bytes()).text, Some(name)),
                Ok([(name.to_owned(), offsets.clone())].into()),
                "{text}"
            );
        }
    }

    #[test]
    fn a_mistake_is_reported_with_its_line() {
        for second in ["g,t,1,2.5", "g,t,one,2", "t,1", "t,1,2", "g,t,0,2", "g,\"t,1,2"] {
            let read = read(&format!("g,t,0,1\n{second}"), None);
            assert!(matches!(read, Err(Mistake::Malformed(problem)) if problem.starts_with("line 2: ")), "{second}");
        }
        assert_eq!(read("g,t,0,1\n\nh,t,0,-2", None), Err(Mistake::NegativeOffset { line: 3, offset: -2 }));
    }
}
