//! What a coordinator's rules provide to the runtime.

use std::time::Duration;

use kafka_protocol::ResponseError;
use tercet_host::Instant;
use tercet_ids::ProducerId;
use tercet_proto::events::EventKind;
use tercet_records::Outcome;

use crate::codec::CoordinatorRecord;

/// The state of one id, such as a group. It does no I/O, and is told the time.
///
/// What clients rely on, such as an offset, changes only in [`StateMachine::replay`]. To change that, it asks for a
/// [`Write`]. State that a failover may take back, it changes freely: who is waiting, and, as in Kafka, who belongs
/// to a classic group while it rebalances.
pub trait StateMachine: Sized + Send + 'static {
    type Record: CoordinatorRecord;
    /// What is left to do once a write has been committed, or has failed.
    type Continuation: Send;
    /// What all machines of this kind are given.
    type Shared: Clone + Send + Sync;

    /// One that does not exist yet.
    fn new(id: &str, shared: &Self::Shared) -> Self;

    /// False until it is stored or in use, and again once it is deleted. The runtime then forgets it.
    fn exists(&self) -> bool;

    /// Takes in a committed record.
    fn replay(&mut self, record: Self::Record, origin: Origin, now: Now);

    /// Takes in a record that a producer wrote in a transaction. It counts only if that commits.
    fn replay_pending(&mut self, _: Self::Record, _: ProducerId) {}

    /// Takes in the marker that ends a transaction of which it has been given records.
    fn end_transaction(&mut self, _: ProducerId, _: Outcome) {}

    /// All that the last leader wrote has been replayed. Clients could not reach it until now.
    fn start_serving(&mut self, now: Now);

    /// When [`StateMachine::expire`] is next due.
    fn next_deadline(&self) -> Option<Instant>;

    fn expire(&mut self, now: Now);

    fn resume(&mut self, continuation: Self::Continuation, outcome: Result<(), ResponseError>, now: Now);

    /// The last [`Write`] did not reach the log, and so will never be replayed.
    fn write_refused(&mut self, _: Now) {}

    /// What the last call has left for the runtime to do.
    fn take_output(&mut self) -> Output<Self>;
}

#[derive(Clone, Copy)]
pub struct Now {
    pub instant: Instant,
    pub wall_ms: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// It was in the log when this broker became the leader.
    Loaded,
    /// This very state machine asked for it.
    Own,
}

/// An event and its cause.
pub type PendingEvent = (EventKind, String);

pub struct Output<M: StateMachine> {
    /// About state that is not stored, and so reported at once.
    pub events: Vec<PendingEvent>,
    pub write: Option<Write<M>>,
}

/// Records that are committed together, in one batch.
pub struct Write<M: StateMachine> {
    pub records: Vec<M::Record>,
    /// Reported when the records are committed.
    pub events: Vec<PendingEvent>,
    pub continuation: Option<M::Continuation>,
    /// How long its caller waits for the commit. `None` means `offsets.commit.timeout.ms`.
    pub timeout: Option<Duration>,
}

impl<M: StateMachine> Write<M> {
    pub fn of(records: Vec<M::Record>) -> Self {
        Self { records, events: Vec::new(), continuation: None, timeout: None }
    }
}
