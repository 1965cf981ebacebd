//! Standard streams that use no second thread.
//!
//! A thread left waiting for the keyboard by an interrupted command would steal the next line from the
//! prompt. And on a virtual cluster, when another thread finishes would decide what happens next.

use std::fs::File;
use std::io::{self, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use tercet_admin::{Console, Input, Output};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::Sleep;

const KEYBOARD_INTERVAL: Duration = Duration::from_millis(20);

pub(super) fn console(standard: &Console, is_virtual: bool) -> Console {
    let mut console = standard.clone();
    if is_virtual {
        console.stdin = Input::new(InPlace(io::stdin())).terminal(standard.stdin.is_terminal());
        console.stdout = Output::new(InPlace(io::stdout())).terminal(standard.stdout.width());
        console.stderr = Output::new(InPlace(io::stderr())).terminal(standard.stderr.width());
    }
    if standard.stdin.is_terminal()
        && let Ok(tty) = reopen_keyboard()
    {
        console.stdin = Input::new(Keyboard { tty, is_virtual, pause: None }).terminal(true);
    }
    console
}

/// Anew, because making standard input itself non-blocking would affect the shell that started us.
fn reopen_keyboard() -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let named = rustix::termios::ttyname(io::stdin(), Vec::new())
        .and_then(|name| rustix::fs::open(&*name, flags, Mode::empty()));
    Ok(named.or_else(|_| rustix::fs::open("/dev/tty", flags, Mode::empty()))?.into())
}

/// It is asked at intervals, since a virtual cluster's runtime can wait for nothing but its clock.
struct Keyboard {
    tty: File,
    is_virtual: bool,
    pause: Option<Pin<Box<Sleep>>>,
}

impl AsyncRead for Keyboard {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            if let Some(pause) = &mut self.pause {
                ready!(pause.as_mut().poll(context));
                self.pause = None;
                // Or hours would pass between two keys.
                if self.is_virtual {
                    std::thread::sleep(KEYBOARD_INTERVAL);
                }
            }
            match self.tty.read(buffer.initialize_unfilled()) {
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                    self.pause = Some(Box::pin(tokio::time::sleep(KEYBOARD_INTERVAL)));
                }
                read => return Poll::Ready(read.map(|count| buffer.advance(count))),
            }
        }
    }
}

/// Blocks the thread, so that virtual time stands still while it waits.
struct InPlace<T>(T);

impl<T: Read + Unpin> AsyncRead for InPlace<T> {
    fn poll_read(mut self: Pin<&mut Self>, _: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.0.read(buffer.initialize_unfilled()).map(|count| buffer.advance(count)))
    }
}

impl<T: Write + Unpin> AsyncWrite for InPlace<T> {
    fn poll_write(mut self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(self.0.write_all(bytes).map(|()| bytes.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.0.flush())
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
