//! What the cleaner knows of a log that Kafka's files have no room for.
//!
//! The file is laid out as a checkpoint: version 0, a count, and lines of a word and three numbers. It is
//! never synced, since without it tombstones only stay longer and a pass waits for the dirty ratio.

use super::horizon::{Era, Horizon, Horizons, Origin, Tombstones};
use crate::text;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Memory {
    /// The last pass stopped short of what it could have cleaned.
    pub unfinished: bool,
    /// Those that the last pass kept.
    pub tombstones: Option<Tombstones>,
    pub horizons: Horizons,
}

impl Memory {
    pub fn parse(content: &[u8]) -> Option<Self> {
        let lines = text::parse_checkpoint(content, |[word, a, b, c]| {
            Some((word.to_owned(), a.parse::<i64>().ok()?, b.parse::<i64>().ok()?, c.parse::<i64>().ok()?))
        });
        let mut memory = Self::default();
        // A number that was cut short still parses.
        for (word, a, b, c) in lines.ok().filter(|_| content.ends_with(b"\n"))? {
            match word.as_str() {
                "own" => memory.horizons.add(Era { horizons_ms: a..=b, origin: Origin::Own { retention_ms: c } }),
                "found" => memory.horizons.add(Era { horizons_ms: a..=b, origin: Origin::Found { pass_ms: c } }),
                "tombstones" => {
                    let first_to_go = Horizon { at_ms: b, set_ms: c };
                    memory.tombstones = Some(Tombstones { count: a.try_into().ok()?, first_to_go });
                }
                "unfinished" => memory.unfinished = true,
                _ => return None,
            }
        }
        Some(memory)
    }

    /// `None` if nothing is worth a file.
    pub fn to_text(&self) -> Option<String> {
        if !self.unfinished && self.tombstones.is_none() {
            return None;
        }
        let mut lines = Vec::from_iter(self.horizons.0.iter().map(|era| {
            let (first, last) = (era.horizons_ms.start(), era.horizons_ms.end());
            match era.origin {
                Origin::Own { retention_ms } => format!("own {first} {last} {retention_ms}"),
                Origin::Found { pass_ms } => format!("found {first} {last} {pass_ms}"),
            }
        }));
        if let Some(Tombstones { count, first_to_go: Horizon { at_ms, set_ms } }) = self.tombstones {
            lines.push(format!("tombstones {count} {at_ms} {set_ms}"));
        }
        lines.extend(self.unfinished.then(|| "unfinished 0 0 0".to_owned()));
        Some(text::format_checkpoint(lines.iter()))
    }
}
