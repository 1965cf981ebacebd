//! What lets a stream be wrapped in TLS.

use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::BufReader;
use tokio_rustls::{client, server};

use super::Stream;

/// The first byte of every handshake.
pub const HANDSHAKE: u8 = 0x16;

impl Stream for BufReader<Box<dyn Stream>> {
    fn note_client_id(&mut self, id: &str) {
        self.get_mut().note_client_id(id);
    }
}

impl Stream for server::TlsStream<Box<dyn Stream>> {
    fn note_client_id(&mut self, id: &str) {
        self.get_mut().0.note_client_id(id);
    }
}

impl Stream for client::TlsStream<Box<dyn Stream>> {}

#[allow(
    deprecated,
    reason = "the provider with post-quantum keys takes minutes to build, and Java's brokers have none"
)]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub fn ed25519_key(seed: &[u8; 32]) -> PrivatePkcs8KeyDer<'static> {
    /// RFC 8410, section 7.
    const HEAD: [u8; 16] = [0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20];
    [&HEAD[..], seed].concat().into()
}
