//! Asking a group's coordinator about it, and evicting its members.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use tercet_api::{Error, Evict, Evicted, GroupSettled, Lag, PartitionLag, Serve, WaitGroup, WaitLag};
use tercet_ids::{BrokerId, Offset, TopicPartition};
use tercet_proto::groups::{EvictRequest, GroupRequest, GroupView, PositionsRequest, partition_of_group};
use tercet_proto::node::NodeId;
use tercet_proto::transactions::TRANSACTIONS_TOPIC;
use tercet_text::counted;

use super::conditions::Problems;
use super::survey::Survey;
use super::wait::limit;
use super::{Cluster, conditions};

/// Enough for a coordinator to fail over and load its groups.
const COORDINATOR_LIMIT: Duration = Duration::from_secs(15);
/// How many of the members that a group waits for are named.
const WAITS_MAX: usize = 8;
const DEAD: &str = "Dead";

/// By partition, and then by group.
pub(super) type CommittedOffsets = BTreeMap<TopicPartition, BTreeMap<String, i64>>;

impl Serve<Evict> for Cluster {
    async fn serve(&self, Evict { group, member }: Evict) -> Result<Evicted, Error> {
        let look = || async { Ok(self.group(&self.survey().await, &group).await) };
        let found = self.keep_looking(&format!("the coordinator of {group}"), COORDINATOR_LIMIT, look).await?;
        let (Some(coordinator), view) = found else { return Err(no_group(&group)) };
        if view.state == DEAD {
            return Err(no_group(&group));
        }
        let request = EvictRequest { group: group.clone(), member: member.clone() };
        let Ok(Some(evicted)) = self.ask(NodeId::Broker(coordinator), &request).await else {
            return Err(Error::unavailable(format!("broker-{coordinator} no longer answers for {group}; try again")));
        };
        match member {
            Some(member) if evicted.is_empty() => {
                Err(Error::unknown(format!("group {group} has no member {member:?}"), view.members))
            }
            _ => Ok(Evicted { group, coordinator, evicted }),
        }
    }
}

impl Serve<WaitGroup> for Cluster {
    async fn serve(&self, request: WaitGroup) -> Result<GroupSettled, Error> {
        let (began, group, wanted) = (self.host().now(), &request.group, request.members);
        let look = || async {
            Ok(self.group(&self.survey().await, group).await.and_then(|(coordinator, view)| {
                let GroupView { state, generation, members, waits_for, .. } = view;
                if members.len() == wanted && matches!(&*state, "Stable" | "Empty") {
                    let (waited_ms, group) = (self.ms_since(began), group.clone());
                    Ok(GroupSettled { waited_ms, group, coordinator, state, generation, members })
                } else if state == DEAD {
                    Err(vec![format!("there is no group {group}")])
                } else {
                    let state = format!("{group} is {state} with a member count of {}", members.len());
                    Err([state].into_iter().chain(waits_for.into_iter().take(WAITS_MAX)).collect())
                }
            }))
        };
        let what = format!("group {group} to be stable with a member count of {wanted}");
        self.keep_looking(&what, limit(request.timeout_ms)?, look).await
    }
}

impl Serve<WaitLag> for Cluster {
    async fn serve(&self, request: WaitLag) -> Result<Lag, Error> {
        let (began, group) = (self.host().now(), &request.group);
        let look = || async {
            Ok(self.lags(group).await.and_then(|partitions| {
                let lag = partitions.iter().map(|partition| partition.lag).sum();
                if lag <= request.lag {
                    return Ok(Lag { waited_ms: self.ms_since(began), group: group.clone(), lag, partitions });
                }
                let behind = partitions.iter().filter(|partition| partition.lag > 0);
                let describe = |PartitionLag { partition, committed, lag, .. }: &PartitionLag| match committed {
                    Some(_) => format!("{group} has lag {lag} on {partition}"),
                    None => format!("{group} has lag {lag} on {partition}, where it has committed no offset"),
                };
                Err(behind.map(describe).collect())
            }))
        };
        let what = format!("the lag of group {group} to fall to {}", request.lag);
        self.keep_looking(&what, limit(request.timeout_ms)?, look).await
    }
}

impl Cluster {
    pub(super) async fn explain_group(&self, group: &str) -> Result<Vec<String>, Error> {
        let sentence = |problem: String| format!("Not all can be told: {problem}.");
        let (coordinator, view) = match self.group(&self.survey().await, group).await {
            Ok((Some(coordinator), view)) if view.state != DEAD => (coordinator, view),
            Ok(_) => return Err(no_group(group)),
            Err(problems) => return Ok(problems.into_iter().map(sentence).collect()),
        };
        let GroupView { kind, state, generation, members, mut waits_for, .. } = view;
        let (count, word) =
            (counted(members.len() as u64, "member"), if kind == "classic" { "generation" } else { "epoch" });
        let mut lines = vec![format!(
            "{group} is a {kind} group with {count}. It is {state} in {word} {generation}, and broker-{coordinator} coordinates it."
        )];
        let unnamed = waits_for.split_off(waits_for.len().min(WAITS_MAX)).len();
        lines.extend(waits_for);
        lines.extend((unnamed > 0).then(|| format!("So it is with {} more.", counted(unnamed as u64, "member"))));
        match self.lags(group).await {
            Ok(lags) => lines.extend(explain_lags(&lags, kind == "share")),
            Err(problems) => lines.extend(problems.into_iter().map(sentence)),
        }
        Ok(lines)
    }

