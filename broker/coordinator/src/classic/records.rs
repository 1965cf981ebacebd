//! What a classic group stores of itself.

use bytes::Bytes;

use crate::codec::{Field, Reader, Value, schema};

schema! {
    struct GroupMetadataValue {
        protocol_type: String;
        generation: i32;
        protocol: Option<String>;
        leader: Option<String>;
        state_since_ms: i64;
        members: Vec<MemberMetadata>;
    }
}

impl Value for GroupMetadataValue {
    const VERSIONS: &[i16] = &[3];
    const FIRST_FLEXIBLE: i16 = 4;
}

schema! {
    struct MemberMetadata {
        id: String;
        instance_id: Option<String>;
        client_id: String;
        client_host: String;
        rebalance_timeout_ms: i32;
        session_timeout_ms: i32;
        subscription: Bytes;
        assignment: Bytes;
    }
}

/// The topics in a consumer's subscription. Every version of it lists them first, after its version.
pub(super) fn subscribed_topics(subscription: &[u8]) -> Option<Vec<String>> {
    Vec::read(&mut Reader::plain(subscription.get(size_of::<i16>()..)?)).ok()
}
