//! Files and directories that remember what was last synced.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use parking_lot::Mutex;

#[derive(Clone)]
pub(super) enum Node {
    File(Arc<Mutex<Content>>),
    Dir(Arc<Mutex<Directory>>),
}

/// Given how much is unsynced, says how much of it a power cut spares.
pub(super) type Spare<'a> = &'a mut dyn FnMut(u64) -> u64;

#[derive(Default)]
pub(super) struct Content {
    /// The start of the file. The rest, up to `size`, is a hole.
    data: Vec<u8>,
    pub size: u64,
    pub modified_ms: i64,
    pub locked: bool,
    synced_data: usize,
    synced_size: u64,
    /// The synced bytes, once something has changed them in `data`.
    overwritten: Option<Vec<u8>>,
}

impl Content {
    pub fn read(&self, position: u64, length: usize) -> Vec<u8> {
        let length = self.size.saturating_sub(position).min(length as u64) as usize;
        let stored = self.data.get(position as usize..).unwrap_or_default();
        let mut bytes = stored[..length.min(stored.len())].to_vec();
        bytes.resize(length, 0);
        bytes
    }

    pub fn write(&mut self, position: u64, bytes: &[u8]) {
        let (start, end) = (position as usize, position as usize + bytes.len());
        self.preserve_from(start);
        if self.data.len() < end {
            self.data.resize(end, 0);
        }
        self.data[start..end].copy_from_slice(bytes);
        self.size = self.size.max(end as u64);
    }

    pub fn resize(&mut self, size: u64) {
        self.preserve_from(size as usize);
        self.data.truncate(size as usize);
        self.size = size;
    }

    pub fn sync(&mut self) {
        (self.synced_data, self.synced_size, self.overwritten) = (self.data.len(), self.size, None);
    }

    pub fn bytes_in_use(&self) -> u64 {
        self.data.len() as u64
    }

    fn preserve_from(&mut self, position: usize) {
        if position < self.synced_data && self.overwritten.is_none() {
            self.overwritten = Some(self.data[..self.synced_data].to_vec());
        }
    }

    fn power_cut(&mut self, spare: Spare<'_>) {
        match self.overwritten.take() {
            Some(_) if spare(1) == 1 => {}
            Some(synced) => (self.data, self.size) = (synced, self.synced_size),
            None => {
                let kept = self.synced_data + spare((self.data.len() - self.synced_data) as u64) as usize;
                self.data.truncate(kept);
                self.size = self.synced_size.max(kept as u64);
            }
        }
        self.locked = false;
        self.sync();
    }
}

#[derive(Default)]
pub(super) struct Directory {
    pub entries: BTreeMap<String, Node>,
    /// For each change since the last sync, the entries that would undo it. They reach the disk in order.
    undo: Vec<Vec<(String, Option<Node>)>>,
}

impl Directory {
    /// Sets or removes entries, all at once.
    pub fn change<const N: usize>(&mut self, changes: [(&str, Option<Node>); N]) {
        let undo = changes.map(|(name, node)| (name.to_owned(), self.set(name, node)));
        self.undo.push(undo.into());
    }

    pub fn sync(&mut self) {
        self.undo.clear();
    }

    fn set(&mut self, name: &str, node: Option<Node>) -> Option<Node> {
        match node {
            Some(node) => self.entries.insert(name.to_owned(), node),
            None => self.entries.remove(name),
        }
    }
}

impl Node {
    pub fn into_dir(self) -> io::Result<Arc<Mutex<Directory>>> {
        match self {
            Self::Dir(dir) => Ok(dir),
            Self::File(_) => Err(ErrorKind::NotADirectory.into()),
        }
    }

    pub fn power_cut(&self, spare: Spare<'_>) {
        match self {
            Self::File(content) => content.lock().power_cut(spare),
            Self::Dir(dir) => {
                let dir = &mut *dir.lock();
                let mut undo = std::mem::take(&mut dir.undo);
                let lost = undo.split_off(spare(undo.len() as u64) as usize);
                for (name, node) in lost.into_iter().flatten().rev() {
                    dir.set(&name, node);
                }
                dir.entries.values().for_each(|node| node.power_cut(spare));
            }
        }
    }
}
