//! Accepts clients, and owns their connections.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::select_all;
use futures_util::stream::FuturesUnordered;
use tercet_host::net::Listener;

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

/// What all connections use.
pub(super) struct Shared {
    pub broker: Arc<Broker>,
    pub auto_creation: Arc<AutoCreation>,
    pub refusals: Refusals,
    /// Of answers that their clients have not taken yet.
    pub unsent_bytes: AtomicUsize,
}

/// Each with its name, which the main one lacks.
type Listeners = Vec<(Option<String>, Box<dyn Listener>)>;

pub(crate) async fn listen(broker: &Broker) -> Result<Listeners, Error> {
    let others = broker.config.other_listeners.iter().map(|(name, endpoint)| (Some(name.clone()), endpoint));
    let mut listeners = Vec::new();
    for (name, endpoint) in Vec::from_iter([(None, &broker.config.client)].into_iter().chain(others)) {
        let listener = broker.host.network().listen(&endpoint.listen).await;
        listeners.push((name, listener.map_err(|source| Error::Listen { address: endpoint.listen.clone(), source })?));
    }
    Ok(listeners)
}

/// Serves clients until dropped, which closes every connection.
pub(crate) async fn serve(broker: Arc<Broker>, mut listeners: Listeners) {
    let refusals = Refusals::new(&broker.host, &broker.events);
    let shared =
        Arc::new(Shared { broker: broker.clone(), auto_creation: Arc::default(), refusals, unsent_bytes: 0.into() });
    let mut connections = FuturesUnordered::new();
    loop {
        let accepting = select_all(Vec::from_iter(listeners.iter_mut().map(|(_, listener)| listener.accept())));
        let (accepted, index) = tokio::select! {
            biased;
            Some(_) = connections.next() => continue,
            (accepted, index, _) = accepting => (accepted, index),
        };
        let limit = broker.settings().max_connections.min(CONNECTIONS_MAX);
        let descriptors = broker.host.disk().descriptors();
        match accepted {
            Ok((_, peer)) if connections.len() >= limit => {
                shared.refusals.report(peer.to_string(), &Refusal::TooManyConnections { limit });
            }
            Ok((_, peer)) if connections.len() >= descriptors.clients_max() => {
                shared.refusals.report(peer.to_string(), &Refusal::OutOfDescriptors(descriptors));
            }
            Ok((stream, peer)) => {
                let session = Session::new(&broker, listeners[index].0.clone(), peer);
                connections.push(broker.host.spawn_owned(Connection::new(shared.clone(), stream, session).run()));
            }
            Err(error) => {
                tracing::warn!(%error, open = connections.len(), "cannot accept a client");
                broker.host.sleep(ACCEPT_BACKOFF).await;
            }
        }
    }
}
