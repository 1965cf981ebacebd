//! AddRaftVoter (key 80) and RemoveRaftVoter (key 81), refused as by a Kafka whose voters are listed in its settings.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{
    AddRaftVoterRequest, AddRaftVoterResponse, RemoveRaftVoterRequest, RemoveRaftVoterResponse,
};
use kafka_protocol::protocol::StrBytes;

use super::{Call, Handler, Reply};

impl Handler for AddRaftVoterRequest {
    const SERVED: RangeInclusive<i16> = 0..=1;

    async fn answer(self, call: &Call<'_>) -> Reply<AddRaftVoterResponse> {
        let (code, message) = refusal(call, self.cluster_id.as_deref(), "adding");
        Reply::Send(AddRaftVoterResponse::default().with_error_code(code).with_error_message(Some(message)))
    }
}

impl Handler for RemoveRaftVoterRequest {
    const SERVED: RangeInclusive<i16> = 0..=0;

    async fn answer(self, call: &Call<'_>) -> Reply<RemoveRaftVoterResponse> {
        let (code, message) = refusal(call, self.cluster_id.as_deref(), "removing");
        Reply::Send(RemoveRaftVoterResponse::default().with_error_code(code).with_error_message(Some(message)))
    }
}

fn refusal(call: &Call<'_>, given: Option<&str>, what: &str) -> (i16, StrBytes) {
    let own = call.broker.image().cluster_id.unwrap_or_default().to_string();
    let (error, message) = match given.filter(|&given| given != own) {
        Some(given) => (
            ResponseError::InconsistentClusterId,
            format!("The given id \"{given}\" doesn't match the cluster id \"{own}\""),
        ),
        None => (
            ResponseError::UnsupportedVersion,
            format!("Cluster doesn't support {what} voter because the kraft.version feature is 0"),
        ),
    };
    (error.code(), message.into())
}
