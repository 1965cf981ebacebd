//! For `why`: which transactions hold the last stable offset back, since when, and what will free it.

use std::collections::BTreeMap;
use std::time::Duration;

use tercet_checker::audit::Prospect;
use tercet_ids::TopicPartition;
use tercet_proto::metadata::Topic;
use tercet_proto::node::ReplicaView;
use tercet_proto::transactions::{OpenTransaction, TransactionState, TransactionView};
use tercet_text::{counted, printable, units};

use super::Cluster;
use super::survey::Survey;

const EXPLAINED_MAX: usize = 5;

impl Cluster {
    /// By partition. One whose leader has no transaction open is left out.
    pub(super) async fn explain_transactions(
        &self,
        survey: &Survey,
        topic: &Topic,
        only: Option<i32>,
    ) -> BTreeMap<i32, Vec<String>> {
        let leaders = || async {
            let views = self.replica_views(&self.answering_brokers(survey), Some(&topic.name)).await;
            let wanted = views.into_iter().filter(|((broker, name), _)| {
                only.is_none_or(|only| only == name.partition)
                    && survey.image.partition(name).is_some_and(|state| state.leader == Some(*broker))
            });
            BTreeMap::from_iter(wanted.map(|((_, name), view)| (name, view)))
        };
        let before = leaders().await;
        let producers = before.values().flat_map(|view| &view.open_transactions).map(|open| open.producer_id);
        if producers.clone().next().is_none() {
            return BTreeMap::new();
        }
        let coordinators = self.transactions_of(survey, producers.collect()).await;
        let (now_ms, mut explained) = (self.host().wall_ms(), BTreeMap::new());
        // Only what is open both before and after is compared with the coordinators' word.
        for (name, mut view) in leaders().await {
            let earlier = before.get(&name).map_or(&[][..], |view| &view.open_transactions);
            view.open_transactions.retain(|open| earlier.iter().any(|it| it.first_offset == open.first_offset));
            let each = view.open_transactions.iter().take(EXPLAINED_MAX);
            let each = each.map(|open| explain(&name, open, &coordinators.prospect(&name, open.producer_id), now_ms));
            let more = view.open_transactions.len().checked_sub(EXPLAINED_MAX).filter(|&more| more > 0);
            let more = more.map(|more| format!("And {} that began later.", counted(more as u64, "open transaction")));
            explained.insert(name.partition, summary(&view).into_iter().chain(each).chain(more).collect());
        }
        explained
    }
}

fn summary(view: &ReplicaView) -> Option<String> {
    let ReplicaView { last_stable_offset, high_watermark, .. } = view;
    (!view.open_transactions.is_empty()).then(|| {
        format!(
            "It is {last_stable_offset}, and the high watermark is {high_watermark}. Consumers with read_committed \
             and compaction stop there, until the oldest open transaction has its marker."
        )
    })
}

fn explain(name: &TopicPartition, open: &OpenTransaction, prospect: &Prospect<'_>, now_ms: i64) -> String {
    let span = |ms: i64| units::span(Duration::from_secs(ms.max(0) as u64 / 1000));
    let OpenTransaction { producer_id, first_offset, last_timestamp, .. } = *open;
    let (view, future): (Option<&TransactionView>, _) = match *prospect {
        Prospect::Ongoing(view) => {
            let (started_ms, timeout_ms) = (view.started_ms.unwrap_or(now_ms), i64::from(view.timeout_ms));
            let future = format!(
                "It began {} ago. It ends when its producer commits or aborts, when another producer starts with the \
                 same transactional id, or when the coordinator finds that its timeout of {} has passed.",
                span(now_ms - started_ms),
                units::span(Duration::from_millis(timeout_ms.unsigned_abs())),
            );
            (Some(view), future)
        }
        Prospect::Ending(view) => {
            let future = format!(
                "It is in {}. The coordinator tries to write its marker until the leader takes it, which needs \
                 min.insync.replicas.",
                view.state
            );
            (Some(view), future)
        }
        Prospect::Hanging(view) => {
            let TopicPartition { topic, partition } = name;
            let mut future = format!(
                "It is hanging: its last record is {} old, no coordinator has it open, and no timeout will end it. \
                 `tercet transactions abort --topic {topic} --partition {partition} --start-offset {first_offset}` does.",
                span(now_ms.saturating_sub(last_timestamp)),
            );
            if view.is_some_and(|view| view.state == TransactionState::CompleteCommit) {
                future += " Its producer's last transaction was committed. If `tercet check` finds that marker lost, \
                           these records were part of it, and an abort discards them.";
            }
            (view, future)
        }
        Prospect::Unknown => (None, "No coordinator answers for it, and it cannot end until one does.".to_owned()),
    };
    let id = view.map(|view| format!(" (transactional id {})", printable(&view.transactional_id))).unwrap_or_default();
    format!("Producer {producer_id}{id} has a transaction open from offset {first_offset}. {future}")
}
