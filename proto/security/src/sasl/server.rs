//! A broker's side of a login. What the client is told is Kafka's text; the reason is for the operator.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use tercet_host::Host;
use tercet_settings::Overrides;

use super::oauth::Validator;
use super::scram::{Credential, ScramMechanism, attribute};
use super::token::Token;
use super::{Mechanism, jaas};
use crate::{Secret, SharedMap, User, given, list};

const OTHER_AUTHORIZATION_ID: &str =
    "Authentication failed: Client requested an authorization id that is different from username";
/// A name stays in memory with each connection, and in the trace.
const NAME_BYTES_MAX: usize = 1024;

/// The logins that one listener takes.
pub struct SaslServer {
    /// Each with its `connections.max.reauth.ms`, if that is set.
    pub mechanisms: Vec<(Mechanism, Option<Duration>)>,
    pub frame_bytes_max: usize,
    passwords: BTreeMap<String, Secret>,
    validator: Option<Validator>,
}

/// What the cluster's metadata holds.
pub struct Credentials<'a> {
    pub scram: &'a SharedMap<String, Vec<Credential>>,
    pub tokens: &'a SharedMap<String, Token>,
    pub token_key: Option<Secret>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// With no `User:`.
    pub name: String,
    pub is_by_token: bool,
    /// When its credential runs out.
    pub expires_ms: Option<i64>,
}

/// A login that is under way.
pub enum Exchange {
    Begun(Mechanism),
    AwaitsProof {
        identity: Identity,
        credential: Credential,
        nonce: String,
        transcript: String,
    },
    /// OAUTHBEARER tells of a bad token in a challenge, and fails when that is answered.
    Doomed(Rejection),
}

pub enum Step {
    Challenge(Vec<u8>, Exchange),
    Done(Vec<u8>, Identity),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    /// `None` for Kafka's general message.
    pub told: Option<String>,
    /// Who it claimed to be.
    pub user: Option<String>,
    pub reason: String,
}

impl SaslServer {
    /// `users` may log in with PLAIN, besides those that the settings name.
    pub fn new(settings: &Overrides, users: &[User], host: &Host) -> Result<Self, String> {
        let mut server = Self {
            mechanisms: Vec::new(),
            frame_bytes_max: given(settings, "sasl.server.max.receive.size")
                .and_then(|it| it.parse().ok())
                .unwrap_or(0),
            passwords: users.iter().map(|user| (user.name.clone(), user.password.clone())).collect(),
            validator: None,
        };
        for name in list(settings, "sasl.enabled.mechanisms").filter(|name| *name != "GSSAPI") {
            let unknown = || format!("sasl.enabled.mechanisms has {name}; choose from {}", Mechanism::CHOICES);
            let mechanism = Mechanism::named(&name.to_uppercase()).ok_or_else(unknown)?;
            let settings = of_mechanism(settings, mechanism);
            match mechanism {
                Mechanism::Plain => server.add_plain_users(&settings)?,
                Mechanism::OauthBearer => server.validator = Some(Validator::new(&settings, host)?),
                Mechanism::Scram(_) => {}
            }
            let reauth_ms = given(&settings, "connections.max.reauth.ms").and_then(|it| it.parse().ok());
            server.mechanisms.push((mechanism, reauth_ms.filter(|&ms| ms > 0).map(Duration::from_millis)));
        }
        if server.mechanisms.is_empty() {
            return Err(format!("Tercet has no Kerberos; set sasl.enabled.mechanisms to {}", Mechanism::CHOICES));
        }
        Ok(server)
    }

    fn add_plain_users(&mut self, settings: &Overrides) -> Result<(), String> {
        let options = given(settings, "sasl.jaas.config").map(|text| jaas::parse("sasl.jaas.config", text));
        let options = options.transpose()?.into_iter().flatten();
        for (name, password) in
            options.filter_map(|(name, password)| Some((name.strip_prefix("user_")?.to_owned(), password)))
        {
            self.passwords.entry(name).or_insert(password);
        }
        match self.passwords.is_empty() {
            true => Err("PLAIN has no users; add user_NAME=\"PASSWORD\" to its plain.sasl.jaas.config".to_owned()),
            false => Ok(()),
        }
    }

