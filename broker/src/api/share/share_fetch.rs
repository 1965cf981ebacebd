//! ShareFetch (key 78): acknowledges what the member had, and acquires more.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use bytes::Bytes;
use futures_util::future::join_all;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::share_fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::share_fetch_response::{
    AcquiredRecords, NodeEndpoint, PartitionData, ShareFetchableTopicResponse,
};
use kafka_protocol::messages::{ShareFetchRequest, ShareFetchResponse};
use tercet_coordinator::modern::{Partition, Partitions};
use tercet_coordinator::share::Acquired;
use tercet_security::quota::QuotaKey;

use super::{CLOSING, OPENING, acknowledge, acknowledgements, check, leader_hint, lock_duration_ms, session_key};
use crate::api::cluster_view::with_endpoint;
use crate::api::codes::refused;
use crate::api::{Call, Handler, Reply, path, quotas, trace};
use crate::share::{Delivered, FetchLimits, SessionKey};

const RECORD_LIMIT: i8 = 1;

impl Handler for ShareFetchRequest {
    const SERVED: RangeInclusive<i16> = 1..=2;
    const PARKS: bool = true;

    async fn in_session(mut self, call: &Call<'_>) -> Reply<ShareFetchResponse> {
        let (key, epoch, shares) =
            (session_key(&self.group_id, &self.member_id), self.share_session_epoch, &call.broker.shares);
        if let Err(error) = check(&key, call).and_then(|()| expand(&mut self, &key, call)) {
            trace::note_request(&self, call);
            if error == ResponseError::ShareSessionLimitReached {
                // So that the client does not spin.
                let _ = call.broker.host.timeout_at(call.deadline(self.max_wait_ms), call.session.nobody_waits()).await;
            }
            return Reply::Send(ShareFetchResponse::default().with_error_code(error.code()));
        }
        let acknowledged =
            Partitions::from_iter(listed(&self).filter(|(_, it)| has_acknowledgements(it)).map(|(it, _)| it));
        let mut reply = path::pass_on(self, call).await;
        if let Reply::Send(response) = &mut reply {
            if response.error_code == 0 {
                response.acquisition_lock_timeout_ms = lock_duration_ms(call, &key);
            }
            let mut sessions = shares.sessions.lock();
            for topic in &mut response.responses {
                topic.partitions.retain(|data| {
                    let partition = (topic.topic_id.into(), data.partition_index);
                    epoch != CLOSING && sessions.is_news(&key, partition, data.error_code != 0)
                        || !data.acquired_records.is_empty()
                        || acknowledged.contains(&partition)
                });
            }
            response.responses.retain(|topic| !topic.partitions.is_empty());
        }
        if epoch == CLOSING {
            shares.close(&key);
        }
        reply
    }

    async fn answer(self, call: &Call<'_>) -> Reply<ShareFetchResponse> {
        let (key, deadline) = (session_key(&self.group_id, &self.member_id), call.deadline(self.max_wait_ms));
        let blank = |(_, number): Partition| {
            PartitionData::default().with_partition_index(number).with_records(Some(Bytes::new()))
        };
        let mut answers = BTreeMap::from_iter(listed(&self).map(|(partition, _)| (partition, blank(partition))));
        let (acknowledged, begun): (Vec<_>, Vec<_>) = (listed(&self).filter(|(_, asked)| has_acknowledgements(asked)))
            .map(|(it, asked)| (it, acknowledge(call, &key, it, &acknowledgements!(asked), self.is_renew_ack)))
            .unzip();
        for (partition, outcome) in acknowledged.into_iter().zip(call.work(join_all(begun)).await) {
            if let Some(data) = answers.get_mut(&partition) {
                (data.acknowledge_error_code, data.acknowledge_error_message) = outcome;
            }
        }
        let wanted = to_fetch(&self);
        // Records must not be acquired for a client that has gone.
        if call.session.client_gone.get() {
            return Reply::Nothing;
        }
        let limits = FetchLimits {
            records: self.max_records.into(),
            batch_size: self.batch_size.into(),
            is_exact: self.share_acquire_mode == RECORD_LIMIT,
            min_bytes: self.min_bytes.try_into().unwrap_or(0),
            max_bytes: self
                .max_bytes
                .min(quotas::fetch_bytes_max(call))
                .try_into()
                .unwrap_or(0)
                .min(call.broker.settings().fetch_max_bytes),
            deadline,
        };
        for (partition, outcome) in
            wanted.iter().zip(call.broker.shares.fetch(call.broker, &key, &wanted, limits).await)
        {
            let Some(data) = answers.get_mut(partition) else { continue };
            match outcome {
                Ok(Delivered { records, acquired }) => {
                    if let Some(topic) = call.broker.image().topic_names.get(&partition.0) {
                        call.broker.traffic.lock().count(topic, |counts| counts.bytes_out += records.len() as u64);
                    }
                    (data.records, data.acquired_records) = (Some(records), acquired.iter().map(range).collect());
                }
                Err(refusal) => (data.error_code, data.error_message) = refused(refusal),
            }
        }
        // They are acquired, so they are sent even beyond the quota.
        quotas::charge(
            call,
            QuotaKey::ConsumerByteRate,
            answers.values().flat_map(|it| &it.records).map(Bytes::len).sum::<usize>() as f64,
        );
        Reply::Send(respond(call, answers))
    }
}

