//! Saying why a `load` is not getting through. A producer retries in silence, but the supervisor knows.

use std::time::Duration;

use tercet_admin::Acks;
use tercet_api::{Error, ErrorKind, PartitionReplicas, ReplicasQuery, TopicReplicas};
use tercet_proto::events::list;

use crate::commands::Context;
use crate::commands::output::print_hints;

const LOOK_INTERVAL: Duration = Duration::from_millis(500);
/// Longer than an ISR takes to shrink at fast timing, which is a wait that needs no explaining.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Watcher<'a> {
    pub context: Context<'a>,
    pub topic: &'a str,
    pub acks: Acks,
    /// Whether the topic has been there, so that its absence means that it was deleted.
    pub existed: bool,
    /// What stood in the way at the last look.
    pub obstacle: Option<String>,
}

impl Watcher<'_> {
    /// Poll this beside a write. It returns only if there is no point in waiting any longer.
    pub(super) async fn watch(&mut self) -> Error {
        let Context { host, cluster, console, .. } = self.context;
        let mut impatient_at = Some(host.now() + PATIENCE);
        self.obstacle = None;
        loop {
            host.sleep(LOOK_INTERVAL).await;
            match cluster.control.call(&ReplicasQuery::of(self.topic)).await {
                Err(error) if error.kind == ErrorKind::UnknownTarget && self.existed => {
                    return Error::failed(format!("the topic {} was deleted during the load", self.topic));
                }
                Err(_) => {}
                Ok(replicas) => {
                    let found = obstacle(&replicas, self.acks);
                    if found != self.obstacle {
                        print_hints(console, found.as_slice()).await;
                    }
                    (self.existed, self.obstacle) = (true, found);
                }
            }
            if self.obstacle.is_none() && impatient_at.take_if(|at| host.now() >= *at).is_some() {
                console.eprintln("hint: still waiting for the brokers; `tercet status` may show why").await;
            }
        }
    }
}

fn obstacle(TopicReplicas { topic, partitions }: &TopicReplicas, acks: Acks) -> Option<String> {
    partitions.iter().find_map(|PartitionReplicas { partition, leader, isr, min_isr, .. }| match leader {
        None => Some(format!("{topic}-{partition} has no leader")),
        Some(_) if acks == Acks::All && isr.len() < *min_isr => Some(format!(
            "{topic}-{partition} has ISR {}, below min.insync.replicas={min_isr}, so acks=all gets NOT_ENOUGH_REPLICAS",
            list(isr)
        )),
        Some(_) => None,
    })
}
