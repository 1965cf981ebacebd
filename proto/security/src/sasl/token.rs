//! Delegation tokens (KIP-48). A token's HMAC is never stored: each broker works it out from the id.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::scram::{Credential, ScramMechanism};
use crate::Secret;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    pub id: String,
    /// A principal, as are the next two.
    pub owner: String,
    pub requester: String,
    pub renewers: Vec<String>,
    pub issued_ms: i64,
    pub expires_ms: i64,
    /// It cannot be renewed beyond this.
    pub max_ms: i64,
}

impl Token {
    /// `key` is `delegation.token.secret.key`.
    pub fn hmac(&self, key: &Secret) -> Vec<u8> {
        ScramMechanism::Sha512.sign(key.reveal().as_bytes(), self.id.as_bytes())
    }

    /// Those who may always see it.
    pub fn principals(&self) -> impl Iterator<Item = &String> {
        [&self.owner, &self.requester].into_iter().chain(&self.renewers)
    }

    /// Its holder logs in with SCRAM, with the id as the name and the HMAC as the password.
    pub(super) fn credential(&self, key: &Secret, mechanism: ScramMechanism) -> Credential {
        Credential::of_password(mechanism, &BASE64_STANDARD.encode(self.hmac(key)).into(), self.id.as_bytes())
    }
}
