//! Asking the transaction coordinators what they know.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use strum::VariantNames;
use tercet_api::{Error, Serve, TransactionReached, WaitTransaction};
use tercet_checker::audit::Coordinators;
use tercet_ids::{BrokerId, Offset, ProducerId, TopicPartition};
use tercet_proto::node::NodeId;
use tercet_proto::transactions::{
    Position, SkipRequest, TransactionState, TransactionsRequest, partition_of_transaction,
};

use super::survey::Survey;
use super::wait::limit;
use super::{Cluster, conditions};

impl Serve<WaitTransaction> for Cluster {
    async fn serve(&self, request: WaitTransaction) -> Result<TransactionReached, Error> {
        let (began, id, wanted) = (self.host().now(), &request.transactional_id, state_named(&request.state)?);
        let question = TransactionsRequest { transactional_id: Some(id.clone()), ..TransactionsRequest::default() };
        let look = || async {
            let survey = self.survey().await;
            if let Some(problem) = conditions::metadata_unknown(&survey) {
                return Ok(Err(vec![problem]));
            }
            let Coordinators { found, silent } = self.ask_coordinators(&survey, &question).await;
            let problem = match (found.into_iter().next(), partition_of_transaction(&survey.image, id)) {
                (Some((coordinator, view)), _) if view.state == wanted => {
                    return Ok(Ok(TransactionReached {
                        waited_ms: self.ms_since(began),
                        transactional_id: view.transactional_id,
                        coordinator,
                        state: wanted.to_string(),
                        producer_id: view.producer_id.0,
                        producer_epoch: view.producer_epoch.0,
                        partitions: view.partitions.into_iter().collect(),
                    }));
                }
                (Some((_, view)), _) => format!("{id} is in state {}", view.state),
                (None, Some(name)) if silent.contains(&name) => {
                    format!("{id} has no coordinator, since no leader answers for {name}")
                }
                (None, _) => format!("there is no transactional id {id}"),
            };
            Ok(Err(vec![problem]))
        };
        let what = format!("transactional id {id} to be in state {wanted}");
        self.keep_looking(&what, limit(request.timeout_ms)?, look).await
    }
}

impl Cluster {
    pub(super) async fn transactions_of(&self, survey: &Survey, producer_ids: BTreeSet<ProducerId>) -> Coordinators {
        if producer_ids.is_empty() {
            return Coordinators::default();
        }
        self.ask_coordinators(survey, &TransactionsRequest { transactional_id: None, producer_ids }).await
    }

    async fn ask_coordinators(&self, survey: &Survey, question: &TransactionsRequest) -> Coordinators {
        let brokers = self.answering_brokers(survey);
        let answers = join_all(brokers.iter().map(|&broker| self.ask(NodeId::Broker(broker), question))).await;
        let answers = brokers.into_iter().zip(answers).filter_map(|(broker, answer)| Some((broker, answer.ok()?)));
        Coordinators::new(&survey.image, answers)
    }

    /// Where a consumer at `offset` stands once it has stepped over the markers and aborted records that come next.
    pub(super) async fn skip_unreadable(&self, leader: BrokerId, partition: &TopicPartition, offset: Offset) -> Offset {
        let request = SkipRequest { positions: vec![Position { partition: partition.clone(), offset }] };
        let answer = self.ask(NodeId::Broker(leader), &request).await.unwrap_or_default();
        answer.first().map_or(offset, |position| position.offset)
    }
}

fn state_named(name: &str) -> Result<TransactionState, Error> {
    let (spelled, names) = (name.trim().replace(['-', '_'], ""), TransactionState::VARIANTS);
    let known = names.iter().find(|known| known.eq_ignore_ascii_case(&spelled));
    known.and_then(|known| known.parse().ok()).ok_or_else(|| Error {
        choices: names.iter().map(ToString::to_string).collect(),
        ..Error::invalid(format!("a transaction has no state {name:?}; choose from {}", names.join(", ")))
    })
}
