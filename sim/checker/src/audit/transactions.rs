//! What will become of a transaction that is open in a partition.

use std::collections::BTreeSet;

use tercet_ids::{BrokerId, ProducerId, TopicPartition};
use tercet_proto::metadata::Image;
use tercet_proto::transactions::{
    PartitionInEpoch, TRANSACTIONS_TOPIC, TransactionState, TransactionView, Transactions, partition_of_transaction,
};

/// What the transaction coordinators answered to one question.
#[derive(Default)]
pub struct Coordinators {
    pub found: Vec<(BrokerId, TransactionView)>,
    /// The partitions of `__transaction_state` for which no leader answered.
    pub silent: BTreeSet<TopicPartition>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Prospect<'a> {
    /// Its producer or its timeout will end it.
    Ongoing(&'a TransactionView),
    /// Its outcome is decided, and the coordinator has yet to get the marker written.
    Ending(&'a TransactionView),
    /// No coordinator is going to end it.
    Hanging(Option<&'a TransactionView>),
    Unknown,
}

impl Coordinators {
    /// A deposed coordinator may still answer, and is not believed.
    pub fn new(image: &Image, answers: impl IntoIterator<Item = (BrokerId, Transactions)>) -> Self {
        let all = image.topics.get(TRANSACTIONS_TOPIC).into_iter().flat_map(|topic| topic.numbered());
        let silent = all.map(|(number, _)| TopicPartition::new(TRANSACTIONS_TOPIC, number)).collect();
        let mut known = Self { found: Vec::new(), silent };
        for (broker, Transactions { served, found }) in answers {
            let leads = |it: &PartitionInEpoch| {
                let state = image.partition(&it.partition);
                state.is_some_and(|state| (state.leader, state.leader_epoch) == (Some(broker), it.leader_epoch))
            };
            let served = BTreeSet::from_iter(served.into_iter().filter(leads).map(|it| it.partition));
            let is_served = |view: &TransactionView| {
                partition_of_transaction(image, &view.transactional_id).is_some_and(|name| served.contains(&name))
            };
            known.found.extend(found.into_iter().filter(is_served).map(|view| (broker, view)));
            known.silent.retain(|name| !served.contains(name));
        }
        known
    }

    /// This holds only if the transaction was seen open both before and after the coordinators were asked.
    pub fn prospect(&self, partition: &TopicPartition, producer: ProducerId) -> Prospect<'_> {
        let Some((_, view)) = self.found.iter().find(|(_, view)| view.producer_id == producer) else {
            return if self.silent.is_empty() { Prospect::Hanging(None) } else { Prospect::Unknown };
        };
        match view.state {
            TransactionState::Ongoing if view.partitions.contains(partition) => Prospect::Ongoing(view),
            state if state.is_preparing() && view.partitions.contains(partition) => Prospect::Ending(view),
            _ => Prospect::Hanging(Some(view)),
        }
    }
}
