//! Byte streams, which clients use, and calls, which nodes use between themselves.
//!
//! A call carries one encoded protobuf message each way. The live host sends it over gRPC;
//! the memory host hands the bytes over, because HTTP/2 reads the real clock and would not repeat.

mod extent;
pub mod tls;

use std::str::FromStr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, io};

use async_trait::async_trait;
use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream};

pub use self::extent::{Extent, Region};
use crate::Rope;

/// The largest message of a call, in either direction: room for the largest batch a client can send.
pub const MESSAGE_BYTES_MAX: usize = 128 << 20;

#[async_trait]
pub trait Network: Send + Sync {
    async fn connect(&self, to: &Address) -> io::Result<Box<dyn Stream>>;

    /// Accepts streams until the result is dropped. The host name `localhost` means both loopback addresses.
    async fn listen(&self, on: &Address) -> io::Result<Box<dyn Listener>>;

    /// Calls `method` (`/package.Service/Method`). It may never return, so give it a time limit.
    async fn call(&self, to: &Address, method: &'static str, request: Bytes) -> Result<Rope, CallError>;

    /// Answers calls until the result is dropped. A call whose caller gives up may be dropped at any `await`.
    async fn serve(&self, on: &Address, service: Arc<dyn Service>) -> io::Result<Serving>;

    /// This machine's IP address on the network that it shares with `peer`. `None` if `peer` is this
    /// machine, or may have come through a gateway or a forwarded port.
    fn own_ip_for(&self, _peer: &Address) -> Option<String> {
        None
    }
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {
    /// Sends the start of `region` without reading it, and says how many bytes went. `None` if it cannot.
    fn poll_send_file(&mut self, _context: &mut Context<'_>, _region: &Region) -> Poll<io::Result<Option<usize>>> {
        Poll::Ready(Ok(None))
    }

    /// Tells the layers below whose stream it is. Under TLS they cannot read that.
    fn note_client_id(&mut self, _id: &str) {}
}

impl Stream for DuplexStream {}

#[async_trait]
pub trait Listener: Send {
    /// The next stream, and where it comes from. Dropping the future loses no stream.
    async fn accept(&mut self) -> io::Result<(Box<dyn Stream>, Address)>;
}

#[async_trait]
pub trait Service: Send + Sync {
    async fn answer(&self, method: &str, request: Bytes) -> Result<Rope, CallError>;
}

/// Held for as long as calls are to be answered.
pub type Serving = Box<dyn Send + Sync>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    /// The call may or may not have been carried out.
    #[error("no answer: {0}")]
    Unreachable(String),
    /// The call may or may not have been carried out.
    #[error("no answer in time")]
    TimedOut,
    /// The other side does not know the method, or could not use the request.
    #[error("refused: {0}")]
    Refused(String),
}

/// Takes as long wherever the two differ, so that timing does not give a token away.
pub fn is_same_token(a: &[u8], b: &[u8]) -> bool {
    subtle::ConstantTimeEq::ct_eq(a, b).into()
}

/// A host name or IP address, and a port.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Address {
    pub host: String,
    pub port: u16,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not an address; write HOST:PORT, as in localhost:9092")]
pub struct BadAddress(pub String);

impl Address {
    pub fn new(host: impl Into<String>, port: u16) -> Self {
        Self { host: host.into(), port }
    }

    pub fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        f.pad(&if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") })
    }
}

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (host, port) = text.trim().rsplit_once(':')?;
            let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
            let plain = |c: char| c.is_ascii_alphanumeric() || "-._:%".contains(c);
            (!host.is_empty() && host.chars().all(plain)).then_some(Self::new(host, port.parse().ok()?))
        };
        parse().ok_or_else(|| BadAddress(text.to_owned()))
    }
}

impl From<Address> for String {
    fn from(address: Address) -> String {
        address.to_string()
    }
}

impl TryFrom<String> for Address {
    type Error = BadAddress;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_read_back_as_written() {
        for text in ["localhost:9092", "127.0.0.1:0", "[::1]:65535"] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
        }
        for bad in ["", "9092", ":9092", "localhost", "localhost:65536", "a b:1"] {
            assert!(bad.parse::<Address>().is_err(), "{bad}");
        }
    }
}
