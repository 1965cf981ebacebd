//! Kafka's `listeners` and `advertised.listeners`.

use std::net::{IpAddr, TcpListener};

use tercet_api::Error;
use tercet_host::Address;

use super::given::Given;

pub(super) struct Listener {
    pub name: String,
    pub listen: Address,
    pub advertise: Option<Address>,
}

/// Those for clients, with the main one first, and those for controllers.
pub(super) fn read(given: &Given) -> Result<(Vec<Listener>, Vec<Listener>), Error> {
    let advertised = given.get("advertised.listeners", parse)?.unwrap_or_default();
    let mut all = Vec::new();
    for (name, listen) in given.get("listeners", parse)?.unwrap_or_else(|| bound_for(&advertised)) {
        require_plaintext(given, &name)?;
        let advertise = advertised.iter().find(|(other, _)| *other == name).map(|(_, address)| address.clone());
        all.push(Listener { name, listen, advertise });
    }
    let mut names = given.list("controller.listener.names");
    names.push("CONTROLLER");
    let is_controllers = |name: &str| names.iter().any(|other| other.eq_ignore_ascii_case(name));
    if let Some((name, _)) =
        advertised.iter().find(|(name, _)| !is_controllers(name) && all.iter().all(|it| it.name != *name))
    {
        return Err(Error::invalid(format!("advertised.listeners has {name}, but listeners does not; add it there")));
    }
    let main = given.list("inter.broker.listener.name");
    all.sort_by_key(|listener| !main.iter().any(|name| name.eq_ignore_ascii_case(&listener.name)));
    Ok(all.into_iter().partition(|listener| !is_controllers(&listener.name)))
}

pub(super) fn is_wildcard(address: &Address) -> bool {
    address.host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified())
}

/// Every address of this machine, as for Java. A socket on `::` takes IPv4 too, unless the system is set otherwise.
fn wildcard() -> &'static str {
    let probe = TcpListener::bind("[::]:0");
    let port = probe.as_ref().ok().and_then(|probe| probe.local_addr().ok()).map(|address| address.port());
    if port.is_some_and(|port| TcpListener::bind(("0.0.0.0", port)).is_err()) { "::" } else { "0.0.0.0" }
}

fn bound_for(advertised: &[(String, Address)]) -> Vec<(String, Address)> {
    advertised.iter().map(|(name, address)| (name.clone(), Address::new(wildcard(), address.port))).collect()
}

fn parse(text: &str) -> Result<Vec<(String, Address)>, String> {
    let mut listeners: Vec<(String, Address)> = Vec::new();
    for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        let (name, address) = item.split_once("://").ok_or("write NAME://HOST:PORT, as in PLAINTEXT://:9092")?;
        let port = address.strip_prefix(':').and_then(|port| port.parse().ok());
        let address = port.map_or_else(|| address.parse::<Address>(), |port| Ok(Address::new(wildcard(), port)));
        let name = name.to_uppercase();
        if listeners.iter().any(|(other, _)| *other == name) {
            return Err(format!("{name} is there twice; give each listener a name of its own"));
        }
        listeners.push((name, address.map_err(|error| error.to_string())?));
    }
    Ok(listeners)
}

fn require_plaintext(given: &Given, name: &str) -> Result<(), Error> {
    let mapped = given.list("listener.security.protocol.map").into_iter().filter_map(|pair| pair.split_once(':'));
    let protocol = mapped.into_iter().find(|(other, _)| other.trim().eq_ignore_ascii_case(name));
    match protocol.map_or(name, |(_, protocol)| protocol.trim()).to_uppercase().as_str() {
        protocol @ ("SSL" | "SASL_SSL" | "SASL_PLAINTEXT") => {
            Err(Error::invalid(format!("listener {name} is {protocol}, but TLS and SASL are not built; use PLAINTEXT")))
        }
        _ => Ok(()),
    }
}
