//! `[[topic]]`.

use std::collections::BTreeSet;

use tercet_admin::NewTopic;
use tercet_settings::{Overrides, SettingError, StaticSettings, check_topic_name, nearest_topic_setting};
use tercet_supervisor::{BROKERS_MAX, Origin, SeededTopic};
use tercet_text::units;

use crate::fields::{Field, Mistake};
use crate::{Location, records, toml_file};

pub(crate) const KEYS: &[&str] = &["name", "partitions", "replication_factor", "settings", "records"];
/// A controller creates 10,000 at a time, and is asked for ten topics at once.
pub(crate) const PARTITIONS_MAX: u16 = 1000;
const TOPICS_MAX: usize = 10_000;
/// Of all files of records together. The supervisor holds them, to write them again at each reset.
const RECORD_BYTES_MAX: u64 = 256 << 20;

pub(crate) fn read(fields: &[Field<'_>], location: Location<'_>) -> Result<Vec<SeededTopic>, Mistake> {
    if let Some(extra) = fields.get(TOPICS_MAX) {
        return Err(extra.mistake(format!("a file has {TOPICS_MAX} topics at most; create the rest with `topics`")));
    }
    let (mut topics, mut names, mut room) = (Vec::new(), BTreeSet::new(), RECORD_BYTES_MAX);
    for &field in fields {
        let seeded = topic(field, location, &mut room)?;
        // Kafka's metrics would not tell a dot from an underscore, so it refuses such pairs too.
        if !names.insert(seeded.topic.name.replace('.', "_")) {
            return Err(field
                .mistake(format!("there is a topic like {} above; give each a name of its own", seeded.topic.name)));
        }
        topics.push(seeded);
    }
    Ok(topics)
}

/// `room` is how many bytes of records may still be read.
fn topic(field: Field<'_>, location: Location<'_>, room: &mut u64) -> Result<SeededTopic, Mistake> {
    let fields = field.table(KEYS)?;
    let name = fields.require("name", "\"orders\"")?.parsed(|name| check_topic_name(name).map(|()| name))?;
    let topic = NewTopic {
        partitions: fields.read("partitions", |it| it.number(1..=PARTITIONS_MAX))?.map(i32::from),
        replication_factor: fields.read("replication_factor", |it| it.number(1..=BROKERS_MAX))?.map(u16::cast_signed),
        configs: fields.read("settings", |it| toml_file::settings(it, &check_setting))?.unwrap_or_default(),
        ..NewTopic::new(name)
    };
    let mut origin = Origin { file: location.path.display().to_string(), line: field.line(), ..Origin::default() };
    let records = match fields.get("records") {
        Some(named) if named.text().is_ok() => {
            let path = location.beside(named.text()?.trim());
            let name = origin.records_file.insert(path.display().to_string());
            let disk =
                location.disk.ok_or_else(|| named.mistake("no file can be read from here; list the records' lines"))?;
            let bytes = disk.read(&path, *room).map_err(|error| {
                let most = units::size(RECORD_BYTES_MAX);
                named.mistake(format!(
                    "cannot read {name}: {error}; name a JSON Lines file, of {most} at most with the others"
                ))
            })?;
            *room -= bytes.len() as u64;
            records::of_file(&bytes).map_err(|mistake| named.mistake(format!("{name}:{mistake}")))?
        }
        _ => {
            let line = |it: Field<'_>| {
                it.text().map_err(|_| it.is_not(r#"a file's name, or a list of lines such as '{"value": "tea"}'"#))?;
                Ok((it.line(), it.parsed(records::of_line)?))
            };
            fields.items("records").into_iter().map(line).collect::<Result<_, Mistake>>()?
        }
    };
    let records = Vec::from_iter(records.into_iter().map(|(line, record)| {
        origin.record_lines.push(line);
        record
    }));
    Ok(SeededTopic { topic, records, origin: Some(origin), must_match: false })
}

/// As on a lenient cluster, since a flag may make it one. The topic is judged again once that is known.
fn check_setting(name: &str, value: &str) -> Result<(), String> {
    let lenient = StaticSettings { lenient: true, ..StaticSettings::default() };
    match lenient.validate_topic(&Overrides::from([(name.to_owned(), value.to_owned())]), &Overrides::new()) {
        Ok(_) => Ok(()),
        Err(SettingError::UnknownTopicSetting { name }) => Err(match nearest_topic_setting(&name) {
            Some(meant) => format!("unknown topic setting {name:?}; did you mean {meant}?"),
            None => format!("unknown topic setting {name:?}; docs/settings.md lists them all"),
        }),
        Err(error) => Err(error.to_string()),
    }
}
