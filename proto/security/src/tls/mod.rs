//! TLS 1.2 and 1.3 for Kafka's listeners, set up from Kafka's `ssl.*` settings.

pub mod authority;
pub mod principal;
mod stores;
#[cfg(test)]
mod tests;
mod trust;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use principal::MappingRules;
use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{ServerName, UnixTime};
use rustls::server::NoServerSessionStorage;
use rustls::sign::SingleCertAndKey;
use rustls::time_provider::TimeProvider;
use rustls::version::{TLS12, TLS13};
use rustls::{
    AlertDescription, CertificateError, ClientConfig, ClientConnection, Connection, ServerConfig, ServerConnection,
    SupportedProtocolVersion,
};
pub use stores::certificates_of;
use tercet_host::Host;
use tercet_host::net::Stream;
use tercet_settings::Overrides;
use tokio::io::BufReader;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use trust::Trust;

use crate::{given, list};

/// rustls asks for 4 KiB at a time, and each would be a system call.
const READ_BYTES: usize = 64 << 10;

pub struct TlsServer {
    acceptor: TlsAcceptor,
    rules: MappingRules,
}

pub struct TlsClient(TlsConnector);

impl TlsServer {
    pub fn new(settings: &Overrides, host: &Host) -> Result<Self, String> {
        let missing = "it has no certificate; set ssl.keystore.location to a PEM or PKCS#12 file";
        let identity = stores::key_store(settings, host)?.ok_or(missing)?;
        let builder = ServerConfig::builder_with_details(provider(settings)?, Arc::new(Clock(host.clone())));
        let builder = builder.with_protocol_versions(&versions(settings)?).map_err(no_suite)?;
        let builder = match given(settings, "ssl.client.auth").unwrap_or("none") {
            "none" => builder.with_no_client_auth(),
            wanted => {
                let trust = Trust::new(stores::trust_store(settings, host)?, false)?;
                builder.with_client_cert_verifier(Arc::new(trust.of_clients(wanted == "required")))
            }
        };
        let mut config = builder.with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
        // A resumed session would skip the certificates, and hide one that has been changed.
        (config.session_storage, config.send_tls13_tickets) = (Arc::new(NoServerSessionStorage {}), 0);
        let rules = given(settings, "ssl.principal.mapping.rules").unwrap_or("DEFAULT").parse()?;
        Ok(Self { acceptor: Arc::new(config).into(), rules })
    }

    /// Makes a handshake in memory. `name` is the host that the certificate must be for.
    pub fn try_with(&self, client: &TlsClient, name: &str) -> io::Result<()> {
        let name = ServerName::try_from(name.to_owned()).map_err(io::Error::other)?;
        let client = ClientConnection::new(client.0.config().clone(), name).map_err(io::Error::other)?;
        let server = ServerConnection::new(self.acceptor.config().clone()).map_err(io::Error::other)?;
        let (mut sender, mut receiver) = (Connection::from(client), Connection::from(server));
        while sender.wants_write() {
            let mut flight = Vec::new();
            while sender.wants_write() {
                sender.write_tls(&mut flight)?;
            }
            let mut unread = &flight[..];
            while !unread.is_empty() {
                receiver.read_tls(&mut unread)?;
                receiver.process_new_packets().map_err(io::Error::other)?;
            }
            std::mem::swap(&mut sender, &mut receiver);
        }
        Ok(())
    }

    /// Also returns the name that the client's certificate gives it, or why it gives none.
    pub async fn accept(
        &self,
        stream: BufReader<Box<dyn Stream>>,
    ) -> io::Result<(Box<dyn Stream>, Option<Result<String, String>>)> {
        let stream = self.acceptor.accept(Box::new(stream) as Box<dyn Stream>).await?;
        let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let name = certificate.map(|it| self.rules.name_of(&principal::subject_of(it)?));
        Ok((Box::new(stream), name))
    }
}

impl TlsClient {
    pub fn new(settings: &Overrides, host: &Host) -> Result<Self, String> {
        let checks_name = settings.get("ssl.endpoint.identification.algorithm").is_none_or(|it| !it.trim().is_empty());
        let trust = Arc::new(Trust::new(stores::trust_store(settings, host)?, checks_name)?);
        let builder = ClientConfig::builder_with_details(provider(settings)?, Arc::new(Clock(host.clone())));
        let builder = builder.with_protocol_versions(&versions(settings)?).map_err(no_suite)?;
        let builder = builder.dangerous().with_custom_certificate_verifier(trust);
        let mut config = match stores::key_store(settings, host)? {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
            None => builder.with_no_client_auth(),
        };
        config.resumption = Resumption::disabled();
        Ok(Self(Arc::new(config).into()))
    }

