//! Stopping nodes cleanly and starting them again, together or one by one.

use tercet_api::{Error, MEMBERSHIP_WAIT_DEFAULT, Restart, Restarted, Serve, StopRequest, WaitHealthy};
use tercet_proto::node::NodeId;
use tercet_text::units;

use super::Cluster;

impl Serve<Restart> for Cluster {
    async fn serve(&self, Restart { target, rolling, timeout_ms }: Restart) -> Result<Restarted, Error> {
        let _reshaping = self.0.reshaping.lock().await;
        let nodes = self.resolve_own(&names(&self.resolve_or_all(&target).await?)).await?;
        let mut done = Restarted::default();
        if !rolling {
            self.restart(&nodes, &mut done).await?;
            return Ok(done);
        }
        let healthy = WaitHealthy { timeout_ms: timeout_ms.or(Some(units::ms(MEMBERSHIP_WAIT_DEFAULT))) };
        for next in nodes.into_iter().map(Some).chain([None]) {
            self.serve(healthy).await.map_err(|error| {
                let so_far = if done.restarted.is_empty() { "no node".to_owned() } else { names(&done.restarted) };
                Error { message: format!("{}; {so_far} had been restarted by then", error.message), ..error }
            })?;
            self.restart(next.as_slice(), &mut done).await?;
        }
        Ok(done)
    }
}

impl Cluster {
    async fn restart(&self, nodes: &[NodeId], done: &mut Restarted) -> Result<(), Error> {
        // Brokers need the controllers in order to hand over.
        let (brokers, controllers): (Vec<_>, Vec<_>) = nodes.iter().partition(|node| matches!(node, NodeId::Broker(_)));
        for some in [brokers, controllers].iter().filter(|some| !some.is_empty()) {
            done.hints.extend(self.serve(StopRequest { target: names(some).into(), for_ms: None }).await?.hints);
        }
        let healed = self.lift_and_start(nodes, |_| false).await?;
        done.restarted.extend(healed.started);
        done.hints.extend(healed.hints);
        Ok(())
    }
}

fn names(nodes: &[NodeId]) -> String {
    Vec::from_iter(nodes.iter().map(NodeId::to_string)).join(",")
}
