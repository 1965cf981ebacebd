//! StreamsGroupHeartbeat (key 88). It also has the topology's internal topics created.

use std::ops::RangeInclusive;

use kafka_protocol::messages::{
    StreamsGroupHeartbeatRequest, StreamsGroupHeartbeatResponse, TopicName, streams_group_heartbeat_request as asked,
    streams_group_heartbeat_response as answered,
};
use tercet_coordinator::modern::Refusal;
use tercet_coordinator::streams::{
    CopartitionGroup, Endpoint, Heartbeat, Hosted, KeyValue, Outcome, Role, Status, Streams, Subtopology, Task,
    TopicInfo, Topology,
};
use tercet_proto::pb;
use tercet_security::acl::Operation;

use super::{check_ids, require_enabled};
use crate::api::codes::refused;
use crate::api::{Call, Handler, Reply};

const MISSING_INTERNAL_TOPICS: i8 = 3;

impl Handler for StreamsGroupHeartbeatRequest {
    const SERVED: RangeInclusive<i16> = 0..=0;

    async fn answer(self, call: &Call<'_>) -> Reply<StreamsGroupHeartbeatResponse> {
        Reply::Send(match hear(call, &self).await.map_err(refused) {
            Ok(mut outcome) => {
                create_topics(call, &mut outcome);
                answer(outcome).with_member_id(self.member_id)
            }
            Err((code, message)) => {
                StreamsGroupHeartbeatResponse::default().with_error_code(code).with_error_message(message)
            }
        })
    }
}

async fn hear(call: &Call<'_>, request: &StreamsGroupHeartbeatRequest) -> Result<Outcome, Refusal> {
    require_enabled::<Streams>(call)?;
    check_ids(&[
        ("MemberId", Some(&request.member_id)),
        ("GroupId", Some(&request.group_id)),
        ("InstanceId", request.instance_id.as_ref()),
        ("RackId", request.rack_id.as_ref()),
    ])?;
    fault(request).map_or(Ok(()), |message| Err(Refusal::invalid(message)))?;
    let topology = request.topology.as_ref().map(topology);
    topology.iter().try_for_each(Topology::check)?;
    let roles = [(Role::Active, &request.active_tasks), (Role::Standby, &request.standby_tasks)];
    let listed = roles.into_iter().flat_map(|(role, ids)| ids.iter().flatten().map(move |ids| (role, ids)));
    let tasks = listed.flat_map(|(role, ids)| {
        ids.partitions.iter().map(move |&partition| Task {
            role,
            subtopology: ids.subtopology_id.to_string(),
            partition,
        })
    });
    let heartbeat = Heartbeat {
        member_id: &request.member_id,
        epoch: request.member_epoch,
        endpoints_epoch: request.endpoint_information_epoch,
        rack_id: request.rack_id.as_deref(),
        client_id: call.client_id,
        client_host: &format!("/{}", call.session.peer.host),
        rebalance_timeout_ms: Some(request.rebalance_timeout_ms).filter(|&ms| ms != -1),
        topology,
        owned: request.active_tasks.as_ref().map(|_| tasks.collect()),
        process_id: request.process_id.as_deref(),
        endpoint: request.user_endpoint.as_ref().map(|it| Endpoint { host: it.host.to_string(), port: it.port }),
        tags: request.client_tags.as_deref().map(pairs),
        shuts_down: request.shutdown_application,
    };
    call.broker.groups.ask(&request.group_id, |group, now| group.streams_heartbeat(heartbeat, now)).await?
}

/// What is wrong with the request, whatever the state of its group.
fn fault(request: &StreamsGroupHeartbeatRequest) -> Option<String> {
    let lists =
        [("Active", &request.active_tasks), ("Standby", &request.standby_tasks), ("Warmup", &request.warmup_tasks)];
    let not_empty = lists.iter().find(|(_, tasks)| tasks.as_ref().is_none_or(|it| !it.is_empty()));
    let mut subtopologies = request.topology.iter().flat_map(|it| &it.subtopologies);
    let message = match (request.member_epoch, not_empty) {
        _ if request.instance_id.is_some() => "Static membership is not yet supported.",
        _ if request.task_offsets.is_some() => "TaskOffsets are not supported yet.",
        _ if request.task_end_offsets.is_some() => "TaskEndOffsets are not supported yet.",
        _ if request.warmup_tasks.as_ref().is_some_and(|it| !it.is_empty()) => "WarmupTasks are not supported yet.",
        _ if subtopologies.any(|it| !it.source_topic_regex.is_empty()) => {
            "Regular expressions for source topics are not supported yet."
        }
        (0, _) if request.rebalance_timeout_ms == -1 => "RebalanceTimeoutMs must be provided in first request.",
        (0, Some((role, _))) => return Some(format!("{role}Tasks must be empty when (re-)joining.")),
        (0, _) if request.topology.is_none() => "Topology must be non-null when (re-)joining.",
        (-2, _) => "InstanceId can't be null.",
        (epoch @ ..=-3, _) => return Some(format!("MemberEpoch is {epoch}, but must be greater than or equal to -2.")),
        _ if lists.iter().any(|(_, tasks)| tasks.is_some() != request.active_tasks.is_some()) => {
            "If one task-type is non-null, all must be non-null."
        }
        (..=-1 | 1.., _) if request.topology.is_some() => "Topology can only be provided when (re-)joining.",
        _ => return None,
    };
    Some(message.to_owned())
}

