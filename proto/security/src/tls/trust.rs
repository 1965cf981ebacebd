//! Judging the other side's certificate. As in Java, one that is itself in the trust store needs no CA.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme};
use std::sync::Arc;
use std::time::Duration;

#[derive(Debug)]
pub(super) struct Trust {
    trusted: Vec<CertificateDer<'static>>,
    roots: Arc<RootCertStore>,
    of_clients: Arc<dyn ClientCertVerifier>,
    algorithms: WebPkiSupportedAlgorithms,
    checks_name: bool,
    is_required: bool,
}

impl Trust {
    pub fn new(trusted: Vec<CertificateDer<'static>>, checks_name: bool) -> Result<Self, String> {
        let (mut roots, provider) = (RootCertStore::empty(), Arc::new(tercet_host::net::tls::provider()));
        roots.add_parsable_certificates(trusted.iter().cloned());
        let (roots, algorithms) = (Arc::new(roots), provider.signature_verification_algorithms);
        let of_clients = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider).build();
        let missing = |_| "no CA is trusted; set ssl.truststore.location to a PEM or PKCS#12 file that holds one";
        Ok(Self {
            trusted,
            roots,
            of_clients: of_clients.map_err(missing)?,
            algorithms,
            checks_name,
            is_required: true,
        })
    }

    pub fn of_clients(self, is_required: bool) -> Self {
        Self { is_required, ..self }
    }

    /// Whether it is in the trust store. It must be in date all the same.
    fn holds(&self, certificate: &CertificateDer<'_>, time: UnixTime) -> Result<bool, Error> {
        if !self.trusted.contains(certificate) {
            return Ok(false);
        }
        let (_, parsed) =
            x509_parser::parse_x509_certificate(certificate).map_err(|_| CertificateError::BadEncoding)?;
        let [not_before, not_after] = [parsed.validity().not_before, parsed.validity().not_after]
            .map(|it| UnixTime::since_unix_epoch(Duration::from_secs(it.timestamp().try_into().unwrap_or(0))));
        match time {
            _ if time < not_before => Err(CertificateError::NotValidYetContext { time, not_before }.into()),
            _ if time > not_after => Err(CertificateError::ExpiredContext { time, not_after }.into()),
            _ => Ok(true),
        }
    }
}

/// Both traits have these.
macro_rules! signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls12_signature(message, certificate, signature, &self.algorithms)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls13_signature(message, certificate, signature, &self.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.algorithms.supported_schemes()
        }
    };
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        if !self.holds(certificate, now)? {
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, chain, now, self.algorithms.all)?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    signatures!();
}

impl ClientCertVerifier for Trust {
    fn client_auth_mandatory(&self) -> bool {
        self.is_required
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.of_clients.root_hint_subjects()
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        match self.holds(certificate, now)? {
            true => Ok(ClientCertVerified::assertion()),
            false => self.of_clients.verify_client_cert(certificate, chain, now),
        }
    }

    signatures!();
}
