//! Waiting until the cluster is in some state.

use std::time::Duration;

use tercet_api::{
    Error, ErrorKind, EventSummary, Reached, Serve, SummaryQuery, WAIT_DEFAULT, WAIT_MAX, WaitHealthy,
    WaitHighWatermark, WaitIsr, WaitLeader, WaitLogStart, WaitOffset, Waited,
};
use tercet_ids::{BrokerId, Offset, TopicPartition};
use tercet_proto::metadata::Partition;
use tercet_proto::node::{NodeId, ReplicaView};

use super::conditions::{IsrWanted, Problems};
use super::status::partition_status;
use super::survey::Survey;
use super::{Cluster, conditions};
use crate::backoff::Backoff;

/// How much of the past a timeout shows.
const EVENTS_SHOWN: u64 = 12;

impl Serve<WaitHealthy> for Cluster {
    async fn serve(&self, request: WaitHealthy) -> Result<Waited, Error> {
        let (began, limit) = (self.host().now(), limit(request.timeout_ms)?);
        self.wait_until("the cluster to be healthy", limit, |survey| Ok(conditions::healthy(survey))).await?;
        Ok(Waited { waited_ms: self.ms_since(began), partition: None })
    }
}

impl Serve<WaitIsr> for Cluster {
    async fn serve(&self, request: WaitIsr) -> Result<Waited, Error> {
        self.know_brokers(request.members.iter().flatten().chain(&request.without))?;
        let wanted = match (request.members, request.size, request.without) {
            (Some(members), None, None) => IsrWanted::Members(members),
            (None, Some(size), None) => IsrWanted::Size(size),
            (None, None, Some(broker)) => IsrWanted::Without(broker),
            _ => return Err(Error::invalid("give exactly one of members, size and without")),
        };
        let name = &request.partition;
        let what = format!("the ISR of {name} to {wanted}");
        let problems = |survey: &Survey, partition: &Partition| conditions::isr(survey, name, partition, &wanted);
        self.wait_on_partition(name, &what, request.timeout_ms, problems).await
    }
}

impl Serve<WaitLeader> for Cluster {
    async fn serve(&self, request: WaitLeader) -> Result<Waited, Error> {
        self.know_brokers(request.not.iter())?;
        let name = &request.partition;
        let other = request.not.map(|broker| format!(" other than broker {broker}")).unwrap_or_default();
        let what = format!("{name} to have a leader{other}");
        let problems =
            |survey: &Survey, partition: &Partition| conditions::leader(survey, name, partition, request.not);
        self.wait_on_partition(name, &what, request.timeout_ms, problems).await
    }
}

impl Serve<WaitHighWatermark> for Cluster {
    async fn serve(&self, WaitHighWatermark(request): WaitHighWatermark) -> Result<Reached, Error> {
        self.wait_offset(request, "high watermark", |view| view.high_watermark).await
    }
}

impl Serve<WaitLogStart> for Cluster {
    async fn serve(&self, WaitLogStart(request): WaitLogStart) -> Result<Reached, Error> {
        self.wait_offset(request, "log start offset", |view| view.log_start).await
    }
}

impl Cluster {
    /// The leader's offset is the one that counts, since it is what clients see.
    async fn wait_offset(
        &self,
        request: WaitOffset,
        noun: &str,
        of: fn(&ReplicaView) -> Offset,
    ) -> Result<Reached, Error> {
        let (name, wanted) = (&request.partition, request.offset);
        if wanted < Offset(0) {
            return Err(Error::invalid("an offset is never negative; give 0 or more"));
        }
        let (began, limit) = (self.host().now(), limit(request.timeout_ms)?);
        let look = || async move {
            let survey = self.survey().await;
            let partition = survey.partition(name)?;
            let problems = conditions::leader(&survey, name, partition, None);
            let Some(leader) = partition.leader.filter(|_| problems.is_empty()) else { return Ok(Err(problems)) };
            Ok(match self.replica_views(&[leader], Some(&name.topic)).await.remove(&(leader, name.clone())) {
                Some(view) if of(&view) >= wanted => Ok(Reached {
                    waited_ms: self.ms_since(began),
                    partition: partition_status(&name.topic, name.partition, partition),
                    log_start: view.log_start,
                    high_watermark: view.high_watermark,
                }),
                Some(view) => {
                    Err(vec![format!("{name} has {noun} {}, and log end offset {}", of(&view), view.log_end)])
                }
                None => Err(vec![format!("broker-{leader} did not answer for {name}")]),
            })
        };
        self.keep_looking(&format!("the {noun} of {name} to reach {wanted}"), limit, look).await
    }

