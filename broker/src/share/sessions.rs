//! Share sessions: the partitions that each member reads from this broker, and the number of its next request.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError;
use tercet_coordinator::modern::Partition;
use tercet_host::Address;

const OPENING: i32 = 0;
const CLOSING: i32 = -1;
/// Of one session.
const PARTITIONS_MAX: usize = 10_000;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SessionKey {
    pub group: String,
    pub member: String,
}

#[derive(Default)]
pub(crate) struct Sessions(BTreeMap<SessionKey, Session>);

struct Session {
    /// The session ends with the connection that opened it.
    peer: Address,
    next_epoch: i32,
    /// Each with whether the next answer must mention it, because it is new or had an error.
    partitions: BTreeMap<Partition, bool>,
}

impl Sessions {
    pub fn open(&mut self, key: &SessionKey, peer: &Address, limit: usize) -> Result<(), ResponseError> {
        if self.0.len() >= limit && !self.0.contains_key(key) {
            return Err(ResponseError::ShareSessionLimitReached);
        }
        self.0.insert(key.clone(), Session { peer: peer.clone(), next_epoch: 1, partitions: BTreeMap::new() });
        Ok(())
    }

    /// Counts a request of an open session.
    pub fn step(&mut self, key: &SessionKey, epoch: i32) -> Result<(), ResponseError> {
        if epoch == OPENING {
            return Err(ResponseError::InvalidShareSessionEpoch);
        }
        let session = self.0.get_mut(key).ok_or(ResponseError::ShareSessionNotFound)?;
        if epoch != CLOSING && epoch != session.next_epoch {
            return Err(ResponseError::InvalidShareSessionEpoch);
        }
        session.next_epoch = session.next_epoch.checked_add(1).unwrap_or(1);
        Ok(())
    }

    /// Returns all of the session's partitions.
    pub fn update(
        &mut self,
        key: &SessionKey,
        added: &[Partition],
        forgotten: &[Partition],
    ) -> Result<Vec<Partition>, ResponseError> {
        let partitions = &mut self.0.get_mut(key).ok_or(ResponseError::ShareSessionNotFound)?.partitions;
        added.iter().for_each(|&partition| _ = partitions.entry(partition).or_insert(true));
        forgotten.iter().for_each(|partition| _ = partitions.remove(partition));
        if partitions.len() > PARTITIONS_MAX {
            partitions.clear();
            return Err(ResponseError::InvalidRequest);
        }
        Ok(partitions.keys().copied().collect())
    }

    /// Whether an answer must mention a partition even if it has no records.
    pub fn is_news(&mut self, key: &SessionKey, partition: Partition, has_failed: bool) -> bool {
        let is_owed = self.0.get_mut(key).and_then(|session| session.partitions.get_mut(&partition));
        is_owed.is_some_and(|is_owed| std::mem::replace(is_owed, has_failed)) || has_failed
    }

    /// Returns whether it was its group's last.
    pub fn close(&mut self, key: &SessionKey) -> bool {
        self.0.remove(key);
        let first = SessionKey { group: key.group.clone(), member: String::new() };
        self.0.range(first..).next().is_none_or(|(other, _)| other.group != key.group)
    }

    pub fn opened_by(&self, peer: &Address) -> Vec<SessionKey> {
        self.0.iter().filter(|(_, session)| session.peer == *peer).map(|(key, _)| key.clone()).collect()
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}
