//! Fetch (key 1), for consumers. Followers fetch over gRPC.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::fetch_request::FetchPartition;
use kafka_protocol::messages::fetch_response::{
    AbortedTransaction, EpochEndOffset, FetchableTopicResponse, LeaderIdAndEpoch, NodeEndpoint, PartitionData,
};
use kafka_protocol::messages::{FetchRequest, FetchResponse};
use tercet_host::{Extent, Region};
use tercet_ids::{BrokerId, LeaderEpoch, Offset, TopicPartition};
use tercet_wire::{EncodeError, encode_fetch_response};

use super::cluster_view::{topic_named, wire_id, with_endpoint};
use super::handler::Regions;
use super::{Call, Handler, Reply, codes, path, quotas};
use crate::partition::{Consumed, Isolation, Partition, Position, ReadLimit, Waiter};

const FIRST_FROM_FOLLOWERS: i16 = 11;
pub(super) const FIRST_WITH_TOPIC_IDS: i16 = 13;
const FIRST_WITH_LEADER_HINTS: i16 = 16;
/// Consumers that stop reading leave their answers in memory. Beyond this much, all answers are small.
const UNSENT_BYTES_MAX: usize = 64 << 20;
const ROOM_BYTES_MIN: usize = 128 << 10;

struct Wanted<'a> {
    asked: &'a FetchPartition,
    name: Option<TopicPartition>,
    partition: Result<Arc<Partition>, ResponseError>,
    /// The replica to send the consumer to, instead of any records.
    nearer: Option<BrokerId>,
}

type Read = Result<Consumed, ResponseError>;

impl Handler for FetchRequest {
    const SERVED: RangeInclusive<i16> = 4..=18;
    const PARKS: bool = true;

    async fn answer(mut self, call: &Call<'_>) -> Reply<FetchResponse> {
        self.max_bytes = self.max_bytes.min(quotas::fetch_bytes_max(call));
        let min_bytes = self.min_bytes.min(self.max_bytes);
        let (wanted, deadline, waiter) = (look_up(call, &self), call.deadline(self.max_wait_ms), Waiter::new());
        let mut reads = read_all(call, &self, &wanted);
        let may_wait = !wanted.is_empty() && wanted.iter().all(|wanted| wanted.nearer.is_none());
        if !is_enough(&wanted, &reads, min_bytes) && may_wait && self.max_wait_ms > 0 {
            wanted.iter().flat_map(|wanted| &wanted.partition).for_each(|partition| partition.watch(&waiter));
            while !is_enough(&wanted, &reads, min_bytes)
                && call.broker.host.timeout_at(deadline, waiter.woken()).await.is_ok()
            {
                reads = read_all(call, &self, &wanted);
            }
        }
        if !quotas::may_send(call, reads.iter().flatten().map(|it| it.fetched.records.extent.size()).sum()) {
            return Reply::Send(FetchResponse::default());
        }
        let ends = wanted.iter().zip(&reads);
        let ends = ends.filter_map(|(it, read)| it.name.as_ref().zip(read.as_ref().ok()?.fetched.records.next_offset));
        super::trace::note_fetched(ends, call);
        count(call, &wanted, &reads);
        let (response, regions) = respond(call, &self, &wanted, reads);
        Reply::SendFromFiles(response, regions)
    }

    async fn in_session(mut self, call: &Call<'_>) -> Reply<FetchResponse> {
        let sessions = &call.broker.fetch_sessions;
        let expanded = sessions.lock().expand(&mut self, call);
        let id = match expanded {
            Ok(id) => id,
            Err(error) => return Reply::Send(FetchResponse::default().with_error_code(error.code())),
        };
        let mut reply = path::pass_on(self, call).await;
        match (id, &mut reply) {
            (Some(id), Reply::SendFromFiles(response, regions)) => sessions.lock().shorten(id, response, regions),
            (Some(id), Reply::Send(response)) => sessions.lock().shorten(id, response, &mut Vec::new()),
            _ => {}
        }
        reply
    }

