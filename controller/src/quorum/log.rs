//! The Raft log and vote. Both are held in memory, and synced before anything depends on them.

use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;
use std::sync::Arc;

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::type_config::alias::{EntryOf, LogIdOf, VoteOf};
use openraft::{LogState, RaftLogReader};
use parking_lot::Mutex;
use tercet_host::disk::{File, Open};

use super::Types;
use super::committed::CommittedFile;
use super::directory::Directory;
use super::join::Position;
use super::stored::{self, COMMITTED, Content, LOG, LogLine, VOTE};
use crate::Error;

/// Clones share everything. openraft writes through one of them only.
#[derive(Clone)]
pub struct LogStore {
    directory: Arc<Directory>,
    held: Arc<Mutex<Held>>,
    committed_file: Arc<CommittedFile>,
    /// False until this controller is a voter; see [`super::join`]. Locked while a vote is saved.
    stores_votes: Arc<tokio::sync::Mutex<bool>>,
}

struct Held {
    vote: Option<VoteOf<Types>>,
    purged: Option<LogIdOf<Types>>,
    entries: Vec<EntryOf<Types>>,
    /// How many entries were known to be committed at the start.
    committed: u64,
    file: Arc<dyn File>,
    /// Where the next line goes.
    end: u64,
}

impl Held {
    fn last(&self) -> Option<LogIdOf<Types>> {
        self.entries.last().map(|entry| entry.log_id).or(self.purged)
    }
}

impl LogStore {
    pub fn open(directory: Arc<Directory>) -> Result<Self, Error> {
        let (disk, path, header) = (directory.host.disk(), directory.path(LOG), stored::header(LOG));
        let stored_vote: Option<VoteOf<Types>> = directory.load::<stored::Vote>(VOTE)?.map(Into::into);
        let lines: Vec<(LogLine, u64)> = match directory.lines(LOG)? {
            Some(lines) => lines,
            None if stored_vote.is_some() => return Err(directory.damaged(LOG, "it is missing".to_owned())),
            None => disk.replace(&path, &header).map(|()| Vec::new()).map_err(directory.failed(LOG))?,
        };
        let end = lines.last().map_or(header.len() as u64, |(_, end)| *end);
        let mut lines = lines.into_iter().map(|(line, _)| line).peekable();
        let purged = lines.next_if(|line| matches!(line.entry, Content::Purged)).map(|line| line.position.into());
        let entries: Vec<EntryOf<Types>> = lines.map(LogLine::into_entry).collect();
        let first = purged.map_or(0, |purged: LogIdOf<Types>| purged.index + 1);
        if let Some((missing, _)) = (first..).zip(&entries).find(|(index, entry)| entry.log_id.index != *index) {
            return Err(directory.damaged(LOG, format!("entry {missing} is missing")));
        }
        let (committed_file, committed) = CommittedFile::open(&directory)?;
        let next = first + entries.len() as u64;
        if next < committed {
            return Err(directory.damaged(LOG, format!("entry {next} was committed, and is missing or damaged")));
        }
        let file = disk.open(&path, Open::Write).map_err(directory.failed(LOG))?;
        // A process that was killed may have written entries and not synced them. This one will acknowledge them.
        file.set_size(end).and_then(|()| file.sync()).map_err(directory.failed(LOG))?;

        let mut held = Held { vote: stored_vote, purged, entries, committed, file, end };
        // openraft expects a vote that is no older than the last entry.
        held.vote =
            held.vote.or(held.last().map(|last| openraft::Vote { leader_id: last.leader_id, committed: false }));
        Ok(Self {
            directory,
            held: Arc::new(Mutex::new(held)),
            committed_file: Arc::new(committed_file),
            stores_votes: Arc::new(stored_vote.is_some().into()),
        })
    }

    pub async fn is_storing_votes(&self) -> bool {
        *self.stores_votes.lock().await
    }

