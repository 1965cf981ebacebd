//! What a share group's coordinator asks of the share coordinators.
//!
//! Each change has three steps: the group stores what it intends, the share coordinators act, and the group stores
//! what they have done. The steps run in a task of their own, so that a client which goes away does not stop them.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::ResponseError;
use tercet_coordinator::group::Group;
use tercet_coordinator::modern::{Heard, Partition, Partitions, Refusal};
use tercet_coordinator::share::Heartbeat;
use tercet_ids::Uuid;
use tercet_proto::pb::{ShareOperation, ShareState};

use super::GroupCoordinator;
use crate::share::call_for;

/// What became of each partition.
pub(crate) type Outcomes = BTreeMap<Partition, Result<(), Refusal>>;

impl GroupCoordinator {
    pub async fn share_heartbeat(&self, id: &str, heartbeat: Heartbeat<'_>) -> Result<Heard, Refusal> {
        let (heard, initialization) = self.ask(id, |group, now| group.share_heartbeat(heartbeat, now)).await??;
        if let Some(asked) = initialization {
            let state = ShareState { state_epoch: asked.state_epoch, start_offset: -1, ..ShareState::default() };
            drop(self.change_states(
                id,
                ShareOperation::Create,
                asked.partitions.into_iter().map(|it| (it, state.clone())).collect(),
            ));
        }
        Ok(heard)
    }

    pub async fn reset_share_offsets(&self, id: &str, offsets: BTreeMap<Partition, i64>) -> Result<Outcomes, Refusal> {
        let asked =
            self.ask(id, |group, now| group.begin_share_reset(offsets.keys().copied().collect(), now)).await??;
        let state = |start_offset| ShareState { state_epoch: asked.state_epoch, start_offset, ..ShareState::default() };
        let states = offsets.into_iter().map(|(partition, offset)| (partition, state(offset)));
        self.change_states(id, ShareOperation::Initialize, states.collect()).await
    }

    /// Of some topics, or of all.
    pub async fn delete_share_offsets(&self, id: &str, topics: Option<&BTreeSet<Uuid>>) -> Result<Outcomes, Refusal> {
        let doomed = self.ask(id, |group, now| group.begin_share_deletion(topics, now)).await??;
        self.change_states(
            id,
            ShareOperation::Delete,
            doomed.into_iter().map(|it| (it, ShareState::default())).collect(),
        )
        .await
    }

    /// Of any type.
    pub async fn delete_group(&self, id: &str) -> Result<(), ResponseError> {
        let shard = self.shard_of(id).await?;
        if shard.read(id, |group| group.is_some_and(Group::is_share))? {
            self.delete_share_offsets(id, None).await?.into_values().collect::<Result<(), _>>()?;
        }
        shard.write(id, |group, _| group.delete()).await
    }

    /// The last two steps.
    fn change_states(
        &self,
        id: &str,
        operation: ShareOperation,
        states: Vec<(Partition, ShareState)>,
    ) -> impl Future<Output = Result<Outcomes, Refusal>> + use<> {
        let (id, persister, shard) = (id.to_owned(), self.persister.clone(), self.shards.now_of(id));
        let task = self.context.host.spawn(async move {
            let (partitions, calls): (Vec<_>, Vec<_>) =
                states.into_iter().map(|(it, state)| (it, call_for(&id, it, operation, state))).unzip();
            let outcomes = Outcomes::from_iter(
                partitions.into_iter().zip(persister.call(&calls).await.into_iter().map(|it| it.map(drop))),
            );
            let those =
                |are_done: bool| outcomes.iter().filter(move |(_, it)| it.is_ok() == are_done).map(|(&it, _)| it);
            let (mut initialized, mut deleted) = (Partitions::new(), BTreeSet::new());
            if operation == ShareOperation::Delete {
                deleted.extend(those(true).map(|(topic, _)| topic));
                those(false).for_each(|(topic, _)| _ = deleted.remove(&topic));
            } else {
                initialized.extend(those(true));
            }
            let finish = |group: &mut Group, _| {
                group.finish_state_change(&initialized, &deleted);
                Ok(())
            };
            shard?.write(&id, finish).await?;
            Ok(outcomes)
        });
        async move { task.await.unwrap_or(Err(ResponseError::NotCoordinator.into())) }
    }

    /// The state of each partition, without its batches.
    pub async fn share_states(&self, id: &str, partitions: &[Partition]) -> Vec<Result<ShareState, Refusal>> {
        let calls = partitions.iter().map(|&it| call_for(id, it, ShareOperation::Summarize, ShareState::default()));
        self.persister.call(&Vec::from_iter(calls)).await
    }
}
