//! Judging the JWT of an OAUTHBEARER login: unsigned, as Kafka's default allows, or by a key set in a file.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};
use serde::Deserialize;
use serde_json::{Value, json};
use tercet_host::Host;
use tercet_settings::Overrides;

use super::jaas;
use crate::{Secret, file_of_url, given, list, read};

const KEY_SET: &str = "sasl.oauthbearer.jwks.endpoint.url";
const HANDLER: &str = "sasl.server.callback.handler.class";

pub(super) struct Validator {
    /// `None` for unsigned tokens. It is read at each login, so that keys can be rotated.
    key_set: Option<String>,
    subject_claim: String,
    skew_ms: i64,
    audiences: Vec<String>,
    issuer: Option<String>,
    scope_claim: String,
    required_scopes: Vec<String>,
}

pub(super) struct Bearer {
    pub subject: String,
    pub expires_ms: i64,
}

pub(super) struct Invalid {
    pub reason: String,
    /// The JSON that the client is sent.
    pub status: String,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Key>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Key {
    kid: Option<String>,
    alg: Option<String>,
    n: String,
    e: String,
    x: String,
    y: String,
}

impl Validator {
    /// `settings` are those of this mechanism on one listener.
    pub fn new(settings: &Overrides, host: &Host) -> Result<Self, String> {
        let key_set = given(settings, KEY_SET).map(|url| file_of_url(KEY_SET, url)).transpose()?;
        key_set.map(|path| load(path, host)).transpose()?;
        // Unsigned tokens in place of a check that was asked for would let anybody in.
        if key_set.is_none() && given(settings, HANDLER).is_some_and(|class| !class.contains("Unsecured")) {
            return Err(format!("{HANDLER} asks for signed tokens; name their keys with {KEY_SET}=file:PATH"));
        }
        let options = given(settings, "sasl.jaas.config").map(|text| jaas::parse("sasl.jaas.config", text));
        let options = options.transpose()?.unwrap_or_default();
        let option = |name: &str| options.get(&format!("unsecuredValidator{name}")).map(Secret::reveal);
        let setting = |name: &str| given(settings, &format!("sasl.oauthbearer.{name}")).filter(|_| key_set.is_some());
        let number = |text: Option<&str>| text.and_then(|text| text.parse::<i32>().ok()).map(i64::from);
        let skew_ms = number(setting("clock.skew.seconds")).map(|seconds| seconds * 1000);
        let audiences = list(settings, "sasl.oauthbearer.expected.audience").filter(|_| key_set.is_some());
        Ok(Self {
            key_set: key_set.map(Into::into),
            subject_claim: setting("sub.claim.name").or(option("PrincipalClaimName")).unwrap_or("sub").into(),
            skew_ms: skew_ms.or(number(option("AllowableClockSkewMs"))).unwrap_or(0),
            audiences: audiences.map(Into::into).collect(),
            issuer: setting("expected.issuer").map(Into::into),
            scope_claim: option("ScopeClaimName").unwrap_or("scope").into(),
            required_scopes: option("RequiredScope").unwrap_or_default().split_whitespace().map(Into::into).collect(),
        })
    }

