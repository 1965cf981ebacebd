//! Having the brokers roll, compact and retain now, and ageing what they store.

use std::time::Duration;

use futures_util::future::join_all;
use tercet_api::{
    Changes, Compact, Error, MAINTENANCE_LIMIT, ReplicaChange, Retain, Roll, Serve, Skipped, WARP_MAX, WarpBy,
};
use tercet_ids::BrokerId;
use tercet_proto::logs::{MaintainLogsRequest, MaintainedLog, MaintenanceTask, WarpRequest};
use tercet_proto::node::{NodeId, StatusRequest};
use tercet_proto::rpc::{self, CallError};

use super::Cluster;
use super::catch_up::{CATCH_UP_LIMIT, CaughtUp, ReachableBrokers};
use super::replicas::segments;
use super::survey::Survey;
use crate::backoff::Backoff;

/// Enough for an election among the controllers.
const COMMIT_LIMIT: Duration = Duration::from_secs(10);
/// How long a broker at work may take to show that it is alive.
const SILENCE_LIMIT: Duration = Duration::from_secs(5);

impl Serve<Roll> for Cluster {
    async fn serve(&self, Roll(request): Roll) -> Result<Changes, Error> {
        self.maintain_logs(&request.topic, MaintenanceTask::Roll).await
    }
}

impl Serve<Compact> for Cluster {
    async fn serve(&self, Compact(request): Compact) -> Result<Changes, Error> {
        self.maintain_logs(&request.topic, MaintenanceTask::Compact).await
    }
}

impl Serve<Retain> for Cluster {
    async fn serve(&self, Retain(request): Retain) -> Result<Changes, Error> {
        self.maintain_logs(&request.topic, MaintenanceTask::Retain).await
    }
}

impl Serve<WarpBy> for Cluster {
    async fn serve(&self, WarpBy { by_ms }: WarpBy) -> Result<Changes, Error> {
        let by_ms = i64::try_from(by_ms).ok().filter(|_| (1..=WARP_MAX.as_millis()).contains(&by_ms.into()));
        let by_ms = by_ms.ok_or_else(|| Error::invalid("a warp is from 1ms to 10y; give a duration in that range"))?;
        let survey = self.survey().await;
        let reachable = ReachableBrokers::of(&survey, self.layout().brokers.keys().copied());
        let caught_up = self.catch_up(&survey, &reachable, None, CATCH_UP_LIMIT).await;

        // The controller takes two warps of one instant for a retry, so each gets its own.
        let at_ms = self.0.state.update(|state| {
            state.last_warp_ms = self.host().wall_ms().max(state.last_warp_ms + 1);
            state.last_warp_ms
        });
        let metadata_offset = self.commit_warp(survey, WarpRequest { by_ms, at_ms }).await?;
        let request = MaintainLogsRequest { topic: None, task: MaintenanceTask::Settle, metadata_offset };
        let mut changes = self.maintain_on_each(reachable, &request, &caught_up).await;
        // A broker may have acted on the warp by its own schedule before it was asked to.
        for replica in &mut changes.replicas {
            if let Some(view) = caught_up.views.get(&(replica.broker, replica.partition.clone())) {
                replica.before = segments(&view.segments);
            }
        }
        if !changes.skipped.is_empty() {
            changes.hints.push("a broker that was skipped learns of the warp when it is back".to_owned());
        }
        // A record written once this has returned must not share the warp's instant, or it too would be aged.
        if let Ok(ahead_ms) = u64::try_from(at_ms - self.host().wall_ms()) {
            self.host().sleep(Duration::from_millis(ahead_ms + 1).min(Duration::from_secs(1))).await;
        }
        Ok(changes)
    }
}

impl Cluster {
    async fn maintain_logs(&self, name: &str, task: MaintenanceTask) -> Result<Changes, Error> {
        let survey = self.survey().await;
        let topic = survey.topic(name)?;
        let reachable =
            ReachableBrokers::of(&survey, topic.partitions.iter().flat_map(|partition| partition.replicas.clone()));
        let caught_up = self.catch_up(&survey, &reachable, Some(name), CATCH_UP_LIMIT).await;
        let request = MaintainLogsRequest { topic: Some(name.to_owned()), task, metadata_offset: survey.image.offset };
        let mut changes = self.maintain_on_each(reachable, &request, &caught_up).await;
        if changes.replicas.is_empty() {
            let reasons: Vec<&str> = changes.skipped.iter().map(|skipped| skipped.reason.as_str()).collect();
            let reasons = if reasons.is_empty() { "it has just been deleted".to_owned() } else { reasons.join(", ") };
            let message = format!("no replica of {name} could be reached ({reasons}); see `tercet status`");
            return Err(Error::unavailable(message));
        }
        if task == MaintenanceTask::Compact
            && self.topic_settings(&survey, topic).is_some_and(|s| !s.cleanup_policy.compact)
        {
            changes.hints.push(format!("{name} is not compacted, since its cleanup.policy does not include compact"));
        }
        Ok(changes)
    }

