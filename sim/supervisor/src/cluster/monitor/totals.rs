//! Sums over the whole cluster, including what is too much to draw.

use serde::Serialize;

use super::groups::AllGroups;
use super::partitions::Partition;

#[derive(PartialEq, Serialize)]
pub(super) struct Totals {
    follower_lag: Sum,
    group_lag: Sum,
    pub bytes: u64,
    under_replicated: usize,
    cleaned: u64,
}

/// Of parts that may be unknown.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub(super) struct Sum {
    pub known: i64,
    pub is_partial: bool,
}

impl Sum {
    pub fn add(&mut self, part: Option<i64>) {
        self.known += part.unwrap_or(0);
        self.is_partial |= part.is_none();
    }
}

impl Totals {
    pub fn of(partitions: &[Partition], groups: &AllGroups, cleaned: u64) -> Self {
        let mut follower_lag = Sum::default();
        partitions.iter().flat_map(Partition::follower_lags).for_each(|lag| follower_lag.add(lag));
        Self {
            follower_lag,
            group_lag: groups.lag,
            bytes: partitions.iter().map(Partition::bytes).sum(),
            under_replicated: partitions.iter().filter(|it| it.under_replicated).count(),
            cleaned,
        }
    }
}
