//! The whole cluster at one moment. `sim/web/api.d.ts` says what each field means.

use std::collections::BTreeSet;

use serde::Serialize;
use tercet_api::NodeState;
use tercet_faults::Fault;
use tercet_ids::{BrokerId, ControllerId, TopicPartition};
use tercet_proto::transactions::{TransactionState, TransactionView};

use super::clients::Clients;
use super::groups::ShownGroups;
use super::partitions::Partition;
use super::totals::Totals;

#[derive(PartialEq, Serialize)]
pub struct Frame {
    pub(super) warped_ms: i64,
    pub(super) brokers: Vec<Broker>,
    pub(super) controllers: Vec<Controller>,
    pub(super) faults: Vec<NamedFault>,
    pub(super) partitions: Vec<Partition>,
    pub(super) more_partitions: usize,
    #[serde(flatten)]
    pub(super) clients: Clients,
    #[serde(flatten)]
    pub(super) groups: ShownGroups,
    pub(super) transactions: Vec<Transaction>,
    pub(super) totals: Totals,
}

#[derive(PartialEq, Serialize)]
pub(super) struct Broker {
    pub id: BrokerId,
    pub rack: Option<String>,
    pub state: NodeState,
    pub fenced: bool,
}

#[derive(PartialEq, Serialize)]
pub(super) struct Controller {
    pub id: ControllerId,
    pub state: NodeState,
    pub active: bool,
}

#[derive(PartialEq, Serialize)]
pub(super) struct NamedFault {
    #[serde(flatten)]
    pub fault: Fault,
    pub text: String,
}

#[derive(PartialEq, Serialize)]
pub(super) struct Transaction {
    id: String,
    coordinator: BrokerId,
    state: TransactionState,
    producer_id: i64,
    producer_epoch: i16,
    partitions: BTreeSet<TopicPartition>,
}

impl Transaction {
    pub fn new(coordinator: BrokerId, view: TransactionView) -> Self {
        let TransactionView { transactional_id: id, state, producer_id, producer_epoch, partitions, .. } = view;
        Self { id, coordinator, state, producer_id: producer_id.0, producer_epoch: producer_epoch.0, partitions }
    }
}

impl Frame {
    pub fn log_bytes(&self) -> u64 {
        self.totals.bytes
    }

    /// Roughly how much memory it takes, in replicas, segments and records.
    pub fn weight(&self) -> usize {
        let replicas = self.partitions.iter().flat_map(|it| &it.replicas);
        1 + replicas.map(|it| 1 + it.state.segments.len() + it.records.len()).sum::<usize>()
    }
}
