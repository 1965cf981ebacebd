//! Where a client connected from, which decides the addresses that it is told.

use tercet_host::Address;
use tercet_proto::metadata::Registration;

use crate::broker::Broker;

pub(super) struct Vantage {
    /// `None` for the main one.
    listener: Option<String>,
    /// The brokers' machine, as a neighbour reaches it.
    host: Option<String>,
}

impl Vantage {
    pub fn new(broker: &Broker, listener: Option<String>, peer: &Address) -> Self {
        Self { listener, host: broker.config.adapts_address.then(|| broker.host.network().own_ip_for(peer)).flatten() }
    }

    pub fn address_of(&self, broker: &Registration) -> Address {
        let named = self.listener.as_ref().and_then(|name| broker.other_addresses.get(name));
        let Address { host, port } = named.unwrap_or(&broker.client_address);
        Address::new(self.host.as_ref().unwrap_or(host), *port)
    }
}
