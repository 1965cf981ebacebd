//! A streams group's members, and the one request by which they join, get their tasks and leave.

use std::collections::BTreeSet;

use tercet_host::Instant;
use tercet_ids::{TopicPartition, Uuid};
use tercet_proto::metadata::Image;
use tercet_settings::{GroupSettings, Membership};

use super::assignor::{self, Candidate};
use super::records::{Endpoint, GroupEpoch, KeyValue, Member, TopicInfo, Topology};
use super::{Configured, Role, Stored, StreamsGroup, Task};
use crate::modern::{Change, Heard, Profile, Protocol, Reconciliation, Refusal, State, TOPICS_CHANGED, hash_of_topics};
use crate::runtime::Now;

const STALE_TOPOLOGY: i8 = 0;
const SHUTDOWN_APPLICATION: i8 = 4;
const ASSIGNMENT_DELAYED: i8 = 5;

#[derive(Clone, Debug, PartialEq)]
pub struct Streams;

#[derive(Default)]
pub struct Memory {
    /// With the offset of the metadata that it follows from, and the hash of its topics.
    configured: Option<(u64, i64, Configured)>,
    first_assignment_at: Option<Instant>,
    shutdown_asked_by: Option<String>,
}

/// `None` means that a field has not changed.
#[derive(Default)]
pub struct Heartbeat<'a> {
    pub member_id: &'a str,
    /// 0 joins, and -1 leaves.
    pub epoch: i32,
    pub endpoints_epoch: i32,
    pub rack_id: Option<&'a str>,
    pub client_id: &'a str,
    pub client_host: &'a str,
    pub rebalance_timeout_ms: Option<i32>,
    pub topology: Option<Topology>,
    pub owned: Option<BTreeSet<Task>>,
    pub process_id: Option<&'a str>,
    pub endpoint: Option<Endpoint>,
    pub tags: Option<Vec<KeyValue>>,
    pub shuts_down: bool,
}

/// A code, and Kafka's words for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Status(pub i8, pub String);

pub struct Outcome {
    pub heard: Heard<Task>,
    pub statuses: Vec<Status>,
    pub endpoints_epoch: i32,
    /// `None` if the member knows them already.
    pub endpoints: Option<Vec<Hosted>>,
    pub to_create: Vec<TopicInfo>,
}

/// The partitions, by topic, for which an endpoint answers queries.
pub struct Hosted {
    pub endpoint: Endpoint,
    pub active: Vec<(String, Vec<i32>)>,
    pub standby: Vec<(String, Vec<i32>)>,
}

impl Protocol for Streams {
    const NAME: &str = "streams";
    type Epoch = GroupEpoch;
    type Member = Member;
    type Unit = Task;
    type Detail = Topology;
    type Memory = Memory;

    fn number(epoch: &GroupEpoch) -> i32 {
        epoch.epoch
    }

    fn membership(settings: &GroupSettings) -> Membership {
        settings.streams
    }

    fn profile(member: &Member) -> Profile<'_> {
        Profile {
            client_id: &member.client_id,
            rebalance_timeout_ms: member.rebalance_timeout_ms,
            ..Profile::default()
        }
    }

    fn state(stored: &Stored) -> State {
        let validated = stored.epoch.as_ref().and_then(|it| it.validated_topology_epoch);
        if stored.members.is_empty() || validated.is_some() { stored.progress() } else { State::NotReady }
    }

    fn subscribed_topics(stored: &Stored) -> BTreeSet<&String> {
        let subtopologies =
            stored.detail().filter(|_| !stored.members.is_empty()).into_iter().flat_map(|it| &it.subtopologies);
        subtopologies.flat_map(|it| it.inputs()).collect()
    }

    fn unit_of(stored: &Stored, name: &TopicPartition, _: Option<Uuid>) -> Option<Task> {
        let reader = stored.detail()?.subtopologies.iter().find(|it| it.inputs().any(|input| *input == name.topic))?;
        Some(Task { role: Role::Active, subtopology: reader.id.clone(), partition: name.partition })
    }

    fn members_left(group: &mut StreamsGroup, cause: String) {
        let epoch = GroupEpoch { epoch: group.next_epoch(), ..group.latest.epoch.clone().unwrap_or_default() };
        group.put(Change::Epoch(Some(epoch)));
        group.report_rebalance(cause);
        group.settle_if_empty();
        if group.latest.members.is_empty() {
            group.memory = Memory::default();
        }
    }
}

