//! The next state of one partition: its ISR, its eligible replicas and its leader.

use tercet_ids::{BrokerId, TopicPartition, Uuid};
use tercet_proto::events::{Election, EventKind};
use tercet_proto::metadata::{Partition, Record, Topic};

use super::Draft;

/// Whom an election may choose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Choice {
    /// The present leader if it will do, else any replica that holds all that is committed.
    #[default]
    Online,
    /// As `Online`, but the first replica comes before the present leader.
    Preferred,
    /// As `Online`, and failing that any active replica.
    Unclean,
}

#[derive(Clone, Debug, Default)]
pub struct Change {
    /// `None` to keep the assignment.
    pub assignment: Option<Assignment>,
    /// `None` to keep the ISR.
    pub isr: Option<Vec<BrokerId>>,
    /// A broker that may have lost records, and so is not eligible.
    pub lost_data: Option<BrokerId>,
    pub recovering: Option<bool>,
    pub choice: Choice,
}

#[derive(Clone, Debug, Default)]
pub struct Assignment {
    pub replicas: Vec<BrokerId>,
    pub adding: Vec<BrokerId>,
    pub removing: Vec<BrokerId>,
}

/// What a topic's settings mean for its elections.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub min_isr: usize,
    pub unclean: bool,
}

impl Policy {
    /// For an election that nobody asked for by name.
    pub fn choice(self) -> Choice {
        if self.unclean { Choice::Unclean } else { Choice::Online }
    }
}

/// The state after `change`, and how a new leader was found. Epochs rise only if something changed.
pub fn next_state(
    old: &Partition,
    change: &Change,
    min_isr: usize,
    is_active: impl Fn(BrokerId) -> bool,
) -> (Partition, Option<Election>) {
    let mut new = old.clone();
    new.isr = change.isr.clone().unwrap_or(new.isr);
    new.recovering = change.recovering.unwrap_or(old.recovering);
    if let Some(Assignment { replicas, adding, removing }) = change.assignment.clone() {
        (new.replicas, new.adding, new.removing) = (replicas, adding, removing);
    }
    complete_reassignment(&mut new);
    new.elr = eligible(old, &new.isr, min_isr.min(new.replicas.len()), change.lost_data);
    new.elr.retain(|broker| new.replicas.contains(broker));
    new.last_known_elr.retain(|broker| new.replicas.contains(broker));

    let elected = elect(&new, change.choice, is_active);
    new.leader = elected.map(|(leader, _)| leader);
    let elected = elected.filter(|_| new.leader != old.leader);
    match elected {
        Some((leader, Election::Eligible)) => {
            new.isr = vec![leader];
            new.elr.retain(|&other| other != leader);
        }
        Some((leader, Election::Unclean)) => (new.isr, new.elr, new.recovering) = (vec![leader], Vec::new(), true),
        Some((_, Election::Clean)) | None => {}
    }
    // A new epoch also fences the fetches of a replica that has been removed.
    if new.leader != old.leader || old.replicas.iter().any(|broker| !new.replicas.contains(broker)) {
        new.leader_epoch = old.leader_epoch.next();
    }
    if new.leader != old.leader {
        new.last_known_elr = old.leader.filter(|_| new.leader.is_none()).into_iter().collect();
    }
    if new != *old {
        new.partition_epoch = old.partition_epoch.next();
    }
    (new, elected.map(|(_, how)| how))
}

/// Drops the old replicas once the new ones are in sync, and, if there are to be fewer, all the rest too.
fn complete_reassignment(state: &mut Partition) {
    let staying =
        |brokers: &[BrokerId]| Vec::from_iter(brokers.iter().copied().filter(|it| !state.removing.contains(it)));
    let (replicas, isr) = (staying(&state.replicas), staying(&state.isr));
    let awaited = if state.adding.len() < state.removing.len() { &replicas } else { &state.adding };
    if !isr.is_empty() && awaited.iter().all(|broker| isr.contains(broker) || state.removing.contains(broker)) {
        (state.replicas, state.isr, state.adding, state.removing) = (replicas, isr, Vec::new(), Vec::new());
    }
}

