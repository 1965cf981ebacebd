//! Reading in a named group, or alone.
//!
//! Given neither a group nor a partition, Kafka's tool makes up a group in which it is the only member and commits
//! nothing. Ours joins such a group too, but does not wait to be told that every partition is its own. So it starts
//! at once, and reads even while no coordinator can be had.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::FutureExt;
use tercet_host::{Host, Instant};
use tercet_ids::TopicPartition;

use super::flags::{Reading, Selection};
use crate::group::Member;
use crate::{Client, ConsumedRecord, Consumer, Error, GroupConfig, GroupConsumer, Jump, Start};

/// A run that is over sooner joins no made-up group, and so does not cause `__consumer_offsets` to be created.
const JOIN_AFTER: Duration = Duration::from_secs(1);
const LEAVE_WITHIN: Duration = Duration::from_millis(250);

pub enum Reader {
    InGroup(Box<GroupConsumer>),
    Assigned(Box<Consumer>, Option<Box<MadeUpGroup>>),
}

pub struct MadeUpGroup {
    host: Host,
    began: Instant,
    member: Member,
}

impl Reader {
    pub fn new(client: &Client, selection: &Selection, reading: &Reading) -> Self {
        if !reading.member.group.is_empty() {
            return Self::InGroup(Box::new(GroupConsumer::new(client, reading.member.clone())));
        }
        let host = client.host().clone();
        let made_up = (!matches!(selection, Selection::Partition(_))).then(|| {
            let config = GroupConfig {
                group: format!("console-consumer-{}", host.random_below(100_000)),
                ..reading.member.clone()
            };
            Box::new(MadeUpGroup { began: host.now(), host, member: Member::new(client, &config) })
        });
        Self::Assigned(Box::new(Consumer::new(client, reading.consumer.clone())), made_up)
    }

    /// Takes note of a selected partition. In a group, the leader decides who reads it.
    pub fn add(&mut self, partition: TopicPartition, start: Start) {
        if let Self::Assigned(consumer, _) = self {
            consumer.assign(partition, start);
        }
    }

    pub fn subscribe(&mut self, topics: BTreeSet<String>) {
        match self {
            Self::InGroup(consumer) => consumer.subscribe(topics),
            Self::Assigned(_, Some(made_up)) => made_up.member.subscribe(topics),
            Self::Assigned(_, None) => {}
        }
    }

    pub async fn poll(&mut self, limit: Duration) -> Result<Vec<ConsumedRecord>, Error> {
        match self {
            Self::InGroup(consumer) => consumer.poll(limit).await,
            Self::Assigned(consumer, made_up) => {
                if let Some(group) = made_up.as_mut().filter(|group| group.host.now() - group.began >= JOIN_AFTER) {
                    while group.member.next_change().now_or_never().is_some() {}
                }
                consumer.poll(limit).await
            }
        }
    }

    pub fn last_error(&self) -> Option<Error> {
        match self {
            Self::InGroup(consumer) => consumer.last_error(),
            Self::Assigned(consumer, _) => consumer.last_error().cloned(),
        }
    }

    pub fn take_jumps(&mut self) -> BTreeMap<TopicPartition, Jump> {
        match self {
            Self::InGroup(consumer) => consumer.take_jumps(),
            Self::Assigned(consumer, _) => consumer.take_jumps(),
        }
    }

    pub async fn close(self, unprinted: &[ConsumedRecord]) -> Result<(), Error> {
        match self {
            Self::InGroup(mut consumer) => {
                consumer.put_back(unprinted);
                consumer.close().await
            }
            Self::Assigned(_, Some(mut group)) => {
                // Nobody waits for this member, so a farewell that fails is no loss.
                let _ = group.host.timeout(LEAVE_WITHIN, group.member.leave()).await;
                Ok(())
            }
            Self::Assigned(_, None) => Ok(()),
        }
    }
}
