//! CreateDelegationToken (key 38), RenewDelegationToken (key 39), ExpireDelegationToken (key 40) and
//! DescribeDelegationToken (key 41). Only brokers have the key, so they decide and the controller stores.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::describe_delegation_token_response::{
    DescribedDelegationToken, DescribedDelegationTokenRenewer,
};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::StrBytes;
use tercet_ids::Uuid;
use tercet_proto::convert::Convert;
use tercet_proto::pb::TokenExpiry;
use tercet_proto::pb::security_change::Change;
use tercet_security::acl::{Operation, ResourceType};
use tercet_security::sasl::token::Token;
use tercet_security::{ANONYMOUS, Secret, is_same_secret};

use super::{NAME_BYTES_MAX, alter};
use crate::api::cluster_view::text;
use crate::api::codes::code;
use crate::api::{Call, Handler, Reply};
use crate::broker::Broker;

const RENEWERS_MAX: usize = 100;

pub(in crate::api) fn token_key(broker: &Broker) -> Option<Secret> {
    broker.config.settings.overrides.get("delegation.token.secret.key").filter(|it| !it.is_empty()).map(Into::into)
}

/// Only a client that has proved who it is, and not with a token, may handle tokens.
fn admit(call: &Call<'_>) -> Result<Secret, ResponseError> {
    if call.session.login.lock().is_by_token || &*call.session.principal() == ANONYMOUS {
        return Err(DelegationTokenRequestNotAllowed);
    }
    token_key(call.broker).ok_or(DelegationTokenAuthDisabled)
}

fn parts(principal: &str) -> (StrBytes, StrBytes) {
    let (kind, name) = principal.split_once(':').unwrap_or_default();
    (text(kind), text(name))
}

async fn store(call: &Call<'_>, change: Change) -> Result<(), ResponseError> {
    let failure = alter(call, vec![Ok(change)]).await.pop().and_then(Result::err);
    failure.and_then(|it| ResponseError::try_from_code(it.error_code().0)).map_or(Ok(()), Err)
}

/// The two responses have the same fields, but for the names of the times.
macro_rules! describe {
    ($out:ident, $token:expr, $key:expr, $version:expr, $issued:ident, $expires:ident, $max:ident) => {
        ($out.principal_type, $out.principal_name) = parts(&$token.owner);
        if $version >= 3 {
            ($out.token_requester_principal_type, $out.token_requester_principal_name) = parts(&$token.requester);
        }
        ($out.$issued, $out.$expires, $out.$max) = ($token.issued_ms, $token.expires_ms, $token.max_ms);
        ($out.token_id, $out.hmac) = (text(&$token.id), $key.map(|key| $token.hmac(key).into()).unwrap_or_default());
    };
}

impl Handler for CreateDelegationTokenRequest {
    const SERVED: RangeInclusive<i16> = 1..=3;

    async fn answer(self, call: &Call<'_>) -> Reply<CreateDelegationTokenResponse> {
        let requester = call.session.principal().to_string();
        let owner = match self.owner_principal_name.as_deref().filter(|it| !it.is_empty()) {
            Some(name) => format!("{}:{name}", self.owner_principal_type.as_deref().unwrap_or_default()),
            None => requester.clone(),
        };
        let blank = Token {
            id: String::new(),
            owner,
            requester,
            renewers: Vec::new(),
            issued_ms: -1,
            expires_ms: -1,
            max_ms: -1,
        };
        let created = create(call, &self, blank.clone()).await;
        let mut response = CreateDelegationTokenResponse::default().with_error_code(code(&created));
        let (token, key) = created.as_ref().map_or((&blank, None), |(token, key)| (token, Some(key)));
        describe!(response, token, key, call.version, issue_timestamp_ms, expiry_timestamp_ms, max_timestamp_ms);
        Reply::Send(response)
    }
}

async fn create(
    call: &Call<'_>,
    request: &CreateDelegationTokenRequest,
    mut token: Token,
) -> Result<(Token, Secret), ResponseError> {
    let key = admit(call);
    if key != Err(DelegationTokenRequestNotAllowed) && token.owner != token.requester {
        call.access().require(Operation::CreateTokens, ResourceType::User.named(&token.owner))?;
    }
    let (key, settings, now) = (key?, call.broker.settings(), call.broker.host.wall_ms());
    token.renewers = request.renewers.iter().map(|it| format!("{}:{}", it.principal_type, it.principal_name)).collect();
    // A login by token makes a user of its owner, so no other type may own one.
    if !token.principals().all(|it| it.starts_with("User:")) {
        return Err(InvalidPrincipalType);
    }
    if token.renewers.len() > RENEWERS_MAX || token.principals().any(|it| it.len() > NAME_BYTES_MAX) {
        return Err(InvalidRequest);
    }
    (token.id, token.issued_ms) = (Uuid::from_random(call.broker.host.random_bytes()).to_string(), now);
    token.max_ms = now.saturating_add(at_most(request.max_lifetime_ms, settings.security.token_lifetime_max_ms));
    token.expires_ms = token.max_ms.min(now.saturating_add(settings.security.token_expiry_ms));
    store(call, Change::CreateToken(token.to_message())).await.map(|()| (token, key))
}

