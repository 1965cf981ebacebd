//! The one rule for a lost write, whoever reports the write and the log.

use std::collections::BTreeMap;
use std::ops::Range;

use tercet_ids::Offset;

/// Who wrote the offsets that a log has. To a journal the writer `W` is a leader epoch, and to a client one record.
pub(crate) struct Kept<W> {
    /// A log only ever loses the end of what a writer wrote.
    pub by_writer: BTreeMap<W, Range<Offset>>,
    /// Offsets that the log once had and now lacks, although nothing removed them on purpose.
    pub missing: Vec<Range<Offset>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The log ends before them, or has another writer's records there.
    Truncated,
    Missing,
}

impl<W: Ord> Kept<W> {
    pub fn nothing() -> Self {
        Self { by_writer: BTreeMap::new(), missing: Vec::new() }
    }

    /// The parts of an acknowledged write that are lost, in order.
    pub fn lost(
        &self,
        writer: &W,
        acknowledged: Range<Offset>,
    ) -> impl Iterator<Item = (Range<Offset>, Cause)> + use<'_, W> {
        let Range { start, end } = acknowledged;
        let kept_to = self.by_writer.get(writer).map_or(start, |kept| kept.end.max(start).min(end));
        let missing = self.missing.iter().map(move |gap| (gap.start.max(start)..gap.end.min(kept_to), Cause::Missing));
        missing.chain([(kept_to..end, Cause::Truncated)]).filter(|(offsets, _)| !offsets.is_empty())
    }
}
