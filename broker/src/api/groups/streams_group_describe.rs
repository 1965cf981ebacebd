//! StreamsGroupDescribe (key 89).

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use kafka_protocol::messages::streams_group_describe_response::{
    Assignment, DescribedGroup, Endpoint, KeyValue, Member, Subtopology, TaskIds, TopicInfo, Topology,
};
use kafka_protocol::messages::{StreamsGroupDescribeRequest, StreamsGroupDescribeResponse};
use tercet_coordinator::group::View;
use tercet_coordinator::streams::{self, Role, Stored, Streams, Task};
use tercet_proto::metadata::Image;

use super::{GROUP_OPERATIONS, look_at};
use crate::api::cluster_view::text;
use crate::api::codes::refused;
use crate::api::{Call, Handler, Reply};

impl Handler for StreamsGroupDescribeRequest {
    const SERVED: RangeInclusive<i16> = 0..=0;

    async fn answer(self, call: &Call<'_>) -> Reply<StreamsGroupDescribeResponse> {
        let (mut response, deadline) =
            (StreamsGroupDescribeResponse::default(), call.broker.groups.shards.load_deadline());
        for id in self.group_ids {
            let look = |view: View<'_>| {
                if let View::Streams(group) = view { Some(describe(group, &call.broker.image())) } else { None }
            };
            let described = match look_at::<Streams, _>(call, &id, deadline, look).await.map_err(refused) {
                Ok(described) if self.include_authorized_operations => {
                    described.with_authorized_operations(GROUP_OPERATIONS)
                }
                Ok(described) => described,
                Err((code, message)) => DescribedGroup::default().with_error_code(code).with_error_message(message),
            };
            response.groups.push(described.with_group_id(id));
        }
        Reply::Send(response)
    }
}

fn describe(group: &Stored, image: &Image) -> DescribedGroup {
    let members = group.members.iter().map(|(id, member)| {
        Member::default()
            .with_member_id(text(id))
            .with_member_epoch(group.assignment(id).epoch)
            .with_rack_id(member.rack_id.as_deref().map(text))
            .with_client_id(text(&member.client_id))
            .with_client_host(text(&member.client_host))
            .with_topology_epoch(member.topology_epoch)
            .with_process_id(text(&member.process_id))
            .with_user_endpoint(
                member.endpoint.as_ref().map(|it| Endpoint::default().with_host(text(&it.host)).with_port(it.port)),
            )
            .with_client_tags(pairs(&member.tags))
            .with_assignment(assignment(group.assignment(id).assigned.keys()))
            .with_target_assignment(assignment(group.target(id).iter()))
    });
    DescribedGroup::default()
        .with_group_state(text(group.state().name()))
        .with_group_epoch(group.epoch())
        .with_assignment_epoch(group.target_epoch())
        .with_topology(group.detail().map(|it| topology(it, image)))
        .with_members(members.collect())
}

fn assignment<'a>(tasks: impl Iterator<Item = &'a Task> + Clone) -> Assignment {
    let ids =
        |(id, partitions): (String, _)| TaskIds::default().with_subtopology_id(id.into()).with_partitions(partitions);
    let of = |role| Task::by_subtopology(tasks.clone(), role).into_iter().map(ids).collect();
    Assignment::default().with_active_tasks(of(Role::Active)).with_standby_tasks(of(Role::Standby))
}

/// Once the group is ready, its internal topics are shown with the partitions that were decided for them.
fn topology(topology: &streams::Topology, image: &Image) -> Topology {
    let decided = topology.configure(image).ok().filter(|it| it.problem.is_none()).unwrap_or_default().partitions;
    let info = |it: &streams::TopicInfo| {
        TopicInfo::default()
            .with_name(text(&it.name).into())
            .with_partitions(decided.get(&it.name).copied().unwrap_or(it.partitions))
            .with_replication_factor(it.replication_factor)
            .with_topic_configs(pairs(&it.configs))
    };
    let names = |names: &[String]| BTreeSet::from_iter(names).into_iter().map(|name| text(name).into()).collect();
    let subtopologies = topology.subtopologies.iter().map(|it| {
        Subtopology::default()
            .with_subtopology_id(text(&it.id))
            .with_source_topics(names(&it.sources))
            .with_repartition_sink_topics(names(&it.repartition_sinks))
            .with_state_changelog_topics(it.changelogs.iter().map(info).collect())
            .with_repartition_source_topics(it.repartition_sources.iter().map(info).collect())
    });
    Topology::default().with_epoch(topology.epoch).with_subtopologies(Some(subtopologies.collect()))
}

fn pairs(stored: &[streams::KeyValue]) -> Vec<KeyValue> {
    stored.iter().map(|it| KeyValue::default().with_key(text(&it.key)).with_value(text(&it.value))).collect()
}