impl StreamsGroup {
    pub(crate) fn heartbeat(&mut self, mut heartbeat: Heartbeat<'_>, now: Now) -> Result<Outcome, Refusal> {
        let (id, epoch) = (heartbeat.member_id, heartbeat.epoch);
        let (settings, image) = (self.settings(), self.cluster.image());
        if epoch == 0 { self.check_room(id, &settings) } else { self.member(id).map(drop) }?;
        if epoch > 0 {
            self.check_epoch(id, epoch, heartbeat.owned.as_ref())?;
        }
        if heartbeat.shuts_down {
            self.memory.shutdown_asked_by.get_or_insert_with(|| id.to_owned());
        }
        if epoch < 0 {
            self.remove([(id.to_owned(), "left")].into());
            return Ok(Outcome {
                heard: Heard::left(epoch),
                statuses: Vec::new(),
                endpoints_epoch: 0,
                endpoints: None,
                to_create: Vec::new(),
            });
        }
        let is_first = self.latest.members.is_empty();
        let own_cause = self.put_member(&heartbeat);
        let mut statuses = Vec::from_iter(self.put_topology(id, heartbeat.topology.take())?);
        let (hash, configured) = self.configure(&image)?;
        heartbeat.owned.iter().flatten().try_for_each(|task| check_task(task, &configured))?;
        self.raise_epoch_if_due(own_cause, hash, &configured, &settings);
        if is_first {
            self.memory.first_assignment_at = Some(now.instant + settings.streams_initial_delay);
        }
        statuses.extend(self.update_target(&configured, &settings, now));
        self.renew_session(id, now);
        let has_changed = self.reconcile(id, heartbeat.owned.as_ref(), now);

        statuses.extend(configured.problem);
        statuses.extend(self.memory.shutdown_asked_by.iter().map(|asker| {
            let reason = "encountered a fatal error and requested a shutdown for the entire application.";
            Status(SHUTDOWN_APPLICATION, format!("Streams group member {asker} {reason}"))
        }));
        let assignment = self.latest.assignment(id);
        let assigned = (epoch == 0 || has_changed).then(|| assignment.assigned.keys().cloned().collect());
        let heard = Heard { epoch: assignment.epoch, interval: settings.streams.heartbeat_interval, assigned };
        let endpoints_epoch = self.endpoints_epoch();
        let endpoints = (endpoints_epoch != heartbeat.endpoints_epoch).then(|| self.endpoints(&image));
        Ok(Outcome { heard, statuses, endpoints_epoch, endpoints, to_create: configured.to_create })
    }

    /// Returns why that raises the group's epoch, if it does.
    fn put_member(&mut self, heartbeat: &Heartbeat<'_>) -> Option<String> {
        let (id, known) = (heartbeat.member_id, self.latest.members.get(heartbeat.member_id));
        let old = known.cloned().unwrap_or_default();
        let member = Member {
            instance_id: None,
            rack_id: heartbeat.rack_id.map(str::to_owned).or(old.rack_id),
            client_id: heartbeat.client_id.to_owned(),
            client_host: heartbeat.client_host.to_owned(),
            rebalance_timeout_ms: heartbeat.rebalance_timeout_ms.unwrap_or(old.rebalance_timeout_ms),
            topology_epoch: heartbeat.topology.as_ref().map_or(old.topology_epoch, |it| it.epoch),
            process_id: heartbeat.process_id.map_or(old.process_id, str::to_owned),
            endpoint: heartbeat.endpoint.clone().or(old.endpoint),
            tags: heartbeat.tags.clone().unwrap_or(old.tags),
        };
        let what = if known.is_some() { "changed" } else { "joined" };
        let cause = (known != Some(&member)).then(|| format!("{} {what}", id.escape_debug()));
        self.put(Change::Member(id.to_owned(), Some(member)));
        cause
    }

