//! Counting a cluster-wide rule's requests. A broker holds each one until it is told whether the rule acts on it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tercet_ids::BrokerId;
use tercet_proto::node::NodeId;
use tercet_proto::pb::ClaimsRequest;
use tercet_proto::rules::is_due;

use super::Cluster;
use crate::backoff::Backoff;

/// Less than the time that a node has to answer.
const LONG_POLL: Duration = Duration::from_secs(1);

struct Count {
    rule: u64,
    skip: u64,
    times: Option<u64>,
    matched: AtomicU64,
}

impl Cluster {
    /// Goes on until the rule is healed, and takes in the brokers that join meanwhile.
    pub(super) fn count_cluster_wide(&self, rule: u64, skip: Option<u64>, times: Option<u64>) {
        let count = Arc::new(Count { rule, skip: skip.unwrap_or(0), times, matched: 0.into() });
        let (cluster, mut served) = (self.clone(), BTreeSet::new());
        self.host().spawn(async move {
            while cluster.is_in_force(rule) {
                for &broker in cluster.layout().brokers.keys().filter(|&&broker| served.insert(broker)) {
                    cluster.host().spawn(cluster.clone().answer_claims(broker, count.clone()));
                }
                cluster.host().sleep(LONG_POLL).await;
            }
        });
    }

    fn is_in_force(&self, rule: u64) -> bool {
        self.0.state.read(|state| state.faults.holds(rule) && !state.closing)
    }

    async fn answer_claims(self, broker: BrokerId, count: Arc<Count>) {
        let max_wait_ms = LONG_POLL.as_millis() as u64;
        let mut request = ClaimsRequest { rule: count.rule, fires: BTreeMap::new(), max_wait_ms };
        let mut backoff = Backoff::new();
        while self.is_in_force(count.rule) {
            match self.ask(NodeId::Broker(broker), &request).await {
                Ok(claims) => request.fires = claims.tickets.into_iter().map(|ticket| (ticket, count.next())).collect(),
                Err(_) => self.host().sleep(backoff.next()).await,
            }
        }
    }
}

impl Count {
    fn next(&self) -> bool {
        is_due(self.matched.fetch_add(1, Ordering::Relaxed), self.skip, self.times)
    }
}
