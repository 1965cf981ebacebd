//! Finding the coordinator of a group or a transactional id, and following it when it moves.

use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::ResponseError::{self, ConcurrentTransactions, UnstableOffsetCommit};
use kafka_protocol::messages::{FindCoordinatorRequest, GroupId, TransactionalId};
use kafka_protocol::protocol::{Request, StrBytes};
use parking_lot::Mutex;
use tercet_host::Address;
use tercet_ids::BrokerId;

use super::{Broker, Client};
use crate::Error;

/// The last version of FindCoordinator that asks about one group.
const FIND_VERSION_MAX: i16 = 3;
/// How often to check, while an answer is awaited, that the broker is still the coordinator.
const RECHECK: Duration = Duration::from_secs(1);

/// Whichever broker coordinates one group or transactional id. Clones share what they learn.
#[derive(Clone)]
pub(crate) struct Coordinator {
    pub client: Client,
    key: StrBytes,
    is_for_transactions: bool,
    known: Arc<Mutex<Option<Broker>>>,
}

impl Coordinator {
    pub fn new(client: &Client, group: &str) -> Self {
        Self { client: client.clone(), key: group.to_owned().into(), is_for_transactions: false, known: Arc::default() }
    }

    pub fn of_transaction(client: &Client, transactional_id: &str) -> Self {
        Self { is_for_transactions: true, ..Self::new(client, transactional_id) }
    }

    pub fn group(&self) -> GroupId {
        GroupId(self.key.clone())
    }

    pub fn transactional_id(&self) -> TransactionalId {
        TransactionalId(self.key.clone())
    }

    /// For a coordinator that has just been looked up.
    pub fn at(client: &Client, group: &str, broker: Broker) -> Self {
        Self { known: Arc::new(Mutex::new(Some(broker))), ..Self::new(client, group) }
    }

    /// As [`Coordinator::ask_once`], until it succeeds or the API timeout passes.
    pub async fn ask<R: Request, T>(
        &self,
        request: &R,
        version_max: i16,
        read: impl Fn(R::Response, &Broker) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.client.retry(|| self.ask_once(request, version_max, &read)).await
    }

    /// Sends a request and has `read` judge the response. After a passing failure the coordinator is looked up anew.
    pub async fn ask_once<R: Request, T>(
        &self,
        request: &R,
        version_max: i16,
        read: impl Fn(R::Response, &Broker) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let known = self.known.lock().clone();
        let broker = match known {
            Some(broker) => broker,
            None => self.find().await?,
        };
        let outcome = tokio::select! {
            biased;
            response = self.client.send_to(&broker.address, request, version_max) => {
                response.and_then(|response| read(response, &broker))
            }
            () = self.moved_from(broker.id) => Err(ResponseError::NotCoordinator.into()),
        };
        let is_busy = |error: &Error| error.is(ConcurrentTransactions) || error.is(UnstableOffsetCommit);
        let is_lost = outcome.as_ref().is_err_and(|error| error.is_retriable() && !is_busy(error));
        *self.known.lock() = (!is_lost).then_some(broker);
        outcome
    }

    /// A join may rightly take minutes, so no timeout can tell a paused coordinator from a waiting one.
    async fn moved_from(&self, old: BrokerId) {
        loop {
            self.client.host().sleep(RECHECK).await;
            if self.find().await.is_ok_and(|found| found.id != old) {
                return;
            }
            self.client.move_on();
        }
    }

    async fn find(&self) -> Result<Broker, Error> {
        let request =
            FindCoordinatorRequest::default().with_key(self.key.clone()).with_key_type(self.is_for_transactions.into());
        let found = self.client.send_to(&self.client.any_address().await?, &request, FIND_VERSION_MAX).await?;
        Error::check(found.error_code, found.error_message.as_deref())?;
        broker(found.node_id.0, &found.host, found.port)
    }
}

/// The broker that an answer to FindCoordinator names.
pub(super) fn broker(id: i32, host: &str, port: i32) -> Result<Broker, Error> {
    let port = port.try_into().map_err(|_| ResponseError::CoordinatorNotAvailable)?;
    Ok(Broker { id: BrokerId(id), address: Address::new(host, port) })
}
