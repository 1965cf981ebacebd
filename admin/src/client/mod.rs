//! Finding brokers and sending them requests.
//!
//! A request borrows a connection and gives it back once answered. So a slow request holds up no
//! other, a dropped future leaves nothing half read, and an idle client runs no task.

mod cluster;
mod configs;
mod connection;
pub(crate) mod consumer_protocol;
mod coordinator;
mod coordinators;
mod features;
mod group_offsets;
mod groups;
mod leaders;
mod log_dirs;
mod login;
mod metadata;
mod offsets;
mod partitions;
mod placement;
mod records;
mod security;
mod share_groups;
mod streams_groups;
mod topics;
mod transactions;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub use cluster::{ClusterDescription, Endpoint, Quorum, QuorumReplica};
pub use configs::{ConfigChange, ConfigEntry, ConfigResource, Synonym};
pub(crate) use connection::Connection;
pub(crate) use coordinator::Coordinator;
pub use coordinators::GroupOutcomes;
pub use features::{FeatureChange, FeatureLevels};
use futures_util::stream::{FuturesUnordered, StreamExt};
pub(crate) use group_offsets::Generation;
pub use group_offsets::{Committed, GroupOffsets};
pub use groups::{GroupDescription, GroupListing, MemberDescription};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{MetadataRequest, TopicName};
use kafka_protocol::protocol::Request;
pub(crate) use leaders::{Outcomes, by_topic};
pub use log_dirs::{LogDir, ReplicaSize};
pub use metadata::{Broker, Metadata, PartitionMetadata, TopicMetadata};
pub use offsets::OffsetSpec;
use parking_lot::Mutex;
pub use partitions::Reassignment;
pub use placement::Election;
pub use share_groups::ShareOffset;
use tercet_host::{Address, Host};
use tercet_ids::BrokerId;
use tercet_security::ClientSecurity;
pub use topics::NewTopic;
pub use transactions::{ActiveProducer, TransactionDescription, TransactionFilter, TransactionListing};

use crate::Error;

/// How long one broker may keep us waiting for metadata before the next is asked as well.
const PATIENCE: Duration = Duration::from_millis(250);
/// How much longer than the time limit in a request we wait, so that the broker's own verdict arrives.
pub(crate) const GRACE: Duration = Duration::from_millis(500);
const IDLE_CONNECTIONS_MAX: usize = 4;

/// A handle on a cluster. Clones share their connections.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClientConfig {
    pub client_id: String,
    /// For connecting and agreeing on versions.
    pub connect_timeout: Duration,
    pub request_timeout: Duration,
    /// For a whole administrative call, retries included.
    pub api_timeout: Duration,
    pub retry_backoff: Duration,
    /// How often producers and consumers look up leaders when no error prompts them to.
    pub metadata_max_age: Duration,
}

impl Default for ClientConfig {
    fn default() -> Self {
        Self {
            client_id: "tercet".to_owned(),
            connect_timeout: Duration::from_secs(5),
            request_timeout: Duration::from_secs(30),
            api_timeout: Duration::from_secs(60),
            retry_backoff: Duration::from_millis(50),
            metadata_max_age: Duration::from_secs(10),
        }
    }
}

struct Shared {
    host: Host,
    config: ClientConfig,
    security: ClientSecurity,
    directory: Mutex<Directory>,
    idle: Mutex<BTreeMap<Address, Vec<Connection>>>,
    /// How many connections were borrowed and not given back.
    borrowed: Mutex<u64>,
}

#[derive(Clone)]
struct Directory {
    /// Where to ask for metadata, best first.
    candidates: Vec<Address>,
    /// Every broker ever listed, since one that has been fenced may still answer.
    brokers: BTreeMap<BrokerId, Address>,
}

impl Client {
    /// Connects to nothing until it is used.
    pub fn new(host: &Host, bootstrap: Vec<Address>) -> Self {
        Self::with_config(host, bootstrap, ClientConfig::default())
    }

