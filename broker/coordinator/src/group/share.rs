//! What only a share group is asked. A group never becomes one, or ceases to be one, except by being deleted.

use std::collections::BTreeSet;

use tercet_ids::Uuid;

use super::Group;
use crate::modern::{Heard, Partitions, Refusal};
use crate::runtime::Now;
use crate::share::{Heartbeat, Initialization, Share};

impl Group {
    /// Whoever is given an [`Initialization`] must then call [`Group::finish_state_change`].
    pub fn share_heartbeat(
        &mut self,
        heartbeat: Heartbeat<'_>,
        now: Now,
    ) -> Result<(Heard, Option<Initialization>), Refusal> {
        self.require_share(heartbeat.epoch == 0, heartbeat.epoch < 0)?;
        self.share.attempt(now, |group| group.heartbeat(heartbeat, now))
    }

    /// The first step of giving partitions other start offsets.
    pub fn begin_share_reset(&mut self, partitions: Partitions, now: Now) -> Result<Initialization, Refusal> {
        self.require_share(true, false)?;
        self.share.begin_reset(partitions, now)
    }

    /// The first step of deleting the states of some topics, or of all. Returns their partitions.
    pub fn begin_share_deletion(&mut self, topics: Option<&BTreeSet<Uuid>>, now: Now) -> Result<Partitions, Refusal> {
        self.require_share(false, true)?;
        self.share.begin_deleting(topics, now)
    }

    pub fn finish_state_change(&mut self, initialized: &Partitions, deleted: &BTreeSet<Uuid>) {
        self.share.finish_state_change(initialized, deleted);
    }

    fn require_share(&self, may_be_new: bool, is_brief: bool) -> Result<(), Refusal> {
        let is_allowed = self.is_share() || may_be_new && !self.is_known();
        if is_allowed { Ok(()) } else { Err(Refusal::no_group::<Share>(&self.id, self.is_known(), is_brief)) }
    }
}
