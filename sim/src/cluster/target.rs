//! Whom a fault is aimed at: a node by name, or whichever has some role just now.

use std::str::FromStr;
use std::time::Duration;

use tercet_ids::{BrokerId, TopicPartition};
use tercet_proto::groups::partition_of_group;
use tercet_proto::node::NodeId;

use super::Cluster;
use super::groups::no_group;
use super::survey::Survey;
use crate::control::{Error, ErrorKind};

/// How long a role may stay vacant before a fault aimed at it fails: enough for an election.
const VACANCY_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Node(NodeId),
    ActiveController,
    Leader(TopicPartition),
    /// The last in the replica list that does not lead.
    Follower(TopicPartition),
    Followers(TopicPartition),
    Coordinator(String),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a target; write 3, broker-3, controller-2, controller, leader:orders-0, follower:orders-0, \
     followers:orders-0 or coordinator:GROUP"
)]
pub struct BadTarget(pub String);

impl FromStr for Target {
    type Err = BadTarget;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let target = match text.split_once(':') {
            Some(("leader", partition)) => partition.parse().ok().map(Self::Leader),
            Some(("follower", partition)) => partition.parse().ok().map(Self::Follower),
            Some(("followers", partition)) => partition.parse().ok().map(Self::Followers),
            Some(("coordinator", group)) if !group.is_empty() => Some(Self::Coordinator(group.to_owned())),
            Some(_) => None,
            None if text == "controller" => Some(Self::ActiveController),
            None => text.parse().or_else(|_| format!("broker-{text}").parse()).ok().map(Self::Node),
        };
        target.ok_or_else(|| BadTarget(text.to_owned()))
    }
}

impl Target {
    /// Empty while nobody has the role.
    fn nodes(&self, survey: &Survey) -> Result<Vec<NodeId>, Error> {
        let followers = |name| {
            let partition = survey.partition(name)?;
            if partition.replicas.len() < 2 {
                return Err(Error::new(
                    ErrorKind::UnknownTarget,
                    format!("{name} has one replica, and so no follower"),
                ));
            }
            let follows = |broker: &BrokerId| partition.leader.is_some_and(|leader| leader != *broker);
            Ok(partition.replicas.iter().copied().filter(follows).map(NodeId::Broker).collect::<Vec<_>>())
        };
        Ok(match self {
            Self::Node(node) => vec![*node],
            Self::ActiveController => survey.active_controller().map(NodeId::Controller).into_iter().collect(),
            Self::Leader(name) => survey.partition(name)?.leader.map(NodeId::Broker).into_iter().collect(),
            Self::Follower(name) => followers(name)?.pop().into_iter().collect(),
            Self::Followers(name) => followers(name)?,
            Self::Coordinator(group) => {
                let name = partition_of_group(&survey.image, group).ok_or_else(|| no_group(group))?;
                Self::Leader(name).nodes(survey)?
            }
        })
    }

    fn vacancy(&self) -> String {
        match self {
            Self::Node(_) | Self::ActiveController => "no controller is active".to_owned(),
            Self::Leader(name) | Self::Follower(name) | Self::Followers(name) => format!("{name} has no leader"),
            Self::Coordinator(group) => format!("group {group} has no coordinator"),
        }
    }
}

impl Cluster {
    /// The nodes that `text` names: at least one.
    pub(super) async fn resolve(&self, text: &str) -> Result<Vec<NodeId>, Error> {
        let target: Target = text.parse().map_err(|bad: BadTarget| Error {
            choices: self.layout().nodes().map(String::from).collect(),
            ..Error::new(ErrorKind::UnknownTarget, bad.to_string())
        })?;
        let nodes = match &target {
            Target::Node(node) => {
                if !self.layout().has(*node) {
                    // It may have joined just now.
                    self.survey().await;
                }
                vec![*node]
            }
            role => {
                let vacant =
                    |survey: &Survey| Ok(Vec::from_iter(role.nodes(survey)?.is_empty().then(|| role.vacancy())));
                match self.wait_until(text, VACANCY_LIMIT, vacant).await {
                    Ok(survey) => role.nodes(&survey)?,
                    Err(error) if error.kind == ErrorKind::TimedOut => {
                        return Err(Error::unavailable(format!("{}; name a node instead of {text}", role.vacancy())));
                    }
                    Err(error) => return Err(error),
                }
            }
        };
        match nodes.iter().find(|&&node| !self.layout().has(node)) {
            Some(node) => Err(Error::unknown(format!("this cluster has no {node}"), self.layout().nodes())),
            None => Ok(nodes),
        }
    }
}

#[cfg(test)]
mod tests {
    use tercet_ids::ControllerId;

    use super::*;

    #[test]
    fn targets_are_read_in_every_spelling() {
        let orders = || TopicPartition::new("my-orders", 1);
        for (text, target) in [
            ("3", Target::Node(NodeId::Broker(BrokerId(3)))),
            ("broker-3", Target::Node(NodeId::Broker(BrokerId(3)))),
            ("controller-2", Target::Node(NodeId::Controller(ControllerId(2)))),
            ("controller", Target::ActiveController),
            ("leader:my-orders-1", Target::Leader(orders())),
            ("follower:my-orders-1", Target::Follower(orders())),
            ("followers:my-orders-1", Target::Followers(orders())),
            ("coordinator:a:b", Target::Coordinator("a:b".to_owned())),
        ] {
            assert_eq!(text.parse(), Ok(target));
        }
        for bad in ["", "-1", "broker", "broker-x", "leader:orders", "leader:", "boss:orders-0", "99999999999"] {
            assert!(bad.parse::<Target>().is_err(), "{bad}");
        }
    }
}
