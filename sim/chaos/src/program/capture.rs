//! The start and the end of what a program prints.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tercet_settings::HIDDEN;
use tercet_text::{printable, units};

const START_BYTES: usize = 16 << 10;
const END_BYTES: usize = 48 << 10;
/// Beyond this it is read more slowly, or a flood would take the cores from the brokers.
const FLOOD_BYTES: u64 = 64 << 20;
const FLOOD_PAUSE: Duration = Duration::from_millis(5);
/// A shorter one would be found inside other words.
const PASSWORD_BYTES_MIN: usize = 4;
const LAST_LINES: usize = 5;
const LINE_CHARS_MAX: usize = 200;

pub struct Capture(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    start: Vec<u8>,
    end: VecDeque<u8>,
    left_out: u64,
    password: Option<String>,
}

impl Capture {
    /// `password` is kept out of the text, which goes into reports.
    pub(super) fn hiding(password: Option<&String>) -> Self {
        let password = password.filter(|it| it.len() >= PASSWORD_BYTES_MIN).cloned();
        Self(Arc::new(Mutex::new(Kept { password, ..Kept::default() })))
    }

    pub(super) fn follow(&self, mut pipe: io::PipeReader) -> io::Result<()> {
        let kept = self.0.clone();
        let read = move || {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                if kept.lock().add(&buffer[..count]) > FLOOD_BYTES {
                    std::thread::sleep(FLOOD_PAUSE);
                }
            }
        };
        std::thread::Builder::new().spawn(read).map(drop)
    }

    /// Whether nothing can write to it any more.
    pub fn is_complete(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    pub fn is_flood(&self) -> bool {
        self.0.lock().left_out > FLOOD_BYTES
    }

    /// With no control character but line ends and tabs.
    pub fn text(&self) -> String {
        let Kept { start, end, left_out, password } = &*self.0.lock();
        let gap = if *left_out > 0 { format!("\n[{} left out]\n", units::size(*left_out)) } else { String::new() };
        let bytes = Vec::from_iter(start.iter().chain(gap.as_bytes()).chain(end).copied());
        let safe = |line: &str| Vec::from_iter(line.split('\t').map(printable)).join("\t") + "\n";
        let text = String::from_utf8_lossy(&bytes);
        password.as_ref().map_or(text.clone(), |it| text.replace(it, HIDDEN).into()).lines().map(safe).collect()
    }

    /// The frames of a stack trace are left out, since they would hide the message.
    pub fn last_lines(&self) -> Vec<String> {
        let text = self.text();
        let lines =
            text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('\t') && !line.starts_with("  "));
        let cut = |line: &str| line.replace('\t', " ").chars().take(LINE_CHARS_MAX).collect();
        let mut last = Vec::from_iter(lines.rev().take(LAST_LINES).map(cut));
        last.reverse();
        last
    }
}

impl Kept {
    /// Returns how many bytes have been left out.
    fn add(&mut self, bytes: &[u8]) -> u64 {
        let (start, end) = bytes.split_at(bytes.len().min(START_BYTES - self.start.len()));
        self.start.extend(start);
        self.end.extend(end);
        let excess = self.end.len().saturating_sub(END_BYTES);
        self.end.drain(..excess);
        self.left_out += excess as u64;
        self.left_out
    }
}
