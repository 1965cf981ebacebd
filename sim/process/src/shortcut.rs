//! Reaching our own brokers whatever name they advertise, which may mean something only inside a container.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use tercet_host::live::LiveMachine;
use tercet_host::net::{CallError, Listener, Service, Serving, Stream};
use tercet_host::{Address, Host, Network, Rope};

use super::ClusterDir;
use super::cluster_file::ClusterFile;

/// The host from which to use the cluster in `dir`.
pub fn host_beside(host: &Host, dir: &ClusterDir) -> Host {
    let running = ClusterFile::read(dir).ok().flatten().filter(|_| dir.is_running().unwrap_or(false));
    running.map_or_else(|| host.clone(), |file| with_shortcuts(host, dir, &file))
}

pub(super) fn with_shortcuts(host: &Host, dir: &ClusterDir, file: &ClusterFile) -> Host {
    if file.exposure.advertise.is_none() {
        return host.clone();
    }
    let network = Arc::new(Shortcuts { inner: host.network().clone(), dir: dir.clone() });
    Host::new(Arc::new(LiveMachine), host.disk().clone(), network, host.random_bytes())
}

struct Shortcuts {
    inner: Arc<dyn Network>,
    dir: ClusterDir,
}

impl Shortcuts {
    /// The file is read each time, since brokers may have been added.
    fn near(&self, advertised: &Address) -> Option<Address> {
        let ClusterFile { brokers, exposure, .. } = ClusterFile::read(&self.dir).ok()??;
        let mut ports = brokers.values().flat_map(|ports| ports.other_ports.values().chain([&ports.client_port]));
        ports.find(|&&port| exposure.client_endpoint(port).advertise == *advertised).map(|&port| exposure.near(port))
    }
}

#[async_trait]
impl Network for Shortcuts {
    async fn connect(&self, to: &Address) -> io::Result<Box<dyn Stream>> {
        self.inner.connect(self.near(to).as_ref().unwrap_or(to)).await
    }

    async fn listen(&self, on: &Address) -> io::Result<Box<dyn Listener>> {
        self.inner.listen(on).await
    }

    async fn call(&self, to: &Address, method: &'static str, request: Bytes) -> Result<Rope, CallError> {
        self.inner.call(to, method, request).await
    }

    async fn serve(&self, on: &Address, service: Arc<dyn Service>) -> io::Result<Serving> {
        self.inner.serve(on, service).await
    }
}
