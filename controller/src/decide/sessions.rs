//! When each broker was last heard from. This is not replicated, so a newly active controller
//! grants every broker a whole session.

use std::collections::BTreeMap;
use std::time::Duration;

use tercet_host::Instant;
use tercet_ids::{BrokerEpoch, BrokerId};
use tercet_proto::metadata::Image;

pub struct Sessions {
    pub timeout: Duration,
    by_broker: BTreeMap<BrokerId, Session>,
}

pub(super) struct Session {
    epoch: BrokerEpoch,
    contact: Instant,
    pub metadata_offset: u64,
    /// In a controlled shutdown, the metadata that took its leaderships away.
    pub handed_over_at: Option<u64>,
}

impl Sessions {
    pub fn new(image: &Image, timeout: Duration, now: Instant) -> Self {
        let mut sessions = Self { timeout, by_broker: BTreeMap::new() };
        for broker in image.brokers.values() {
            sessions.open(broker.id, broker.epoch, now);
        }
        sessions
    }

    /// Notes a heartbeat as it arrives, so that a slow commit ahead of it cannot fence its sender.
    pub fn touch(&mut self, broker: BrokerId, epoch: BrokerEpoch, now: Instant) {
        if let Some(session) = self.by_broker.get_mut(&broker).filter(|session| session.epoch == epoch) {
            session.contact = now;
        }
    }

    /// Each broker that has told this controller what metadata it has, with when it was last heard from and that offset.
    pub fn progress(&self) -> impl Iterator<Item = (BrokerId, Instant, u64)> {
        let reported = self.by_broker.iter().filter(|(_, session)| session.metadata_offset > 0);
        reported.map(|(&broker, session)| (broker, session.contact, session.metadata_offset))
    }

    pub fn next_expiry(&self) -> Option<Instant> {
        self.by_broker.values().map(|session| session.contact + self.timeout).min()
    }

    /// The session of this epoch, renewed.
    pub(super) fn open(&mut self, broker: BrokerId, epoch: BrokerEpoch, now: Instant) -> &mut Session {
        self.by_broker.retain(|&other, session| other != broker || session.epoch == epoch);
        let new = Session { epoch, contact: now, metadata_offset: 0, handed_over_at: None };
        let session = self.by_broker.entry(broker).or_insert(new);
        session.contact = now;
        session
    }

    pub(super) fn is_live(&self, broker: BrokerId, now: Instant) -> bool {
        self.by_broker.get(&broker).is_some_and(|session| now < session.contact + self.timeout)
    }

    /// Ends the session that expired first, if any has.
    pub(super) fn take_expired(&mut self, now: Instant) -> Option<BrokerId> {
        let (&oldest, _) = self.by_broker.iter().min_by_key(|(_, session)| session.contact)?;
        (!self.is_live(oldest, now)).then(|| self.by_broker.remove(&oldest)).map(|_| oldest)
    }

    pub(super) fn has_applied(&self, broker: BrokerId, offset: u64) -> bool {
        self.by_broker.get(&broker).is_some_and(|session| session.metadata_offset >= offset)
    }
}
