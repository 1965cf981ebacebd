//! Where a connection is in logging in, and what it may send meanwhile. These are Kafka's rules.

use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use tercet_host::Instant;
use tercet_proto::security::Effect;
use tercet_security::sasl::Mechanism;
use tercet_security::sasl::server::{Credentials, Exchange, Identity, Rejection, Step};
use tercet_security::{ANONYMOUS, principal};
use tercet_wire::api_name;

use super::session::Session;
use crate::broker::Broker;
use crate::security::ListenerSecurity;

const REAUTHENTICATION_GAP: Duration = Duration::from_secs(1);

pub(super) struct Login {
    stage: Stage,
    pub principal: Arc<str>,
    pub is_by_token: bool,
    /// Of the last SASL login that succeeded.
    mechanism: Option<Mechanism>,
    expires: Option<Instant>,
    reauthenticated_at: Option<Instant>,
}

enum Stage {
    AwaitsHandshake {
        has_versions: bool,
    },
    /// After version 0 of the handshake, the messages are bare frames.
    Exchanging {
        mechanism: Mechanism,
        exchange: Box<Exchange>,
        is_bare: bool,
    },
    Done,
}

pub(super) enum Admission {
    Served,
    /// It is answered with ILLEGAL_SASL_STATE, and the connection is closed.
    Failed(Rejection),
    Closed(Rejection),
}

/// What the client is sent after one of its messages.
pub(super) struct Progress {
    pub challenge: Vec<u8>,
    /// Zero unless it has logged in, and not for ever.
    pub lifetime: Duration,
}

impl Login {
    pub fn new(security: &ListenerSecurity) -> Self {
        let stage = if security.sasl.is_some() { Stage::AwaitsHandshake { has_versions: false } } else { Stage::Done };
        let principal = ANONYMOUS.into();
        Self { stage, principal, is_by_token: false, mechanism: None, expires: None, reauthenticated_at: None }
    }

    pub fn is_done(&self) -> bool {
        matches!(self.stage, Stage::Done)
    }

    /// It has yet to log in for the first time.
    pub fn is_stranger(&self) -> bool {
        !self.is_done() && self.mechanism.is_none()
    }

    pub fn expects_bare_frame(&self) -> bool {
        matches!(self.stage, Stage::Exchanging { is_bare: true, .. })
    }

    pub fn admit(&mut self, key: i16, now: Instant) -> Admission {
        let (api, name) = (ApiKey::try_from(key), || api_name(key));
        match (&self.stage, api) {
            (Stage::Done, Ok(ApiKey::SaslHandshake)) if self.may_reauthenticate(now) => {
                (self.stage, self.reauthenticated_at) = (Stage::AwaitsHandshake { has_versions: true }, Some(now));
                Admission::Served
            }
            (Stage::Done, _) if self.expires.is_some_and(|expiry| now > expiry) => {
                let reason = "its login has run out, and it did not renew it; see connections.max.reauth.ms";
                Admission::Closed(Rejection::of(self.user(), reason))
            }
            (Stage::Done, _)
            | (Stage::AwaitsHandshake { .. }, Ok(ApiKey::SaslHandshake))
            | (Stage::AwaitsHandshake { has_versions: false }, Ok(ApiKey::ApiVersions))
            | (Stage::Exchanging { .. }, Ok(ApiKey::SaslAuthenticate)) => Admission::Served,
            (Stage::AwaitsHandshake { .. }, _) => Admission::Closed(Rejection::new(format!(
                "it sent {} without logging in; its security.protocol must begin with SASL_",
                name()
            ))),
            (Stage::Exchanging { .. }, _) => {
                Admission::Failed(Rejection::new(format!("it sent {} while logging in", name())))
            }
        }
    }

    fn may_reauthenticate(&self, now: Instant) -> bool {
        self.expires.is_some() && self.reauthenticated_at.is_none_or(|at| now - at >= REAUTHENTICATION_GAP)
    }

    fn user(&self) -> &str {
        self.principal.split_once(':').map_or("", |(_, name)| name)
    }

    pub fn note_versions(&mut self) {
        if let Stage::AwaitsHandshake { has_versions } = &mut self.stage {
            *has_versions = true;
        }
    }

    pub fn begin(&mut self, mechanism: Mechanism, is_bare: bool) -> Result<(), Rejection> {
        if let Some(before) = self.mechanism.filter(|&before| before != mechanism) {
            return Err(Rejection::of(
                self.user(),
                format!("it logged in with {}, and may not change that", before.name()),
            ));
        }
        self.stage = Stage::Exchanging { mechanism, exchange: Exchange::Begun(mechanism).into(), is_bare };
        Ok(())
    }
}

/// Takes the client's next message. A rejection always says what the client is told.
pub(super) fn step(broker: &Broker, session: &Session, message: &[u8]) -> Result<Progress, Rejection> {
    let login = &mut *session.login.lock();
    // If this fails, nothing more is served.
    let stage = std::mem::replace(&mut login.stage, Stage::AwaitsHandshake { has_versions: true });
    let (Stage::Exchanging { mechanism, exchange, is_bare }, Some(server)) = (stage, &session.listener.security.sasl)
    else {
        return Err(Rejection::new("it sent no SaslHandshake"));
    };
    let (image, token_key) = (broker.image(), super::security::token_key(broker));
    let credentials = Credentials { scram: &image.security.scram, tokens: &image.security.tokens, token_key };
    let during = if login.mechanism.is_some() { "re-authentication" } else { "authentication" };
    let told = |rejection: Rejection| {
        let general = || {
            format!(
                "Authentication failed during {during} due to invalid credentials with SASL mechanism {}",
                mechanism.name()
            )
        };
        Rejection { told: rejection.told.or_else(|| Some(general())), ..rejection }
    };
    let (challenge, identity) = match server.step(*exchange, message, &credentials, &broker.host).map_err(told)? {
        Step::Done(challenge, identity) => (challenge, identity),
        Step::Challenge(challenge, exchange) => {
            login.stage = Stage::Exchanging { mechanism, exchange: exchange.into(), is_bare };
            return Ok(Progress { challenge, lifetime: Duration::ZERO });
        }
    };
    let Identity { name, is_by_token, expires_ms } = identity;
    if login.mechanism.is_some() && name != login.user() {
        let told = format!("Cannot change principals during re-authentication from User.{}: User.{name}", login.user());
        return Err(
            Rejection::of(&name, format!("the connection is that of {}", login.user().escape_debug())).telling(told)
        );
    }
    check_not_revoked(broker, &name).map_err(told)?;
    let left =
        expires_ms.map(|ms| Duration::from_millis(ms.saturating_sub(broker.host.wall_ms()).clamp(0, 1 << 40) as u64));
    let reauth = server.mechanisms.iter().find(|(it, _)| *it == mechanism).and_then(|(_, reauth)| *reauth);
    let lifetime = left.into_iter().chain(reauth).min();
    (login.stage, login.principal, login.is_by_token) = (Stage::Done, principal(&name).into(), is_by_token);
    (login.mechanism, login.expires) = (Some(mechanism), lifetime.and_then(|it| broker.host.now().checked_add(it)));
    Ok(Progress { challenge, lifetime: lifetime.unwrap_or_default() })
}

pub(super) fn check_not_revoked(broker: &Broker, user: &str) -> Result<(), Rejection> {
    let (revoked, faults) = (Effect::Revoke(principal(user)), &mut *broker.faults.lock());
    let Some((id, ())) = faults.security(|it| (it.effect == revoked).then_some(())) else { return Ok(()) };
    faults.count_hit(id);
    Err(Rejection::of(user, format!("fault {id} has revoked the user")))
}
