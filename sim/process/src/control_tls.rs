//! TLS for the control API, with a certificate from the cluster's CA.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tercet_api::Error;
use tercet_host::net::Stream;
use tercet_host::{Host, Task};
use tercet_security::tls::authority::{Authority, Claims, Keys};
use tercet_security::tls::{TlsClient, TlsServer, buffered};
use tercet_settings::Overrides;
use tercet_supervisor::security::CA_FILE;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::ClusterDir;

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);

pub(super) fn server(authority: &Authority, hosts: Vec<String>, host: &Host) -> Result<TlsServer, Error> {
    let identity = authority.issue(Claims::new("CN=Tercet control API".to_owned(), hosts, host), Keys::Live, host);
    identity.and_then(|identity| TlsServer::new(&identity.key_store(), host)).map_err(Error::failed)
}

pub(super) fn client(dir: &ClusterDir, host: &Host) -> Result<TlsClient, Error> {
    let settings =
        Overrides::from([("ssl.truststore.location".into(), dir.keys().join(CA_FILE).display().to_string())]);
    TlsClient::new(&settings, host).map_err(Error::failed)
}

/// Each handshake has a task of its own, so that a silent client holds up no other.
pub(super) struct TlsListener {
    secured: mpsc::UnboundedReceiver<(Box<dyn Stream>, SocketAddr)>,
    address: SocketAddr,
    _accepting: Task,
}

impl TlsListener {
    pub fn new(mut plain: TcpListener, server: TlsServer, host: &Host) -> io::Result<Self> {
        let ((done, secured), address, server, spawner) =
            (mpsc::unbounded_channel(), plain.local_addr()?, Arc::new(server), host.clone());
        let _accepting = host.spawn_owned(async move {
            loop {
                let ((stream, peer), server, done) =
                    (axum::serve::Listener::accept(&mut plain).await, server.clone(), done.clone());
                spawner.spawn(async move {
                    if let Ok(Ok((stream, _))) =
                        tokio::time::timeout(HANDSHAKE_LIMIT, server.accept(buffered(Box::new(stream)))).await
                    {
                        drop(done.send((stream, peer)));
                    }
                });
            }
        });
        Ok(Self { secured, address, _accepting })
    }
}

impl axum::serve::Listener for TlsListener {
    type Io = Box<dyn Stream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        match self.secured.recv().await {
            Some(accepted) => accepted,
            None => std::future::pending().await,
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.address)
    }
}
