//! The state machine: the image, the commits that led to it, and its snapshots.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use futures_util::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf};
use openraft::{EntryPayload, RaftSnapshotBuilder, StoredMembership};
use tercet_host::sync::Watch;
use tercet_proto::convert::Convert;
use tercet_proto::metadata::{Commit, Image};
use tercet_proto::pb;
use tokio::sync::Mutex;

use super::directory::Directory;
use super::stored::{SNAPSHOT, Snapshot};
use super::{Proposal, Types};
use crate::Error;

/// A broker that is further behind than this is sent the whole image.
const RECENT_MAX: usize = 64;

#[derive(Default)]
pub struct Applied {
    pub image: Arc<Image>,
    /// Each commit, with the offset of the image that it follows.
    recent: VecDeque<(u64, Commit)>,
}

impl Applied {
    /// `None` if they are not all held.
    pub fn commits_after(&self, offset: u64) -> Option<Vec<pb::Commit>> {
        let first = self.recent.iter().position(|(basis, _)| *basis == offset)?;
        Some(self.recent.range(first..).map(|(_, commit)| commit.to_message()).collect())
    }

    fn apply(&mut self, index: u64, Proposal { basis, records }: Proposal) -> bool {
        if records.is_empty() || basis != self.image.offset {
            return records.is_empty();
        }
        let commit = Commit { offset: index, records };
        Arc::make_mut(&mut self.image).apply_commit(&commit);
        if self.recent.len() == RECENT_MAX {
            self.recent.pop_front();
        }
        self.recent.push_back((basis, commit));
        true
    }
}

pub struct Machine {
    last: Option<LogIdOf<Types>>,
    voters: StoredMembershipOf<Types>,
    applied: Arc<Watch<Applied>>,
    snapshot_store: Arc<SnapshotStore>,
}

/// The newest snapshot, and its file.
struct SnapshotStore {
    directory: Arc<Directory>,
    newest: Mutex<Option<Snapshot>>,
}

impl SnapshotStore {
    /// One from the leader may overtake one that is being built here.
    async fn keep(&self, snapshot: &Snapshot) -> io::Result<()> {
        let mut newest = self.newest.lock().await;
        if newest.as_ref().is_none_or(|newest| newest.meta().last_log_id < snapshot.meta().last_log_id) {
            self.directory.store(SNAPSHOT, snapshot).await?;
            *newest = Some(snapshot.clone());
        }
        Ok(())
    }
}

impl Machine {
    /// The snapshot must reach `purged`, where the log begins.
    pub fn open(directory: Arc<Directory>, purged: Option<LogIdOf<Types>>) -> Result<Self, Error> {
        let newest: Option<Snapshot> = directory.load(SNAPSHOT)?;
        let start = newest.clone().unwrap_or_default();
        if start.meta().last_log_id < purged {
            return Err(directory.damaged(SNAPSHOT, "it is missing, or older than the log's first entry".to_owned()));
        }
        let snapshot_store = Arc::new(SnapshotStore { directory, newest: Mutex::new(newest) });
        let mut machine =
            Self { last: None, voters: StoredMembership::default(), applied: Arc::default(), snapshot_store };
        machine.restore(start);
        Ok(machine)
    }

    pub fn applied(&self) -> Arc<Watch<Applied>> {
        self.applied.clone()
    }

    fn restore(&mut self, snapshot: Snapshot) {
        let meta = snapshot.meta();
        (self.last, self.voters) = (meta.last_log_id, meta.last_membership);
        self.applied.set(Applied { image: snapshot.image, recent: VecDeque::new() });
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Snapshot;
    type SnapshotBuilder = Builder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogIdOf<Types>>, StoredMembershipOf<Types>)> {
        Ok((self.last, self.voters.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let id = entry.log_id;
            self.last = Some(id);
            let took_effect = match entry.payload {
                EntryPayload::Blank => true,
                EntryPayload::Normal(proposal) => self.applied.update(|applied| applied.apply(id.index, proposal)),
                EntryPayload::Membership(voters) => {
                    self.voters = StoredMembership::new(Some(id), voters);
                    true
                }
            };
            if let Some(responder) = responder {
                responder.send(took_effect);
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Builder {
        let image = self.applied.read(|applied| applied.image.clone());
        Builder { snapshot: Snapshot::new(self.last, &self.voters, image), snapshot_store: self.snapshot_store.clone() }
    }

    async fn install_snapshot(&mut self, _: &SnapshotMetaOf<Types>, snapshot: Snapshot) -> io::Result<()> {
        self.snapshot_store.keep(&snapshot).await?;
        self.restore(snapshot);
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, Snapshot>>> {
        Ok(self.snapshot_store.newest.lock().await.clone().map(with_meta))
    }
}

pub struct Builder {
    snapshot: Snapshot,
    snapshot_store: Arc<SnapshotStore>,
}

impl RaftSnapshotBuilder<Types> for Builder {
    type SnapshotData = Snapshot;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, Snapshot>> {
        self.snapshot_store.keep(&self.snapshot).await?;
        Ok(with_meta(self.snapshot.clone()))
    }
}

pub fn with_meta(snapshot: Snapshot) -> SnapshotOf<Types, Snapshot> {
    openraft::Snapshot { meta: snapshot.meta(), snapshot }
}
