//! The arithmetic of SCRAM (RFC 5802).

use std::num::NonZero;
use std::ops::RangeInclusive;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::{digest, hmac, pbkdf2};
use serde::{Deserialize, Serialize};

use super::Mechanism;
use crate::{Secret, is_same_secret};

/// What Kafka allows. The least is also its default.
pub const ITERATIONS: RangeInclusive<i32> = 4096..=16_384;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::FromRepr)]
#[serde(rename_all = "snake_case")]
#[repr(i8)]
pub enum ScramMechanism {
    Sha256 = 1,
    Sha512,
}

/// What a server keeps of a password. The bytes are in base64.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credential {
    pub mechanism: ScramMechanism,
    pub iterations: i32,
    pub salt: String,
    pub stored_key: Secret,
    pub server_key: Secret,
}

impl ScramMechanism {
    pub const BOTH: [Self; 2] = [Self::Sha256, Self::Sha512];

    pub fn name(self) -> &'static str {
        Mechanism::Scram(self).name()
    }

    pub fn salted(self, password: &Secret, salt: &[u8], iterations: i32) -> Vec<u8> {
        let algorithm = if self == Self::Sha256 { pbkdf2::PBKDF2_HMAC_SHA256 } else { pbkdf2::PBKDF2_HMAC_SHA512 };
        let iterations = NonZero::new(iterations.unsigned_abs()).unwrap_or(NonZero::<u32>::MIN);
        let mut salted = vec![0; self.algorithm().digest_algorithm().output_len()];
        pbkdf2::derive(algorithm, iterations, salt, password.reveal().as_bytes(), &mut salted);
        salted
    }

    /// What a client sends to show that it knows the password. `transcript` is the RFC's AuthMessage.
    pub(super) fn proof(self, salted: &[u8], transcript: &str) -> String {
        let client_key = self.sign(salted, b"Client Key");
        BASE64_STANDARD.encode(xor(&client_key, &self.sign(&self.hash(&client_key), transcript.as_bytes())))
    }

    fn algorithm(self) -> hmac::Algorithm {
        if self == Self::Sha256 { hmac::HMAC_SHA256 } else { hmac::HMAC_SHA512 }
    }

    pub(super) fn sign(self, key: &[u8], message: &[u8]) -> Vec<u8> {
        hmac::sign(&hmac::Key::new(self.algorithm(), key), message).as_ref().to_vec()
    }

    fn hash(self, bytes: &[u8]) -> Vec<u8> {
        digest::digest(self.algorithm().digest_algorithm(), bytes).as_ref().to_vec()
    }
}

impl Credential {
    pub fn of_password(mechanism: ScramMechanism, password: &Secret, salt: &[u8]) -> Self {
        let iterations = *ITERATIONS.start();
        Self::of_salted(mechanism, &mechanism.salted(password, salt, iterations), salt, iterations)
    }

    pub fn of_salted(mechanism: ScramMechanism, salted: &[u8], salt: &[u8], iterations: i32) -> Self {
        Self {
            mechanism,
            iterations,
            salt: BASE64_STANDARD.encode(salt),
            stored_key: BASE64_STANDARD.encode(mechanism.hash(&mechanism.sign(salted, b"Client Key"))).into(),
            server_key: BASE64_STANDARD.encode(mechanism.sign(salted, b"Server Key")).into(),
        }
    }

    pub(super) fn accepts(&self, proof: &str, transcript: &str) -> bool {
        let (stored_key, proof) = (decoded(self.stored_key.reveal()), decoded(proof));
        let client_key = xor(&proof, &self.mechanism.sign(&stored_key, transcript.as_bytes()));
        proof.len() == stored_key.len() && is_same_secret(&self.mechanism.hash(&client_key), &stored_key)
    }

    /// The last message, by which the server shows that it knows the password too.
    pub(super) fn verifier(&self, transcript: &str) -> String {
        let signature = self.mechanism.sign(&decoded(self.server_key.reveal()), transcript.as_bytes());
        format!("v={}", BASE64_STANDARD.encode(signature))
    }
}

fn decoded(text: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(text).unwrap_or_default()
}

fn xor(left: &[u8], right: &[u8]) -> Vec<u8> {
    left.iter().zip(right).map(|(left, right)| left ^ right).collect()
}

/// The value of the attribute in this place of a message, if it has this name.
pub(super) fn attribute<'a>(message: &'a str, place: usize, name: &str) -> Option<&'a str> {
    message.split(',').nth(place)?.strip_prefix(name)?.strip_prefix('=').filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_of_rfc_7677_comes_out() {
        let nonce = "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
        let transcript =
            format!("n=user,r=rOprNGfwEbeRWgbNEkqO,{nonce},s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096,c=biws,{nonce}");
        let (salt, mechanism) = (decoded("W22ZaJ0SNY7soEsUEjb6gQ=="), ScramMechanism::Sha256);
        let proof = mechanism.proof(&mechanism.salted(&"pencil".into(), &salt, 4096), &transcript);
        assert_eq!(proof, "dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=");
        let credential = Credential::of_password(mechanism, &"pencil".into(), &salt);
        assert!(credential.accepts(&proof, &transcript) && !credential.accepts(&proof, &transcript[1..]));
        assert_eq!(credential.verifier(&transcript), "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
    }
}
