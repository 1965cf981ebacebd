//! For each request: what it names, and the response that fails all of it.

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::StrBytes;

use super::{Subject, Topic};

impl Topic<'_> {
    fn is(&self, name: &str, id: uuid::Uuid) -> bool {
        name == self.name || Some(id) == self.id
    }
}

/// Fills `list` with an item for each of `asked`.
fn fill<A, T: Default>(list: &mut Vec<T>, asked: impl IntoIterator<Item = A>, mut set: impl FnMut(&mut T, A)) {
    for asked in asked {
        set(list.push_mut(T::default()), asked);
    }
}

macro_rules! subject {
    (
        $request:ty, |$it:pat_param, $version:pat_param, $code:ident, $response:ident| $fail:expr
        $(, topics: |$topics_of:ident, $topic:ident| $names_topic:expr)?
        $(, groups: |$groups_of:ident, $group:ident| $names_group:expr)?
        $(, transactions: |$transactions_of:ident, $id:ident| $names_transaction:expr)?
        $(, split: $parts:ident into $answers:ident by |$part:ident, $wanted:ident| $is_it:expr
            $(, partitions: $asked:ident into $results:ident by $number:ident)?)?
        $(, silent: |$silent_of:ident| $silent:expr)?
    ) => {
        impl Subject for $request {
            fn failure(&self, $version: i16, $code: i16) -> Option<Self::Response> {
                $(let $silent_of = self; if $silent { return None; })?
                let ($it, mut $response) = (self, Self::Response::default());
                $fail;
                Some($response)
            }
            $(
                const HAS_TOPICS: bool = true;
                fn names_topic(&self, $topic: &Topic<'_>) -> bool {
                    let $topics_of = self;
                    $names_topic
                }
            )?
            $(
                const HAS_GROUPS: bool = true;
                fn names_group(&self, $group: &str) -> bool {
                    let $groups_of = self;
                    $names_group
                }
            )?
            $(
                const HAS_TRANSACTIONS: bool = true;
                fn names_transaction(&self, $id: &str) -> bool {
                    let $transactions_of = self;
                    $names_transaction
                }
            )?
            $(
                const HAS_TOPICS: bool = true;
                fn names_topic(&self, $wanted: &Topic<'_>) -> bool {
                    self.$parts.iter().any(|$part| {
                        $is_it $(&& $wanted.partition.is_none_or(|number| $part.$asked.iter().any(|it| it.$number == number)))?
                    })
                }
                $(const HAS_PARTITIONS: bool = !stringify!($number).is_empty();)?
                fn take_topic(&mut self, $wanted: &Topic<'_>) -> Option<Self> {
                    let (mut taken, mut rest) = (self.clone(), self.clone());
                    taken.$parts.retain(|$part| $is_it);
                    rest.$parts.retain(|$part| !$is_it);
                    $(if let Some(number) = $wanted.partition {
                        // Last, so that a fetch's records keep their places when the part is put back.
                        for part in &mut taken.$parts {
                            let mut others = part.clone();
                            others.$asked.retain(|it| it.$number != number);
                            part.$asked.retain(|it| it.$number == number);
                            rest.$parts.extend((!others.$asked.is_empty()).then_some(others));
                        }
                    })?
                    if rest.$parts.is_empty() {
                        return None;
                    }
                    *self = rest;
                    Some(taken)
                }
                fn merge(response: &mut Self::Response, failed: Self::Response, _topic: &Topic<'_>) {
                    $(let $wanted = _topic;
                    if let Some(same) = response.$answers.iter_mut().rfind(|$part| $is_it) {
                        return same.$results.extend(failed.$answers.into_iter().flat_map(|it| it.$results));
                    })?
                    response.$answers.extend(failed.$answers);
                }
            )?
        }
    };
}

/// Requests whose response has an error of its own.
macro_rules! plain {
    ($($request:ty),*) => { $(subject!($request, |_, _, code, out| out.error_code = code);)* };
}

