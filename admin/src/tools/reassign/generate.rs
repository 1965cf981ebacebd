//! Proposing where replicas should go.

use std::collections::BTreeMap;

use tercet_ids::BrokerId;

use super::plan::{self, Placement};
use crate::Endpoint;
use crate::tools::failure::Failure;
use crate::tools::java;

pub fn broker_list(text: &str) -> Result<Vec<BrokerId>, Failure> {
    let id = |id: &str| id.trim().parse().map_err(|_| Failure::new(format!("For input string: \"{id}\"")));
    let ids: Vec<BrokerId> = java::split(text, ',').into_iter().map(id).collect::<Result<_, _>>()?;
    match plan::repeated(&ids) {
        Some(id) => Err(Failure::new(format!("Broker list contains duplicate entries: [{id}]"))),
        None => Ok(ids),
    }
}

/// Each broker with its rack, one from each rack in turn.
pub fn ring(brokers: &[Endpoint], by_rack: bool) -> Result<Vec<(BrokerId, Option<&str>)>, Failure> {
    let mut seen: BTreeMap<Option<&str>, usize> = BTreeMap::new();
    let mut ring = Vec::new();
    for broker in brokers {
        let rack = broker.rack.as_deref().filter(|_| by_rack);
        ring.push((*seen.entry(rack).and_modify(|turn| *turn += 1).or_default(), rack, broker.id));
    }
    if seen.len() > 1 && seen.contains_key(&None) {
        return Err(Failure::new(
            "Not all brokers have rack information. Add --disable-rack-aware in command line to make replica \
             assignment without rack information.",
        ));
    }
    ring.sort_unstable();
    Ok(ring.into_iter().map(|(_, rack, id)| (id, rack)).collect())
}

/// Deals leaders round the ring from `start`. Their followers are the next brokers, those in new racks first.
pub fn spread(current: &Placement, ring: &[(BrokerId, Option<&str>)], start: usize) -> Result<Placement, Failure> {
    let mut proposed = Placement::new();
    for ((partition, replicas), turn) in current.iter().zip(start..) {
        let (factor, brokers) = (replicas.len(), ring.len());
        if factor > brokers || brokers == 0 {
            return Err(Failure::new(format!(
                "The target replication factor of {factor} cannot be reached because only {brokers} broker(s) are \
                 registered or some brokers have all their log directories cordoned."
            )));
        }
        let mut used: BTreeMap<Option<&str>, usize> = BTreeMap::new();
        let mut order = Vec::from_iter(
            ring.iter()
                .cycle()
                .skip(turn % brokers)
                .take(brokers)
                .map(|(id, rack)| (*used.entry(*rack).and_modify(|count| *count += 1).or_default(), *id)),
        );
        order.sort_by_key(|(earlier_in_rack, _)| *earlier_in_rack);
        proposed.insert(partition.clone(), order.into_iter().take(factor).map(|(_, id)| id).collect());
    }
    Ok(proposed)
}

#[cfg(test)]
mod tests {
    use tercet_ids::TopicPartition;

    use super::*;
    use crate::tools::table::join;

    fn check(racks: [Option<&str>; 3], by_rack: bool) -> Result<String, Failure> {
        let broker = |(rack, id): (Option<&str>, i32)| Endpoint {
            id: BrokerId(id),
            host: String::new(),
            port: 0,
            rack: rack.map(str::to_owned),
            is_fenced: false,
        };
        let brokers = Vec::from_iter(racks.into_iter().zip(1..).map(broker));
        let current = (0..3).map(|number| (TopicPartition::new("t", number), vec![BrokerId(9); 2])).collect();
        let proposed = spread(&current, &ring(&brokers, by_rack)?, 0)?;
        Ok(join(proposed.values().map(|replicas| join(replicas, ":")), ","))
    }

    #[test]
    fn every_broker_leads_and_every_partition_spans_the_racks() {
        assert_eq!(check([None; 3], true).unwrap(), "1:2,2:3,3:1");
        assert_eq!(check([Some("a"), Some("a"), Some("b")], true).unwrap(), "1:3,3:2,2:3");
        assert!(check([Some("a"), None, None], true).is_err());
        assert!(check([Some("a"), None, None], false).is_ok());
    }
}
