//! A certificate authority for one cluster.

use std::ops::Range;
use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use serde::{Deserialize, Serialize};
use tercet_host::Host;
use tercet_settings::Overrides;

use super::principal::{KEYWORDS, escaped};
use crate::Secret;

pub const DAY_MS: i64 = 86_400_000;

/// Both are PEM.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub certificate: String,
    pub key: Secret,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Authority(pub Identity);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keys {
    /// P-256, which every client has, from the system's randomness.
    Live,
    /// Ed25519 from the host's seed. Its signatures need no randomness, so a virtual run repeats.
    Seeded,
}

/// What a certificate is to say.
pub struct Claims {
    /// As [`subject_for`] gives it.
    pub subject: String,
    pub hosts: Vec<String>,
    pub valid_ms: Range<i64>,
}

impl Claims {
    /// For a year, from a day ago, since clocks differ.
    pub fn new(subject: String, hosts: Vec<String>, host: &Host) -> Self {
        Self { subject, hosts, valid_ms: host.wall_ms() - DAY_MS..host.wall_ms() + 365 * DAY_MS }
    }

    fn params(self) -> Result<CertificateParams, String> {
        let mut params = CertificateParams::new(self.hosts).map_err(failed)?;
        params.distinguished_name = DistinguishedName::new();
        for (id, value) in parts_of(&self.subject)?.into_iter().rev() {
            params.distinguished_name.push(DnType::from_oid(id), value);
        }
        let time = |ms: i64| rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(ms.unsigned_abs() / 1000);
        (params.not_before, params.not_after) = (time(self.valid_ms.start), time(self.valid_ms.end));
        params.use_authority_key_identifier_extension = true;
        Ok(params)
    }
}

impl Authority {
    pub fn new(keys: Keys, host: &Host) -> Result<Self, String> {
        // Two with one name would be mistaken for each other in a trust store.
        let mut claims = Claims::new(format!("CN=Tercet CA {:08x}", host.random_below(1 << 32)), Vec::new(), host);
        claims.valid_ms = host.wall_ms() - 3650 * DAY_MS..host.wall_ms() + 3650 * DAY_MS;
        let (mut params, key) = (claims.params()?, keys.generate(host)?);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(Self(Identity {
            certificate: params.self_signed(&key).map_err(failed)?.pem(),
            key: key.serialize_pem().into(),
        }))
    }

    pub fn issue(&self, claims: Claims, keys: Keys, host: &Host) -> Result<Identity, String> {
        let own_key = KeyPair::from_pem(self.0.key.reveal()).map_err(failed)?;
        let issuer = Issuer::from_ca_cert_pem(&self.0.certificate, own_key).map_err(failed)?;
        let (mut params, key) = (claims.params()?, keys.generate(host)?);
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        Ok(Identity {
            certificate: params.signed_by(&key, &issuer).map_err(failed)?.pem(),
            key: key.serialize_pem().into(),
        })
    }
}

impl Identity {
    /// The settings of a broker or a Java client that shows it.
    pub fn key_store(&self) -> Overrides {
        let settings = [("type", "PEM"), ("certificate.chain", &self.certificate), ("key", self.key.reveal())];
        settings.map(|(name, value)| (format!("ssl.keystore.{name}"), value.trim().to_owned())).into()
    }
}

/// The settings that trust these PEM certificates.
pub fn trust_store(certificates: &str) -> Overrides {
    let settings = [("type", "PEM"), ("certificates", certificates.trim())];
    settings.map(|(name, value)| (format!("ssl.truststore.{name}"), value.to_owned())).into()
}

impl Keys {
    fn generate(self, host: &Host) -> Result<KeyPair, String> {
        match self {
            Self::Live => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256),
            Self::Seeded => {
                let key = tercet_host::net::tls::ed25519_key(&host.random_bytes());
                KeyPair::from_pkcs8_der_and_sign_algo(&key, &rcgen::PKCS_ED25519)
            }
        }
        .map_err(failed)
    }
}

/// The subject of a user's certificate, as a broker will write it. A name with `=` is a subject already.
pub fn subject_for(user: &str) -> Result<String, String> {
    if !user.contains('=') {
        return Ok(format!("CN={}", escaped(user)));
    }
    let keyword = |id: &[u64]| KEYWORDS.iter().find(|(_, known)| *known == id).map_or("", |(keyword, _)| keyword);
    let parts = parts_of(user)?.into_iter().map(|(id, value)| format!("{}={}", keyword(id), escaped(&value)));
    Ok(Vec::from_iter(parts).join(","))
}

fn parts_of(subject: &str) -> Result<Vec<(&'static [u64], String)>, String> {
    let (mut texts, mut letters) = (vec![String::new()], subject.chars());
    while let Some(letter) = letters.next() {
        match (letter, texts.last_mut()) {
            ('\\', Some(text)) => text.extend(letters.next()),
            (',', _) | (_, None) => texts.push(String::new()),
            (letter, Some(text)) => text.push(letter),
        }
    }
    let mut parts: Vec<(&[u64], String)> = Vec::new();
    for text in &texts {
        let part = text.split_once('=').and_then(|(name, value)| {
            let (_, id) = KEYWORDS.iter().find(|(keyword, _)| keyword.eq_ignore_ascii_case(name.trim()))?;
            parts.iter().all(|(seen, _)| seen != id).then(|| (*id, value.trim().to_owned()))
        });
        let keywords = KEYWORDS.map(|(keyword, _)| keyword).join(", ");
        parts.push(part.ok_or_else(|| {
            format!("{subject:?} is not a subject; write each of {keywords} once at most, as in CN=billing,OU=Dev")
        })?);
    }
    Ok(parts)
}

fn failed(error: rcgen::Error) -> String {
    format!("cannot make a certificate: {error}")
}
