//! A journal's files.
//!
//! A journal is a directory of `acks.N` files. Each begins with a line that gives its version. In
//! version 2 the newest file holds everything: when it has grown, the broker merges its entries into
//! the next file and removes it. In version 1 each file went on from the one before, and a missing
//! number meant missing entries.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rangemap::RangeSet;
use tercet_host::Disk;
use tercet_host::disk::{File, Open, with_suffix};
use tercet_ids::{LeaderEpoch, Offset, Uuid};

use super::entry::{Ack, END, Entry, EpochStart, NoEntry, PartitionId, TopicName, VERSION_1_BYTES};

const HEADER: &[u8] = b"tercet acks 2\n";
const HEADER_1: &[u8] = b"tercet acks 1\n";
const HEADER_OF_ANY_VERSION: &[u8] = b"tercet acks ";
/// Room for some ten million leader epochs.
const FILE_BYTES_MAX: u64 = 1 << 30;
/// A running broker may replace the file, or be adding an entry, while it is being read.
const READ_TRIES: usize = 8;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Journal {
    /// Version 1 named no topics.
    pub topics: BTreeMap<Uuid, TopicName>,
    pub epochs: BTreeMap<(PartitionId, LeaderEpoch), EpochStart>,
    pub acks: Vec<Ack>,
    /// Below these offsets, records up to that epoch may have been removed on purpose.
    pub removals: BTreeMap<(PartitionId, LeaderEpoch), Offset>,
    pub markers_by_hand: BTreeSet<(PartitionId, Offset)>,
    pub gaps: BTreeMap<PartitionId, Gaps>,
    /// The furthest that this broker has ever compacted each.
    pub cleaned_to: BTreeMap<PartitionId, Offset>,
    /// Some entries are missing.
    pub incomplete: bool,
    /// There is no file. A broker makes one when it starts.
    pub is_absent: bool,
    /// The file does not end as the broker leaves it.
    is_cut_short: bool,
}

/// The offsets that a broker's own replica does not hold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gaps {
    pub compacted: RangeSet<Offset>,
    pub missing: RangeSet<Offset>,
}

impl Journal {
    /// Reads a broker's journal, whether or not the broker runs. One that has no file is empty.
    pub fn read(disk: &dyn Disk, dir: &Path) -> io::Result<Self> {
        let read = || Self::read_files(disk, dir, &journal_files(disk, dir)?);
        let is_settled = |read: &io::Result<Self>| match read {
            Ok(journal) => !journal.is_cut_short,
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        };
        let mut journal = std::iter::repeat_with(read).take(READ_TRIES).find(is_settled).unwrap_or_else(read)?;
        journal.incomplete |= journal.is_cut_short;
        Ok(journal)
    }

    fn read_files(disk: &dyn Disk, dir: &Path, numbers: &[u64]) -> io::Result<Self> {
        let mut journal = Self { is_absent: numbers.is_empty(), ..Self::default() };
        for (index, &number) in numbers.iter().enumerate().rev() {
            let path = journal_file(dir, number);
            let content = disk.read(&path, FILE_BYTES_MAX)?;
            if let Some(entries) = content.strip_prefix(HEADER) {
                journal.add_all(entries);
                // If it has grown, the broker overwrote the end while it was being read.
                journal.is_cut_short &= disk.stat(&path)?.is_none_or(|now| now.size <= content.len() as u64);
                break;
            } else if let Some(entries) = content.strip_prefix(HEADER_1) {
                entries.as_chunks::<VERSION_1_BYTES>().0.iter().for_each(|it| journal.add(Entry::from_version_1(it)));
                journal.incomplete |= number != index as u64;
            } else if content.starts_with(HEADER_OF_ANY_VERSION) && content.contains(&b'\n') {
                let problem = format!("{} was written by a later version of Tercet; use that one", path.display());
                return Err(io::Error::new(io::ErrorKind::Unsupported, problem));
            } else {
                journal.incomplete = true;
            }
        }
        Ok(journal)
    }

    fn add_all(&mut self, mut entries: &[u8]) {
        while entries != [END] {
            // The end that a running broker has just overwritten may be read with what now follows it.
            if entries.first() == Some(&END) {
                return self.is_cut_short = true;
            }
            match Entry::take(&mut entries) {
                Ok(entry) => self.add(entry),
                Err(NoEntry::Unfinished) => return self.is_cut_short = true,
                Err(NoEntry::Damaged) => return self.add(Entry::Gap),
            }
        }
    }

