//! What can go wrong, by operation.

use std::io;
use std::path::{Path, PathBuf};

use tercet_ids::{Offset, ProducerEpoch, ProducerId, Uuid};

/// A file let us down. The replica should stop; opening it again repairs what can be repaired.
#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("cannot {action} {}: {error}", path.display())]
    Disk { action: &'static str, path: PathBuf, error: io::Error },
    #[error("{} is damaged at byte {position}: {fault}", path.display())]
    Damaged { path: PathBuf, position: u64, fault: String },
    #[error("{} cannot be understood: {fault}; correct the file or remove it", path.display())]
    Malformed { path: PathBuf, fault: String },
    #[error("{} {why}; use another directory", path.display())]
    NotOurs { path: PathBuf, why: String },
    #[error("{} belongs to topic id {found}, not {wanted}; move its directory away", path.display())]
    OtherTopic { path: PathBuf, found: Uuid, wanted: Uuid },
    #[error("{} names no topic, so the records beside it may be any topic's; move its directory away", path.display())]
    UnknownTopic { path: PathBuf },
    #[error("another process holds {}; stop it, or use another directory", path.display())]
    Locked { path: PathBuf },
}

/// Why a producer's batch was not stored.
#[derive(Debug, thiserror::Error)]
pub enum AppendError {
    #[error(transparent)]
    Invalid(#[from] tercet_records::Rejection),
    /// RECORD_LIST_TOO_LARGE.
    #[error(
        "Message batch size is {bytes} bytes, which exceeds the maximum configured segment size of {segment_bytes}."
    )]
    LargerThanSegment { bytes: u64, segment_bytes: u64 },
    /// INVALID_PRODUCER_EPOCH.
    #[error("Epoch of producer {producer} is {sent}, which is smaller than the last seen epoch {current}")]
    StaleProducerEpoch { producer: ProducerId, sent: ProducerEpoch, current: ProducerEpoch },
    /// OUT_OF_ORDER_SEQUENCE_NUMBER.
    #[error("Out of order sequence number for producer {producer}: {sent} (incoming), {expected} (expected)")]
    OutOfOrderSequence { producer: ProducerId, sent: i32, expected: i32 },
    /// TRANSACTION_COORDINATOR_FENCED.
    #[error("Invalid coordinator epoch: {sent} (zombie), {current} (current)")]
    StaleCoordinatorEpoch { sent: i32, current: i32 },
    /// INVALID_TXN_STATE.
    #[error("Record was not part of an ongoing transaction")]
    OutsideTransaction,
    /// INVALID_TXN_STATE.
    #[error("Expected transactional write from producer {producer}")]
    InsideTransaction { producer: ProducerId },
    #[error(transparent)]
    Storage(#[from] LogError),
}

/// Why a leader's batches were not stored. None of them was.
#[derive(Debug, thiserror::Error)]
pub enum ReplicateError {
    #[error("the leader sent a damaged batch for offset {offset}: {fault}")]
    Corrupt { offset: Offset, fault: String },
    #[error("the leader sent a batch that starts at offset {found}, where {expected} was due")]
    UnexpectedOffset { found: Offset, expected: Offset },
    #[error(transparent)]
    Storage(#[from] LogError),
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// OFFSET_OUT_OF_RANGE.
    #[error("offset {offset} is outside the log, which starts at {log_start} and ends at {log_end}")]
    OutOfRange { offset: Offset, log_start: Offset, log_end: Offset },
    #[error(transparent)]
    Storage(#[from] LogError),
}

impl LogError {
    pub(crate) fn is_missing_file(&self) -> bool {
        matches!(self, Self::Disk { error, .. } if error.kind() == io::ErrorKind::NotFound)
    }
}

impl From<LogError> for io::Error {
    fn from(error: LogError) -> io::Error {
        let kind = match &error {
            LogError::Disk { error, .. } => error.kind(),
            LogError::Locked { .. } => io::ErrorKind::WouldBlock,
            _ => io::ErrorKind::InvalidData,
        };
        io::Error::new(kind, error)
    }
}

pub(crate) trait IoContext<T> {
    /// Names what was being done, and to which file.
    fn during(self, action: &'static str, path: &Path) -> Result<T, LogError>;

    /// Makes a missing file no error.
    fn if_present(self) -> io::Result<Option<T>>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn during(self, action: &'static str, path: &Path) -> Result<T, LogError> {
        self.map_err(|error| LogError::Disk { action, path: path.to_owned(), error })
    }

    fn if_present(self) -> io::Result<Option<T>> {
        match self {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }
}
