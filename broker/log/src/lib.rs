//! One replica's directory, in Kafka's file formats.
//!
//! A [`Log`] is a row of segments, each a `.log` of batches with two sparse [`index`]es. It knows
//! nothing of replicas or sockets: whoever holds it says where the high watermark stands and in which
//! epoch a batch is written. Appends reach the page cache and no further. Syncing and unlinking are
//! slow, so the log hands them out as [`Flush`] and [`Unlink`] values to be run elsewhere, and compaction
//! as a [`Pass`].

mod cleaner;
mod epochs;
mod error;
mod explain;
pub mod files;
mod flush;
pub mod index;
mod log;
pub mod producers;
mod retention;
pub mod root;
mod segment;
mod survey;
mod text;
mod txn_index;
mod units;

pub use cleaner::{Cleaned, Dirtiness, Pass, Step, Summary};
pub use epochs::EpochEnd;
pub use error::{AppendError, LogError, ReadError, ReplicateError};
pub use explain::{Explanation, SegmentExplanation};
pub use flush::{Flush, Flushed, Unlink};
pub use log::{Appended, Checkpointed, Log, Notice, SegmentFacts, Writer};
pub use segment::{Span, Stamped};
pub use txn_index::AbortedTransaction;
