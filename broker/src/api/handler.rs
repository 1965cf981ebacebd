//! What a request's file provides, and the table entry that is made from it.

use std::future::Future;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use kafka_protocol::ResponseError;
use tercet_host::sync::Watch;
use tercet_host::{Address, Extent, Instant, Region};
use tercet_wire::{EncodeError, decode_request, encode_response};

use super::auto_creation::AutoCreation;
use super::cost::{self, Excess, Listed};
use super::refusal::Refusal;
use super::rules::{self, Subject};
use super::vantage::Vantage;
use crate::broker::Broker;

/// Kafka waits this long for the controller, whatever timeout the request names.
const CONTROLLER_WAIT: Duration = Duration::from_secs(60);

pub(super) trait Handler: Subject<Response: Send> + Listed + Send + 'static {
    const SERVED: RangeInclusive<i16>;
    const ADVERTISED: RangeInclusive<i16> = Self::SERVED;
    /// Small, because a decoded request can be a hundred times the size of its frame.
    const FRAME_BYTES_MAX: usize = 1 << 20;
    /// Whether the client chooses how long the answer waits. If so, the handler must do its work before it
    /// waits, since the wait is given up once the client has gone. Other handlers always run to their end.
    const PARKS: bool = false;

    fn answer(self, call: &Call<'_>) -> impl Future<Output = Reply<Self::Response>> + Send;

    /// The response's frame. A handler that replies [`Reply::SendFromFiles`] says here where the regions go.
    fn frame(response: &Self::Response, _: Regions, call: &Call<'_>) -> Result<Vec<Extent>, EncodeError> {
        Ok(vec![Extent::InMemory(encode_response(response, call.version, call.correlation_id)?)])
    }
}

/// One request's surroundings.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub broker: &'a Arc<Broker>,
    pub auto_creation: &'a Arc<AutoCreation>,
    pub unsent_bytes: &'a AtomicUsize,
    pub peer: &'a Address,
    pub vantage: &'a Vantage,
    pub client_id: &'a str,
    pub version: i16,
    pub correlation_id: i32,
    /// True if a rule will keep the answer from the client.
    pub is_withheld: bool,
    /// Set once the client is known to have closed the connection.
    pub client_gone: &'a Watch<bool>,
}

pub(super) enum Reply<R> {
    Send(R),
    SendFromFiles(R, Regions),
    /// The client expects no response.
    Nothing,
    Close(Refusal),
    SendAndClose(R, Refusal),
}

/// For each of a response's partitions in turn, the records that it leaves out because they are still in a file.
pub(super) type Regions = Vec<Option<Region>>;

/// A [`Reply`] without its type.
#[derive(Default)]
pub(super) struct Answer {
    /// Empty if nothing is to be sent.
    pub frame: Vec<Extent>,
    /// Why the connection is then closed.
    pub refusal: Option<Refusal>,
}

/// A [`Handler`] without its types.
pub(super) struct Api {
    pub key: i16,
    pub served: RangeInclusive<i16>,
    pub advertised: RangeInclusive<i16>,
    pub frame_bytes_max: usize,
    pub parks: bool,
    pub has_topics: bool,
    pub has_groups: bool,
    /// From what follows the request's head to the response's frame.
    pub answer: for<'a> fn(&'a Call<'a>, Bytes) -> BoxFuture<'a, Answer>,
}

impl Api {
    pub const fn of<H: Handler>() -> Self {
        assert!(H::VERSIONS.min <= *H::SERVED.start() && *H::SERVED.end() <= H::VERSIONS.max);
        Self {
            key: H::KEY,
            served: H::SERVED,
            advertised: H::ADVERTISED,
            frame_bytes_max: H::FRAME_BYTES_MAX,
            parks: H::PARKS,
            has_topics: H::HAS_TOPICS,
            has_groups: H::HAS_GROUPS,
            answer: |call, rest| Box::pin(answer::<H>(call, rest)),
        }
    }
}

async fn answer<H: Handler>(call: &Call<'_>, rest: Bytes) -> Answer {
    let (key, version) = (H::KEY, call.version);
    let close = |refusal| Answer { frame: Vec::new(), refusal: Some(refusal) };
    let request = match decode_request::<H>(rest, version) {
        Ok(request) => request,
        Err(error) => return close(Refusal::Malformed { key, version, error }),
    };
    let reply = match cost::check(&request) {
        Ok(()) => rules::answer(request, call).await,
        Err(excess) => refuse(&request, version, excess),
    };
    let (response, regions, refusal) = match reply {
        Reply::Send(response) => (response, Vec::new(), None),
        Reply::SendFromFiles(response, regions) => (response, regions, None),
        Reply::SendAndClose(response, refusal) => (response, Vec::new(), Some(refusal)),
        Reply::Nothing => return Answer::default(),
        Reply::Close(refusal) => return close(refusal),
    };
    match H::frame(&response, regions, call) {
        Ok(frame) => Answer { frame, refusal },
        Err(error) => close(Refusal::Unencodable { key, version, error }),
    }
}

/// With an error that no client retries, unless even an error for each entry would be too much.
fn refuse<H: Handler>(request: &H, version: i16, excess: Excess) -> Reply<H::Response> {
    let response = match excess {
        Excess::Entries(_) => None,
        Excess::NameBytes(_) | Excess::Repeats(_) => request.failure(version, ResponseError::InvalidRequest.code()),
    };
    let refusal = Refusal::TooCostly { key: H::KEY, excess };
    match response {
        Some(response) => Reply::SendAndClose(response, refusal),
        None => Reply::Close(refusal),
    }
}

impl Call<'_> {
    /// Carries a request out, even if its client has gone. Only a wait for that client's sake is cut short.
    pub async fn carry_out<H: Handler>(&self, request: H) -> Reply<H::Response> {
        tokio::select! {
            biased;
            reply = request.answer(self) => reply,
            () = self.client_gone.wait_for(|gone| *gone), if H::PARKS => Reply::Nothing,
        }
    }

    /// Whether the answer will be sent.
    pub fn is_heard(&self) -> bool {
        !self.is_withheld && !self.client_gone.get()
    }

    /// The end of a wait that the client asked for. A negative one is no wait.
    pub fn deadline(&self, wait_ms: i32) -> Instant {
        self.broker.host.now() + Duration::from_millis(wait_ms.try_into().unwrap_or(0))
    }

    pub fn controller_deadline(&self) -> Instant {
        self.broker.host.now() + CONTROLLER_WAIT
    }
}