macro_rules! of_a_member {
    ($($request:ty),*) => {
        $(subject!($request, |_, _, code, out| out.error_code = code, groups: |it, group| it.group_id.as_str() == group);)*
    };
}

/// As `plain`, with a message, which tools print.
macro_rules! explained {
    ($($request:ty),*) => { $(subject!($request, |_, _, code, out| (out.error_code, out.error_message) = explained(code));)* };
}

fn explained(code: i16) -> (i16, Option<StrBytes>) {
    (code, Some(tercet_wire::error_message(code).into()))
}

/// Where Kafka has a message for a denial and for no other error.
fn denial(code: i16) -> Option<StrBytes> {
    use ResponseError::*;
    let denials = [
        TopicAuthorizationFailed,
        GroupAuthorizationFailed,
        ClusterAuthorizationFailed,
        TransactionalIdAuthorizationFailed,
    ];
    explained(code).1.filter(|_| denials.iter().any(|it| it.code() == code))
}

plain!(ApiVersionsRequest, ListTransactionsRequest, ListGroupsRequest, ListConfigResourcesRequest);
plain!(SaslHandshakeRequest, SaslAuthenticateRequest, DescribeClusterRequest);
plain!(
    CreateDelegationTokenRequest,
    RenewDelegationTokenRequest,
    ExpireDelegationTokenRequest,
    DescribeDelegationTokenRequest
);
explained!(DescribeAclsRequest, DescribeQuorumRequest, UpdateFeaturesRequest, UnregisterBrokerRequest);
explained!(ListPartitionReassignmentsRequest, AddRaftVoterRequest, RemoveRaftVoterRequest);
of_a_member!(ShareGroupHeartbeatRequest, StreamsGroupHeartbeatRequest);
of_a_member!(HeartbeatRequest, LeaveGroupRequest, SyncGroupRequest, OffsetDeleteRequest, ConsumerGroupHeartbeatRequest);

subject!(AlterShareGroupOffsetsRequest, |_, _, code, out| (out.error_code, out.error_message) = (code, denial(code)),
groups: |it, group| it.group_id.as_str() == group);

subject!(DeleteShareGroupOffsetsRequest, |_, _, code, out| (out.error_code, out.error_message) = (code, denial(code)),
groups: |it, group| it.group_id.as_str() == group);

subject!(DescribeClientQuotasRequest, |_, _, code, out| (out.error_code, out.error_message, out.entries) =
    (code, None, None));

subject!(ProduceRequest, |it, _, code, out| fill(&mut out.responses, &it.topic_data, |topic, asked| {
    (topic.name, topic.topic_id) = (asked.name.clone(), asked.topic_id);
    fill(&mut topic.partition_responses, &asked.partition_data, |partition, asked| {
        (partition.index, partition.error_code, partition.base_offset) = (asked.index, code, -1);
    });
}), transactions: |it, id| it.transactional_id.as_ref().is_some_and(|own| own.as_str() == id),
split: topic_data into responses by |part, topic| topic.is(&part.name, part.topic_id),
partitions: partition_data into partition_responses by index, silent: |it| it.acks == 0);

/// These are errors of a whole fetch or share session, and not of its partitions.
fn is_of_session(code: i16) -> bool {
    use ResponseError::*;
    let of_fetches = [FetchSessionIdNotFound, InvalidFetchSessionEpoch, FetchSessionTopicIdError];
    let of_shares =
        [ShareSessionNotFound, InvalidShareSessionEpoch, ShareSessionLimitReached, GroupAuthorizationFailed];
    of_fetches.iter().chain(&of_shares).any(|error| error.code() == code)
}

subject!(FetchRequest, |it, version, code, out| if is_of_session(code) && version >= 7 { out.error_code = code } else { fill(&mut out.responses, &it.topics, |topic, asked| {
    (topic.topic, topic.topic_id) = (asked.topic.clone(), asked.topic_id);
    fill(&mut topic.partitions, &asked.partitions, |partition, asked| {
        (partition.partition_index, partition.error_code) = (asked.partition, code);
        (partition.high_watermark, partition.records) = (-1, Some(Bytes::new()));
    });
}) }, split: topics into responses by |part, topic| topic.is(&part.topic, part.topic_id), partitions: partitions into partitions by partition);

