//! Changing ACLs, SCRAM credentials, quotas and delegation tokens.

use std::sync::Arc;

use tercet_proto::ErrorCode;
use tercet_proto::convert::{BadMessage, Convert};
use tercet_proto::events::EventKind;
use tercet_proto::metadata::Image;
use tercet_proto::metadata::Record;
use tercet_proto::pb::security_change::Change;
use tercet_proto::pb::{self, AlterSecurityRequest, AlterSecurityResponse, Failure, SecurityOutcome};
use tercet_security::User;
use tercet_security::acl::{Acl, AclFilter};
use tercet_security::quota::Quota;
use tercet_security::sasl::scram::{Credential, ScramMechanism};
use tercet_security::sasl::token::Token;

use super::Draft;
use super::checks::invalid;

/// Every node holds them all in memory.
const ACLS_MAX: usize = 100_000;
/// Of users, of entities with quotas, and of tokens.
const ENTRIES_MAX: usize = 10_000;
/// A script that adds thousands must not push every other event out of the stream.
const EVENTS_PER_REQUEST: usize = 20;

/// What has changed, in words, and the ACLs that were deleted.
type Changed = Result<(Vec<String>, Vec<Acl>), Failure>;

struct Deletion {
    before: Option<Arc<Image>>,
    listed: usize,
}

pub fn alter(draft: &mut Draft<'_>, request: AlterSecurityRequest) -> AlterSecurityResponse {
    let (mut outcomes, mut news) = (Vec::new(), Vec::new());
    // Each filter lists all that it matches, even what an earlier one has deleted.
    let deletes = request.changes.iter().any(|it| matches!(it.change, Some(Change::DeleteAcls(_))));
    let mut deletion = Deletion { before: deletes.then(|| draft.image.clone()), listed: 0 };
    for change in request.changes.into_iter().filter_map(|it| it.change) {
        outcomes.push(match apply(draft, change, &mut deletion) {
            Ok((told, deleted)) => {
                news.extend(told);
                SecurityOutcome { failure: None, deleted: deleted.to_message() }
            }
            Err(failure) => SecurityOutcome { failure: Some(failure), deleted: Vec::new() },
        });
    }
    if let more @ 1.. = news.len().saturating_sub(EVENTS_PER_REQUEST) {
        news.splice(EVENTS_PER_REQUEST.., [format!("{more} more such changes were made")]);
    }
    for change in news {
        draft.tell(EventKind::SecurityChanged { change }, format!("{} asked", request.principal.escape_debug()));
    }
    AlterSecurityResponse { failure: None, outcomes, metadata_offset: draft.offset_so_far() }
}

fn apply(draft: &mut Draft<'_>, change: Change, deletion: &mut Deletion) -> Changed {
    let bad = |error: BadMessage| invalid(&error.to_string());
    let told = match change {
        Change::DeleteAcls(filter) => {
            return delete_acls(draft, &Convert::from_message(filter).map_err(bad)?, deletion);
        }
        Change::CreateAcl(acl) => create_acl(draft, Convert::from_message(acl).map_err(bad)?),
        Change::Credential(pb::CredentialChange { user, mechanism, credential }) => {
            let mechanism = Convert::from_message(mechanism).map_err(bad)?;
            set_credential(draft, user, mechanism, Convert::from_message(credential).map_err(bad)?)
        }
        Change::Quota(quota) => set_quota(draft, Convert::from_message(quota).map_err(bad)?),
        Change::CreateToken(token) => create_token(draft, Convert::from_message(token).map_err(bad)?),
        Change::TokenExpiry(expiry) => set_expiry(draft, expiry),
    };
    Ok((Vec::from_iter(told?), Vec::new()))
}

fn check_room(count: usize, max: usize, things: &str) -> Result<(), Failure> {
    let full =
        || Failure::new(ErrorCode::POLICY_VIOLATION, format!("A cluster holds at most {max} {things}; delete some."));
    if count < max { Ok(()) } else { Err(full()) }
}

fn create_acl(draft: &mut Draft<'_>, acl: Acl) -> Result<Option<String>, Failure> {
    if draft.image.security.acls.contains(&acl) {
        return Ok(None);
    }
    check_room(draft.image.security.acls.count(), ACLS_MAX, "ACLs")?;
    let told = format!("an ACL was added ({acl})");
    draft.record(Record::Acl { acl, is_present: true });
    Ok(Some(told))
}

fn delete_acls(draft: &mut Draft<'_>, filter: &AclFilter, deletion: &mut Deletion) -> Changed {
    if deletion.listed > ACLS_MAX {
        let message = format!("The filters before this one match over {ACLS_MAX} ACLs; send it in another request.");
        return Err(Failure::new(ErrorCode::POLICY_VIOLATION, message));
    }
    let matching = Vec::from_iter(deletion.before.iter().flat_map(|it| it.security.acls.matching(filter)).cloned());
    deletion.listed += matching.len();
    let mut told = Vec::new();
    for acl in &matching {
        if draft.image.security.acls.contains(acl) {
            draft.record(Record::Acl { acl: acl.clone(), is_present: false });
            told.push(format!("an ACL was removed ({acl})"));
        }
    }
    Ok((told, matching))
}

