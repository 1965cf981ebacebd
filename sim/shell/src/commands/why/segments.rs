//! The segments of a partition: the leader's in full, and of other replicas only what differs.

use tercet_api::ReplicaReasons;
use tercet_ids::BrokerId;
use tercet_proto::logs::{Reasons, SegmentReason};
use tercet_text::{counted, units};

use super::Page;
use crate::commands::text::{BEHIND, FAINT, Line, PLAIN, brokers, hanging};

/// A run of more segments than this, all kept for one reason, is shown by its ends.
const RUN_MAX: usize = 3;
/// How many runs are shown at each end of a log.
const END_RUNS_MAX: usize = 5;

/// Replicas whose segments are the same, and stay for the same reasons.
pub(super) struct Copy<'a> {
    pub brokers: Vec<BrokerId>,
    /// Those of the first.
    pub reasons: &'a Reasons,
}

enum Row<'a> {
    One(&'a SegmentReason),
    Folded(Vec<&'a SegmentReason>),
}

pub(super) fn copies(replicas: &[ReplicaReasons]) -> Vec<Copy<'_>> {
    let mut copies: Vec<Copy> = Vec::new();
    for ReplicaReasons { broker, reasons } in replicas {
        let equal = |copy: &&mut Copy| {
            let (ours, theirs) = (&reasons.segments, &copy.reasons.segments);
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| same(a, b))
        };
        match copies.iter_mut().find(equal) {
            Some(copy) => copy.brokers.push(*broker),
            None => copies.push(Copy { brokers: vec![*broker], reasons }),
        }
    }
    copies
}

pub(super) fn sections(copies: &[Copy], page: Page) -> Vec<Line> {
    let Some((first, others)) = copies.split_first() else { return Vec::new() };
    let reference = &first.reasons.segments;
    let mut lines = Vec::from(Page::title(format!("Segments on {}", brokers(&first.brokers))));
    lines.extend(draw(&reference.iter().collect::<Vec<_>>(), page));
    for Copy { brokers: ids, reasons } in others {
        lines.extend(Page::title(format!("Segments on {}, where they differ", brokers(ids))));
        let differs = |own: &&SegmentReason| find(reference, own).is_none_or(|theirs| !same(own, theirs));
        lines.extend(draw(&reasons.segments.iter().filter(differs).collect::<Vec<_>>(), page));
        let lacked: Vec<_> = reference.iter().filter(|theirs| find(&reasons.segments, theirs).is_none()).collect();
        let text = match lacked[..] {
            [] => continue,
            [only] => format!("There is no segment {}.", only.base_offset),
            [from, .., to] => {
                format!("{} segments from {} to {} are not there.", lacked.len(), from.base_offset, to.base_offset)
            }
        };
        lines.extend(page.paragraph("    ", BEHIND, &text));
    }
    lines
}

/// Whether two texts give one reason, whatever their numbers.
pub(super) fn alike(a: &str, b: &str) -> bool {
    fn wording(text: &str) -> impl Iterator<Item = &str> {
        const UNITS: [&str; 11] = ["byte", "KiB", "MiB", "GiB", "TiB", "m", "second", "minute", "hour", "day", "year"];
        let words = text.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
        let stems = words.map(|word| word.trim_matches(|c: char| c.is_ascii_punctuation()).trim_end_matches('s'));
        stems.filter(|stem| !UNITS.contains(stem))
    }
    wording(a).eq(wording(b))
}

fn same(a: &SegmentReason, b: &SegmentReason) -> bool {
    (a.base_offset, a.bytes, a.goes_now) == (b.base_offset, b.bytes, b.goes_now) && alike(&a.text, &b.text)
}

fn find<'a>(among: &'a [SegmentReason], like: &SegmentReason) -> Option<&'a SegmentReason> {
    among.binary_search_by_key(&like.base_offset, |segment| segment.base_offset).ok().map(|at| &among[at])
}

fn fold<'a>(segments: &[&'a SegmentReason]) -> Vec<Row<'a>> {
    let runs: Vec<_> = segments.chunk_by(|a, b| a.goes_now == b.goes_now && alike(&a.text, &b.text)).collect();
    let rows = |run: &&[&'a SegmentReason]| match run {
        [first, middle @ .., last] if run.len() > RUN_MAX => {
            vec![Row::One(first), Row::Folded(middle.to_vec()), Row::One(last)]
        }
        _ => run.iter().map(|segment| Row::One(segment)).collect(),
    };
    if runs.len() <= 2 * END_RUNS_MAX + 1 {
        return runs.iter().flat_map(rows).collect();
    }
    let (head, rest) = runs.split_at(END_RUNS_MAX);
    let (middle, tail) = rest.split_at(rest.len() - END_RUNS_MAX);
    head.iter().flat_map(rows).chain([Row::Folded(middle.concat())]).chain(tail.iter().flat_map(rows)).collect()
}

fn draw(segments: &[&SegmentReason], page: Page) -> Vec<Line> {
    let width = segments.last().map_or(0, |last| last.base_offset.to_string().len()).max(3);
    let lead = |offset: &str, bytes| Line::new(PLAIN, format!("    {offset:>width$}  {:>7}  ", units::size(bytes)));
    let rows = if page.all { segments.iter().map(|segment| Row::One(segment)).collect() } else { fold(segments) };
    let lines = |row| match row {
        Row::One(SegmentReason { base_offset, bytes, goes_now, text }) => {
            hanging(lead(&base_offset.to_string(), *bytes), if *goes_now { BEHIND } else { PLAIN }, text, page.columns)
        }
        Row::Folded(folded) => {
            let text = format!("{}, which --all lists", counted(folded.len() as u64, "more segment"));
            hanging(lead("...", folded.iter().map(|segment| segment.bytes).sum()), FAINT, &text, page.columns)
        }
    };
    rows.into_iter().flat_map(lines).collect()
}