    fn know_brokers<'a>(&self, mut brokers: impl Iterator<Item = &'a BrokerId>) -> Result<(), Error> {
        match brokers.find(|&&broker| !self.layout().has(NodeId::Broker(broker))) {
            Some(broker) => Err(Error::unknown(format!("there is no broker {broker}"), self.layout().brokers.keys())),
            None => Ok(()),
        }
    }

    async fn wait_on_partition(
        &self,
        name: &TopicPartition,
        what: &str,
        timeout_ms: Option<u64>,
        problems: impl Fn(&Survey, &Partition) -> Problems,
    ) -> Result<Waited, Error> {
        let (began, limit) = (self.host().now(), limit(timeout_ms)?);
        let survey = self.wait_until(what, limit, |survey| Ok(problems(survey, survey.partition(name)?))).await?;
        let partition = partition_status(&name.topic, name.partition, survey.partition(name)?);
        Ok(Waited { waited_ms: self.ms_since(began), partition: Some(partition) })
    }

    /// Returns the first survey that has no problems, taking one even if `limit` is zero.
    pub(super) async fn wait_until(
        &self,
        what: &str,
        limit: Duration,
        problems: impl Fn(&Survey) -> Result<Problems, Error>,
    ) -> Result<Survey, Error> {
        let look = || async {
            let survey = self.survey().await;
            let problems = problems(&survey)?;
            Ok(if problems.is_empty() { Ok(survey) } else { Err(problems) })
        };
        self.keep_looking(what, limit, look).await
    }

    /// Each event prompts a new look. A broker's learning of new metadata is no event, but closely
    /// follows one, so looks are also repeated, ever more slowly, until the next.
    pub(super) async fn keep_looking<T, F>(&self, what: &str, limit: Duration, look: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<Result<T, Problems>, Error>>,
    {
        let deadline = self.host().now() + limit;
        let mut backoff = Backoff::new();
        loop {
            let (seen, closing) = self.0.state.read(|state| (state.journal.newest_change(), state.closing));
            if closing {
                return Err(Error::unavailable(format!("the cluster was shut down during the wait for {what}")));
            }
            let last_state = match look().await? {
                Ok(found) => return Ok(found),
                Err(problems) => problems,
            };
            let now = self.host().now();
            if now >= deadline {
                let message = format!("timed out after {} waiting for {what}", humantime::format_duration(limit));
                let EventSummary { events: recent_events, folded, .. } =
                    self.event_summary(SummaryQuery { tail: Some(EVENTS_SHOWN) });
                return Err(Error {
                    last_state,
                    recent_events,
                    folded: folded.map(Into::into),
                    ..Error::new(ErrorKind::TimedOut, message)
                });
            }
            let changed = self.0.state.wait_for(|state| state.journal.newest_change() > seen || state.closing);
            if self.host().timeout_at(deadline.min(now + backoff.next()), changed).await.is_ok() {
                backoff = Backoff::new();
            }
        }
    }
}

pub(super) fn limit(timeout_ms: Option<u64>) -> Result<Duration, Error> {
    let limit = timeout_ms.map_or(WAIT_DEFAULT, Duration::from_millis);
    if limit > WAIT_MAX { Err(Error::invalid("a wait lasts a day at most; give a shorter timeout")) } else { Ok(limit) }
}
