//! A file that is being dumped, and what its name says.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use tercet_host::Host;
use tercet_host::disk::{File, Open};
use tercet_ids::Offset;
use tercet_records::{Damage, Header};

use crate::tools::failure::Failure;

/// The bytes of a batch up to its magic. Kafka takes no more than these for a torn write, whatever they say.
const PREFIX_BYTES: u64 = 17;
const LENGTH_FROM: u64 = 12;

pub struct Source {
    pub path: String,
    /// When it was opened. A broker may have appended since.
    pub size: u64,
    file: Arc<dyn File>,
}

impl Source {
    pub fn open(host: &Host, path: &str) -> Result<Self, Failure> {
        let failed = |error: io::Error| Failure::new(format!("cannot read {path}: {error}"));
        let file = host.disk().open(Path::new(path), Open::Read).map_err(failed)?;
        Ok(Self { path: path.to_owned(), size: file.size().map_err(failed)?, file })
    }

    /// Fewer than `length` bytes only at the end.
    pub fn read(&self, position: u64, length: usize) -> Result<Bytes, Failure> {
        let length = self.size.saturating_sub(position).min(length as u64) as usize;
        self.file.read_at(position, length).map_err(|error| self.failure(position, error))
    }

    /// The header of the batch at `position`, which must end by `end`.
    pub fn header(&self, position: u64, end: u64) -> Result<Result<Header, Damage>, Failure> {
        let present = end.min(self.size).saturating_sub(position);
        let truncated = |needed: u64| Ok(Err(Damage::Truncated { present: present as usize, needed: needed as usize }));
        if present <= PREFIX_BYTES {
            return truncated(Header::SIZE as u64);
        }
        let bytes = self.read(position, Header::SIZE)?;
        let length = bytes.get(8..).and_then(<[u8]>::first_chunk).map_or(0, |field| i32::from_be_bytes(*field));
        match u64::try_from(length).map(|length| LENGTH_FROM + length) {
            Ok(needed) if needed > present => truncated(needed),
            _ => Ok(Header::parse(&bytes)),
        }
    }

    pub fn stopped(&self, position: u64, why: impl Display) -> String {
        format!("{}: stopped at byte {position} of {}: {why}.", self.path, self.size)
    }

    pub fn failure(&self, position: u64, why: impl Display) -> Failure {
        Failure::new(self.stopped(position, why))
    }
}

pub fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn stem(path: &str) -> &str {
    name(path).split('.').next().unwrap_or_default()
}

pub fn base_offset(path: &str) -> Result<Offset, Failure> {
    stem(path).parse().map(Offset).map_err(|_| Failure::Failed {
        message: format!("{path}: stopped at byte 0: its name is not a segment's base offset."),
        hint: Some("If it is a copy of a segment's file, give it a name such as 00000000000000000000.log.".to_owned()),
    })
}

pub fn log_beside(path: &str) -> String {
    format!("{}{}.log", path.strip_suffix(name(path)).unwrap_or_default(), stem(path))
}
