//! Keeping a cluster's nodes away from ports that are no longer theirs.
//!
//! The metadata names each broker's old port until that broker has registered again. In a copy of a cluster's
//! directory, the original's broker answers there, with the same id and the same cluster id. The copy's broker
//! would take it for a rival, and the copy's followers would fetch from it.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use tercet_host::net::{CallError, Listener, Service, Serving, Stream};
use tercet_host::{Address, Network, Rope};

pub(super) struct WithoutFormerPorts {
    pub inner: Arc<dyn Network>,
    /// On loopback.
    pub ports: BTreeSet<u16>,
}

#[async_trait]
impl Network for WithoutFormerPorts {
    async fn call(&self, to: &Address, method: &'static str, request: Bytes) -> Result<Rope, CallError> {
        if self.ports.contains(&to.port) && to.is_loopback() {
            return Err(CallError::Unreachable(format!("{to} no longer belongs to this cluster")));
        }
        self.inner.call(to, method, request).await
    }

    async fn connect(&self, to: &Address) -> io::Result<Box<dyn Stream>> {
        self.inner.connect(to).await
    }

    async fn listen(&self, on: &Address) -> io::Result<Box<dyn Listener>> {
        self.inner.listen(on).await
    }

    async fn serve(&self, on: &Address, service: Arc<dyn Service>) -> io::Result<Serving> {
        self.inner.serve(on, service).await
    }

    fn own_ip_for(&self, peer: &Address) -> Option<String> {
        self.inner.own_ip_for(peer)
    }
}
