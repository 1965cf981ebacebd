//! Where a cluster's members and snapshots are kept.

use std::collections::BTreeSet;

use tercet_api::{Error, SnapshotList};
use tercet_ids::BrokerId;
use tercet_proto::audit::Journal;
use tercet_proto::launch::BrokerConfig;

use crate::layout::Members;

/// Calls may block. Those that read or replace the nodes' files come only while no node runs. Names are checked.
pub trait Store: Send + Sync {
    /// Finds a broker its ports and its directory. One that has had them before gets the same again.
    fn place_broker(&self, id: BrokerId) -> Result<BrokerConfig, Error>;

    /// Notes the members for the next start. Each broker has been placed.
    fn keep_members(&self, members: &Members) -> Result<(), Error>;

    /// The topics that an earlier start had not finished giving their records.
    fn unfinished_topics(&self) -> BTreeSet<String> {
        BTreeSet::new()
    }

    /// Notes those for the next start.
    fn keep_unfinished_topics(&self, _names: BTreeSet<String>) -> Result<(), Error> {
        Ok(())
    }

    /// Replaces all that a removed broker has left with this journal.
    fn replace_journal(&self, broker: BrokerId, journal: &Journal) -> Result<(), Error>;

    fn snapshots(&self) -> Result<SnapshotList, Error>;

    /// The snapshot appears whole or not at all.
    fn take_snapshot(&self, name: &str, members: &Members, now_ms: i64) -> Result<(), Error>;

    fn delete_snapshot(&self, name: &str) -> Result<(), Error>;

    /// Fails unless the snapshot is whole.
    fn members_of(&self, name: &str) -> Result<Members, Error>;

    /// Fails unless the files that the cluster began with can be put back.
    fn check_reset(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Sets the nodes' files aside, and gives them a snapshot's, or else those that the cluster began with.
    fn begin_restore(&self, name: Option<&str>) -> Result<(), Error>;

    /// Drops what was set aside. Until then, a crash has the effect of [`Store::undo_restore`].
    fn commit_restore(&self) -> Result<(), Error>;

    /// Puts back what was set aside, however far [`Store::begin_restore`] came.
    fn undo_restore(&self) -> Result<(), Error>;
}
