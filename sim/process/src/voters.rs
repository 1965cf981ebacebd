//! The list of controllers, as Kafka's `controller.quorum.voters` has it.

use std::collections::BTreeMap;

use tercet_api::Error;
use tercet_host::Address;
use tercet_ids::ControllerId;

use super::token;

pub type Voters = BTreeMap<ControllerId, Address>;

pub fn parse(text: &str) -> Result<Voters, String> {
    let mut voters = Voters::new();
    for voter in text.split(',') {
        let parts = voter.trim().split_once('@');
        let parts = parts.and_then(|(id, address)| Some((ControllerId::from_wire(id.parse().ok()?)?, address)));
        let (id, address) = parts.ok_or_else(|| format!("write ID@HOST:PORT for each controller, not {voter:?}"))?;
        let address = address.parse::<Address>().map_err(|error| error.to_string())?;
        if address.port == 0 || address.host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_unspecified()) {
            return Err(format!("nobody can connect to {address}; give the controller's own host and port"));
        }
        if voters.values().any(|other| *other == address) || voters.insert(id, address).is_some() {
            return Err(format!("{voter} repeats an id or an address"));
        }
    }
    Ok(voters)
}

pub fn span_hosts(voters: &Voters) -> bool {
    !voters.values().all(Address::is_loopback)
}

/// Whoever can call a node can change the cluster, so beyond loopback that takes a token.
pub fn token_for(voters: &Voters) -> Result<Option<String>, Error> {
    span_hosts(voters).then(|| token::required_for("nodes beyond loopback")).transpose()
}
