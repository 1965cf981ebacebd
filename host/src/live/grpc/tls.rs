//! TLS between nodes that share a token. Each works out the same key from it, so they need no certificates: a caller
//! shows the token only to a node that has proved that it has it too.

use std::io;
use std::num::NonZero;
use std::sync::Arc;

use ring::pbkdf2;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::ring::sign;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::sign::CertifiedKey;
use rustls::version::TLS13;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, ServerConfig, SignatureScheme};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::WRONG_TOKEN;
use crate::net::Address;
use crate::net::tls::{ed25519_key, provider};

/// Anyone may see the public key, so guessing the token from it is made slow.
const ITERATIONS: NonZero<u32> = NonZero::new(20_000).unwrap();

pub(super) struct Tls {
    pub acceptor: TlsAcceptor,
    connector: TlsConnector,
}

impl Tls {
    pub fn new(token: &str) -> Result<Self, Error> {
        let mut seed = [0; 32];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ITERATIONS, b"tercet nodes 1", token.as_bytes(), &mut seed);
        let key = sign::any_eddsa_type(&ed25519_key(&seed))?;
        let public = CertificateDer::from(key.public_key().map(|it| it.to_vec()).unwrap_or_default());
        let own = Arc::new(CertifiedKey::new(vec![public.clone()], key));
        let server = ServerConfig::builder_with_provider(provider().into()).with_protocol_versions(&[&TLS13])?;
        let server =
            server.with_no_client_auth().with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(own)));
        let client = ClientConfig::builder_with_provider(provider().into()).with_protocol_versions(&[&TLS13])?;
        let client =
            client.dangerous().with_custom_certificate_verifier(Arc::new(SameKey(public))).with_no_client_auth();
        Ok(Self { acceptor: Arc::new(server).into(), connector: Arc::new(client).into() })
    }

    pub async fn connect(&self, to: &Address) -> io::Result<TlsStream<TcpStream>> {
        let stream = TcpStream::connect((to.host.as_str(), to.port)).await?;
        stream.set_nodelay(true)?;
        let secured = self.connector.connect(stream.peer_addr()?.ip().into(), stream).await;
        // It has another key, or has no token and so no TLS.
        secured.map_err(
            |error| if error.kind() == io::ErrorKind::InvalidData { io::Error::other(WRONG_TOKEN) } else { error },
        )
    }
}

#[derive(Debug)]
struct SameKey(CertificateDer<'static>);

impl ServerCertVerifier for SameKey {
    fn verify_server_cert(
        &self,
        key: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if *key == self.0 { Ok(ServerCertVerified::assertion()) } else { Err(CertificateError::UnknownIssuer.into()) }
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        _: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = provider().signature_verification_algorithms;
        rustls::crypto::verify_tls13_signature_with_raw_key(message, &(*self.0).into(), signature, &algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }

    fn requires_raw_public_keys(&self) -> bool {
        true
    }
}
