use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::alphabet::URL_SAFE;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD, URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};

/// The id of a topic, cluster, directory or process, written as Kafka does: 22 characters of URL-safe base64.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Uuid(pub [u8; 16]);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not an id; an id is 22 characters of URL-safe base64")]
pub struct BadUuid(pub String);

impl Uuid {
    /// The wire's "no id".
    pub const ZERO: Uuid = Uuid([0; 16]);

    /// Makes a version 4 id from random bytes.
    pub fn from_random(mut bytes: [u8; 16]) -> Self {
        // An id that starts with a dash would read as a flag on a command line.
        if bytes[0] >> 2 == 62 {
            bytes[0] &= 0x7f;
        }
        Self(uuid::Builder::from_random_bytes(bytes).into_uuid().into_bytes())
    }

    /// Reads a protobuf field. Any other length than 16 bytes names nothing, and so gives [`Uuid::ZERO`].
    pub fn from_slice(bytes: &[u8]) -> Self {
        bytes.try_into().map_or(Self::ZERO, Self)
    }

    pub fn to_bytes<B: From<Vec<u8>>>(self) -> B {
        self.0.to_vec().into()
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&URL_SAFE_NO_PAD.encode(self.0))
    }
}

impl fmt::Debug for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Uuid {
    type Err = BadUuid;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // Java ignores the last character's spare bits, and ids that tutorials hand round have them set.
        let like_java = GeneralPurpose::new(&URL_SAFE, NO_PAD.with_decode_allow_trailing_bits(true));
        let bytes = like_java.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or_else(|| BadUuid(text.to_owned()))
    }
}

impl From<Uuid> for String {
    fn from(id: Uuid) -> String {
        id.to_string()
    }
}

impl TryFrom<String> for Uuid {
    type Error = BadUuid;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<uuid::Uuid> for Uuid {
    fn from(id: uuid::Uuid) -> Self {
        Self(id.into_bytes())
    }
}

impl From<Uuid> for uuid::Uuid {
    fn from(id: Uuid) -> Self {
        Self::from_bytes(id.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_random_id_reads_back_and_never_starts_with_a_dash() {
        for first in 0..=255 {
            let id = Uuid::from_random([first; 16]);
            let text = id.to_string();
            assert!(text.len() == 22 && !text.starts_with('-'), "{text}");
            assert_eq!(text.parse(), Ok(id));
        }
    }
}
