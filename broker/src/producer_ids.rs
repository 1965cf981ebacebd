//! Producer ids, handed out from blocks that the controller allots.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use tercet_ids::{BrokerEpoch, ProducerId};
use tercet_proto::pb::AllocateProducerIdsRequest;
use tokio::sync::Mutex;

use crate::controller_client::ControllerClient;
use crate::partition::Context;

/// How long a client is kept waiting for a new block before it is told to try again.
const BLOCK_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct ProducerIds {
    context: Arc<Context>,
    controller: Arc<ControllerClient>,
    /// Held while a block is fetched, so that producers who start together share one.
    unused: Mutex<Range<i64>>,
}

impl ProducerIds {
    pub fn new(context: Arc<Context>, controller: Arc<ControllerClient>) -> Self {
        Self { context, controller, unused: Mutex::default() }
    }

    /// An id that nobody has had, or `None` if none is left and no controller answers.
    pub async fn next(&self) -> Option<ProducerId> {
        let host = &self.context.host;
        let deadline = host.now() + BLOCK_WAIT;
        let mut unused = host.timeout_at(deadline, self.unused.lock()).await.ok()?;
        if unused.is_empty() {
            let broker_epoch = BrokerEpoch::to_wire(self.context.epoch.get());
            let request = AllocateProducerIdsRequest { broker_id: self.context.id.0, broker_epoch };
            let block = self.controller.ask(request, deadline).await.ok()?;
            *unused = block.first_id..block.first_id.saturating_add(block.count.into());
        }
        unused.next().map(ProducerId)
    }
}
