//! gRPC's framing: a flag for compression, a length, and the message.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use http_body_util::BodyExt;
use tonic::Status;
use tonic::body::Body;

use crate::Rope;
use crate::net::MESSAGE_BYTES_MAX;

const PREFIX_BYTES: usize = 5;
/// So much of a message shares its prefix's piece, so that a small one is a single HTTP/2 frame.
const COPIED_BYTES_MAX: usize = 32 << 10;

pub(super) fn framed(mut message: Rope) -> impl Iterator<Item = Bytes> {
    let copied = Some(message.chunk().len()).filter(|&length| length <= COPIED_BYTES_MAX).unwrap_or(0);
    let mut first = BytesMut::with_capacity(PREFIX_BYTES + copied);
    first.put_u8(0);
    first.put_u32(u32::try_from(message.remaining()).unwrap_or(u32::MAX));
    first.put((&mut message).take(copied));
    std::iter::once(first.freeze()).chain(message.into_pieces())
}

pub(super) struct Messages {
    body: Body,
    received: Rope,
}

impl Messages {
    pub fn new(body: Body) -> Self {
        Self { body, received: Rope::default() }
    }

    /// The error is how the stream ended, which may be `Code::Ok`.
    pub async fn next(&mut self) -> Result<Rope, Status> {
        self.fill(PREFIX_BYTES).await?;
        let (compressed, length) = (self.received.get_u8() != 0, self.received.get_u32() as usize);
        if compressed || length > MESSAGE_BYTES_MAX {
            let why = format!("a message must be uncompressed, and of {MESSAGE_BYTES_MAX} bytes at most");
            return Err(Status::resource_exhausted(why));
        }
        self.fill(length).await?;
        Ok(self.received.split_to(length))
    }

    async fn fill(&mut self, length: usize) -> Result<(), Status> {
        while self.received.remaining() < length {
            let ended = || Status::ok("the stream was closed");
            match self.body.frame().await.ok_or_else(ended)??.into_data() {
                Ok(piece) => self.received.push(piece),
                Err(last) => return Err(last.trailers_ref().and_then(Status::from_header_map).unwrap_or_else(ended)),
            }
        }
        Ok(())
    }
}
