//! The steps that every request goes through. A request gets them all by being listed in [`APIS`](super::APIS).
//!
//! The connection reads a frame and keeps the [`Session`](super::session::Session). Then come, in [`serve`]:
//!
//! 1. decoding, if the state of its login allows the request at all;
//! 2. admission, where a request can be refused as a whole, for its cost or by ACLs, before any of it is carried out;
//! 3. its fetch or share session, if it has one;
//! 4. the ACLs of its entries;
//! 5. the fault rule that matches it, if one does;
//! 6. its handler;
//! 7. quotas;
//! 8. encoding, and the outcome for `trace` and the log.

use std::ops::RangeInclusive;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::ApiKey;
use tercet_host::{Extent, Instant};
use tercet_wire::{api_name, decode_request};

use super::access::{Access, Denied};
use super::cost::{self, Excess};
use super::login::Admission;
use super::refusal::Refusal;
use super::{Call, Handler, Reply, api_versions, quotas, rules, trace};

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
    pub advertised: RangeInclusive<i16>,
    pub frame_bytes_max: usize,
    pub parks: bool,
    pub has_topics: bool,
    pub has_partitions: bool,
    pub has_groups: bool,
    pub has_transactions: bool,
    pub has_throttle_time: bool,
    /// From what follows the request's head to the response's frame.
    pub answer: for<'a> fn(&'a Call<'a>, Bytes) -> BoxFuture<'a, Answer>,
}

impl Api {
    pub const fn of<H: Handler>() -> Self {
        assert!(H::VERSIONS.min <= *H::SERVED.start() && *H::SERVED.end() <= H::VERSIONS.max);
        Self {
            key: H::KEY,
            advertised: H::ADVERTISED,
            frame_bytes_max: H::FRAME_BYTES_MAX,
            parks: H::PARKS,
            has_topics: H::HAS_TOPICS,
            has_partitions: H::HAS_PARTITIONS,
            has_groups: H::HAS_GROUPS,
            has_transactions: H::HAS_TRANSACTIONS,
            has_throttle_time: H::HAS_THROTTLE_TIME,
            answer: |call, rest| Box::pin(serve::<H>(call, rest)),
        }
    }
}

async fn serve<H: Handler>(call: &Call<'_>, body: Bytes) -> Answer {
    let began = call.broker.host.now();
    trace::begin(H::KEY, call);
    let (bytes, admission) = (body.len(), call.session.login.lock().admit(H::KEY, began));
    let admitted = match admission {
        Admission::Served => decode::<H>(call, body).and_then(|request| admit(request, call)),
        Admission::Closed(rejection) => Err(Refusal::Login(rejection).into()),
        Admission::Failed(rejection) => {
            let request = decode::<H>(call, body).and_then(|request| admit(request, call));
            Err(refuse::<H>(
                request.ok().and_then(|it| it.failure(call.version, ResponseError::IllegalSaslState.code())),
                Refusal::Login(rejection),
                call,
            ))
        }
    };
    let answer = match admitted {
        Ok(request) => {
            let access = call.access();
            let mut reply = match access.matters().then(|| request.authorize(&access)) {
                Some(Err(error)) => {
                    trace::note_request(&request, call);
                    request.failure(call.version, error.code()).map_or(Reply::Close(Refusal::Denied), Reply::Send)
                }
                _ => {
                    // It holds an image, which a parked request should not keep alive.
                    drop(access);
                    request.in_session(call).await
                }
            };
            quotas::throttle::<H>(&mut reply, bytes, call);
            encode::<H>(reply, call)
        }
        Err(answer) => answer,
    };
    log(H::KEY, call, &answer, began);
    answer
}

pub(super) async fn pass_on<H: Handler>(mut request: H, call: &Call<'_>) -> Reply<H::Response> {
    trace::note_request(&request, call);
    let denied = Some(call.access()).filter(Access::matters).map(|access| request.take_denied(&access));
    if let Some(Some(Denied { response, is_all: true })) = denied {
        return response.map_or(Reply::Close(Refusal::Denied), Reply::Send);
    }
    let mut reply = rules::answer(request, call).await;
    match (&mut reply, denied) {
        (_, Some(Some(Denied { response: None, .. }))) => return Reply::Close(Refusal::Denied),
        (Reply::Send(response) | Reply::SendFromFiles(response, _), Some(denied)) => {
            H::conceal(response, &call.access());
            denied.and_then(|it| it.response).into_iter().for_each(|denied| H::append(response, denied));
        }
        _ => {}
    }
    reply
}

fn decode<H: Handler>(call: &Call<'_>, body: Bytes) -> Result<H, Answer> {
    let (key, version) = (H::KEY, call.version);
    if H::SERVED.contains(&version) {
        return decode_request(body, version).map_err(|error| Refusal::Malformed { key, version, error }.into());
    }
    // This is how a client learns which versions there are.
    if key == ApiKey::ApiVersions as i16 {
        call.session.trace.note(|traced| traced.error = ResponseError::UnsupportedVersion.code().into());
        let frame = vec![Extent::InMemory(api_versions::refuse_version(call.correlation_id))];
        return Err(Answer { frame, refusal: None });
    }
    Err(Refusal::UnsupportedVersion { key, version, served: H::SERVED }.into())
}

/// Refuses with an error that no client retries, unless even an error for each entry would be too much.
fn admit<H: Handler>(request: H, call: &Call<'_>) -> Result<H, Answer> {
    let Err(excess) = cost::check(&request) else { return Ok(request) };
    let response = match excess {
        Excess::Entries(_) => None,
        Excess::NameBytes(_) | Excess::Repeats(_) => {
            request.failure(call.version, ResponseError::InvalidRequest.code())
        }
    };
    Err(refuse::<H>(response, Refusal::TooCostly { key: H::KEY, excess }, call))
}

fn refuse<H: Handler>(response: Option<H::Response>, refusal: Refusal, call: &Call<'_>) -> Answer {
    match response {
        Some(response) => encode::<H>(Reply::SendAndClose(response, refusal), call),
        None => refusal.into(),
    }
}

fn encode<H: Handler>(reply: Reply<H::Response>, call: &Call<'_>) -> Answer {
    trace::note_reply::<H>(&reply, call);
    let (response, regions, refusal) = match reply {
        Reply::Send(response) => (response, Vec::new(), None),
        Reply::SendFromFiles(response, regions) => (response, regions, None),
        Reply::SendAndClose(response, refusal) => (response, Vec::new(), Some(refusal)),
        Reply::Nothing => return Answer::default(),
        Reply::Close(refusal) => return refusal.into(),
    };
    match H::frame(&response, regions, call) {
        Ok(frame) => Answer { frame, refusal },
        Err(error) => Refusal::Unencodable { key: H::KEY, version: call.version, error }.into(),
    }
}

fn log(key: i16, call: &Call<'_>, answer: &Answer, began: Instant) {
    tracing::trace!(
        client = call.session.client(),
        response_bytes = answer.frame.iter().map(Extent::size).sum::<usize>(),
        closes = answer.refusal.is_some(),
        took = ?(call.broker.host.now() - began),
        "{} v{}",
        api_name(key),
        call.version,
    );
}

impl From<Refusal> for Answer {
    fn from(refusal: Refusal) -> Self {
        Self { frame: Vec::new(), refusal: Some(refusal) }
    }
}
