//! Telling a client on one of this machine's own networks from one that came through a forwarded port.
//!
//! A container engine hands the host's connections to a container from the gateway's address, or
//! from the container's own. Other containers connect from theirs.

use std::net::{IpAddr, Ipv4Addr, UdpSocket};

use crate::Address;

pub(super) fn own_ip_for(peer: &Address) -> Option<String> {
    let IpAddr::V4(ip) = peer.host.parse::<IpAddr>().ok()?.to_canonical() else { return None };
    if ip.is_loopback() || !is_neighbour(&own_routes(), ip) {
        return None;
    }
    own_ip_towards(ip).filter(|own| *own != ip).map(|own| own.to_string())
}

/// This machine's address on each of its networks. They are all that a neighbour can be told.
pub fn own_ips() -> Vec<IpAddr> {
    let networks =
        own_routes().into_iter().filter(Route::is_direct).map(|route| Ipv4Addr::from(route.network.to_ne_bytes()));
    networks.filter_map(|network| own_ip_towards(network | Ipv4Addr::from_bits(1))).collect()
}

/// This sends nothing. It only has the kernel choose a route.
fn own_ip_towards(ip: Ipv4Addr) -> Option<IpAddr> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).ok()?;
    Some(socket.connect((ip, 1)).and_then(|()| socket.local_addr()).ok()?.ip())
}

struct Route {
    network: u32,
    gateway: u32,
    mask: u32,
}

impl Route {
    fn is_direct(&self) -> bool {
        self.gateway == 0 && self.mask != 0
    }
}

#[cfg(target_os = "linux")]
fn own_routes() -> Vec<Route> {
    routes(&std::fs::read_to_string("/proc/net/route").unwrap_or_default()).collect()
}

/// Only Linux runs in containers, so elsewhere there is no gateway to tell apart.
#[cfg(not(target_os = "linux"))]
fn own_routes() -> Vec<Route> {
    let number = |ip: Ipv4Addr| u32::from_ne_bytes(ip.octets());
    let route = |interface: if_addrs::Interface| match interface.addr {
        if_addrs::IfAddr::V4(it) => {
            Some(Route { network: number(it.ip & it.netmask), gateway: 0, mask: number(it.netmask) })
        }
        if_addrs::IfAddr::V6(_) => None,
    };
    if_addrs::get_if_addrs().into_iter().flatten().filter_map(route).collect()
}

#[cfg(any(target_os = "linux", test))]
fn routes(table: &str) -> impl Iterator<Item = Route> {
    table.lines().filter_map(|line| {
        let column = |index| u32::from_str_radix(line.split_whitespace().nth(index)?, 16).ok();
        Some(Route { network: column(1)?, gateway: column(2)?, mask: column(7)? })
    })
}

fn is_neighbour(routes: &[Route], ip: Ipv4Addr) -> bool {
    let ip = u32::from_ne_bytes(ip.octets());
    routes.iter().all(|route| route.gateway != ip)
        && routes.iter().any(|route| route.is_direct() && ip & route.mask == route.network)
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    #[test]
    fn another_container_is_a_neighbour_and_the_gateway_is_not() {
        let table = "Iface Destination Gateway Flags RefCnt Use Metric Mask\n\
                     eth0 00000000 010012AC 0003 0 0 0 00000000\n\
                     eth0 000012AC 00000000 0001 0 0 0 0000FFFF\n";
        let verdicts = [[172, 18, 0, 3], [172, 18, 0, 1], [192, 168, 65, 1]]
            .map(|ip| is_neighbour(&Vec::from_iter(routes(table)), ip.into()));
        assert_eq!(verdicts, [true, false, false]);
    }
}
