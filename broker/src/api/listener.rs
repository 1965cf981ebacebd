//! Accepts clients, and owns their connections.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use futures_util::future::select_all;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tercet_host::Address;
use tercet_host::net::Listener;
use tercet_security::quota::{Entity, Limit, QuotaKey};
use tokio::sync::Semaphore;

use super::auto_creation::AutoCreation;
use super::connection::Connection;
use super::refusal::{Refusal, Refusals};
use super::session::Session;
use crate::Error;
use crate::broker::Broker;

/// Whatever `max.connections` says, which is unlimited by default.
const CONNECTIONS_MAX: usize = 10_000;
/// Accepting fails when file descriptors run out, and would fail again at once.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);
/// How many connections may be sending a large frame before they have logged in.
const LARGE_LOGINS_MAX: usize = 16;

/// What all connections use.
pub(super) struct Shared {
    pub broker: Arc<Broker>,
    pub auto_creation: Arc<AutoCreation>,
    pub refusals: Refusals,
    /// Of answers that their clients have not taken yet.
    pub unsent_bytes: AtomicUsize,
    pub large_logins: Semaphore,
}

type Listeners = Vec<(String, Box<dyn Listener>)>;

pub(crate) async fn listen(broker: &Broker) -> Result<Listeners, Error> {
    let mut listeners = Vec::new();
    for (name, endpoint) in Vec::from_iter(broker.config.listeners()) {
        let listener = broker.host.network().listen(&endpoint.listen).await;
        listeners.push((
            name.clone(),
            listener.map_err(|source| Error::Listen { address: endpoint.listen.clone(), source })?,
        ));
    }
    Ok(listeners)
}

/// Serves clients until dropped, which closes every connection.
pub(crate) async fn serve(broker: Arc<Broker>, mut listeners: Listeners) {
    let shared = Arc::new(Shared {
        broker: broker.clone(),
        auto_creation: Arc::default(),
        refusals: Refusals::new(&broker.host, &broker.events),
        unsent_bytes: 0.into(),
        large_logins: Semaphore::new(LARGE_LOGINS_MAX),
    });
    let (mut connections, mut by_address) = (FuturesUnordered::new(), BTreeMap::<String, usize>::new());
    loop {
        let accepting = select_all(Vec::from_iter(listeners.iter_mut().map(|(_, listener)| listener.accept())));
        let (accepted, index) = tokio::select! {
            biased;
            Some(address) = connections.next() => {
                if let Entry::Occupied(mut open) = by_address.entry(address) {
                    *open.get_mut() -= 1;
                    (*open.get() == 0).then(|| open.remove());
                }
                continue;
            }
            (accepted, index, _) = accepting => (accepted, index),
        };
        let (stream, peer) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, open = connections.len(), "cannot accept a client");
                broker.host.sleep(ACCEPT_BACKOFF).await;
                continue;
            }
        };
        if let Some(refusal) =
            excess(&broker, &peer, connections.len(), by_address.get(&peer.host).copied().unwrap_or(0))
        {
            shared.refusals.report_of(peer.to_string(), &refusal);
            continue;
        }
        let address = peer.host.clone();
        *by_address.entry(address.clone()).or_default() += 1;
        let task = match address_throttle(&broker, &peer) {
            Some((wait, refusal)) => {
                shared.refusals.report_of(peer.to_string(), &refusal);
                let host = broker.host.clone();
                broker.host.spawn_owned(async move {
                    host.sleep(wait).await;
                    drop(stream);
                })
            }
            None => {
                let session = Session::new(&broker, listeners[index].0.clone(), peer);
                broker.host.spawn_owned(Connection::run(shared.clone(), stream, session))
            }
        };
        connections.push(task.map(|_| address));
        if let Some(rate) = broker.settings().security.connection_rate_max {
            broker.host.sleep(count_connection(&broker, &Limit { rate, pool: Entity::default() }, false)).await;
        }
    }
}

fn excess(broker: &Broker, peer: &Address, open: usize, open_from_peer: usize) -> Option<Refusal> {
    let (settings, descriptors) = (broker.settings(), broker.host.disk().descriptors());
    let (limit, security) = (settings.max_connections.min(CONNECTIONS_MAX), &settings.security);
    if open >= limit {
        Some(Refusal::TooManyConnections { limit })
    } else if open >= descriptors.clients_max() {
        Some(Refusal::OutOfDescriptors(descriptors))
    } else {
        let limit = security.connections_max_by_ip.get(&peer.host).unwrap_or(&security.connections_per_ip_max);
        let reason =
            || format!("its address already has {limit} connections, which is its limit (max.connections.per.ip)");
        (open_from_peer >= *limit).then(|| Refusal::ConnectionQuota(reason()))
    }
}

/// As in Kafka, a connection beyond its address's quota is held for a while, unread, and then closed.
fn address_throttle(broker: &Broker, peer: &Address) -> Option<(Duration, Refusal)> {
    let limit = broker.image().security.quotas.of_address(&peer.host)?;
    let wait = Some(count_connection(broker, &limit, true)).filter(|it| !it.is_zero())?;
    Some((
        wait,
        Refusal::ConnectionQuota(format!("its address is over its quota, connection_creation_rate={}", limit.rate)),
    ))
}

fn count_connection(broker: &Broker, limit: &Limit, is_optional: bool) -> Duration {
    let (window, now) = (broker.settings().security.quota_window, broker.host.now());
    broker
        .usage
        .lock()
        .charge((QuotaKey::ConnectionCreationRate, limit), 1.0, is_optional, window, now)
        .min(window.sample)
}
