//! Kafka's `listeners` and `advertised.listeners`.

use std::net::{IpAddr, TcpListener};

use tercet_api::Error;
use tercet_host::Address;
use tercet_process::listeners::{PROTOCOL_MAP, protocol_of, split};
use tercet_security::Protocol;

use super::given::Given;

pub(super) struct Listener {
    pub name: String,
    pub protocol: Protocol,
    pub listen: Address,
    pub advertise: Option<Address>,
}

/// Those for clients, with the main one first, and those for controllers.
pub(super) fn read(given: &Given) -> Result<(Vec<Listener>, Vec<Listener>), Error> {
    let advertised = given.get("advertised.listeners", parse)?.unwrap_or_default();
    let mut all = Vec::new();
    for (name, listen) in given.get("listeners", parse)?.unwrap_or_else(|| bound_for(&advertised)) {
        let protocol = protocol_of(&name, &given.list(PROTOCOL_MAP).join(",")).map_err(Error::invalid)?;
        let advertise = advertised.iter().find(|(other, _)| *other == name).map(|(_, address)| address.clone());
        all.push(Listener { name, protocol, listen, advertise });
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
    let read = |(name, address): (String, &str)| {
        let port = address.strip_prefix(':').and_then(|port| port.parse().ok());
        let address = port.map_or_else(|| address.parse::<Address>(), |port| Ok(Address::new(wildcard(), port)));
        Ok((name, address.map_err(|error| error.to_string())?))
    };
    split(text)?.into_iter().map(read).collect()
}