    pub fn add(&mut self, entry: Entry) {
        match entry {
            Entry::Gap => self.incomplete = true,
            Entry::Topic(id, name) => drop(self.topics.insert(id, name)),
            // A log that retention has emptied notes its epoch again, from a later offset.
            Entry::Epoch(partition, epoch, start) => drop(self.epochs.entry((partition, epoch)).or_insert(start)),
            Entry::Ack(ack) => self.acks.push(ack),
            Entry::MarkerByHand(partition, offset) => drop(self.markers_by_hand.insert((partition, offset))),
            Entry::Removal(partition, epoch, below) => {
                let known = self.removals.entry((partition, epoch)).or_default();
                *known = below.max(*known);
            }
            Entry::Cleaned(partition, below) => {
                let known = self.cleaned_to.entry(partition).or_default();
                *known = below.max(*known);
            }
            Entry::Compacted(partition, range) => self.gaps.entry(partition).or_default().compacted.insert(range),
            Entry::Missing(partition, range) => self.gaps.entry(partition).or_default().missing.insert(range),
            Entry::Restored(partition, range) => self.gaps.entry(partition).or_default().missing.remove(range),
            Entry::Truncated(partition, from) => self.gaps.entry(partition).or_default().truncate(from),
        }
    }

    /// Drops every acknowledgement, and with them the need for any that is missing. What explains a log stays.
    pub fn without_writes(self) -> Self {
        Self { acks: Vec::new(), incomplete: false, ..self }
    }

    /// Writes all of it to a new file, which gets its name only when it is whole. Returns the file and its size.
    pub fn write(&self, disk: &dyn Disk, dir: &Path, number: u64) -> io::Result<(Arc<dyn File>, u64)> {
        let (path, bytes) = (journal_file(dir, number), self.to_bytes());
        let staged = with_suffix(&path, ".new");
        disk.create_dir_all(dir)?;
        let file = disk.open(&staged, Open::Truncate)?;
        file.write_at(0, &bytes)?;
        disk.rename(&staged, &path)?;
        Ok((file, bytes.len() as u64))
    }

    /// For a broker that is known to have had a journal: if no file is left, makes one that says so.
    pub fn replace_if_removed(disk: &dyn Disk, dir: &Path) -> io::Result<()> {
        if journal_files(disk, dir)?.is_empty() {
            Self { incomplete: true, ..Self::default() }.write(disk, dir, 0)?;
        }
        Ok(())
    }

    fn to_bytes(&self) -> Vec<u8> {
        let gap = self.incomplete.then_some(Entry::Gap);
        let topics = self.topics.iter().map(|(&id, name)| Entry::Topic(id, name.clone()));
        let epochs = self.epochs.iter().map(|(&(partition, epoch), &start)| Entry::Epoch(partition, epoch, start));
        let acks = self.acks.iter().copied().map(Entry::Ack);
        let removals =
            self.removals.iter().map(|(&(partition, epoch), &below)| Entry::Removal(partition, epoch, below));
        let markers = self.markers_by_hand.iter().map(|&(partition, offset)| Entry::MarkerByHand(partition, offset));
        let gaps = self.gaps.iter().flat_map(|(&partition, Gaps { compacted, missing })| {
            let compacted = compacted.iter().map(move |range| Entry::Compacted(partition, range.clone()));
            compacted.chain(missing.iter().map(move |range| Entry::Missing(partition, range.clone())))
        });
        let cleanings = self.cleaned_to.iter().map(|(&partition, &below)| Entry::Cleaned(partition, below));
        let mut bytes = HEADER.to_vec();
        let entries = gap.into_iter().chain(topics).chain(epochs).chain(acks).chain(removals).chain(markers);
        entries.chain(gaps).chain(cleanings).for_each(|entry| entry.put(&mut bytes));
        bytes.push(END);
        bytes
    }
}

impl Gaps {
    pub fn truncate(&mut self, from: Offset) {
        self.missing.remove(from..Offset(i64::MAX));
        self.compacted.remove(from..Offset(i64::MAX));
    }

    pub fn reach_beyond(&self, offset: Offset) -> bool {
        [&self.missing, &self.compacted].into_iter().filter_map(RangeSet::last).any(|last| last.end > offset)
    }
}

/// Whether a path is one that [`journal_file`] gives.
pub fn is_journal_file(path: &Path) -> bool {
    path.file_name().and_then(|name| number_in(name.to_str()?)).is_some()
}

fn number_in(name: &str) -> Option<u64> {
    name.strip_prefix("acks.")?.parse().ok()
}

/// The numbers of a journal's files, ascending.
pub fn journal_files(disk: &dyn Disk, dir: &Path) -> io::Result<Vec<u64>> {
    let names = if disk.exists(dir)? { disk.list(dir)? } else { Vec::new() };
    let mut numbers: Vec<u64> = names.iter().filter_map(|name| number_in(name)).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

pub fn journal_file(dir: &Path, number: u64) -> PathBuf {
    dir.join(format!("acks.{number}"))
}