subject!(ListOffsetsRequest, |it, _, code, out| fill(&mut out.topics, &it.topics, |topic, asked| {
    topic.name = asked.name.clone();
    fill(&mut topic.partitions, &asked.partitions, |partition, asked| {
        (partition.partition_index, partition.error_code) = (asked.partition_index, code);
    });
}), split: topics into topics by |part, topic| part.name.as_str() == topic.name,
partitions: partitions into partitions by partition_index);

subject!(OffsetForLeaderEpochRequest, |it, _, code, out| fill(&mut out.topics, &it.topics, |topic, asked| {
    topic.topic = asked.topic.clone();
    fill(&mut topic.partitions, &asked.partitions, |partition, asked| {
        (partition.partition, partition.error_code) = (asked.partition, code);
    });
}), split: topics into topics by |part, topic| part.topic.as_str() == topic.name,
partitions: partitions into partitions by partition);

subject!(DeleteRecordsRequest, |it, _, code, out| fill(&mut out.topics, &it.topics, |topic, asked| {
    topic.name = asked.name.clone();
    fill(&mut topic.partitions, &asked.partitions, |partition, asked| {
        (partition.partition_index, partition.error_code, partition.low_watermark) = (asked.partition_index, code, -1);
    });
}), split: topics into topics by |part, topic| part.name.as_str() == topic.name,
partitions: partitions into partitions by partition_index);

subject!(DescribeProducersRequest, |it, _, code, out| fill(&mut out.topics, &it.topics, |topic, asked| {
    topic.name = asked.name.clone();
    fill(&mut topic.partitions, &asked.partition_indexes, |partition, &number| {
        (partition.partition_index, partition.error_code, partition.error_message) = (number, code, denial(code));
    });
}), split: topics into topics by |part, topic| part.name.as_str() == topic.name);

subject!(MetadataRequest, |it, _, code, out| {
    out.error_code = code;
    fill(&mut out.topics, it.topics.iter().flatten(), |topic, asked| {
        (topic.name, topic.topic_id, topic.error_code) = (Some(asked.name.clone().unwrap_or_default()), asked.topic_id, code);
    })
}, topics: |it, topic| it.topics.iter().flatten().any(|asked| topic.is(asked.name.as_ref().map_or("", |name| name), asked.topic_id)));

subject!(DescribeTopicPartitionsRequest, |it, _, code, out| fill(&mut out.topics, &it.topics, |topic, asked| {
    (topic.name, topic.error_code) = (Some(asked.name.clone()), code);
}), topics: |it, topic| it.topics.iter().any(|asked| asked.name.as_str() == topic.name));

subject!(CreateTopicsRequest, |it, _, code, out| fill(&mut out.topics, &it.topics, |topic, asked| {
    (topic.name, topic.error_code) = (asked.name.clone(), code);
    topic.error_message = denial(code).map(|_| "Authorization failed.".into());
}), split: topics into topics by |part, topic| part.name.as_str() == topic.name);

subject!(CreatePartitionsRequest, |it, _, code, out| fill(&mut out.results, &it.topics, |topic, asked| {
    (topic.name, topic.error_code) = (asked.name.clone(), code);
}), split: topics into results by |part, topic| part.name.as_str() == topic.name);

subject!(DeleteTopicsRequest, |it, _, code, out| {
    fill(&mut out.responses, &it.topic_names, |topic, name| (topic.name, topic.error_code) = (Some(name.clone()), code));
    fill(&mut out.responses, &it.topics, |topic, asked| {
        (topic.name, topic.topic_id, topic.error_code) = (asked.name.clone(), asked.topic_id, code);
    })
}, topics: |it, topic| it.topic_names.iter().any(|name| name.as_str() == topic.name)
    || it.topics.iter().any(|asked| topic.is(asked.name.as_ref().map_or("", |name| name), asked.topic_id)));

