//! Kafka's `listeners` and `listener.security.protocol.map`.

use tercet_security::Protocol;

pub const LISTENERS: &str = "listeners";
pub const PROTOCOL_MAP: &str = "listener.security.protocol.map";

/// Each one's name and `HOST:PORT`, where the host may be empty.
pub fn split(text: &str) -> Result<Vec<(String, &str)>, String> {
    let mut listeners: Vec<(String, &str)> = Vec::new();
    for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        let (name, address) = item.split_once("://").ok_or("write NAME://HOST:PORT, as in PLAINTEXT://:9092")?;
        let name = name.to_uppercase();
        if listeners.iter().any(|(other, _)| *other == name) {
            return Err(format!("{name} is there twice; give each listener a name of its own"));
        }
        listeners.push((name, address));
    }
    Ok(listeners)
}

/// A listener that `map` leaves out has the protocol that it is named after.
pub fn protocol_of(name: &str, map: &str) -> Result<Protocol, String> {
    let mapped = map
        .split(',')
        .filter_map(|pair| pair.split_once(':'))
        .find(|(other, _)| other.trim().eq_ignore_ascii_case(name));
    match mapped.map_or(name, |(_, protocol)| protocol.trim()).parse() {
        Ok(protocol) => Ok(protocol),
        // A name that promises security must not end up without it.
        Err(_) if mapped.is_none() && !["SSL", "TLS", "SASL", "SECUR"].iter().any(|it| name.contains(it)) => {
            Ok(Protocol::Plaintext)
        }
        Err(_) => {
            Err(format!("listener {name} has no known protocol; in {PROTOCOL_MAP}, give it {}", Protocol::CHOICES))
        }
    }
}

/// One of the listeners that every broker of a supervisor has.
pub(super) struct Shared {
    pub name: String,
    pub protocol: Protocol,
    /// The first broker's, which the others follow. 0 is any.
    pub port: u16,
}

pub(super) fn shared(listeners: &str, map: &str) -> Result<Vec<Shared>, String> {
    let read = |(name, address): (String, &str)| {
        let port = address.trim_start_matches("localhost").strip_prefix(':').and_then(|port| port.parse().ok());
        let port = port
            .ok_or_else(|| format!("write {name}://:PORT, with the first broker's port; --listen gives the address"))?;
        // Anyone could come in by it, so that must have been said.
        if name.parse::<Protocol>().is_err()
            && !map.split(',').any(|it| it.trim().to_uppercase().starts_with(&format!("{name}:")))
        {
            return Err(format!("{name} has no protocol; add --set {PROTOCOL_MAP}={name}:PROTOCOL"));
        }
        Ok(Shared { protocol: protocol_of(&name, map)?, name, port })
    };
    let all: Result<Vec<_>, _> = split(listeners).and_then(|all| all.into_iter().map(read).collect());
    all.and_then(|all| if all.is_empty() { Err("name at least one".to_owned()) } else { Ok(all) })
        .map_err(|problem| format!("{LISTENERS}: {problem}"))
}
