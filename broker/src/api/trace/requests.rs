//! For each request: what the trace keeps of it.

use bytes::Bytes;
use kafka_protocol::messages::*;
use tercet_proto::pb::{TracedEntry, TracedRecord, TracedRequest};
use tercet_proto::trace::content_hash;
use tercet_records::{Batch, DECOMPRESSED_BYTES_MAX, Header};

use super::{Note, Regions, Traced, bounded};

const LABELS_MAX: usize = 10;
const LABEL_BYTES_MAX: usize = 32;

impl Traced for ProduceRequest {
    fn describe(&self, note: &mut Note<'_>) {
        let is_whole = note.is_whole;
        note.traced.acks = Some(self.acks.into());
        self.transactional_id.iter().for_each(|id| note.transactional_id(id));
        for topic in &self.topic_data {
            let name = note.name(&topic.name, topic.topic_id);
            for data in &topic.partition_data {
                let (Some(entry), Some(records)) = (note.add(name, Some(data.index)), &data.records) else { continue };
                entry.bytes = Some(records.len() as u64);
                let Ok(header) = Header::parse(records) else { continue };
                entry.records = Some(header.record_count);
                entry.producer_id = header.producer_id.map(|id| id.0);
                entry.sequence = header.producer_id.map(|_| header.base_sequence);
                entry.is_transactional = header.attributes.is_transactional();
                if is_whole {
                    entry.contents = contents(records).unwrap_or_default();
                }
            }
        }
    }

    fn describe_response(response: &ProduceResponse, _: &Regions, note: &mut Note<'_>) {
        for topic in &response.responses {
            let name = note.name(&topic.name, topic.topic_id);
            for result in &topic.partition_responses {
                let entry =
                    note.answered(name, result.index, result.error_code, false).filter(|_| result.base_offset >= 0);
                entry.into_iter().for_each(|entry| entry.offset = Some(result.base_offset));
            }
        }
    }
}

/// `None` for a batch that the broker will refuse.
fn contents(batch: &Bytes) -> Option<Vec<TracedRecord>> {
    let records = Batch::parse(batch.clone()).ok()?.records(DECOMPRESSED_BYTES_MAX).ok()?;
    let mut contents = Vec::new();
    for record in records.iter() {
        let record = record.ok()?;
        let hash = content_hash(record.key, record.value, record.headers().map(|it| (it.key, it.value)));
        let label = record.key.or(record.value).filter(|_| contents.len() < LABELS_MAX).unwrap_or_default();
        let label = Bytes::copy_from_slice(&label[..label.len().min(LABEL_BYTES_MAX)]);
        let [key_hash, value_hash] =
            [record.key, record.value].map(|part| part.map_or(0, |_| content_hash(part, None, std::iter::empty())));
        contents.push(TracedRecord { hash, timestamp: record.timestamp, label, key_hash, value_hash });
    }
    Some(contents)
}

impl Traced for FetchRequest {
    fn describe(&self, note: &mut Note<'_>) {
        note.traced.read_committed = Some(self.isolation_level == 1);
        for topic in &self.topics {
            let name = note.name(&topic.topic, topic.topic_id);
            topic.partitions.iter().for_each(|asked| note.add_at(name, asked.partition, asked.fetch_offset));
        }
    }

    fn describe_response(response: &FetchResponse, regions: &Regions, note: &mut Note<'_>) {
        let mut in_files = regions.iter().map(|region| region.as_ref().map(|it| it.length));
        for topic in &response.responses {
            let name = note.name(&topic.topic, topic.topic_id);
            for data in &topic.partitions {
                let bytes = in_files.next().flatten().or(data.records.as_ref().map(Bytes::len)).unwrap_or(0);
                let entry = note.answered(name, data.partition_index, data.error_code, bytes > 0);
                entry.into_iter().for_each(|entry| entry.bytes = (bytes > 0).then_some(bytes as u64));
            }
        }
    }
}

/// Of the partitions that a fetch found nothing in, only the topics are kept. An idle consumer would fill the trace.
pub(super) fn shorten(traced: &mut TracedRequest) {
    if ![ApiKey::Fetch as i32, ApiKey::ShareFetch as i32].contains(&traced.api_key) || traced.entries.len() < 2 {
        return;
    }
    for entry in traced.entries.iter_mut().filter(|it| it.bytes.is_none() && it.acknowledged.is_none() && it.error == 0)
    {
        (entry.partition, entry.offset) = (None, None);
    }
    traced.entries.sort_by(|a, b| (&a.topic, a.partition.is_none()).cmp(&(&b.topic, b.partition.is_none())));
    traced.entries.dedup_by(|it: &mut TracedEntry, before| it.partition.is_none() && it.topic == before.topic);
}