    fn frame(response: &FetchResponse, regions: Regions, call: &Call<'_>) -> Result<Vec<Extent>, EncodeError> {
        let sizes = Vec::from_iter(regions.iter().map(|region| region.as_ref().map(|it| it.length)));
        let pieces = encode_fetch_response(response, &sizes, call.version, call.correlation_id)?;
        let mut records = regions.into_iter().flatten().map(Extent::InFile);
        Ok(pieces.into_iter().flat_map(|piece| [Some(Extent::InMemory(piece)), records.next()]).flatten().collect())
    }
}

fn look_up<'a>(call: &Call<'_>, request: &'a FetchRequest) -> Vec<Wanted<'a>> {
    let image = call.broker.image();
    let by_rack = !request.rack_id.is_empty() && call.broker.settings().rack_aware_replica_selector;
    let mut wanted = Vec::new();
    for topic in &request.topics {
        let name = topic_named(&image, &topic.topic, topic.topic_id, call.version >= FIRST_WITH_TOPIC_IDS);
        for asked in &topic.partitions {
            let name = name.map(|name| TopicPartition::new(name, asked.partition));
            let partition = name.as_ref().map_err(|error| *error).and_then(|name| Ok(call.broker.partition(name)?));
            let candidate = partition.as_ref().ok().filter(|_| by_rack);
            let nearer = candidate.and_then(|it| it.nearer_replica(&request.rack_id, Offset(asked.fetch_offset)));
            wanted.push(Wanted { asked, name: name.ok(), partition, nearer });
        }
    }
    wanted
}

fn read_all(call: &Call<'_>, request: &FetchRequest, wanted: &[Wanted<'_>]) -> Vec<Read> {
    let size = |bytes: i32| usize::try_from(bytes).unwrap_or(0);
    let room = UNSENT_BYTES_MAX.saturating_sub(call.unsent_bytes.load(Ordering::Relaxed)).max(ROOM_BYTES_MIN);
    let (limit, mut taken) = (size(request.max_bytes).min(room).min(call.broker.settings().fetch_max_bytes), 0);
    let read = |Wanted { asked, partition, nearer, .. }: &Wanted<'_>| {
        let position = Position {
            offset: Offset(asked.fetch_offset),
            current_leader_epoch: LeaderEpoch::from_wire(asked.current_leader_epoch),
            last_fetched_epoch: LeaderEpoch::from_wire(asked.last_fetched_epoch),
        };
        let max_bytes = size(asked.partition_max_bytes).min(limit.saturating_sub(taken));
        let limit = nearer.map_or(ReadLimit { max_bytes, at_least_one: taken == 0 }, |_| ReadLimit::NOTHING);
        let partition = partition.as_ref().map_err(|error| *error)?;
        let isolation = Isolation::from_wire(request.isolation_level);
        let consumed = partition.read_for_consumer(position, limit, isolation, call.version < FIRST_FROM_FOLLOWERS)?;
        taken += consumed.fetched.records.extent.size();
        Ok(consumed)
    };
    wanted.iter().map(read).collect()
}

fn count(call: &Call<'_>, wanted: &[Wanted<'_>], reads: &[Read]) {
    let mut traffic = call.broker.traffic.lock();
    for (partition, read) in wanted.iter().zip(reads).filter_map(|(it, read)| Some((it.partition.as_ref().ok()?, read)))
    {
        traffic.count(&partition.name.topic, |counts| {
            counts.fetches += 1;
            counts.failed_fetches += u64::from(matches!(read, Err(ResponseError::KafkaStorageError)));
            counts.bytes_out += read.as_ref().map_or(0, |it| it.fetched.records.extent.size() as u64);
        });
    }
}

