//! Appending a connection's next writes while an earlier one waits for the followers, so that one fetch carries them all.
//!
//! Kafka reads no request until it has answered the last. So that a client sees the same under faults, this is only for a
//! connection that has long had its next write waiting, and whose writes were all answered promptly. One slow answer ends it.
//! Appends and answers keep their order.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::ApiKey;
use tercet_host::Instant;
use tercet_host::net::Stream;
use tercet_settings::Timing;
use tercet_wire::{Framed, RequestHead};

use super::listener::Shared;
use super::produce::Appended;
use super::refusal::Refusal;
use super::session::Session;
use super::{Api, Call, path};

/// How many prompt answers must each have found the next request waiting.
const STREAK_MIN: u32 = 32;
/// From one answer to the next.
const PROMPT: Duration = Duration::from_millis(20);
/// With the one in its turn, these are the five that Java's producer has in flight.
const AHEAD_MAX: usize = 4;
/// Above the `max.request.size` of most clients.
const FRAME_BYTES_MAX: usize = 2 << 20;

/// A request that has been read.
pub(super) struct Request {
    pub api: &'static Api,
    pub head: RequestHead,
    pub body: Body,
}

pub(super) enum Body {
    Encoded(Bytes),
    Appended { appended: Box<Appended>, bytes: usize },
}

#[derive(Default)]
pub(super) struct Pipeline {
    /// All but the last are appended.
    ahead: VecDeque<Result<Request, Refusal>>,
    streak: u32,
    answered_at: Option<Instant>,
}

impl Pipeline {
    pub fn next_in_turn(&mut self) -> Option<Result<Request, Refusal>> {
        self.ahead.pop_front()
    }

    /// All requests before it must have been appended or answered.
    pub fn take(
        &self,
        shared: &Shared,
        session: &Session,
        api: &'static Api,
        frame: Bytes,
    ) -> Result<Request, Refusal> {
        let (head, rest) = RequestHead::split(frame).map_err(Refusal::MalformedHead)?;
        let is_early = api.key == ApiKey::Produce as i16 && self.is_open(shared);
        let body =
            match is_early.then(|| path::append_early(&Call::new(shared, session, &head), rest.clone())).flatten() {
                Some(appended) => Body::Appended { appended: Box::new(appended), bytes: rest.len() },
                None => Body::Encoded(rest),
            };
        Ok(Request { api, head, body })
    }

    /// For while a write that is appended waits. Whatever cannot be read here is left for its turn. Dropping this loses nothing.
    pub async fn read_ahead(
        &mut self,
        shared: &Shared,
        session: &Session,
        produce: &'static Api,
        stream: &mut Framed<Box<dyn Stream>>,
    ) {
        let limit = shared.broker.settings().socket_request_max_bytes.min(FRAME_BYTES_MAX);
        while self.ahead.len() < AHEAD_MAX
            && self.ahead.back().is_none_or(|last| matches!(last, Ok(Request { body: Body::Appended { .. }, .. })))
            && stream.peek_frame(size_of::<i16>(), limit).await.is_ok_and(|key| key == produce.key.to_be_bytes())
            && let Ok(frame) = stream.read_frame(limit).await
        {
            self.ahead.push_back(self.take(shared, session, produce, frame));
        }
    }

    pub fn note_answer(&mut self, now: Instant, is_unthrottled_write: bool, has_next_arrived: bool) {
        self.streak = match is_unthrottled_write && self.is_prompt(now) {
            true => self.streak.saturating_add((has_next_arrived || !self.ahead.is_empty()).into()),
            false => 0,
        };
        self.answered_at = Some(now);
    }

    fn is_prompt(&self, now: Instant) -> bool {
        self.answered_at.is_some_and(|at| now - at <= PROMPT)
    }

    fn is_open(&self, shared: &Shared) -> bool {
        let broker = &shared.broker;
        self.streak >= STREAK_MIN && broker.config.settings.timing == Timing::Fast && self.is_prompt(broker.host.now())
    }
}
