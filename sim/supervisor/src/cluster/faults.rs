//! Causing the faults that leave a node running: stalls, and those of links and disks.

use std::time::Duration;

use tercet_api::{
    CutRequest, DiskRequest, Error, Injected, IsolateRequest, Serve, SlowRequest, StallRequest, WAIT_MAX,
};
use tercet_faults::injection::CLIENT_ID_BYTES_MAX;
use tercet_faults::{CLIENTS, DiskMode, Fault, FaultKind, FaultTable, Link, Side, Wanted};
use tercet_ids::{BrokerId, TopicPartition};
use tercet_proto::node::{NodeId, Stall};

use super::Cluster;
use super::enforce::Changing;
use super::survey::Survey;

const DISK_LATENCY_MS_DEFAULT: u64 = 500;

impl Serve<StallRequest> for Cluster {
    async fn serve(&self, request: StallRequest) -> Result<Injected, Error> {
        let StallRequest { target, topic, partition, for_ms } = request;
        let nodes = self.resolve_brokers(&target, "be stalled").await?;
        let survey = self.survey().await;
        match (&topic, partition) {
            (None, None) => {}
            (None, Some(_)) => return Err(Error::invalid("a partition needs its topic; name that too")),
            (Some(topic), None) => survey.topic(topic).map(drop)?,
            (Some(topic), Some(number)) => survey.partition(&TopicPartition::new(topic, number)).map(drop)?,
        }
        let injected = self.inject(on_each(&nodes, FaultKind::Stall { topic, partition }), for_ms).await?;
        let hint = |fault: &Fault| Some(stall_hint(&survey, fault.broker?, &fault.stall()?));
        let mut hints: Vec<String> = injected.faults.iter().filter_map(hint).collect();
        hints.dedup();
        Ok(Injected { hints, ..injected })
    }
}

impl Serve<IsolateRequest> for Cluster {
    async fn serve(&self, IsolateRequest { target, for_ms }: IsolateRequest) -> Result<Injected, Error> {
        self.inject(on_each(&self.resolve(&target).await?, FaultKind::Isolate), for_ms).await
    }
}

impl Serve<CutRequest> for Cluster {
    async fn serve(&self, CutRequest { from, to, one_way, for_ms }: CutRequest) -> Result<Injected, Error> {
        let links = self.resolve_links(&from, &to, one_way).await?;
        self.inject(links.into_iter().map(|(link, node)| (FaultKind::Cut(link), Some(node))).collect(), for_ms).await
    }
}

impl Serve<SlowRequest> for Cluster {
    async fn serve(&self, request: SlowRequest) -> Result<Injected, Error> {
        let SlowRequest { from, to, one_way, latency_ms, jitter_ms, loss_percent, rate, for_ms } = request;
        check_span("a latency", latency_ms)?;
        check_span("a jitter", jitter_ms)?;
        if loss_percent.is_some_and(|percent| !(1..=100).contains(&percent)) {
            return Err(Error::invalid("a loss is from 1% to 100%; give a percentage in that range"));
        }
        if rate == Some(0) {
            return Err(Error::invalid("a rate is 1 byte a second or more; to let nothing through, use cut"));
        }
        if latency_ms.or(jitter_ms).or(loss_percent).or(rate).is_none() {
            return Err(Error::invalid("a slow link needs a latency, a rate, a jitter or a loss; give at least one"));
        }
        let [latency_ms, jitter_ms, loss_percent] = [latency_ms, jitter_ms, loss_percent].map(|it| it.unwrap_or(0));
        let slow = |(link, node)| (FaultKind::Slow { link, latency_ms, jitter_ms, loss_percent, rate }, Some(node));
        self.inject(self.resolve_links(&from, &to, one_way).await?.into_iter().map(slow).collect(), for_ms).await
    }
}

impl Serve<DiskRequest> for Cluster {
    async fn serve(&self, request: DiskRequest) -> Result<Injected, Error> {
        let DiskRequest { target, mode, at_bytes, latency_ms, for_ms } = request;
        check_span("a latency", latency_ms)?;
        if at_bytes.is_some() && mode != DiskMode::Full {
            return Err(Error::invalid("only a full disk takes a size; leave it out, or choose full"));
        }
        if latency_ms.is_some() && mode != DiskMode::Slow {
            return Err(Error::invalid("only a slow disk takes a latency; leave it out, or choose slow"));
        }
        let latency_ms = (mode == DiskMode::Slow).then(|| latency_ms.unwrap_or(DISK_LATENCY_MS_DEFAULT));
        let kind = FaultKind::Disk { mode, at_bytes, latency_ms };
        let nodes = self.resolve(&target).await?;
        let hint = match nodes.iter().any(|&node| self.is_attached(node)) {
            true => "the node exits at the first write that is refused; heal the fault, and start it on its own host",
            false => "the node exits at the first write that is refused, and healing the fault starts it again",
        };
        let hints = Vec::from_iter(kind.is_fatal().then(|| hint.to_owned()));
        Ok(Injected { hints, ..self.inject(on_each(&nodes, kind), for_ms).await? })
    }
}

impl Cluster {
    pub(super) async fn inject(&self, wanted: Vec<Wanted>, for_ms: Option<u64>) -> Result<Injected, Error> {
        let (changing, table) = self.begin_change().await;
        self.add_faults(table, wanted, for_ms, &changing).await
    }

