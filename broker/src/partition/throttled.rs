//! Whether a replica's traffic is throttled.

use tercet_ids::BrokerId;

use super::Partition;

#[derive(Clone, Copy)]
pub(crate) struct Throttled {
    /// Bytes a second.
    pub rate: u64,
    pub in_sync: bool,
}

impl Partition {
    /// For what this leader sends to `follower`.
    pub fn leader_throttled(&self, follower: BrokerId) -> Option<Throttled> {
        let rate = self.context.metadata.read(|it| it.settings.leader_replication_throttled_rate)?;
        let state = self.state.lock();
        let in_sync = state.leader().ok()?.in_isr(follower);
        self.is_listed(&state.settings.leader_throttled_replicas).then_some(Throttled { rate, in_sync })
    }

    /// For what this follower fetches.
    pub fn follower_throttled(&self) -> Option<Throttled> {
        let rate = self.context.metadata.read(|it| it.settings.follower_replication_throttled_rate)?;
        let state = self.state.lock();
        self.is_listed(&state.settings.follower_throttled_replicas)
            .then_some(Throttled { rate, in_sync: state.lag == 0 })
    }

    fn is_listed(&self, replicas: &[String]) -> bool {
        let this = format!("{}:{}", self.name.partition, self.context.id);
        replicas.iter().any(|listed| listed == "*" || *listed == this)
    }
}
