//! Why a leader refuses a batch, in the detail that a Produce response needs.

use super::Unreadable;

/// Each variant stands for one Kafka error. Only those about single records or Tercet's own limit carry a
/// message on the wire, which is their `Display`; the other texts are for logs.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    /// INVALID_RECORD.
    #[error("{0}")]
    Invalid(&'static str),
    /// INVALID_RECORD.
    #[error("The batch's records decompress to more than {limit} bytes; send smaller batches.")]
    ExpandsTooFar { limit: usize },
    /// CORRUPT_MESSAGE.
    #[error("{0}")]
    Corrupt(&'static str),
    /// MESSAGE_TOO_LARGE.
    #[error("the batch has {size} bytes, and max.message.bytes is {limit}")]
    TooLarge { size: usize, limit: usize },
    /// UNSUPPORTED_COMPRESSION_TYPE.
    #[error("zstd needs version 7 of Produce")]
    ZstdTooEarly,
    /// UNKNOWN_SERVER_ERROR.
    #[error("{0}")]
    Undecodable(&'static str),
    /// INVALID_RECORD, with record errors.
    #[error(
        "One or more records have been rejected due to {} record errors in total, and only showing the first three \
         errors at most: [{}]",
        .0.total,
        .0.first_three()
    )]
    MissingKeys(RecordErrors),
    /// INVALID_TIMESTAMP, with record errors, some of which may be about keys.
    #[error("One or more records have been rejected due to invalid timestamp")]
    InvalidTimestamps(RecordErrors),
}

impl Rejection {
    /// The response's error message.
    pub fn message(&self) -> Option<String> {
        (!self.record_errors().is_empty() || matches!(self, Self::ExpandsTooFar { .. })).then(|| self.to_string())
    }

    pub fn record_errors(&self) -> &[RecordError] {
        match self {
            Self::MissingKeys(errors) | Self::InvalidTimestamps(errors) => &errors.listed,
            _ => &[],
        }
    }
}

impl From<Unreadable> for Rejection {
    fn from(unreadable: Unreadable) -> Self {
        match unreadable {
            Unreadable::UnknownCodec => Self::Undecodable("the batch names a compression codec that does not exist"),
            Unreadable::Stream(_) => Self::Undecodable("the batch's records cannot be decompressed"),
            Unreadable::TooLarge { limit } => Self::ExpandsTooFar { limit },
            Unreadable::Malformed { .. } => Self::Invalid("a record is malformed"),
            Unreadable::Count { .. } => Self::Invalid("the batch does not hold as many records as it claims"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordError {
    /// The record's place in its batch, from 0.
    pub batch_index: i32,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RecordErrors {
    listed: Vec<RecordError>,
    total: usize,
}

impl RecordErrors {
    /// A small compressed batch can hold millions of bad records. Beyond this many, they are only counted.
    const LISTED_MAX: usize = 10_000;

    pub(super) fn add(&mut self, batch_index: i32, message: impl FnOnce() -> String) {
        self.total += 1;
        if self.listed.len() < Self::LISTED_MAX {
            self.listed.push(RecordError { batch_index, message: message() });
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.total == 0
    }

    fn first_three(&self) -> String {
        let show = |RecordError { batch_index, message }: &_| {
            format!("RecordError(batchIndex={batch_index}, message='{message}')")
        };
        self.listed.iter().take(3).map(show).collect::<Vec<_>>().join(", ")
    }
}
