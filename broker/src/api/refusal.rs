//! Why a connection was closed. The protocol has no way to tell the client, so an event tells the user.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use parking_lot::Mutex;
use tercet_host::{Host, Instant};
use tercet_proto::events::{EventKind, Events};
use tercet_wire::{DecodeError, EncodeError, FrameError, api_name, error_name};

use super::cost::Excess;

/// A client that reconnects in a loop must not push every other event out of the stream.
const EVENTS_PER_WINDOW: u32 = 100;
const WINDOW: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) enum Refusal {
    TooManyConnections {
        limit: usize,
    },
    OutOfDescriptors(tercet_host::disk::Descriptors),
    Tls,
    Sasl,
    Http,
    BadFrame {
        key: Option<i16>,
        error: FrameError,
    },
    MalformedHead(DecodeError),
    UnknownApi {
        key: i16,
    },
    UnsupportedVersion {
        key: i16,
        version: i16,
        served: RangeInclusive<i16>,
    },
    Malformed {
        key: i16,
        version: i16,
        error: DecodeError,
    },
    TooCostly {
        key: i16,
        excess: Excess,
    },
    Unencodable {
        key: i16,
        version: i16,
        error: EncodeError,
    },
    /// Closing is how Kafka tells a producer that expects no response to refresh its metadata.
    UnacknowledgedWriteFailed {
        partition: String,
        code: i16,
    },
    /// The rule has an event of its own.
    Rule,
}

impl Refusal {
    /// Recognises another protocol by the bytes that stand where a frame's size should.
    pub fn other_protocol(start: &[u8]) -> Option<Self> {
        match start.get(..4)? {
            [0x16, 0x03, ..] => Some(Self::Tls),
            b"GET " | b"HEAD" | b"POST" | b"PUT " | b"DELE" | b"OPTI" | b"PATC" | b"CONN" | b"PRI " => Some(Self::Http),
            _ => None,
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooManyConnections { limit } => {
                write!(f, "this broker already has {limit} connections, which is its limit (max.connections)")
            }
            Self::OutOfDescriptors(descriptors) => {
                let (open, advice) = (descriptors.clients_max(), descriptors.advice());
                write!(f, "this broker already has {open} connections, and {advice}")
            }
            Self::Tls => write!(f, "it began a TLS handshake, and TLS is not built; set security.protocol=PLAINTEXT"),
            Self::Sasl => write!(f, "it began to authenticate, and SASL is not built; set security.protocol=PLAINTEXT"),
            Self::Http => write!(f, "it spoke HTTP to a Kafka port; `tercet status` shows the control API's address"),
            Self::BadFrame { key: None, error } => write!(f, "{error}"),
            Self::BadFrame { key: Some(key), error } => {
                write!(f, "its {} request was not read: {error}", api_name(*key))
            }
            Self::MalformedHead(error) => write!(f, "a request's header is malformed: {error}"),
            Self::UnknownApi { key } => match ApiKey::try_from(*key) {
                Ok(api) => write!(f, "it sent {api:?} (key {key}), which is not built"),
                Err(()) => write!(f, "it sent a request with key {key}, which names no known Kafka request"),
            },
            Self::UnsupportedVersion { key, version, served } => {
                write!(
                    f,
                    "it sent {} v{version}, and only v{} to v{} are served",
                    api_name(*key),
                    served.start(),
                    served.end()
                )
            }
            Self::Malformed { key, version, error } => {
                write!(f, "its {} v{version} request is malformed: {error}", api_name(*key))
            }
            Self::TooCostly { key, excess } => write!(f, "its {} request was refused: {excess}", api_name(*key)),
            Self::Unencodable { key, version, error } => {
                write!(f, "the answer to its {} v{version} request cannot be sent: {error}", api_name(*key))
            }
            Self::UnacknowledgedWriteFailed { partition, code } => {
                let (partition, error) = (partition.escape_debug(), error_name(*code));
                write!(f, "its write to {partition} failed with {error}, and acks=0 has no response to say so")
            }
            Self::Rule => write!(f, "a rule dropped its request"),
        }
    }
}

/// Turns refusals into events, at a bounded rate.
pub(super) struct Refusals {
    host: Host,
    events: Events,
    /// When the present window began, and how many refusals it has seen.
    window: Mutex<(Instant, u32)>,
}

impl Refusals {
    pub fn new(host: &Host, events: &Events) -> Self {
        Self { host: host.clone(), events: events.clone(), window: Mutex::new((host.now(), 0)) }
    }

    pub fn report(&self, client: String, refusal: &Refusal) {
        if matches!(refusal, Refusal::Rule) {
            return;
        }
        let now = self.host.now();
        let (began, seen) = &mut *self.window.lock();
        if now >= *began + WINDOW {
            (*began, *seen) = (now, 0);
        }
        *seen = seen.saturating_add(1);
        let cause = match *seen {
            ..EVENTS_PER_WINDOW => refusal.to_string(),
            EVENTS_PER_WINDOW => format!("{refusal} (further refusals go unreported for up to {WINDOW:?})"),
            _ => return tracing::debug!(client, %refusal, "closed a connection"),
        };
        self.events.emit(EventKind::ClientRefused { client }, cause);
    }
}
