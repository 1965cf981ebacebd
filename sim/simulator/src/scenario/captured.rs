//! A console that keeps both streams, in the order in which they were written.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};

use parking_lot::Mutex;
use regex_lite::Regex;
use tercet_admin::{Console, Input, Output};
use tokio::io::AsyncWrite;

#[derive(Clone, Default)]
pub struct CapturedOutput(Arc<Mutex<Streams>>);

#[derive(Default)]
struct Streams {
    stdout: Vec<u8>,
    both: Vec<u8>,
}

struct Head {
    captured: CapturedOutput,
    is_stdout: bool,
}

impl CapturedOutput {
    /// Its standard input is empty.
    pub fn console(&self) -> Console {
        let output = |is_stdout| Output::new(Head { captured: self.clone(), is_stdout });
        Console { stdin: Input::empty(), stdout: output(true), stderr: output(false) }
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().stdout).into_owned()
    }

    /// Both streams, which the tape then forgets.
    pub fn take(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut *self.0.lock()).both).into_owned()
    }

    pub fn both(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().both).into_owned()
    }
}

static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new("\x1b\\[[0-9;]*m").expect("the pattern is fixed"));

pub(super) fn without_colour(text: &str) -> String {
    if text.contains('\x1b') { COLOUR.replace_all(text, "").into_owned() } else { text.to_owned() }
}

/// Escapes what a terminal would obey, since a scenario can print anything. Colours may stay.
pub(super) fn harmless(text: &str, keep_colour: bool) -> String {
    let colours: Vec<usize> = if keep_colour { COLOUR.find_iter(text).map(|it| it.start()).collect() } else { vec![] };
    let mut safe = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        let is_safe = !character.is_control() || "\n\t".contains(character) || colours.binary_search(&at).is_ok();
        if is_safe { safe.push(character) } else { safe.extend(character.escape_default()) }
    }
    safe
}

impl AsyncWrite for Head {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let mut tracks = self.captured.0.lock();
        tracks.both.extend_from_slice(bytes);
        if self.is_stdout {
            tracks.stdout.extend_from_slice(bytes);
        }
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

    #[test]
    fn only_colours_reach_the_screen() {
        let text = "\x1b[31ma\x1b[0m\t\x1b[2J\x07\n";
        assert_eq!(harmless(text, true), "\x1b[31ma\x1b[0m\t\\u{1b}[2J\\u{7}\n");
        assert!(!harmless(text, false).contains('\x1b'));
        assert_eq!(without_colour(text), "a\t\x1b[2J\x07\n");
    }
}