macro_rules! traced {
    ($($request:ty),+ => |$it:ident, $note:ident| $describe:expr $(, errors by $number:ident)?) => {
        traced!(@each [$($request),+] {
            fn describe(&self, $note: &mut Note<'_>) {
                let $it = self;
                $describe;
            }
            $(fn describe_response(response: &Self::Response, _: &Regions, note: &mut Note<'_>) {
                for topic in &response.topics {
                    topic.partitions.iter().for_each(|it| _ = note.answered(&topic.name, it.$number, it.error_code, false));
                }
            })?
        });
    };
    (@each [$($request:ty),+] $body:tt) => { $(impl Traced for $request $body)+ };
}

impl Traced for OffsetCommitRequest {
    fn describe(&self, note: &mut Note<'_>) {
        note.group(&self.group_id);
        for topic in &self.topics {
            let name = note.name(&topic.name, topic.topic_id);
            topic.partitions.iter().for_each(|asked| note.add_at(name, asked.partition_index, asked.committed_offset));
        }
    }

    fn describe_response(response: &OffsetCommitResponse, _: &Regions, note: &mut Note<'_>) {
        for topic in &response.topics {
            let name = note.name(&topic.name, topic.topic_id);
            topic.partitions.iter().for_each(|it| _ = note.answered(name, it.partition_index, it.error_code, false));
        }
    }
}

traced!(TxnOffsetCommitRequest => |it, note| {
    note.group(&it.group_id);
    note.transactional_id(&it.transactional_id);
    for topic in &it.topics {
        topic.partitions.iter().for_each(|asked| note.add_at(&topic.name, asked.partition_index, asked.committed_offset));
    }
}, errors by partition_index);

traced!(ListOffsetsRequest => |it, note| for topic in &it.topics {
    topic.partitions.iter().for_each(|asked| _ = note.add(&topic.name, Some(asked.partition_index)));
}, errors by partition_index);

traced!(DeleteRecordsRequest => |it, note| for topic in &it.topics {
    topic.partitions.iter().for_each(|asked| note.add_at(&topic.name, asked.partition_index, asked.offset));
}, errors by partition_index);

traced!(OffsetForLeaderEpochRequest => |it, note| for topic in &it.topics {
    topic.partitions.iter().for_each(|asked| _ = note.add(&topic.topic, Some(asked.partition)));
});

traced!(MetadataRequest => |it, note| for topic in it.topics.iter().flatten() {
    note.add(note.name(topic.name.as_ref().map_or("", |name| name), topic.topic_id), None);
});

traced!(CreateTopicsRequest, CreatePartitionsRequest, DescribeTopicPartitionsRequest, DescribeProducersRequest => |it, note| {
    it.topics.iter().for_each(|topic| _ = note.add(&topic.name, None))
});

traced!(DeleteTopicsRequest => |it, note| {
    it.topic_names.iter().for_each(|name| _ = note.add(name, None));
    for topic in &it.topics {
        note.add(note.name(topic.name.as_ref().map_or("", |name| name), topic.topic_id), None);
    }
});

// A setting's value may be a secret.
traced!(DescribeConfigsRequest, AlterConfigsRequest, IncrementalAlterConfigsRequest => |it, note| {
    it.resources.iter().filter(|it| it.resource_type == 2).for_each(|topic| _ = note.add(&topic.resource_name, None))
});

traced!(ApiVersionsRequest => |it, note| {
    let library = format!("{} {}", it.client_software_name, it.client_software_version);
    note.traced.library = (!it.client_software_name.is_empty()).then(|| bounded(&library))
});

traced!(FindCoordinatorRequest => |it, note| {
    let key = it.coordinator_keys.first().unwrap_or(&it.key);
    if it.key_type == 1 { note.transactional_id(key) } else { note.group(key) }
});

traced!(JoinGroupRequest => |it, note| {
    note.group(&it.group_id);
    note.traced.session_timeout_ms = Some(it.session_timeout_ms)
});

traced!(@each [ConsumerGroupHeartbeatRequest, ShareGroupHeartbeatRequest] {
    fn describe(&self, note: &mut Note<'_>) {
        note.group(&self.group_id);
    }

    /// Its entries are the partitions that the member is given.
    fn describe_response(response: &Self::Response, _: &Regions, note: &mut Note<'_>) {
        for topic in response.assignment.iter().flat_map(|it| &it.topic_partitions) {
            let name = note.name("", topic.topic_id);
            topic.partitions.iter().for_each(|&number| _ = note.add(name, Some(number)));
        }
    }
});

/// An entry has how many records were acknowledged, and for a fetch also the offsets and bytes that it got.
macro_rules! describe_acknowledgements {
    () => {
        fn describe(&self, note: &mut Note<'_>) {
            self.group_id.iter().for_each(|id| note.group(id));
            for topic in &self.topics {
                let name = note.name("", topic.topic_id);
                for asked in &topic.partitions {
                    let sizes = asked
                        .acknowledgement_batches
                        .iter()
                        .map(|it| it.last_offset.abs_diff(it.first_offset).saturating_add(1));
                    let acknowledged = sizes.reduce(u64::saturating_add);
                    note.add(name, Some(asked.partition_index))
                        .into_iter()
                        .for_each(|it| it.acknowledged = acknowledged);
                }
            }
        }
    };
}

