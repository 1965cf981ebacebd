//! The requests that change and describe ACLs, credentials, quotas and delegation tokens.

mod acls;
mod client_quotas;
mod delegation_tokens;
mod scram_credentials;

use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::protocol::StrBytes;
use tercet_proto::ErrorCode;
use tercet_proto::pb::security_change::Change;
use tercet_proto::pb::{self, AlterSecurityRequest, Failure, SecurityChange};

use super::Call;
pub(super) use delegation_tokens::token_key;

/// Of a principal, a host or a name. Every node holds them all in memory.
const NAME_BYTES_MAX: usize = 1024;
const CATCH_UP_WAIT: Duration = Duration::from_secs(5);

/// Has the controller make the changes that have not failed already. An outcome has the ACLs that were deleted.
async fn alter(call: &Call<'_>, changes: Vec<Result<Change, Failure>>) -> Vec<Result<Vec<pb::Acl>, Failure>> {
    let valid = Vec::from_iter(changes.iter().flatten().map(|it| SecurityChange { change: Some(it.clone()) }));
    let (broker, mut outcomes, mut otherwise) = (call.broker, Vec::new(), ErrorCode::UNKNOWN_SERVER_ERROR.into());
    if !valid.is_empty() {
        let request = AlterSecurityRequest { changes: valid, principal: call.session.principal().to_string() };
        match broker.controller.ask(request, call.controller_deadline()).await {
            Ok(response) => {
                // So that this client's next request meets what it has just changed.
                let known = broker.metadata.wait_for(|it| it.image.offset >= response.metadata_offset);
                let _ = broker.host.timeout(CATCH_UP_WAIT, known).await;
                outcomes = response.outcomes;
            }
            Err(failure) => otherwise = failure,
        }
    }
    let mut outcomes = outcomes.into_iter().map(|it| it.failure.map_or(Ok(it.deleted), Err));
    changes
        .into_iter()
        .map(|change| change.and_then(|_| outcomes.next().unwrap_or_else(|| Err(otherwise.clone()))))
        .collect()
}

fn failure(error: ResponseError, message: impl Into<String>) -> Failure {
    Failure::new(ErrorCode(error.code()), message)
}

fn invalid(message: impl Into<String>) -> Failure {
    failure(ResponseError::InvalidRequest, message)
}

fn check_length(name: &str) -> Result<(), Failure> {
    let too_long = || invalid(format!("A name may have {NAME_BYTES_MAX} bytes at most."));
    if name.len() > NAME_BYTES_MAX { Err(too_long()) } else { Ok(()) }
}

fn verdict<T>(outcome: &Result<T, Failure>) -> (i16, Option<StrBytes>) {
    super::cluster_view::verdict(outcome.as_ref().err().cloned())
}
