//! What the cluster holds once the program has ended, and the user's own check.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::time::Duration;

use tercet_admin::{ConsumedRecord, Consumer, ConsumerConfig, Start};
use tercet_api::{Error, ReplicasQuery};
use tercet_checker::application::{History, Log, Output, Stored, Verification};
use tercet_ids::{Offset, TopicPartition};
use tercet_proto::metadata::is_internal_topic;
use tercet_proto::trace::content_hash;
use tercet_text::units;

use super::recovery::Recovery;
use super::{Halt, POLL, Run};
use crate::feed::Feed;

/// For the followers to copy the last writes, and then for each topic to be read.
const READ_LIMIT: Duration = Duration::from_secs(60);
const FETCH_WAIT: Duration = Duration::from_millis(100);
const VERIFY_LIMIT_MIN: Duration = Duration::from_secs(60);

/// Reads the topic of `--expect`, as a `read_committed` consumer.
pub(super) struct OutputReader<'a> {
    feed: &'a Feed,
    consumer: Consumer,
    keys: BTreeSet<String>,
}

impl OutputReader<'_> {
    pub async fn read_on(&mut self, limit: Duration) -> Result<(), Halt> {
        let records = self.consumer.poll(limit).await.map_err(unreadable)?;
        self.keys.extend(records.iter().flat_map(|record| self.feed.keys_in(record)));
        Ok(())
    }

    pub fn has(&self, key: &str) -> bool {
        self.keys.contains(key)
    }
}

