use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A partition by name. It prints, parses and serialises as its directory is named: `orders-0`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct TopicPartition {
    pub topic: String,
    pub partition: i32,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a partition; write the topic, a dash and the partition's number, as in orders-0")]
pub struct BadPartitionName(pub String);

impl TopicPartition {
    pub fn new(topic: impl Into<String>, partition: i32) -> Self {
        Self { topic: topic.into(), partition }
    }
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}-{}", self.topic, self.partition))
    }
}

impl FromStr for TopicPartition {
    type Err = BadPartitionName;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.rsplit_once('-')
            .filter(|(topic, number)| !topic.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit()))
            .and_then(|(topic, number)| Some(Self::new(topic, number.parse().ok()?)))
            .ok_or_else(|| BadPartitionName(text.to_owned()))
    }
}

impl From<TopicPartition> for String {
    fn from(partition: TopicPartition) -> String {
        partition.to_string()
    }
}

impl TryFrom<String> for TopicPartition {
    type Error = BadPartitionName;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_dash_ends_the_topic() {
        assert_eq!("user-profile-12".parse(), Ok(TopicPartition::new("user-profile", 12)));
        for bad in ["orders", "orders-", "-0", "orders-+1", "orders-x", "orders-99999999999"] {
            assert!(bad.parse::<TopicPartition>().is_err(), "{bad}");
        }
    }
}
