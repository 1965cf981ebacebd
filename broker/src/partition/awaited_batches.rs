//! The batches whose producers still wait. Followers get these without a read of the file.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use tercet_ids::{LeaderEpoch, Offset};

use super::ReadLimit;

/// A follower stores each piece with a system call of its own, so smaller batches are better read together.
const PIECE_BYTES_MIN: usize = 32 << 10;
const BATCHES_MAX: usize = 16;

#[derive(Debug)]
pub(super) struct AwaitedBatch {
    /// The log cannot have been cut while this replica has led.
    pub leader_since: LeaderEpoch,
    pub base_offset: Offset,
    pub last_offset: Offset,
    pub bytes: Bytes,
}

/// The latest, in the order of the log. Each is freed when its producer is answered.
#[derive(Default)]
pub(super) struct AwaitedBatches(VecDeque<Weak<AwaitedBatch>>);

impl AwaitedBatches {
    pub fn add(&mut self, batch: &Arc<AwaitedBatch>) {
        self.0.retain(|it| it.upgrade().is_some_and(|it| it.bytes.len() >= PIECE_BYTES_MIN));
        if self.0.len() == BATCHES_MAX {
            self.0.pop_front();
        }
        self.0.push_back(Arc::downgrade(batch));
    }

    /// Those that follow each other from `offset`, and fit.
    pub fn run_from(&self, leader_since: LeaderEpoch, mut offset: Offset, limit: ReadLimit) -> Vec<Bytes> {
        let (mut found, mut bytes) = (Vec::new(), 0);
        for batch in self.0.iter().filter_map(Weak::upgrade).filter(|it| it.leader_since == leader_since) {
            if batch.base_offset == offset {
                bytes += batch.bytes.len();
                if bytes > limit.max_bytes && !(limit.at_least_one && found.is_empty()) {
                    break;
                }
                offset = batch.last_offset.next();
                found.push(batch.bytes.clone());
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_follower_gets_a_run_with_no_gap_that_fits_its_limit() {
        const LARGE: usize = PIECE_BYTES_MIN;
        let batch = |(offset, size)| {
            let (base_offset, last_offset) = (Offset(offset), Offset(offset + 9));
            Arc::new(AwaitedBatch {
                leader_since: LeaderEpoch(1),
                base_offset,
                last_offset,
                bytes: vec![0; size].into(),
            })
        };
        let mut waiting = Vec::from([(0, LARGE), (10, LARGE + 1), (20, 5), (30, LARGE + 2), (40, 6)].map(batch));
        let mut batches = AwaitedBatches::default();
        waiting.iter().for_each(|it| batches.add(it));
        let sizes = |epoch, offset, max_bytes, at_least_one| {
            let found = batches.run_from(LeaderEpoch(epoch), Offset(offset), ReadLimit { max_bytes, at_least_one });
            Vec::from_iter(found.iter().map(Bytes::len))
        };
        assert_eq!(sizes(1, 0, usize::MAX, false), [LARGE, LARGE + 1]);
        assert_eq!(sizes(1, 30, usize::MAX, false), [LARGE + 2, 6]);
        assert_eq!((sizes(1, 0, 2 * LARGE, false), sizes(1, 0, 1, true)), (vec![LARGE], vec![LARGE]));
        waiting.remove(1);
        for (epoch, offset, max_bytes) in [(1, 0, 1), (1, 5, usize::MAX), (1, 10, usize::MAX), (2, 0, usize::MAX)] {
            assert_eq!(sizes(epoch, offset, max_bytes, false), [0; 0]);
        }
    }
}
