//! The control API over a real socket.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, HeaderValue};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use tercet_api::{Control, Error, Guard, Transport};
use tercet_host::{Address, Host, Task};
use tercet_proto::node::NodeId;
use tercet_security::tls::{TlsClient, TlsServer};
use tercet_shell::commands::{Attached, AttachedBroker, Brokers};
use tercet_supervisor::{Cluster, LogRoot, VirtualRoot};
use tokio::sync::oneshot;

use super::cluster_file::ClusterFile;
use super::locks::Supervision;
use super::{ClusterDir, RealRoot};
use crate::attach_file::{AttachFile, Broker};
use crate::control_tls::{self, TlsListener};
use crate::remote::RemoteDisk;
use crate::{Parts, keys, token};

const ANSWER_BYTES_MAX: usize = 256 << 20;
/// How long answers that are under way have to get out, once the nodes are gone.
const DRAIN_LIMIT: Duration = Duration::from_millis(250);

/// Finds the cluster that is running in a directory.
pub fn connect(host: &Host, dir: &ClusterDir) -> Result<Attached, Error> {
    if let Some(file) = AttachFile::read(dir)? {
        return file.connect(host, dir);
    }
    // The lock is looked at first: until it says that a supervisor serves, the file's ports may be anyone's.
    let supervision = dir.supervision()?;
    let file = ClusterFile::read(dir)?.ok_or_else(|| dir.no_cluster())?;
    match supervision {
        Supervision::None | Supervision::Elsewhere => return Err(dir.not_running()),
        // With former ports in the metadata, a broker could send a client on to another cluster.
        Supervision::Serving if file.former_ports.is_empty() => {}
        Supervision::Serving | Supervision::Starting => return Err(dir.still_starting()),
    }
    let (read_in, at_first) = (dir.clone(), file.clone());
    let find_brokers =
        move || brokers(&ClusterFile::read(&read_in).ok().flatten().unwrap_or(at_first.clone()), &read_in);
    Ok(Attached {
        control: control_of(host, dir, &file)?,
        find_brokers: Arc::new(find_brokers),
        controllers: file.controllers.keys().copied().collect(),
        security: if file.is_secured() { keys::own_login(dir, host)? } else { Default::default() },
    })
}

fn brokers(file: &ClusterFile, dir: &ClusterDir) -> Brokers {
    let broker = |id, port| AttachedBroker {
        near: file.exposure.near(port),
        advertised: file.exposure.client_endpoint(port).advertise,
        log_root: Arc::new(RealRoot(dir.data_of(NodeId::Broker(id)))),
    };
    file.brokers.iter().map(|(&id, ports)| (id, broker(id, ports.client_port))).collect()
}

impl AttachFile {
    pub fn connect(self, host: &Host, dir: &ClusterDir) -> Result<Attached, Error> {
        let token = self.has_token.then(|| token::read(dir)).transpose()?;
        let root = |broker: &Broker| -> Arc<dyn LogRoot> {
            let path = PathBuf::from("/");
            Arc::new(VirtualRoot { disk: RemoteDisk::at(&broker.rpc, token.as_deref(), &path, None), path })
        };
        let broker =
            |it: &Broker| AttachedBroker { near: it.client.clone(), advertised: it.client.clone(), log_root: root(it) };
        let brokers = Brokers::from_iter(self.brokers.iter().map(|(&id, it)| (id, broker(it))));
        Ok(Attached {
            find_brokers: Arc::new(move || brokers.clone()),
            control: control(host, dir, self.control, token, self.has_tls)?,
            security: keys::own_login(dir, host)?,
            controllers: self.controllers.into_iter().collect(),
        })
    }
}

pub(super) fn control_of(host: &Host, dir: &ClusterDir, file: &ClusterFile) -> Result<Control, Error> {
    control(
        host,
        dir,
        file.control_address(),
        file.exposure.read_token(dir, file.is_secured())?,
        file.exposure.control_tls,
    )
}

fn control(
    host: &Host,
    dir: &ClusterDir,
    address: Address,
    token: Option<String>,
    has_tls: bool,
) -> Result<Control, Error> {
    let tls = has_tls.then(|| control_tls::client(dir, host)).transpose()?;
    Ok(Control::new(host.clone(), Arc::new(Http { host: host.clone(), address, token, tls })))
}

struct Http {
    host: Host,
    address: Address,
    token: Option<String>,
    tls: Option<TlsClient>,
}

#[async_trait]
impl Transport for Http {
    async fn send(&self, mut request: http::Request<Bytes>) -> io::Result<http::Response<Bytes>> {
        let headers = request.headers_mut();
        headers.insert(HOST, self.address.to_string().parse().map_err(io::Error::other)?);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if let Some(token) = &self.token {
            headers.insert(AUTHORIZATION, format!("Bearer {token}").parse().map_err(io::Error::other)?);
        }

        let mut stream = self.host.network().connect(&self.address).await?;
        if let Some(tls) = &self.tls {
            stream = tls.connect(stream, &self.address.host).await?;
        }
        let stream = TokioIo::new(stream);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.map_err(io::Error::other)?;
        let _connection = self.host.spawn_owned(connection);
        let (head, body) = sender.send_request(request.map(Full::new)).await.map_err(io::Error::other)?.into_parts();
        let body = Limited::new(body, ANSWER_BYTES_MAX).collect().await.map_err(io::Error::other)?;
        Ok(http::Response::from_parts(head, body.to_bytes()))
    }
}

pub(super) struct Server {
    closing: oneshot::Sender<()>,
    task: Task<io::Result<()>>,
}

impl Server {
    pub(super) fn start(
        cluster: &Cluster,
        listener: std::net::TcpListener,
        (guard, tls): (Guard, Option<TlsServer>),
        parts: Parts,
    ) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let (closing, closed) = oneshot::channel();
        let (router, closed) =
            (guard.around(cluster.router().merge((parts.page)(cluster))), async { closed.await.unwrap_or(()) });
        let host = cluster.host();
        let task = match tls {
            Some(tls) => host.spawn_owned(
                axum::serve(TlsListener::new(listener, tls, host)?, router)
                    .with_graceful_shutdown(closed)
                    .into_future(),
            ),
            None => host.spawn_owned(axum::serve(listener, router).with_graceful_shutdown(closed).into_future()),
        };
        Ok(Self { closing, task })
    }

    pub(super) async fn close(self) {
        drop(self.closing);
        let _ = tokio::time::timeout(DRAIN_LIMIT, self.task).await;
    }
}
