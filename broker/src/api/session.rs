//! What a broker knows of one connection's client, from one request to the next.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tercet_host::Address;
use tercet_host::sync::Watch;
use tercet_proto::metadata::Registration;

use super::login::Login;
use crate::broker::Broker;
use crate::security::ListenerSecurity;
use crate::tracer::ConnectionTrace;

/// A client chooses its id, and a long one would stay in memory with each connection.
const CLIENT_ID_BYTES_MAX: usize = 256;

pub(super) struct Session {
    pub peer: Address,
    /// As the trace of each request has it.
    pub peer_text: String,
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
    pub login: Mutex<Login>,
}

/// After the response, the next request is not read for so long, or until the fault is healed.
#[derive(Clone, Copy)]
pub(super) struct Muted {
    pub fault: Option<u64>,
    pub time: Duration,
}

/// Where a client connected, which decides the addresses that it is told.
pub(super) struct ListenerContext {
    name: String,
    /// As it was when the client connected.
    pub security: Arc<ListenerSecurity>,
    /// The brokers' machine, as the client's network reaches it.
    host: Option<String>,
}

impl Session {
    pub fn new(broker: &Broker, listener: String, peer: Address) -> Self {
        let host = broker.config.adapts_address.then(|| broker.host.network().own_ip_for(&peer)).flatten();
        let listener = ListenerContext { security: broker.listeners.current(broker, &listener), name: listener, host };
        Self {
            trace: broker.tracer.connected(peer.host.clone()),
            login: Mutex::new(Login::new(&listener.security)),
            peer_text: peer.to_string(),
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

    pub fn principal(&self) -> Arc<str> {
        self.login.lock().principal.clone()
    }

    /// The principal without its type.
    pub fn user(&self) -> String {
        self.principal().split_once(':').map(|(_, name)| name.to_owned()).unwrap_or_default()
    }

    /// The longest counts.
    pub fn mute(&self, muted: Muted) {
        let slot = &mut *self.muted.lock();
        *slot = slot.filter(|it| it.time >= muted.time).or(Some(muted));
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
        let named = broker.other_addresses.get(&self.name);
        let Address { host, port } = named.unwrap_or(&broker.client_address);
        Address::new(self.host.as_ref().unwrap_or(host), *port)
    }
}