/// One that is not positive asks for the limit.
fn at_most(asked_ms: i64, limit_ms: i64) -> i64 {
    if asked_ms > 0 { asked_ms.min(limit_ms) } else { limit_ms }
}

/// Has a token expire after `period_ms`, or removes it if that is negative. Returns when it expires.
async fn set_expiry(call: &Call<'_>, hmac: &[u8], period_ms: i64) -> Result<i64, ResponseError> {
    let (key, image, now) = (admit(call)?, call.broker.image(), call.broker.host.wall_ms());
    let token = image
        .security
        .tokens
        .values()
        .find(|it| is_same_secret(&it.hmac(&key), hmac))
        .ok_or(DelegationTokenNotFound)?;
    let principal = call.session.principal();
    if !token.renewers.iter().chain([&token.owner]).any(|it| **it == *principal) {
        return Err(DelegationTokenOwnerMismatch);
    }
    if period_ms >= 0 && token.expires_ms < now {
        return Err(DelegationTokenExpired);
    }
    let expires_ms = (period_ms >= 0).then(|| token.max_ms.min(now.saturating_add(period_ms)));
    store(call, Change::TokenExpiry(TokenExpiry { id: token.id.clone(), expires_ms }))
        .await
        .map(|()| expires_ms.unwrap_or(now))
}

impl Handler for RenewDelegationTokenRequest {
    const SERVED: RangeInclusive<i16> = 1..=2;

    async fn answer(self, call: &Call<'_>) -> Reply<RenewDelegationTokenResponse> {
        let period_ms = at_most(self.renew_period_ms, call.broker.settings().security.token_expiry_ms);
        let expiry = set_expiry(call, &self.hmac, period_ms).await;
        Reply::Send(
            RenewDelegationTokenResponse::default()
                .with_error_code(code(&expiry))
                .with_expiry_timestamp_ms(timestamp(expiry)),
        )
    }
}

impl Handler for ExpireDelegationTokenRequest {
    const SERVED: RangeInclusive<i16> = 1..=2;

    async fn answer(self, call: &Call<'_>) -> Reply<ExpireDelegationTokenResponse> {
        let expiry = set_expiry(call, &self.hmac, self.expiry_time_period_ms).await;
        Reply::Send(
            ExpireDelegationTokenResponse::default()
                .with_error_code(code(&expiry))
                .with_expiry_timestamp_ms(timestamp(expiry)),
        )
    }
}

fn timestamp(expiry: Result<i64, ResponseError>) -> i64 {
    expiry.unwrap_or_else(|error| if error == DelegationTokenRequestNotAllowed { -1 } else { 0 })
}

impl Handler for DescribeDelegationTokenRequest {
    const SERVED: RangeInclusive<i16> = 1..=3;

    async fn answer(self, call: &Call<'_>) -> Reply<DescribeDelegationTokenResponse> {
        let (key, image, access, principal) =
            (admit(call), call.broker.image(), call.access(), call.session.principal());
        let mut response = DescribeDelegationTokenResponse::default().with_error_code(code(&key));
        let Ok(key) = key else { return Reply::Send(response) };
        let named = |it: &describe_delegation_token_request::DescribeDelegationTokenOwner| {
            format!("{}:{}", it.principal_type, it.principal_name)
        };
        let owners = self.owners.map(|owners| BTreeSet::from_iter(owners.iter().map(named)));
        for token in image.security.tokens.values() {
            let is_wanted = owners.as_ref().is_none_or(|owners| token.principals().any(|it| owners.contains(it)));
            let is_visible = || {
                token.principals().any(|it| **it == *principal)
                    || access.allows(Operation::Describe, ResourceType::DelegationToken.named(&token.id))
                    || access.allows(Operation::DescribeTokens, ResourceType::User.named(&token.owner))
            };
            if is_wanted && is_visible() {
                let renewer = |(kind, name)| {
                    DescribedDelegationTokenRenewer::default().with_principal_type(kind).with_principal_name(name)
                };
                let renewers = token.renewers.iter().map(|it| renewer(parts(it))).collect();
                let described = response.tokens.push_mut(DescribedDelegationToken::default().with_renewers(renewers));
                describe!(described, token, Some(&key), call.version, issue_timestamp, expiry_timestamp, max_timestamp);
            }
        }
        Reply::Send(response)
    }
}