subject!(ElectLeadersRequest, |it, version, code, out| {
    out.error_code = if version > 0 { code } else { 0 };
    fill(&mut out.replica_election_results, it.topic_partitions.iter().flatten(), |topic, asked| {
        topic.topic = asked.topic.clone();
        fill(&mut topic.partition_result, &asked.partitions, |partition, &number| {
            (partition.partition_id, partition.error_code) = (number, code);
        });
    })
});

subject!(AlterReplicaLogDirsRequest, |it, _, code, out| {
    fill(&mut out.results, it.dirs.iter().flat_map(|dir| &dir.topics), |topic, asked| {
        topic.topic_name = asked.name.clone();
        fill(&mut topic.partitions, &asked.partitions, |partition, &number| {
            (partition.partition_index, partition.error_code) = (number, code);
        });
    })
});

subject!(DescribeLogDirsRequest, |_, _, code, out| {
    out.error_code = code;
    let is_of_a_directory = code != ResponseError::ClusterAuthorizationFailed.code();
    fill(&mut out.results, is_of_a_directory.then_some(code), |dir, code| dir.error_code = code)
});

macro_rules! of_resources {
    ($($request:ty => $answers:ident),*) => {
        $(subject!($request, |it, _, code, out| fill(&mut out.$answers, &it.resources, |result, asked| {
            (result.resource_type, result.resource_name) = (asked.resource_type, asked.resource_name.clone());
            (result.error_code, result.error_message) = (code, denial(code));
        }), split: resources into $answers by |part, topic| part.resource_type == 2 && part.resource_name.as_str() == topic.name);)*
    };
}

of_resources!(DescribeConfigsRequest => results, AlterConfigsRequest => responses, IncrementalAlterConfigsRequest => responses);

subject!(FindCoordinatorRequest, |it, version, code, out| {
    if version < 4 {
        (out.error_code, out.node_id, out.port) = (code, BrokerId(-1), -1);
        out.error_message = denial(code).or(out.error_message);
    }
    fill(&mut out.coordinators, &it.coordinator_keys, |found, key| {
        (found.key, found.error_code, found.node_id, found.port) = (key.clone(), code, BrokerId(-1), -1);
    })
}, groups: |it, group| it.key_type == 0 && it.coordinator_keys.iter().chain([&it.key]).any(|key| key.as_str() == group),
transactions: |it, id| it.key_type == 1 && it.coordinator_keys.iter().chain([&it.key]).any(|key| key.as_str() == id));

subject!(JoinGroupRequest, |it, version, code, out| {
    (out.error_code, out.protocol_name) = (code, (version < 7).then(StrBytes::default));
    out.member_id = if denial(code).is_some() { StrBytes::default() } else { it.member_id.clone() }
}, groups: |it, group| it.group_id.as_str() == group);

subject!(OffsetCommitRequest, |it, _, code, out| fill(&mut out.topics, &it.topics, |topic, asked| {
    (topic.name, topic.topic_id) = (asked.name.clone(), asked.topic_id);
    fill(&mut topic.partitions, &asked.partitions, |partition, asked| {
        (partition.partition_index, partition.error_code) = (asked.partition_index, code);
    });
}), groups: |it, group| it.group_id.as_str() == group, split: topics into topics by |part, topic| topic.is(&part.name, part.topic_id),
partitions: partitions into partitions by partition_index);

subject!(OffsetFetchRequest, |it, version, code, out| {
    out.error_code = code;
    fill(&mut out.groups, &it.groups, |group, asked| (group.group_id, group.error_code) = (asked.group_id.clone(), code));
    fill(&mut out.topics, it.topics.iter().flatten().filter(|_| version < 2), |topic, asked| {
        topic.name = asked.name.clone();
        fill(&mut topic.partitions, &asked.partition_indexes, |partition, &number| {
            (partition.partition_index, partition.error_code, partition.committed_offset) = (number, code, -1);
        });
    })
}, groups: |it, group| it.groups.iter().map(|asked| &asked.group_id).chain([&it.group_id]).any(|id| id.as_str() == group));

