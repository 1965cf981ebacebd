//! Requests and responses with their headers, to and from frames.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use kafka_protocol::messages::{ApiKey, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Encodable, HeaderVersion, Request, StrBytes};

use crate::guard::{self, DecodeError, Limits, Walk};

/// The part of a request's header that is the same for every request and version, known or not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestHead {
    pub api_key: i16,
    pub version: i16,
    pub correlation_id: i32,
    /// Empty if the client sent null.
    pub client_id: StrBytes,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EncodeError(String);

impl EncodeError {
    pub(crate) fn new(error: impl ToString) -> Self {
        Self(error.to_string())
    }
}

impl RequestHead {
    /// Splits a frame into its head and the rest, which is for [`decode_request`].
    pub fn split(mut frame: Bytes) -> Result<(Self, Bytes), DecodeError> {
        let (api_key, version, correlation_id) = (frame.try_get_i16()?, frame.try_get_i16()?, frame.try_get_i32()?);
        // The client id is never compact, so that a broker can read it in a version it does not know.
        let length = frame.try_get_i16()?.max(0) as usize;
        if length > frame.len() {
            return Err(DecodeError::FalseCount { claimed: length as u64, left: frame.len() });
        }
        let id = frame.split_to(length);
        let client_id =
            StrBytes::from_utf8(id.clone()).unwrap_or_else(|_| String::from_utf8_lossy(&id).into_owned().into());
        Ok((Self { api_key, version, correlation_id, client_id }, frame))
    }
}

/// Decodes what [`RequestHead::split`] left. Like Kafka, ignores bytes after the last field.
pub fn decode_request<R: Request>(mut rest: Bytes, version: i16) -> Result<R, DecodeError> {
    if R::header_version(version) >= 2 {
        rest = Walk::past_tagged_fields(&rest)?;
    }
    if R::KEY == ApiKey::Produce as i16 {
        guard::check_produce(&rest, version)?;
        return guard::decode(&mut rest, version);
    }
    use ApiKey::*;
    let with_bytes = [
        JoinGroup,
        SyncGroup,
        SaslAuthenticate,
        AlterUserScramCredentials,
        RenewDelegationToken,
        ExpireDelegationToken,
    ];
    let has_bytes = with_bytes.map(|key| key as i16).contains(&R::KEY);
    guard::decode_within(&mut rest, version, Limits::REQUEST, has_bytes)
}

/// Decodes a frame as the response to the request `R` that was sent with this version and correlation id.
pub fn decode_response<R: Request>(
    frame: Bytes,
    version: i16,
    correlation_id: i32,
) -> Result<R::Response, DecodeError> {
    guard::decode(&mut split_response::<R>(frame, version, correlation_id)?, version)
}

/// Checks a response's header and returns its body, for a caller that must look before it decodes:
/// ApiVersions refuses a version that is too new in the layout of version 0.
pub fn split_response<R: Request>(mut frame: Bytes, version: i16, correlation_id: i32) -> Result<Bytes, DecodeError> {
    let received = frame.try_get_i32()?;
    if received != correlation_id {
        return Err(DecodeError::WrongCorrelationId { expected: correlation_id, received });
    }
    if R::Response::header_version(version) >= 1 { Walk::past_tagged_fields(&frame) } else { Ok(frame) }
}

/// A whole frame, size included. Fails if a field is set that `version` cannot carry.
pub fn encode_request<R: Request>(
    request: &R,
    version: i16,
    correlation_id: i32,
    client_id: &str,
) -> Result<Bytes, EncodeError> {
    let header = RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_correlation_id(correlation_id)
        .with_client_id(Some(client_id.to_owned().into()));
    encode_frame(&header, request, version)
}

/// A whole frame, size included. Fails if a field is set that `version` cannot carry.
pub fn encode_response<M: Encodable + HeaderVersion>(
    response: &M,
    version: i16,
    correlation_id: i32,
) -> Result<Bytes, EncodeError> {
    encode_frame(&ResponseHeader::default().with_correlation_id(correlation_id), response, version)
}

fn encode_frame<M: Encodable + HeaderVersion>(
    header: &impl Encodable,
    message: &M,
    version: i16,
) -> Result<Bytes, EncodeError> {
    let header_version = M::header_version(version);
    let size = header.compute_size(header_version).map_err(EncodeError::new)?
        + message.compute_size(version).map_err(EncodeError::new)?;
    let prefix = i32::try_from(size).map_err(|_| EncodeError(format!("{size} bytes do not fit in a frame")))?;
    let mut frame = BytesMut::with_capacity(size_of::<i32>() + size);
    frame.put_i32(prefix);
    header.encode(&mut frame, header_version).map_err(EncodeError::new)?;
    message.encode(&mut frame, version).map_err(EncodeError::new)?;
    Ok(frame.freeze())
}

/// As in `Produce`.
pub fn api_name(key: i16) -> String {
    kafka_protocol::messages::ApiKey::try_from(key).map_or_else(|()| format!("key {key}"), |api| format!("{api:?}"))
}