fn pairs(given: &[asked::KeyValue]) -> Vec<KeyValue> {
    given.iter().map(|it| KeyValue { key: it.key.to_string(), value: it.value.to_string() }).collect()
}

fn topology(given: &asked::Topology) -> Topology {
    let names = |names: &[TopicName]| names.iter().map(|name| name.to_string()).collect();
    let info = |it: &asked::TopicInfo| TopicInfo {
        name: it.name.to_string(),
        partitions: it.partitions,
        replication_factor: it.replication_factor,
        configs: pairs(&it.topic_configs),
    };
    let group = |it: &asked::CopartitionGroup| CopartitionGroup {
        sources: it.source_topics.clone(),
        source_regexes: it.source_topic_regex.clone(),
        repartition_sources: it.repartition_source_topics.clone(),
    };
    let subtopology = |it: &asked::Subtopology| Subtopology {
        id: it.subtopology_id.to_string(),
        sources: names(&it.source_topics),
        source_regexes: Vec::new(),
        changelogs: it.state_changelog_topics.iter().map(info).collect(),
        repartition_sinks: names(&it.repartition_sink_topics),
        repartition_sources: it.repartition_source_topics.iter().map(info).collect(),
        copartition_groups: it.copartition_groups.iter().map(group).collect(),
    };
    Topology { epoch: given.epoch, subtopologies: given.subtopologies.iter().map(subtopology).collect() }
}

/// Also tells the member why the last attempt failed, if it did.
fn create_topics(call: &Call<'_>, outcome: &mut Outcome) {
    let failure = |it: &TopicInfo| Some(format!("{} ({})", it.name, call.auto_creation.last_failure(&it.name)?));
    let failures = Vec::from_iter(outcome.to_create.iter().filter_map(failure).take(3)).join(", ");
    let access = call.access();
    let mut denied = outcome.to_create.iter().map(|it| &*it.name).collect::<Vec<_>>();
    denied.retain(|name| access.require_of_topic_or_cluster(Operation::Create, name).is_err());
    let denied = denied.join(", ");
    for Status(_, detail) in outcome.statuses.iter_mut().filter(|it| it.0 == MISSING_INTERNAL_TOPICS) {
        if !denied.is_empty() {
            *detail = format!("{detail}; Unauthorized to CREATE on topics {denied}.");
        } else if !failures.is_empty() {
            *detail = format!("{detail}; Creation failed: {failures}.");
        }
    }
    if !denied.is_empty() {
        return;
    }
    let topics = outcome.to_create.drain(..).map(|topic| pb::NewTopic {
        name: topic.name,
        partitions: topic.partitions,
        replication_factor: if topic.replication_factor == 0 { -1 } else { topic.replication_factor.into() },
        assignments: Vec::new(),
        configs: topic.configs.into_iter().map(|it| pb::ConfigEntry { name: it.key, value: Some(it.value) }).collect(),
    });
    call.auto_creation.create(call, topics);
}

fn answer(Outcome { heard, statuses, endpoints_epoch, endpoints, .. }: Outcome) -> StreamsGroupHeartbeatResponse {
    let ids = |(id, partitions): (String, _)| {
        answered::TaskIds::default().with_subtopology_id(id.into()).with_partitions(partitions)
    };
    let tasks =
        |role| heard.assigned.as_ref().map(|all| Task::by_subtopology(all, role).into_iter().map(ids).collect());
    let status =
        |Status(code, detail)| answered::Status::default().with_status_code(code).with_status_detail(detail.into());
    let topic = |(name, partitions): (String, _)| {
        answered::TopicPartition::default().with_topic(TopicName(name.into())).with_partitions(partitions)
    };
    let hosted = |Hosted { endpoint, active, standby }| {
        answered::EndpointToPartitions::default()
            .with_user_endpoint(answered::Endpoint::default().with_host(endpoint.host.into()).with_port(endpoint.port))
            .with_active_partitions(active.into_iter().map(topic).collect())
            .with_standby_partitions(standby.into_iter().map(topic).collect())
    };
    StreamsGroupHeartbeatResponse::default()
        .with_member_epoch(heard.epoch)
        .with_heartbeat_interval_ms(heard.interval.as_millis() as i32)
        .with_status(Some(statuses.into_iter().map(status).collect()))
        .with_active_tasks(tasks(Role::Active))
        .with_standby_tasks(tasks(Role::Standby))
        .with_warmup_tasks(heard.assigned.as_ref().map(|_| Vec::new()))
        .with_endpoint_information_epoch(endpoints_epoch)
        .with_partitions_by_user_endpoint(endpoints.map(|all| all.into_iter().map(hosted).collect()))
}