subject!(DescribeGroupsRequest, |it, _, code, out| {
    fill(&mut out.groups, &it.groups, |group, id| (group.group_id, group.error_code) = (id.clone(), code))
}, groups: |it, group| it.groups.iter().any(|id| id.as_str() == group));

macro_rules! of_groups {
    ($($request:ty),*) => {
        $(subject!($request, |it, _, code, out| {
            fill(&mut out.groups, &it.group_ids, |group, id| (group.group_id, group.error_code) = (id.clone(), code))
        }, groups: |it, group| it.group_ids.iter().any(|id| id.as_str() == group));)*
    };
}

of_groups!(ConsumerGroupDescribeRequest, ShareGroupDescribeRequest, StreamsGroupDescribeRequest);

subject!(DescribeShareGroupOffsetsRequest, |it, _, code, out| {
    fill(&mut out.groups, &it.groups, |group, asked| (group.group_id, group.error_code) = (asked.group_id.clone(), code))
}, groups: |it, group| it.groups.iter().any(|asked| asked.group_id.as_str() == group));

macro_rules! of_a_share_session {
    ($($request:ty => |$partition:ident, $asked:pat_param| $also:expr;)*) => {
        $(subject!($request, |it, _, code, out| if is_of_session(code) { out.error_code = code } else {
            fill(&mut out.responses, &it.topics, |topic, asked| {
                topic.topic_id = asked.topic_id;
                fill(&mut topic.partitions, &asked.partitions, |$partition, asked| {
                    ($partition.partition_index, $partition.error_code) = (asked.partition_index, code);
                    if denial(code).is_none() {
                        ($partition.current_leader.leader_id, $partition.current_leader.leader_epoch) = (-1, -1);
                    }
                    let $asked = asked;
                    $also
                });
            })
        }, groups: |it, group| it.group_id.as_ref().is_some_and(|id| id.as_str() == group),
        split: topics into responses by |part, topic| topic.is("", part.topic_id),
        partitions: partitions into partitions by partition_index);)*
    };
}

of_a_share_session! {
    ShareFetchRequest => |partition, asked| if !asked.acknowledgement_batches.is_empty() {
        partition.acknowledge_error_code = partition.error_code;
    };
    ShareAcknowledgeRequest => |partition, _| ();
}

macro_rules! of_share_states {
    ($($request:ty),*) => {
        $(subject!($request, |it, _, code, out| fill(&mut out.results, &it.topics, |topic, asked| {
            topic.topic_id = asked.topic_id;
            fill(&mut topic.partitions, &asked.partitions, |partition, asked| {
                (partition.partition, partition.error_code, partition.error_message) = (asked.partition, code, denial(code));
            });
        }), groups: |it, group| it.group_id.as_str() == group);)*
    };
}

of_share_states!(
    InitializeShareGroupStateRequest,
    ReadShareGroupStateRequest,
    WriteShareGroupStateRequest,
    DeleteShareGroupStateRequest,
    ReadShareGroupStateSummaryRequest
);

subject!(DeleteGroupsRequest, |it, _, code, out| {
    fill(&mut out.results, &it.groups_names, |group, id| (group.group_id, group.error_code) = (id.clone(), code))
}, groups: |it, group| it.groups_names.iter().any(|id| id.as_str() == group));

subject!(InitProducerIdRequest, |_, _, code, out| (out.error_code, out.producer_epoch) = (code, -1),
transactions: |it, id| it.transactional_id.as_ref().is_some_and(|own| own.as_str() == id));

subject!(EndTxnRequest, |_, _, code, out| out.error_code = code, transactions: |it, id| it.transactional_id.as_str() == id);

subject!(AddOffsetsToTxnRequest, |_, _, code, out| out.error_code = code,
groups: |it, group| it.group_id.as_str() == group, transactions: |it, id| it.transactional_id.as_str() == id);