    fn put_topology(&mut self, id: &str, given: Option<Topology>) -> Result<Option<Status>, Refusal> {
        let in_order = |mut topology: Topology| {
            topology.subtopologies.sort_by(|left, right| left.id.cmp(&right.id));
            topology
        };
        match (given.map(in_order), self.latest.detail()) {
            (given @ Some(_), None) => self.put(Change::Detail(String::new(), given)),
            (Some(given), Some(known)) if given.epoch >= known.epoch && given != *known => {
                return Err(Refusal::invalid("Topology updates are not supported yet."));
            }
            _ => {}
        }
        let (own, known) = (self.latest.members[id].topology_epoch, self.latest.detail().map_or(0, |it| it.epoch));
        let message = || format!("The member's topology epoch {own} is behind the group's topology epoch {known}.");
        Ok((own < known).then(|| Status(STALE_TOPOLOGY, message())))
    }

    /// With the hash of its topics.
    fn configure(&mut self, image: &Image) -> Result<(i64, Configured), Refusal> {
        if let Some((_, hash, configured)) = self.memory.configured.as_ref().filter(|it| it.0 == image.offset) {
            return Ok((*hash, configured.clone()));
        }
        let topology =
            self.latest.detail().ok_or_else(|| Refusal::invalid("The group has no topology; join again."))?;
        let (hash, configured) = (hash_of_topics(topology.required_topics(), image), topology.configure(image)?);
        self.memory.configured = Some((image.offset, hash, configured.clone()));
        Ok((hash, configured))
    }

    fn raise_epoch_if_due(
        &mut self,
        own_cause: Option<String>,
        hash_of_topics: i64,
        configured: &Configured,
        settings: &GroupSettings,
    ) {
        let standbys =
            KeyValue { key: "num.standby.replicas".to_owned(), value: settings.standby_replicas.to_string() };
        let due = GroupEpoch {
            epoch: self.latest.epoch(),
            hash_of_topics,
            validated_topology_epoch: self.latest.detail().filter(|_| configured.problem.is_none()).map(|it| it.epoch),
            assignment_configs: Some(vec![standbys]),
        };
        let other_cause = match &self.latest.epoch {
            Some(stored) if *stored == due => None,
            Some(stored) if stored.assignment_configs != due.assignment_configs => {
                Some("its number of standbys was changed")
            }
            _ => Some(TOPICS_CHANGED),
        };
        if let Some(cause) = own_cause.or(other_cause.map(str::to_owned)) {
            self.put(Change::Epoch(Some(GroupEpoch { epoch: self.next_epoch(), ..due })));
            self.report_rebalance(cause);
        }
    }

    /// Returns why it has to wait, if it does.
    fn update_target(&mut self, configured: &Configured, settings: &GroupSettings, now: Now) -> Option<Status> {
        let delayed = |by| Some(Status(ASSIGNMENT_DELAYED, format!("Assignment delayed due to the configured {by}.")));
        if self.memory.first_assignment_at.is_some_and(|at| now.instant < at) {
            return delayed("initial rebalance delay");
        }
        let stored = &self.latest;
        if !self.is_target_due(&settings.streams, now) {
            return delayed("assignment interval").filter(|_| stored.target_epoch() < stored.epoch());
        }
        let ready =
            stored.detail().filter(|_| configured.problem.is_none()).into_iter().flat_map(|it| &it.subtopologies);
        let tasks = Vec::from_iter(ready.flat_map(|it| {
            let standbys = if it.changelogs.is_empty() { 0 } else { settings.standby_replicas };
            let task = move |partition| (Task { role: Role::Active, subtopology: it.id.clone(), partition }, standbys);
            (0..configured.task_counts[&it.id]).map(task)
        }));
        let members =
            stored.members.iter().map(|(id, it)| Candidate { process: &it.process_id, had: stored.target(id) });
        self.put_targets(assignor::assign(&Vec::from_iter(members), &tasks), now);
        None
    }

