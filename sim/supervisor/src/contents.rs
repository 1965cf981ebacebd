//! The topics, records, ACLs and quotas that a cluster starts with.

use std::time::Duration;

use tercet_admin::NewTopic;
use tercet_api::NewRecord;
use tercet_security::acl::Acl;
use tercet_security::quota::Quota;
use tercet_settings::{Layers, Overrides, TimestampType, TopicSettings};
use tercet_text::{counted, units};

/// The least that a batch adds to its one record.
const BATCH_OVERHEAD_BYTES: usize = 68;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    pub topics: Vec<SeededTopic>,
    /// In these two, a user's name stands for its principal.
    pub acls: Vec<Acl>,
    pub quotas: Vec<Quota>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SeededTopic {
    pub topic: NewTopic,
    /// They are written only when the topic is created.
    pub records: Vec<NewRecord>,
    /// `None` for a topic that only a flag names.
    pub origin: Option<Origin>,
    /// A flag names it, so a topic that exists already must be as it says.
    pub must_match: bool,
}

/// Where a topic is described. Two topics are equal wherever that is.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub file: String,
    pub line: usize,
    /// `None` if the records are in `file` too.
    pub records_file: Option<String>,
    pub record_lines: Vec<usize>,
}

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Why a cluster could not have a topic as it is described.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Misfit {
    pub file: String,
    pub line: usize,
    pub message: String,
}

impl From<Misfit> for tercet_api::Error {
    fn from(Misfit { file, line, message }: Misfit) -> Self {
        Self::invalid(format!("{file}:{line}: {message}"))
    }
}

impl Contents {
    /// Adds `weaker`, but for the topics and quotas that are here already.
    pub fn add(&mut self, weaker: &Self) {
        let Self { mut topics, acls, mut quotas } = weaker.clone();
        topics.retain(|it| self.topics.iter().all(|own| own.topic.name != it.topic.name));
        quotas.retain(|it| self.quotas.iter().all(|own| own.entity != it.entity));
        self.topics.extend(topics);
        self.acls.extend(acls);
        self.quotas.extend(quotas);
    }

    /// Adds a topic that a flag names. A partition count outranks the file's.
    pub fn require_topic(&mut self, name: &str, partitions: Option<i32>) {
        let place = self.topics.iter().position(|it| it.topic.name == name);
        let seeded = match place {
            Some(place) => &mut self.topics[place],
            None => self.topics.push_mut(SeededTopic { topic: NewTopic::new(name), ..SeededTopic::default() }),
        };
        seeded.must_match |= partitions.is_some();
        seeded.topic.partitions = partitions.or(seeded.topic.partitions);
    }
}

impl SeededTopic {
    /// Finds what the brokers would refuse or delete at once. Without `now_ms`, timestamps are not judged.
    pub fn check(&self, layers: Layers<'_>, brokers: usize, now_ms: Option<i64>) -> Result<(), Misfit> {
        let Some(origin) = &self.origin else { return Ok(()) };
        let (NewTopic { name, partitions, replication_factor, configs, .. }, defaults) = (&self.topic, layers.broker());
        let misfit = |line, message| Misfit { file: origin.file.clone(), line, message };
        let own = layers.fixed.validate_topic(configs, &Overrides::new());
        let settings = layers.topic(&own.map_err(|error| misfit(origin.line, format!("topic {name}: {error}")))?);
        let factor = replication_factor.map_or(defaults.default_replication_factor, i32::from);
        if usize::try_from(factor).is_ok_and(|factor| factor > brokers) {
            let has = counted(brokers as u64, "broker");
            let message = format!(
                "{name} is to have {factor} replicas, and there is room for only one on each of {has}; lower its replication_factor, or raise brokers"
            );
            return Err(misfit(origin.line, message));
        }
        let partitions = partitions.unwrap_or(defaults.num_partitions);
        for (record, &line) in self.records.iter().zip(&origin.record_lines) {
            let Some(problem) = refusal(record, partitions, &settings, now_ms) else { continue };
            return Err(match &origin.records_file {
                Some(file) => misfit(origin.line, format!("{file}:{line}: {problem}")),
                None => misfit(line, problem),
            });
        }
        Ok(())
    }
}

fn refusal(record: &NewRecord, partitions: i32, settings: &TopicSettings, now_ms: Option<i64>) -> Option<String> {
    let header_bytes = record.headers.iter().map(|(name, value)| name.len() + value.as_ref().map_or(0, |it| it.len()));
    let bytes =
        [&record.key, &record.value].into_iter().flatten().map(|it| it.len()).chain(header_bytes).sum::<usize>();
    if let Some(number) = record.partition.filter(|&number| number >= partitions) {
        let has = counted(partitions as u64, "partition");
        return Some(format!("the record is for partition {number}, and the topic has {has}, from 0; give it more"));
    }
    if record.key.is_none() && settings.cleanup_policy.compact && !settings.lenient {
        return Some("the record has no key, which a compacted topic needs; give it one".to_owned());
    }
    if bytes + BATCH_OVERHEAD_BYTES > settings.max_message_bytes {
        let size = units::size(bytes as u64);
        return Some(format!("the record has {size}, too much for the topic's max.message.bytes; raise that"));
    }
    let now_ms = now_ms.filter(|_| settings.message_timestamp_type == TimestampType::CreateTime)?;
    let age_ms = now_ms - record.timestamp?.wall_ms(now_ms);
    if settings.cleanup_policy.delete && (0..age_ms).contains(&settings.retention_ms) {
        let retention = units::span(Duration::from_millis(settings.retention_ms.unsigned_abs()));
        return Some(format!(
            "the record is older than the topic's retention of {retention}, which would delete it; set the topic's \
             retention.ms to -1, or write an age as the timestamp, as in \"-2h\""
        ));
    }
    let (side, limit_ms) = match age_ms < 0 {
        true => ("after", settings.message_timestamp_after_max_ms),
        false => ("before", settings.message_timestamp_before_max_ms),
    };
    (age_ms.abs() > limit_ms).then(|| {
        format!("the timestamp is too far {side} now; change it, or raise the topic's message.timestamp.{side}.max.ms")
    })
}
