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
    for (line, number) in text.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
        let fail = |problem: String| Mistake::Malformed(format!("line {number}: {problem}"));
        let fields = fields(line);
        let (group, topic, partition, offset) = match &fields[..] {
            [] => continue,
            [.., partition, offset] if is_heading(partition, "partition") && is_heading(offset, "offset") => continue,
            [group, topic, partition, offset] => (Some(group.as_str()), topic, partition, offset),
            [topic, partition, offset] => (only_group, topic, partition, offset),
            _ => return Err(fail(format!("expected [group,]topic,partition,offset but found '{line}'"))),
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

/// Without the empty fields at the end. The last separator counts, since numbers follow it and not a name.
fn fields(line: &str) -> Vec<String> {
    let separator = line.trim_end().chars().rfind(|symbol| [',', ';', '\t'].contains(symbol));
    let (mut fields, mut field, mut is_quoted) = (Vec::new(), String::new(), false);
    let mut symbols = line.chars().peekable();
    while let Some(symbol) = symbols.next() {
        match symbol {
            '"' if is_quoted && symbols.next_if_eq(&'"').is_some() => field.push('"'),
            '"' => is_quoted = !is_quoted,
            _ if Some(symbol) == separator && !is_quoted => fields.push(std::mem::take(&mut field).trim().to_owned()),
            _ => field.push(symbol),
        }
    }
    fields.push(field.trim().to_owned());
    while fields.pop_if(|field| field.is_empty()).is_some() {}
    fields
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
            assert_eq!(read(text, Some(name)), Ok([(name.to_owned(), offsets.clone())].into()), "{text}");
        }
    }

    #[test]
    fn a_mistake_is_reported_with_its_line() {
        for second in ["g,t,1,2.5", "g,t,one,2", "t,1", "t,1,2", "g,t,0,2", "g,\"t,1,2"] {
            let read = read(&format!("g,t,0,1\r\n{second}"), None);
            assert!(matches!(read, Err(Mistake::Malformed(problem)) if problem.starts_with("line 2: ")), "{second}");
        }
        assert_eq!(read("g,t,0,1\n\nh,t,0,-2", None), Err(Mistake::NegativeOffset { line: 3, offset: -2 }));
    }
}
