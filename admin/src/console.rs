//! The standard streams of a tool or command, wherever they lead.

use std::borrow::Cow;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::{self, BoxFuture, FutureExt};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;

/// The longest line of input: that of the largest request a broker takes.
const LINE_BYTES_MAX: u64 = 100 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Standard input, output and error. Clones share the streams.
#[derive(Clone)]
pub struct Console {
    pub stdin: Input,
    pub stdout: Output,
    pub stderr: Output,
}

/// Output could not be written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OutputError {
    /// The reader has had enough, as `head` does. End quietly.
    #[error("the output was closed")]
    Closed,
    #[error("cannot write the output: {0}")]
    Failed(String),
}

impl Console {
    /// A console that reads `input` and keeps what is written to it.
    pub fn capture(input: impl Into<Bytes>) -> (Self, Captured) {
        let captured = Captured::default();
        let console = Self {
            stdin: Input::new(io::Cursor::new(input.into())),
            stdout: Output::new(captured.stdout.clone()),
            stderr: Output::new(captured.stderr.clone()),
        };
        (console, captured)
    }

    /// Writes to standard output.
    pub async fn print(&self, text: impl AsRef<[u8]>) -> Result<(), OutputError> {
        self.stdout.write(text).await
    }

    pub async fn println(&self, line: impl AsRef<str>) -> Result<(), OutputError> {
        self.print(format!("{}\n", line.as_ref())).await
    }

    /// Writes to standard error. A failure is ignored, as there is nowhere left to report it.
    pub async fn eprint(&self, text: impl AsRef<[u8]>) {
        let _ = self.stderr.write(text).await;
    }

    pub async fn eprintln(&self, line: impl AsRef<str>) {
        self.eprint(format!("{}\n", line.as_ref())).await;
    }
}

/// A request to stop. Its value is the exit code by which a shell reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interrupt {
    CtrlC = 130,
    Terminate = 143,
}

#[derive(Clone)]
pub struct Input {
    reader: Arc<Mutex<Reader>>,
    is_terminal: bool,
    catch: Arc<dyn Fn() -> BoxFuture<'static, Interrupt> + Send + Sync>,
}

struct Reader {
    stream: BufReader<Box<dyn AsyncRead + Send + Unpin>>,
    /// The start of a line, kept here so that a read which is dropped loses nothing.
    partial: Vec<u8>,
    started: bool,
}

impl Input {
    pub fn new(stream: impl AsyncRead + Send + Unpin + 'static) -> Self {
        let stream = BufReader::with_capacity(64 << 10, Box::new(stream) as Box<_>);
        Self {
            reader: Arc::new(Mutex::new(Reader { stream, partial: Vec::new(), started: false })),
            is_terminal: false,
            catch: Arc::new(|| future::pending().boxed()),
        }
    }

    pub fn empty() -> Self {
        Self::new(tokio::io::empty())
    }

    #[must_use]
    pub fn terminal(self, is_terminal: bool) -> Self {
        Self { is_terminal, ..self }
    }

    pub fn is_terminal(&self) -> bool {
        self.is_terminal
    }

    /// Says where interrupts come from. Without this there are none.
    #[must_use]
    pub fn interrupts(self, catch: impl Fn() -> BoxFuture<'static, Interrupt> + Send + Sync + 'static) -> Self {
        Self { catch: Arc::new(catch), ..self }
    }

    /// The next interrupt. From this call on, one no longer kills the process, so the caller must end it.
    pub fn catch_interrupt(&self) -> BoxFuture<'static, Interrupt> {
        (self.catch)()
    }

    /// The next bytes, as they are, or `None` at the end. Dropping the future loses nothing.
    pub async fn read(&self) -> io::Result<Option<Bytes>> {
        let reader = &mut *self.reader.lock().await;
        let mut chunk = std::mem::take(&mut reader.partial);
        if chunk.is_empty() {
            chunk = reader.stream.fill_buf().await?.to_vec();
            reader.stream.consume(chunk.len());
        }
        reader.started = true;
        Ok((!chunk.is_empty()).then(|| chunk.into()))
    }

    /// The next line without its LF or CRLF, or `None` at the end. A byte order mark before the first
    /// line is dropped. Dropping the future loses nothing.
    pub async fn read_line(&self) -> io::Result<Option<Bytes>> {
        let reader = &mut *self.reader.lock().await;
        let room = (LINE_BYTES_MAX + 1).saturating_sub(reader.partial.len() as u64);
        (&mut reader.stream).take(room).read_until(b'\n', &mut reader.partial).await?;
        if reader.partial.len() as u64 > LINE_BYTES_MAX {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "a line of input is longer than 100 MiB"));
        }
        let whole = Bytes::from(std::mem::take(&mut reader.partial));
        let mut line = &whole[..];
        if !std::mem::replace(&mut reader.started, true) {
            line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
        }
        if line.is_empty() {
            return Ok(None);
        }
        line = line.strip_suffix(b"\n").unwrap_or(line);
        Ok(Some(whole.slice_ref(line.strip_suffix(b"\r").unwrap_or(line))))
    }
}

