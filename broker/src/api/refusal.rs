//! Why a connection was closed. The protocol has no way to tell the client, so an event tells the user.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use parking_lot::Mutex;
use tercet_host::{Host, Instant};
use tercet_proto::events::{EventKind, Events};
use tercet_security::principal;
use tercet_security::sasl::server::Rejection;
use tercet_wire::{DecodeError, EncodeError, FrameError, api_name, error_name};

use super::cost::Excess;
use super::session::Session;

/// A client that reconnects in a loop must not push every other event out of the stream.
const EVENTS_PER_WINDOW: u32 = 100;
const WINDOW: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) enum Refusal {
    TooManyConnections {
        limit: usize,
    },
    OutOfDescriptors(tercet_host::disk::Descriptors),
    /// From one address, or in a second.
    ConnectionQuota(String),
    Tls,
    Login(Rejection),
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
    /// These two have events of their own.
    Rule,
    Denied,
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
            Self::Tls => write!(
                f,
                "it began a TLS handshake, and this listener has no TLS; start with --tls, or take SSL out of security.protocol"
            ),
            Self::ConnectionQuota(reason) | Self::Login(Rejection { reason, .. }) => f.write_str(reason),
            Self::Denied => write!(f, "its write was denied, and acks=0 has no response to say so"),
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
    window: Mutex<Window>,
}

struct Window {
    began: Instant,
    seen: u32,
    subjects: BTreeSet<String>,
}

impl Refusals {
    pub fn new(host: &Host, events: &Events) -> Self {
        let window = Mutex::new(Window { began: host.now(), seen: 0, subjects: BTreeSet::new() });
        Self { host: host.clone(), events: events.clone(), window }
    }

    pub fn report(&self, session: &Session, refusal: &Refusal) {
        match refusal {
            Refusal::Rule | Refusal::Denied => {}
            Refusal::Login(Rejection { user, reason, .. }) => {
                let kind =
                    EventKind::LoginRefused { client: session.client(), principal: user.as_deref().map(principal) };
                let subject = format!("{} {} {user:?} {reason}", session.peer.host, session.client_id());
                self.report_once(subject, kind, tercet_text::printable(reason));
            }
            _ => self.report_of(session.client(), refusal),
        }
    }

    pub fn report_of(&self, client: String, refusal: &Refusal) {
        self.emit(None, EventKind::ClientRefused { client }, refusal.to_string());
    }

    /// Clients retry, so each subject is told once in a window.
    pub fn report_once(&self, subject: String, kind: EventKind, cause: String) {
        self.emit(Some(subject), kind, cause);
    }

    fn emit(&self, subject: Option<String>, kind: EventKind, mut cause: String) {
        let (now, window) = (self.host.now(), &mut *self.window.lock());
        if now >= window.began + WINDOW {
            *window = Window { began: now, seen: 0, subjects: BTreeSet::new() };
        }
        if window.seen == EVENTS_PER_WINDOW || subject.is_some_and(|it| !window.subjects.insert(it)) {
            return tracing::debug!("{kind}: {cause}");
        }
        window.seen += 1;
        if window.seen == EVENTS_PER_WINDOW {
            cause += &format!(" (further refusals go unreported for up to {WINDOW:?})");
        }
        self.events.emit(kind, cause);
    }
}
