//! The branches that an input takes, as LLVM counts them in the build of `tests/fuzz/run`. Other builds count none.

#![allow(unsafe_code)]

use std::sync::OnceLock;

/// The address of the first counter, and how many there are.
static COUNTERS: OnceLock<(usize, usize)> = OnceLock::new();

/// Instrumented code calls this before `main`.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_cov_8bit_counters_init(start: *mut u8, end: *mut u8) {
    let _ = COUNTERS.set((start.expose_provenance(), end.addr() - start.addr()));
}

#[derive(Default)]
pub struct Coverage {
    counts: Vec<u8>,
    /// For each branch, a bit for each power of two that its count has reached in one run.
    seen: Vec<u8>,
}

impl Coverage {
    /// What `work` returns, and whether it took a new branch, or an old one a new number of times.
    pub fn watch<T>(&mut self, work: impl FnOnce() -> T) -> (T, bool) {
        let Some(&(address, length)) = COUNTERS.get() else { return (work(), false) };
        let counters = std::ptr::with_exposed_provenance_mut::<u8>(address);
        self.counts.resize(length, 0);
        self.seen.resize(length, 0);
        // SAFETY: the counters are static bytes that no reference points to, and the run has one thread.
        unsafe { counters.write_bytes(0, length) };
        let result = work();
        // SAFETY: as above, and `counts` is as long as they are.
        unsafe { counters.copy_to_nonoverlapping(self.counts.as_mut_ptr(), length) };
        let mut is_new = false;
        let blocks = self.counts.chunks(256).zip(self.seen.chunks_mut(256));
        for (counts, seen) in blocks.filter(|(counts, _)| **counts != [0; 256]) {
            for (count, seen) in counts.iter().zip(seen) {
                let bit = count.checked_ilog2().map_or(0, |power| 1 << power);
                is_new |= *seen & bit != bit;
                *seen |= bit;
            }
        }
        (result, is_new)
    }

    pub fn branches(&self) -> usize {
        self.seen.iter().filter(|&&seen| seen != 0).count()
    }
}
