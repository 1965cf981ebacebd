//! What a request's file provides, and what it is given.

use std::future::Future;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use tercet_host::{Extent, Instant, Region};
use tercet_wire::{EncodeError, encode_response};

use super::access::Authorized;
use super::auto_creation::AutoCreation;
use super::cost::Listed;
use super::refusal::{Refusal, Refusals};
use super::rules::{Subject, Throttled};
use super::session::Session;
use super::trace::{self, Traced};
use crate::broker::Broker;

/// Kafka waits this long for the controller, whatever timeout the request names.
const CONTROLLER_WAIT: Duration = Duration::from_secs(60);

pub(super) trait Handler:
    Subject<Response: Send> + Authorized + Throttled + Listed + Traced + Send + 'static
{
    const SERVED: RangeInclusive<i16>;
    const ADVERTISED: RangeInclusive<i16> = Self::SERVED;
    /// Room for as many entries as any request may list.
    const FRAME_BYTES_MAX: usize = 16 << 20;
    /// Whether the client chooses how long the answer waits. If so, the wait is given up once the client has gone.
    /// So the handler must do its work first, and [`Call::work`] any wait that is part of it. Other handlers always
    /// run to their end.
    const PARKS: bool = false;

    fn answer(self, call: &Call<'_>) -> impl Future<Output = Reply<Self::Response>> + Send;

    /// A request that leaves out what its session knows is made whole here, so that rules and the trace see all of it.
    fn in_session(self, call: &Call<'_>) -> impl Future<Output = Reply<Self::Response>> + Send {
        super::path::pass_on(self, call)
    }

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
    pub refusals: &'a Refusals,
    pub session: &'a Session,
    pub client_id: &'a str,
    pub version: i16,
    pub correlation_id: i32,
    pub delivery: Delivery,
}

/// What a rule does with the answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Delivery {
    AtOnce,
    WhenHealed { rule: u64 },
    Never,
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

impl Call<'_> {
    /// Carries a request out, even if its client has gone. Only a wait for that client's sake is cut short.
    pub async fn carry_out<H: Handler>(&self, request: H) -> Reply<H::Response> {
        tokio::select! {
            biased;
            reply = request.answer(self) => reply,
            () = self.session.nobody_waits(), if H::PARKS => Reply::Nothing,
        }
    }

    /// Runs `work` to its end, even if the client goes meanwhile.
    pub async fn work<T>(&self, work: impl Future<Output = T>) -> T {
        self.session.is_at_work.set(true);
        let done = work.await;
        self.session.is_at_work.set(false);
        done
    }

    /// Whether the response will be sent. While a rule holds it, that is not known yet.
    pub async fn is_heard<H: Handler<Response: Sync>>(&self, response: &H::Response) -> bool {
        if let Delivery::WhenHealed { rule } = self.delivery {
            trace::note_response::<H>(response, &Vec::new(), self);
            self.broker.healed(rule).await;
        }
        self.delivery != Delivery::Never && !self.session.client_gone.get()
    }

    /// The end of a wait that the client asked for. A negative one is no wait.
    pub fn deadline(&self, wait_ms: i32) -> Instant {
        self.broker.host.now() + Duration::from_millis(wait_ms.try_into().unwrap_or(0))
    }

    pub fn controller_deadline(&self) -> Instant {
        self.broker.host.now() + CONTROLLER_WAIT
    }
}