impl Traced for ShareFetchRequest {
    describe_acknowledgements!();

    fn describe_response(response: &ShareFetchResponse, _: &Regions, note: &mut Note<'_>) {
        for topic in &response.responses {
            let name = note.name("", topic.topic_id);
            for data in &topic.partitions {
                let error =
                    if data.acknowledge_error_code != 0 { data.acknowledge_error_code } else { data.error_code };
                let got = data.acquired_records.first().zip(data.acquired_records.last());
                if let Some((entry, (first, last))) =
                    note.answered(name, data.partition_index, error, got.is_some()).zip(got)
                {
                    (entry.offset, entry.end_offset) = (Some(first.first_offset), Some(last.last_offset + 1));
                    entry.bytes = data.records.as_ref().map(|it| it.len() as u64);
                }
            }
        }
    }
}

impl Traced for ShareAcknowledgeRequest {
    describe_acknowledgements!();

    fn describe_response(response: &ShareAcknowledgeResponse, _: &Regions, note: &mut Note<'_>) {
        for topic in &response.responses {
            let name = note.name("", topic.topic_id);
            topic.partitions.iter().for_each(|it| _ = note.answered(name, it.partition_index, it.error_code, false));
        }
    }
}

traced!(
    StreamsGroupHeartbeatRequest, AlterShareGroupOffsetsRequest, DeleteShareGroupOffsetsRequest,
    InitializeShareGroupStateRequest, ReadShareGroupStateRequest, WriteShareGroupStateRequest,
    DeleteShareGroupStateRequest, ReadShareGroupStateSummaryRequest => |it, note| note.group(&it.group_id)
);
traced!(DescribeShareGroupOffsetsRequest => |it, note| it.groups.iter().take(1).for_each(|it| note.group(&it.group_id)));
traced!(HeartbeatRequest, LeaveGroupRequest, SyncGroupRequest, OffsetDeleteRequest => |it, note| note.group(&it.group_id));
traced!(ConsumerGroupDescribeRequest, ShareGroupDescribeRequest, StreamsGroupDescribeRequest => |it, note| it.group_ids.iter().take(1).for_each(|id| note.group(id)));
traced!(OffsetFetchRequest => |it, note| note.group(it.groups.first().map_or(&it.group_id, |first| &first.group_id)));
traced!(DescribeGroupsRequest => |it, note| it.groups.iter().take(1).for_each(|id| note.group(id)));
traced!(DeleteGroupsRequest => |it, note| it.groups_names.iter().take(1).for_each(|id| note.group(id)));

traced!(InitProducerIdRequest => |it, note| it.transactional_id.iter().for_each(|id| note.transactional_id(id)));
traced!(DescribeTransactionsRequest => |it, note| it.transactional_ids.iter().take(1).for_each(|id| note.transactional_id(id)));

traced!(AddPartitionsToTxnRequest => |it, note| {
    let first = it.transactions.first();
    note.transactional_id(first.map_or(&it.v3_and_below_transactional_id, |first| &first.transactional_id));
    for topic in first.map_or(&it.v3_and_below_topics, |first| &first.topics) {
        topic.partitions.iter().for_each(|&number| _ = note.add(&topic.name, Some(number)));
    }
});

traced!(AddOffsetsToTxnRequest => |it, note| {
    note.transactional_id(&it.transactional_id);
    note.group(&it.group_id)
});

traced!(EndTxnRequest => |it, note| {
    note.transactional_id(&it.transactional_id);
    note.traced.commits = Some(it.committed)
});

traced!(WriteTxnMarkersRequest => |it, note| for topic in it.markers.iter().flat_map(|marker| &marker.topics) {
    topic.partition_indexes.iter().for_each(|&number| _ = note.add(&topic.name, Some(number)));
});

// Nothing is kept of these but that they came. Those of SASL hold credentials.
traced!(@each [
    SaslHandshakeRequest, SaslAuthenticateRequest, ListGroupsRequest, ListTransactionsRequest, DescribeAclsRequest,
    DescribeClientQuotasRequest, DescribeClusterRequest, DescribeQuorumRequest, DescribeLogDirsRequest,
    AlterReplicaLogDirsRequest, ElectLeadersRequest, AlterPartitionReassignmentsRequest, ListPartitionReassignmentsRequest,
    UpdateFeaturesRequest, ListConfigResourcesRequest, AddRaftVoterRequest, RemoveRaftVoterRequest,
    CreateAclsRequest, DeleteAclsRequest, AlterClientQuotasRequest, DescribeUserScramCredentialsRequest,
    AlterUserScramCredentialsRequest, CreateDelegationTokenRequest, RenewDelegationTokenRequest,
    ExpireDelegationTokenRequest, DescribeDelegationTokenRequest, UnregisterBrokerRequest
] {});
