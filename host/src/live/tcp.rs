//! The operating system's network: streams over TCP, and calls over gRPC.

use std::future::poll_fn;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use async_trait::async_trait;
use bytes::Bytes;
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::{aside, grpc, neighbours};
use crate::Rope;
use crate::net::{Address, CallError, Listener, Network, Service, Serving, Stream};

const BACKLOG: u32 = 1024;

/// Who else may hold the ports that this process listens on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ports {
    /// Nobody: a taken port is an error.
    Exclusive,
    /// A supervisor holds them, bound with `SO_REUSEPORT` but not listening, so that no other
    /// program takes them while this node is down.
    Reserved,
}

pub struct LiveNetwork {
    ports: Ports,
    channels: grpc::Channels,
    /// A connection is driven by the thread that made it, so the second thread has its own.
    channels_aside: grpc::Channels,
    pass: Option<grpc::Authorization>,
}

impl LiveNetwork {
    pub fn new(ports: Ports, token: Option<&str>) -> Self {
        let pass = token.map(grpc::Authorization::new);
        let channels = || grpc::Channels::new(pass.clone());
        Self { ports, channels: channels(), channels_aside: channels(), pass }
    }

    pub(super) fn answering_anyone(self) -> Self {
        Self { pass: None, ..self }
    }

    async fn bind(&self, on: &Address) -> io::Result<Sockets> {
        if on.host == "localhost" {
            let mut sockets = vec![self.bind_one((Ipv4Addr::LOCALHOST, on.port).into())?];
            match self.bind_one((Ipv6Addr::LOCALHOST, on.port).into()) {
                Ok(socket) => sockets.push(socket),
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
                Err(error) => tracing::debug!(%error, "no IPv6 loopback address to listen on"),
            }
            return Ok(Sockets(sockets));
        }
        let address = tokio::net::lookup_host((on.host.as_str(), on.port)).await?.next();
        Ok(Sockets(vec![self.bind_one(address.ok_or(io::ErrorKind::AddrNotAvailable)?)?]))
    }

    fn bind_one(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.set_reuseport(self.ports == Ports::Reserved)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    }
}

#[async_trait]
impl Network for LiveNetwork {
    async fn connect(&self, to: &Address) -> io::Result<Box<dyn Stream>> {
        let stream = TcpStream::connect((to.host.as_str(), to.port)).await?;
        stream.set_nodelay(true)?;
        Ok(Box::new(stream))
    }

    async fn listen(&self, on: &Address) -> io::Result<Box<dyn Listener>> {
        Ok(Box::new(self.bind(on).await?))
    }

    async fn call(&self, to: &Address, method: &'static str, request: Bytes) -> Result<Rope, CallError> {
        let channels = if aside::is_here() { &self.channels_aside } else { &self.channels };
        channels.call(to, method, request).await
    }

    async fn serve(&self, on: &Address, service: Arc<dyn Service>) -> io::Result<Serving> {
        Ok(grpc::serve(self.bind(on).await?, service, self.pass.clone()))
    }

    fn own_ip_for(&self, peer: &Address) -> Option<String> {
        neighbours::own_ip_for(peer)
    }
}

impl Stream for TcpStream {
    #[cfg(target_os = "linux")]
    fn poll_send_file(&mut self, context: &mut Context<'_>, region: &crate::Region) -> Poll<io::Result<Option<usize>>> {
        let Some(file) = region.file.descriptor() else { return Poll::Ready(Ok(None)) };
        loop {
            ready!(self.poll_write_ready(context))?;
            let send = || Ok(rustix::fs::sendfile(&*self, file, Some(&mut { region.position }), region.length)?);
            return Poll::Ready(match self.try_io(tokio::io::Interest::WRITABLE, send) {
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                    continue;
                }
                // Not every file system can.
                Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => {
                    Ok(None)
                }
                sent => sent.map(Some),
            });
        }
    }
}

/// The listening sockets behind one address.
pub(super) struct Sockets(Vec<TcpListener>);

impl Sockets {
    pub(super) fn poll_accept(&self, context: &mut Context<'_>) -> Poll<io::Result<(TcpStream, SocketAddr)>> {
        let accepted = self.0.iter().map(|socket| socket.poll_accept(context)).find(Poll::is_ready);
        let (stream, peer) = ready!(accepted.unwrap_or(Poll::Pending))?;
        // Without this, a reply of a few packets waits 40 ms for a delayed acknowledgement.
        stream.set_nodelay(true)?;
        Poll::Ready(Ok((stream, peer)))
    }
}

#[async_trait]
impl Listener for Sockets {
    async fn accept(&mut self) -> io::Result<(Box<dyn Stream>, Address)> {
        let (stream, peer) = poll_fn(|context| self.poll_accept(context)).await?;
        Ok((Box::new(stream), Address::new(peer.ip().to_canonical().to_string(), peer.port())))
    }
}
