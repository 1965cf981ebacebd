//! What a producer or consumer remembers of who leads each partition.

use std::collections::BTreeMap;

use crate::TopicMetadata;

#[derive(Default)]
pub(crate) struct Routes(BTreeMap<String, TopicMetadata>);

impl Routes {
    pub fn topic(&self, name: &str) -> Option<&TopicMetadata> {
        self.0.get(name)
    }

    /// Takes in a broker's view, except where it is older than ours: a deposed leader that is cut off
    /// from the controller still names itself (KIP-320).
    pub fn learn(&mut self, mut topic: TopicMetadata) {
        // A topic that was deleted and made again starts its epochs afresh.
        if let Some(known) = self.0.get(&topic.name).filter(|known| known.id == topic.id) {
            for told in topic.partitions.iter_mut().filter(|told| told.leader_epoch.is_some()) {
                if let Ok(known) = known.partition(told.partition)
                    && known.leader_epoch > told.leader_epoch
                {
                    *told = known.clone();
                }
            }
        }
        self.0.insert(topic.name.clone(), topic);
    }
}

#[cfg(test)]
mod tests {
    use tercet_ids::{BrokerId, LeaderEpoch, Uuid};

    use super::*;
    use crate::PartitionMetadata;

    #[test]
    fn an_older_epoch_is_believed_only_of_a_new_topic() {
        let mut routes = Routes::default();
        let mut learn = |id, leader, epoch| {
            let (leader, leader_epoch) = (Some(BrokerId(leader)), Some(LeaderEpoch(epoch)));
            let partitions = vec![PartitionMetadata { leader, leader_epoch, ..Default::default() }];
            routes.learn(TopicMetadata { name: "t".into(), id: Uuid([id; 16]), is_internal: false, partitions });
            routes.topic("t").unwrap().leader(0).unwrap().0
        };
        assert_eq!([learn(1, 2, 5), learn(1, 1, 4), learn(1, 3, 6), learn(2, 1, 0)], [2, 2, 3, 1]);
    }
}