    pub fn with_config(host: &Host, bootstrap: Vec<Address>, config: ClientConfig) -> Self {
        Self::from_parts(
            host.clone(),
            config,
            ClientSecurity::default(),
            Directory { candidates: bootstrap, brokers: BTreeMap::new() },
        )
    }

    /// A client of the same cluster that connects with TLS, a login or both.
    #[must_use]
    pub fn secured(&self, security: ClientSecurity) -> Self {
        Self::from_parts(self.host().clone(), self.config().clone(), security, self.0.directory.lock().clone())
    }

    fn from_parts(host: Host, config: ClientConfig, security: ClientSecurity, directory: Directory) -> Self {
        Self(Arc::new(Shared {
            host,
            config,
            security,
            directory: Mutex::new(directory),
            idle: Mutex::default(),
            borrowed: Mutex::default(),
        }))
    }

    /// A client of the same cluster that has its own connections.
    pub(crate) fn detached(&self) -> Self {
        self.reconfigured(self.config().clone())
    }

    /// The same, with other settings.
    pub fn reconfigured(&self, config: ClientConfig) -> Self {
        Self::from_parts(self.host().clone(), config, self.0.security.clone(), self.0.directory.lock().clone())
    }

    pub fn host(&self) -> &Host {
        &self.0.host
    }

    pub fn config(&self) -> &ClientConfig {
        &self.0.config
    }

    /// Sends a request to one broker, once, in the newest version that both sides know.
    pub async fn send<R: Request>(&self, broker: BrokerId, request: &R) -> Result<R::Response, Error> {
        self.send_at_most(broker, request, i16::MAX).await
    }

    /// Like [`Client::send`], for a request that versions after `version_max` lay out differently.
    pub async fn send_at_most<R: Request>(
        &self,
        broker: BrokerId,
        request: &R,
        version_max: i16,
    ) -> Result<R::Response, Error> {
        self.send_to(&self.address_of(broker).await?, request, version_max).await
    }

    /// Sends a request, once, to a broker that has just shown itself to be answering.
    pub async fn send_any<R: Request>(&self, request: &R) -> Result<R::Response, Error> {
        self.send_to(&self.any_address().await?, request, i16::MAX).await
    }

    /// Sends a request, once, to an address that the cluster need not list.
    pub async fn send_to<R: Request>(
        &self,
        address: &Address,
        request: &R,
        version_max: i16,
    ) -> Result<R::Response, Error> {
        let limit = self.config().request_timeout.saturating_add(GRACE);
        let mut connection = self.borrow(address).await?;
        let pending = connection.write(request, version_max, limit).await?;
        let response = connection.read::<R>(pending, limit).await?;
        self.give_back(connection);
        Ok(response)
    }

    pub(crate) async fn borrow(&self, address: &Address) -> Result<Connection, Error> {
        *self.0.borrowed.lock() += 1;
        loop {
            let idle = self.0.idle.lock().get_mut(address).and_then(Vec::pop);
            let Some(mut connection) = idle else {
                return Connection::open(self.host(), address, self.config(), &self.0.security).await;
            };
            if !connection.is_closed() && self.keep_logged_in(&mut connection).await {
                return Ok(connection);
            }
        }
    }

    /// False if its login is running out and could not be renewed.
    async fn keep_logged_in(&self, connection: &mut Connection) -> bool {
        let due =
            self.0.security.sasl.as_ref().filter(|_| connection.renew_at.is_some_and(|at| self.host().now() >= at));
        let Some(sasl) = due else { return true };
        login::log_in(connection, sasl, self.host(), self.config().connect_timeout).await.is_ok()
    }

    pub(crate) fn give_back(&self, connection: Connection) {
        *self.0.borrowed.lock() -= 1;
        let mut idle = self.0.idle.lock();
        let idle = idle.entry(connection.address().clone()).or_default();
        if idle.len() < IDLE_CONNECTIONS_MAX {
            idle.push(connection);
        }
    }

    /// How many exchanges have had no answer. A broker may yet carry out their requests.
    pub(crate) fn unanswered(&self) -> u64 {
        *self.0.borrowed.lock()
    }

