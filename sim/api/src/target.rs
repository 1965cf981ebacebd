//! Whom a fault is aimed at: a node by name, or whichever has some role just now.

use std::str::FromStr;

use tercet_ids::TopicPartition;
use tercet_proto::node::NodeId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Node(NodeId),
    ActiveController,
    Leader(TopicPartition),
    /// The last in the replica list that does not lead.
    Follower(TopicPartition),
    Followers(TopicPartition),
    Rack(String),
    Coordinator(String),
    TransactionCoordinator(String),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a target; write 3, broker-3, controller-2, controller, leader:orders-0, follower:orders-0, \
     followers:orders-0, rack:NAME, coordinator:GROUP or transaction-coordinator:ID, or a list such as 1,2"
)]
pub struct BadTarget(pub String);

impl Target {
    const LISTED_MAX: usize = 128;

    /// Targets with commas between them. A group or a transactional id may itself have commas, so it ends the list.
    pub fn list(text: &str) -> Result<Vec<Self>, BadTarget> {
        let (mut targets, mut rest) = (Vec::new(), text);
        while targets.len() < Self::LISTED_MAX {
            let takes_all = rest.starts_with("coordinator:") || rest.starts_with("transaction-coordinator:");
            match rest.split_once(',').filter(|_| !takes_all) {
                Some((first, others)) => {
                    targets.push(first.trim().parse()?);
                    rest = others.trim_start();
                }
                None => {
                    targets.push(rest.parse()?);
                    return Ok(targets);
                }
            }
        }
        Err(BadTarget(rest.to_owned()))
    }
}

impl FromStr for Target {
    type Err = BadTarget;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let target = match text.split_once(':') {
            Some(("leader", partition)) => partition.parse().ok().map(Self::Leader),
            Some(("follower", partition)) => partition.parse().ok().map(Self::Follower),
            Some(("followers", partition)) => partition.parse().ok().map(Self::Followers),
            Some(("rack", name)) if !name.is_empty() => Some(Self::Rack(name.to_owned())),
            Some(("coordinator", group)) if !group.is_empty() => Some(Self::Coordinator(group.to_owned())),
            Some(("transaction-coordinator", id)) if !id.is_empty() => {
                Some(Self::TransactionCoordinator(id.to_owned()))
            }
            Some(_) => None,
            None if text == "controller" => Some(Self::ActiveController),
            None => text.parse().or_else(|_| format!("broker-{text}").parse()).ok().map(Self::Node),
        };
        target.ok_or_else(|| BadTarget(text.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use tercet_ids::{BrokerId, ControllerId};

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
            ("transaction-coordinator:pay", Target::TransactionCoordinator("pay".to_owned())),
        ] {
            assert_eq!(text.parse(), Ok(target));
        }
        for bad in ["", "-1", "broker", "broker-x", "leader:orders", "leader:", "boss:orders-0", "99999999999"] {
            assert!(bad.parse::<Target>().is_err(), "{bad}");
        }
    }
}