    pub fn step(
        &self,
        exchange: Exchange,
        message: &[u8],
        credentials: &Credentials<'_>,
        host: &Host,
    ) -> Result<Step, Rejection> {
        let message = &*String::from_utf8_lossy(message);
        let mut step = match exchange {
            Exchange::Begun(Mechanism::Plain) => self.plain(message),
            Exchange::Begun(Mechanism::Scram(mechanism)) => scram_first(mechanism, message, credentials, host),
            Exchange::Begun(Mechanism::OauthBearer) => self.bearer(message, host),
            Exchange::AwaitsProof { identity, credential, nonce, transcript } => {
                scram_final(message, &credential, &nonce, &transcript)
                    .map_err(|reason| Rejection::of(&identity.name, reason))
                    .map(|verifier| Step::Done(verifier.into(), identity))
            }
            Exchange::Doomed(rejection) => Err(rejection),
        };
        if let Err(rejection) = &mut step {
            // Someone may have swapped the name and the password.
            let is_password = |name: &String| self.passwords.values().any(|it| *it == name.into());
            let is_safe = |name: &String| self.passwords.contains_key(name) || !is_password(name);
            rejection.user = rejection.user.take().filter(|name| name.len() <= NAME_BYTES_MAX && is_safe(name));
        }
        match step? {
            Step::Done(_, identity) if identity.name.len() > NAME_BYTES_MAX => {
                Err(Rejection::new(format!("its name has over {NAME_BYTES_MAX} bytes")))
            }
            step => Ok(step),
        }
    }

    fn plain(&self, message: &str) -> Result<Step, Rejection> {
        let parts = Vec::from_iter(message.split('\0').take(4));
        let [acting_as, user, password] = parts[..] else {
            let told = format!("Invalid SASL/PLAIN response: expected 3 tokens, got {}", parts.len());
            return Err(Rejection::new("its message is not PLAIN's").telling(told));
        };
        const INVALID: &str = "Authentication failed: Invalid username or password";
        let known = self.passwords.get(user);
        let is_right = *known.unwrap_or(&Secret::default()) == password.into();
        let (reason, told) = match known {
            _ if user.is_empty() => ("it gave no name", "Authentication failed: username not specified"),
            _ if password.is_empty() => ("it gave no password", "Authentication failed: password not specified"),
            None => ("there is no such user for PLAIN", INVALID),
            Some(_) if !is_right => ("the password is wrong", INVALID),
            Some(_) if !["", user].contains(&acting_as) => ("it asked to act as another user", OTHER_AUTHORIZATION_ID),
            Some(_) => return Ok(Step::Done(Vec::new(), Identity::of(user))),
        };
        Err(Rejection::of(user, reason).telling(told))
    }

    fn bearer(&self, message: &str, host: &Host) -> Result<Step, Rejection> {
        let parsed = message.strip_prefix("n,").and_then(|rest| {
            let (acting_as, pairs) = rest.split_once(",\u{1}")?;
            let auth = pairs.strip_suffix("\u{1}\u{1}")?.split('\u{1}').find_map(|it| it.strip_prefix("auth="))?;
            let (_, jwt) = auth.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
            Some((acting_as.strip_prefix("a=").unwrap_or(acting_as), jwt.trim()))
        });
        let ((acting_as, jwt), validator) =
            parsed.zip(self.validator.as_ref()).ok_or_else(|| Rejection::new("its message is not OAUTHBEARER's"))?;
        match validator.judge(jwt, host) {
            Ok(bearer) if !["", &bearer.subject].contains(&acting_as) => {
                Err(Rejection::of(&bearer.subject, "it asked to act as another user").telling(format!(
                    "Authentication failed: Client requested an authorization id ({acting_as}) that is different from \
                     the token's principal name ({})",
                    bearer.subject
                )))
            }
            Ok(bearer) => Ok(Step::Done(
                Vec::new(),
                Identity { expires_ms: Some(bearer.expires_ms), ..Identity::of(&bearer.subject) },
            )),
            Err(invalid) => {
                let rejection = Rejection::new(invalid.reason).telling(&invalid.status);
                Ok(Step::Challenge(invalid.status.into(), Exchange::Doomed(rejection)))
            }
        }
    }
}