/// Below the min ISR the high watermark stands still, so those who leave then hold all that is committed.
fn eligible(old: &Partition, isr: &[BrokerId], min_isr: usize, lost_data: Option<BrokerId>) -> Vec<BrokerId> {
    if isr.len() >= min_isr {
        return Vec::new();
    }
    let mut elr: Vec<BrokerId> = old.elr.iter().chain(&old.isr).copied().collect();
    elr.retain(|broker| !isr.contains(broker) && Some(*broker) != lost_data);
    elr.sort();
    elr.dedup();
    elr
}

/// Like Kafka, never compares the lengths of logs.
fn elect(state: &Partition, choice: Choice, is_active: impl Fn(BrokerId) -> bool) -> Option<(BrokerId, Election)> {
    let (safe, how) =
        if state.isr.is_empty() { (&state.elr, Election::Eligible) } else { (&state.isr, Election::Clean) };
    let will_do = |broker: &BrokerId| safe.contains(broker) && is_active(*broker);
    let preferred = state.replicas.first().copied().filter(|first| choice == Choice::Preferred && will_do(first));
    // A leader that is restarting cleanly is fenced for a moment, and stays in the ISR.
    let present = state.leader.filter(|leader| state.isr.contains(leader));
    if let Some(leader) = preferred.or(present).or_else(|| state.replicas.iter().copied().find(will_do)) {
        return Some((leader, how));
    }
    let last_known = state.last_known_elr.iter().filter(|_| safe.is_empty());
    let anyone = state.replicas.iter().filter(|_| choice == Choice::Unclean);
    last_known.chain(anyone).find(|&&broker| is_active(broker)).map(|&leader| (leader, Election::Unclean))
}

impl Draft<'_> {
    pub(super) fn policy(&self, topic: &Topic) -> Policy {
        let settings = self.settings().topic(&topic.configs);
        Policy { min_isr: settings.min_insync_replicas, unclean: settings.unclean_leader_election_enable }
    }

    /// Offers `change` to each partition that `concerns` picks.
    pub(super) fn change_partitions(
        &mut self,
        concerns: impl Fn(&Partition) -> bool,
        change: impl Fn(&Partition, Policy) -> Change,
        cause: &str,
    ) {
        let before = self.image.clone();
        for topic in before.topics.values().filter(|topic| topic.partitions.iter().any(&concerns)) {
            let policy = self.policy(topic);
            for (number, old) in topic.numbered().filter(|(_, state)| concerns(state)) {
                self.change_partition((topic.id, &topic.name), number, old, &change(old, policy), policy, cause);
            }
        }
    }

    pub(super) fn change_partition(
        &mut self,
        (topic_id, topic): (Uuid, &str),
        number: i32,
        old: &Partition,
        change: &Change,
        policy: Policy,
        cause: &str,
    ) -> Partition {
        let (new, election) = next_state(old, change, policy.min_isr, |broker| self.image.is_active(broker));
        if new == *old {
            return new;
        }
        let (partition, leader_epoch) = (TopicPartition::new(topic, number), new.leader_epoch);
        if new.replicas != old.replicas {
            let (partition, from, to) = (partition.clone(), old.replicas.clone(), new.replicas.clone());
            self.tell(EventKind::ReplicasChanged { partition, from, to }, cause);
        }
        if new.isr != old.isr {
            let (partition, from, to) = (partition.clone(), old.isr.clone(), new.isr.clone());
            self.tell(EventKind::IsrChanged { partition, from, to }, cause);
        }
        if let Some((leader, election)) = new.leader.zip(election) {
            self.tell(EventKind::LeaderElected { partition, leader, leader_epoch, election }, cause);
        } else if new.leader != old.leader {
            self.tell(EventKind::PartitionOffline { partition, leader_epoch }, cause);
        }
        self.record(Record::Partition { topic_id, number, state: new.clone() });
        new
    }
}
