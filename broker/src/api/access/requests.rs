//! For each request: what it needs, as in Kafka. Rights are tested before existence.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::*;
use tercet_security::acl::Operation::{self, *};
use tercet_security::acl::Resource;
use tercet_security::acl::ResourceType::{Group, Topic, TransactionalId};

use super::{Access, Authorized, Denied};
use crate::api::describe_configs::{GROUP, TOPIC};
use crate::api::rules::Subject;

type Verdict = Result<(), ResponseError>;

const HAS_HIDDEN_TOPICS: &str = "The group has described topic(s) that the client is not authorized to describe.";

impl Access<'_> {
    fn cluster(&self, operation: Operation) -> Verdict {
        self.require(operation, Resource::CLUSTER)
    }

    fn group(&self, operation: Operation, id: &str) -> Verdict {
        self.require(operation, Group.named(id))
    }

    fn transaction(&self, operation: Operation, id: &str) -> Verdict {
        self.require(operation, TransactionalId.named(id))
    }

    /// Where versions from `first_by_id` on name a topic by its id. The handler refuses an id that no topic has.
    fn topic(&self, operation: Operation, name: &str, id: uuid::Uuid, first_by_id: i16) -> Verdict {
        let name = if self.call.version >= first_by_id { self.name_of(id) } else { Some(name) };
        name.map_or(Ok(()), |name| self.require_of_topic(operation, name))
    }

    fn name_of(&self, id: uuid::Uuid) -> Option<&str> {
        self.image.topic_names.get(&id.into()).map(String::as_str)
    }

    /// Each is tested, so that all that are missing are reported.
    fn topics<'a>(&self, operation: Operation, names: impl Iterator<Item = &'a TopicName>) -> Verdict {
        names.map(|name| self.require_of_topic(operation, name)).fold(Ok(()), Result::and)
    }

    fn config(&self, operation: Operation, kind: i8, name: &str) -> Verdict {
        match kind {
            TOPIC => self.require_of_topic(operation, name),
            GROUP => self.group(operation, name),
            _ => self.cluster(operation),
        }
    }

    fn coordinator(&self, kind: i8, key: &str) -> Verdict {
        match kind {
            0 => self.group(Describe, key),
            1 => self.transaction(Describe, key),
            _ => self.cluster(ClusterAction),
        }
    }

    fn split<R: Authorized, P>(
        &self,
        request: &mut R,
        parts: fn(&mut R) -> &mut Vec<P>,
        judge: impl Fn(&P) -> Verdict,
    ) -> Option<Denied<R::Response>> {
        let mut denied: Vec<(ResponseError, Vec<P>)> = Vec::new();
        let mut kept = Vec::new();
        for part in std::mem::take(parts(request)) {
            match (judge(&part), denied.last_mut()) {
                (Ok(()), _) => kept.push(part),
                (Err(error), Some((last, alike))) if error == *last => alike.push(part),
                (Err(error), _) => denied.push((error, vec![part])),
            }
        }
        let failures = denied.into_iter().map(|(error, alike)| {
            *parts(request) = alike;
            request.failure(self.call.version, error.code())
        });
        let response = failures.reduce(|all, next| {
            all.zip(next).map(|(mut all, next)| {
                R::append(&mut all, next);
                all
            })
        });
        let is_all = kept.is_empty();
        *parts(request) = kept;
        response.map(|response| Denied { response, is_all })
    }
}

/// `needs` is for all of a request, `each` for the entries of one of its lists, and `conceal` for its response.
macro_rules! authorized {
    (@one $request:ty, {
        needs: |$it:pat_param, $access:pat_param| $whole:expr
        $(, each: $parts:ident into $answers:ident |$part:ident| $judge:expr)?
        $(, conceal: |$response:ident| $conceal:expr)? $(,)?
    }) => {
        #[allow(unused_variables, reason = "one name serves all three methods")]
        impl Authorized for $request {
            fn authorize(&self, $access: &Access<'_>) -> Verdict {
                let $it = self;
                $whole
            }
            $(
                fn take_denied(&mut self, access: &Access<'_>) -> Option<Denied<Self::Response>> {
                    let $access = access;
                    access.split(self, |it| &mut it.$parts, |$part| $judge)
                }
                fn append(response: &mut Self::Response, denied: Self::Response) {
                    response.$answers.extend(denied.$answers);
                }
            )?
            $(fn conceal($response: &mut Self::Response, $access: &Access<'_>) {
                $conceal
            })?
        }
    };
    ($($($request:ty),+ => $body:tt)*) => { $($(authorized!(@one $request, $body);)+)* };
}