#[derive(Clone)]
pub struct Output {
    stream: Arc<Mutex<dyn AsyncWrite + Send + Unpin>>,
    width: Option<u16>,
    /// Applied from the last to the first.
    filters: Vec<Arc<Filter>>,
}

type Filter = dyn Fn(Vec<u8>) -> Result<Vec<u8>, OutputError> + Send + Sync;

impl Output {
    pub fn new(stream: impl AsyncWrite + Send + Unpin + 'static) -> Self {
        Self { stream: Arc::new(Mutex::new(stream)), width: None, filters: Vec::new() }
    }

    /// The same stream, with each write passed through `filter` first.
    #[must_use]
    pub fn filtered(
        mut self,
        filter: impl Fn(Vec<u8>) -> Result<Vec<u8>, OutputError> + Send + Sync + 'static,
    ) -> Self {
        self.filters.push(Arc::new(filter));
        self
    }

    /// Says that the stream is a terminal of so many columns, or with `None` that it is not one.
    #[must_use]
    pub fn terminal(self, width: Option<u16>) -> Self {
        Self { width, ..self }
    }

    pub fn is_terminal(&self) -> bool {
        self.width.is_some()
    }

    /// In columns, if it is a terminal.
    pub fn width(&self) -> Option<u16> {
        self.width
    }

    /// Writes and flushes, so hand over a screenful at a time where there is one.
    pub async fn write(&self, bytes: impl AsRef<[u8]>) -> Result<(), OutputError> {
        let mut bytes = Cow::Borrowed(bytes.as_ref());
        for filter in self.filters.iter().rev() {
            bytes = filter(bytes.into_owned())?.into();
        }
        let mut stream = self.stream.lock().await;
        stream.write_all(&bytes).await?;
        Ok(stream.flush().await?)
    }
}

impl From<io::Error> for OutputError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::Closed,
            _ => Self::Failed(error.to_string()),
        }
    }
}

/// What has been written to a console from [`Console::capture`].
#[derive(Clone, Default)]
pub struct Captured {
    stdout: Buffer,
    stderr: Buffer,
}

impl Captured {
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.stdout.0.lock()).into_owned()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.stderr.0.lock()).into_owned()
    }
}

#[derive(Clone, Default)]
struct Buffer(Arc<parking_lot::Mutex<Vec<u8>>>);

impl AsyncWrite for Buffer {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.lock().extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn lines_from_windows_read_like_clean_ones() {
        let (console, _) = Console::capture("\u{feff}one\r\n\r\n two \nlast");
        let mut lines = Vec::new();
        while let Some(line) = console.stdin.read_line().await.unwrap() {
            lines.push(line);
        }
        assert_eq!(lines, ["one", "", " two ", "last"]);
    }

    #[tokio::test]
    async fn a_dropped_read_loses_nothing() {
        let (mut writer, reader) = tokio::io::duplex(64);
        let input = Input::new(reader);
        writer.write_all(b"ha").await.unwrap();
        assert!(input.read_line().now_or_never().is_none());
        writer.write_all(b"lf\n").await.unwrap();
        assert_eq!(input.read_line().await.unwrap().unwrap(), "half");
    }

    #[tokio::test]
    async fn a_pipe_without_a_reader_is_closed() {
        let (writer, _) = tokio::io::duplex(64);
        assert_eq!(Output::new(writer).write("text").await, Err(OutputError::Closed));
    }
}
