//! What a tool is given to work with.

use std::collections::BTreeMap;

use tercet_host::{Address, Host};
use tercet_ids::BrokerId;
use tercet_security::ClientSecurity;

use crate::Console;

#[derive(Clone)]
pub struct ToolContext {
    pub host: Host,
    pub console: Console,
    /// The default for `--bootstrap-server`. May be empty.
    pub bootstrap: Vec<Address>,
    pub address_map: AddressMap,
    pub login: Login,
}

/// How a tool gets into its own cluster unless it is given security settings. It is shown to no other.
#[derive(Clone, Default)]
pub struct Login {
    pub security: ClientSecurity,
    pub brokers: Vec<Address>,
}

impl Login {
    pub(super) fn towards(&self, bootstrap: &[Address]) -> ClientSecurity {
        let is_own = |address: &Address| self.brokers.iter().any(|known| is_same(known, address));
        if bootstrap.iter().all(is_own) { self.security.clone() } else { ClientSecurity::default() }
    }
}

fn is_local(address: &Address) -> bool {
    ["localhost", "127.0.0.1", "::1"].contains(&address.host.as_str())
}

fn is_same(left: &Address, right: &Address) -> bool {
    left.port == right.port && (left.host == right.host || is_local(left) && is_local(right))
}

/// Turns the host names of tutorials into real addresses: `kafka-1`, `kafka1`, `broker-1` and `broker1`
/// all mean broker 1, on any port. The default map changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AddressMap {
    brokers: BTreeMap<BrokerId, Address>,
    here: Option<BrokerId>,
}

impl AddressMap {
    /// For the terminal: `localhost:9092` means this broker, and an address that means no broker is refused.
    #[must_use]
    pub fn standing_on(self, broker: BrokerId) -> Self {
        Self { here: Some(broker), ..self }
    }

    pub fn resolve(&self, address: Address) -> Result<Address, String> {
        let number = ["kafka", "broker"].iter().find_map(|name| address.host.strip_prefix(name));
        let id = number.and_then(|number| number.strip_prefix('-').unwrap_or(number).parse().ok());
        let named = id.and_then(|id| self.brokers.get(&id));
        let Some(here) = self.here else { return Ok(named.cloned().unwrap_or(address)) };
        let own = self.brokers.get(&here).filter(|_| is_local(&address) && address.port == 9092);
        named.or(own).or_else(|| self.brokers.values().find(|known| is_same(known, &address))).cloned().ok_or_else(
            || {
                format!(
                    "{address} is not a broker of this cluster, and the terminal connects to nothing else; \
                 use localhost:9092 or a name that `hosts` lists"
                )
            },
        )
    }
}

impl FromIterator<(BrokerId, Address)> for AddressMap {
    fn from_iter<I: IntoIterator<Item = (BrokerId, Address)>>(brokers: I) -> Self {
        Self { brokers: brokers.into_iter().collect(), here: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tutorial_names_of_known_brokers_change() {
        let map = AddressMap::from_iter([(BrokerId(1), Address::new("localhost", 7))]);
        let resolve = |text: &str| map.resolve(text.parse().unwrap()).unwrap().to_string();
        for name in ["kafka-1:29092", "broker-1:9092", "kafka1:1"] {
            assert_eq!(resolve(name), "localhost:7");
        }
        for name in ["kafka-2:9092", "kafka-1.example.com:9092", "localhost:9092"] {
            assert_eq!(resolve(name), name);
        }
    }
}