/// With `plain.sasl.jaas.config` in the place of `sasl.jaas.config`, and so on.
fn of_mechanism(settings: &Overrides, mechanism: Mechanism) -> Overrides {
    let prefix = mechanism.name().to_lowercase() + ".";
    let own = settings.iter().filter_map(|(name, value)| Some((name.strip_prefix(&prefix)?.into(), value.clone())));
    settings.clone().into_iter().chain(own).collect()
}

fn scram_first(
    mechanism: ScramMechanism,
    message: &str,
    credentials: &Credentials<'_>,
    host: &Host,
) -> Result<Step, Rejection> {
    let parsed = message.strip_prefix("n,").and_then(|rest| {
        let (acting_as, bare) = rest.split_once(',').filter(|_| rest.len() <= 4 * NAME_BYTES_MAX)?;
        Some((acting_as, bare, attribute(bare, 0, "n")?, attribute(bare, 1, "r")?))
    });
    let (acting_as, bare, escaped, their_nonce) = parsed.ok_or_else(|| Rejection::new("its message is not SCRAM's"))?;
    let name = escaped.replace("=2C", ",").replace("=3D", "=");
    let (identity, credential) = if bare.split(',').any(|it| it.eq_ignore_ascii_case("tokenauth=true")) {
        let (token, key) = (credentials.tokens.get(&name).zip(credentials.token_key.as_ref()))
            .ok_or_else(|| Rejection::new("there is no such delegation token"))?;
        let owner = token.owner.split_once(':').map_or(&*token.owner, |(_, name)| name);
        if token.expires_ms <= host.wall_ms() {
            return Err(Rejection::of(owner, "its delegation token has expired"));
        }
        let identity = Identity { name: owner.to_owned(), is_by_token: true, expires_ms: Some(token.expires_ms) };
        (identity, token.credential(key, mechanism))
    } else {
        let found = credentials.scram.get(&name).into_iter().flatten().find(|it| it.mechanism == mechanism);
        let missing = || Rejection::of(&name, format!("the user has no {} credential", mechanism.name()));
        (Identity::of(&name), found.ok_or_else(missing)?.clone())
    };
    if !acting_as.is_empty() && acting_as.strip_prefix("a=") != Some(escaped) {
        return Err(Rejection::of(&identity.name, "it asked to act as another user").telling(OTHER_AUTHORIZATION_ID));
    }
    let nonce = their_nonce.to_owned() + &BASE64_URL_SAFE_NO_PAD.encode(host.random_bytes::<18>());
    let challenge = format!("r={nonce},s={},i={}", credential.salt, credential.iterations);
    let transcript = format!("{bare},{challenge}");
    Ok(Step::Challenge(challenge.into(), Exchange::AwaitsProof { identity, credential, nonce, transcript }))
}

fn scram_final(message: &str, credential: &Credential, nonce: &str, transcript: &str) -> Result<String, &'static str> {
    let (without_proof, proof) = message.rsplit_once(",p=").ok_or("its message is not SCRAM's")?;
    match attribute(without_proof, 1, "r") {
        Some(echoed) if echoed == nonce => {}
        Some(echoed) if echoed.ends_with(nonce) => {
            return Err(
                "it repeated its nonce, as librdkafka did before 2.6.1. Kafka 4 refuses that, so upgrade the client",
            );
        }
        _ => return Err("its nonce is not the broker's"),
    }
    let transcript = format!("{transcript},{without_proof}");
    if credential.accepts(proof, &transcript) {
        Ok(credential.verifier(&transcript))
    } else {
        Err("the password is wrong")
    }
}

impl Identity {
    pub fn of(name: &str) -> Self {
        Self { name: name.to_owned(), is_by_token: false, expires_ms: None }
    }
}

impl Rejection {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { told: None, user: None, reason: reason.into() }
    }

    pub fn of(user: &str, reason: impl Into<String>) -> Self {
        Self { user: Some(user.to_owned()).filter(|user| !user.is_empty()), ..Self::new(reason) }
    }

    #[must_use]
    pub fn telling(self, told: impl Into<String>) -> Self {
        Self { told: Some(told.into()), ..self }
    }
}
