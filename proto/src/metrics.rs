//! Metrics, named as the Prometheus JMX exporter names Kafka's.

use serde::{Deserialize, Serialize};

use crate::json_method;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct MetricsRequest {}
json_method!("/tercet.v1.Node/Metrics", MetricsRequest => Vec<Family>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Family {
    pub name: String,
    pub help: String,
    pub kind: Kind,
    pub samples: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Gauge,
    /// Since the process started.
    Counter,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// Not escaped, and without the node, which the supervisor adds.
    pub labels: Vec<(String, String)>,
    pub value: f64,
}

impl Family {
    pub fn gauge(name: &str, help: &str, value: f64) -> Self {
        Self::labelled(name, help, vec![Sample { labels: Vec::new(), value }])
    }

    pub fn counter(name: &str, help: &str, value: u64) -> Self {
        Self { kind: Kind::Counter, ..Self::gauge(name, help, value as f64) }
    }

    /// A gauge with a sample for each set of labels.
    pub fn labelled(name: &str, help: &str, samples: Vec<Sample>) -> Self {
        Self { name: name.to_owned(), help: help.to_owned(), kind: Kind::Gauge, samples }
    }
}
