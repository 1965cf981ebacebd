//! The writer: transactions that span partitions and topics, of which it aborts some and is replaced in others.

use std::convert::Infallible;

use tercet_admin::{Error, Outcome, Protocol, Record, TransactionalProducer};
use tercet_checker::{Part, Property};

use super::{BALANCES, Load, PAYMENTS, Rng, WRITER, value_of};

const MEAN_PAUSE_MS: u64 = 1000;

struct Planned {
    number: u32,
    key: u8,
    payments: Vec<Record>,
}

impl Planned {
    fn new(number: u32, rng: &mut Rng) -> Self {
        // A key that is seldom written has its latest value where the cleaner has been many times.
        let keys = rng.pick([4, 4, 200]);
        let (key, size) = (rng.below(keys) as u8, 1 + rng.below(4) as u8);
        let payment = |index| Record {
            partition: Some(rng.below(2) as i32),
            ..Record::new(value_of(Part { transaction: number, index }))
        };
        Self { number, key, payments: (0..size).map(payment).collect() }
    }

    async fn send_balance(&self, producer: &mut TransactionalProducer) -> Result<(), Error> {
        let balance = Record::new(value_of(Part { transaction: self.number, index: 0 }));
        producer.send_all(BALANCES, &[Record { key: Some(vec![self.key].into()), ..balance }]).await.map(drop)
    }
}

impl Load<'_> {
    pub(super) async fn write(&self, mut rng: Rng) -> Infallible {
        // Each new producer may speak the other protocol, as after an upgrade or a rollback.
        let protocol = |rng: &mut Rng| rng.pick([None, Some(Protocol::V1)]);
        let mut producer = self.start_producer(WRITER, protocol(&mut rng)).await;
        for number in 0.. {
            self.host().sleep(rng.ms_below(2 * MEAN_PAUSE_MS)).await;
            let (planned, is_last) = (Planned::new(number, &mut rng), self.is_ending.get());
            let mut outcome = producer.send_all(PAYMENTS, &planned.payments).await.map(drop);
            if outcome.is_ok() && self.strays(&mut rng, 30) {
                let heir = self.start_producer(WRITER, protocol(&mut rng)).await;
                self.return_as_a_zombie(std::mem::replace(&mut producer, heir), &planned).await;
                continue;
            }
            if outcome.is_ok() {
                outcome = self.complete(&mut producer, &planned, &mut rng).await;
            }
            match outcome {
                Ok(()) if is_last => break,
                Ok(()) => {}
                // An application may abort, or start again and leave that to the coordinator.
                Err(_) if rng.below(2) == 0 && producer.end(Outcome::Abort).await.is_ok() => {}
                Err(_) => producer = self.start_producer(WRITER, protocol(&mut rng)).await,
            }
        }
        self.writer_has_stopped.set(true);
        std::future::pending().await
    }

    async fn complete(
        &self,
        producer: &mut TransactionalProducer,
        planned: &Planned,
        rng: &mut Rng,
    ) -> Result<(), Error> {
        planned.send_balance(producer).await?;
        if self.strays(rng, 8) {
            // Long enough for a fault to strike meanwhile, and at times for the transaction to time out.
            let longest = rng.pick([2000, 2000, 2000, 16_000]);
            self.host().sleep(rng.ms_below(longest)).await;
        }
        if self.strays(rng, 4) {
            return producer.end(Outcome::Abort).await;
        }
        self.checker().committing(planned.number, planned.payments.len() as u8, planned.key);
        producer.end(Outcome::Commit).await?;
        self.checker().acknowledged(planned.number);
        Ok(())
    }

    async fn return_as_a_zombie(&self, mut zombie: TransactionalProducer, planned: &Planned) {
        if planned.number.is_multiple_of(2) {
            let _ = planned.send_balance(&mut zombie).await;
        }
        if zombie.end(Outcome::Commit).await.is_ok() {
            let detail = format!("a producer that was fenced committed transaction {}", planned.number);
            self.checker().violated(Property::TransactionsAreAtomic, detail);
        }
    }
}
