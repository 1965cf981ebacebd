//! What the program's requests so far show: what it uses, and how far it has got.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kafka_protocol::messages::ApiKey;
use tercet_checker::application::{Exchange, MOVED_ON_US, Outcome};
use tercet_ids::TopicPartition;
use tercet_wire::api_name;

use crate::incident::Aim;

type Offsets = BTreeMap<TopicPartition, i64>;

/// Times are in microseconds since 1970.
#[derive(Default)]
pub struct Activity {
    feed: Option<String>,
    expect: Option<String>,
    pub aim: Aim,
    pub groups: BTreeSet<String>,
    /// Those among them that are share groups.
    pub share_groups: BTreeSet<String>,
    pub transactional_ids: BTreeSet<String>,
    pub topics_read: BTreeSet<String>,
    pub topics_written: BTreeSet<String>,
    /// When the newest connection that it has read or written on was made.
    pub newest_connection_us: i64,
    /// Each time that a write was acknowledged, or a committed offset rose. In a transaction both wait for its commit.
    pub progress: Vec<i64>,
    /// Each time that a request raised its committed offsets.
    pub commits: Vec<i64>,
    /// When its last good fetch began.
    pub fetch_us: i64,
    /// The offset after the last record that it was sent.
    fetched: Offsets,
    /// By group.
    committed: BTreeMap<String, Offsets>,
    /// By transactional id, with the group.
    uncommitted: BTreeMap<String, (String, Offsets)>,
    /// By topic and hash, the records that are not yet acknowledged.
    unsettled: BTreeMap<String, HashMap<u64, Unsettled>>,
    acknowledged_us: BTreeMap<TopicPartition, i64>,
    has_librdkafka: bool,
    /// When it added offsets to a transaction, if it has not gone on to send them.
    offsets_added_us: Option<i64>,
}

struct Unsettled {
    partition: i32,
    at_us: i64,
    has_failed: bool,
}

impl Activity {
    pub fn new(feed: Option<String>, expect: Option<String>) -> Self {
        Self { aim: Aim { is_fed: feed.is_some(), ..Aim::default() }, feed, expect, ..Self::default() }
    }

    /// Takes a request when it begins, and again when it ends.
    pub fn see(&mut self, exchange: &Exchange) {
        let (request, is_ok) = (&exchange.request, exchange.outcome() == Outcome::Acknowledged);
        let Ok(api) = ApiKey::try_from(request.api_key as i16) else { return };
        if api == ApiKey::Produce || exchange.is_fetch() {
            self.newest_connection_us = self.newest_connection_us.max(exchange.connected_us);
            self.aim.principal = request.principal.clone().or(self.aim.principal.take());
        }
        if matches!(api, ApiKey::InitProducerId | ApiKey::Produce) && request.transactional_id.is_some() {
            self.transactional_ids.extend(request.transactional_id.clone());
        }
        let names_own_group =
            exchange.may_join() || matches!(api, ApiKey::OffsetFetch | ApiKey::ShareFetch) || exchange.is_commit();
        if let Some(group) = request.group.as_ref().filter(|it| names_own_group && !it.is_empty()) {
            self.groups.insert(group.clone());
            // The group that reads the feed matters most.
            if self.aim.group.is_none() || request.entries.iter().any(|it| Some(&it.topic) == self.feed.as_ref()) {
                self.aim.group = Some(group.clone());
            }
        }
        if request.group == self.aim.group {
            self.aim.has_member_epochs |= matches!(api, ApiKey::ConsumerGroupHeartbeat | ApiKey::StreamsGroupHeartbeat);
            self.aim.is_share |= api == ApiKey::ShareFetch;
        }
        self.share_groups.extend(request.group.clone().filter(|_| api == ApiKey::ShareGroupHeartbeat));
        if is_ok && exchange.acknowledges() {
            self.see_acknowledgements(exchange);
        }
        self.has_librdkafka |= ["rdkafka", "confluent-kafka"].iter().any(|name| request.library().contains(name));
        match api {
            ApiKey::AddOffsetsToTxn => self.offsets_added_us = is_ok.then(|| exchange.ended_us()),
            ApiKey::TxnOffsetCommit | ApiKey::EndTxn => self.offsets_added_us = None,
            _ => {}
        }
        match api {
            ApiKey::Produce => self.see_write(exchange),
            ApiKey::Fetch | ApiKey::ShareFetch => self.see_fetch(exchange),
            ApiKey::OffsetCommit | ApiKey::TxnOffsetCommit if is_ok => self.see_commit(exchange),
            ApiKey::EndTxn if is_ok => {
                let offsets = self.uncommitted.remove(request.transactional_id());
                if request.commits() {
                    self.progress.push(exchange.ended_us());
                    offsets.into_iter().for_each(|(group, offsets)| self.commit(group, offsets, exchange));
                }
            }
            _ => {}
        }
    }