/// A group that has a hidden topic is not described at all.
macro_rules! conceal_groups {
    ($response:ident, $access:ident, |$group:ident| $topics:expr) => {
        for $group in &mut $response.groups {
            $access.narrow(&mut $group.authorized_operations, Group.named(&$group.group_id));
            if let Err(error) = $access.topics(Describe, $topics) {
                let id = std::mem::take($group).group_id;
                ($group.group_id, $group.error_code, $group.error_message) =
                    (id, error.code(), Some(HAS_HIDDEN_TOPICS.into()));
            }
        }
    };
}

authorized! {
    ApiVersionsRequest, SaslHandshakeRequest, SaslAuthenticateRequest => { needs: |_, _| Ok(()) }
    // What these need depends on what they find, so their handlers ask.
    MetadataRequest, DescribeTopicPartitionsRequest, DeleteTopicsRequest, CreateDelegationTokenRequest,
    RenewDelegationTokenRequest, ExpireDelegationTokenRequest, DescribeDelegationTokenRequest => { needs: |_, _| Ok(()) }

    ProduceRequest => {
        needs: |it, access| it.transactional_id.as_ref().map_or(Ok(()), |id| access.transaction(Write, id)),
        each: topic_data into responses |part| access.topic(Write, &part.name, part.topic_id, 13)
    }
    FetchRequest => {
        needs: |it, access| match it.replica_id.0.max(it.replica_state.replica_id.0) {
            0.. => access.cluster(ClusterAction).or(Err(ResponseError::TopicAuthorizationFailed)),
            _ => Ok(()),
        },
        each: topics into responses |part| access.topic(Read, &part.topic, part.topic_id, 13)
    }
    ListOffsetsRequest => { needs: |_, access| Ok(()), each: topics into topics |part| access.require_of_topic(Describe, &part.name) }
    OffsetForLeaderEpochRequest => {
        needs: |_, access| Ok(()),
        each: topics into topics |part| access.require_unless(access.allows(ClusterAction, Resource::CLUSTER), Describe, Topic.named(&part.topic))
    }
    DescribeProducersRequest => { needs: |_, access| Ok(()), each: topics into topics |part| access.require_of_topic(Read, &part.name) }
    DeleteRecordsRequest => { needs: |_, access| Ok(()), each: topics into topics |part| access.require_of_topic(Delete, &part.name) }
    CreatePartitionsRequest => { needs: |_, access| Ok(()), each: topics into results |part| access.require_of_topic(Alter, &part.name) }
    CreateTopicsRequest => {
        needs: |_, access| Ok(()),
        each: topics into topics |part| access.require_of_topic_or_cluster(Create, &part.name),
        conceal: |response| for topic in response.topics.iter_mut().filter(|it| it.error_code == 0) {
            if !access.allows(DescribeConfigs, Topic.named(&topic.name)) {
                (topic.configs, topic.num_partitions, topic.replication_factor) = (Some(Vec::new()), -1, -1);
                if access.call.version >= 5 {
                    topic.topic_config_error_code = ResponseError::TopicAuthorizationFailed.code();
                }
            }
        }
    }
    DescribeConfigsRequest => {
        needs: |_, access| Ok(()),
        each: resources into results |part| access.config(DescribeConfigs, part.resource_type, &part.resource_name)
    }
    AlterConfigsRequest, IncrementalAlterConfigsRequest => {
        needs: |_, access| Ok(()),
        each: resources into responses |part| access.config(AlterConfigs, part.resource_type, &part.resource_name)
    }

    JoinGroupRequest, SyncGroupRequest, HeartbeatRequest, LeaveGroupRequest => { needs: |it, access| access.group(Read, &it.group_id) }
    ConsumerGroupHeartbeatRequest, ShareGroupHeartbeatRequest => {
        needs: |it, access| access.group(Read, &it.group_id).and_then(|()| access.topics(Describe, it.subscribed_topic_names.iter().flatten()))
    }
    StreamsGroupHeartbeatRequest => {
        needs: |it, access| access.group(Read, &it.group_id).and_then(|()| {
            access.topics(Describe, it.topology.iter().flat_map(|it| &it.subtopologies).flat_map(|it| {
                let internal = it.repartition_source_topics.iter().chain(&it.state_changelog_topics).map(|it| &it.name);
                it.source_topics.iter().chain(&it.repartition_sink_topics).chain(internal)
            }))
        })
    }
    OffsetCommitRequest => {
        needs: |it, access| access.group(Read, &it.group_id),
        each: topics into topics |part| access.topic(Read, &part.name, part.topic_id, 10)
    }
    // The handlers of the next five ask about the topics.
    OffsetFetchRequest => {
        needs: |it, access| if access.call.version < 8 { access.group(Describe, &it.group_id) } else { Ok(()) },
        each: groups into groups |part| access.group(Describe, &part.group_id)
    }
    DescribeShareGroupOffsetsRequest => { needs: |_, access| Ok(()), each: groups into groups |part| access.group(Describe, &part.group_id) }
    OffsetDeleteRequest, DeleteShareGroupOffsetsRequest => { needs: |it, access| access.group(Delete, &it.group_id) }
    AlterShareGroupOffsetsRequest => { needs: |it, access| access.group(Read, &it.group_id) }
    DeleteGroupsRequest => { needs: |_, access| Ok(()), each: groups_names into results |id| access.group(Delete, id) }
    ListGroupsRequest => {
        needs: |_, access| Ok(()),
        conceal: |response| if !access.allows(Describe, Resource::CLUSTER) {
            response.groups.retain(|it| access.allows(Describe, Group.named(&it.group_id)));
        }
    }
    DescribeGroupsRequest => {
        needs: |_, access| Ok(()),
        each: groups into groups |id| access.group(Describe, id),
        conceal: |response| for group in &mut response.groups {
            access.narrow(&mut group.authorized_operations, Group.named(&group.group_id));
        }
    }
    ConsumerGroupDescribeRequest => {
        needs: |_, access| Ok(()),
        each: group_ids into groups |id| access.group(Describe, id),
        conceal: |response| conceal_groups!(response, access, |group| {
            let assignments = group.members.iter().flat_map(|it| [&it.assignment, &it.target_assignment]);
            assignments.flat_map(|it| &it.topic_partitions).map(|it| &it.topic_name)
        })
    }
    ShareGroupDescribeRequest => {
        needs: |_, access| Ok(()),
        each: group_ids into groups |id| access.group(Describe, id),
        conceal: |response| conceal_groups!(response, access, |group| {
            group.members.iter().flat_map(|it| &it.assignment.topic_partitions).map(|it| &it.topic_name)
        })
    }
    StreamsGroupDescribeRequest => {
        needs: |_, access| Ok(()),
        each: group_ids into groups |id| access.group(Describe, id),
        conceal: |response| conceal_groups!(response, access, |group| {
            group.topology.iter().flat_map(|it| it.subtopologies.iter().flatten()).flat_map(|it| {
                let internal = it.repartition_source_topics.iter().chain(&it.state_changelog_topics).map(|it| &it.name);
                it.source_topics.iter().chain(&it.repartition_sink_topics).chain(internal)
            })
        })
    }
    ShareFetchRequest, ShareAcknowledgeRequest => {
        needs: |it, access| access.group(Read, it.group_id.as_ref().map_or("", |id| id)),
        each: topics into responses |part| access.topic(Read, "", part.topic_id, 0)
    }

    InitProducerIdRequest => {
        needs: |it, access| match &it.transactional_id {
            Some(id) if it.enable_2_pc => access.transaction(Write, id).and_then(|()| access.transaction(TwoPhaseCommit, id)),
            Some(id) => access.transaction(Write, id),
            None => {
                let is_covered = access.authorizer().is_some_and(|it| it.may_write_any_topic());
                access.require_unless(is_covered, IdempotentWrite, Resource::CLUSTER)
            }
        }
    }
    EndTxnRequest => { needs: |it, access| access.transaction(Write, &it.transactional_id) }
    AddOffsetsToTxnRequest => {
        needs: |it, access| access.transaction(Write, &it.transactional_id).and_then(|()| access.group(Read, &it.group_id))
    }
    TxnOffsetCommitRequest => {
        needs: |it, access| access.transaction(Write, &it.transactional_id).and_then(|()| access.group(Read, &it.group_id)),
        each: topics into topics |part| access.require_of_topic(Read, &part.name)
    }
    WriteTxnMarkersRequest => {
        needs: |_, access| access.require_unless(access.allows(ClusterAction, Resource::CLUSTER), Alter, Resource::CLUSTER)
    }
    DescribeTransactionsRequest => {
        needs: |_, access| Ok(()),
        each: transactional_ids into transaction_states |id| access.transaction(Describe, id),
        conceal: |response| response.transaction_states.iter_mut().for_each(|it| it.topics.retain(|it| access.sees_topic(&it.topic)))
    }
    ListTransactionsRequest => {
        needs: |_, access| Ok(()),
        conceal: |response| response.transaction_states.retain(|it| access.allows(Describe, TransactionalId.named(&it.transactional_id)))
    }

    DescribeClusterRequest => {
        needs: |_, access| Ok(()),
        conceal: |response| access.narrow_for_cluster(&mut response.cluster_authorized_operations)
    }
    DescribeAclsRequest, DescribeUserScramCredentialsRequest, DescribeLogDirsRequest, DescribeQuorumRequest,
    ListPartitionReassignmentsRequest => { needs: |_, access| access.cluster(Describe) }
    CreateAclsRequest, DeleteAclsRequest, AlterUserScramCredentialsRequest, ElectLeadersRequest,
    AlterPartitionReassignmentsRequest, AlterReplicaLogDirsRequest, UpdateFeaturesRequest, AddRaftVoterRequest,
    RemoveRaftVoterRequest, UnregisterBrokerRequest => { needs: |_, access| access.cluster(Alter) }
    DescribeClientQuotasRequest, ListConfigResourcesRequest => { needs: |_, access| access.cluster(DescribeConfigs) }
    AlterClientQuotasRequest => { needs: |_, access| access.cluster(AlterConfigs) }
    InitializeShareGroupStateRequest, ReadShareGroupStateRequest, WriteShareGroupStateRequest,
    DeleteShareGroupStateRequest, ReadShareGroupStateSummaryRequest => { needs: |_, access| access.cluster(ClusterAction) }
}