    /// Stores the present vote, and every later one.
    pub async fn store_votes(&self) -> io::Result<()> {
        let mut stores_votes = self.stores_votes.lock().await;
        let vote = self.held.lock().vote;
        if let Some(vote) = vote {
            self.directory.store(VOTE, &stored::Vote::from(&vote)).await?;
        }
        *stores_votes = true;
        Ok(())
    }

    pub fn position(&self) -> Position {
        let held = self.held.lock();
        Position { vote: held.vote.map(|vote| vote.leader_id), last_entry: held.last() }
    }

    /// The last entry that only the snapshot holds.
    pub fn purged(&self) -> Option<LogIdOf<Types>> {
        self.held.lock().purged
    }

    /// Replaces the file with what is held. Snapshots keep that short.
    async fn rewrite(&self) -> io::Result<()> {
        let content = {
            let held = self.held.lock();
            let purged = held.purged.map(|id| LogLine { position: id.into(), entry: Content::Purged });
            let lines = purged.into_iter().chain(held.entries.iter().map(LogLine::from));
            stored::header(LOG).into_iter().chain(lines.flat_map(|line| stored::line(&line))).collect::<Vec<u8>>()
        };
        let end = content.len() as u64;
        self.directory.replace(LOG, content).await?;
        let file = self.directory.host.disk().open(&self.directory.path(LOG), Open::Write)?;
        let mut held = self.held.lock();
        (held.file, held.end) = (file, end);
        Ok(())
    }
}

impl RaftLogReader<Types> for LogStore {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<EntryOf<Types>>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        Ok(self.held.lock().entries.iter().filter(|entry| range.contains(&entry.log_id.index)).cloned().collect())
    }

    async fn read_vote(&mut self) -> io::Result<Option<VoteOf<Types>>> {
        Ok(self.held.lock().vote)
    }
}

impl RaftLogStorage<Types> for LogStore {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let held = self.held.lock();
        Ok(LogState { last_purged_log_id: held.purged, last_log_id: held.last() })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &VoteOf<Types>) -> io::Result<()> {
        let stores_votes = self.stores_votes.lock().await;
        if *stores_votes {
            self.directory.store(VOTE, &stored::Vote::from(vote)).await?;
        }
        self.held.lock().vote = Some(*vote);
        Ok(())
    }

    async fn save_committed(&mut self, last: Option<LogIdOf<Types>>) -> io::Result<()> {
        let count = last.map_or(0, |last| last.index + 1);
        self.committed_file.write(count).map_err(|error| self.directory.naming(COMMITTED, error))
    }

    /// `None` too if the entry is in the snapshot, from which openraft starts anyway.
    async fn read_committed(&mut self) -> io::Result<Option<LogIdOf<Types>>> {
        let held = self.held.lock();
        Ok(held.entries.iter().map(|entry| entry.log_id).find(|id| id.index + 1 == held.committed))
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = EntryOf<Types>, IntoIter: Send> + Send,
    {
        let (file, at, lines) = {
            let mut held = self.held.lock();
            let mut lines = Vec::new();
            for entry in entries {
                lines.extend(stored::line(&LogLine::from(&entry)));
                held.entries.push(entry);
            }
            let at = held.end;
            held.end += lines.len() as u64;
            (held.file.clone(), at, lines)
        };
        // Returning before the sync would let a leader pass on entries that it may lose. It resumes its term
        // after a restart, and would then give other entries the same ids.
        let written = self.directory.host.unblock(move || file.write_at(at, &lines).and_then(|()| file.sync())).await;
        written.map_err(|error| self.directory.naming(LOG, error))?;
        flushed.io_completed(Ok(()));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogIdOf<Types>>) -> io::Result<()> {
        self.held.lock().entries.retain(|entry| last.is_some_and(|last| entry.log_id.index <= last.index));
        self.rewrite().await
    }

    async fn purge(&mut self, up_to: LogIdOf<Types>) -> io::Result<()> {
        {
            let mut held = self.held.lock();
            held.entries.retain(|entry| entry.log_id.index > up_to.index);
            held.purged = Some(up_to);
        }
        self.rewrite().await
    }
}
