//! Runs `check` in a simulation: at the end, and after each time that a step makes a topic again.

use std::cell::RefCell;
use std::convert::Infallible;
use std::time::Duration;

use tercet_api::{CheckRequest, ReplicasQuery};
use tercet_checker::{Checker, Property};
use tercet_ids::Offset;

use super::workload::RECREATED;
use crate::cluster::VirtualCluster;

const EVERY: Duration = Duration::from_secs(1);

/// The cluster has been healed, so what `check` cannot judge is a violation too, unless it never recovered.
pub async fn at_the_end(cluster: &VirtualCluster, checker: &RefCell<Checker>, has_recovered: bool) {
    let unjudged = match cluster.attached().control.call(&CheckRequest::default()).await {
        Ok(checked) => {
            checker.borrow_mut().checked(&checked, |_| true);
            (!checked.complete).then(|| checked.text.trim_end().replace('\n', " "))
        }
        Err(error) => Some(error.to_string()),
    };
    if let Some(why) = unjudged.filter(|_| has_recovered) {
        checker.borrow_mut().violated(Property::ReplicasAgree, format!("not all could be compared: {why}"));
    }
}

/// The next deletion would hide what went wrong with this topic, so it is checked once its ISRs are full.
pub async fn of_each_recreated_topic(cluster: &VirtualCluster, checker: &RefCell<Checker>) -> Infallible {
    let mut checked_last = None;
    loop {
        cluster.host().sleep(EVERY).await;
        let topic = cluster.supervisor().image().and_then(|image| image.topics.get(RECREATED).cloned());
        let Some(topic) = topic.filter(|topic| Some(topic.id) != checked_last) else { continue };
        if !cluster.supervisor().status().await.healthy || !has_records(cluster).await {
            continue;
        }
        if let Ok(checked) = cluster.attached().control.call(&CheckRequest::default()).await {
            checker.borrow_mut().checked(&checked, |partition| partition.topic == RECREATED);
            checked_last = Some(topic.id);
        }
    }
}

async fn has_records(cluster: &VirtualCluster) -> bool {
    let topic = cluster.attached().control.call(&ReplicasQuery::of(RECREATED)).await;
    let mut replicas = topic.iter().flat_map(|topic| &topic.partitions).flat_map(|partition| &partition.replicas);
    replicas.any(|replica| replica.high_watermark > Some(Offset(0)))
}
