//! A throttle is a rate on each broker, and a list on each topic of the replicas that it applies to (KIP-73).

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;
use tercet_ids::{BrokerId, TopicPartition};

use super::plan::{Placement, Plan};
use super::{Ongoing, plural};
use crate::tools::failure::Failure;
use crate::tools::java;
use crate::tools::table::join;
use crate::{Client, ConfigChange, ConfigResource, Console, Error};

const RATES: [&str; 2] = ["leader.replication.throttled.rate", "follower.replication.throttled.rate"];
const DIRECTORY_RATE: &str = "replica.alter.log.dirs.io.max.bytes.per.second";
const REPLICAS: [&str; 2] = ["leader.replication.throttled.replicas", "follower.replication.throttled.replicas"];

/// For each partition, the brokers that have it and those that are to copy it.
pub type Moves = BTreeMap<TopicPartition, [BTreeSet<BrokerId>; 2]>;

/// Moves in progress are included, since a topic's lists are replaced whole.
pub fn moves(ongoing: &Ongoing, current: &Placement, targets: &Placement) -> Moves {
    let mut moves = Moves::new();
    for (partition, moving) in ongoing {
        let sources = moving.replicas.iter().filter(|id| !moving.adding.contains(id));
        moves.insert(partition.clone(), [sources.copied().collect(), moving.adding.iter().copied().collect()]);
    }
    for (partition, target) in targets {
        let at_rest = [current.get(partition).into_iter().flatten().copied().collect(), BTreeSet::new()];
        let [sources, destinations] = moves.entry(partition.clone()).or_insert(at_rest);
        *destinations = target.iter().filter(|id| !sources.contains(id)).copied().collect();
    }
    moves
}

pub async fn set(client: &Client, moves: &Moves, rate: i64) -> Result<(), Error> {
    let mut lists: BTreeMap<&str, [BTreeSet<String>; 2]> = BTreeMap::new();
    for (key, sides) in moves {
        for (list, brokers) in lists.entry(&key.topic).or_default().iter_mut().zip(sides) {
            list.extend(brokers.iter().map(|broker| format!("{}:{broker}", key.partition)));
        }
    }
    let topics = lists.into_iter().map(|(topic, lists)| {
        let changes = REPLICAS.iter().zip(lists).map(|(name, list)| change(name, Some(join(list, ","))));
        (ConfigResource::Topic(topic.to_owned()), changes.collect())
    });
    let brokers = BTreeSet::from_iter(moves.values().flatten().flatten()).into_iter();
    let rates = Vec::from(RATES.map(|name| change(name, Some(rate.to_string()))));
    alter(client, topics.chain(brokers.map(|id| (ConfigResource::Broker(*id), rates.clone()))).collect()).await
}

pub async fn clear(client: &Client, console: &Console, live: &[BrokerId], plan: &Plan) -> Result<(), Failure> {
    let mut brokers = plan.brokers();
    brokers.extend(live);
    let line = format!("Clearing broker-level throttles on broker{} {}", plural(brokers.len()), join(&brokers, ","));
    console.println(line).await?;
    for id in brokers.iter().filter(|id| !live.contains(id)) {
        console.eprintln(format!("Warning: broker {id} is not live. Run --verify again once it is.")).await;
    }
    let rates = Vec::from_iter(RATES.iter().chain(&[DIRECTORY_RATE]).map(|name| change(name, None)));
    alter(client, live.iter().map(|id| (ConfigResource::Broker(*id), rates.clone())).collect()).await?;

    let mut topics = Vec::from_iter(plan.topics());
    java::sort_as_hash_map(&mut topics, java::DEFAULT_CAPACITY, |topic| topic);
    console
        .println(format!("Clearing topic-level throttles on topic{} {}", plural(topics.len()), topics.join(",")))
        .await?;
    let lists = Vec::from(REPLICAS.map(|name| change(name, None)));
    Ok(alter(client, topics.iter().map(|&topic| (ConfigResource::Topic(topic.to_owned()), lists.clone())).collect())
        .await?)
}

fn change(name: &str, value: Option<String>) -> ConfigChange {
    ConfigChange { name: name.to_owned(), value }
}

async fn alter(client: &Client, changes: Vec<(ConfigResource, Vec<ConfigChange>)>) -> Result<(), Error> {
    // Each change in flight holds a connection.
    for some in changes.chunks(8) {
        try_join_all(some.iter().map(|(resource, changes)| client.alter_configs(resource, changes))).await?;
    }
    Ok(())
}
