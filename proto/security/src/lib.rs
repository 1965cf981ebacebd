//! Kafka's security, for brokers, controllers and clients alike: TLS, SASL, ACLs and quotas.
//!
//! Everything here is set up from settings by Kafka's names. An error is a sentence for the user, and never repeats a
//! secret.

pub mod acl;
pub mod authorizer;
mod client;
pub mod quota;
pub mod rate;
pub mod sasl;
pub mod tls;

use std::fmt;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use bytes::Bytes;
pub use client::{ClientSecurity, is_client_setting};
/// An ordered map whose clones share their entries, so that a change to the metadata does not copy them all.
pub use rpds::RedBlackTreeMapSync as SharedMap;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use tercet_host::Host;
use tercet_settings::{HIDDEN, Overrides};

pub const ANONYMOUS: &str = "User:ANONYMOUS";
/// Of a key store, a trust store or a key set.
const FILE_BYTES_MAX: u64 = 4 << 20;

/// Kafka's `security.protocol`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", ascii_case_insensitive)]
pub enum Protocol {
    #[default]
    Plaintext,
    Ssl,
    SaslPlaintext,
    SaslSsl,
}

impl Protocol {
    pub const CHOICES: &str = "PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL";

    pub fn with(tls: bool, sasl: bool) -> Self {
        match (tls, sasl) {
            (false, false) => Self::Plaintext,
            (true, false) => Self::Ssl,
            (false, true) => Self::SaslPlaintext,
            (true, true) => Self::SaslSsl,
        }
    }

    pub fn has_tls(self) -> bool {
        matches!(self, Self::Ssl | Self::SaslSsl)
    }

    pub fn has_sasl(self) -> bool {
        matches!(self, Self::SaslPlaintext | Self::SaslSsl)
    }
}

/// A password or a key. It cannot be printed by accident, and is compared in constant time.
#[derive(Clone, Default, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    pub fn random(host: &Host) -> Self {
        // With no leading dash, since it may be typed as a flag's value.
        Self(BASE64_URL_SAFE_NO_PAD.encode(host.random_bytes::<18>()).replace('-', "x"))
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl<T: Into<String>> From<T> for Secret {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        is_same_secret(self.0.as_bytes(), other.0.as_bytes())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}

/// Compares digests, so that not even a length shows in the time that it takes.
pub fn is_same_secret(left: &[u8], right: &[u8]) -> bool {
    let [left, right] = [left, right].map(|it| ring::digest::digest(&ring::digest::SHA256, it));
    left.as_ref().ct_eq(right.as_ref()).into()
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    pub name: String,
    pub password: Secret,
    /// Changes with each new password, so that controllers can tell without comparing.
    #[serde(default)]
    pub revision: u64,
}

impl User {
    pub fn new(name: &str, password: impl Into<Secret>) -> Self {
        Self { name: name.to_owned(), password: password.into(), revision: 0 }
    }
}

/// The principal of a user's name.
pub fn principal(name: &str) -> String {
    format!("User:{name}")
}

/// A setting that is there and not empty.
fn given<'a>(settings: &'a Overrides, name: &str) -> Option<&'a str> {
    settings.get(name).map(|value| value.trim()).filter(|value| !value.is_empty() && *value != HIDDEN)
}

fn list<'a>(settings: &'a Overrides, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    given(settings, name).into_iter().flat_map(|text| text.split(',')).map(str::trim).filter(|item| !item.is_empty())
}

/// The file that the setting `name` names.
fn read(host: &Host, name: &str, path: &str) -> Result<Bytes, String> {
    let content = host.disk().read(Path::new(path), FILE_BYTES_MAX);
    content.map_err(|error| format!("cannot read {path}: {error}; check {name}"))
}

/// The path of a `file:` URL.
fn file_of_url<'a>(name: &str, url: &'a str) -> Result<&'a str, String> {
    let path = url.strip_prefix("file://").or(url.strip_prefix("file:"));
    path.ok_or_else(|| format!("Tercet fetches nothing from the network; save the answer, and set {name}=file:PATH"))
}
