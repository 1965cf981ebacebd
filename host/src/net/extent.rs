//! Bytes on their way to a stream, which may go there straight from the page cache.

use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use bytes::Bytes;
use tokio::io::AsyncWriteExt;

use super::Stream;
use crate::disk::File;

/// How much is read at a time for a stream that cannot take from a file.
const COPY_BYTES: usize = 256 << 10;

pub enum Extent {
    InMemory(Bytes),
    InFile(Region),
}

/// A part of a file, which it keeps open even if the file is unlinked.
pub struct Region {
    pub file: Arc<dyn File>,
    pub position: u64,
    pub length: usize,
    /// The file's owner sets this before it cuts the file, since other bytes may soon be in the same place.
    pub is_recalled: Arc<AtomicBool>,
}

impl Default for Extent {
    fn default() -> Self {
        Self::InMemory(Bytes::new())
    }
}

impl Extent {
    pub fn size(&self) -> usize {
        match self {
            Self::InMemory(bytes) => bytes.len(),
            Self::InFile(region) => region.length,
        }
    }

    pub fn bytes_in_memory(&self) -> usize {
        match self {
            Self::InMemory(bytes) => bytes.len(),
            Self::InFile(_) => 0,
        }
    }

    /// Fails if the file has been cut since.
    pub fn into_bytes(self) -> io::Result<Bytes> {
        match self {
            Self::InMemory(bytes) => Ok(bytes),
            Self::InFile(region) => region.read(region.length),
        }
    }

    /// Fails midway if the file has been cut since. Close the stream then, or if this is dropped.
    pub async fn send(self, stream: &mut dyn Stream) -> io::Result<()> {
        match self {
            Self::InMemory(bytes) => stream.write_all(&bytes).await,
            Self::InFile(region) => region.send(stream).await,
        }
    }
}

impl Region {
    async fn send(mut self, stream: &mut dyn Stream) -> io::Result<()> {
        while self.length > 0 {
            let sending = poll_fn(|context| match self.ensure_current() {
                Ok(()) => stream.poll_send_file(context, &self),
                Err(error) => Poll::Ready(Err(error)),
            });
            let sent = match sending.await? {
                Some(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Some(sent) => sent,
                None => {
                    let bytes = self.read(self.length.min(COPY_BYTES))?;
                    stream.write_all(&bytes).await?;
                    bytes.len()
                }
            };
            (self.position, self.length) = (self.position + sent as u64, self.length - sent);
        }
        Ok(())
    }

    fn ensure_current(&self) -> io::Result<()> {
        if self.is_recalled.load(Ordering::SeqCst) { Err(io::Error::other("the file was cut")) } else { Ok(()) }
    }

    fn read(&self, length: usize) -> io::Result<Bytes> {
        self.ensure_current()?;
        let bytes = self.file.read_at(self.position, length)?;
        if bytes.len() < length { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(bytes) }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncRead, AsyncReadExt};
    use tokio::net::{TcpListener, TcpStream};

    use super::*;
    use crate::disk::{Disk, Open};
    use crate::live::LiveDisk;

    async fn carry(region: Region, mut near: impl Stream, mut far: impl AsyncRead + Unpin) -> (bool, Vec<u8>) {
        let mut arrived = Vec::new();
        let sending = async move { Extent::InFile(region).send(&mut near).await };
        let (sent, _) = tokio::join!(sending, far.read_to_end(&mut arrived));
        (sent.is_ok(), arrived)
    }

    #[tokio::test]
    async fn a_region_arrives_whole_over_any_stream_and_one_that_was_cut_fails() {
        let dir = tempfile::tempdir().unwrap();
        let file = LiveDisk.open(&dir.path().join("log"), Open::Write).unwrap();
        let content = Vec::from_iter((0..9_000_000_u32).map(|place| (place % 251) as u8));
        file.write_at(0, &content).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        for (length, fits) in [(8_999_000, true), (9_000_000, false)] {
            let region = || Region { file: file.clone(), position: 7, length, is_recalled: Arc::default() };
            let socket = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            let (near, far) = tokio::io::duplex(100_000);
            let over_tcp = carry(region(), socket, listener.accept().await.unwrap().0).await;
            for (sent, arrived) in [over_tcp, carry(region(), near, far).await] {
                assert_eq!((sent, arrived.len() == length), (fits, fits));
                assert!(content[7..].starts_with(&arrived));
            }
        }
    }
}
