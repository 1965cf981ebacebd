//! How long a message takes to cross a link, and whether it does.
//!
//! A cut link holds messages and reports nothing, as TCP does while it retransmits. Whoever waits
//! gives up by its own timeout; what has not been given up arrives when the link is healed.

use std::time::Duration;

use tercet_host::Instant;
use tercet_host::net::CallError;

use super::{Injector, Peer, Table, Way};

/// A message that will never arrive, with the ids of the faults that its link had.
pub(super) struct Lost(Vec<u64>);

impl Injector {
    /// Returns when a message that was sent at `sent_at` arrives, or would have.
    pub(super) async fn cross(&self, peer: &Peer, way: Way, bytes: usize, sent_at: Instant) -> Result<(), Lost> {
        let slowness = self.table.read(|table| table.slowness(peer, way));
        if !slowness.ids.is_empty() {
            slowness.ids.iter().for_each(|&id| self.hit(id));
            let healed = |table: &Table| !slowness.ids.iter().all(|&id| table.holds(id));
            let jitter = Duration::from_millis(self.rng.random_below(slowness.jitter_ms + 1));
            self.wait_until(sent_at + slowness.latency + jitter, healed).await;
            if let Some(rate) = slowness.rate {
                let turn = self.turns.lock().entry((peer.clone(), way)).or_default().clone();
                let _turn = turn.lock().await;
                let takes = Duration::from_secs_f64(bytes as f64 / rate.max(1) as f64);
                self.wait_until(Instant::now() + takes, healed).await;
            }
        }
        self.table.read(|table| table.cuts(peer, way)).into_iter().for_each(|id| self.hit(id));
        self.table.wait_for(|table| !table.frozen && table.cuts(peer, way).is_empty()).await;
        let is_lost = slowness.loss_percents.iter().any(|&percent| self.rng.random_below(100) < percent);
        if is_lost { Err(Lost(slowness.ids)) } else { Ok(()) }
    }

    /// Nobody tells a caller of a loss. It waits until it gives up, or until the link is healed.
    pub(super) async fn unanswered(&self, Lost(ids): Lost) -> CallError {
        self.table.wait_for(|table| !ids.iter().all(|&id| table.holds(id))).await;
        CallError::Unreachable("a message was lost".to_owned())
    }

    /// When a message that is ready now can leave.
    ///
    /// Disk calls cannot take virtual time, and live they would hold up the node's main thread. So a
    /// slow write returns at once, and it is what the node says afterwards that waits for it.
    pub(super) fn departure(&self) -> Instant {
        self.table.read(|table| self.departure_under(table))
    }

    fn departure_under(&self, table: &Table) -> Instant {
        let written_at = self.written_at.lock();
        written_at.iter().filter(|&(&id, _)| table.holds(id)).map(|(_, &at)| at).fold(Instant::now(), Instant::max)
    }

    /// Waits for a [`Injector::departure`], and returns when the message really left.
    pub(super) async fn depart(&self, mut at: Instant) -> Instant {
        while at > Instant::now() {
            // Healing one slow fault leaves only the wait that the others call for.
            self.wait_until(at, |table| self.departure_under(table) < at).await;
            at = at.min(self.departure());
        }
        at
    }

    async fn wait_until(&self, deadline: Instant, healed: impl Fn(&Table) -> bool) {
        if deadline > Instant::now() {
            let _ = tokio::time::timeout_at(deadline, self.table.wait_for(healed)).await;
        }
    }
}
