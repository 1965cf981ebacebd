//! A small Kafka client and Kafka's command-line tools.
//!
//! Everything here speaks only Kafka's protocol, so it works against Apache Kafka as well as Tercet.
//! Time, randomness, tasks and the network come from a [`tercet_host::Host`], so the same code runs
//! live and repeats exactly in a simulation.

mod client;
mod console;
mod consumer;
mod error;
mod group;
mod producer;
mod routes;
mod share;
#[cfg(unix)]
mod standard_streams;
#[cfg(test)]
mod tests;
pub mod tools;

pub use client::{
    ActiveProducer, Broker, Client, ClientConfig, ClusterDescription, Committed, ConfigChange, ConfigEntry,
    ConfigResource, Election, Endpoint, FeatureChange, FeatureLevels, GroupDescription, GroupListing, GroupOffsets,
    GroupOutcomes, LogDir, MemberDescription, Metadata, NewTopic, OffsetSpec, PartitionMetadata, Quorum, QuorumReplica,
    Reassignment, ReplicaSize, ShareOffset, Synonym, TopicMetadata, TransactionDescription, TransactionFilter,
    TransactionListing,
};
pub use console::{Captured, Console, Input, Interrupt, Output, OutputError};
pub use consumer::{ConsumedRecord, Consumer, ConsumerConfig, Jump, Start};
pub use error::Error;
pub use group::{Assignor, GroupConfig, GroupConsumer, GroupProtocol, Polled, Progress};
pub use producer::{
    Acks, Delivery, Producer, ProducerConfig, Protocol, Record, TransactionConfig, TransactionalProducer,
};
pub use share::{Acknowledge, Acknowledged, ShareConfig, ShareConsumer};
pub use tercet_records::{Codec, Outcome};
pub use tools::{AddressMap, Login, ToolContext};