impl Authorized for FindCoordinatorRequest {
    fn authorize(&self, access: &Access<'_>) -> Verdict {
        if access.call.version < 4 { access.coordinator(self.key_type, &self.key) } else { Ok(()) }
    }

    fn take_denied(&mut self, access: &Access<'_>) -> Option<Denied<FindCoordinatorResponse>> {
        let kind = self.key_type;
        access.split(self, |it| &mut it.coordinator_keys, |key| access.coordinator(kind, key))
    }

    fn append(response: &mut FindCoordinatorResponse, denied: FindCoordinatorResponse) {
        response.coordinators.extend(denied.coordinators);
    }
}

impl Authorized for AddPartitionsToTxnRequest {
    fn authorize(&self, access: &Access<'_>) -> Verdict {
        match access.call.version {
            4.. => access.cluster(ClusterAction),
            _ => access.transaction(Write, &self.v3_and_below_transactional_id),
        }
    }

    /// It adds all of its partitions or none.
    fn take_denied(&mut self, access: &Access<'_>) -> Option<Denied<AddPartitionsToTxnResponse>> {
        let denied =
            access.split(self, |it| &mut it.v3_and_below_topics, |part| access.require_of_topic(Write, &part.name))?;
        let mut response = self.failure(access.call.version, ResponseError::OperationNotAttempted.code())?;
        response.results_by_topic_v3_and_below.extend(denied.response?.results_by_topic_v3_and_below);
        Some(Denied { response: Some(response), is_all: true })
    }
}
