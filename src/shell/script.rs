//! The lines to run, when they come from a file or a pipe.

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use parking_lot::Mutex;
use tercet_host::Host;
use tercet_shell::terminal::{self, LINE_BYTES_MAX};
use tercet_text::Undecodable;

pub struct Script(Arc<Mutex<Source>>);

struct Source {
    text: Box<dyn BufRead + Send>,
    lines_read: usize,
}

impl Script {
    pub fn of_standard_input() -> Self {
        let text = Box::new(tercet_text::decode_stream(io::stdin()));
        Self(Arc::new(Mutex::new(Source { text, lines_read: 0 })))
    }

    /// The next line that is not blank or a comment, with those that continue it.
    pub async fn next_line(&self, host: &Host) -> io::Result<Option<String>> {
        let source = self.0.clone();
        host.unblock(move || source.lock().next_line()).await
    }
}

impl Source {
    fn next_line(&mut self) -> io::Result<Option<String>> {
        let mut line = String::new();
        loop {
            let read = (&mut self.text).take(LINE_BYTES_MAX as u64 + 1).read_line(&mut line)?;
            self.lines_read += 1;
            if line.len() > LINE_BYTES_MAX {
                return Err(io::Error::other(format!("one is longer than {} KiB; split it", LINE_BYTES_MAX >> 10)));
            }
            if matches!(line.trim_start().chars().next(), None | Some('#')) {
                line.clear();
            }
            if read == 0 || !(line.is_empty() || terminal::is_unfinished(line.trim_end_matches(['\r', '\n']))) {
                break;
            }
        }
        if terminal::has_in_a_word(&line, char::REPLACEMENT_CHARACTER) {
            let error = Undecodable { line: self.lines_read };
            return Err(io::Error::other(format!("line {}: {error}", error.line)));
        }
        Ok(Some(line).filter(|line| !line.is_empty()))
    }
}
