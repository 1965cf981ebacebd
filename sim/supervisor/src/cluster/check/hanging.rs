//! Finding the open transactions that nothing is going to end.

use std::collections::BTreeSet;
use std::time::Duration;

use tercet_api::{BrokenTransaction, TransactionProblem};
use tercet_checker::audit::{Audit, Prospect, Subject};
use tercet_ids::{BrokerId, LeaderEpoch, Offset, ProducerId, TopicPartition};
use tercet_proto::audit::PartitionId;

use crate::backoff::Backoff;
use crate::cluster::Cluster;
use crate::cluster::survey::Survey;

/// How long a marker that is on its way may take.
const MARKER_LIMIT: Duration = Duration::from_secs(1);

/// A transaction that was open in a partition's leader.
pub(super) struct Open {
    id: PartitionId,
    name: TopicPartition,
    leader: BrokerId,
    leader_epoch: LeaderEpoch,
    producer_id: ProducerId,
    first_offset: Offset,
}

pub(super) fn open_in(audit: &Audit, subject: &Subject<'_>, leader: BrokerId) -> Vec<Open> {
    let all = audit.history(subject.id, leader).into_iter().flat_map(|history| &history.open_transactions);
    let open = all.map(|it| Open {
        id: subject.id,
        name: subject.name.clone(),
        leader,
        leader_epoch: subject.state.leader_epoch,
        producer_id: it.producer_id,
        first_offset: it.first_offset,
    });
    open.collect()
}

impl Cluster {
    pub(super) async fn find_hanging(&self, audit: &mut Audit, survey: &Survey, mut open: Vec<Open>) {
        let coordinators = self.transactions_of(survey, open.iter().map(|it| it.producer_id).collect()).await;
        open.retain(|it| !matches!(coordinators.prospect(&it.name, it.producer_id), Prospect::Ongoing(_)));
        let (deadline, mut backoff) = (self.host().now() + MARKER_LIMIT, Backoff::new());
        let mut answered = BTreeSet::new();
        while !open.is_empty() && self.host().now() < deadline {
            self.host().sleep(backoff.next()).await;
            let leaders = Vec::from_iter(BTreeSet::from_iter(open.iter().map(|it| it.leader)));
            let (histories, _) = self.histories(&leaders).await;
            open.retain(|it| {
                histories.get(&(it.id, it.leader)).is_none_or(|history| {
                    let mut now = history.open_transactions.iter();
                    now.any(|now| (now.producer_id, now.first_offset) == (it.producer_id, it.first_offset))
                })
            });
            answered.extend(histories.into_keys());
        }
        if open.is_empty() {
            return;
        }
        // A leader that was deposed meanwhile has not seen the marker.
        let image = self.survey().await.image;
        for Open { id, name, leader, leader_epoch, producer_id, first_offset } in open {
            let still_leads = answered.contains(&(id, leader))
                && image.partition(&name).is_some_and(|state| state.leader_epoch == leader_epoch);
            let reason = match coordinators.prospect(&name, producer_id) {
                _ if !still_leads => "the leader is changing".to_owned(),
                Prospect::Hanging(_) => {
                    let (producer_id, problem) = (producer_id.0, TransactionProblem::Hanging);
                    audit.broken(BrokenTransaction { partition: name, producer_id, first_offset, problem });
                    continue;
                }
                Prospect::Ending(view) => {
                    format!("the transaction of {} is in {}, and lacks its marker", view.transactional_id, view.state)
                }
                _ => format!("producer {producer_id} has a transaction open, and no coordinator answers for it"),
            };
            audit.cannot_judge(&name, reason);
        }
    }
}
