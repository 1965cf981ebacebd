//! Proposing where replicas should go.

use tercet_ids::BrokerId;
use tercet_placement::{Placer, UsableBroker};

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

pub fn placer(brokers: &[Endpoint], by_rack: bool) -> Result<Placer<'_>, Failure> {
    let with_rack = brokers.iter().filter(|broker| broker.rack.is_some()).count();
    if by_rack && with_rack > 0 && with_rack < brokers.len() {
        return Err(Failure::new(
            "Not all brokers have rack information. Add --disable-rack-aware in command line to make replica \
             assignment without rack information.",
        ));
    }
    Ok(Placer::new(brokers.iter().map(|broker| UsableBroker {
        id: broker.id,
        rack: broker.rack.as_deref().filter(|_| by_rack),
        fenced: broker.is_fenced,
    })))
}

/// Places the partitions as if they were of one topic, so that many small topics are spread evenly too.
pub fn spread(current: &Placement, placer: &Placer<'_>, start: usize) -> Result<Placement, Failure> {
    let mut proposed = Placement::new();
    for (number, (partition, replicas)) in current.iter().enumerate() {
        let placed = placer.place(start, number, replicas.len()).map_err(|error| Failure::new(error.to_string()))?;
        proposed.insert(partition.clone(), placed);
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
        let proposed = spread(&current, &placer(&brokers, by_rack)?, 0)?;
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
