//! One connection to a broker, and the versions that it speaks.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, ApiVersionsResponse};
use kafka_protocol::protocol::{Request, VersionRange};
use tercet_host::net::Stream;
use tercet_host::{Address, Host, Instant};
use tercet_security::{ClientSecurity, tls};
use tercet_wire::{FrameError, Framed};

use super::{ClientConfig, login};
use crate::Error;

/// The newest ApiVersions that Kafka 4.3 serves.
pub(super) const VERSIONS_VERSION: i16 = 4;
const RESPONSE_BYTES_MAX: usize = 256 << 20;
/// Small enough that another protocol's greeting, read as a size, is refused at once.
const VERSIONS_BYTES_MAX: usize = 1 << 20;
/// The start of a TLS alert, read as a size.
const TLS_ALERT: usize = 0x1503_0300;

/// After an error, or a call that was dropped midway, the stream is out of step: drop the connection.
pub(crate) struct Connection {
    host: Host,
    address: Address,
    client_id: String,
    framed: Framed<Box<dyn Stream>>,
    versions: BTreeMap<i16, VersionRange>,
    correlation_id: i32,
    /// When to log in again.
    pub renew_at: Option<Instant>,
}

/// A request that has been written. Responses come in the order of their requests.
#[derive(Clone, Copy)]
pub(crate) struct PendingRequest {
    version: i16,
    correlation_id: i32,
}

