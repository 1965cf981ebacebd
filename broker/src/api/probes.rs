//! DescribeAcls (key 29) and DescribeClientQuotas (key 48), which Kafka UIs send as they start.
//! The answers are those of a Kafka with no authorizer and no quotas.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{
    DescribeAclsRequest, DescribeAclsResponse, DescribeClientQuotasRequest, DescribeClientQuotasResponse,
};

use super::cluster_view::text;
use super::{Call, Handler, Reply};

impl Handler for DescribeAclsRequest {
    const SERVED: RangeInclusive<i16> = 1..=3;

    async fn answer(self, _: &Call<'_>) -> Reply<DescribeAclsResponse> {
        let response = DescribeAclsResponse::default().with_error_code(ResponseError::SecurityDisabled.code());
        Reply::Send(response.with_error_message(Some(text("No Authorizer is configured on the broker"))))
    }
}

impl Handler for DescribeClientQuotasRequest {
    const SERVED: RangeInclusive<i16> = 0..=1;

    async fn answer(self, _: &Call<'_>) -> Reply<DescribeClientQuotasResponse> {
        Reply::Send(DescribeClientQuotasResponse::default().with_entries(Some(Vec::new())))
    }
}
