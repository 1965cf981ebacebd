//! Holding a node's ports whether or not the node is running.
//!
//! A reservation is a socket that is bound but does not listen, so clients of a dead node are
//! refused as they would be by Kafka. It has `SO_REUSEPORT` and not `SO_REUSEADDR`: our nodes ask
//! for the first and get in, while other servers, and other clusters' reservations, do not.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::AsFd;

use tokio::net::TcpSocket;

/// How often to ask for a free port, which may turn out to be taken on the other loopback address.
const PICKS_MAX: usize = 32;

/// One port, on one address or else on both of loopback's. Dropping it frees the port.
#[derive(Debug)]
pub struct Reservation {
    port: u16,
    _sockets: Vec<TcpSocket>,
}

impl Reservation {
    /// Fails with [`io::ErrorKind::AddrInUse`] if anything else has `port`.
    pub(super) fn exactly(ip: Option<IpAddr>, port: u16) -> io::Result<Self> {
        if let Some(ip) = ip {
            let socket = hold(ip, port)?;
            return Ok(Self { port: socket.local_addr()?.port(), _sockets: vec![socket] });
        }
        let v4 = hold(Ipv4Addr::LOCALHOST.into(), port)?;
        let port = v4.local_addr()?.port();
        match hold(Ipv6Addr::LOCALHOST.into(), port) {
            Ok(v6) => Ok(Self { port, _sockets: vec![v4, v6] }),
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => Err(error),
            // This machine has no IPv6.
            Err(_) => Ok(Self { port, _sockets: vec![v4] }),
        }
    }

    pub(super) fn any(ip: Option<IpAddr>) -> io::Result<Self> {
        let taken = |result: &io::Result<Self>| matches!(result, Err(e) if e.kind() == io::ErrorKind::AddrInUse);
        let mut picks = std::iter::repeat_with(|| Self::exactly(ip, 0)).take(PICKS_MAX);
        picks.find(|pick| !taken(pick)).unwrap_or_else(|| Err(io::ErrorKind::AddrInUse.into()))
    }

    pub fn port(&self) -> u16 {
        self.port
    }
}

fn hold(ip: IpAddr, port: u16) -> io::Result<TcpSocket> {
    let socket = || if ip.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() };

    // Listening as any server would proves that the port is free. It also ends Linux's shortcut
    // of admitting every `SO_REUSEADDR` socket to a port that only such sockets have bound.
    let probe = socket()?;
    probe.set_reuseaddr(true)?;
    probe.bind(SocketAddr::new(ip, port))?;
    let options = TcpSocket::from_std_stream(probe.as_fd().try_clone_to_owned()?.into());
    let probe = probe.listen(1)?;
    options.set_reuseport(true)?;

    // `SO_REUSEADDR` is on only to get past connections that an earlier server left in TIME_WAIT.
    let holder = socket()?;
    holder.set_reuseaddr(true)?;
    holder.set_reuseport(true)?;
    holder.bind(probe.local_addr()?)?;
    holder.set_reuseaddr(false)?;
    Ok(holder)
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use tercet_host::Address;
    use tercet_host::live::{self, Ports};

    use super::*;

    fn assert_taken(port: u16) {
        assert_eq!(Reservation::exactly(None, port).unwrap_err().kind(), io::ErrorKind::AddrInUse);
        assert_eq!(TcpListener::bind(("127.0.0.1", port)).unwrap_err().kind(), io::ErrorKind::AddrInUse);
    }

    #[tokio::test]
    async fn only_our_nodes_get_a_reserved_port() {
        let reserved = Reservation::any(None).unwrap();
        let port = reserved.port();
        assert_taken(port);
        assert_eq!(TcpStream::connect(("127.0.0.1", port)).unwrap_err().kind(), io::ErrorKind::ConnectionRefused);

        for _restart in 0..2 {
            let node = live::host(Ports::Reserved);
            let mut listener = node.network().listen(&Address::new("localhost", port)).await.unwrap();
            let client = TcpStream::connect(("127.0.0.1", port)).unwrap();
            drop(listener.accept().await.unwrap());
            assert_taken(port);
            drop((listener, client));
            assert_taken(port);
        }
    }

    #[tokio::test]
    async fn a_port_that_another_server_just_left_is_free() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = server.local_addr().unwrap().port();
        assert_taken(port);
        let client = TcpStream::connect(("127.0.0.1", port)).unwrap();
        drop(server.accept().unwrap());
        drop((server, client));
        let _reserved = Reservation::exactly(None, port).unwrap();
        assert_taken(port);
    }
}