    pub(crate) async fn address_of(&self, broker: BrokerId) -> Result<Address, Error> {
        let known = || self.0.directory.lock().brokers.get(&broker).cloned();
        if known().is_none() {
            self.any_address().await?;
        }
        let code = ResponseError::BrokerNotAvailable.code();
        known().ok_or_else(|| Error::Kafka { code, message: format!("The cluster lists no broker {broker}.") })
    }

    async fn any_address(&self) -> Result<Address, Error> {
        Ok(self.first_metadata(&metadata::request(Some(&[]), false)).await?.0)
    }

    /// Asks another broker for metadata next time, in case this one is cut off and out of date.
    pub(crate) fn move_on(&self) {
        let candidates = &mut self.0.directory.lock().candidates;
        if !candidates.is_empty() {
            candidates.rotate_left(1);
        }
    }

    pub(crate) async fn back_off(&self) {
        self.move_on();
        self.host().sleep(self.config().retry_backoff).await;
    }

    /// The first answer, and who gave it. A paused broker accepts connections, so none is waited out.
    async fn first_metadata(&self, request: &MetadataRequest) -> Result<(Address, Metadata), Error> {
        let mut candidates = self.0.directory.lock().candidates.clone().into_iter();
        let mut asked = FuturesUnordered::new();
        let mut attempts = Vec::new();
        loop {
            if let Some(address) = candidates.next() {
                asked.push(async move { (self.send_to(&address, request, i16::MAX).await, address) });
            }
            let answer = match candidates.len() {
                0 => Ok(asked.next().await),
                _ => self.host().timeout(PATIENCE, asked.next()).await,
            };
            match answer {
                Ok(Some((Ok(response), address))) => {
                    let metadata = Metadata::from_response(response);
                    self.0.directory.lock().learn(&address, &metadata.brokers);
                    return Ok((address, metadata));
                }
                Ok(Some((Err(Error::Network { cause, .. }), address))) => attempts.push((address, cause)),
                Ok(Some((Err(Error::Protocol { cause, .. }), address))) => {
                    attempts.push((address, format!("not Kafka's plaintext protocol, as {cause}")));
                }
                Ok(Some((Err(error), _))) if error.is_of_login() => return Err(error),
                Ok(Some((Err(error), address))) => attempts.push((address, error.to_string())),
                Ok(None) => return Err(Error::Unreachable(attempts)),
                Err(_still_waiting) => {}
            }
        }
    }

    /// Repeats `attempt` while it fails in a way that passes, up to the API timeout.
    ///
    /// A missing topic or a cluster that is down is reported at once: waiting seldom cures either.
    pub(crate) async fn retry<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let (host, config) = (self.host(), self.config());
        let mut last = Error::from(ResponseError::RequestTimedOut);
        let attempts = async {
            loop {
                match attempt().await {
                    Err(error @ Error::Unreachable(_)) => return Err(error),
                    Err(error) if error.is_retriable() && !error.is(ResponseError::UnknownTopicOrPartition) => {
                        last = error;
                    }
                    done => return done,
                }
                self.back_off().await;
            }
        };
        let outcome = host.timeout(config.api_timeout, attempts).await;
        outcome.unwrap_or_else(|_| Err(last.timed_out(config.api_timeout)))
    }

    fn request_timeout_ms(&self) -> i32 {
        millis(self.config().request_timeout)
    }
}

impl Directory {
    fn learn(&mut self, answered: &Address, brokers: &[Broker]) {
        for broker in brokers {
            self.brokers.insert(broker.id, broker.address.clone());
            if !self.candidates.contains(&broker.address) {
                self.candidates.push(broker.address.clone());
            }
        }
        let place = self.candidates.iter().position(|address| address == answered);
        self.candidates.rotate_left(place.unwrap_or(0));
    }
}

pub(crate) fn topic_name(name: &str) -> TopicName {
    TopicName(name.to_owned().into())
}

pub(crate) fn millis(duration: Duration) -> i32 {
    duration.as_millis().try_into().unwrap_or(i32::MAX)
}
