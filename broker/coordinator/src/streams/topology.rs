//! From a topology and the topics that exist, how many tasks there are and which topics must be made.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::ResponseError;
use tercet_proto::metadata::{Image, is_internal_topic};

use super::group::Status;
use super::records::{Subtopology, TopicInfo, Topology};
use crate::modern::Refusal;

const MISSING_SOURCE_TOPICS: i8 = 1;
const INCORRECTLY_PARTITIONED_TOPICS: i8 = 2;
const MISSING_INTERNAL_TOPICS: i8 = 3;
/// Deciding the partitions of repartition topics takes time in proportion to the square of this.
const SUBTOPOLOGIES_MAX: usize = 2000;
/// Each task holds a copy of its subtopology's id.
const ID_BYTES_MAX: usize = 255;
const TASKS_MAX: i64 = 100_000;
/// Of one repartition topic. No more can be created at once.
const PARTITIONS_MAX: i32 = 10_000;

#[derive(Clone, Default)]
pub struct Configured {
    /// By subtopology. Empty if that cannot be decided.
    pub(super) task_counts: BTreeMap<String, i32>,
    /// Of each internal topic.
    pub partitions: BTreeMap<String, i32>,
    pub(super) to_create: Vec<TopicInfo>,
    /// Why the group cannot work yet.
    pub problem: Option<Status>,
}

/// A status is a problem with the topics, and a refusal one with the topology itself.
enum Problem {
    Status(Status),
    Refusal(Refusal),
}

impl Subtopology {
    pub(super) fn inputs(&self) -> impl Iterator<Item = &String> {
        self.sources.iter().chain(self.repartition_sources.iter().map(|it| &it.name))
    }

    fn internal_topics(&self) -> impl Iterator<Item = &TopicInfo> {
        self.repartition_sources.iter().chain(&self.changelogs)
    }
}

impl Topology {
    pub(super) fn required_topics(&self) -> BTreeSet<&String> {
        self.subtopologies
            .iter()
            .flat_map(|it| it.sources.iter().chain(it.internal_topics().map(|it| &it.name)))
            .collect()
    }

    /// What is wrong with it, whatever the topics and the group.
    pub fn check(&self) -> Result<(), Refusal> {
        let sinks = self.subtopologies.iter().flat_map(|it| &it.repartition_sinks);
        let names = BTreeSet::from_iter(self.required_topics().into_iter().chain(sinks).map(String::as_str));
        let those = |are: fn(&str) -> bool| Vec::from_iter(names.iter().copied().filter(|name| are(name))).join(",");
        let (internal, malformed) = (those(is_internal_topic), names.iter().any(|it| is_malformed(it)));
        let mut changelogs = self.subtopologies.iter().flat_map(|it| &it.changelogs);
        let mut repartitions = self.subtopologies.iter().flat_map(|it| &it.repartition_sources);
        Err(invalid(if !internal.is_empty() {
            format!("Use of Kafka internal topics {internal} in a Kafka Streams topology is prohibited.")
        } else if malformed {
            format!("Topic names {} are not valid topic names.", those(is_malformed))
        } else if let Some(TopicInfo { name, partitions, .. }) = changelogs.find(|it| it.partitions != 0) {
            format!("Changelog topic {name} must have an undefined partition count, but it is set to {partitions}.")
        } else if let Some(topic) = repartitions.find(|it| !(0..=PARTITIONS_MAX).contains(&it.partitions)) {
            format!("Repartition topic {} may have from 1 to {PARTITIONS_MAX} partitions.", topic.name)
        } else if BTreeSet::from_iter(self.subtopologies.iter().map(|it| &it.id)).len() < self.subtopologies.len() {
            "Each subtopology needs an id of its own.".to_owned()
        } else if self.subtopologies.iter().any(|it| it.id.len() > ID_BYTES_MAX) {
            format!("A subtopology's id may have at most {ID_BYTES_MAX} bytes.")
        } else if self.subtopologies.len() > SUBTOPOLOGIES_MAX {
            format!("A topology may have at most {SUBTOPOLOGIES_MAX} subtopologies.")
        } else {
            return Ok(());
        }))
    }

    pub fn configure(&self, image: &Image) -> Result<Configured, Refusal> {
        match self.decide(image) {
            Ok(configured) => Ok(configured),
            Err(Problem::Status(status)) => Ok(Configured { problem: Some(status), ..Configured::default() }),
            Err(Problem::Refusal(refusal)) => Err(refusal),
        }
    }

