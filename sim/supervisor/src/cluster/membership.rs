//! Adding a broker to a running cluster, and taking one out for good.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use tercet_api::{
    AddBroker, BrokerAdded, BrokersRemoved, Error, ErrorKind, MEMBERSHIP_WAIT_DEFAULT, RemoveBroker, Serve, parse_rack,
};
use tercet_faults::{Fault, FaultKind, FaultTable, Side};
use tercet_ids::BrokerId;
use tercet_proto::ErrorCode;
use tercet_proto::events::list;
use tercet_proto::metadata::Image;
use tercet_proto::node::NodeId;
use tercet_proto::pb::{ReassignRequest, UnregisterBrokerRequest};
use tercet_text::{counted, units};

use super::conditions::{self, Problems};
use super::enforce::Changing;
use super::survey::{ANSWER_LIMIT, Survey};
use super::wait::limit;
use super::{Cluster, drain};
use crate::layout::{BROKER_ID_MAX, BROKERS_MAX, Layout, Members};
use crate::store::Store;

/// How many of the partitions that are still moving are named.
const NAMED_MAX: usize = 8;

impl Serve<AddBroker> for Cluster {
    async fn serve(&self, request: AddBroker) -> Result<BrokerAdded, Error> {
        let asked_rack = request.rack.as_deref().map(parse_rack).transpose().map_err(Error::invalid)?;
        let (store, _reshaping) = (self.store()?, self.0.reshaping.lock().await);
        let (image, mut members) = (self.survey().await.image, self.members());
        let id = next_id(&self.layout(), &image)?;
        let placed = store.place_broker(id)?;
        let rack = asked_rack.or(placed.rack()).or(smallest_rack(&members));
        members.brokers.insert(id, rack.clone());
        store.keep_members(&members)?;

        let (node, changing) = (NodeId::Broker(id), self.0.changing.lock().await);
        self.change_layout(|layout| layout.add_broker(placed, rack));
        self.launch(node, &changing).await?;
        drop(changing);
        self.clone().reapply_faults().await;
        let mut hints = self.await_return(&[node]).await?;
        self.let_brokers_learn().await;

        if !image.topics.is_empty() {
            hints.push("as in Kafka, it gets replicas only of new partitions, or by `reassign-partitions`".to_owned());
        }
        let broker = self.summarise(&self.survey().await).brokers.into_iter().find(|broker| broker.id == id);
        Ok(BrokerAdded { broker: broker.ok_or_else(|| Error::failed(format!("{node} has left again")))?, hints })
    }
}

impl Serve<RemoveBroker> for Cluster {
    async fn serve(&self, request: RemoveBroker) -> Result<BrokersRemoved, Error> {
        let limit = limit(request.timeout_ms.or(Some(units::ms(MEMBERSHIP_WAIT_DEFAULT))))?;
        let (store, _reshaping) = (self.store()?, self.0.reshaping.lock().await);
        let broker = |node| match node {
            NodeId::Broker(id) => Ok(id),
            NodeId::Controller(_) => Err(Error::invalid("the controllers of a cluster cannot change; name a broker")),
        };
        let leaving: Vec<BrokerId> =
            self.resolve_own(&request.target).await?.into_iter().map(broker).collect::<Result<_, _>>()?;
        let mut members = self.members();
        members.brokers.retain(|id, _| !leaving.contains(id));
        members.removed.extend(&leaving);
        if members.brokers.is_empty() {
            return Err(Error::invalid("a cluster needs a broker; add another first, or end it with `down`"));
        }

        let moved = held(&self.survey().await.image, &leaving).len();
        let what = format!("broker {} to have no replicas, and be unregistered", list(&leaving));
        let stopped = self.keep_looking(&what, limit, || self.stop_once_out(&leaving, request.drain)).await;
        let (changing, table) = stopped.map_err(|error| match error.kind {
            ErrorKind::TimedOut => Error { message: error.message + "; what has begun goes on, so ask again", ..error },
            _ => error,
        })?;
        store.keep_members(&members)?;
        self.take_out(&leaving, table, changing).await?;
        self.let_brokers_learn().await;
        Ok(BrokersRemoved { removed: leaving, moved, hints: self.shortage_hints(members.brokers.len()) })
    }
}

impl Cluster {
    pub(super) fn store(&self) -> Result<Arc<dyn Store>, Error> {
        self.0.processes.store().ok_or_else(|| {
            Error::unavailable("an attached supervisor owns neither the nodes nor their files; do that where they run")
        })
    }

    pub(super) fn members(&self) -> Members {
        self.layout().members(|id| !self.has_joined(id))
    }

    pub(super) fn change_layout(&self, change: impl FnOnce(&mut Layout)) {
        change(Arc::make_mut(&mut self.0.layout.lock()));
    }

    /// Nothing can start them again while the result is held.
    async fn stop_once_out(
        &self,
        leaving: &[BrokerId],
        may_drain: bool,
    ) -> Result<Result<(Changing<'_>, FaultTable), Problems>, Error> {
        if let Err(problems) = self.step_out(leaving, may_drain).await? {
            return Ok(Err(problems));
        }
        // They lead nothing, so there is nothing to hand over.
        let change = self.begin_change().await;
        let runs = Vec::from_iter(leaving.iter().filter_map(|&id| self.run_of(NodeId::Broker(id))));
        join_all(runs.iter().map(|run| self.end_now(run))).await;
        // One that was just starting may have registered again.
        Ok(self.step_out(leaving, may_drain).await?.map(|()| change))
    }

