//! The replicas that this broker hosts.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;
use tercet_ids::TopicPartition;

use crate::faults::FaultTable;
use crate::partition::{Context, Partition, PartitionError};

/// What replication, cleaning and the coordinators need of a broker.
pub(crate) struct ReplicaManager {
    pub context: Arc<Context>,
    pub hosted: Mutex<BTreeMap<TopicPartition, Arc<Partition>>>,
    pub faults: Mutex<FaultTable>,
}

impl ReplicaManager {
    pub fn new(context: Arc<Context>) -> Self {
        Self { faults: Mutex::new(FaultTable::new(context.config.faults.clone())), hosted: Mutex::default(), context }
    }

    /// The local replica of a partition, whether it leads or follows.
    pub fn partition(&self, name: &TopicPartition) -> Result<Arc<Partition>, PartitionError> {
        let hosted = self.hosted.lock().get(name).cloned();
        hosted.ok_or_else(|| match self.image().partition(name) {
            Some(_) => PartitionError::NotLeader,
            None => PartitionError::UnknownPartition,
        })
    }

    pub fn partitions(&self) -> Vec<Arc<Partition>> {
        self.hosted.lock().values().cloned().collect()
    }
}

impl Deref for ReplicaManager {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}
