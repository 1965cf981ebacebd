//! A network with faults on its links.
//!
//! A call does not say who made it, so the caller applies the faults of both directions: one to
//! the request, and the other to the reply. Every stream is a client's.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::{Buf, Bytes};
use tercet_host::net::{CallError, Listener, Service, Serving, Stream};
use tercet_host::{Address, Host, Instant, Network, Rope};
use tercet_proto::rpc::Router;
use tercet_proto::rules::HostHitsRequest;
use tokio::sync::oneshot;

use super::stream::ClientStream;
use super::{Injector, METHODS, Peer, Table, Way};

/// Only the supervisor calls these.
const NODE_METHODS: &str = "/tercet.v1.Node/";
const ATTACH_METHODS: &str = "/tercet.v1.Attach/";

#[derive(Clone)]
pub(super) struct Faulty {
    pub inner: Arc<dyn Network>,
    pub injector: Arc<Injector>,
}

impl Faulty {
    async fn there_and_back(
        &self,
        (to, peer): (&Address, &Peer),
        method: &'static str,
        request: Bytes,
        sent_at: Instant,
    ) -> Result<Rope, CallError> {
        let injector = &self.injector;
        if let Err(lost) = injector.cross(peer, Way::Out, request.len(), sent_at).await {
            return Err(injector.unanswered(lost).await);
        }
        let reply = self.inner.call(to, method, request).await;
        match injector.cross(peer, Way::In, reply.as_ref().map_or(0, Rope::remaining), Instant::now()).await {
            Ok(()) => reply,
            Err(lost) => Err(injector.unanswered(lost).await),
        }
    }
}

#[async_trait]
impl Network for Faulty {
    async fn connect(&self, to: &Address) -> io::Result<Box<dyn Stream>> {
        self.inner.connect(to).await
    }

    async fn listen(&self, on: &Address) -> io::Result<Box<dyn Listener>> {
        Ok(Box::new(Clients { inner: self.inner.listen(on).await?, injector: self.injector.clone() }))
    }

    async fn call(&self, to: &Address, method: &'static str, request: Bytes) -> Result<Rope, CallError> {
        let (injector, peer) = (&self.injector, Peer::Node(to.clone()));
        let sent_at = match injector.heartbeats_to.contains(to) {
            true => Instant::now(),
            false => injector.depart(injector.departure()).await,
        };
        let slowness = injector.table.read(|table| table.slowness(&peer, Way::Out));
        let Some(host) = (slowness.jitter_ms > 0).then(Host::current).flatten() else {
            return self.there_and_back((to, &peer), method, request, sent_at).await;
        };
        // The request stays on its way when its caller gives up, so a retry can overtake it.
        let ((mut replied, reply), this, to) = (oneshot::channel(), self.clone(), to.clone());
        host.spawn(async move {
            let abandoned = async {
                replied.closed().await;
                tokio::time::sleep(slowness.latency + Duration::from_millis(slowness.jitter_ms)).await;
            };
            tokio::select! {
                biased;
                answer = this.there_and_back((&to, &peer), method, request, sent_at) => drop(replied.send(answer)),
                () = abandoned => {}
            }
        });
        reply.await.unwrap_or(Err(CallError::TimedOut))
    }

    async fn serve(&self, on: &Address, node: Arc<dyn Service>) -> io::Result<Serving> {
        let own = Router::new(self.injector.clone())
            .route(|injector, table: Table| async move { injector.set_table(table) })
            .route(|injector, _: HostHitsRequest| async move { injector.hits.lock().clone() });
        self.inner.serve(on, Arc::new(Calls { node, own, injector: self.injector.clone() })).await
    }

    fn own_ip_for(&self, peer: &Address) -> Option<String> {
        self.inner.own_ip_for(peer)
    }
}

struct Calls {
    node: Arc<dyn Service>,
    own: Router<Injector>,
    injector: Arc<Injector>,
}

#[async_trait]
impl Service for Calls {
    async fn answer(&self, method: &str, request: Bytes) -> Result<Rope, CallError> {
        if method.starts_with(METHODS) {
            return self.own.answer(method, request).await;
        }
        if method.starts_with(NODE_METHODS) {
            return self.node.answer(method, request).await;
        }
        if let Some(attach_service) =
            self.injector.attach_service.as_ref().filter(|_| method.starts_with(ATTACH_METHODS))
        {
            return attach_service.answer(method, request).await;
        }
        self.injector.table.wait_for(|table| !table.frozen).await;
        let reply = self.node.answer(method, request).await;
        self.injector.depart(self.injector.departure()).await;
        reply
    }
}

struct Clients {
    inner: Box<dyn Listener>,
    injector: Arc<Injector>,
}

#[async_trait]
impl Listener for Clients {
    async fn accept(&mut self) -> io::Result<(Box<dyn Stream>, Address)> {
        let (stream, from) = self.inner.accept().await?;
        Ok((Box::new(ClientStream::new(stream, self.injector.clone())), from))
    }
}