    /// Returns the metadata offset of the warp.
    async fn commit_warp(&self, mut survey: Survey, request: WarpRequest) -> Result<u64, Error> {
        let (deadline, mut backoff) = (self.host().now() + COMMIT_LIMIT, Backoff::new());
        let mut outcome = "nothing was aged";
        loop {
            if let Some(controller) = survey.active_controller() {
                match self.ask(NodeId::Controller(controller), &request).await {
                    Ok(Some(offset)) => return Ok(offset),
                    // A controller that loses its quorum may have stored the record all the same.
                    Ok(None) | Err(_) => outcome = "it may yet take effect",
                }
            }
            if self.host().now() >= deadline {
                return Err(Error::unavailable(format!(
                    "no active controller committed the warp, and {outcome}; `tercet heal` starts those that are down"
                )));
            }
            self.host().sleep(backoff.next()).await;
            survey = self.survey().await;
        }
    }

    async fn maintain_on_each(
        &self,
        reachable: ReachableBrokers,
        request: &MaintainLogsRequest,
        caught_up: &CaughtUp,
    ) -> Changes {
        let mut changes = Changes { skipped: reachable.skipped, ..Changes::default() };
        let answers = join_all(reachable.brokers.iter().map(|&broker| self.work(broker, request))).await;
        for (broker, answer) in reachable.brokers.into_iter().zip(answers) {
            match answer {
                Ok(maintained) => {
                    changes.replicas.extend(maintained.into_iter().map(|maintained| change(broker, maintained)))
                }
                Err(error) => {
                    changes
                        .skipped
                        .push(Skipped { broker, reason: format!("broker-{broker} did not finish: {error}") });
                }
            }
            if let Some((_, partition)) = caught_up.behind.iter().find(|(behind, _)| *behind == broker) {
                changes.hints.push(format!("broker-{broker} had not caught up on {partition}, and so may differ"));
            }
        }
        changes.replicas.sort_by(|a, b| (&a.partition, a.broker).cmp(&(&b.partition, b.broker)));
        changes.hints.extend(self.tombstone_hint(&changes));
        changes
    }

    /// Kafka has the same hazard, but there it takes a day to arise, and here seconds.
    fn tombstone_hint(&self, changes: &Changes) -> Option<String> {
        let image = self.image()?;
        changes.replicas.iter().filter(|replica| replica.records_removed > 0).find_map(|ReplicaChange { partition, .. }| {
            let is_away = |&&broker: &&BrokerId| {
                changes.skipped.iter().any(|skipped| skipped.broker == broker) || self.is_stalled(broker, partition)
            };
            let state = image.partition(partition)?;
            let broker = state.replicas.iter().filter(|&&broker| state.leader != Some(broker)).find(is_away)?;
            Some(format!(
                "broker-{broker} is not fetching {partition}; if a tombstone goes before it has seen it, it keeps the \
                 deleted key, and serves it again once it leads. If a marker does, its transaction stays open there"
            ))
        })
    }

    /// A large log takes long, so a broker is given up on when it falls silent and not when it is slow.
    async fn work(&self, broker: BrokerId, request: &MaintainLogsRequest) -> Result<Vec<MaintainedLog>, CallError> {
        let address = &self.layout().rpc_address(NodeId::Broker(broker)).clone();
        let silent = async {
            loop {
                self.host().sleep(Duration::from_secs(1)).await;
                if let Err(error) = rpc::call(self.host(), address, &StatusRequest::default(), SILENCE_LIMIT).await {
                    return error;
                }
            }
        };
        tokio::select! {
            biased;
            answer = rpc::call(self.host(), address, request, MAINTENANCE_LIMIT) => answer,
            error = silent => Err(error),
        }
    }
}

fn change(broker: BrokerId, maintained: MaintainedLog) -> ReplicaChange {
    let MaintainedLog { partition, before, after, log_start, records_removed, failure } = maintained;
    let (before, after) = (segments(&before), segments(&after));
    ReplicaChange { partition, broker, before, after, log_start, records_removed, failure }
}