impl Connection {
    pub async fn open(
        host: &Host,
        address: &Address,
        config: &ClientConfig,
        security: &ClientSecurity,
    ) -> Result<Self, Error> {
        let open = async {
            let mut stream = host.network().connect(address).await.map_err(|error| io_failed(address, &error))?;
            if let Some(tls) = &security.tls {
                stream = tls.connect(stream, &address.host).await.map_err(|error| match error.kind() {
                    io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset => {
                        let cause = "it closed the connection in the TLS handshake; check security.protocol".to_owned();
                        Error::Network { address: address.clone(), cause }
                    }
                    _ => io_failed(address, &error),
                })?;
            }
            let mut connection = Self {
                host: host.clone(),
                address: address.clone(),
                client_id: config.client_id.clone(),
                framed: Framed::new(stream),
                versions: BTreeMap::new(),
                correlation_id: 0,
                renew_at: None,
            };
            connection.negotiate(config.connect_timeout).await?;
            if let Some(sasl) = &security.sasl {
                login::log_in(&mut connection, sasl, host, config.connect_timeout).await?;
            }
            Ok(connection)
        };
        host.timeout(config.connect_timeout, open).await.map_err(|_| silent(address, config.connect_timeout))?
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Whether the broker has hung up, as far as can be told without waiting.
    pub fn is_closed(&mut self) -> bool {
        self.framed.closed().now_or_never().is_some()
    }

    /// Sends a request in the newest version that both sides know, up to `version_max`.
    pub async fn write<R: Request>(
        &mut self,
        request: &R,
        version_max: i16,
        limit: Duration,
    ) -> Result<PendingRequest, Error> {
        let version = common_version(R::VERSIONS, self.versions.get(&R::KEY).copied(), version_max)
            .ok_or_else(|| self.unsupported::<R>("the broker supports none of the versions that this client speaks"))?;
        self.write_version(request, version, limit).await
    }

    pub async fn read<R: Request>(&mut self, pending: PendingRequest, limit: Duration) -> Result<R::Response, Error> {
        let frame = self.read_frame(RESPONSE_BYTES_MAX, limit).await?;
        tercet_wire::decode_response::<R>(frame, pending.version, pending.correlation_id).map_err(|e| self.garbled(e))
    }

    async fn negotiate(&mut self, limit: Duration) -> Result<(), Error> {
        let mut response = self.ask_versions(VERSIONS_VERSION, limit).await?;
        if response.error_code == ResponseError::UnsupportedVersion.code() {
            response = self.ask_versions(0, limit).await?;
        }
        Error::check(response.error_code, None)?;
        let ranges = response.api_keys.iter();
        self.versions =
            ranges.map(|api| (api.api_key, VersionRange { min: api.min_version, max: api.max_version })).collect();
        Ok(())
    }

    async fn ask_versions(&mut self, version: i16, limit: Duration) -> Result<ApiVersionsResponse, Error> {
        let mut request = ApiVersionsRequest::default();
        if version >= 3 {
            request.client_software_name = "tercet".into();
            request.client_software_version = env!("CARGO_PKG_VERSION").into();
        }
        let pending = self.write_version(&request, version, limit).await?;
        let frame = self.read_frame(VERSIONS_BYTES_MAX, limit).await?;
        let mut body = tercet_wire::split_response::<ApiVersionsRequest>(frame, version, pending.correlation_id)
            .map_err(|error| self.garbled(error))?;
        // A version that is too new is refused in the layout of version 0 (KIP-511).
        let refused = body.starts_with(&ResponseError::UnsupportedVersion.code().to_be_bytes());
        tercet_wire::decode(&mut body, if refused { 0 } else { version }).map_err(|error| self.garbled(error))
    }

    async fn write_version<R: Request>(
        &mut self,
        request: &R,
        version: i16,
        limit: Duration,
    ) -> Result<PendingRequest, Error> {
        self.correlation_id = self.correlation_id.wrapping_add(1) & i32::MAX;
        let frame = tercet_wire::encode_request(request, version, self.correlation_id, &self.client_id)
            .map_err(|error| self.unsupported::<R>(error))?;
        let written = self.host.timeout(limit, self.framed.write_frame(&frame)).await;
        written.map_err(|_| silent(&self.address, limit))?.map_err(|error| io_failed(&self.address, &error))?;
        Ok(PendingRequest { version, correlation_id: self.correlation_id })
    }

    async fn read_frame(&mut self, bytes_max: usize, limit: Duration) -> Result<Bytes, Error> {
        let read = self.host.timeout(limit, self.framed.read_frame(bytes_max)).await;
        read.map_err(|_| silent(&self.address, limit))?.map_err(|error| match error {
            FrameError::Io(error) => io_failed(&self.address, &error),
            FrameError::Closed | FrameError::Truncated { .. } => {
                Error::Network { address: self.address.clone(), cause: error.to_string() }
            }
            FrameError::TooLarge { claimed: TLS_ALERT, .. } => {
                self.garbled("it speaks TLS; set security.protocol to SSL or SASL_SSL")
            }
            FrameError::NegativeSize(_) | FrameError::TooLarge { .. } => self.garbled(error),
        })
    }

    fn garbled(&self, cause: impl ToString) -> Error {
        Error::Protocol { address: self.address.clone(), cause: cause.to_string() }
    }

    fn unsupported<R: Request>(&self, cause: impl ToString) -> Error {
        let api = ApiKey::try_from(R::KEY).map_or_else(|()| format!("API {}", R::KEY), |key| format!("{key:?}"));
        Error::Unsupported { address: self.address.clone(), api, cause: cause.to_string() }
    }
}

fn common_version(ours: VersionRange, theirs: Option<VersionRange>, version_max: i16) -> Option<i16> {
    let theirs = theirs?;
    Some(ours.max.min(theirs.max).min(version_max)).filter(|&version| version >= ours.min.max(theirs.min))
}

fn silent(address: &Address, limit: Duration) -> Error {
    Error::Network { address: address.clone(), cause: format!("no answer in {limit:.1?}") }
}

fn io_failed(address: &Address, error: &io::Error) -> Error {
    // The kind reads the same on every host, and has no "(os error 111)".
    let cause = match error.kind() {
        _ if let Some(why) = tls::explain(error) => format!("TLS failed, because {why}"),
        io::ErrorKind::UnexpectedEof => FrameError::Closed.to_string(),
        kind @ (io::ErrorKind::ConnectionRefused | io::ErrorKind::ConnectionReset | io::ErrorKind::BrokenPipe) => {
            kind.to_string()
        }
        _ => error.to_string(),
    };
    Error::Network { address: address.clone(), cause }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_shared_version_is_chosen() {
        let check =
            |min, max, cap| common_version(VersionRange { min: 3, max: 13 }, Some(VersionRange { min, max }), cap);
        assert_eq!(check(0, 9, i16::MAX), Some(9));
        assert_eq!(check(0, 20, i16::MAX), Some(13));
        assert_eq!(check(0, 20, 12), Some(12));
        assert_eq!(check(0, 2, i16::MAX), None);
        assert_eq!(check(13, 20, 12), None);
    }
}
