//! ApiVersions (key 18): the requests and features that a client may use.

use std::ops::RangeInclusive;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::api_versions_response::{ApiVersion, FinalizedFeatureKey, SupportedFeatureKey};
use kafka_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse};
use kafka_protocol::protocol::Request;
use tercet_wire::encode_response;

use super::features;
use super::{APIS, Call, Handler, Reply};

impl Handler for ApiVersionsRequest {
    const SERVED: RangeInclusive<i16> = 0..=4;

    async fn answer(self, call: &Call<'_>) -> Reply<ApiVersionsResponse> {
        let response = ApiVersionsResponse::default();
        if call.version >= 3 && !(is_label(&self.client_software_name) && is_label(&self.client_software_version)) {
            return Reply::Send(response.with_error_code(ResponseError::InvalidRequest.code()));
        }
        call.session.login.lock().note_versions();
        let supported = |name: &'static str, min, max| {
            SupportedFeatureKey::default().with_name(name.into()).with_min_version(min).with_max_version(max)
        };
        let finalized = |name: &'static str, level| {
            FinalizedFeatureKey::default()
                .with_name(name.into())
                .with_min_version_level(level)
                .with_max_version_level(level)
        };
        // Clients before version 4 cannot read a range that begins at 0. A level of 0 is no level.
        let features = features::of(call.broker);
        let readable = features.iter().filter(|it| call.version >= 4 || *it.supported.start() > 0);
        let supported = readable.map(|it| supported(it.name, *it.supported.start(), *it.supported.end()));
        let finalized = features.iter().filter(|it| it.level > 0).map(|it| finalized(it.name, it.level));
        Reply::Send(
            response
                .with_api_keys(APIS.iter().map(|api| entry(api.key, &api.advertised)).collect())
                .with_supported_features(supported.collect())
                .with_finalized_features(finalized.collect())
                .with_finalized_features_epoch(call.broker.image().offset.cast_signed()),
        )
    }
}

/// Answers a version that we do not know in the layout of version 0, which every client can read,
/// and names the versions to try instead (KIP-511).
pub(super) fn refuse_version(correlation_id: i32) -> Bytes {
    let response = ApiVersionsResponse::default()
        .with_error_code(ResponseError::UnsupportedVersion.code())
        .with_api_keys(vec![entry(ApiVersionsRequest::KEY, &ApiVersionsRequest::SERVED)]);
    encode_response(&response, 0, correlation_id).expect("version 0 has both fields")
}

fn entry(key: i16, versions: &RangeInclusive<i16>) -> ApiVersion {
    ApiVersion::default().with_api_key(key).with_min_version(*versions.start()).with_max_version(*versions.end())
}

/// Letters and digits, with dots and dashes between them.
fn is_label(text: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(plain) && text.ends_with(plain) && text.chars().all(|c| plain(c) || c == '.' || c == '-')
}