subject!(AddPartitionsToTxnRequest, |it, version, code, out| {
    out.error_code = if version >= 4 { code } else { 0 };
    fill(&mut out.results_by_topic_v3_and_below, &it.v3_and_below_topics, |topic, asked| {
        topic.name = asked.name.clone();
        fill(&mut topic.results_by_partition, &asked.partitions, |partition, &number| {
            (partition.partition_index, partition.partition_error_code) = (number, code);
        });
    })
}, topics: |it, topic| it.transactions.iter().flat_map(|it| &it.topics).chain(&it.v3_and_below_topics).any(|it| it.name.as_str() == topic.name),
transactions: |it, id| it.transactions.iter().map(|it| &it.transactional_id).chain([&it.v3_and_below_transactional_id]).any(|own| own.as_str() == id));

subject!(TxnOffsetCommitRequest, |it, _, code, out| fill(&mut out.topics, &it.topics, |topic, asked| {
    topic.name = asked.name.clone();
    fill(&mut topic.partitions, &asked.partitions, |partition, asked| {
        (partition.partition_index, partition.error_code) = (asked.partition_index, code);
    });
}), groups: |it, group| it.group_id.as_str() == group, transactions: |it, id| it.transactional_id.as_str() == id,
split: topics into topics by |part, topic| part.name.as_str() == topic.name,
partitions: partitions into partitions by partition_index);

subject!(WriteTxnMarkersRequest, |it, _, code, out| fill(&mut out.markers, &it.markers, |marker, asked| {
    marker.producer_id = asked.producer_id;
    fill(&mut marker.topics, &asked.topics, |topic, asked| {
        topic.name = asked.name.clone();
        fill(&mut topic.partitions, &asked.partition_indexes, |partition, &number| {
            (partition.partition_index, partition.error_code) = (number, code);
        });
    });
}), topics: |it, topic| it.markers.iter().flat_map(|it| &it.topics).any(|it| it.name.as_str() == topic.name));

subject!(DescribeTransactionsRequest, |it, _, code, out| {
    fill(&mut out.transaction_states, &it.transactional_ids, |state, id| (state.transactional_id, state.error_code) = (id.clone(), code))
}, transactions: |it, id| it.transactional_ids.iter().any(|own| own.as_str() == id));

subject!(AlterPartitionReassignmentsRequest, |it, _, code, out| {
    (out.error_code, out.error_message) = explained(code);
    fill(&mut out.responses, &it.topics, |topic, asked| {
        topic.name = asked.name.clone();
        fill(&mut topic.partitions, &asked.partitions, |partition, asked| {
            (partition.partition_index, (partition.error_code, partition.error_message)) =
                (asked.partition_index, explained(code));
        });
    })
});

subject!(CreateAclsRequest, |it, _, code, out| {
    fill(&mut out.results, &it.creations, |result, _| (result.error_code, result.error_message) = explained(code))
});

subject!(DeleteAclsRequest, |it, _, code, out| {
    fill(&mut out.filter_results, &it.filters, |result, _| (result.error_code, result.error_message) = explained(code))
});

subject!(AlterClientQuotasRequest, |it, _, code, out| fill(&mut out.entries, &it.entries, |entry, asked| {
    (entry.error_code, entry.error_message) = explained(code);
    fill(&mut entry.entity, &asked.entity, |part, asked| {
        (part.entity_type, part.entity_name) = (asked.entity_type.clone(), asked.entity_name.clone());
    });
}));

subject!(DescribeUserScramCredentialsRequest, |it, _, code, out| {
    (out.error_code, out.error_message) = (code, None);
    fill(&mut out.results, it.users.iter().flatten(), |result, _| {
        (result.error_code, result.error_message) = (code, None)
    })
});

subject!(AlterUserScramCredentialsRequest, |it, _, code, out| {
    let users = it.deletions.iter().map(|it| &it.name).chain(it.upsertions.iter().map(|it| &it.name));
    fill(&mut out.results, std::collections::BTreeSet::from_iter(users), |result, user| {
        (result.user, (result.error_code, result.error_message)) = (user.clone(), explained(code));
    })
});
