//! DescribeUserScramCredentials (key 50) and AlterUserScramCredentials (key 51). The messages are Kafka's.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use kafka_protocol::ResponseError::{
    DuplicateResource, ResourceNotFound, UnacceptableCredential, UnsupportedSaslMechanism,
};
use kafka_protocol::messages::alter_user_scram_credentials_request::ScramCredentialUpsertion;
use kafka_protocol::messages::alter_user_scram_credentials_response::AlterUserScramCredentialsResult;
use kafka_protocol::messages::describe_user_scram_credentials_response::{
    CredentialInfo, DescribeUserScramCredentialsResult,
};
use kafka_protocol::messages::{
    AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse, DescribeUserScramCredentialsRequest,
    DescribeUserScramCredentialsResponse,
};
use tercet_proto::convert::Convert;
use tercet_proto::pb::security_change::Change;
use tercet_proto::pb::{CredentialChange, Failure};
use tercet_security::sasl::scram::{Credential, ITERATIONS, ScramMechanism};

use super::{NAME_BYTES_MAX, alter, check_length, failure, verdict};
use crate::api::cluster_view::text;
use crate::api::{Call, Handler, Reply};

impl Handler for DescribeUserScramCredentialsRequest {
    const SERVED: RangeInclusive<i16> = 0..=0;

    async fn answer(self, call: &Call<'_>) -> Reply<DescribeUserScramCredentialsResponse> {
        let (image, mut times) = (call.broker.image(), BTreeMap::<&str, usize>::new());
        self.users.iter().flatten().for_each(|user| *times.entry(&user.name).or_default() += 1);
        if times.is_empty() {
            times.extend(image.security.scram.keys().map(|name| (name.as_str(), 1)));
        }
        let results = times.into_iter().map(|(user, times)| {
            let result = DescribeUserScramCredentialsResult::default().with_user(text(user));
            let (error, message) = match image.security.scram.get(user) {
                _ if times > 1 => {
                    (DuplicateResource, "Cannot describe SCRAM credentials for the same user twice in a single request")
                }
                None => (ResourceNotFound, "Attempt to describe a user credential that does not exist"),
                Some(credentials) => {
                    let info = |it: &Credential| {
                        CredentialInfo::default().with_mechanism(it.mechanism as i8).with_iterations(it.iterations)
                    };
                    return result.with_credential_infos(credentials.iter().map(info).collect());
                }
            };
            result.with_error_code(error.code()).with_error_message(Some(format!("{message}: {user}").into()))
        });
        Reply::Send(DescribeUserScramCredentialsResponse::default().with_results(results.collect()))
    }
}

impl Handler for AlterUserScramCredentialsRequest {
    const SERVED: RangeInclusive<i16> = 0..=0;

    async fn answer(self, call: &Call<'_>) -> Reply<AlterUserScramCredentialsResponse> {
        let deletions = self.deletions.iter().map(|it| (it.name.as_str(), it.mechanism, None));
        let upsertions = self.upsertions.iter().map(|it| (it.name.as_str(), it.mechanism, Some(it)));
        let mut by_user: BTreeMap<&str, Result<Change, Failure>> = BTreeMap::new();
        for (user, mechanism, new) in deletions.chain(upsertions) {
            let twice =
                || Err(failure(DuplicateResource, "A user credential cannot be altered twice in the same request"));
            let change =
                by_user.remove(user).map_or_else(|| change(user, mechanism, new), |first| first.and_then(|_| twice()));
            by_user.insert(user, change);
        }
        let (users, changes): (Vec<_>, _) = by_user.into_iter().unzip();
        let outcomes = alter(call, changes).await;
        let results = users.into_iter().zip(outcomes.iter().map(verdict)).map(|(user, (code, message))| {
            AlterUserScramCredentialsResult::default()
                .with_user(text(user))
                .with_error_code(code)
                .with_error_message(message)
        });
        Reply::Send(AlterUserScramCredentialsResponse::default().with_results(results.collect()))
    }
}

fn change(user: &str, mechanism: i8, new: Option<&ScramCredentialUpsertion>) -> Result<Change, Failure> {
    let unacceptable = |message| Err(failure(UnacceptableCredential, message));
    if user.is_empty() {
        return unacceptable("Username must not be empty");
    }
    check_length(user)?;
    let mechanism = ScramMechanism::from_repr(mechanism)
        .ok_or_else(|| failure(UnsupportedSaslMechanism, "Unknown SCRAM mechanism"))?;
    let credential = match new {
        Some(new) if new.iterations < *ITERATIONS.start() => return unacceptable("Too few iterations"),
        Some(new) if new.iterations > *ITERATIONS.end() => return unacceptable("Too many iterations"),
        Some(new) if new.salt.len() > NAME_BYTES_MAX => return unacceptable("The salt is too long"),
        new => new.map(|it| Credential::of_salted(mechanism, &it.salted_password, &it.salt, it.iterations)),
    };
    Ok(Change::Credential(CredentialChange {
        user: user.into(),
        mechanism: mechanism as i32,
        credential: credential.to_message(),
    }))
}
