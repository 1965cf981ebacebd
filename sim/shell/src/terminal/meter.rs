//! What happens to a line's output on its way: it is counted, and made harmless for a screen.

use std::sync::Arc;

use tercet_admin::{Output, OutputError};
use tercet_host::sync::Watch;

use super::{OUTPUT_BYTES_MAX, PIPED_BYTES_MAX};

#[derive(Clone, Default)]
pub(super) struct Meter(Arc<Watch<Reading>>);

#[derive(Default)]
struct Reading {
    shown: usize,
    piped: usize,
    is_mid_line: bool,
}

impl Meter {
    /// For the streams that the line was given.
    pub(super) fn showing(&self, output: &Output) -> Output {
        let meter = self.0.clone();
        output.clone().filtered(move |mut bytes| {
            meter.update(|reading| {
                let room = OUTPUT_BYTES_MAX.checked_sub(reading.shown).ok_or(OutputError::Closed)?;
                reading.shown += bytes.len();
                bytes.truncate(room);
                if let Some(&last) = bytes.last() {
                    reading.is_mid_line = last != b'\n' && !bytes.starts_with(super::CLEAR_SCREEN.as_bytes());
                }
                Ok(bytes)
            })
        })
    }

    /// For pipes and `/dev/null`. Virtual time stands still while a command computes, so no time limit would end it.
    pub(super) fn piping(&self, output: Output) -> Output {
        let meter = self.0.clone();
        output.filtered(move |bytes| {
            meter.update(|reading| {
                reading.piped += bytes.len();
                if reading.piped > PIPED_BYTES_MAX { Err(OutputError::Closed) } else { Ok(bytes) }
            })
        })
    }

    pub(super) fn is_mid_line(&self) -> bool {
        self.0.read(|reading| reading.is_mid_line)
    }

    /// Which limit has been passed, if any.
    pub(super) fn excess(&self) -> Option<String> {
        self.0.read(Reading::excess)
    }

    pub(super) async fn exceeded(&self) {
        self.0.wait_map(Reading::excess).await;
    }
}

impl Reading {
    fn excess(&self) -> Option<String> {
        if self.shown > OUTPUT_BYTES_MAX {
            let limit = OUTPUT_BYTES_MAX >> 20;
            return Some(format!("the line was ended after {limit} MiB of output; narrow it with head, tail or grep"));
        }
        let limit = PIPED_BYTES_MAX >> 20;
        (self.piped > PIPED_BYTES_MAX).then(|| format!("the line was ended after piping {limit} MiB; ask for less"))
    }
}

/// Clients choose what files and records hold, and a screen would obey the control characters among it.
pub(super) fn harmless(output: &Output) -> Output {
    if !output.is_terminal() {
        return output.clone();
    }
    let shown = |c: char| if c.is_control() && c != '\n' && c != '\t' { '.' } else { c };
    output
        .clone()
        .filtered(move |bytes| Ok(String::from_iter(String::from_utf8_lossy(&bytes).chars().map(shown)).into()))
}
