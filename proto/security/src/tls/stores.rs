//! Key stores and trust stores: PEM in a setting, or a PEM or PKCS#12 file.
//!
//! A file is known by its content and not by `ssl.*.type`, since Java reads PKCS#12 under the default type JKS too.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use p12_keystore::{KeyStore, KeyStoreEntry, Pkcs12ImportPolicy};
use pkcs8::EncryptedPrivateKeyInfoRef;
use regex_lite::Regex;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use rustls::sign::CertifiedKey;
use tercet_host::Host;
use tercet_settings::Overrides;

use crate::{given, read};

const JKS_MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
const OLD_CIPHER: &str = "its key has an old cipher; convert it with `openssl pkcs8 -topk8 -v2 aes-256-cbc`";
const SEQUENCE: u8 = 0x30;

#[derive(Default)]
struct Store {
    key: Option<PrivateKeyDer<'static>>,
    /// With a key, its own comes first.
    certificates: Vec<CertificateDer<'static>>,
}

/// `None` if the settings name none.
pub(super) fn key_store(settings: &Overrides, host: &Host) -> Result<Option<CertifiedKey>, String> {
    let Some((Store { key, certificates }, source)) = open("keystore", settings, host)? else { return Ok(None) };
    let key = key.ok_or_else(|| format!("{source} has no private key; put the key beside its certificate"))?;
    let key = rustls::crypto::ring::sign::any_supported_type(&key).map_err(|_| {
        format!("the key in {source} cannot be used; make one of RSA with 2048 to 4096 bits, P-256, P-384 or Ed25519")
    })?;
    let own = certificates.first().and_then(|der| x509_parser::parse_x509_certificate(der).ok());
    let (_, own) =
        own.ok_or_else(|| format!("{source} has no certificate; put the key's own there, and then its CAs"))?;
    if key.public_key().is_some_and(|public| *public != *own.public_key().raw) {
        return Err(format!("the first certificate in {source} is not for its key; put the key's own first"));
    }
    Ok(Some(CertifiedKey::new(certificates, key)))
}

pub(super) fn trust_store(settings: &Overrides, host: &Host) -> Result<Vec<CertificateDer<'static>>, String> {
    Ok(open("truststore", settings, host)?.map(|(store, _)| store.certificates).unwrap_or_default())
}

/// As PEM, every certificate of both stores.
pub fn certificates_of(settings: &Overrides, host: &Host) -> Result<String, String> {
    let stores = [open("keystore", settings, host)?, open("truststore", settings, host)?];
    let pem = |der: CertificateDer<'_>| {
        let text = Vec::from_iter(der.chunks(48).map(|line| BASE64_STANDARD.encode(line))).join("\n");
        format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n")
    };
    Ok(stores.into_iter().flatten().flat_map(|(store, _)| store.certificates).map(pem).collect())
}

/// Also returns what to call it.
fn open(kind: &str, settings: &Overrides, host: &Host) -> Result<Option<(Store, String)>, String> {
    let setting = |name: &str| given(settings, &format!("ssl.{kind}.{name}"));
    let key_password = given(settings, "ssl.key.password");
    let inline = Vec::from_iter(["key", "certificate.chain", "certificates"].into_iter().filter_map(setting));
    let (store, source) = match (setting("location"), inline.is_empty()) {
        (None, true) => return Ok(None),
        (Some(_), false) => return Err(format!("ssl.{kind}.location is set beside PEM text; keep one of them")),
        (None, false) => (pem(&inline.join("\n"), key_password), format!("the PEM of ssl.{kind}")),
        (Some(path), true) => {
            let content = read(host, &format!("ssl.{kind}.location"), path)?;
            let store = match content.first_chunk() {
                Some(&JKS_MAGIC) => Err(format!(
                    "it is in Java's old JKS format; convert it with `keytool -importkeystore -srckeystore {path} \
                     -destkeystore {kind}.p12 -deststoretype PKCS12`"
                )),
                _ if x509_parser::parse_x509_certificate(&content).is_ok() => {
                    Ok(Store { key: None, certificates: vec![content.to_vec().into()] })
                }
                Some([SEQUENCE, 0x80..=0x84, ..]) => pkcs12(&content, kind, setting("password").unwrap_or_default()),
                _ => pem(&tercet_text::decode(&content).text, key_password),
            };
            (store, path.to_owned())
        }
    };
    store.map_err(|problem| format!("cannot use {source}: {problem}")).map(|store| Some((store, source)))
}

/// In a properties file the lines of a block are joined by spaces, so any white space is allowed.
fn pem(text: &str, key_password: Option<&str>) -> Result<Store, String> {
    let block = Regex::new(r"-----BEGIN ([A-Z0-9 ]+)-----([^-]*)-----END").expect("the pattern is fixed");
    if text.contains("Proc-Type:") {
        return Err(OLD_CIPHER.to_owned());
    }
    let mut store = Store::default();
    for found in block.captures_iter(text) {
        let (label, body) = (&found[1], String::from_iter(found[2].split_whitespace()));
        let der = BASE64_STANDARD.decode(body).map_err(|_| format!("its {label} is damaged; copy it again"))?;
        match label {
            "CERTIFICATE" => store.certificates.push(der.into()),
            "PRIVATE KEY" => store.key = Some(PrivateKeyDer::Pkcs8(der.into())),
            "RSA PRIVATE KEY" => store.key = Some(PrivateKeyDer::Pkcs1(der.into())),
            "EC PRIVATE KEY" => store.key = Some(PrivateKeyDer::Sec1(der.into())),
            "ENCRYPTED PRIVATE KEY" => store.key = Some(decrypted(&der, key_password)?),
            _ => {}
        }
    }
    if store.key.is_none() && store.certificates.is_empty() {
        return Err("it is neither PEM nor PKCS#12; PEM has a line such as -----BEGIN CERTIFICATE-----".to_owned());
    }
    Ok(store)
}

fn decrypted(der: &[u8], password: Option<&str>) -> Result<PrivateKeyDer<'static>, String> {
    let password = password.ok_or("its key is encrypted; set ssl.key.password")?;
    let old = |_| OLD_CIPHER;
    let key = EncryptedPrivateKeyInfoRef::try_from(der).map_err(old)?.decrypt(password);
    let key = key.map_err(|_| "ssl.key.password does not open its key")?;
    Ok(PrivatePkcs8KeyDer::from(key.as_bytes().to_vec()).into())
}

fn pkcs12(content: &[u8], kind: &str, password: &str) -> Result<Store, String> {
    let is_trust = kind == "truststore";
    let policy = if is_trust { Pkcs12ImportPolicy::Raw } else { Pkcs12ImportPolicy::Strict };
    let archive = KeyStore::from_pkcs12(content, password, policy)
        .map_err(|error| format!("it does not open as PKCS#12 ({error}); check ssl.{kind}.password"))?;
    let der = |certificate: &p12_keystore::Certificate| certificate.as_der().to_vec().into();
    Ok(match archive.private_key_chain().filter(|_| !is_trust) {
        Some((_, chain)) => Store {
            key: Some(PrivatePkcs8KeyDer::from(chain.key().as_der().to_vec()).into()),
            certificates: chain.certs().iter().map(der).collect(),
        },
        None => {
            let entries = archive.entries().map(|(_, entry)| entry);
            let certificates =
                entries.filter_map(|it| if let KeyStoreEntry::Certificate(it) = it { Some(der(it)) } else { None });
            Store { key: None, certificates: certificates.collect() }
        }
    })
}
