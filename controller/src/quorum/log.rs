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
use super::directory::Directory;
use super::stored::{self, Content, LOG, LogLine, VOTE};
use crate::Error;

/// Clones share everything. openraft writes through one of them only.
#[derive(Clone)]
pub struct LogStore {
    directory: Arc<Directory>,
    held: Arc<Mutex<Held>>,
}

struct Held {
    vote: Option<VoteOf<Types>>,
    purged: Option<LogIdOf<Types>>,
    entries: Vec<EntryOf<Types>>,
    file: Arc<dyn File>,
    /// Where the next line goes.
    end: u64,
}

impl LogStore {
    pub fn open(directory: Arc<Directory>) -> Result<Self, Error> {
        let (disk, path, header) = (directory.host.disk(), directory.path(LOG), stored::header(LOG));
        let lines: Vec<(LogLine, u64)> = match directory.lines(LOG)? {
            Some(lines) => lines,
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
        let file = disk.open(&path, Open::Write).map_err(directory.failed(LOG))?;
        file.set_size(end).map_err(directory.failed(LOG))?;
        let vote = directory.load::<stored::Vote>(VOTE)?.map(Into::into);
        Ok(Self { directory, held: Arc::new(Mutex::new(Held { vote, purged, entries, file, end })) })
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
        let last_log_id = held.entries.last().map(|entry| entry.log_id).or(held.purged);
        Ok(LogState { last_purged_log_id: held.purged, last_log_id })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &VoteOf<Types>) -> io::Result<()> {
        self.directory.store(VOTE, &stored::Vote::from(vote)).await?;
        self.held.lock().vote = Some(*vote);
        Ok(())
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
