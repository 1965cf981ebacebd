//! A copier: it reads in a group, and commits its copies and its offsets together. At times it aborts, starts again,
//! or stalls while an heir takes over.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::future::join;
use tercet_admin::{
    ConsumedRecord, Error, GroupConfig, GroupConsumer, Outcome, Progress, Protocol, Record, Start,
    TransactionalProducer,
};

use super::{COPIES, GROUP, Load, PAYMENTS, POLL, Rng};

/// A copier that has stalled in the middle of a transaction.
struct Zombie {
    producer: TransactionalProducer,
    /// `None` if it has sent them.
    offsets: Option<Progress>,
    pause: Duration,
}

impl Load<'_> {
    pub(super) async fn copy(&self, name: &str, protocol: Option<Protocol>, mut rng: Rng) -> Infallible {
        let (mut zombie, mut id) = (None::<Zombie>, name.to_owned());
        loop {
            // Under another id, only the group's generation fences the zombie (KIP-447).
            if zombie.is_some() && rng.below(2) == 0 {
                id = if id == name { format!("{name}-heir") } else { name.to_owned() };
            }
            let wake = async {
                let Some(Zombie { mut producer, offsets, pause }) = zombie else { return };
                self.host().sleep(pause).await;
                if let Some(offsets) = offsets {
                    let _ = producer.send_offsets(&offsets).await;
                }
                let _ = producer.end(Outcome::Commit).await;
            };
            zombie = join(self.run_instance(&id, protocol, &mut rng), wake).await.0;
        }
    }

    async fn run_instance(&self, id: &str, protocol: Option<Protocol>, rng: &mut Rng) -> Option<Zombie> {
        let (mut producer, mut consumer) = (self.start_producer(id, protocol).await, self.member());
        while let Ok(records) = consumer.poll(POLL).await {
            let Some(progress) = consumer.progress().filter(|_| !records.is_empty()) else { continue };
            let (stalls, aborts) = (self.strays(rng, 60), self.strays(rng, 8));
            let sends_offsets = !stalls || rng.below(2) == 0;
            if send(&mut producer, &records, sends_offsets.then_some(&progress)).await.is_err() {
                break;
            }
            if stalls {
                let offsets = (!sends_offsets).then_some(progress);
                return Some(Zombie { producer, offsets, pause: rng.ms_below(12_000) });
            }
            if producer.end(Outcome::of(!aborts)).await.is_err() || (aborts && rng.below(3) == 0) {
                break;
            }
            if aborts {
                consumer.put_back(&records);
            }
            if !self.is_ending.get() {
                self.host().sleep(POLL / 2).await;
            }
        }
        let _ = consumer.close().await;
        self.host().sleep(POLL / 5).await;
        None
    }

    fn member(&self) -> GroupConsumer {
        let mut config = GroupConfig { auto_commit: None, ..GroupConfig::new(GROUP) };
        (config.consumer.reset, config.consumer.fetch_wait) = (Some(Start::Earliest), POLL);
        (config.session_timeout, config.heartbeat_interval) = (Duration::from_secs(6), Duration::from_secs(2));
        (config.rebalance_timeout, config.consumer.read_committed) = (Duration::from_secs(10), true);
        let mut consumer = GroupConsumer::new(&self.cluster.client(), config);
        consumer.subscribe([PAYMENTS]);
        consumer
    }
}

async fn send(
    producer: &mut TransactionalProducer,
    records: &[ConsumedRecord],
    offsets: Option<&Progress>,
) -> Result<(), Error> {
    let copy = |it: &ConsumedRecord| Record {
        partition: Some(it.partition.partition),
        value: it.value.clone(),
        ..Record::default()
    };
    producer.send_all(COPIES, &Vec::from_iter(records.iter().map(copy))).await?;
    match offsets {
        Some(offsets) => producer.send_offsets(offsets).await,
        None => Ok(()),
    }
}
