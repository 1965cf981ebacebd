//! A client's stream. It is used directly, at no cost, until a fault affects clients; from then on
//! its bytes go through a task that holds them for as long as the link would.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use tercet_host::net::Stream;
use tercet_host::{Host, Instant, Region};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::sync::mpsc;

use super::client_id::FirstBytes;
use super::link::Lost;
use super::{Injector, Table, Way};

const CHUNK_BYTES: usize = 64 << 10;
/// In each direction. Beyond this the sender has to wait, as for a TCP window.
const CHUNKS_IN_FLIGHT: usize = 64;

pub(super) struct ClientStream {
    inner: Box<dyn Stream>,
    /// `None` once the stream has been diverted.
    injector: Option<Arc<Injector>>,
    /// Whoever last read and wrote. They may be waiting on the stream that a diversion takes away.
    users: [Waker; 2],
    first_bytes: Arc<Mutex<FirstBytes>>,
}

impl ClientStream {
    pub(super) fn new(inner: Box<dyn Stream>, injector: Arc<Injector>) -> Self {
        let users = [Waker::noop().clone(), Waker::noop().clone()];
        Self { inner, injector: Some(injector), users, first_bytes: Arc::default() }
    }

    fn route(&mut self, way: Way, context: &Context<'_>) -> Pin<&mut Box<dyn Stream>> {
        if let Some(injector) = &self.injector {
            self.users[way as usize].clone_from(context.waker());
            if injector.table.read(Table::affects_clients)
                && let Some(host) = Host::current()
            {
                let (near, far) = tokio::io::duplex(CHUNK_BYTES);
                let client = std::mem::replace(&mut self.inner, Box::new(near));
                host.spawn(relay(injector.clone(), self.first_bytes.clone(), client, Box::new(far)));
                self.injector = None;
                self.users.iter().for_each(Waker::wake_by_ref);
            }
        }
        Pin::new(&mut self.inner)
    }
}

/// Ends when the node's side has closed and the client has been told, or can no longer be. A client that has
/// closed its side does not end it, since what that client sent may still be on its way. A stream cannot
/// go on with a gap, so a loss ends it too.
async fn relay(
    injector: Arc<Injector>,
    first_bytes: Arc<Mutex<FirstBytes>>,
    client: Box<dyn Stream>,
    node: Box<dyn Stream>,
) {
    let first_bytes = &*first_bytes;
    let ((from_client, to_client), (from_node, to_node)) = (tokio::io::split(client), tokio::io::split(node));
    let inwards = async {
        if carry(&injector, first_bytes, Way::In, from_client, to_node).await.is_ok() {
            std::future::pending().await
        }
    };
    tokio::select! {
        biased;
        () = inwards => {}
        _ = carry(&injector, first_bytes, Way::Out, from_node, to_client) => {}
    }
}

async fn carry(
    injector: &Injector,
    first_bytes: &Mutex<FirstBytes>,
    way: Way,
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
) -> Result<(), Lost> {
    let (sent, mut in_flight) = mpsc::channel(CHUNKS_IN_FLIGHT);
    let sending = async {
        let mut buffer = Vec::with_capacity(CHUNK_BYTES);
        loop {
            buffer.clear();
            // An empty chunk is the end of the stream, which has to cross the link as well.
            let length = from.read_buf(&mut buffer).await.unwrap_or(0);
            if way == Way::In {
                first_bytes.lock().add(&buffer);
            }
            let at = if way == Way::Out { injector.departure() } else { Instant::now() };
            if sent.send((at, buffer.clone())).await.is_err() || length == 0 {
                return std::future::pending().await;
            }
        }
    };
    let receiving = async {
        while let Some((at, chunk)) = in_flight.recv().await {
            let sent_at = injector.depart(at).await;
            let peer = injector.table.read(|table| table.peer_of_client(first_bytes.lock().client_id()));
            injector.cross(&peer, way, chunk.len(), sent_at).await?;
            if chunk.is_empty() || (to.write_all(&chunk).await.is_err() && way == Way::In) {
                break;
            }
        }
        let _ = to.shutdown().await;
        Ok(())
    };
    tokio::select! {
        biased;
        never = sending => never,
        ended = receiving => ended,
    }
}

impl Stream for ClientStream {
    fn poll_send_file(&mut self, context: &mut Context<'_>, region: &Region) -> Poll<io::Result<Option<usize>>> {
        self.route(Way::Out, context).get_mut().poll_send_file(context, region)
    }

    fn note_client_id(&mut self, id: &str) {
        self.first_bytes.lock().assume(id);
    }
}

impl AsyncRead for ClientStream {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = into.filled().len();
        let read = self.route(Way::In, context).poll_read(context, into);
        if self.injector.is_some() {
            self.first_bytes.lock().add(&into.filled()[before..]);
        }
        read
    }
}

impl AsyncWrite for ClientStream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        self.route(Way::Out, context).poll_write(context, data)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.route(Way::Out, context).poll_write_vectored(context, data)
    }

    fn is_write_vectored(&self) -> bool {
        self.inner.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.route(Way::Out, context).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.route(Way::Out, context).poll_shutdown(context)
    }
}
