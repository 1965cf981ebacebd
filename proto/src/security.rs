//! What the metadata holds of security, the faults that override it, and their messages.

use serde::{Deserialize, Serialize};
use tercet_security::acl::{Acl, AclFilter, Acls, Fields};
use tercet_security::quota::{Entity, Quota, QuotaKey, Quotas};
use tercet_security::sasl::scram::{Credential, ScramMechanism};
use tercet_security::sasl::token::Token;
use tercet_security::{Protocol, Secret, SharedMap, User};
use tercet_settings::Overrides;

use crate::convert::{BadMessage, Convert, scalar, wrapper};
use crate::{convert, message, oneof, pb};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SecurityImage {
    pub acls: Acls,
    /// By user.
    pub scram: SharedMap<String, Vec<Credential>>,
    pub quotas: Quotas,
    /// By id.
    pub tokens: SharedMap<String, Token>,
    /// The revision of each user that controllers were started with. Such a user is added once, and may then be
    /// changed or deleted like any other.
    pub seeded_users: SharedMap<String, u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SecurityFault {
    pub id: u64,
    /// Whether the connections that it would have prevented are closed.
    pub closes_connections: bool,
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// The `ssl.keystore.*` settings that every TLS listener uses in the place of its own.
    Certificate(Overrides),
    /// This principal cannot log in.
    Revoke(String),
    /// As if this ACL were stored, though it binds super users too.
    Deny(Acl),
    /// It outranks those that are stored.
    Quota(Quota),
}

impl From<Fields<'_>> for pb::Acl {
    fn from(fields: Fields<'_>) -> Self {
        Self {
            resource_type: fields.resource_type.into(),
            name: fields.name.map(Into::into),
            pattern: fields.pattern.into(),
            principal: fields.principal.map(Into::into),
            host: fields.host.map(Into::into),
            operation: fields.operation.into(),
            permission: fields.permission.into(),
        }
    }
}

impl pb::Acl {
    pub fn fields(&self) -> Fields<'_> {
        let code = |number: i32| number.try_into().unwrap_or(0);
        Fields {
            resource_type: code(self.resource_type),
            name: self.name.as_deref(),
            pattern: code(self.pattern),
            principal: self.principal.as_deref(),
            host: self.host.as_deref(),
            operation: code(self.operation),
            permission: code(self.permission),
        }
    }
}

scalar! {
    Secret as String, |it| it.reveal().to_owned(), |it| Some(it.into());
    Protocol as String, |it| it.to_string(), |it| it.parse().ok();
    QuotaKey as String, |it| it.to_string(), |it| it.parse().ok();
    ScramMechanism as i32, |it| *it as i32, |it| it.try_into().ok().and_then(Self::from_repr);
    Acls as Vec<pb::Acl>, |it| it.iter().map(Convert::to_message).collect(), |it| Vec::from_message(it).ok().map(Self::from);
    Quotas as Vec<pb::Quota>, |it| Vec::from(it.clone()).to_message(), |it| Vec::from_message(it).ok().map(Self::from);
}

convert!(Acl as pb::Acl, |it| it.fields().into(), |it| it.fields().acl().ok_or(BadMessage("ACL")));
convert!(AclFilter as pb::Acl, |it| it.fields().into(), |it| it.fields().filter().ok_or(BadMessage("ACL filter")));
message!(Credential as pb::Credential { mechanism, iterations, salt, stored_key, server_key });
wrapper!(Vec<Credential> as pb::Credentials { credentials });
message!(Entity as pb::QuotaEntity { user, client_id, ip });
message!(Quota as pb::Quota { entity, rates });
message!(Token as pb::Token { id, owner, requester, renewers, issued_ms, expires_ms, max_ms });
message!(User as pb::User { name, password, revision });
message!(SecurityImage as pb::SecurityImage { acls, scram, quotas, tokens, seeded_users });
message!(SecurityFault as pb::SecurityFault { id, closes_connections, effect });
oneof!(Effect as pb::security_fault::Effect { Certificate(settings), Revoke(principal), Deny(acl), Quota(quota) });
