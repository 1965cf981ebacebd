//! One replica, in a box.

use anstyle::Style;
use tercet_api::{NodeState, PartitionReplicas, Replica};
use tercet_ids::Offset;
use tercet_text::units;

use super::rows::{Holding, Row, Rows, Slot};
use crate::commands::text::{BAD, BEHIND, FAINT, GOOD, LEADING, Line, PLAIN, STRONG};

pub(super) const GAP: &str = " ";
/// The border and its margin, on both sides.
const EDGES: usize = 4;
const SIZE_WIDTH: usize = 7;
const BAR_WIDTH_MIN: usize = 6;
/// Room for the longest title.
const INNER_WIDTH_MIN: usize = 22;
const INNER_WIDTH_MAX: usize = 36;

pub(super) struct Glyphs {
    top: [char; 2],
    middle: [char; 2],
    bottom: [char; 2],
    across: &'static str,
    down: char,
    held: &'static str,
    lacking: &'static str,
    skipped: &'static str,
}

pub(super) const UNICODE: Glyphs = Glyphs {
    top: ['╭', '╮'],
    middle: ['├', '┤'],
    bottom: ['╰', '╯'],
    across: "─",
    down: '│',
    // Not the full block, which would fuse one row's bar with the next.
    held: "▇",
    lacking: "·",
    skipped: "⋮",
};

pub(super) const ASCII: Glyphs = Glyphs {
    top: ['+', '+'],
    middle: ['+', '+'],
    bottom: ['+', '+'],
    across: "-",
    down: '|',
    held: "#",
    lacking: ".",
    skipped: ":",
};

/// The measures that all cards of one partition share.
pub(super) struct Frame<'a> {
    partition: &'a PartitionReplicas,
    rows: &'a Rows,
    glyphs: &'a Glyphs,
    offset_width: usize,
    inner_width: usize,
    pub cards_across: usize,
}

impl<'a> Frame<'a> {
    pub(super) fn fitting(
        columns: usize,
        partition: &'a PartitionReplicas,
        rows: &'a Rows,
        glyphs: &'a Glyphs,
    ) -> Self {
        let digits = |offset: Offset| offset.to_string().len();
        let segments = partition.replicas.iter().filter_map(|replica| replica.segments.last());
        let offset_width = segments.map(|segment| digits(segment.base_offset)).max().unwrap_or(1);
        let ends = partition.replicas.iter().filter_map(|replica| replica.log_end);
        let widest_fact = "high watermark ".len() + ends.map(digits).max().unwrap_or(1);
        let needed = INNER_WIDTH_MIN.max(offset_width + BAR_WIDTH_MIN + SIZE_WIDTH + 2).max(widest_fact);

        let room = columns + GAP.len();
        let cards_across = (room / (needed + EDGES + GAP.len())).min(partition.replicas.len()).max(1);
        let inner_width = (room / cards_across).saturating_sub(EDGES + GAP.len()).min(INNER_WIDTH_MAX).max(needed);
        Self { partition, rows, glyphs, offset_width, inner_width, cards_across }
    }

    pub(super) fn card(&self, replica: &Replica) -> Vec<Line> {
        let (role, colour) = self.role(replica);
        let border = if colour == GOOD || colour == LEADING { FAINT } else { colour };
        let Glyphs { top, middle, bottom, across, down, .. } = self.glyphs;
        let rule = |[left, right]: &[char; 2]| {
            Line::new(border, format!("{left}{}{right}", across.repeat(self.inner_width + 2)))
        };
        let boxed = |line: Line| {
            Line::new(border, down).then(PLAIN, " ").join(line.padded_to(self.inner_width + 1)).then(border, down)
        };

        let title =
            self.spread(Line::new(STRONG, format!("broker-{}", replica.broker)), Line::new(colour.bold(), role));
        let mut lines = vec![rule(top), boxed(title), rule(middle)];
        lines.extend(self.rows.rows.iter().map(|row| match row {
            Row::Segment(slot) => boxed(self.segment(replica, slot, colour)),
            Row::Skipped(count) => {
                boxed(Line::new(FAINT, format!("{:>1$} {count} more", self.glyphs.skipped, self.offset_width)))
            }
        }));
        lines.push(rule(middle));
        lines.extend(self.facts(replica).into_iter().map(boxed));
        lines.push(rule(bottom));
        lines
    }

    fn role(&self, replica: &Replica) -> (&'static str, Style) {
        match replica.broker_state {
            NodeState::Down => ("down", BAD),
            NodeState::Paused => ("paused", BAD),
            NodeState::Unresponsive => ("not answering", BAD),
            NodeState::Starting => ("starting", BEHIND),
            _ if replica.failure.is_some() => ("failed", BAD),
            _ if self.partition.leader == Some(replica.broker) => ("leader", LEADING),
            _ if self.partition.isr.contains(&replica.broker) => ("in ISR", GOOD),
            _ => ("out of ISR", BEHIND),
        }
    }

    fn segment(&self, replica: &Replica, slot: &Slot, colour: Style) -> Line {
        let bytes = slot.bytes(replica).unwrap_or(0);
        let (offset_style, size) = match slot.holding(replica) {
            Holding::Nothing => return Line::default(),
            Holding::Whole => (PLAIN, Line::new(FAINT, units::size(bytes))),
            Holding::Short => (PLAIN, Line::new(BEHIND, units::size(bytes))),
            Holding::Missing => (FAINT, Line::new(BAD, "missing")),
        };
        let bar_width = self.inner_width - self.offset_width - SIZE_WIDTH - 2;
        let cells = |bytes: u64| {
            let exact = bytes as f64 / self.rows.scale_bytes as f64 * bar_width as f64;
            (exact.round() as usize).max(usize::from(bytes > 0))
        };
        let expected = slot.expected_bytes.unwrap_or(0);
        // However little is lacking, one cell shows it.
        let held = if bytes < expected { cells(bytes).min(cells(expected) - 1) } else { cells(bytes) };
        let bar = Line::new(offset_style, format!("{:>1$} ", slot.base_offset, self.offset_width))
            .then(colour, self.glyphs.held.repeat(held))
            .then(BAD, self.glyphs.lacking.repeat(cells(expected).saturating_sub(held)));
        self.spread(bar, size)
    }

    fn facts(&self, replica: &Replica) -> Vec<Line> {
        let offset = |offset: Option<Offset>| offset.map_or_else(|| Line::new(FAINT, "?"), |at| Line::new(PLAIN, at));
        let leads = self.partition.leader == Some(replica.broker);
        let stalled = if replica.stalled && !leads { Line::new(BAD.bold(), "stalled  ") } else { Line::default() };
        let lag = match replica.lag {
            None => Line::new(FAINT, "?"),
            Some(_) if leads => Line::new(FAINT, "-"),
            Some(0) => Line::new(GOOD, 0),
            Some(lag) => Line::new(BEHIND.bold(), lag),
        };
        let mut facts = vec![("log end", offset(replica.log_end)), ("high watermark", offset(replica.high_watermark))];
        // Without an open transaction it would only repeat the high watermark.
        if self.partition.replicas.iter().any(|replica| replica.last_stable_offset < replica.high_watermark) {
            facts.push(("last stable", offset(replica.last_stable_offset)));
        }
        facts.push(("lag", stalled.join(lag)));
        facts.into_iter().map(|(name, value)| self.spread(Line::new(FAINT, name), value)).collect()
    }

    /// One at each side of the card.
    fn spread(&self, left: Line, right: Line) -> Line {
        left.padded_to(self.inner_width.saturating_sub(right.width())).join(right)
    }
}