    pub fn judge(&self, jwt: &str, host: &Host) -> Result<Bearer, Invalid> {
        let invalid = |reason| Invalid { reason, status: json!({"status": "invalid_token"}).to_string() };
        let claims = self.claims(jwt, host).map_err(invalid)?;
        let bearer = self.bearer(&claims, host.wall_ms()).map_err(invalid)?;
        let scopes = Vec::from_iter(texts(&claims[&self.scope_claim]).flat_map(str::split_whitespace));
        match self.required_scopes.iter().find(|wanted| !scopes.contains(&wanted.as_str())) {
            Some(lacked) => {
                let scope = Value::from(format!("[{}]", self.required_scopes.join(", ")));
                let status = format!(r#"{{"status":"insufficient_scope", "scope":{scope}}}"#);
                Err(Invalid { reason: format!("its token lacks the scope {lacked}"), status })
            }
            None => Ok(bearer),
        }
    }

    fn claims(&self, jwt: &str, host: &Host) -> Result<Value, String> {
        let parts = jwt.rsplit_once('.').and_then(|(signed, signature)| {
            let (header, claims) = signed.split_once('.')?;
            let object = |part| serde_json::from_slice(&decoded(part)?).ok().filter(Value::is_object);
            Some((signed, object(header)?, object(claims)?, decoded(signature)?))
        });
        let (signed, header, claims, signature) = parts.ok_or("its token is not a JWT")?;
        let algorithm = header["alg"].as_str().unwrap_or_default();
        match &self.key_set {
            None if algorithm == "none" && signature.is_empty() => Ok(claims),
            None => Err(format!("its token is signed, and the broker has no keys; set {KEY_SET}")),
            Some(_) if algorithm == "none" => Err("its token is not signed".to_owned()),
            Some(path) => {
                let mut keys = load(path, host)?.keys;
                keys.retain(|key| header["kid"].as_str().is_none_or(|id| key.kid.as_deref() == Some(id)));
                match keys.iter().any(|key| key.verifies(algorithm, signed.as_bytes(), &signature).is_some()) {
                    true => Ok(claims),
                    false if keys.is_empty() => Err(format!("the key that its token names is not in {path}")),
                    false => Err(format!("no key in {path} has signed its token")),
                }
            }
        }
    }

    fn bearer(&self, claims: &Value, now_ms: i64) -> Result<Bearer, String> {
        let ms = |name: &str| claims[name].as_f64().map(|seconds| (seconds * 1000.0).round() as i64);
        let subject = claims[&self.subject_claim].as_str().filter(|it| !it.trim().is_empty());
        let subject = subject.ok_or_else(|| format!("its token has no {} claim", self.subject_claim))?.to_owned();
        let expires_ms = ms("exp").ok_or("its token has no exp claim")?;
        let is_signed = self.key_set.is_some();
        let starts_ms = ms(if is_signed { "nbf" } else { "iat" });
        let mut audiences = texts(&claims["aud"]).peekable();
        let needs_audience = !self.audiences.is_empty() || is_signed && audiences.peek().is_some();
        let problem = if expires_ms <= now_ms - self.skew_ms {
            "has expired"
        } else if starts_ms.is_some_and(|ms| ms > now_ms + self.skew_ms) {
            "is not valid yet"
        } else if is_signed && ms("iat").is_none() {
            "has no iat claim"
        } else if needs_audience && !audiences.any(|named| self.audiences.iter().any(|it| it == named)) {
            "names no audience that sasl.oauthbearer.expected.audience has"
        } else if self.issuer.as_ref().is_some_and(|issuer| claims["iss"] != *issuer) {
            "is not from sasl.oauthbearer.expected.issuer"
        } else {
            return Ok(Bearer { subject, expires_ms });
        };
        Err(format!("its token {problem}"))
    }
}

impl Key {
    fn verifies(&self, algorithm: &str, message: &[u8], signature: &[u8]) -> Option<()> {
        let [n, e, x, y] = [&self.n, &self.e, &self.x, &self.y].map(|part| decoded(part).unwrap_or_default());
        let n = Vec::from_iter(n.into_iter().skip_while(|&byte| byte == 0));
        let rsa = |padding| RsaPublicKeyComponents { n: &n, e: &e }.verify(padding, message, signature).ok();
        let point = [&[4], &*x, &*y].concat();
        let elliptic = |curve| UnparsedPublicKey::new(curve, &point).verify(message, signature).ok();
        match algorithm {
            _ if self.alg.as_ref().is_some_and(|own| own != algorithm) => None,
            "RS256" => rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
            "RS384" => rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
            "RS512" => rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
            "PS256" => rsa(&signature::RSA_PSS_2048_8192_SHA256),
            "PS384" => rsa(&signature::RSA_PSS_2048_8192_SHA384),
            "PS512" => rsa(&signature::RSA_PSS_2048_8192_SHA512),
            "ES256" => elliptic(&signature::ECDSA_P256_SHA256_FIXED),
            "ES384" => elliptic(&signature::ECDSA_P384_SHA384_FIXED),
            "EdDSA" => UnparsedPublicKey::new(&signature::ED25519, &x).verify(message, signature).ok(),
            _ => None,
        }
    }
}

fn load(path: &str, host: &Host) -> Result<KeySet, String> {
    let set = serde_json::from_str(&tercet_text::decode(&read(host, KEY_SET, path)?).text);
    set.map_err(|error| format!("{path}: line {}: it is not a key set, as in {{\"keys\":[…]}}", error.line()))
}

/// A claim may be one text, or a list of them.
fn texts(claim: &Value) -> impl Iterator<Item = &str> {
    claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice).iter().filter_map(Value::as_str)
}

fn decoded(part: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(part.trim_end_matches('=')).ok()
}

/// As a Java client makes one, from the options of its login module.
pub(super) fn unsigned_token(options: &jaas::Options, now_ms: i64) -> String {
    let seconds =
        options.get("unsecuredLoginLifetimeSeconds").and_then(|it| it.reveal().parse().ok()).unwrap_or(3600.0);
    let now = now_ms as f64 / 1000.0;
    let mut claims = json!({"iat": now, "exp": now + seconds});
    for (option, value) in options.iter().map(|(option, value)| (option, value.reveal())) {
        match option.split_once('_') {
            Some(("unsecuredLoginStringClaim", name)) => claims[name] = value.into(),
            Some(("unsecuredLoginNumberClaim", name)) => claims[name] = value.parse::<f64>().ok().into(),
            // Its first character is the separator.
            Some(("unsecuredLoginListClaim", name)) => {
                claims[name] = value.split(value.chars().next().unwrap_or(',')).skip(1).collect();
            }
            _ => {}
        }
    }
    let [header, claims] = [json!({"alg": "none"}), claims].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string()));
    format!("{header}.{claims}.")
}
