//! What a broker knows of one connection's client, from one request to the next.

use parking_lot::Mutex;
use tercet_host::sync::Watch;
use tercet_host::{Address, Instant};
use tercet_proto::metadata::Registration;

use crate::broker::Broker;
use crate::tracer::ConnectionTrace;

/// A client chooses its id, and a long one would stay in memory with each connection.
const CLIENT_ID_BYTES_MAX: usize = 256;

pub(super) struct Session {
    pub peer: Address,
    pub listener: ListenerContext,
    /// From the latest request.
    client_id: String,
    /// Set once the client is known to have closed the connection.
    pub client_gone: Watch<bool>,
    /// Set while its request waits for something other than the answer.
    pub is_at_work: Watch<bool>,
    /// Set by a response that throttles the client.
    pub muted: Mutex<Option<Muted>>,
    pub trace: ConnectionTrace,
}

/// The next request is not read until then, or until the rule is healed.
pub(super) struct Muted {
    pub rule: u64,
    pub until: Instant,
}

/// Where a client connected, which decides the addresses that it is told.
pub(super) struct ListenerContext {
    /// `None` for the main listener.
    name: Option<String>,
    /// The brokers' machine, as the client's network reaches it.
    host: Option<String>,
}

impl Session {
    pub fn new(broker: &Broker, listener: Option<String>, peer: Address) -> Self {
        let host = broker.config.adapts_address.then(|| broker.host.network().own_ip_for(&peer)).flatten();
        let listener = ListenerContext { name: listener, host };
        Self {
            trace: broker.tracer.connected(peer.host.clone()),
            peer,
            listener,
            client_id: String::new(),
            client_gone: Watch::new(false),
            is_at_work: Watch::new(false),
            muted: Mutex::new(None),
        }
    }

    /// Returns once the client has gone, and all that is left of its request is to answer it.
    pub async fn nobody_waits(&self) {
        self.client_gone.wait_for(|gone| *gone).await;
        self.is_at_work.wait_for(|is_at_work| !is_at_work).await;
    }

    pub fn note_client_id(&mut self, id: &str) {
        self.client_id.clear();
        self.client_id.push_str(&id[..id.floor_char_boundary(CLIENT_ID_BYTES_MAX)]);
    }

    pub fn client_id(&self) -> &str {
        &self.client_id
    }

    /// Escaped, since events are printed on terminals.
    pub fn client(&self) -> String {
        match self.client_id.as_str() {
            "" => self.peer.to_string(),
            id => format!("{} at {}", id.escape_debug(), self.peer),
        }
    }
}

impl ListenerContext {
    pub fn address_of(&self, broker: &Registration) -> Address {
        let named = self.name.as_ref().and_then(|name| broker.other_addresses.get(name));
        let Address { host, port } = named.unwrap_or(&broker.client_address);
        Address::new(self.host.as_ref().unwrap_or(host), *port)
    }
}
