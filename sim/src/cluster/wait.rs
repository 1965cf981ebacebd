//! Waiting until the cluster is in some state.

use std::time::Duration;

use tercet_ids::{BrokerId, TopicPartition};
use tercet_proto::metadata::Partition;
use tercet_proto::node::NodeId;

use super::Cluster;
use super::conditions::{self, IsrWanted, Problems};
use super::status::partition_status;
use super::survey::Survey;
use crate::backoff::Backoff;
use crate::control::{Error, ErrorKind, WAIT_DEFAULT, WAIT_MAX, WaitHealthy, WaitIsr, WaitLeader, Waited};

/// How much of the past a timeout shows.
const EVENTS_SHOWN: usize = 12;

impl Cluster {
    pub async fn wait_healthy(&self, request: WaitHealthy) -> Result<Waited, Error> {
        let (began, limit) = (self.host().now(), limit(request.timeout_ms)?);
        self.wait_until("the cluster to be healthy", limit, |survey| Ok(conditions::healthy(survey))).await?;
        Ok(Waited { waited_ms: (self.host().now() - began).as_millis() as u64, partition: None })
    }

    pub async fn wait_isr(&self, request: WaitIsr) -> Result<Waited, Error> {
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

    pub async fn wait_leader(&self, request: WaitLeader) -> Result<Waited, Error> {
        self.know_brokers(request.not.iter())?;
        let name = &request.partition;
        let other = request.not.map(|broker| format!(" other than broker {broker}")).unwrap_or_default();
        let what = format!("{name} to have a leader{other}");
        let problems =
            |survey: &Survey, partition: &Partition| conditions::leader(survey, name, partition, request.not);
        self.wait_on_partition(name, &what, request.timeout_ms, problems).await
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
        Ok(Waited { waited_ms: (self.host().now() - began).as_millis() as u64, partition: Some(partition) })
    }

    /// Returns the first survey that has no problems, taking one even if `limit` is zero.
    ///
    /// Each event prompts a new survey. A broker's learning of new metadata is no event, but closely
    /// follows one, so surveys are also repeated, ever more slowly, until the next.
    pub(super) async fn wait_until(
        &self,
        what: &str,
        limit: Duration,
        problems: impl Fn(&Survey) -> Result<Problems, Error>,
    ) -> Result<Survey, Error> {
        let deadline = self.host().now() + limit;
        let mut backoff = Backoff::new();
        loop {
            let (seen, closing) = self.0.state.read(|state| (state.journal.newest_change(), state.closing));
            if closing {
                return Err(Error::unavailable(format!("the cluster was shut down during the wait for {what}")));
            }
            let survey = self.survey().await;
            let last_state = problems(&survey)?;
            if last_state.is_empty() {
                return Ok(survey);
            }
            let now = self.host().now();
            if now >= deadline {
                let message = format!("timed out after {} waiting for {what}", humantime::format_duration(limit));
                let recent_events = self.recent_events(EVENTS_SHOWN);
                return Err(Error { last_state, recent_events, ..Error::new(ErrorKind::TimedOut, message) });
            }
            let changed = self.0.state.wait_for(|state| state.journal.newest_change() > seen || state.closing);
            if self.host().timeout_at(deadline.min(now + backoff.next()), changed).await.is_ok() {
                backoff = Backoff::new();
            }
        }
    }
}

fn limit(timeout_ms: Option<u64>) -> Result<Duration, Error> {
    let limit = timeout_ms.map_or(WAIT_DEFAULT, Duration::from_millis);
    if limit > WAIT_MAX { Err(Error::invalid("a wait lasts a day at most; give a shorter timeout")) } else { Ok(limit) }
}