fn listed(request: &ShareFetchRequest) -> impl Iterator<Item = (Partition, &FetchPartition)> {
    request
        .topics
        .iter()
        .flat_map(|topic| topic.partitions.iter().map(|it| ((topic.topic_id.into(), it.partition_index), it)))
}

fn forgotten(request: &ShareFetchRequest) -> impl Iterator<Item = Partition> {
    request
        .forgotten_topics_data
        .iter()
        .flat_map(|topic| topic.partitions.iter().map(|&number| (topic.topic_id.into(), number)))
}

fn has_acknowledgements(partition: &FetchPartition) -> bool {
    !partition.acknowledgement_batches.is_empty()
}

/// Counts the request in its session, and makes it list all of the session's partitions.
fn expand(request: &mut ShareFetchRequest, key: &SessionKey, call: &Call<'_>) -> Result<(), ResponseError> {
    let asks_for_records = [request.max_bytes, request.min_bytes, request.max_records, request.max_wait_ms] != [0; 4];
    let opens = request.share_session_epoch == OPENING;
    if request.is_renew_ack && asks_for_records || opens && listed(request).any(|(_, it)| has_acknowledgements(it)) {
        return Err(ResponseError::InvalidRequest);
    }
    let mut sessions = call.broker.shares.sessions.lock();
    match opens {
        true => sessions.open(key, &call.session.peer, call.broker.settings().share_sessions_max)?,
        false => sessions.step(key, request.share_session_epoch)?,
    }
    let added = Partitions::from_iter(listed(request).map(|(partition, _)| partition));
    let all = sessions.update(key, &Vec::from_iter(added.iter().copied()), &Vec::from_iter(forgotten(request)))?;
    for (topic_id, number) in all.into_iter().filter(|it| !added.contains(it)) {
        if request.topics.last().is_none_or(|last| *last.topic_id.as_bytes() != topic_id.0) {
            request.topics.push(FetchTopic::default().with_topic_id(topic_id.into()));
        }
        request
            .topics
            .last_mut()
            .into_iter()
            .for_each(|it| it.partitions.push(FetchPartition::default().with_partition_index(number)));
    }
    Ok(())
}

/// Each fetch begins with another partition, so that none starves.
fn to_fetch(request: &ShareFetchRequest) -> Vec<Partition> {
    if request.is_renew_ack || request.share_session_epoch == CLOSING {
        return Vec::new();
    }
    let listed = BTreeSet::from_iter(listed(request).map(|(partition, _)| partition));
    let mut wanted = Vec::from_iter(&listed - &forgotten(request).collect());
    let turn = (request.share_session_epoch.unsigned_abs() as usize).checked_rem(wanted.len());
    wanted.rotate_left(turn.unwrap_or(0));
    wanted
}

fn range(acquired: &Acquired) -> AcquiredRecords {
    AcquiredRecords::default()
        .with_first_offset(acquired.offsets.start)
        .with_last_offset(acquired.offsets.end - 1)
        .with_delivery_count(acquired.deliveries)
}

fn respond(call: &Call<'_>, answers: BTreeMap<Partition, PartitionData>) -> ShareFetchResponse {
    let (image, mut leaders) = (call.broker.image(), BTreeMap::new());
    let mut topics: BTreeMap<_, Vec<PartitionData>> = BTreeMap::new();
    for (partition, mut data) in answers {
        if let Some((id, epoch, leader)) = leader_hint(&image, partition, data.error_code) {
            (data.current_leader.leader_id, data.current_leader.leader_epoch) = (id, epoch);
            leaders.extend(
                leader.map(|it| (id, with_endpoint!(call, NodeEndpoint::default().with_node_id(id.into()), it))),
            );
        }
        topics.entry(partition.0).or_default().push(data);
    }
    let topics = topics
        .into_iter()
        .map(|(id, data)| ShareFetchableTopicResponse::default().with_topic_id(id.into()).with_partitions(data));
    ShareFetchResponse::default().with_responses(topics.collect()).with_node_endpoints(leaders.into_values().collect())
}