    fn decide(&self, image: &Image) -> Result<Configured, Problem> {
        let existing = |name: &String| image.topics.get(name).map(|topic| topic.partitions.len() as i32);
        let missing = BTreeSet::from_iter(
            self.subtopologies.iter().flat_map(|it| &it.sources).filter(|it| existing(it).is_none()),
        );
        if !missing.is_empty() {
            return Err(Problem::Status(Status(
                MISSING_SOURCE_TOPICS,
                format!("Source topics {} are missing.", summary(&missing)),
            )));
        }
        let mut partitions = self.repartition_counts(&existing)?;
        for subtopology in &self.subtopologies {
            subtopology.copartition(&existing, &mut partitions)?;
        }
        let mut task_counts = BTreeMap::new();
        for subtopology in &self.subtopologies {
            let most = subtopology.inputs().filter_map(|name| existing(name).or(partitions.get(name).copied())).max();
            let most =
                most.ok_or_else(|| invalid(format!("No source topics found for subtopology {}", subtopology.id)))?;
            task_counts.insert(subtopology.id.clone(), most);
            partitions.extend(subtopology.changelogs.iter().map(|it| (it.name.clone(), most)));
        }
        if task_counts.values().copied().map(i64::from).sum::<i64>() > TASKS_MAX {
            return Err(invalid(format!("A topology may have at most {TASKS_MAX} tasks.")).into());
        }
        let mut to_create = BTreeMap::new();
        for topic in self.subtopologies.iter().flat_map(Subtopology::internal_topics) {
            let (name, expected) = (&topic.name, partitions[&topic.name]);
            match existing(name) {
                None => _ = to_create.insert(name, TopicInfo { partitions: expected, ..topic.clone() }),
                Some(found) if found == expected => {}
                Some(found) => {
                    return Err(mispartitioned(format!(
                        "Existing topic {name} has different number of partitions: expected {expected}, found {found}"
                    )));
                }
            }
        }
        let names = BTreeSet::from_iter(to_create.keys().copied());
        let problem = (!names.is_empty())
            .then(|| Status(MISSING_INTERNAL_TOPICS, format!("Internal topics are missing: {}", summary(&names))));
        Ok(Configured { task_counts, partitions, to_create: to_create.into_values().collect(), problem })
    }

    /// Unless it says otherwise, a repartition topic has as many partitions as the widest input of what writes it.
    fn repartition_counts(&self, existing: &dyn Fn(&String) -> Option<i32>) -> Result<BTreeMap<String, i32>, Refusal> {
        let sources = || self.subtopologies.iter().flat_map(|it| &it.repartition_sources);
        let mut counts =
            BTreeMap::from_iter(sources().filter(|it| it.partitions != 0).map(|it| (it.name.clone(), it.partitions)));
        let mut writers = Vec::from_iter(&self.subtopologies);
        loop {
            let before = writers.len();
            writers.retain(|writer| {
                let upstream = writer.repartition_sources.iter().filter_map(|it| counts.get(&it.name).copied());
                let Some(most) = upstream.chain(writer.sources.iter().filter_map(existing)).max() else { return true };
                writer.repartition_sinks.iter().for_each(|sink| _ = counts.entry(sink.clone()).or_insert(most));
                false
            });
            if writers.len() == before {
                break;
            }
        }
        let reason = if writers.iter().flat_map(|it| &it.repartition_sinks).any(|sink| !counts.contains_key(sink)) {
            ". There may be loops in the topology that cannot be resolved."
        } else if sources().any(|it| !counts.contains_key(&it.name)) {
            ", because a repartition source topic is never used as a sink topic."
        } else {
            return Ok(counts);
        };
        Err(invalid(format!("Failed to compute number of partitions for all repartition topics{reason}")))
    }
}

impl Subtopology {
    /// Gives the repartition topics of each group the partitions of the topics that they are joined with.
    fn copartition(
        &self,
        existing: &dyn Fn(&String) -> Option<i32>,
        counts: &mut BTreeMap<String, i32>,
    ) -> Result<(), Problem> {
        for group in &self.copartition_groups {
            let (sources, repartitions) =
                (pick(&self.sources, &group.sources)?, pick(&self.repartition_sources, &group.repartition_sources)?);
            let sources = BTreeMap::from_iter(sources.into_iter().filter_map(|name| Some((name, existing(name)?))));
            if BTreeSet::from_iter(sources.values()).len() > 1 {
                let listed = Vec::from_iter(sources.iter().map(|(name, count)| format!("{name}={count}"))).join(", ");
                return Err(mispartitioned(format!(
                    "Following topics do not have the same number of partitions: [{{{listed}}}]"
                )));
            }
            let count_of = |topic: &TopicInfo| existing(&topic.name).unwrap_or(counts[&topic.name]);
            let mut fixed = repartitions.iter().filter(|it| it.partitions != 0);
            let first_fixed = fixed.clone().next().map(|it| count_of(it));
            let Some(due) =
                sources.into_values().next().or(first_fixed).or(repartitions.iter().map(|it| count_of(it)).max())
            else {
                continue;
            };
            if let Some(topic) = fixed.find(|it| count_of(it) != due) {
                return Err(mispartitioned(format!(
                    "Number of partitions [{}] of repartition topic [{}] doesn't match number of partitions [{due}] of the source topic.",
                    count_of(topic),
                    topic.name
                )));
            }
            counts.extend(repartitions.into_iter().map(|it| (it.name.clone(), due)));
        }
        Ok(())
    }
}

fn pick<'a, T>(list: &'a [T], places: &[i16]) -> Result<Vec<&'a T>, Refusal> {
    let picked: Option<_> = places.iter().map(|&place| list.get(usize::try_from(place).ok()?)).collect();
    picked.ok_or_else(|| invalid("A copartition group names a topic that its subtopology does not have.".to_owned()))
}

fn is_malformed(name: &str) -> bool {
    tercet_settings::check_topic_name(name).is_err()
}

fn summary(names: &BTreeSet<&String>) -> String {
    let shown = Vec::from_iter(names.iter().take(3).map(|name| name.as_str())).join(", ");
    if names.len() > 3 { format!("{shown} and {} additional topics", names.len() - 3) } else { shown }
}

fn invalid(message: String) -> Refusal {
    Refusal(ResponseError::StreamsInvalidTopology, message)
}

fn mispartitioned(message: String) -> Problem {
    Problem::Status(Status(INCORRECTLY_PARTITIONED_TOPICS, message))
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self::Refusal(refusal)
    }
}