fn set_credential(
    draft: &mut Draft<'_>,
    user: String,
    mechanism: ScramMechanism,
    credential: Option<Credential>,
) -> Result<Option<String>, Failure> {
    let all = &draft.image.security.scram;
    let mut credentials = all.get(&user).cloned().unwrap_or_default();
    match &credential {
        Some(_) if credentials.is_empty() => check_room(all.size(), ENTRIES_MAX, "users")?,
        None if credentials.iter().all(|it| it.mechanism != mechanism) => {
            let message = "Attempt to delete a user credential that does not exist";
            return Err(Failure::new(ErrorCode::RESOURCE_NOT_FOUND, message));
        }
        _ => {}
    }
    let verb = if credential.is_some() { "set" } else { "deleted" };
    let told = format!("the {} credential of user {user} was {verb}", mechanism.name());
    credentials.retain(|it| it.mechanism != mechanism);
    credentials.extend(credential);
    credentials.sort_by_key(|it| it.mechanism);
    draft.record(Record::Credentials { user, credentials });
    Ok(Some(told))
}

fn set_quota(draft: &mut Draft<'_>, Quota { entity, rates: changes }: Quota) -> Result<Option<String>, Failure> {
    let all = &draft.image.security.quotas.0;
    let stored = all.get(&entity).cloned().unwrap_or_default();
    let mut rates = stored.clone();
    rates.extend(changes);
    rates.retain(|_, rate| *rate > 0.0);
    if rates == stored {
        return Ok(None);
    }
    if stored.is_empty() {
        check_room(all.size(), ENTRIES_MAX, "entities with quotas")?;
    }
    let now = Vec::from_iter(rates.iter().map(|(key, rate)| format!("{key}={rate}"))).join(", ");
    let told = format!("the quotas of {entity} are now {}", if now.is_empty() { "none" } else { &now });
    draft.record(Record::Quota(Quota { entity, rates }));
    Ok(Some(told))
}

fn create_token(draft: &mut Draft<'_>, token: Token) -> Result<Option<String>, Failure> {
    check_room(draft.image.security.tokens.size(), ENTRIES_MAX, "delegation tokens")?;
    let told = format!("a delegation token was issued to {}", token.owner);
    draft.record(Record::Token { id: token.id.clone(), token: Some(token) });
    Ok(Some(told))
}

fn set_expiry(
    draft: &mut Draft<'_>,
    pb::TokenExpiry { id, expires_ms }: pb::TokenExpiry,
) -> Result<Option<String>, Failure> {
    let stored = draft.image.security.tokens.get(&id).ok_or(ErrorCode::DELEGATION_TOKEN_NOT_FOUND)?;
    let verb = if expires_ms.is_some() { "has a new expiry" } else { "was removed" };
    let told = format!("a delegation token of {} {verb}", stored.owner);
    let token = expires_ms.map(|expires_ms| Token { expires_ms, ..stored.clone() });
    draft.record(Record::Token { id, token });
    Ok(Some(told))
}

pub fn remove_expired_tokens(draft: &mut Draft<'_>, now_ms: i64) {
    for token in draft.image.security.clone().tokens.values().filter(|it| it.expires_ms < now_ms) {
        draft.record(Record::Token { id: token.id.clone(), token: None });
    }
}

/// Adds the users that are new or have a new password. If `is_whole`, also removes those that are no longer listed.
pub fn seed_users(draft: &mut Draft<'_>, users: &[User], is_whole: bool, mut new_salt: impl FnMut() -> [u8; 16]) {
    let seeded = draft.image.security.seeded_users.clone();
    let mut put = |user: &str, credentials, revision| {
        draft.record(Record::Credentials { user: user.to_owned(), credentials });
        draft.record(Record::SeededUser { user: user.to_owned(), revision });
    };
    for user in users.iter().filter(|user| seeded.get(&user.name) != Some(&user.revision)) {
        let credentials = ScramMechanism::BOTH.map(|it| Credential::of_password(it, &user.password, &new_salt()));
        put(&user.name, credentials.into(), Some(user.revision));
    }
    let gone = Vec::from_iter(seeded.keys().filter(|name| is_whole && users.iter().all(|user| user.name != **name)));
    gone.iter().for_each(|name| put(name, Vec::new(), None));
    for token in draft.image.security.clone().tokens.values() {
        if gone.iter().any(|name| token.owner == tercet_security::principal(name)) {
            draft.record(Record::Token { id: token.id.clone(), token: None });
        }
    }
}
