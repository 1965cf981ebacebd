//! What a tool is given to work with.

use std::collections::BTreeMap;

use tercet_host::{Address, Host};
use tercet_ids::BrokerId;

use crate::Console;

#[derive(Clone)]
pub struct ToolContext {
    pub host: Host,
    pub console: Console,
    /// The default for `--bootstrap-server`. May be empty.
    pub bootstrap: Vec<Address>,
    pub address_map: AddressMap,
}

/// Turns the host names of tutorials into real addresses: `kafka-1`, `kafka1`, `broker-1` and `broker1`
/// all mean broker 1, on any port. The default map changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AddressMap(BTreeMap<BrokerId, Address>);

impl AddressMap {
    pub fn resolve(&self, address: Address) -> Address {
        let number = ["kafka", "broker"].iter().find_map(|name| address.host.strip_prefix(name));
        let id = number.and_then(|number| number.strip_prefix('-').unwrap_or(number).parse().ok());
        id.and_then(|id| self.0.get(&id)).cloned().unwrap_or(address)
    }
}

impl FromIterator<(BrokerId, Address)> for AddressMap {
    fn from_iter<I: IntoIterator<Item = (BrokerId, Address)>>(brokers: I) -> Self {
        Self(brokers.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tutorial_names_of_known_brokers_change() {
        let map = AddressMap::from_iter([(BrokerId(1), Address::new("localhost", 7))]);
        let resolve = |text: &str| map.resolve(text.parse().unwrap()).to_string();
        for name in ["kafka-1:29092", "broker-1:9092", "kafka1:1"] {
            assert_eq!(resolve(name), "localhost:7");
        }
        for name in ["kafka-2:9092", "kafka-1.example.com:9092", "localhost:9092"] {
            assert_eq!(resolve(name), name);
        }
    }
}
