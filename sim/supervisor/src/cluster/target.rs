//! Which nodes a target names just now.

use std::collections::BTreeSet;
use std::time::Duration;

use tercet_api::{Error, ErrorKind, NodeList, NodesQuery, Serve, Target};
use tercet_ids::BrokerId;
use tercet_proto::groups::partition_of_group;
use tercet_proto::launch::BrokerConfig;
use tercet_proto::node::NodeId;
use tercet_proto::transactions::partition_of_transaction;

use super::Cluster;
use super::groups::no_group;
use super::survey::Survey;
use crate::layout::Layout;

/// How long a role may stay vacant before a fault aimed at it fails: enough for an election.
const VACANCY_LIMIT: Duration = Duration::from_secs(5);

impl Serve<NodesQuery> for Cluster {
    async fn serve(&self, query: NodesQuery) -> Result<NodeList, Error> {
        Ok(NodeList { nodes: self.resolve_or_all(&query.target).await? })
    }
}

impl Cluster {
    /// The nodes that `text` names: at least one, and each once.
    pub(super) async fn resolve(&self, text: &str) -> Result<Vec<NodeId>, Error> {
        let targets = Target::list(text).map_err(|bad| Error {
            choices: self.layout().nodes().map(String::from).collect(),
            ..Error::new(ErrorKind::UnknownTarget, bad.to_string())
        })?;
        let mut nodes = Vec::new();
        for target in &targets {
            for node in self.resolve_one(target, text).await? {
                if !self.layout().has(node) {
                    return Err(Error::unknown(format!("this cluster has no {node}"), self.layout().nodes()));
                }
                nodes.extend((!nodes.contains(&node)).then_some(node));
            }
        }
        Ok(nodes)
    }

    pub(super) async fn resolve_or_all(&self, text: &str) -> Result<Vec<NodeId>, Error> {
        if text == "all" { Ok(self.own_nodes()) } else { self.resolve(text).await }
    }

    async fn resolve_one(&self, target: &Target, text: &str) -> Result<Vec<NodeId>, Error> {
        match target {
            Target::Node(node) => {
                if !self.layout().has(*node) {
                    // It may have joined just now.
                    self.survey().await;
                }
                Ok(vec![*node])
            }
            Target::Rack(name) => brokers_in(name, &self.layout()),
            role => {
                let vacant =
                    |survey: &Survey| Ok(Vec::from_iter(nodes_of(role, survey)?.is_empty().then(|| vacancy(role))));
                match self.wait_until(text, VACANCY_LIMIT, vacant).await {
                    Ok(survey) => nodes_of(role, &survey),
                    Err(error) if error.kind == ErrorKind::TimedOut => {
                        Err(Error::unavailable(format!("{}; name a node instead of {text}", vacancy(role))))
                    }
                    Err(error) => Err(error),
                }
            }
        }
    }
}

fn brokers_in(rack: &str, layout: &Layout) -> Result<Vec<NodeId>, Error> {
    let racks = BTreeSet::from_iter(layout.brokers.values().filter_map(BrokerConfig::rack));
    if racks.is_empty() {
        return Err(Error::unknown("no broker has a rack; give them some with `up --racks a,b,c`".to_owned(), racks));
    }
    if !racks.contains(rack) {
        return Err(Error::unknown(format!("there is no rack {rack:?}"), racks));
    }
    let there = layout.brokers.values().filter(|broker| broker.rack().as_deref() == Some(rack));
    Ok(there.map(|broker| NodeId::Broker(broker.id)).collect())
}

/// Empty while nobody has the role.
fn nodes_of(target: &Target, survey: &Survey) -> Result<Vec<NodeId>, Error> {
    let followers = |name| {
        let partition = survey.partition(name)?;
        if partition.replicas.len() < 2 {
            return Err(Error::new(ErrorKind::UnknownTarget, format!("{name} has one replica, and so no follower")));
        }
        let follows = |broker: &BrokerId| partition.leader.is_some_and(|leader| leader != *broker);
        Ok(partition.replicas.iter().copied().filter(follows).map(NodeId::Broker).collect::<Vec<_>>())
    };
    Ok(match target {
        Target::Node(_) | Target::Rack(_) => unreachable!("only a role is looked up in the metadata"),
        Target::ActiveController => survey.active_controller().map(NodeId::Controller).into_iter().collect(),
        Target::Leader(name) => survey.partition(name)?.leader.map(NodeId::Broker).into_iter().collect(),
        Target::Follower(name) => followers(name)?.pop().into_iter().collect(),
        Target::Followers(name) => followers(name)?,
        Target::Coordinator(group) => {
            let name = partition_of_group(&survey.image, group).ok_or_else(|| no_group(group))?;
            nodes_of(&Target::Leader(name), survey)?
        }
        Target::TransactionCoordinator(id) => {
            let problem = "no producer has used a transactional id yet, so there is no transaction coordinator";
            let name = partition_of_transaction(&survey.image, id);
            nodes_of(&Target::Leader(name.ok_or_else(|| Error::new(ErrorKind::UnknownTarget, problem))?), survey)?
        }
    })
}

fn vacancy(target: &Target) -> String {
    match target {
        Target::Node(_) | Target::Rack(_) | Target::ActiveController => "no controller is active".to_owned(),
        Target::Leader(name) | Target::Follower(name) | Target::Followers(name) => format!("{name} has no leader"),
        Target::Coordinator(group) => format!("group {group} has no coordinator"),
        Target::TransactionCoordinator(id) => format!("transactional id {id} has no coordinator"),
    }
}