    /// Asks the controller for whatever comes next. An answer that is lost or a refusal shows in the next survey.
    async fn step_out(&self, leaving: &[BrokerId], may_drain: bool) -> Result<Result<(), Problems>, Error> {
        let survey = self.survey().await;
        let held = held(&survey.image, leaving);
        if let Some(first) = held.first().filter(|_| !may_drain) {
            let count = counted(held.len() as u64, "replica");
            return Err(Error::unavailable(format!(
                "{first}, of {count} to move; add --drain, or reassign them first"
            )));
        }
        let Some(controller) = survey.active_controller().map(NodeId::Controller) else {
            return Ok(Err(vec!["no controller is active".to_owned()]));
        };
        if !held.is_empty() {
            let request = ReassignRequest { moves: drain::plan(&survey.image, leaving)?, ..Default::default() };
            if !request.moves.is_empty() {
                let results = self.ask(controller, &request).await.map(|it| it.results).unwrap_or_default();
                let mut refused = results.iter().filter_map(|it| Some((it, it.failure.as_ref()?)));
                if let Some((it, why)) = refused.next() {
                    return Ok(Err(vec![format!("{}-{} cannot be moved: {why}", it.topic, it.partition)]));
                }
            }
            return Ok(Err(held.into_iter().take(NAMED_MAX).collect()));
        }
        let mut problems = Vec::from_iter(conditions::metadata_unknown(&survey));
        for id in leaving {
            // Since the survey it may have registered, or a new topic may have been placed on it.
            let answer = self.ask(controller, &UnregisterBrokerRequest { broker_id: id.0, only_if_unused: true }).await;
            let code = answer.ok().and_then(|it| it.failure).map(|failure| failure.error_code());
            if survey.image.brokers.contains_key(id) || code != Some(ErrorCode::BROKER_ID_NOT_REGISTERED) {
                problems.push(format!("broker-{id} is still registered"));
            }
        }
        Ok(if problems.is_empty() { Ok(()) } else { Err(problems) })
    }

    async fn take_out(&self, leaving: &[BrokerId], mut table: FaultTable, changing: Changing<'_>) -> Result<(), Error> {
        let nodes = Vec::from_iter(leaving.iter().copied().map(NodeId::Broker));
        self.change_layout(|layout| {
            leaving.iter().for_each(|&id| layout.take_out(id));
            layout.removed.extend(leaving);
        });
        table.lift(|fault| nodes.iter().any(|&node| concerns(fault, node)));
        self.put_in_force(table, &changing).await?;
        for node in nodes {
            self.0.state.update(|state| state.nodes.remove(&node));
            let wiped = self.0.processes.wipe(node);
            wiped.map_err(|error| Error::failed(format!("{node} is removed, but not all its files are: {error}")))?;
        }
        Ok(())
    }

    /// One that cannot reach the controllers stays behind, and that is no reason to fail.
    async fn let_brokers_learn(&self) {
        let behind = |survey: &Survey| Ok(conditions::brokers_behind(survey));
        let _ = self.wait_until("the brokers to have the newest metadata", ANSWER_LIMIT, behind).await;
    }

    fn shortage_hints(&self, brokers: usize) -> Vec<String> {
        let (image, fixed) = (self.image().unwrap_or_default(), self.controller_settings());
        image.settings(&fixed, None).broker().factors_above(brokers)
    }
}

fn next_id(layout: &Layout, image: &Image) -> Result<BrokerId, Error> {
    let highest = layout.brokers.keys().chain(&layout.removed).chain(image.brokers.keys()).max();
    let id = highest.map_or(1, |id| id.0.saturating_add(1));
    if layout.brokers.len() >= BROKERS_MAX.into() {
        return Err(Error::unavailable(format!("a cluster has {BROKERS_MAX} brokers at most; remove one first")));
    }
    if id > BROKER_ID_MAX {
        return Err(Error::unavailable(format!("brokers' ids end at {BROKER_ID_MAX}; start afresh, or `reset`")));
    }
    Ok(BrokerId(id))
}

fn smallest_rack(members: &Members) -> Option<String> {
    let mut sizes: BTreeMap<&String, usize> = BTreeMap::new();
    members.brokers.values().flatten().for_each(|rack| *sizes.entry(rack).or_default() += 1);
    sizes.into_iter().min_by_key(|&(_, size)| size).map(|(rack, _)| rack.clone())
}

/// A line for each replica on those brokers.
fn held(image: &Image, brokers: &[BrokerId]) -> Problems {
    let each = image.partitions().flat_map(|(topic, number, state)| {
        let there = state.replicas.iter().filter(|id| brokers.contains(id));
        there.map(move |id| format!("broker-{id} still has {}-{number}", topic.name))
    });
    each.collect()
}

fn concerns(fault: &Fault, node: NodeId) -> bool {
    match &fault.kind {
        FaultKind::Cut(link) | FaultKind::Slow { link, .. } => [&link.from, &link.to].contains(&&Side::Node(node)),
        _ => fault.node == Some(node),
    }
}