    /// Puts `table` in force, with the `wanted` faults added.
    pub(super) async fn add_faults(
        &self,
        mut table: FaultTable,
        wanted: Vec<Wanted>,
        for_ms: Option<u64>,
        changing: &Changing<'_>,
    ) -> Result<Injected, Error> {
        check_span("the length of a fault", for_ms)?;
        let now_ms = self.host().wall_ms();
        let is_wanted = |fault: &&Fault| wanted.iter().any(|(kind, node)| (kind, *node) == (&fault.kind, fault.node));
        let repeated = table.all().filter(is_wanted).cloned().collect();
        let faults = wanted.into_iter().map(|wanted| table.add(wanted, now_ms, for_ms));
        let faults = faults.collect::<Result<Vec<_>, _>>().map_err(|full| Error::unavailable(full.to_string()))?;
        self.put_in_force(table, changing).await?;
        if let Some(ms) = for_ms {
            self.host().spawn(self.clone().heal_after(Duration::from_millis(ms), faults.clone()));
        }
        Ok(Injected { faults: self.counted(faults), repeated: self.counted(repeated), hints: Vec::new() })
    }

    /// `action` completes "only a broker can".
    pub(super) async fn resolve_brokers(&self, target: &str, action: &str) -> Result<Vec<NodeId>, Error> {
        let nodes = self.resolve(target).await?;
        match nodes.iter().find(|node| matches!(node, NodeId::Controller(_))) {
            Some(node) => {
                Err(Error::invalid(format!("only a broker can {action}; to take {node} away, use kill or stop")))
            }
            None => Ok(nodes),
        }
    }

    async fn resolve_links(&self, from: &str, to: &str, one_way: bool) -> Result<Vec<(Link, NodeId)>, Error> {
        links(&self.resolve_side(from).await?, &self.resolve_side(to).await?, one_way)
    }

    async fn resolve_side(&self, text: &str) -> Result<Vec<Side>, Error> {
        match Side::of_clients(text) {
            Some(Side::Client(id)) if id.is_empty() || id.len() > CLIENT_ID_BYTES_MAX => {
                let advice = "`tercet clients` lists them";
                return Err(Error::invalid(format!(
                    "follow client: with a client id of 1 to {CLIENT_ID_BYTES_MAX} bytes; {advice}"
                )));
            }
            Some(side) => return Ok(vec![side]),
            None => {}
        }
        match self.resolve(text).await {
            Ok(nodes) => Ok(nodes.into_iter().map(Side::Node).collect()),
            Err(mut error) => {
                if tercet_api::Target::list(text).is_err() {
                    error.message += &format!("; one side of a link may also be {CLIENTS} or client:ID");
                    error.choices.push(CLIENTS.to_owned());
                }
                Err(error)
            }
        }
    }
}

pub(super) fn on_each(nodes: &[NodeId], kind: FaultKind) -> Vec<Wanted> {
    nodes.iter().map(|&node| (kind.clone(), Some(node))).collect()
}

pub(super) fn check_span(what: &str, ms: Option<u64>) -> Result<(), Error> {
    match ms {
        Some(ms) if ms == 0 || Duration::from_millis(ms) > WAIT_MAX => {
            Err(Error::invalid(format!("{what} is from 1ms to 1d; give a duration in that range")))
        }
        _ => Ok(()),
    }
}

/// Each link between two sides, with its first node. A two-way link has one spelling, so that a repeat is known.
fn links(from: &[Side], to: &[Side], one_way: bool) -> Result<Vec<(Link, NodeId)>, Error> {
    let mut links = Vec::new();
    for (a, b) in from.iter().flat_map(|a| to.iter().map(move |b| (a, b))).filter(|(a, b)| a != b) {
        let (from, to) = if one_way { (a, b) } else { (a.min(b), a.max(b)) };
        let node = match (from, to) {
            (&Side::Node(node), Side::Node(_)) => node,
            (&Side::Node(node @ NodeId::Broker(_)), _) | (_, &Side::Node(node @ NodeId::Broker(_))) => node,
            _ => return Err(Error::invalid("clients never talk to a controller or to each other; name a broker")),
        };
        let link = (Link { from: from.clone(), to: to.clone(), one_way }, node);
        if !links.contains(&link) {
            links.push(link);
        }
    }
    if links.is_empty() { Err(Error::invalid("both sides are the same; name two different ones")) } else { Ok(links) }
}

/// Why a stall may seem to do nothing.
fn stall_hint(survey: &Survey, broker: BrokerId, stall: &Stall) -> String {
    let covered = survey.image.partitions().filter(|(topic, number, partition)| {
        partition.replicas.contains(&broker) && stall.covers(&TopicPartition::new(&topic.name, *number))
    });
    let leaders: Vec<Option<BrokerId>> = covered.map(|(_, _, partition)| partition.leader).collect();
    if !leaders.is_empty() && leaders.iter().all(|&leader| leader == Some(broker)) {
        format!("broker-{broker} leads every partition that this covers, and a stall affects only followers")
    } else {
        "on an idle topic nothing shows until the next write: only then does a follower fall behind".to_owned()
    }
}