    /// Moves a member a step towards its target. Returns whether its tasks have changed.
    fn reconcile(&mut self, id: &str, owned: Option<&BTreeSet<Task>>, now: Now) -> bool {
        let (stored, current) = (&self.latest, self.latest.assignment(id));
        let (target_epoch, target) = (stored.target_epoch(), stored.target(id));
        // A process has a task's stores open only once, in whichever role.
        let taken = || {
            let mut taken = BTreeSet::new();
            for (other, member) in stored.members.iter().filter(|(other, _)| *other != id) {
                for task in stored.assignment(other).owned() {
                    if member.process_id == stored.members[id].process_id {
                        taken.extend([task.in_role(Role::Active), task.in_role(Role::Standby)]);
                    } else if task.role == Role::Active {
                        taken.insert(task);
                    }
                }
            }
            taken
        };
        let next =
            Reconciliation { current, target_epoch, target, is_wanted: &|_| true, has_resubscribed: false, owned }
                .next(taken);
        let (has_changed, has_other_tasks) = (next != *current, !next.assigned.keys().eq(current.assigned.keys()));
        if has_changed {
            self.put(Change::Assignment(id.to_owned(), Some(next)));
            self.time_revocation(id, now);
        }
        has_other_tasks
    }

    /// Members only compare it. As a hash of what it stands for, it also holds across failovers and departures.
    fn endpoints_epoch(&self) -> i32 {
        let hosts = self.latest.members.iter().filter_map(|(id, member)| Some((id, member.endpoint.as_ref()?)));
        let mix = |hash: i32, number: i32| (hash ^ number).wrapping_mul(0x0100_0193).rotate_left(5).wrapping_add(1);
        let hash = hosts.fold(0, |hash, (id, endpoint)| {
            let tasks = self.latest.assignment(id).assigned.keys();
            let tasks =
                tasks.flat_map(|it| it.subtopology.bytes().map(i32::from).chain([it.partition, it.role as i32]));
            endpoint.host.bytes().map(i32::from).chain([endpoint.port.into()]).chain(tasks).fold(hash, mix)
        });
        hash & i32::MAX
    }

    fn endpoints(&self, image: &Image) -> Vec<Hosted> {
        let stored = &self.latest;
        let partitions = |id: &str, role| {
            let mut topics = Vec::new();
            for (name, numbers) in Task::by_subtopology(stored.assignment(id).assigned.keys(), role) {
                let subtopology =
                    stored.detail().into_iter().flat_map(|it| &it.subtopologies).filter(|it| it.id == name);
                for topic in subtopology.flat_map(|it| it.inputs()).filter_map(|input| image.topics.get(input)) {
                    let existing = numbers.iter().copied().filter(|&number| topic.partition(number).is_some());
                    topics.push((topic.name.clone(), existing.collect()));
                }
            }
            topics
        };
        let hosted = |(id, member): (&String, &Member)| {
            Some(Hosted {
                endpoint: member.endpoint.clone()?,
                active: partitions(id, Role::Active),
                standby: partitions(id, Role::Standby),
            })
        };
        stored.members.iter().filter_map(hosted).collect()
    }
}

fn check_task(Task { subtopology, partition, .. }: &Task, configured: &Configured) -> Result<(), Refusal> {
    match configured.task_counts.get(subtopology) {
        _ if configured.problem.is_some() => Ok(()),
        Some(&count) if (0..count).contains(partition) => Ok(()),
        Some(count) => Err(Refusal::invalid(format!(
            "Task {partition} for subtopology {subtopology} is invalid. Number of tasks for this subtopology: {count}"
        ))),
        None => Err(Refusal::invalid(format!("Subtopology {subtopology} does not exist in the topology."))),
    }
}
