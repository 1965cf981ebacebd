//! Size-prefixed frames over a byte stream.

use std::io;

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const SIZE_BYTES: usize = 4;
/// The least room that the buffer grows by, so that one read usually brings a whole request.
const READ_BYTES_MIN: usize = 8 << 10;
/// The buffer grows to at most this many times what has arrived.
const GROWTH: usize = 8;
/// A buffer that held a larger frame is given up with it, so that an idle connection stays small.
const KEPT_BYTES_MAX: usize = 4 << 20;
/// How much [`Framed::closed`] buffers while it looks for the end of the stream.
const READ_AHEAD_BYTES_MAX: usize = 64 << 10;
/// It takes a frame up to this size whole, which spares moving it to a larger buffer later.
const FRAME_AHEAD_BYTES_MAX: usize = 256 << 10;

/// A stream read and written a frame at a time.
///
/// Memory follows the bytes that arrive, never the size that a frame claims. Dropping a read loses
/// nothing, so reads may be raced against a timer.
pub struct Framed<S> {
    stream: S,
    buffer: BytesMut,
    /// The last frame's size. A peer that has sent so much gets as much room at once for the next.
    proven_bytes: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("the connection was closed")]
    Closed,
    #[error("the connection was closed {received} bytes into a frame")]
    Truncated { received: usize },
    #[error("a frame claims a negative size, {0}")]
    NegativeSize(i32),
    #[error("a frame claims {claimed} bytes, and the limit is {limit}")]
    TooLarge { claimed: usize, limit: usize },
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl<S> Framed<S> {
    pub fn new(stream: S) -> Self {
        Self { stream, buffer: BytesMut::new(), proven_bytes: 0 }
    }

    /// For writing a frame in pieces. Reading from it would lose bytes.
    pub fn stream_mut(&mut self) -> &mut S {
        &mut self.stream
    }

    /// What has arrived but has not been returned as a frame. It begins with a frame's size.
    pub fn buffered(&self) -> &[u8] {
        &self.buffer
    }
}

impl<S: AsyncRead + Unpin> Framed<S> {
    /// The next frame, without its size.
    pub async fn read_frame(&mut self, limit: usize) -> Result<Bytes, FrameError> {
        let size = self.peek_size(limit).await?;
        self.fill(SIZE_BYTES + size).await?;
        self.buffer.advance(SIZE_BYTES);
        let frame = self.buffer.split_to(size).freeze();
        self.proven_bytes = (SIZE_BYTES + size).min(KEPT_BYTES_MAX);
        if size > KEPT_BYTES_MAX {
            self.buffer = BytesMut::from(&self.buffer[..]);
        }
        Ok(frame)
    }

    /// The next frame's first `count` bytes, or all of a shorter one, leaving the frame unread.
    pub async fn peek_frame(&mut self, count: usize, limit: usize) -> Result<&[u8], FrameError> {
        let end = SIZE_BYTES + self.peek_size(limit).await?.min(count);
        self.fill(end).await?;
        Ok(&self.buffer[SIZE_BYTES..end])
    }

    /// Returns once the peer has closed the stream, keeping what it sent before for later reads.
    /// Never returns if that is more than a little, since the end cannot be seen without reading it all.
    pub async fn closed(&mut self) {
        while self.buffer.len() < READ_AHEAD_BYTES_MAX {
            let size = self.buffer.first_chunk().map_or(0, |size| u32::from_be_bytes(*size) as usize);
            let wanted = if size <= FRAME_AHEAD_BYTES_MAX { SIZE_BYTES + size } else { 0 };
            if self.fill(wanted.max(self.buffer.len() + 1)).await.is_err() {
                return;
            }
        }
        std::future::pending().await
    }

    async fn peek_size(&mut self, limit: usize) -> Result<usize, FrameError> {
        self.fill(SIZE_BYTES).await?;
        let size = (&self.buffer[..]).get_i32();
        let claimed = usize::try_from(size).map_err(|_| FrameError::NegativeSize(size))?;
        if claimed > limit { Err(FrameError::TooLarge { claimed, limit }) } else { Ok(claimed) }
    }

    /// Reads until the buffer holds `wanted` bytes.
    async fn fill(&mut self, wanted: usize) -> Result<(), FrameError> {
        while self.buffer.len() < wanted {
            let received = self.buffer.len();
            let earned = wanted.min(self.proven_bytes.max(received.saturating_mul(GROWTH)));
            if self.buffer.capacity() == received || self.buffer.capacity() < earned.min(self.proven_bytes) {
                self.buffer.reserve(earned.saturating_sub(received).max(READ_BYTES_MIN));
            }
            if self.stream.read_buf(&mut self.buffer).await? == 0 {
                return Err(if received == 0 { FrameError::Closed } else { FrameError::Truncated { received } });
            }
        }
        Ok(())
    }
}

impl<S: AsyncWrite + Unpin> Framed<S> {
    /// Sends what `encode_request` or `encode_response` made. If this is dropped midway, close the stream.
    pub async fn write_frame(&mut self, frame: &[u8]) -> io::Result<()> {
        self.stream.write_all(frame).await?;
        self.stream.flush().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn framed(body: &[u8]) -> Vec<u8> {
        [&(body.len() as i32).to_be_bytes(), body].concat()
    }

    #[tokio::test]
    async fn frames_survive_any_split_of_the_stream() {
        let bodies = [vec![], vec![1; 3], vec![2; 20_000], vec![3; 9], vec![4; 70_000]];
        for pipe_bytes in [1, 5, 4096, 1 << 20] {
            let (near, far) = tokio::io::duplex(pipe_bytes);
            let write = async {
                let mut near = Framed::new(near);
                for body in &bodies {
                    near.write_frame(&framed(body)).await.unwrap();
                }
            };
            let read = async {
                let mut far = Framed::new(far);
                for body in &bodies {
                    assert_eq!(far.peek_frame(4, 70_000).await.unwrap(), &body[..body.len().min(4)]);
                    assert_eq!(far.read_frame(70_000).await.unwrap(), body);
                }
                assert!(matches!(far.read_frame(70_000).await, Err(FrameError::Closed)));
            };
            tokio::join!(write, read);
        }
    }

    #[tokio::test]
    async fn a_claim_earns_no_memory() {
        let sent = [&i32::MAX.to_be_bytes()[..], &[0; 10_000]].concat();
        let mut stream = Framed::new(&sent[..]);
        assert!(matches!(stream.read_frame(usize::MAX).await, Err(FrameError::Truncated { received: 10_004 })));
        assert!(stream.buffer.capacity() <= GROWTH * sent.len());
    }

    #[tokio::test]
    async fn bad_sizes_are_refused_before_the_frame_arrives() {
        let read = async |size: i32| Framed::new(&size.to_be_bytes()[..]).read_frame(100).await;
        assert!(matches!(read(-1).await, Err(FrameError::NegativeSize(-1))));
        assert!(matches!(read(101).await, Err(FrameError::TooLarge { claimed: 101, limit: 100 })));
    }

    #[tokio::test]
    async fn looking_for_the_end_keeps_what_came_before_it() {
        let sent = framed(b"last words");
        let mut stream = Framed::new(&sent[..]);
        stream.closed().await;
        assert_eq!(stream.read_frame(100).await.unwrap(), &b"last words"[..]);
    }
}
