//! The JSON files of `reassign-partitions`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tercet_ids::{BrokerId, TopicPartition};

use crate::tools::files::check_version;

pub const EXAMPLE: &str = r#"{"partitions": [{"topic": "orders", "partition": 0, "replicas": [2, 3]}]}"#;
pub const TOPICS_EXAMPLE: &str = r#"{"topics": [{"topic": "orders"}]}"#;
const ANY_DIRECTORY: &str = "any";

/// Each partition's replicas, the preferred leader first.
pub type Placement = BTreeMap<TopicPartition, Vec<BrokerId>>;
pub type Directories = BTreeMap<(BrokerId, TopicPartition), String>;

#[derive(Debug, Default)]
pub struct Plan {
    pub targets: Placement,
    /// Those that are named.
    pub directories: Directories,
}

#[derive(Deserialize, Serialize)]
#[serde(expecting = "an object with a list of partitions")]
pub struct PlanFile {
    version: Option<i32>,
    partitions: Vec<Entry>,
}

#[derive(Deserialize, Serialize)]
#[serde(expecting = "an object with a topic, a partition and its replicas")]
struct Entry {
    topic: String,
    partition: i32,
    replicas: Vec<i32>,
    log_dirs: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a list of topics")]
pub struct TopicsFile {
    version: Option<i32>,
    topics: Vec<Topic>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a topic")]
struct Topic {
    topic: String,
}

impl Plan {
    pub fn check(file: PlanFile) -> Result<Self, String> {
        check_version(file.version)?;
        let mut plan = Self::default();
        for Entry { topic, partition, replicas, log_dirs } in file.partitions {
            let partition = TopicPartition::new(topic, partition);
            let replicas: Vec<BrokerId> = replicas.into_iter().map(BrokerId).collect();
            if replicas.is_empty() {
                return Err(format!("The replica list of {partition} cannot be empty"));
            }
            if let Some(id) = repeated(&replicas) {
                return Err(format!("{partition} contains multiple entries for {id}"));
            }
            if let Some(paths) = log_dirs.as_ref().filter(|paths| paths.len() != replicas.len()) {
                return Err(format!("{partition} has {} replicas but {} log_dirs", replicas.len(), paths.len()));
            }
            let named = replicas.iter().zip(log_dirs.unwrap_or_default()).filter(|(_, path)| path != ANY_DIRECTORY);
            plan.directories.extend(named.map(|(broker, path)| ((*broker, partition.clone()), path)));
            if plan.targets.insert(partition.clone(), replicas).is_some() {
                return Err(format!("Partition reassignment contains duplicate topic partitions: {partition}"));
            }
        }
        Ok(plan)
    }

    pub fn topics(&self) -> BTreeSet<&str> {
        self.targets.keys().map(|partition| partition.topic.as_str()).collect()
    }

    pub fn brokers(&self) -> BTreeSet<BrokerId> {
        self.targets.values().flatten().copied().collect()
    }
}

pub fn topics(file: TopicsFile) -> Result<Vec<String>, String> {
    check_version(file.version)?;
    let names: Vec<String> = file.topics.into_iter().map(|entry| entry.topic).collect();
    match repeated(&names) {
        Some(name) => Err(format!("List of topics to reassign contains duplicate entries: [{name}]")),
        None => Ok(names),
    }
}

pub fn to_json(placement: &Placement, directories: &Directories) -> String {
    let entry = |(partition, replicas): (&TopicPartition, &Vec<BrokerId>)| {
        let path = |id: &BrokerId| directories.get(&(*id, partition.clone())).map_or(ANY_DIRECTORY, String::as_str);
        Entry {
            topic: partition.topic.clone(),
            partition: partition.partition,
            replicas: replicas.iter().map(|id| id.0).collect(),
            log_dirs: Some(replicas.iter().map(|id| path(id).to_owned()).collect()),
        }
    };
    let file = PlanFile { version: Some(1), partitions: placement.iter().map(entry).collect() };
    serde_json::to_string(&file).unwrap_or_default()
}

pub fn repeated<T: Ord>(items: &[T]) -> Option<&T> {
    let mut seen = BTreeSet::new();
    items.iter().find(|item| !seen.insert(*item))
}
