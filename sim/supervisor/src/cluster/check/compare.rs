//! Comparing each replica of a partition with its leader, by a digest of what both take for committed.

use std::time::Duration;

use tercet_api::{BrokenTransaction, Divergence, TransactionProblem};
use tercet_checker::audit::{Audit, Histories, Subject};
use tercet_ids::{BrokerId, Offset};
use tercet_proto::audit::{Digest, DigestRequest, Flaw, FlawKind};
use tercet_proto::node::NodeId;
use tercet_proto::rpc;

use crate::cluster::Cluster;

/// A digest reads the whole log.
const DIGEST_LIMIT: Duration = Duration::from_secs(120);

/// The leader's digests so far, so that it reads its log once if the followers are level with it.
struct Digests {
    known: Vec<(DigestRequest, Digest)>,
    markers_by_hand: Vec<Offset>,
    /// By the journals.
    cleaned_to: Option<Offset>,
}

/// Why two replicas could not be compared.
#[derive(Clone, PartialEq, Eq)]
enum Obstacle {
    /// A broker failed to read its log.
    Unreadable(String),
    Other(String),
}

impl Cluster {
    pub(super) async fn compare_replicas(&self, audit: &mut Audit, subject: &Subject<'_>, leader: BrokerId) {
        let (markers_by_hand, cleaned_to) = (audit.markers_by_hand(subject.id), audit.cleaned_to(subject.id));
        let mut digests = Digests { known: Vec::new(), markers_by_hand, cleaned_to };
        // The leader is compared with itself first. That reads all of its log, even if no follower has it.
        let followers = subject.state.replicas.iter().copied().filter(|&broker| broker != leader);
        for broker in std::iter::once(leader).chain(followers) {
            if audit.history(subject.id, broker).is_none() {
                audit.cannot_compare(&subject.name, broker, audit.absence(broker));
                continue;
            }
            let mut outcome = self.compare(subject, [leader, broker], audit.histories(), &mut digests).await;
            // Retention, the cleaner or a truncation may have moved on since the histories were taken.
            if outcome != Ok(None) {
                let (histories, _) = self.histories(&[leader, broker]).await;
                digests.known.clear();
                let again = self.compare(subject, [leader, broker], &histories, &mut digests).await;
                if again == outcome && matches!(again, Err(Obstacle::Unreadable(_))) {
                    audit.block();
                }
                outcome = again;
            }
            match outcome.map_err(|(Obstacle::Unreadable(reason) | Obstacle::Other(reason))| reason) {
                Ok(None) if broker == leader => {
                    let flaws = digests.known.iter().flat_map(|(_, digest)| &digest.flaws);
                    flaws.for_each(|flaw| audit.broken(broken(subject, flaw)));
                }
                Ok(None) => {}
                Ok(Some(divergence)) => audit.diverged(divergence),
                Err(reason) if broker == leader => return audit.cannot_judge(&subject.name, reason),
                Err(reason) => audit.cannot_compare(&subject.name, broker, reason),
            }
        }
    }

    async fn compare(
        &self,
        subject: &Subject<'_>,
        [leader, broker]: [BrokerId; 2],
        histories: &Histories,
        digests: &mut Digests,
    ) -> Result<Option<Divergence>, Obstacle> {
        let silent = |broker| Obstacle::Other(format!("broker-{broker} does not answer for it"));
        let history = |broker| histories.get(&(subject.id, broker)).ok_or_else(|| silent(broker));
        let (ours, theirs) = (history(leader)?, history(broker)?);
        let (from, to) = (ours.log_start.max(theirs.log_start), ours.high_watermark.min(theirs.high_watermark));
        let stable_to = ours.last_stable_offset.min(theirs.last_stable_offset);
        // An unclean election may have taken the leader back below what was once cleaned.
        let noted = digests.cleaned_to.map(|it| it.min(ours.last_stable_offset));
        let cleaned_to = ours.cleaned_to.max(theirs.cleaned_to).max(noted);
        if from >= to {
            return Ok(None);
        }
        if cleaned_to.is_some_and(|cleaned_to| cleaned_to > stable_to) && broker != leader {
            let reason = format!("broker-{broker} is behind what its leader has compacted; `heal` lets it catch up");
            return Err(Obstacle::Other(reason));
        }
        // The cleaner may move on while they are read.
        let cleaned_to = if subject.compacted { Some(stable_to) } else { cleaned_to };
        let markers_by_hand = digests.markers_by_hand.clone();
        let request =
            DigestRequest { partition: subject.name.clone(), from, to, cleaned_to, stable_to, markers_by_hand };
        let of_leader = match digests.known.iter().find(|(asked, _)| *asked == request) {
            Some((_, digest)) => digest.clone(),
            None => self.digest(leader, &request).await?,
        };
        digests.known.push((request.clone(), of_leader.clone()));
        let agrees = broker == leader || self.digest(broker, &request).await?.checksum == of_leader.checksum;
        Ok((!agrees).then_some(Divergence { partition: request.partition, broker, leader, from, to }))
    }

    async fn digest(&self, broker: BrokerId, request: &DigestRequest) -> Result<Digest, Obstacle> {
        let answer =
            rpc::call(self.host(), self.layout().rpc_address(NodeId::Broker(broker)), request, DIGEST_LIMIT).await;
        let digest = answer.map_err(|error| Obstacle::Other(format!("broker-{broker} gave no digest: {error}")))?;
        digest.map_err(|why| Obstacle::Unreadable(format!("broker-{broker} could not read its replica: {why}")))
    }
}

fn broken(subject: &Subject<'_>, flaw: &Flaw) -> BrokenTransaction {
    let problem = match flaw.kind {
        FlawKind::Torn => TransactionProblem::Torn,
        FlawKind::Misindexed => TransactionProblem::Misindexed,
    };
    let (partition, producer_id) = (subject.name.clone(), flaw.producer_id.0);
    BrokenTransaction { partition, producer_id, first_offset: flaw.first_offset, problem }
}
