//! How a call between nodes says no: with Kafka's error codes, since many reach a client unchanged.

use std::fmt;

use crate::pb::Failure;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ErrorCode(pub i16);

macro_rules! codes {
    ($($name:ident = $code:literal,)*) => {
        impl ErrorCode {
            $(pub const $name: ErrorCode = ErrorCode($code);)*
        }

        impl fmt::Display for ErrorCode {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self.0 {
                    $($code => f.write_str(stringify!($name)),)*
                    other => write!(f, "error {other}"),
                }
            }
        }
    };
}

codes! {
    UNKNOWN_SERVER_ERROR = -1,
    NONE = 0,
    OFFSET_OUT_OF_RANGE = 1,
    CORRUPT_MESSAGE = 2,
    UNKNOWN_TOPIC_OR_PARTITION = 3,
    NOT_LEADER_OR_FOLLOWER = 6,
    REQUEST_TIMED_OUT = 7,
    INVALID_TOPIC_EXCEPTION = 17,
    CLUSTER_AUTHORIZATION_FAILED = 31,
    TOPIC_ALREADY_EXISTS = 36,
    INVALID_PARTITIONS = 37,
    INVALID_REPLICATION_FACTOR = 38,
    INVALID_REPLICA_ASSIGNMENT = 39,
    INVALID_CONFIG = 40,
    NOT_CONTROLLER = 41,
    INVALID_REQUEST = 42,
    POLICY_VIOLATION = 44,
    OPERATION_NOT_ATTEMPTED = 55,
    KAFKA_STORAGE_ERROR = 56,
    DELEGATION_TOKEN_NOT_FOUND = 62,
    TOPIC_DELETION_DISABLED = 73,
    FENCED_LEADER_EPOCH = 74,
    UNKNOWN_LEADER_EPOCH = 75,
    STALE_BROKER_EPOCH = 77,
    PREFERRED_LEADER_NOT_AVAILABLE = 80,
    ELIGIBLE_LEADERS_NOT_AVAILABLE = 83,
    ELECTION_NOT_NEEDED = 84,
    NO_REASSIGNMENT_IN_PROGRESS = 85,
    THROTTLING_QUOTA_EXCEEDED = 89,
    RESOURCE_NOT_FOUND = 91,
    INVALID_UPDATE_VERSION = 95,
    UNKNOWN_TOPIC_ID = 100,
    DUPLICATE_BROKER_REGISTRATION = 101,
    BROKER_ID_NOT_REGISTERED = 102,
    INCONSISTENT_CLUSTER_ID = 104,
    INELIGIBLE_REPLICA = 107,
    NEW_LEADER_ELECTED = 108,
}

impl fmt::Debug for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<i32> for ErrorCode {
    fn from(code: i32) -> Self {
        i16::try_from(code).map_or(Self::UNKNOWN_SERVER_ERROR, Self)
    }
}

impl From<ErrorCode> for i32 {
    fn from(code: ErrorCode) -> i32 {
        code.0.into()
    }
}

impl Failure {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..code.into() }
    }

    pub fn error_code(&self) -> ErrorCode {
        self.code.into()
    }
}

impl From<ErrorCode> for Failure {
    fn from(code: ErrorCode) -> Self {
        Self { code: code.into(), message: None, active_controller: None }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.message {
            Some(message) => write!(f, "{}: {message}", self.error_code()),
            None => write!(f, "{}", self.error_code()),
        }
    }
}

/// A controller's response, which may refuse the request as a whole.
pub trait CanFail: Sized {
    fn failed(failure: Failure) -> Self;
    fn into_result(self) -> Result<Self, Failure>;
}

macro_rules! can_fail {
    ($response:ty) => {
        impl $crate::CanFail for $response {
            #[allow(clippy::needless_update, reason = "some responses hold nothing else")]
            fn failed(failure: Failure) -> Self {
                Self { failure: Some(failure), ..Self::default() }
            }

            fn into_result(mut self) -> Result<Self, Failure> {
                self.failure.take().map_or(Ok(self), Err)
            }
        }
    };
}
pub(crate) use can_fail;