impl Run<'_> {
    pub(super) async fn output_reader(&self) -> Result<Option<OutputReader<'_>>, Halt> {
        let Some((feed, expect)) = self.feed.as_ref().zip(self.setup.args.expect.as_ref()) else { return Ok(None) };
        let partitions = self.attached.control.call(&ReplicasQuery::of(&expect.name)).await?.partitions;
        let names = partitions.iter().map(|it| TopicPartition::new(&expect.name, it.partition));
        Ok(Some(OutputReader { feed, consumer: self.consumer(names, true), keys: BTreeSet::new() }))
    }

    /// Also returns what could not be looked at.
    pub(super) async fn evidence(&self, recovery: &Recovery) -> Result<(History, Vec<String>), Halt> {
        self.look()?;
        // Before the logs are read, so that they hold all that these acknowledge.
        let exchanges = self.observer.borrow_mut().take_exchanges();
        // A transaction that was left open would hide what follows it.
        self.take_for_dead().await;
        self.until(READ_LIMIT, || self.feed.as_ref().is_none_or(Feed::is_at_rest)).await?;
        let mut history = History {
            exchanges,
            processes: self.started.borrow().iter().map(|it| it.process.clone()).collect(),
            fed: self.feed.iter().flat_map(|feed| feed.fed().clone()).collect(),
            has_outwaited_retries: recovery.has_outwaited_retries,
            stall: recovery.stall,
            ..History::default()
        };
        let (written, read) = (self.activity().topics_written.clone(), self.activity().topics_read.clone());
        let mut unjudged = Vec::new();
        let status = self.cluster.status().await;
        let exists =
            |topic: &&String| !is_internal_topic(topic) && status.partitions.iter().any(|it| it.topic == **topic);
        unjudged.extend(
            written.iter().filter(|it| !exists(it)).map(|it| format!("It wrote to {it}, which is not there to read.")),
        );
        for topic in written.iter().filter(exists) {
            history.written.extend(self.read_topic(topic, false, |_| {}).await?);
        }
        for topic in read.iter().filter(exists) {
            history.read.extend(self.read_topic(topic, true, |_| {}).await?);
        }
        let (groups, share_groups) = (self.activity().groups.clone(), self.activity().share_groups.clone());
        for group in &groups - &share_groups {
            let offsets = self.client.committed_offsets(&group).await.map_err(unreadable)?;
            history.committed.insert(group, offsets.into_iter().map(|(name, it)| (name, it.offset.0)).collect());
        }
        for group in share_groups {
            let offsets = self.client.share_offsets(&group).await.map_err(unreadable)?.into_iter();
            // The stored start offset trails by one acknowledgement.
            let passed = |it: tercet_admin::ShareOffset| if it.lag == Some(0) { i64::MAX } else { it.start.0 };
            history.committed.insert(group, offsets.filter_map(|(name, it)| Some((name, passed(it?)))).collect());
        }
        history.output = self.read_output().await?;
        history.verification = self.verify().await?;
        Ok((history, unjudged))
    }

    async fn read_output(&self) -> Result<Option<Output>, Halt> {
        let args = self.setup.args;
        let Some((feed, expect)) = self.feed.as_ref().zip(args.expect.as_ref()) else { return Ok(None) };
        let mut output = Output { topic: expect.name.clone(), is_exactly_once: args.exactly_once, ..Output::default() };
        let note = |record: &ConsumedRecord| {
            for key in feed.keys_in(record) {
                output.places.entry(key).or_default().push((record.partition.clone(), record.offset.0));
            }
        };
        self.read_topic(&expect.name, true, note).await?;
        Ok(Some(output))
    }

    async fn read_topic(
        &self,
        topic: &str,
        read_committed: bool,
        mut note: impl FnMut(&ConsumedRecord),
    ) -> Result<BTreeMap<TopicPartition, Log>, Halt> {
        let read = async {
            let mut logs = self.bounds(topic, read_committed).await?;
            let mut consumer = self.consumer(
                logs.iter().filter(|(_, log)| log.start < log.end).map(|(name, _)| name.clone()),
                read_committed,
            );
            let is_unread = |consumer: &Consumer, name, log: &Log| {
                log.start < log.end && consumer.position(name) < Some(Offset(log.end))
            };
            let names = Vec::from_iter(logs.keys().cloned());
            while names.iter().any(|name| is_unread(&consumer, name, &logs[name])) {
                for record in consumer.poll(POLL).await.map_err(unreadable)? {
                    note(&record);
                    logs.entry(record.partition.clone()).or_default().records.insert(record.offset.0, stored(&record));
                }
            }
            Ok(logs)
        };
        let late = || Error::failed(format!("{topic} could not be read to its end in {}", units::span(READ_LIMIT)));
        self.host().timeout(READ_LIMIT, read).await.map_err(|_| late())?
    }

    /// Each partition's log with no records, once all that its leader has can be read.
    async fn bounds(&self, topic: &str, read_committed: bool) -> Result<BTreeMap<TopicPartition, Log>, Halt> {
        let (image, layout) = (self.cluster.image().unwrap_or_default(), self.cluster.layout());
        let own = image.topics.get(topic).map(|it| it.configs.clone()).unwrap_or_default();
        let is_compacted = layout
            .brokers
            .values()
            .any(|it| image.settings(&it.settings, Some(it.id)).topic(&own).cleanup_policy.compact);
        loop {
            let partitions = self.attached.control.call(&ReplicasQuery::of(topic)).await?.partitions;
            let logs = partitions.iter().map(|partition| {
                let leader = partition.replicas.iter().find(|it| Some(it.broker) == partition.leader)?;
                let readable = if read_committed { leader.last_stable_offset } else { leader.high_watermark };
                let (start, end) = (leader.log_start?.0, leader.log_end.filter(|&end| Some(end) == readable)?.0);
                Some((
                    TopicPartition::new(topic, partition.partition),
                    Log { start, end, is_compacted, ..Log::default() },
                ))
            });
            if let Some(logs) = logs.collect() {
                return Ok(logs);
            }
            self.host().sleep(POLL).await;
        }
    }

    fn consumer(&self, partitions: impl Iterator<Item = TopicPartition>, read_committed: bool) -> Consumer {
        let config = ConsumerConfig {
            fetch_wait: FETCH_WAIT,
            reset: Some(Start::Earliest),
            read_committed,
            ..Default::default()
        };
        let mut consumer = Consumer::new(&self.client, config);
        partitions.for_each(|name| consumer.assign(name, Start::Earliest));
        consumer
    }

    async fn verify(&self) -> Result<Option<Verification>, Halt> {
        let Some(line) = &self.setup.args.verify else { return Ok(None) };
        let mut check = self.launch(&["/bin/sh", "-c", line].map(OsString::from))?;
        let (limit, mut code) = (self.setup.args.patience.max(VERIFY_LIMIT_MIN), None);
        let has_ended = || {
            code = check.first_exit_code();
            code.is_some()
        };
        self.until(limit, has_ended).await?;
        check.kill();
        self.until(FETCH_WAIT * 10, || check.output.is_complete()).await?;
        let failure = match code {
            Some(0) => None,
            Some(code) => Some(format!("ended with code {code}")),
            None => Some(format!("did not end in {}", units::span(limit))),
        };
        Ok(Some(Verification { failure, last_lines: check.output.last_lines() }))
    }
}

fn stored(record: &ConsumedRecord) -> Stored {
    let headers = record.headers.iter().map(|(name, value)| (&name[..], value.as_deref()));
    let hash = content_hash(record.key.as_deref(), record.value.as_deref(), headers);
    Stored { hash, timestamp: (!record.is_log_append_time).then_some(record.timestamp) }
}

fn unreadable(error: tercet_admin::Error) -> Error {
    Error::failed(format!("cannot read what the cluster holds: {error}"))
}
