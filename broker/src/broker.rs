//! What a running broker's tasks and request handlers share.

use std::ops::Deref;
use std::sync::Arc;

use tercet_host::Host;
use tercet_host::sync::Watch;
use tercet_proto::events::Events;
use tercet_proto::launch::BrokerConfig;
use tercet_proto::node::BrokerState;

use crate::cleaning::Cleaner;
use crate::controller_client::ControllerClient;
use crate::groups::GroupCoordinator;
use crate::partition::Context;
use crate::producer_ids::ProducerIds;
use crate::replicas::ReplicaManager;
use crate::replication::{Fetchers, Sessions};

pub(crate) struct Broker {
    replicas: ReplicaManager,
    pub controller: Arc<ControllerClient>,
    pub producer_ids: ProducerIds,
    pub state: Watch<BrokerState>,
    /// Set after the faults are replaced.
    pub faults_replaced: Watch<()>,
    pub fetchers: Fetchers,
    pub sessions: Sessions,
    pub cleaner: Cleaner,
    pub groups: GroupCoordinator,
}

impl Broker {
    pub fn new(host: Host, config: BrokerConfig, events: Events) -> Arc<Self> {
        let context = Context::new(host, config, events);
        let controller = Arc::new(ControllerClient::new(&context.host, &context.config.controllers));
        Arc::new(Self {
            producer_ids: ProducerIds::new(context.clone(), controller.clone()),
            controller,
            state: Watch::new(BrokerState::Starting),
            faults_replaced: Watch::new(()),
            fetchers: Fetchers::default(),
            sessions: Sessions::default(),
            cleaner: Cleaner::default(),
            groups: GroupCoordinator::new(context.clone()),
            replicas: ReplicaManager::new(context),
        })
    }
}

impl Deref for Broker {
    type Target = ReplicaManager;

    fn deref(&self) -> &ReplicaManager {
        &self.replicas
    }
}