fn is_enough(wanted: &[Wanted<'_>], reads: &[Read], min_bytes: i32) -> bool {
    let mut bytes = 0;
    for (wanted, read) in wanted.iter().zip(reads) {
        let Ok(Consumed { fetched, end, is_in_old_segment, .. }) = read else { return true };
        let has_more = fetched.records.next_offset.is_some_and(|next| next < *end);
        if fetched.diverging.is_some() || has_more && *is_in_old_segment {
            return true;
        }
        // Kafka fills a partition's limit with the start of the next batch.
        let padded = if has_more { wanted.asked.partition_max_bytes.into() } else { 0 };
        bytes += (fetched.records.extent.size() as i64).max(padded);
    }
    bytes >= min_bytes.into()
}

fn respond(
    call: &Call<'_>,
    request: &FetchRequest,
    wanted: &[Wanted<'_>],
    reads: Vec<Read>,
) -> (FetchResponse, Regions) {
    let image = call.broker.image();
    let (mut leaders, mut regions) = (BTreeMap::new(), Vec::new());
    let mut results = wanted.iter().zip(reads).map(|(wanted, read)| {
        let moved = matches!(read, Err(ResponseError::NotLeaderOrFollower | ResponseError::FencedLeaderEpoch));
        let (data, region) = partition_data(call.version, read);
        let mut data = data.with_partition_index(wanted.asked.partition);
        regions.push(region);
        data.preferred_read_replica = wire_id(wanted.nearer.filter(|_| data.error_code == 0));
        if let Some(name) = wanted.name.as_ref().filter(|_| moved && call.version >= FIRST_WITH_LEADER_HINTS) {
            let (id, epoch, endpoint) = codes::current_leader(&image, name);
            data.current_leader = LeaderIdAndEpoch::default().with_leader_id(id.into()).with_leader_epoch(epoch);
            leaders.extend(
                endpoint.map(|it| (id, with_endpoint!(call, NodeEndpoint::default().with_node_id(id.into()), it))),
            );
        }
        data
    });
    let topics = request.topics.iter().filter(|topic| !topic.partitions.is_empty()).map(|topic| {
        FetchableTopicResponse::default()
            .with_topic(topic.topic.clone())
            .with_topic_id(topic.topic_id)
            .with_partitions(results.by_ref().take(topic.partitions.len()).collect())
    });
    let response = FetchResponse::default().with_responses(topics.collect());
    (response.with_node_endpoints(leaders.into_values().collect()), regions)
}

fn partition_data(version: i16, read: Read) -> (PartitionData, Option<Region>) {
    // librdkafka fails on null records.
    let empty = PartitionData::default().with_records(Some(Bytes::new()));
    let Consumed { fetched, last_stable_offset, aborted, .. } = match read {
        Ok(consumed) => consumed,
        Err(error) => {
            let too_new = error == ResponseError::KafkaStorageError && version < 6;
            let error = if too_new { ResponseError::NotLeaderOrFollower } else { error };
            let unknown = matches!(error, ResponseError::UnknownTopicOrPartition | ResponseError::UnknownTopicId);
            let failed = empty.with_error_code(error.code()).with_high_watermark(-1);
            return (failed.with_aborted_transactions(unknown.then(Vec::new)), None);
        }
    };
    let diverging = fetched.diverging.map_or_else(EpochEndOffset::default, |end| {
        EpochEndOffset::default().with_epoch(end.epoch.0).with_end_offset(end.end_offset.0)
    });
    let listed = |it: tercet_log::AbortedTransaction| {
        AbortedTransaction::default().with_producer_id(it.producer_id.0.into()).with_first_offset(it.first_offset.0)
    };
    let data = empty
        .with_high_watermark(fetched.high_watermark.0)
        .with_last_stable_offset(last_stable_offset.0)
        .with_aborted_transactions(aborted.map(|aborted| aborted.into_iter().map(listed).collect()))
        .with_log_start_offset(fetched.log_start.0)
        .with_diverging_epoch(diverging);
    match fetched.records.extent {
        Extent::InMemory(records) => (data.with_records(Some(records)), None),
        Extent::InFile(region) => (data, Some(region)),
    }
}
