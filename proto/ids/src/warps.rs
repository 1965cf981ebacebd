use serde::{Deserialize, Serialize};

/// Every time the cluster's data was aged, oldest first.
///
/// A warp moves no clock and rewrites no timestamp. It makes whatever was stamped up to that instant
/// count as older, so live clients and the records they write next notice nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Warps(pub Vec<Warp>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warp {
    pub at_ms: i64,
    pub by_ms: i64,
}

impl Warps {
    /// How much older than it says something stamped at `timestamp` is.
    pub fn since(&self, timestamp: i64) -> i64 {
        self.0.iter().filter(|warp| timestamp <= warp.at_ms).fold(0, |sum, warp| sum.saturating_add(warp.by_ms))
    }

    /// The age of something stamped at `timestamp`; negative if that lies after `now_ms`.
    pub fn age(&self, timestamp: i64, now_ms: i64) -> i64 {
        now_ms.saturating_sub(timestamp).saturating_add(self.since(timestamp))
    }

    /// The time from one stamp to a later one, counting the warps between them.
    pub fn span(&self, from: i64, to: i64) -> i64 {
        self.age(from, to).saturating_sub(self.since(to))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_there_is_aged() {
        let warps = Warps(vec![Warp { at_ms: 100, by_ms: 1000 }, Warp { at_ms: 200, by_ms: 5000 }]);
        assert_eq!([100, 101, 201].map(|stamp| warps.age(stamp, 300)), [6200, 5199, 99]);
        assert_eq!([warps.span(50, 60), warps.span(50, 150)], [10, 1100]);
    }
}
