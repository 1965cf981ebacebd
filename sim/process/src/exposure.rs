//! How far a cluster can be reached.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use serde::{Deserialize, Serialize};
use tercet_api::{Error, Guard};
use tercet_host::Address;
use tercet_proto::launch::Endpoint;

use super::created::Record;
use super::{ClusterDir, token};

/// These last for one start, so that a plain `up` never opens a cluster to the network.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
pub(super) struct Exposure {
    /// The IP address for clients and the control API, such as 0.0.0.0; beyond loopback the API needs a token
    /// [default: loopback]
    #[arg(long, value_name = "ADDR", value_parser = listen_address)]
    pub listen: Option<IpAddr>,
    /// The name that all clients are told to use for the brokers [default: ADDR, or with 0.0.0.0 the address by
    /// which each one reaches this machine]
    #[arg(long, value_name = "HOST", value_parser = host_name)]
    pub advertise: Option<String>,
    /// One more name by which the control API may be called; may be repeated
    #[arg(long, value_name = "NAME", value_parser = host_name)]
    pub allow_host: Vec<String>,
    /// The control API speaks TLS, with a certificate from the CA in DIR/security/ca.pem
    #[arg(long)]
    #[serde(default)]
    pub control_tls: bool,
}

impl Exposure {
    /// The address at which this machine reaches what listens.
    pub(super) fn near_ip(&self) -> IpAddr {
        self.listen.filter(|ip| !ip.is_unspecified()).unwrap_or(Ipv4Addr::LOCALHOST.into())
    }

    pub(super) fn near(&self, port: u16) -> Address {
        Address::new(self.near_ip().to_string(), port)
    }

    /// By default on both loopback addresses, since a client's `localhost` may be either.
    pub(super) fn client_endpoint(&self, port: u16) -> Endpoint {
        let listen = self.listen.map_or_else(|| "localhost".to_owned(), |ip| ip.to_string());
        let advertise = self.advertise.as_ref().map_or_else(|| self.near(port), |host| Address::new(host, port));
        Endpoint::plain(Address::new(listen, port), advertise)
    }

    pub(super) fn url(&self, port: u16) -> String {
        format!("{}://{}", if self.control_tls { "https" } else { "http" }, self.near(port))
    }

    /// Every name and address by which this machine may be called, for a certificate.
    pub(super) fn hosts(&self) -> Vec<String> {
        let is_everywhere = self.listen.is_some_and(|ip| ip.is_unspecified());
        let addresses = if is_everywhere { tercet_host::live::own_ips() } else { vec![self.near_ip()] };
        let given =
            self.advertise.iter().chain(&self.allow_host).cloned().chain(addresses.iter().map(IpAddr::to_string));
        Vec::from_iter(BTreeSet::from_iter(
            ["localhost", "127.0.0.1", "::1"].map(String::from).into_iter().chain(given),
        ))
    }

    pub(super) fn is_beyond_loopback(&self) -> bool {
        self.listen.is_some_and(|ip| !ip.is_loopback())
    }

    /// Makes this start's token, if it needs one.
    pub(super) fn guard(&self, dir: &ClusterDir, record: &Record, is_secured: bool) -> Result<Guard, Error> {
        let names = self.listen.map(|_| self.near_ip().to_string()).into_iter().chain(self.advertise.clone());
        let token = (is_secured || self.is_beyond_loopback()).then(token::given_or_new).transpose()?;
        token.iter().try_for_each(|token| token::write(dir, record, token))?;
        Ok(Guard { names: names.chain(self.allow_host.clone()).collect(), token, has_tls: self.control_tls })
    }

    pub(super) fn read_token(&self, dir: &ClusterDir, is_secured: bool) -> Result<Option<String>, Error> {
        (is_secured || self.is_beyond_loopback()).then(|| token::read(dir)).transpose()
    }

    pub(super) fn hint(&self) -> Option<&'static str> {
        self.adapts_address().then_some(
            "clients on this machine's own networks are told its address there, and the rest 127.0.0.1; for those \
             elsewhere, name this machine with --advertise",
        )
    }

    pub(super) fn adapts_address(&self) -> bool {
        self.listen.is_some_and(|ip| ip.is_unspecified()) && self.advertise.is_none()
    }
}

pub fn listen_address(text: &str) -> Result<IpAddr, &'static str> {
    let text = if text == "localhost" { "127.0.0.1" } else { text.trim_matches(['[', ']']) };
    text.parse().map(|ip: IpAddr| ip.to_canonical()).map_err(|_| "write an IP address with no port, as in 0.0.0.0")
}

pub fn host_name(text: &str) -> Result<String, &'static str> {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    match text.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(ip) if ip.is_unspecified() => Err("nobody can connect to that; write a name or address of this machine"),
        Ok(ip) => Ok(ip.to_string()),
        Err(_) if (1..=253).contains(&text.len()) && text.bytes().all(plain) => Ok(text.to_owned()),
        Err(_) => Err("write a host name or IP address with no port, as in host.docker.internal"),
    }
}
