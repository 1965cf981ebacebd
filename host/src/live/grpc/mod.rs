//! Calls as gRPC. A stream carries one call after another, each a message and its answer, so a
//! follower's fetch costs no headers. A unary call is such a stream with one message.
//!
//! tonic keeps the connections. Messages are framed here, because its codecs copy each one twice.

mod client;
mod framing;
mod server;
mod tls;

use std::error::Error;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub(super) use client::Channels;
pub(super) use server::serve;

// HTTP/2's defaults would halve the rate at which followers copy.
const STREAM_WINDOW: u32 = 8 << 20;
const CONNECTION_WINDOW: u32 = 16 << 20;
/// Records that arrive in one frame go to the disk from the buffer that they were read into.
const FRAME_BYTES: u32 = 2 << 20;
const CONTENT_TYPE: &str = "application/grpc";

/// Across hosts a link can die in silence, and TCP would then retry at ever longer intervals.
const PING_INTERVAL: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(3);

const WRONG_TOKEN: &str = "the token is missing or wrong; give every node the same TERCET_TOKEN";

/// The `Authorization` that nodes show each other when they open a stream. Beyond loopback it travels in TLS.
#[derive(Clone)]
pub(super) struct Authorization {
    header: Arc<str>,
    /// Made on first use, since nodes on one machine never need it.
    tls: Arc<OnceLock<tls::Tls>>,
}

impl Authorization {
    pub fn new(token: &str) -> Self {
        Self { header: format!("Bearer {token}").into(), tls: Arc::default() }
    }

    fn tls(&self) -> &tls::Tls {
        self.tls.get_or_init(|| tls::Tls::new(&self.header).expect("any seed makes an Ed25519 key"))
    }
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use async_trait::async_trait;
    use bytes::Bytes;
    use tokio::sync::{Notify, mpsc};

    use crate::live::{LiveNetwork, Ports};
    use crate::net::{CallError, Service, Serving};
    use crate::{Address, Network, Rope};

    /// Echoes twice, refuses, or waits for ever and tells when it has begun and when it is dropped.
    struct Echo(mpsc::UnboundedSender<Arc<Notify>>);

    struct Dropped(Arc<Notify>);

    impl Drop for Dropped {
        fn drop(&mut self) {
            self.0.notify_one();
        }
    }

    #[async_trait]
    impl Service for Echo {
        async fn answer(&self, _: &str, request: Bytes) -> Result<Rope, CallError> {
            if request == "wait" {
                let dropped = Dropped(Arc::default());
                self.0.send(dropped.0.clone()).unwrap();
                std::future::pending::<()>().await;
            }
            let mut twice = Rope::from(request.clone());
            twice.push(request.clone());
            if request == "bad" { Err(CallError::Refused("it is bad: 100%".into())) } else { Ok(twice) }
        }
    }

    async fn served() -> (LiveNetwork, Address, Serving, mpsc::UnboundedReceiver<Arc<Notify>>) {
        let held = tokio::net::TcpSocket::new_v4().unwrap();
        held.set_reuseport(true).unwrap();
        held.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let (network, (sender, waits)) = (LiveNetwork::new(Ports::Reserved, Some("secret")), mpsc::unbounded_channel());
        let address = Address::new("127.0.0.1", held.local_addr().unwrap().port());
        let serving = network.serve(&address, Arc::new(Echo(sender))).await.unwrap();
        (network, address, serving, waits)
    }

    #[tokio::test]
    async fn calls_of_any_size_follow_each_other_and_a_refusal() {
        let (network, address, _serving, _) = served().await;
        let call = async |request: Bytes| network.call(&address, "/t.T/Echo", request).await.map(Rope::into_bytes);
        for size in [0, 1, 300, 0, 20 << 20, 5] {
            assert!(call(vec![7; size].into()).await.unwrap() == vec![7; 2 * size], "{size}");
        }
        assert_eq!(call("bad".into()).await, Err(CallError::Refused("it is bad: 100%".into())));
        assert_eq!(call("a".into()).await.unwrap(), "aa");
    }

    #[tokio::test]
    async fn a_call_without_the_token_is_refused() {
        let (_, address, _serving, _) = served().await;
        for token in [None, Some("secreT"), Some("")] {
            let answer = LiveNetwork::new(Ports::Exclusive, token).call(&address, "/t.T/Echo", "a".into()).await;
            assert_eq!(answer.map(drop), Err(CallError::Refused(super::WRONG_TOKEN.into())));
        }
    }

    #[tokio::test]
    async fn a_waiting_call_holds_up_no_other_and_ends_with_its_caller() {
        let (network, address, _serving, mut waits) = served().await;
        let call = |request: &'static str| network.call(&address, "/t.T/Echo", request.into());
        call("first").await.unwrap();
        let dropped = tokio::select! {
            biased;
            answer = call("wait") => panic!("{answer:?}"),
            dropped = async { (waits.recv().await.unwrap(), call("b").await.unwrap()).0 } => dropped,
        };
        dropped.notified().await;
        assert_eq!(call("c").await.unwrap().into_bytes(), "cc");
    }
}
