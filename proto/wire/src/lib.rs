//! Kafka's framing, and decoding that trusts no length.
//!
//! A frame is a 32-bit size followed by a header and a message. [`Framed`] moves frames over a
//! stream, in either role. The messages are kafka-protocol's, but always decode them through this
//! crate: left alone, kafka-protocol can take a hundred times a frame's size in memory.

mod errors;
mod fetch;
mod frame;
mod guard;
mod message;
#[cfg(test)]
mod tests;

pub use errors::{error_class, error_message, error_name, error_named};
pub use fetch::encode_fetch_response;
pub use frame::{FrameError, Framed};
pub use guard::{DecodeError, decode};
pub use message::{
    EncodeError, RequestHead, api_name, decode_request, decode_response, encode_request, encode_response,
    split_response,
};
