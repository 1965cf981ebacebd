//! Each group as its coordinator has it, with its lag and its records in flight.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use serde::Serialize;
use tercet_ids::BrokerId;
use tercet_proto::groups::{OFFSETS_TOPIC, SHARE_STATE_TOPIC, partition_of_group};
use tercet_proto::metadata::Image;
use tercet_proto::node::NodeId;
use tercet_proto::pb::{Activity, ActivityRequest, GroupActivity, RecordLock};

use super::partitions::Partition;
use super::totals::Sum;
use crate::cluster::Cluster;

const GROUPS_MAX: usize = 24;

/// Remembers the groups, so that one whose coordinator is away is shown as unknown, and not as gone.
#[derive(Default)]
pub(super) struct Groups {
    kinds: BTreeMap<String, String>,
}

pub(super) struct AllGroups {
    groups: Vec<Group>,
    pub lag: Sum,
}

#[derive(PartialEq, Serialize)]
pub(super) struct ShownGroups {
    groups: Vec<Group>,
    more_groups: usize,
}

#[derive(Default, PartialEq, Serialize)]
struct Group {
    id: String,
    kind: String,
    /// `None` while no coordinator answers for it.
    state: Option<String>,
    coordinator: Option<BrokerId>,
    member_count: u64,
    members: Vec<Member>,
    /// `None` if it has no offset anywhere.
    lag: Option<Sum>,
    in_flight: Vec<InFlight>,
}

#[derive(PartialEq, Serialize)]
struct Member {
    client_id: String,
    assigned: Vec<String>,
}

#[derive(PartialEq, Serialize)]
struct InFlight {
    partition: String,
    first_offset: i64,
    last_offset: i64,
    deliveries: i32,
    client_id: Option<String>,
}

pub(super) async fn ask(cluster: &Cluster, brokers: &[BrokerId]) -> BTreeMap<BrokerId, Activity> {
    let answers = join_all(brokers.iter().map(|&broker| cluster.ask(NodeId::Broker(broker), &ActivityRequest {})));
    brokers.iter().zip(answers.await).filter_map(|(&broker, answer)| Some((broker, answer.ok()?))).collect()
}

impl Groups {
    pub fn update(
        &mut self,
        image: &Image,
        activities: BTreeMap<BrokerId, Activity>,
        partitions: &[Partition],
    ) -> AllGroups {
        // A broker that has been replaced may still answer, so only the leader's word counts.
        let coordinator_of = |partition: &Partition| {
            let leader = partition.leader()?.state.broker;
            activities.get(&leader)?.served.contains(&partition.partition).then_some(leader)
        };
        let offsets = || partitions.iter().filter(|it| it.topic == OFFSETS_TOPIC);
        let coordinators = BTreeMap::from_iter(offsets().filter_map(|it| Some((it.partition, coordinator_of(it)?))));
        let coordinator = |group: &str| coordinators.get(&partition_of_group(image, group)?.partition).copied();
        let lacks_groups = offsets().any(|it| it.bytes() > 0 && !coordinators.contains_key(&it.partition));
        let lacks_share_state =
            partitions.iter().any(|it| it.topic == SHARE_STATE_TOPIC && it.bytes() > 0 && it.leader().is_none());

        self.kinds.retain(|id, _| lacks_groups && coordinator(id).is_none());
        let unknown = Some(Sum { known: 0, is_partial: true });
        let silent = |(id, kind): (&String, &String)| Group {
            id: id.clone(),
            kind: kind.clone(),
            lag: unknown,
            ..Group::default()
        };
        let mut groups = Vec::from_iter(self.kinds.iter().map(silent));
        let (mut lags, locks) = (lags(partitions), locks(&activities, partitions));
        let with_records = partitions.iter().filter(|it| it.bytes() > 0);
        let with_records = BTreeMap::from_iter(with_records.map(|it| (it.name(), it)));
        for (&broker, activity) in &activities {
            for found in activity.groups.iter().filter(|found| coordinator(&found.id) == Some(broker)) {
                self.kinds.insert(found.id.clone(), found.kind.clone());
                let mut lag = lags.remove(&*found.id);
                if found.kind == "share" && lacks_share_state {
                    lag = unknown;
                } else if reads_without_offset(found, &with_records) {
                    lag.get_or_insert_default().add(None);
                }
                groups.push(Group { coordinator: Some(broker), lag, ..Group::new(found, &locks) });
            }
        }
        groups.sort_by(|a, b| a.id.cmp(&b.id));
        let parts = || groups.iter().filter_map(|group| group.lag);
        let is_partial = lacks_groups || parts().any(|lag| lag.is_partial);
        AllGroups { lag: Sum { known: parts().map(|lag| lag.known).sum(), is_partial }, groups }
    }
}

/// Only the member knows how far it has come there.
fn reads_without_offset(group: &GroupActivity, partitions: &BTreeMap<String, &Partition>) -> bool {
    let mut assigned = group.members.iter().flat_map(|it| &it.assigned).filter_map(|name| partitions.get(name));
    assigned.any(|partition| partition.groups.iter().all(|it| it.group != group.id))
}

fn lags(partitions: &[Partition]) -> BTreeMap<&str, Sum> {
    let mut lags: BTreeMap<&str, Sum> = BTreeMap::new();
    for partition in partitions {
        for position in &partition.groups {
            // An offset beyond the end was committed before records were lost.
            let lag = partition.high_watermark().map(|end| end.0 - position.offset).filter(|&lag| lag >= 0);
            lags.entry(&position.group).or_default().add(lag);
        }
    }
    lags
}

fn locks<'a>(activities: &'a BTreeMap<BrokerId, Activity>, partitions: &[Partition]) -> Vec<&'a RecordLock> {
    let all =
        Vec::from_iter(activities.iter().flat_map(|(&broker, it)| it.locks.iter().map(move |lock| (broker, lock))));
    let led = partitions.iter().filter(|_| !all.is_empty());
    let led = BTreeSet::from_iter(led.filter_map(|it| Some((it.leader()?.state.broker, it.name()))));
    all.into_iter()
        .filter(|(broker, lock)| led.contains(&(*broker, lock.partition.clone())))
        .map(|(_, lock)| lock)
        .collect()
}

impl Group {
    fn new(found: &GroupActivity, locks: &[&RecordLock]) -> Self {
        let in_flight = locks.iter().filter(|lock| lock.group == found.id).map(|lock| InFlight {
            partition: lock.partition.clone(),
            first_offset: lock.first_offset,
            last_offset: lock.end_offset - 1,
            deliveries: lock.deliveries,
            client_id: found.members.iter().find(|it| it.id == lock.member).map(|it| it.client_id.clone()),
        });
        let members =
            found.members.iter().map(|it| Member { client_id: it.client_id.clone(), assigned: it.assigned.clone() });
        let mut members = Vec::from_iter(members);
        members.sort_by(|a, b| a.client_id.cmp(&b.client_id));
        Self {
            id: found.id.clone(),
            kind: found.kind.clone(),
            state: Some(found.state.clone()),
            member_count: found.member_count,
            members,
            in_flight: in_flight.collect(),
            ..Self::default()
        }
    }
}

impl AllGroups {
    /// Those that have members come first.
    pub fn shown(self) -> ShownGroups {
        let mut groups = self.groups;
        groups.sort_by_key(|group| group.member_count == 0);
        let more_groups = groups.len().saturating_sub(GROUPS_MAX);
        groups.truncate(GROUPS_MAX);
        ShownGroups { groups, more_groups }
    }
}
