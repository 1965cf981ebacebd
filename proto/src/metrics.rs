//! Metrics, named as the Prometheus JMX exporter names Kafka's.

use crate::convert::wrapper;
use crate::{convert, enumeration, message, method, pb};

/// Its labels are the topic and the partition.
pub const HIGH_WATERMARK: &str = "tercet_log_high_watermark";

#[derive(Clone, Copy, Debug, Default)]
pub struct MetricsRequest {}

#[derive(Clone, Debug, PartialEq)]
pub struct Family {
    pub name: String,
    pub help: String,
    pub kind: Kind,
    pub samples: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Gauge,
    /// Since the process started.
    Counter,
}

#[derive(Clone, Debug, PartialEq)]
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

method!(MetricsRequest => Vec<Family>, as pb::MetricsRequest);
message!(MetricsRequest as pb::MetricsRequest {});
wrapper!(Vec<Family> as pb::MetricsResponse { families });
message!(Family as pb::Family { name, help, kind, samples });
enumeration!(Kind as pb::MetricKind { Gauge, Counter });
message!(Sample as pb::Sample { labels, value });
convert!((String, String) as pb::Label, |(name, value)| pb::Label { name: name.clone(), value: value.clone() }, |it| {
    Ok((it.name, it.value))
});