    fn see_write(&mut self, exchange: &Exchange) {
        for (name, entry) in exchange.partitions() {
            let outcome = exchange.outcome_of(entry);
            self.topics_written.insert(name.topic.clone());
            let unsettled = self.unsettled.entry(name.topic.clone()).or_default();
            for record in entry.contents.iter().filter(|_| !entry.is_transactional) {
                let (partition, at_us, has_failed) = (name.partition, exchange.ended_us(), outcome == Outcome::Failed);
                match outcome {
                    Outcome::Waiting | Outcome::Failed => {
                        unsettled.insert(record.hash, Unsettled { partition, at_us, has_failed })
                    }
                    _ => unsettled.remove(&record.hash),
                };
            }
            if !matches!(outcome, Outcome::Acknowledged | Outcome::Unasked) {
                continue;
            }
            self.acknowledged_us.insert(name.clone(), exchange.request.at_us);
            if entry.is_transactional {
                self.aim.transactional_id.clone_from(&exchange.request.transactional_id);
            } else {
                self.progress.push(exchange.ended_us());
            }
            // Of the topics that it writes, the expected one matters most. A fault on the fed one would hit the feed.
            let rank =
                |it: &TopicPartition| (self.expect.as_ref() == Some(&it.topic), self.feed.as_ref() != Some(&it.topic));
            if self.aim.output.as_ref().is_none_or(|known| rank(&name) >= rank(known)) {
                self.aim.output = Some(name);
            }
        }
    }

    fn see_fetch(&mut self, exchange: &Exchange) {
        for (name, entry) in exchange.partitions().filter(|(name, _)| !name.topic.is_empty()) {
            self.topics_read.insert(name.topic.clone());
            if self.aim.input.is_none() && self.feed.as_ref().is_none_or(|feed| *feed == name.topic) {
                self.aim.input = Some(name.clone());
            }
            if exchange.outcome_of(entry) == Outcome::Acknowledged {
                self.fetch_us = self.fetch_us.max(exchange.request.at_us);
                let (known, end) = (self.fetched.entry(name).or_default(), entry.end_offset.unwrap_or(entry.offset()));
                // A share group is sent records again, out of order.
                *known = if exchange.is(ApiKey::ShareFetch) { end.max(*known) } else { end };
            }
        }
    }

    fn see_commit(&mut self, exchange: &Exchange) {
        let (request, offsets) = (&exchange.request, exchange.partitions().map(|(name, it)| (name, it.offset())));
        if request.group == self.aim.group {
            self.aim.commit = Some(api_name(request.api_key as i16));
        }
        match &request.transactional_id {
            Some(id) => self
                .uncommitted
                .entry(id.clone())
                .or_insert((request.group().to_owned(), Offsets::new()))
                .1
                .extend(offsets),
            None => self.commit(request.group().to_owned(), offsets.collect(), exchange),
        }
    }

    /// It is taken to have finished with what it was sent before.
    fn see_acknowledgements(&mut self, exchange: &Exchange) {
        let request = &exchange.request;
        if request.group == self.aim.group {
            self.aim.commit = Some(api_name(request.api_key as i16));
        }
        let known = self.committed.entry(request.group().to_owned()).or_default();
        let acknowledged = exchange.partitions().filter(|(_, it)| it.acknowledged.is_some());
        known.extend(acknowledged.filter_map(|(name, _)| Some((name.clone(), *self.fetched.get(&name)?))));
        self.progress.push(exchange.ended_us());
        self.commits.push(exchange.ended_us());
    }

    fn commit(&mut self, group: String, offsets: Offsets, exchange: &Exchange) {
        let known = self.committed.entry(group).or_default();
        if offsets
            .into_iter()
            .filter(|(name, offset)| known.insert(name.clone(), *offset).unwrap_or(0) < *offset)
            .count()
            > 0
        {
            self.progress.push(exchange.ended_us());
            self.commits.push(exchange.ended_us());
        }
    }

    pub fn progress_us(&self) -> i64 {
        self.progress.last().copied().unwrap_or(0)
    }

    pub fn has_fetched(&self, ends: &Offsets) -> bool {
        reaches(&self.fetched, ends)
    }

    /// Whether each group that commits in these partitions has committed up to their `ends`, and one has.
    pub fn has_committed(&self, ends: &Offsets) -> bool {
        let mut groups = self.committed.values().filter(|it| it.keys().any(|name| ends.contains_key(name))).peekable();
        groups.peek().is_some() && groups.all(|committed| reaches(committed, ends))
    }

    /// `None` if no write awaits a retry. Otherwise, whether it has since moved on in each of their partitions.
    /// A write from before `healthy_us` that has no answer yet will get none.
    pub fn has_moved_on(&self, healthy_us: i64) -> Option<bool> {
        let all = self.unsettled.iter().flat_map(|(topic, records)| records.values().map(move |it| (topic, it)));
        let failed = all.filter(|(_, it)| it.has_failed || it.at_us < healthy_us);
        let moved_on = failed.map(|(topic, it)| {
            let acknowledged_us = self.acknowledged_us.get(&TopicPartition::new(topic, it.partition));
            acknowledged_us.is_some_and(|&at_us| at_us >= it.at_us + MOVED_ON_US)
        });
        moved_on.reduce(|all, this| all && this)
    }

    /// A process that is gone retries nothing.
    pub fn forget_unsettled(&mut self) {
        self.unsettled.clear();
        self.offsets_added_us = None;
    }

    /// Since when librdkafka has been between the two requests of `send_offsets_to_transaction`.
    pub fn in_send_offsets_us(&self) -> Option<i64> {
        self.offsets_added_us.filter(|_| self.has_librdkafka)
    }
}

fn reaches(offsets: &Offsets, ends: &Offsets) -> bool {
    ends.iter().all(|(name, end)| offsets.get(name) >= Some(end))
}
