//! A network in memory. A machine's name is its address, and `localhost` is the machine itself.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::World;
use crate::net::{Address, CallError, Listener, Network, Service, Serving, Stream};
use crate::{Host, Rope};

/// What a stream holds in each direction before its writer has to wait.
const STREAM_BUFFER_BYTES: usize = 256 << 10;
const FIRST_CLIENT_PORT: u16 = 32_768;

type Incoming = (Box<dyn Stream>, Address);

#[derive(Default)]
pub(super) struct Switch {
    bound: Mutex<BTreeMap<Address, Endpoint>>,
    connections: Mutex<u16>,
}

#[derive(Clone)]
enum Endpoint {
    Streams(mpsc::UnboundedSender<Incoming>),
    /// Calls run as tasks of this host, so that they die with it.
    Calls(Host, Arc<dyn Service>),
}

pub(super) struct MemoryNetwork {
    world: World,
    name: String,
}

impl MemoryNetwork {
    pub fn new(world: World, name: &str) -> Self {
        Self { world, name: name.to_owned() }
    }

    fn resolve(&self, address: &Address) -> Address {
        match address.host.as_str() {
            "localhost" | "127.0.0.1" => Address::new(&self.name, address.port),
            _ => address.clone(),
        }
    }

    fn bind(&self, on: &Address, endpoint: Endpoint) -> io::Result<Binding> {
        let (address, mut bound) = (self.resolve(on), self.world.0.switch.bound.lock());
        if bound.contains_key(&address) {
            return Err(ErrorKind::AddrInUse.into());
        }
        bound.insert(address.clone(), endpoint);
        Ok(Binding { world: self.world.clone(), address })
    }

    /// Takes a millisecond or none, which is how seeds come to order messages differently.
    async fn reach(&self, to: &Address) -> Option<Endpoint> {
        if !crate::is_observing() && self.world.random_below(2) == 1 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        self.world.0.switch.bound.lock().get(&self.resolve(to)).cloned()
    }
}

#[async_trait]
impl Network for MemoryNetwork {
    async fn connect(&self, to: &Address) -> io::Result<Box<dyn Stream>> {
        let Some(Endpoint::Streams(listener)) = self.reach(to).await else {
            return Err(ErrorKind::ConnectionRefused.into());
        };
        let port = {
            let mut connections = self.world.0.switch.connections.lock();
            *connections = connections.wrapping_add(1);
            FIRST_CLIENT_PORT | *connections
        };
        let (near, far) = tokio::io::duplex(STREAM_BUFFER_BYTES);
        listener.send((Box::new(far), Address::new(&self.name, port))).map_err(|_| ErrorKind::ConnectionRefused)?;
        Ok(Box::new(near))
    }

    async fn listen(&self, on: &Address) -> io::Result<Box<dyn Listener>> {
        let (sender, incoming) = mpsc::unbounded_channel();
        Ok(Box::new(MemoryListener { _binding: self.bind(on, Endpoint::Streams(sender))?, incoming }))
    }

    async fn call(&self, to: &Address, method: &'static str, request: Bytes) -> Result<Rope, CallError> {
        let Some(Endpoint::Calls(host, service)) = self.reach(to).await else {
            return Err(CallError::Unreachable("connection refused".to_owned()));
        };
        let answer = host.spawn_owned(async move { service.answer(method, request).await });
        answer.await.unwrap_or_else(|_| Err(CallError::Unreachable("connection reset".to_owned())))
    }

    async fn serve(&self, on: &Address, service: Arc<dyn Service>) -> io::Result<Serving> {
        let host = Host::current().ok_or_else(|| io::Error::other("only a host's own task can serve calls"))?;
        Ok(Box::new(self.bind(on, Endpoint::Calls(host, service))?))
    }
}

struct Binding {
    world: World,
    address: Address,
}

impl Drop for Binding {
    fn drop(&mut self) {
        // Dropped after the lock, since a service may own other bindings.
        let endpoint = self.world.0.switch.bound.lock().remove(&self.address);
        drop(endpoint);
    }
}

struct MemoryListener {
    _binding: Binding,
    incoming: mpsc::UnboundedReceiver<Incoming>,
}

#[async_trait]
impl Listener for MemoryListener {
    async fn accept(&mut self) -> io::Result<Incoming> {
        self.incoming.recv().await.ok_or(ErrorKind::NotConnected.into())
    }
}
