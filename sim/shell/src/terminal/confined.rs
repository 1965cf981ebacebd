//! The host that tools and commands get in the terminal. It is what keeps them in, whatever their flags say.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use tercet_host::net::{CallError, Listener, Service, Serving, Stream};
use tercet_host::{Address, Host, Machine, Network, Rope};

use super::files::Files;
use crate::commands::Attached;

const REFUSAL: &str = "the terminal connects only to its own cluster's brokers";

/// Whatever was spawned on this host ends when it is dropped.
pub(super) struct Confined(pub Host);

impl Confined {
    pub(super) fn new(outer: &Host, cluster: &Attached, files: Files) -> Self {
        let network = OnlyBrokers { inner: outer.network().clone(), cluster: cluster.clone() };
        Self(Host::new(Arc::new(SameMachine(outer.clone())), Arc::new(files), Arc::new(network), outer.random_bytes()))
    }
}

impl Drop for Confined {
    fn drop(&mut self) {
        self.0.kill();
    }
}

struct SameMachine(Host);

impl Machine for SameMachine {
    fn wall_ms(&self) -> i64 {
        self.0.wall_ms()
    }

    fn run_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        let host = self.0.clone();
        self.0.spawn(async move { host.unblock(work).await });
    }
}

struct OnlyBrokers {
    inner: Arc<dyn Network>,
    cluster: Attached,
}

#[async_trait]
impl Network for OnlyBrokers {
    async fn connect(&self, to: &Address) -> io::Result<Box<dyn Stream>> {
        let broker = self.cluster.brokers().into_values().find(|it| it.near == *to || it.advertised == *to);
        self.inner.connect(&broker.ok_or_else(|| io::Error::other(REFUSAL))?.near).await
    }

    async fn listen(&self, _: &Address) -> io::Result<Box<dyn Listener>> {
        Err(io::Error::other(REFUSAL))
    }

    async fn call(&self, _: &Address, _: &'static str, _: Bytes) -> Result<Rope, CallError> {
        Err(CallError::Refused(REFUSAL.to_owned()))
    }

    async fn serve(&self, _: &Address, _: Arc<dyn Service>) -> io::Result<Serving> {
        Err(io::Error::other(REFUSAL))
    }
}