    /// Of the groups that these brokers coordinate.
    pub(super) async fn committed_offsets(&self, brokers: &[BrokerId]) -> CommittedOffsets {
        let asked = brokers.iter().map(|&broker| self.ask(NodeId::Broker(broker), &PositionsRequest {}));
        let mut groups = CommittedOffsets::new();
        for (group, offsets) in join_all(asked).await.into_iter().flatten().flatten() {
            for (partition, offset) in offsets {
                // A deposed coordinator may still answer, with an older offset.
                let known = groups.entry(partition).or_default().entry(group.clone()).or_insert(offset);
                *known = offset.max(*known);
            }
        }
        groups
    }

    async fn lags(&self, group: &str) -> Result<Vec<PartitionLag>, Problems> {
        let survey = self.survey().await;
        let (_, view) = self.group(&survey, group).await?;
        if view.state == DEAD {
            return Err(vec![format!("there is no group {group}")]);
        }
        let unreadable = || vec![format!("the members of {group} do not say which topics they read")];
        let mut names = view.subscribed_topics.ok_or_else(unreadable)?;
        names.extend(view.offsets.keys().map(|name| name.topic.clone()));
        let (mut lags, has_transactions) = (Vec::new(), survey.image.topics.contains_key(TRANSACTIONS_TOPIC));
        for topic in names.iter().filter_map(|name| survey.image.topics.get(name)) {
            let leaders: BTreeSet<BrokerId> = topic.partitions.iter().filter_map(|state| state.leader).collect();
            let views = self.replica_views(&Vec::from_iter(leaders), Some(&topic.name)).await;
            for (number, state) in topic.numbered() {
                let partition = TopicPartition::new(&topic.name, number);
                let log = state.leader.and_then(|leader| views.get(&(leader, partition.clone())));
                let log = log.filter(|log| log.is_leader && log.leader_epoch == state.leader_epoch);
                let log = log.ok_or_else(|| vec![format!("no leader answers for {partition}")])?;
                if log.high_watermark_may_trail {
                    return Err(vec![format!("the new leader of {partition} does not yet know its high watermark")]);
                }
                let committed = view.offsets.get(&partition).copied().and_then(Offset::from_wire);
                if let Some(committed) = committed.filter(|&committed| committed > log.high_watermark) {
                    let end = log.high_watermark;
                    return Err(vec![format!(
                        "{group} has committed offset {committed} in {partition}, which ends at {end}, so its lag is unknown"
                    )]);
                }
                // A share group passes over what retention has taken, at its next fetch.
                let is_gone = |it: &Offset| view.kind == "share" && *it < log.log_start;
                let mut next = committed.filter(|it| !is_gone(it)).unwrap_or(log.log_start);
                if let Some(leader) = state.leader.filter(|_| has_transactions && next < log.last_stable_offset) {
                    next = self.skip_unreadable(leader, &partition, next).await;
                }
                let lag = (log.high_watermark - next).max(0) as u64;
                lags.push(PartitionLag { partition, committed, high_watermark: log.high_watermark, lag });
            }
        }
        if lags.is_empty() {
            return Err(vec![format!("{group} has committed no offset, and subscribes to no topic that exists")]);
        }
        Ok(lags)
    }

    /// The coordinator, and what it says of the group.
    async fn group(&self, survey: &Survey, group: &str) -> Result<(Option<BrokerId>, GroupView), Problems> {
        if let Some(problem) = conditions::metadata_unknown(survey) {
            return Err(vec![problem]);
        }
        let Some(name) = partition_of_group(&survey.image, group) else {
            return Ok((None, GroupView { state: DEAD.to_owned(), ..GroupView::default() }));
        };
        let leader = survey.image.partition(&name).and_then(|partition| partition.leader);
        let leader = leader.ok_or_else(|| vec![format!("{group} has no coordinator, since {name} has no leader")])?;
        if let Some(problem) = conditions::not_serving(survey, NodeId::Broker(leader)) {
            return Err(vec![format!("{group} is coordinated by broker {leader}, but {problem}")]);
        }
        match self.ask(NodeId::Broker(leader), &GroupRequest { group: group.to_owned() }).await {
            Ok(Some(view)) => Ok((Some(leader), view)),
            Ok(None) => Err(vec![format!("broker-{leader} is still loading {name}")]),
            Err(error) => Err(vec![format!("broker-{leader} gave {error}")]),
        }
    }
}

fn explain_lags(lags: &[PartitionLag], is_share: bool) -> Vec<String> {
    let (placed, unplaced): (Vec<_>, Vec<_>) = lags.iter().partition(|it| it.committed.is_some());
    let total = placed.iter().map(|it| it.lag).sum();
    let behind = placed.iter().max_by_key(|it| it.lag).map(|PartitionLag { partition, lag, .. }| match lag {
        0 => "It has caught up wherever it has an offset.".to_owned(),
        _ => {
            let more = if is_share { format!(" `tercet why {partition}` says who holds them.") } else { String::new() };
            format!("It is {} behind, most of all in {partition}, with {lag}.{more}", counted(total, "record"))
        }
    });
    let unplaced = unplaced.first().map(|first| {
        let (count, first) = (counted(unplaced.len() as u64, "partition"), &first.partition);
        let rule =
            if is_share { "share.auto.offset.reset, at its first fetch" } else { "its members' auto.offset.reset" };
        format!("It has no offset in {count}, such as {first}. Where it starts there goes by {rule}.")
    });
    behind.into_iter().chain(unplaced).collect()
}

pub(super) fn no_group(group: &str) -> Error {
    Error::unknown(format!("there is no group {group:?}; `tercet groups --list` names the groups"), [""; 0])
}
