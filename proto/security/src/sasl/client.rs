//! A client's side of a login.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use tercet_host::Host;
use tercet_settings::Overrides;

use super::scram::{Credential, ITERATIONS, ScramMechanism, attribute};
use super::{Mechanism, jaas, oauth};
use crate::{Secret, file_of_url, given, is_same_secret, read};

const TOKEN_URL: &str = "sasl.oauthbearer.token.endpoint.url";

#[derive(Debug)]
pub struct SaslClient {
    pub mechanism: Mechanism,
    options: jaas::Options,
    /// From a file, in place of an unsigned one.
    jwt: Option<Secret>,
}

/// What the broker's next message has to be.
pub enum Expected {
    /// Empty, or else it says what is wrong with the token.
    Nothing,
    Salt {
        mechanism: ScramMechanism,
        first: String,
        nonce: String,
    },
    Verifier(String),
}

impl SaslClient {
    pub fn new(settings: &Overrides, host: &Host) -> Result<Self, String> {
        let named = given(settings, "sasl.mechanism").and_then(|name| Mechanism::named(&name.to_uppercase()));
        let mechanism = named.ok_or_else(|| format!("set sasl.mechanism to {}", Mechanism::CHOICES))?;
        let text = given(settings, "sasl.jaas.config");
        let options = jaas::parse("sasl.jaas.config", text.ok_or("sasl.jaas.config is not set; put the login there")?)?;
        let jwt = match given(settings, TOKEN_URL).filter(|_| mechanism == Mechanism::OauthBearer) {
            Some(url) => {
                Some(tercet_text::decode(&read(host, TOKEN_URL, file_of_url(TOKEN_URL, url)?)?).text.trim().into())
            }
            None => None,
        };
        let needed: &[&str] = match mechanism {
            Mechanism::OauthBearer if jwt.is_some() => &[],
            Mechanism::OauthBearer => &["unsecuredLoginStringClaim_sub"],
            _ => &["username", "password"],
        };
        match needed.iter().find(|name| !options.contains_key(**name)) {
            Some(name) => Err(format!("sasl.jaas.config has no {name}; add {name}=\"…\" before its semicolon")),
            None => Ok(Self { mechanism, options, jwt }),
        }
    }

    fn option(&self, name: &str) -> &str {
        self.options.get(name).map_or("", Secret::reveal)
    }

    pub fn first(&self, host: &Host) -> (String, Expected) {
        let (user, password) = (self.option("username"), self.option("password"));
        match self.mechanism {
            Mechanism::Plain => (format!("\0{user}\0{password}"), Expected::Nothing),
            Mechanism::OauthBearer => {
                let jwt =
                    self.jwt.clone().unwrap_or_else(|| oauth::unsigned_token(&self.options, host.wall_ms()).into());
                (format!("n,,\u{1}auth=Bearer {}\u{1}\u{1}", jwt.reveal()), Expected::Nothing)
            }
            Mechanism::Scram(mechanism) => {
                let nonce = BASE64_URL_SAFE_NO_PAD.encode(host.random_bytes::<18>());
                let extension =
                    if self.option("tokenauth").eq_ignore_ascii_case("true") { ",tokenauth=true" } else { "" };
                let first = format!("n={},r={nonce}{extension}", user.replace('=', "=3D").replace(',', "=2C"));
                (format!("n,,{first}"), Expected::Salt { mechanism, first, nonce })
            }
        }
    }

    /// The next message, or `None` once it is logged in.
    pub fn next(&self, expected: Expected, challenge: &[u8]) -> Result<Option<(String, Expected)>, &'static str> {
        match expected {
            Expected::Nothing if challenge.is_empty() => Ok(None),
            Expected::Nothing => Ok(Some(("\u{1}".to_owned(), Expected::Verifier(String::new())))),
            Expected::Verifier(verifier) if is_same_secret(verifier.as_bytes(), challenge) => Ok(None),
            Expected::Verifier(_) => Err("the broker did not prove that it knows the password"),
            Expected::Salt { mechanism, first, nonce } => {
                let challenge = &*String::from_utf8_lossy(challenge);
                let parsed = attribute(challenge, 0, "r").filter(|it| it.starts_with(&nonce)).and_then(|nonce| {
                    let iterations = attribute(challenge, 2, "i")?.parse().ok().filter(|it| ITERATIONS.contains(it))?;
                    Some((nonce, BASE64_STANDARD.decode(attribute(challenge, 1, "s")?).ok()?, iterations))
                });
                let (nonce, salt, iterations) = parsed.ok_or("the broker's challenge is not SCRAM's")?;
                let salted = mechanism.salted(&self.option("password").into(), &salt, iterations);
                let transcript = format!("{first},{challenge},c=biws,r={nonce}");
                let verifier = Credential::of_salted(mechanism, &salted, &salt, iterations).verifier(&transcript);
                let message = format!("c=biws,r={nonce},p={}", mechanism.proof(&salted, &transcript));
                Ok(Some((message, Expected::Verifier(verifier))))
            }
        }
    }
}
