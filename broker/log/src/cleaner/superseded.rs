//! Which of the mapped records a later one has replaced, so that copying them needs no look-up by key.

use tercet_ids::Offset;

/// Eight MiB of bits.
const OFFSETS_MAX: i64 = 1 << 26;

/// It gives up if the records are too many, or if a producer has put their offsets out of order.
#[derive(Default)]
pub(crate) struct Superseded {
    /// The first and the latest offset noted.
    span: Option<(Offset, Offset)>,
    bits: Vec<u64>,
    has_given_up: bool,
}

impl Superseded {
    #[inline]
    pub fn note(&mut self, offset: Offset, replaced: Option<Offset>) {
        let first = self.span.map_or(offset, |(first, _)| first);
        self.has_given_up |= self.span.is_some_and(|(_, latest)| offset <= latest) || offset - first >= OFFSETS_MAX;
        if self.has_given_up {
            return;
        }
        self.span = Some((first, offset));
        if let Some(bit) = replaced.map(|replaced| (replaced - first) as usize) {
            if self.bits.len() <= bit / 64 {
                self.bits.resize(bit / 64 + 1, 0);
            }
            self.bits[bit / 64] |= 1 << (bit % 64);
        }
    }

    /// `None` if only the map can tell.
    #[inline]
    pub fn holds(&self, offset: Offset) -> Option<bool> {
        let (first, _) =
            self.span.filter(|&(first, latest)| !self.has_given_up && (first..=latest).contains(&offset))?;
        let bit = (offset - first) as usize;
        Some(self.bits.get(bit / 64).is_some_and(|word| word >> (bit % 64) & 1 == 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_answers_for_what_it_noted_until_an_offset_repeats() {
        let mut superseded = Superseded::default();
        for (offset, replaced) in [(10, None), (90, None), (91, Some(90)), (300, None)] {
            superseded.note(Offset(offset), replaced.map(Offset));
        }
        let answers = [9, 10, 90, 91, 300, 301].map(|offset| superseded.holds(Offset(offset)));
        assert_eq!(answers, [None, Some(false), Some(true), Some(false), Some(false), None]);
        superseded.note(Offset(300), None);
        assert_eq!(superseded.holds(Offset(90)), None);
    }
}