    /// `name` is the host that the server's certificate must be for.
    pub async fn connect(&self, stream: Box<dyn Stream>, name: &str) -> io::Result<Box<dyn Stream>> {
        let name = ServerName::try_from(name.to_owned()).map_err(io::Error::other)?;
        Ok(Box::new(self.0.connect(name, Box::new(buffered(stream)) as Box<dyn Stream>).await?))
    }
}

pub fn buffered(stream: Box<dyn Stream>) -> BufReader<Box<dyn Stream>> {
    BufReader::with_capacity(READ_BYTES, stream)
}

/// Why TLS failed, as a clause about the other side. `None` if the connection merely broke.
pub fn explain(error: &io::Error) -> Option<String> {
    use AlertDescription as Alert;
    use CertificateError as Flaw;
    let date = |time: &UnixTime| jiff::Timestamp::from_second(time.as_secs() as i64).unwrap_or_default();
    Some(match error.get_ref()?.downcast_ref::<rustls::Error>()? {
        rustls::Error::InvalidCertificate(flaw) => match flaw {
            Flaw::ExpiredContext { not_after, .. } => format!("its certificate expired at {}", date(not_after)),
            Flaw::NotValidYetContext { not_before, .. } => format!("its certificate begins at {}", date(not_before)),
            Flaw::UnknownIssuer | Flaw::BadSignature => "its certificate is from no CA in the trust store".to_owned(),
            Flaw::NotValidForNameContext { expected, .. } => {
                format!("its certificate is not for {}", expected.to_str())
            }
            Flaw::Other(other) if other.to_string().contains("UnsupportedCertVersion") => {
                "its certificate is of X.509 version 1; issue it again with any extension, such as subjectAltName"
                    .into()
            }
            other => format!("its certificate is not acceptable ({other})"),
        },
        rustls::Error::NoCertificatesPresented => "it sent no certificate, and ssl.client.auth is required".to_owned(),
        rustls::Error::AlertReceived(alert) => match alert {
            Alert::CertificateRequired => "it demands a certificate; set ssl.keystore.location".to_owned(),
            Alert::CertificateExpired => "it refused the certificate as expired".to_owned(),
            Alert::UnknownCA => "it does not trust the CA of the certificate".to_owned(),
            Alert::BadCertificate | Alert::CertificateUnknown | Alert::DecryptError => {
                "it refused the certificate, which may be expired, for another host, or from a CA that it lacks"
                    .to_owned()
            }
            other => format!("it gave up with the alert {other:?}"),
        },
        rustls::Error::InvalidMessage(_) => "it does not speak TLS".to_owned(),
        other => other.to_string(),
    })
}

fn provider(settings: &Overrides) -> Result<Arc<CryptoProvider>, String> {
    let (mut provider, wanted) =
        (tercet_host::net::tls::provider(), Vec::from_iter(list(settings, "ssl.cipher.suites")));
    let name = |suite: &rustls::SupportedCipherSuite| format!("{:?}", suite.suite()).replace("TLS13_", "TLS_");
    let all = Vec::from_iter(provider.cipher_suites.iter().map(name)).join(", ");
    provider.cipher_suites.retain(|suite| wanted.is_empty() || wanted.contains(&&*name(suite)));
    match provider.cipher_suites.is_empty() {
        true => Err(format!("Tercet has none of ssl.cipher.suites; choose from {all}")),
        false => Ok(Arc::new(provider)),
    }
}

fn versions(settings: &Overrides) -> Result<Vec<&'static SupportedProtocolVersion>, String> {
    let wanted = Vec::from_iter(list(settings, "ssl.enabled.protocols"));
    let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|it| it.eq_ignore_ascii_case(name));
    let all = [("TLSv1.3", &TLS13), ("TLSv1.2", &TLS12)].into_iter();
    let versions = Vec::from_iter(all.filter(|(name, _)| is_wanted(name)).map(|(_, version)| version));
    if versions.is_empty() { Err("add TLSv1.2 or TLSv1.3 to ssl.enabled.protocols".to_owned()) } else { Ok(versions) }
}

fn no_suite(_: rustls::Error) -> String {
    "none of ssl.cipher.suites goes with ssl.enabled.protocols; change one of them".to_owned()
}

/// Certificates are judged by the host's clock, which may be virtual.
struct Clock(Host);

impl TimeProvider for Clock {
    fn current_time(&self) -> Option<UnixTime> {
        Some(UnixTime::since_unix_epoch(Duration::from_millis(self.0.wall_ms().try_into().ok()?)))
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Clock")
    }
}
